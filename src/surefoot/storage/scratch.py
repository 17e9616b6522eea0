"""Scratch directories, and the removal of those whose writer has exited."""

import os
import platform
import re
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from surefoot.errors import InputError

_PREFIX = ".surefoot-scratch-"
# Version 0.1.0 names no host or process.
_NAME = re.compile(
    re.escape(_PREFIX) + r"(?:(?P<host>[0-9a-f]{8})-(?P<pid>[1-9][0-9]{0,8})-)?[0-9a-f]{16}"
)
_EXPIRY_SECONDS = 7 * 24 * 3600


@contextmanager
def open_descriptor(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _lock_directory(directory: Path, blocking: bool) -> Iterator[bool | None]:
    """Yield whether the lock was acquired, or None if the file system has no locks."""
    with ExitStack() as stack:
        acquired = None
        if sys.platform != "win32":
            import fcntl

            try:
                descriptor = stack.enter_context(open_descriptor(directory, os.O_RDONLY))
                fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if blocking else fcntl.LOCK_NB))
                acquired = True
            except OSError as error:
                acquired = False if isinstance(error, BlockingIOError) else None
        yield acquired


@cache
def _get_host_id() -> str:
    """Identify the scope of process ids: the host and, on Linux, the PID namespace."""
    namespace = ""
    with suppress(OSError):
        namespace = os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(os.fsencode(platform.node() + namespace)):08x}"


def _is_abandoned(directory: Path, name: re.Match[str], lock_acquired: bool | None) -> bool:
    if lock_acquired is False:
        return False
    # On Windows, signal 0 is Ctrl-C.
    if name["host"] == _get_host_id() and sys.platform != "win32":
        try:
            os.kill(int(name["pid"]), 0)
        except ProcessLookupError:
            return True
        return False
    contents = list(directory.rglob("*"))
    if name["host"] is None and (lock_acquired or not contents):
        return True
    # A lock proves nothing about another host: some mounts keep locks local.
    last_modified = max(path.lstat().st_mtime for path in (directory, *contents))
    return time.time() - last_modified > _EXPIRY_SECONDS


def _remove_abandoned(parent: Path) -> None:
    for name in os.listdir(parent) if os.access(parent, os.R_OK) else []:
        if match := _NAME.fullmatch(name):
            with suppress(OSError), _lock_directory(parent / name, blocking=False) as acquired:
                if _is_abandoned(parent / name, match, acquired):
                    shutil.rmtree(parent / name, ignore_errors=True)


@contextmanager
def create_scratch_directory(parent: Path, target: Path) -> Iterator[Path]:
    """Yield an empty directory in `parent`, so that renaming it, or out of it, is atomic."""
    try:
        parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(parent)
        with ExitStack() as stack:
            scratch = None
            # Until it is locked, a process of version 0.1.0 can remove it as abandoned.
            while scratch is None or not scratch.is_dir():
                scratch = parent / f"{_PREFIX}{_get_host_id()}-{os.getpid()}-{os.urandom(8).hex()}"
                scratch.mkdir()
                stack.enter_context(_lock_directory(scratch, blocking=True))
                stack.callback(shutil.rmtree, scratch, ignore_errors=True)
            yield scratch
    except OSError as error:
        if parent.name.startswith(_PREFIX):
            raise  # the enclosing save reports the error under the user's path
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error
