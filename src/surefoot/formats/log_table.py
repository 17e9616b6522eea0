"""A log from a table with one row for each step."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from surefoot.arrays import Flags, Floats
from surefoot.core.labels import Labels
from surefoot.errors import InputError, listing
from surefoot.formats.label_columns import lookalikes, read_labels
from surefoot.formats.log_actions import is_rare, read_actions
from surefoot.formats.log_boundaries import classify_marker, find_ignored_boundary
from surefoot.formats.log_columns import Asked, Layout, find_layout, log_header
from surefoot.formats.log_order import Ordered, in_order, rows_of
from surefoot.formats.numbers import holds_only_words, read_flags, read_optional_numbers
from surefoot.formats.sources import open_table
from surefoot.formats.table import Table, blank
from surefoot.formats.typos import find_probable_typo
from surefoot.offline.log import Log
from surefoot.offline.log_arrays import refuse_many_categories, stored
from surefoot.offline.log_encoding import Encoding
from surefoot.offline.log_steps import UNKNOWN, Steps, not_finite

_MARKER_ROLES = {
    "id": "episode",
    "terminated": "terminated",
    "truncated": "truncated",
    "end": "truncated",
}
_WORD = r"^\s*\p{L}"


def read_table_log(
    source: Any,
    *,
    observation: list[str] | None,
    next_observation: list[str] | None,
    signals: list[str] | None,
    ends: str | None,
    sheet: str | None,
    action_labels: Any,
    **roles: str | None,
) -> Log:
    """See `read_log`."""
    asked = Asked(roles, observation, next_observation, signals)
    table = open_table(source, log_header(asked), sheet)
    layout = find_layout(table, asked, ends)
    rows = in_order(table, layout.roles)
    everything, closing = rows.table, _closing_rows(rows, layout)
    table = rows_of(everything, np.flatnonzero(~closing)) if closing.any() else everything
    remarks: list[str] = []
    actions = read_actions(table, layout.roles["action"], action_labels is not None, remarks)
    signal_values, signal_errors = _read_signals(table, layout, signals is not None)
    remarks += [f"{error} The column is left out." for error in signal_errors.values()]
    for name in layout.left_out:
        signal_errors[name] = str(table.error(0, name, "the column holds no numbers."))
    steps = Steps(
        table.source,
        table.place,
        actions,
        signal_values,
        _of_steps(rows.terminated, closing),
        _of_steps(rows.truncated, closing),
        action_labels=action_labels,
        signal_errors=signal_errors,
    )
    if layout.left_out:
        remarks.append(
            f"These columns hold no numbers and are left out: {listing(layout.left_out)}."
        )
    _mark_episodes(steps, rows, layout, closing, ends)
    _reject_ignored_boundaries(table, layout.unassigned, steps)
    absent = _without_next_observation(table, layout, steps)
    encoding, matrices = _observations(everything, layout, absent, remarks)
    for remark in remarks:
        steps.remark(remark, warn=True)
    if closing.any():
        # To the store, the closing rows are steps too: each is the last of its episode.
        last = np.zeros_like(closing)
        last[~closing] = steps.terminated | steps.truncated
        last = closing | (last & ~np.roll(closing, -1))
        all_rows = replace(steps, place=everything.place, terminated=last, truncated=last)
        store, at, to = stored(all_rows, encoding, *matrices)
        return steps.to_log(store, encoding, at[~closing], to[~closing])
    store, at, to = stored(steps, encoding, *matrices)
    to[absent] = UNKNOWN
    return steps.to_log(store, encoding, at, to)


def _read_numbers(
    table: Table, required: list[str], optional: list[str], context: list[str]
) -> tuple[dict[str, Floats], dict[str, str]]:
    """As `read_optional_numbers`. The `context` columns settle an ambiguous decimal mark."""
    with suppress(InputError):
        numbers, errors = read_optional_numbers(table, required, optional)
        if not errors:
            return numbers, errors

    def reword_message(message: str) -> str:
        # What pandas calls NaN has become an empty cell by now.
        return message.replace("holds no number", "is empty or NaN" if table.typed else "is empty")

    try:
        numbers, errors = read_optional_numbers(table, required, [*optional, *context])
    except InputError as error:
        raise InputError(reword_message(str(error))) from None
    numbers = {name: numbers[name] for name in (*required, *optional) if name in numbers}
    return numbers, {name: reword_message(errors[name]) for name in optional if name in errors}


def _read_signals(
    table: Table, layout: Layout, are_required: bool
) -> tuple[dict[str, Floats], dict[str, str]]:
    """The valid signals, and for each other column the error to raise if a problem uses it."""
    context = [name for name in layout.observation if name not in layout.signals]
    if are_required:
        return _read_numbers(table, layout.signals, [], context)
    signals, errors = _read_numbers(table, [], layout.signals, context)
    for name in list(signals):
        if not (is_finite := np.isfinite(signals[name])).all():
            row = int(is_finite.argmin())
            value = signals.pop(name)[row]
            errors[name] = str(not_finite(f"{table.place(row)}: the signal {name!r}", value))
    if errors and not signals:
        raise InputError(" ".join(list(errors.values())[:3]))
    return signals, errors


def _reject_ignored_boundaries(table: Table, names: list[str], steps: Steps) -> None:
    """A column that is named like a boundary marker must not end an episode that goes on."""
    for name in names:
        if (kind := classify_marker(name)) is None:
            continue
        values: Any = steps.signals.get(name)
        if values is None and kind == "id":
            values = table.columns[name].forward_fill().backward_fill().hash().to_numpy()
        elif values is None:
            try:
                values = read_flags(table, name)
            except InputError:
                continue
        row = find_ignored_boundary(name, values, steps.terminated | steps.truncated)
        if row is not None:
            role = _MARKER_ROLES.get(kind)
            remedy = "flag that row as terminated or truncated"
            if role is not None:
                remedy = f"say so, as in {role}={name!r} or --column {role}={name}"
            raise table.error(
                row,
                name,
                "this column marks an episode boundary after a row that is neither terminated nor "
                f"truncated. If the episode stops there, {remedy}. Otherwise list the column in "
                "signals, or remove it.",
            )


def _closing_rows(rows: Ordered, layout: Layout) -> Flags:
    """Rows with no action, which only give the last observation of an episode."""
    idle = blank(rows.table.columns[layout.roles["action"]]).to_numpy()
    if layout.next_observation or not idle.any():
        return np.zeros_like(idle)
    flagged = rows.terminated | rows.truncated
    final = rows.last.copy() if "episode" in layout.roles else flagged | np.roll(flagged, 1)
    final[-1] = True
    follows_a_step = ~np.roll(idle | rows.last | rows.gap, 1)
    follows_a_step[0] = False
    return np.asarray(idle & final & follows_a_step)


def _of_steps(flags: Flags, closing: Flags) -> Flags:
    """Flags for the rows that are steps. A closing row's flag belongs to the step before it."""
    return np.asarray((flags | np.roll(flags & closing, -1))[~closing])


