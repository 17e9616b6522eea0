"""A table from any source, with its header understood and each row's place known."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import polars as pl

from surefoot.errors import InputError


@dataclass(frozen=True)
class Table:
    """Columns under the names that `Columns.names` gives, with no empty rows."""

    source: str
    columns: dict[str, pl.Series]
    place: Callable[[int], str]
    """Where a row is, as the user sees it: `fleet.csv, line 7`."""
    typed: bool = False
    """Whether the source keeps types, so that its text is exact and is not trimmed."""
    separator: str | None = None
    header: Sequence[str] = ()
    """The column names as the source spells them."""

    def error(self, row: int, column: str, cause: str) -> InputError:
        return InputError(f"{self.place(row)}, column {column!r}: {cause}")


def blank(column: pl.Series) -> pl.Series:
    """Which cells are empty or hold only spaces."""
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        return (column.cast(pl.String).str.strip_chars() == "").fill_null(True)
    return column.is_null()


def first(flags: pl.Series) -> int | None:
    """The position of the first true flag."""
    return int(flags.arg_true()[0]) if flags.any() else None


def tidy_table(
    source: str,
    frame: pl.DataFrame,
    names: Sequence[str],
    place: Callable[[int], str],
    *,
    typed: bool = False,
    separator: str | None = None,
    header: Sequence[str] = (),
) -> Table:
    """Name a frame's columns, and drop its empty rows and its columns that have no name."""
    columns = {}
    for position, (name, column) in enumerate(zip(names, frame.get_columns(), strict=True)):
        if name:
            columns[name] = column
        # pandas and R save their row numbers in a first column with no name.
        elif position and not typed and (row := first(~blank(column))) is not None:
            raise no_name(place(row), position, column[row], separator)
    empty = _empty_rows(list(columns.values()))
    if len(empty) == frame.height:
        raise InputError(f"{source} has a header but no rows.")
    if empty.is_empty():
        return Table(source, columns, place, typed, separator, header)
    kept = pl.repeat(True, frame.height, eager=True).scatter(empty, False)
    columns = {name: column.filter(kept) for name, column in columns.items()}
    return Table(source, columns, lambda row: place(kept.arg_true()[row]), typed, separator, header)


def no_name(place: str, position: int, cell: str, separator: str | None) -> InputError:
    """The error for a cell that no header cell stands over."""
    hint = " A decimal comma, or a comma in a label, needs quotes." if separator == "," else ""
    return InputError(
        f"{place}: column {position + 1} holds {cell[:40]!r} but has no name in the header.{hint}"
    )


def _empty_rows(columns: list[pl.Series]) -> pl.Series:
    # A column of numbers knows whether it has gaps, which spares a pass over the text.
    columns.sort(key=lambda column: not column.dtype.is_numeric())
    rows = blank(columns[0]).arg_true()
    for column in columns[1:]:
        if not rows.is_empty():
            rows = rows.filter(blank(column.gather(rows)))
    return rows
