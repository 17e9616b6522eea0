"""Atomic replacement of files and directories. `outputs` decides what may be replaced."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surefoot.errors import InputError
from surefoot.storage.scratch import create_scratch_directory, open_descriptor

_READY = ".surefoot-ready"
"""Within a folder, the files of a whole save that have yet to be moved into place."""
_GONE = ".gone"
"""Among those files, the ending of an empty one that stands for a file to remove."""


def _flush(path: Path) -> None:
    with open_descriptor(path, os.O_RDWR) as descriptor:
        os.fsync(descriptor)


def _flush_names(folder: Path) -> None:
    """Make renames outlast a power cut, on the systems that can."""
    with suppress(OSError), open_descriptor(folder, os.O_RDONLY) as descriptor:
        os.fsync(descriptor)


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Give a path to write to. It replaces `target` if the block ends without an error."""
    parent = target.absolute().parent
    with create_scratch_directory(parent, target) as folder:
        draft = folder / target.name
        yield draft
        _flush(draft)
        draft.replace(target)
        _flush_names(parent)


@contextmanager
def atomic_folder(target: Path, last: str, replacing: Iterable[str] = ()) -> Iterator[Path]:
    """Give a folder to fill with files, which reach `target` if the block ends without an error.

    A new folder appears in one step. An existing one gets all the files in one step too, under a
    hidden name, and they are then moved into place, with `last` last. A kill can cut that short, so
    readers call `finish_save` first. Files under other names stay, unless `replacing` lists them
    when the block ends.
    """
    exists = target.is_dir()
    parent = target if exists else target.absolute().parent
    with create_scratch_directory(parent, target) as draft:
        yield draft
        names = os.listdir(draft)
        for name in names:
            _flush(draft / name)
        if exists:
            for name in {*names, *replacing}:
                if os.path.isdir(target / name):
                    raise InputError(f"Cannot write {target / name}: it is a folder.")
                if name not in names:
                    (draft / f"{name}{_GONE}").touch()
            finish_save(target)
        _flush_names(draft)
        draft.rename(target / _READY if exists else target)
    _flush_names(parent)
    finish_save(target, last)


def finish_save(folder: Path, last: str = "") -> None:
    """Move into place the files of a save that is whole, if any are waiting."""
    ready = folder / _READY
    if not os.path.isdir(ready) or os.path.islink(ready):
        return
    # Another process may be finishing the same save.
    try:
        with suppress(FileNotFoundError):
            for name in sorted(os.listdir(ready), key=lambda name: name == last):
                with suppress(FileNotFoundError):
                    if name.endswith(_GONE):
                        (folder / name.removesuffix(_GONE)).unlink(missing_ok=True)
                        (ready / name).unlink()
                    else:
                        (ready / name).replace(folder / name)
    except OSError as error:
        raise InputError(
            f"Cannot finish the save that waits in {ready}: {error.strerror or error}."
        ) from error
    _flush_names(folder)
    with suppress(OSError):
        ready.rmdir()
