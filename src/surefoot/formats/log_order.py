"""Putting a table's rows in time order, episode by episode."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Flags, Integers
from surefoot.formats.label_columns import read_labels
from surefoot.formats.log_times import parse_times
from surefoot.formats.numbers import read_flags
from surefoot.formats.table import Table, blank


@dataclass(frozen=True)
class Ordered:
    """A table in time order, and where its episodes stop."""

    table: Table
    terminated: Flags
    truncated: Flags
    last: Flags
    """The last row of each episode that the episode column names."""
    gap: Flags
    """The rows after which the step column skips."""
    starts: Flags | None
    """Where the table says so: the rows that may be true start states."""


def rows_of(table: Table, rows: Integers) -> Table:
    """Some rows of a table, which keep their places in messages."""
    columns = {name: column.gather(rows) for name, column in table.columns.items()}
    place = table.place
    return replace(table, columns=columns, place=lambda row: place(int(rows[row])))


def in_order(table: Table, roles: Mapping[str, str]) -> Ordered:
    """Episodes come in order of first appearance, and their rows by step, time or position."""
    count = len(table.columns[roles["action"]])
    role = "step" if "step" in roles else "time"
    episode = read_labels(table, "episode", roles["episode"])[1][0] if "episode" in roles else None
    clock = _read_clock(table, roles[role], episode, role == "time") if role in roles else None
    last = np.zeros(count, np.bool_)
    if episode is not None:
        sorted_already = episode[1:] > episode[:-1]
        forward = True if clock is None else clock[1:] >= clock[:-1]
        sorted_already |= (episode[1:] == episode[:-1]) & forward
        if not sorted_already.all():
            order = np.lexsort([episode] if clock is None else [clock, episode])
            table, episode = rows_of(table, order), episode[order]
            clock = None if clock is None else clock[order]
        last = np.append(episode[1:] != episode[:-1], episode[-1] > 0)
    terminated, truncated, starts = (
        read_flags(table, roles[name]) if name in roles else np.zeros(count, np.bool_)
        for name in ("terminated", "truncated", "start")
    )
    stops = terminated | truncated | last
    if "episode" not in roles:
        # A row with no action after a flagged one holds that episode's last observation.
        stops |= np.roll(stops, 1) & blank(table.columns[roles["action"]]).to_numpy()
    stops[-1] = True
    gap, counted = np.zeros(count, np.bool_), None
    if clock is not None:
        _require_progress(table, roles, role, clock, stops)
        if role == "step":
            gap, counted = _gaps(clock, stops), _counted_starts(clock, np.roll(stops, 1))
    return Ordered(table, terminated, truncated, last, gap, starts if "start" in roles else counted)


def _read_clock(
    table: Table, name: str, episodes: NDArray[Any] | None, is_time: bool
) -> NDArray[Any] | None:
    """Sort keys for the rows, or None for times that have gaps and agree with the row order."""
    is_blank = blank(table.columns[name]).to_numpy()
    if is_time and is_blank.any():
        rows = np.flatnonzero(~is_blank)
        if not len(rows):
            return None
        ids = np.zeros(len(rows)) if episodes is None else episodes[rows]
        orders = (np.lexsort([times, ids]) for times in parse_times(rows_of(table, rows), name))
        if episodes is None or all(np.array_equal(x, np.lexsort([ids])) for x in orders):
            return None
    clock, *alternatives = parse_times(table, name)
    if episodes is None:
        # The rows are checked but not sorted, so any consistent interpretation suffices.
        return min([clock, *alternatives], key=lambda times: np.count_nonzero(np.diff(times) < 0))
    for alternative in alternatives:
        order = np.lexsort([clock, episodes])
        for row in order[order != np.lexsort([alternative, episodes])][:1].tolist():
            raise table.error(
                row,
                name,
                f"the order of the rows depends on whether {table.columns[name][row]!r} has the "
                "day or the month first. Write times as 2024-01-31 13:45:00.",
            )
    return clock


def _require_progress(
    table: Table, roles: Mapping[str, str], role: str, clock: NDArray[Any], stops: Flags
) -> None:
    """A clock may be too coarse to tell two steps apart, and they then keep the table's order."""
    stuck = (clock[1:] <= clock[:-1] if role == "step" else clock[1:] < clock[:-1]) & ~stops[:-1]
    if stuck.any():
        row = int(stuck.argmax())
        cause = (
            f"the same episode has the same {role} at {table.place(row)}. Remove the repeat, or "
            "give each episode its own name."
            if "episode" in roles
            else f"the {role} does not rise, and the row before is neither terminated nor "
            "truncated. Flag that row, or add a column 'episode'."
        )
        raise table.error(row + 1, roles[role], cause)


def _gaps(step: NDArray[Any], stops: Flags) -> Flags:
    """Rows after which more than the usual stride passes, so that steps are missing."""
    if stops.all():
        return ~stops
    strides, inside = np.diff(step), ~stops[:-1]
    usual = strides.min(where=inside, initial=strides.max())
    return np.append(inside & (strides > 1.5 * usual), False)


def _counted_starts(step: NDArray[Any], first_rows: Flags) -> Flags | None:
    """If steps count from 0 or 1 in each episode, one that begins later was joined midway."""
    origin, opening = step.min(), step[first_rows]
    runs_on = len(np.unique(step)) == len(step) if (opening == origin).sum() == 1 else False
    return None if origin not in (0, 1) or runs_on else first_rows & (step == origin)
