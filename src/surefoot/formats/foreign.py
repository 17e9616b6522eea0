"""Pick the reader for another tool's model. Each reader is imported only when it is used."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefoot.fork_guard import require_polars_threads
from surefoot.formats.files import reading, refuse_options

if TYPE_CHECKING:
    from surefoot.formats.labelled import Labelled
    from surefoot.tabular.model import Model

_SUFFIXES = (".npz", ".drn", ".tra", ".lab", ".sta", ".srew", ".trew", ".rew")
_GYM = "gym:"


def is_foreign(source: object) -> bool:
    """Whether this is a PRISM, Storm or NumPy file, a Gymnasium environment, or `gym:` an id."""
    return _is_environment(source) or _suffix(source) in _SUFFIXES


def read_foreign(
    source: Any,
    *,
    target: str | Sequence[str] | None = None,
    terminal: Iterable[Any] = (),
    readings: Mapping[str, str] | None = None,
    layout: str | None = None,
) -> Model:
    """Read another tool's model. It has a start if the source names one, or a distribution."""
    terminal = list(terminal)
    if _is_environment(source):
        refuse_options("a Gymnasium environment", target=target, layout=layout)
        from surefoot.formats.toy_text import read_environment, read_registered

        if isinstance(source, str):
            return read_registered(source.removeprefix(_GYM), terminal, readings)
        return read_environment(source, terminal, readings)
    path = Path(source)
    if _suffix(path) == ".npz":
        refuse_options(f"{path}, an .npz file", target=target, readings=readings or None)
        from surefoot.formats.npz import read_npz

        with reading(path):
            return read_npz(path, terminal, layout)
    refuse_options(f"{path}, a PRISM or Storm file", layout=layout)
    with reading(path):
        return _read_labelled(path).to_model(target, terminal, readings or {})


def _is_environment(source: object) -> bool:
    if isinstance(source, str):
        return source.startswith(_GYM)
    # Asking the class spares importing Gymnasium, and a data frame's columns cannot answer.
    return hasattr(type(source), "unwrapped")


def _suffix(source: object) -> str:
    return Path(source).suffix.lower() if isinstance(source, str | os.PathLike) else ""


def _read_labelled(path: Path) -> Labelled:
    require_polars_threads()
    if _suffix(path) == ".drn":
        from surefoot.formats.drn import read_drn

        return read_drn(path)
    from surefoot.formats.explicit import read_explicit

    return read_explicit(path)
