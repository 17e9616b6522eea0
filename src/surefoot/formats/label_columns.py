"""Columns of labels, turned into positions in order of first appearance."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from surefoot.arrays import Indices
from surefoot.core.labels import Labels
from surefoot.errors import InputError
from surefoot.formats.numbering import number_cells
from surefoot.formats.quoting import MAYBE_FRAGILE, unprotected
from surefoot.formats.table import Table, first

_EMPTY = "the cell is empty. If this row holds totals, units or a remark, remove it."
_QUOTED_AFTER_SPACE = re.compile(r'\s+"(.*)"\s*')


def read_labels(table: Table, kind: str, *names: str) -> tuple[Labels, list[Indices]]:
    """The labels that the named columns share, and each cell's position among them.

    Labels are text, unless the source has types and every cell is a whole number.
    """
    columns = _numbers_alike([table.columns[name] for name in names])
    for name, column in zip(names, columns, strict=True):
        if column.null_count() and (row := first(column.is_null())) is not None:
            raise table.error(row, name, _EMPTY)
    whole = all(column.dtype.is_integer() for column in columns)
    common = columns[0].dtype if columns[0].dtype == columns[-1].dtype else pl.Int128
    distinct, codes = number_cells([c.cast(common if whole else pl.String) for c in columns])
    labels = distinct.to_list()
    if not whole and (odd := distinct.str.contains(MAYBE_FRAGILE)).any():
        labels = _cleaned(table, names, codes, labels, odd.arg_true().to_list())
    if not (whole or table.typed or distinct.str.len_bytes().equals(distinct.str.len_chars())):
        labels = _merge_labels(labels, [unicodedata.normalize("NFC", x) for x in labels], codes)
    return Labels(kind, labels), codes


def _merge_labels(labels: list[str], keys: list[str], codes: list[Indices]) -> list[str]:
    """Keep the first of the labels that share a key, and renumber `codes` in place."""
    indices: dict[str, int] = {}
    merged = np.array([indices.setdefault(key, len(indices)) for key in keys], np.uint32)
    if len(indices) == len(labels):
        return labels
    codes[:] = [merged[column] for column in codes]
    return [labels[index] for index in np.unique(merged, return_index=True)[1]]


def lookalikes(labels: Labels) -> list[str]:
    """Some labels that differ only in letter case, or in how their letters are encoded."""
    if not isinstance(labels[0], str):
        return []
    texts = pl.Series(labels[:], dtype=pl.String)
    all_ascii = texts.str.len_bytes().equals(texts.str.len_chars())
    plain = (texts if all_ascii else texts.str.normalize("NFKC")).str.to_lowercase()
    if plain.n_unique() == len(plain):
        return []
    return texts.filter(plain == plain.filter(plain.is_duplicated())[0]).to_list()


def _numbers_alike(columns: list[pl.Series]) -> list[pl.Series]:
    """pandas turns whole numbers into floats at the least excuse; 1.0 is then the label 1.

    The columns decide together, or one number would be two labels.
    """
    if all(c.dtype.is_temporal() or c.dtype.is_decimal() for c in columns):
        columns = _cast_to_common_type(columns)
    columns = [c.fill_nan(None) if c.dtype.is_float() else c for c in columns]
    whole = [c.cast(pl.Int64, strict=False) if c.dtype.is_float() else c for c in columns]
    if all(a is b or a.eq_missing(b).all() for a, b in zip(whole, columns, strict=True)):
        return whole
    return [c.cast(pl.Float64) if c.dtype.is_integer() else c for c in columns]


def _cast_to_common_type(columns: list[pl.Series]) -> list[pl.Series]:
    """Equal times or decimals have different texts when their units or scales differ."""
    try:
        empty_frames = [column.clear().to_frame("label") for column in columns]
        dtype = pl.concat(empty_frames, how="vertical_relaxed").dtypes[0]
    except pl.exceptions.PolarsError:
        return columns
    return [column.cast(dtype) for column in columns]


def _cleaned(
    table: Table, names: Sequence[str], codes: list[Indices], cells: list[str], odd: list[int]
) -> list[str]:
    """The labels that the cells stand for. Cells that stand for the same get the same code."""

    def error(position: int, cause: str) -> InputError:
        name, held = next((n, c) for n, c in zip(names, codes, strict=True) if position in c)
        return table.error(int((held == position).argmax()), name, cause)

    labels, known = list(cells), set(cells)
    for position in odd:
        cell = cells[position]
        if table.typed:
            if cell != cell.strip() and cell.strip() in known:
                raise error(position, f"{cell!r} differs from {cell.strip()!r} only by spaces.")
            continue
        quoted = _QUOTED_AFTER_SPACE.fullmatch(cell)
        text = (quoted[1].replace('""', '"') if quoted else cell).strip()
        if not text:
            raise error(position, _EMPTY)
        labels[position] = unprotected(text)
        spans_lines = labels[position] == text and re.search(r"[\r\n]", text)
        if spans_lines and table.separator and table.separator in text:
            raise error(position, "the cell runs on over the next lines. Is a quote left open?")
    return _merge_labels(labels, labels, codes)
