"""Deciding whether a point or a comma marks a table's decimals, from what its cells prove."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from surefoot.formats.table import Table, first

_MARK_NAMES = {".": "point", ",": "comma"}
# 1.234 and 1,234 are each a little over one in some locales, and over a thousand in others.
_AMBIGUOUS_NUMBER = r"^[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}$"


@dataclass(frozen=True)
class MarkEvidence:
    """For each mark, the first row of a column that proves it, and the first ambiguous row."""

    column: str
    proofs: dict[str, int]
    ambiguities: dict[str, int]


def proves_decimal_point(cell: str) -> bool:
    """Whether a cell is a number whose point cannot group thousands."""
    is_decimal = re.fullmatch(r"[+-]?[0-9]*\.[0-9]+([eE][+-]?[0-9]+)?", cell) is not None
    return is_decimal and re.match(_AMBIGUOUS_NUMBER, cell) is None


def find_decimal_marks(table: Table, name: str, is_fraction: bool) -> MarkEvidence:
    """Examine a text column. `is_fraction` says that its values are known to be below 1,000."""
    cells, evidence = table.columns[name].cast(pl.String), MarkEvidence(name, {}, {})
    for mark in _MARK_NAMES:
        if not (has_mark := cells.str.contains(mark, literal=True)).any():
            continue
        text = trim_cells(cells.filter(has_mark))
        is_ambiguous = text.str.contains(_AMBIGUOUS_NUMBER) & (not is_fraction)
        is_decimal = text.str.contains(rf"^[^{mark}a-zA-Z]*[{mark}][0-9]+([eE][+-]?[0-9]+| ?%)?$")
        if (row := first(is_decimal & ~is_ambiguous)) is not None:
            evidence.proofs[mark] = has_mark.arg_true()[row]
        if (row := first(is_ambiguous)) is not None:
            evidence.ambiguities[mark] = has_mark.arg_true()[row]
    return evidence


def choose_decimal_mark(
    table: Table, evidence: Sequence[MarkEvidence], table_marks: Collection[str]
) -> str:
    """Return the mark of the columns in `evidence`, or raise if it matters and is not proved.

    `table_marks` are the marks that any column proves. They decide if these columns prove none.
    """

    def get_cell(row: int, name: str) -> str:
        return str(table.columns[name][row]).strip()[:40]

    proofs = {m: (row, x.column) for x in reversed(evidence) for m, row in x.proofs.items()}
    if len(proofs) == 2:
        point, comma = proofs["."], proofs[","]
        raise table.error(
            *comma,
            f"{get_cell(*comma)!r} has a decimal comma, but {get_cell(*point)!r} "
            f"({table.place(point[0])}) has a decimal point. Use one of them throughout.",
        )
    proven_marks = list(proofs or table_marks)
    proven = proven_marks[0] if len(proven_marks) == 1 else None
    for column in evidence:
        cells = table.columns[column.column].cast(pl.String)
        for mark, row in column.ambiguities.items():
            if mark == proven or _shows_grouping(cells, mark):
                continue
            if mark == "." and "," not in proven_marks and _implies_decimal_point(table, cells):
                continue
            cell = get_cell(row, column.column)
            raise table.error(
                row,
                column.column,
                f"the {_MARK_NAMES[mark]} in {cell!r} may mark decimals or thousands. "
                f"Write {cell.replace(mark, '')} or {cell.replace(mark, proven or '.')}0.",
            )
    return proven or "."


def _implies_decimal_point(table: Table, cells: pl.Series) -> bool:
    """Locales that group by points do not separate by commas, while all use tabs.

    Even so, no number format writes both `800` and the trailing zeros of `12.500` as decimals.
    """
    if not (table.typed or table.separator == ","):
        return False
    text = trim_cells(cells)
    has_trailing_zero = text.str.contains(_AMBIGUOUS_NUMBER) & text.str.ends_with("0")
    return not (has_trailing_zero.any() and text.str.contains(r"^[+-]?[1-9][0-9]{0,2}$").any())


def _shows_grouping(cells: pl.Series, mark: str) -> bool:
    """Whether a cell such as 1,234.5 or 1,234,567 shows that `mark` groups digits."""
    return bool(cells.str.contains(rf"[0-9][{mark}][0-9]{{3}}[.,][0-9]").any())


def trim_cells(cells: pl.Series) -> pl.Series:
    """Strip spaces and quotes, and replace the Unicode minus sign."""
    return cells.str.strip_chars().str.strip_chars('"').str.replace("−", "-", literal=True)
