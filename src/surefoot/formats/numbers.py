"""Numbers and flags, as people write them in a table's cells."""

from collections.abc import Collection

import numpy as np
import polars as pl

from surefoot.arrays import Flags, Floats
from surefoot.core.probability import rounding_allowed
from surefoot.errors import InputError
from surefoot.formats.decimal_marks import choose_decimal_mark, find_decimal_marks, trim_cells
from surefoot.formats.table import Table, blank, first

_TRUE = ("true", "t", "yes", "y", "1", "1.0", "1,0", "x", "on", "wahr", "vrai")
_FALSE = ("false", "f", "no", "n", "0", "0.0", "0,0", "", "off", "falsch", "faux")


def read_flags(table: Table, name: str) -> Flags:
    """A column of true and false. An empty cell is false."""
    column = table.columns[name]
    if column.dtype == pl.Boolean:
        return column.fill_null(False).to_numpy()
    cells = column.cast(pl.String).fill_null("")
    spellings = cells.unique()
    words = spellings.str.strip_chars().str.strip_chars('"').str.to_lowercase()
    wrong = spellings.filter(~words.is_in(_TRUE + _FALSE))
    if len(wrong) and (row := first(cells.is_in(wrong.to_list()))) is not None:
        raise table.error(row, name, f"{cells[row][:40]!r} is not true or false, nor 1 or 0.")
    return cells.is_in(spellings.filter(words.is_in(_TRUE)).to_list()).to_numpy()


def holds_only_words(column: pl.Series) -> bool:
    """Whether a column is one of remarks or dates, in which nothing was meant as a number."""
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.null_count() == len(column)
    if column.dtype.is_temporal():
        return True
    cells = column.cast(pl.String)
    numeric = r"(?i)[0-9]|^\W*(true|false|nan|inf)\W*$"
    return not (cells.head(100).str.contains(numeric).any() or cells.str.contains(numeric).any())


def read_numbers(
    table: Table, names: Collection[str], fractions: Collection[str] = ()
) -> dict[str, Floats]:
    """The named columns as new arrays. Those in `fractions` are known to stay below a thousand.

    The columns are read together because a table has one decimal mark.
    """
    return read_optional_numbers(table, names, (), fractions)[0]


def read_optional_numbers(
    table: Table,
    required: Collection[str],
    optional: Collection[str],
    fractions: Collection[str] = (),
) -> tuple[dict[str, Floats], dict[str, str]]:
    """Return the columns that parse, and the error message of each optional one that does not.

    An invalid optional column has no effect on the other columns.
    """
    evidence = {
        name: find_decimal_marks(table, name, is_fraction=name in fractions)
        for name in (*required, *optional)
        if not (table.columns[name].dtype.is_numeric() or table.columns[name].dtype == pl.Boolean)
    }
    required_evidence = [evidence[name] for name in required if name in evidence]
    proven_marks = {mark for column in evidence.values() for mark in column.proofs}
    mark = choose_decimal_mark(table, required_evidence, proven_marks)
    numbers, errors = {name: _parse_column(table, name, mark) for name in required}, {}
    for name in optional:
        try:
            if name in evidence:
                column_evidence = [*required_evidence, evidence[name]]
                mark = choose_decimal_mark(table, column_evidence, proven_marks)
            numbers[name] = _parse_column(table, name, mark)
        except InputError as error:
            errors[name] = str(error)
    return numbers, errors


def _parse_column(table: Table, name: str, mark: str) -> Floats:
    column = table.columns[name]
    is_numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
    parsed = column.cast(pl.Float64) if is_numeric else _parsed(column.cast(pl.String), mark)
    if parsed.null_count() and (row := first(parsed.is_null())) is not None:
        if blank(column)[row]:
            raise table.error(row, name, "the cell holds no number; write 0 if that is meant.")
        raise table.error(row, name, f"{str(column[row]).strip()[:40]!r} is not a number.")
    return np.concatenate([chunk.to_numpy() for chunk in parsed.get_chunks()])


def read_law(table: Table, names: Collection[str]) -> dict[str, Floats]:
    """Columns in which every cell is a probability."""
    laws = read_numbers(table, names, fractions=names)
    for name, law in laws.items():
        if not (valid := (law >= 0) & (law <= 1 + rounding_allowed(1))).all():
            row = int(valid.argmin())
            raise table.error(row, name, f"{law[row]:g} is not between 0 and 1.")
    return laws


def _parsed(cells: pl.Series, mark: str) -> pl.Series:
    """The numbers, with null for what is not one."""
    plain = cells
    if mark == ",":
        plain = cells.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    if not numbers.null_count():
        return numbers
    rest = numbers.is_null().arg_true()
    text = trim_cells(cells.gather(rest)).str.to_lowercase().replace({"true": "1", "false": "0"})
    group = rf"[{'.' if mark == ',' else ','} '’\u00a0\u202f]"
    grouped = text.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+([{mark}][0-9]*)?$")
    text = text.str.replace_all(group, "").zip_with(grouped.fill_null(False), text)
    text = text.str.replace(",", ".", literal=True) if mark == "," else text
    return numbers.scatter(rest, text.str.replace(r"\s?%$", "e-2").cast(pl.Float64, strict=False))
