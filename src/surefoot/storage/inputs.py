"""The input files of the current job, which no writer may replace."""

import os
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from surefoot.errors import InputError

_inputs: ContextVar[list[Path] | None] = ContextVar("inputs", default=None)
_source_paths: dict[int, tuple[Path, ...]] = {}


@contextmanager
def input_scope(paths: Iterable[Path] = ()) -> Iterator[None]:
    """Within the block, protect `paths` and the arguments of `protect_inputs` from writes."""
    token = _inputs.set([*(_inputs.get() or ()), *paths])
    try:
        yield
    finally:
        _inputs.reset(token)


def protect_inputs(*paths: str | os.PathLike[str]) -> None:
    """Add files to the enclosing `input_scope`, if there is one."""
    if (inputs := _inputs.get()) is not None:
        inputs.extend(map(Path, paths))


def check_not_input(path: Path) -> None:
    """Reject an output path that is an input, under any spelling or link."""
    # `realpath` also resolves `new/..`, where the save would create `new`.
    resolved = os.path.realpath(path)
    for input_path in _inputs.get() or ():
        with suppress(OSError):
            if os.path.samefile(resolved, input_path):
                raise InputError(
                    f"Cannot write {path}: it is the input {input_path}, and an input is never "
                    "replaced. Choose another output path."
                )


def set_source_paths(value: object, paths: Iterable[str | os.PathLike[str]]) -> None:
    """Record the files that `value` was read from, for as long as it exists."""
    _source_paths[id(value)] = tuple(Path(path).absolute() for path in paths)
    weakref.finalize(value, _source_paths.pop, id(value), None)


def get_source_paths(*values: object) -> list[Path]:
    """The files that `values` were read from."""
    return [path for value in values for path in _source_paths.get(id(value), ())]