def _mark_episodes(
    steps: Steps, rows: Ordered, layout: Layout, closing: Flags, ends: str | None
) -> None:
    last, gap = _of_steps(rows.last | closing, closing), rows.gap[~closing]
    flagged = steps.terminated | steps.truncated
    if "episode" in layout.roles and (early := (flagged & ~last)[:-1]).any():
        row = int(early.argmax())
        raise InputError(
            f"{steps.place(row)} ends its episode, which goes on at {steps.place(row + 1)}. Give "
            "each episode its own name. If the rows are out of order, name a step or time column."
        )
    first_rows = np.roll(flagged | last, 1)
    first_rows[0] = True
    if ends == "terminated":
        steps.terminated = steps.terminated | (last & ~flagged)
    elif ends == "truncated":
        steps.truncated = steps.truncated | (last & ~flagged)
    steps.close(last)
    steps.note(gap, "Where step numbers skip, the episode is truncated and resumes as a new one")
    steps.truncated = steps.truncated | gap
    steps.starts = first_rows if rows.starts is None else rows.starts[~closing]


def _without_next_observation(table: Table, layout: Layout, steps: Steps) -> Flags:
    """The last rows of episodes whose next observation is left blank."""
    absent = steps.terminated | steps.truncated
    absent[-1] = True
    absent &= bool(layout.next_observation)
    for name in layout.next_observation:
        rows = np.flatnonzero(absent)
        column = table.columns[name].gather(rows)
        absent[rows] = blank(
            column.fill_nan(None) if column.dtype.is_float() else column
        ).to_numpy()
    return absent


