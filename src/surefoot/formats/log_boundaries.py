"""Arrays and columns that mark episode boundaries, recognised by their names."""

import re
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Flags

MarkerKind = Literal["terminated", "truncated", "end", "start", "id", "step", "length"]

_EPISODE = r"(ep|episode|traj|trajectory|rollout|path)"
_PATTERNS: dict[MarkerKind, str] = {
    "terminated": r"termin(al|ated|ation)s?",
    "truncated": r"(is|timelimit)?(trunc|truncated|truncations?|timeouts?|timedout)",
    "end": rf"(is)?({_EPISODE}(terminal|end|done|over)s?|dones?(float)?|endofepisode)"
    r"|is(last|terminal|terminated)",
    "start": rf"(is|new)?{_EPISODE}(start|begin)s?|is(first|start|init)|newepisode",
    "id": rf"{_EPISODE}(id|index|idx|number|num|no)s?|episodes?|traj|trajectory",
    "step": rf"(time|{_EPISODE})?steps?(index|idx)?",
    "length": rf"{_EPISODE}(length|len)s?",
}


def classify_marker(name: str) -> MarkerKind | None:
    """The kind of boundary that an array of this name marks. An `"end"` may be of either kind."""
    word = re.sub(r"[\W_]+", "", name).casefold()
    return next((kind for kind, pattern in _PATTERNS.items() if re.fullmatch(pattern, word)), None)


def find_last_rows(kind: MarkerKind, values: NDArray[Any], row_count: int) -> Flags | None:
    """Flag each episode's last row, or return None if `values` is no marker of this kind."""
    values, last_rows = values.ravel(), np.zeros(row_count, np.bool_)
    is_per_row = len(values) == row_count
    if is_per_row and kind == "id":
        last_rows[:-1] = values[1:] != values[:-1]
        return last_rows
    if values.dtype.kind not in "biuf" or not np.isfinite(values).all():
        return None
    if is_per_row and kind == "step":
        # A counter rises by a constant stride, and restarts from its minimum.
        last_rows[:-1] = (values[1:] < values[:-1]) & (values[1:] == values.min())
        strides = np.diff(values.astype(np.float64))[~last_rows[:-1]]
        return last_rows if len(np.unique(strides)) == 1 and strides[0] > 0 else None
    if is_per_row and kind != "length" and np.isin(values, (0, 1)).all():
        flags = values.astype(np.bool_)
        return np.append(flags[1:], False) if kind == "start" else flags
    if kind not in ("start", "end", "length") or not len(values) or (values % 1).any():
        return None
    # One entry for each episode: its length, its first row, or its inclusive or exclusive end.
    offsets = values.astype(np.int64)
    if kind == "length":
        offsets = offsets.cumsum()
    elif kind == "start" and offsets[0] == 0:
        offsets = np.append(offsets[1:], row_count)
    elif kind == "end" and offsets[-1] == row_count - 1:
        offsets = offsets + 1
    if offsets[-1] != row_count or (np.diff(offsets, prepend=0) <= 0).any():
        return None
    last_rows[offsets - 1] = True
    return last_rows


def find_ignored_boundary(name: str, values: NDArray[Any], last_rows: Flags) -> int | None:
    """The first row at which `values` ends an episode and `last_rows` does not."""
    kind = classify_marker(name)
    marked_rows = kind and find_last_rows(kind, values, len(last_rows))
    if marked_rows is None:
        return None
    ignored_rows = np.flatnonzero((marked_rows & ~last_rows)[:-1])
    return int(ignored_rows[0]) if len(ignored_rows) else None
