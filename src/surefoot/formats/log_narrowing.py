"""Smaller types for a run of a log's cells, as its file is read.

Each function changes nothing that the log would keep, and leaves alone any run with a cell that
may need an error. Runs of different types can be joined, and still read the same.
"""

from collections.abc import Callable
from typing import Any

import polars as pl

from surefoot.offline.log_arrays import EXACT_WHOLE

Narrower = Callable[[pl.Series], pl.Series]

_TRUE, _FALSE = ("true", "True", "1"), ("false", "False", "0")


def single(cells: pl.Series) -> pl.Series:
    """An observation's numbers, in the precision that they are stored in."""
    if cells.dtype != pl.Float64:
        return cells
    ends: list[Any] = [cells.min() or 0, cells.max() or 0]
    return cells.cast(pl.Float32) if max(map(abs, ends)) < EXACT_WHOLE else cells


def whole(cells: pl.Series, typed: bool) -> pl.Series:
    """Whole numbers. In a source that has types, digits in a text are still text."""
    if cells.dtype not in (pl.Float64, pl.Int64) and (typed or cells.dtype != pl.String):
        return cells
    numbers = cells.cast(pl.Int32, strict=False)
    return numbers.shrink_dtype() if numbers.cast(cells.dtype).equals(cells) else cells


def flags(cells: pl.Series) -> pl.Series:
    """Flags in their plainest spellings."""
    plain = cells.dtype == pl.String and cells.is_in(_TRUE + _FALSE).all()
    return cells.is_in(_TRUE) if plain else cells
