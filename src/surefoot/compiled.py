"""How kernels are compiled, cached and spread over threads."""

import functools
import logging
import os
import re
import stat
import sys
import tempfile
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FunctionType
from typing import Any, cast

import numba
from numba.core import caching, event
from numba.extending import register_jitable

# Kernels work in arrays that the caller owns, so reference counting is switched off: its atomic
# operations would otherwise dominate the short loops over a row.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "fastmath": {"contract"}}

_PACKAGE = Path(__file__).parent
_IMPORTED_MODULE = re.compile(rb"^from surefoot\.([\w.]+) import ", re.MULTILINE)
_INLINABLE = re.compile(rb"^@(inlined|outlined|minimises)|^class \w+\(NamedTuple\)", re.MULTILINE)
# `law.minimise` dispatches to the uncertainty sets, which `law.py` does not import.
_DISPATCHER = _PACKAGE / "uncertainty" / "law.py"

# Below this many transitions, waking a second thread costs more than it saves.
_ENTRIES_PER_THREAD = 16_000


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """A kernel that cannot be kept, as on a full disk, still runs."""

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def _private_folder() -> str:
    """A temporary folder that only this user can write to, since Numba runs what it finds there."""
    if sys.platform == "win32":
        return os.path.join(tempfile.gettempdir(), "surefoot")
    folder = Path(tempfile.gettempdir(), f"surefoot-{os.getuid()}")
    with suppress(FileExistsError):
        folder.mkdir(0o700)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o022:
        raise PermissionError(folder)
    return str(folder)


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """Compile on first use, and keep the result wherever it can be kept.

    Numba tries NUMBA_CACHE_DIR, the package's folder and the user's home, and then refuses to run.
    """
    compiled, chosen = numba.njit(nogil=True, **options)(function), numba.config.CACHE_DIR
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:
        with suppress(OSError, RuntimeError):
            numba.config.CACHE_DIR = _private_folder()
            compiled._cache = _Cache(function)
        numba.config.CACHE_DIR = chosen
    return compiled


def find_kernel_sources(module_path: Path) -> dict[Path, bytes]:
    """Read every source file that a kernel defined in `module_path` can compile in.

    These are the module itself, the compiler options, the shared constants, and the transitive
    imports that define inlined functions or kernel tuples.
    """
    roots = (module_path, _PACKAGE / "compiled.py", _PACKAGE / "arrays.py")
    sources, pending = {path: path.read_bytes() for path in roots}, [module_path]
    while pending:
        path = pending.pop()
        names = _IMPORTED_MODULE.findall(sources[path])
        imports = [_PACKAGE / f"{name.decode().replace('.', '/')}.py" for name in names]
        for imported in path.parent.glob("*.py") if path == _DISPATCHER else imports:
            if imported in sources or not imported.is_file():
                continue
            if _INLINABLE.search(source := imported.read_bytes()):
                sources[imported] = source
                pending.append(imported)
    return sources


@functools.cache
def _compute_stamp(module_path: Path) -> int:
    """Checksum a module's kernel sources at import time. Numba checks only `module_path` itself."""
    return zlib.crc32(b"".join(sorted(find_kernel_sources(module_path).values())))


def _compile(function: Callable[..., Any], parallel: bool, **changes: Any) -> Any:
    twin = FunctionType(function.__code__, function.__globals__, function.__name__)
    stamp = _compute_stamp(Path(function.__globals__["__file__"]))
    twin.__qualname__ = f"{function.__name__}_{'threaded' if parallel else 'serial'}_{stamp:08x}"
    options = {"parallel": True} if parallel else OPTIONS | changes
    return cached(twin, **options)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It may not allocate."""
    return cast(Function, _compile(function, parallel=False))


def summing[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` whose sums may be taken in any order, so that they can be vectorised."""
    return cast(Function, _compile(function, parallel=False, fastmath={"contract", "reassoc"}))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function callable from kernels, and inlined there."""
    return cast(Function, register_jitable(forceinline=True, **OPTIONS)(function))


def outlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Make a function callable from kernels, and compiled once for all of them."""
    return cast(Function, register_jitable(**OPTIONS)(function))


class Threaded:
    """A kernel whose first argument is the number of parts that its `prange` runs over.

    One part runs a serial build, so small models never compile or start the thread pool.
    """

    # Numba's fallback pool allows one launch at a time, and GNU OpenMP none after a fork.
    _launch = threading.Lock()
    forked = False

    def __init__(self, function: Callable[..., None]) -> None:
        self._serial = _compile(function, parallel=False)
        self._parallel = _compile(function, parallel=True)

    def __call__(self, parts: int, *arguments: object) -> None:
        if parts == 1 or Threaded.forked:
            self._serial(parts, *arguments)
        else:
            with self._launch:
                _start_threads()
                self._parallel(parts, *arguments)


@contextmanager
def short_spins() -> Iterator[None]:
    """Load OpenMP with short spin-waits, unless the user has chosen how threads wait.

    GNU OpenMP spins for milliseconds by default. When another program wants a core, every parallel
    loop then waits for a time slice, and work takes 50 times as long. OpenMP reads the setting
    once, when Numba, PyTorch or LightGBM first loads it.
    """
    if {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & set(os.environ):
        yield
        return
    os.environ["GOMP_SPINCOUNT"] = "1000"
    try:
        yield
    finally:
        del os.environ["GOMP_SPINCOUNT"]


@functools.cache
def _start_threads() -> None:
    with short_spins():
        numba.get_num_threads()


def parts_for(entries: int) -> int:
    """How many threads a sweep over this many transitions should use."""
    return max(1, min(int(numba.config.NUMBA_NUM_THREADS), entries // _ENTRIES_PER_THREAD))


class _Notice(event.Listener):  # type: ignore[misc]
    """Says once why the first run pauses."""

    told = False

    def on_start(self, started: Any) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("surefoot"):
            self.told = True
            logging.getLogger("surefoot").warning(
                "Compiling Surefoot's kernels for this machine. They are kept for later runs."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(Threaded, "forked", True))