def _observations(
    table: Table, layout: Layout, absent: Flags, remarks: list[str]
) -> tuple[Encoding, list[_Matrix]]:
    """The observations and, if there are any, the next ones. A category is its number."""
    groups = [names for names in (layout.observation, layout.next_observation) if names]
    columns = {name: table.columns[name] for names in groups for name in names}
    if absent.any():
        for own, later in zip(*groups, strict=True):
            pair = pl.DataFrame({"own": columns[own], "later": columns[later]})
            filled = pl.when(pl.Series(absent)).then("own").otherwise("later")
            columns[later] = pair.select(filled).to_series()
    table = replace(table, columns=table.columns | columns)
    numbers: dict[str, Any] = {}
    categories = {}
    for names in zip(*groups, strict=True):
        if _holds_categories(table, names[0]):
            labels, codes = read_labels(table, names[0], *names)
            refuse_many_categories(len(labels), f"{table.source}, column {names[0]!r}")
            if alike := lookalikes(labels):
                remarks.append(f"In {names[0]!r}, {listing(alike)} look alike, but are kept apart.")
            elif typo := _find_rare_category(labels, codes[0]):
                remarks.append(f"In {names[0]!r}, {typo[0]!r} is rare. Is it {typo[1]!r}?")
            ordered, ranks = np.unique(np.array([*map(str, labels)], object), return_inverse=True)
            categories[names[0]] = tuple(ordered.tolist())
            numbers |= {name: ranks[own] for name, own in zip(names, codes, strict=True)}
    # Columns that are numbers already are read where they lie.
    numbers |= {
        name: column
        for name, column in columns.items()
        if (column.dtype.is_float() or column.dtype.is_integer()) and not column.null_count()
    }
    text_columns = [name for name in columns if name not in numbers]
    context = [name for name in layout.signals if name not in columns]
    numbers |= _read_numbers(table, text_columns, [], context)[0]
    shape = (len(groups[0]),) if len(groups[0]) > 1 else ()
    encoding = Encoding(shape, tuple(groups[0]), categories)
    return encoding, [_Matrix([numbers[name] for name in names]) for names in groups]


def _find_rare_category(labels: Labels, codes: NDArray[Any]) -> tuple[Any, Any] | None:
    """A category that is within one edit of a far more frequent one, and that one."""
    counts = np.bincount(codes, minlength=len(labels))
    typo = find_probable_typo(
        labels, range(len(labels)), lambda index, other: is_rare(counts[index], counts[other])
    )
    return typo and (labels[typo[0]], labels[typo[1]])


def _holds_categories(table: Table, name: str) -> bool:
    """Text is a category only if none of it is numbers: a stray `n/a` is a fault."""
    column = table.columns[name]
    if column.dtype.is_temporal():
        raise table.error(0, name, "a date is no observation. Give a number, such as the hour.")
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return False
    if column.dtype in (pl.Categorical, pl.Enum) or holds_only_words(column):
        return True
    cells = column.cast(pl.String).drop_nulls()
    spelt = cells.str.contains(r"(?i)^\W*(true|false)\W*$").all()
    return not spelt and cells.str.contains(_WORD).all()


class _Matrix:
    """Columns, laid side by side only a slice at a time."""

    def __init__(self, columns: list[Any]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns[0])

    def __getitem__(self, rows: slice) -> NDArray[Any]:
        return np.array([np.asarray(column[rows]) for column in self._columns]).T
