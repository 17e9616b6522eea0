"""A digest of anything that a result can depend on: data, objects, and the code of functions.

It is the same in every process, which a pickle is not, and it follows a user's functions into
their code, closures and globals, so that an edit is noticed. Installed libraries count by name,
version and source file.
"""

import hashlib
import io
import logging
import sys
import sysconfig
import threading
import uuid
import weakref
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

from surefoot.simulation.luck import GENERATORS

_PLAIN = (type(None), bool, int, float, complex, str, range, type(...), type(NotImplemented))
_WITHOUT_BEARING = (
    io.IOBase,
    logging.Logger,
    weakref.ref,
    type(threading.Lock()),
    type(threading.RLock()),
)
_GENERATOR_TYPES = (*GENERATORS, np.random.BitGenerator)
_INSTALLED = (sysconfig.get_path("stdlib"), str(Path(__file__).parents[1]))


class Fingerprints:
    """Call it for a digest. An array that it has met before is not read again.

    With `skip_transient_state`, random generators and Box2D's objects count by their type alone.
    That suits an environment, whose `reset` reseeds the former and rebuilds the latter.
    """

    def __init__(self, *, skip_transient_state: bool = False) -> None:
        self._skips_transient_state = skip_transient_state
        self._known: dict[int, tuple[object, bytes]] = {}
        self._arrays: dict[int, tuple[object, bytes]] = {}
        self.unreadable: set[str] = set()
        """Types whose contents could not be read. A digest that involves one never recurs."""

    def __call__(self, *things: object) -> str:
        # Within a cycle a digest leaves out what lies above it, so it is good for one call only.
        self._known = {}
        try:
            return self._digest(things).hex()
        except RecursionError:
            self.unreadable.add("a deeply nested object")
            return uuid.uuid4().hex

    def met(self) -> list[Any]:
        """The objects that the last call came across, in order."""
        return [thing for thing, _ in self._known.values()]

    def _digest(self, thing: Any) -> bytes:
        if type(thing) in _PLAIN:
            return _hashed([ascii(thing).encode()])
        if type(thing) is np.ndarray and not thing.dtype.hasobject:
            if id(thing) not in self._arrays:
                head = f"{thing.dtype}{thing.shape}".encode()
                self._arrays[id(thing)] = (thing, _hashed([head, thing.tobytes()]))
            return self._arrays[id(thing)][1]
        if id(thing) not in self._known:
            # Keeping the object keeps its id from being used again.
            self._known[id(thing)] = (thing, b"cycle")
            parts = [type(thing).__name__.encode()]
            for part in self._parts(thing):
                parts.append(_hashed([part]) if type(part) is bytes else self._digest(part))
            self._known[id(thing)] = (thing, _hashed(parts))
        return self._known[id(thing)][1]

    def _parts(self, thing: Any) -> Iterable[Any]:
        kind = type(thing)
        if kind in (list, tuple):
            return list(thing)
        if kind in (bytes, bytearray):
            return [bytes(thing)]
        if kind in (dict, MappingProxyType):
            return [part for pair in thing.items() for part in pair]
        if kind in (set, frozenset):
            return sorted(map(self._digest, thing))
        if self._skips_transient_state and _is_transient(thing):
            return []
        if "torch" in sys.modules and isinstance(thing, sys.modules["torch"].Tensor):
            return [thing.shape, thing.detach().cpu().double().numpy().tobytes()]  # pickles vary
        if "numba" in sys.modules and isinstance(getattr(thing, "py_func", None), FunctionType):
            return [thing.py_func]  # its pickle holds a random name
        if isinstance(thing, CodeType):
            return [thing.co_code, thing.co_consts, thing.co_names]
        if isinstance(thing, FunctionType):
            return _function_parts(thing)
        if isinstance(thing, type):
            return _class_parts(thing)
        if isinstance(thing, ModuleType):
            return [thing.__name__, _release(thing.__name__)]
        return [] if isinstance(thing, _WITHOUT_BEARING) else self._state(thing)

    def _state(self, thing: Any) -> list[Any]:
        try:
            reduced = thing.__reduce_ex__(4)
        except Exception:  # an extension type refuses in any way that it likes
            self.unreadable.add(type(thing).__name__)
            return [uuid.uuid4().bytes]
        if isinstance(reduced, str):
            owner = getattr(thing, "__module__", None) or ""
            return [owner, reduced, _release(owner), getattr(thing, "__wrapped__", None)]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]


def _is_transient(value: Any) -> bool:
    torch = sys.modules.get("torch")
    is_generator = isinstance(value, _GENERATOR_TYPES + ((torch.Generator,) if torch else ()))
    return is_generator or type(value).__module__.partition(".")[0] == "Box2D"


def _hashed(parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.digest()


@cache
def _release(module: str) -> str | None:
    """What identifies an installed module's code, and None for a module of the user's."""
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None:
        return "built in" if module.partition(".")[0] in sys.stdlib_module_names else None
    if not (file.startswith(_INSTALLED) or "site-packages" in file or "dist-packages" in file):
        return None
    package = module.partition(".")[0]
    is_standard = package in sys.stdlib_module_names  # whose `__version__` is deprecated
    version = "" if is_standard else getattr(sys.modules.get(package), "__version__", "")
    source = Path(file).read_bytes() if file.endswith(".py") and Path(file).is_file() else b""
    return f"{version} {_hashed([source]).hex()}"


def _names(code: CodeType) -> list[str]:
    inner = (name for x in code.co_consts if isinstance(x, CodeType) for name in _names(x))
    return [*code.co_names, *inner]


def _function_parts(function: FunctionType) -> list[Any]:
    held = [cell.cell_contents for cell in function.__closure__ or () if _filled(cell)]
    # A name alone does not tell apart a module's lambdas, or what one factory has made.
    own = [function.__code__, function.__defaults__, function.__kwdefaults__, held]
    if release := _release(function.__module__ or ""):
        return [function.__module__, function.__qualname__, release, own]
    names, used = _names(function.__code__), {}
    spaces = [("", function.__globals__)]
    spaces += [(x.__name__, vars(x)) for x in held if _users_module(x)]
    for prefix, space in spaces:  # grows as it meets the user's own modules
        for name in names:
            if name in space and not name.startswith("__"):
                found = used[f"{prefix}.{name}"] = space[name]
                if _users_module(found) and all(vars(found) is not x for _, x in spaces):
                    spaces.append((found.__name__, vars(found)))
    return [own, vars(function), used]


def _users_module(thing: object) -> bool:
    return isinstance(thing, ModuleType) and _release(thing.__name__) is None


def _filled(cell: Any) -> bool:
    try:
        return bool([cell.cell_contents])
    except ValueError:
        return False


def _class_parts(kind: type) -> list[Any]:
    if "<locals>" not in kind.__qualname__ and (release := _release(str(kind.__module__))):
        return [kind.__module__, kind.__qualname__, release]
    members: dict[str, Any] = {}
    for name, member in vars(kind).items():
        if name in ("__annotate__", "__annotate_func__"):
            continue  # its closure holds the class's whole namespace, with interpreter internals
        if isinstance(member, property):
            members[name] = [member.fget, member.fset]
        elif isinstance(member, cached_property):
            members[name] = member.func
        elif isinstance(member, staticmethod | classmethod):
            members[name] = member.__func__
        elif isinstance(member, FunctionType) or not name.startswith(("__", "_abc_")):
            members[name] = member
    return [kind.__qualname__, kind.__bases__, members]
