"""Opening a table, whatever holds it."""

import os
import re
import sys
from pathlib import Path
from typing import Any

import polars as pl

from surefoot.errors import InputError
from surefoot.fork_guard import require_polars_threads
from surefoot.formats.delimited import read_delimited
from surefoot.formats.files import reading
from surefoot.formats.header import Columns
from surefoot.formats.table import Table, tidy_table

PARQUET = (".parquet", ".pq")
_ARROW = (".arrow", ".arr", ".feather", ".ipc")
_WORKBOOK = (".xlsx", ".xlsm", ".xls", ".ods")
_FRAME = "the data frame"


def open_table(source: Any, columns: Columns, sheet: str | None = None) -> Table:
    """The table in a file or a data frame. A file whose ending is not known is read as text."""
    require_polars_threads()
    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if sheet is not None and (path is None or path.suffix.lower() not in _WORKBOOK):
        raise InputError(f"sheet applies only to workbooks, and {path or _FRAME} is not one.")
    if path is None:
        return _typed_table(_FRAME, _polars_frame(source, columns), columns)
    with reading(path):
        if path.suffix.lower() in _WORKBOOK:
            from surefoot.formats.workbook import read_workbook

            return read_workbook(path, columns, sheet)
        if path.suffix.lower() in PARQUET + _ARROW:
            return _typed_table(str(path), read_binary(path, columns), columns)
        return read_delimited(path, columns)


def read_binary(path: Path, columns: Columns | None = None) -> pl.DataFrame:
    require_polars_threads()
    parquet = path.suffix.lower() in PARQUET
    try:
        # An open file can be taken for neither a pattern nor an address.
        with path.open("rb") as file:
            if not parquet:
                return pl.read_ipc(file)
            cells = list(pl.read_parquet_schema(file))
            names = [] if columns is None else columns.names(cells, str(path))
            if columns is None or not (narrowing := columns.narrowing(names, typed=True)):
                return pl.read_parquet(file)
            # One column at a time, so that only one is ever held at its full size.
            whole = (pl.read_parquet(file, columns=[at]).to_series() for at in range(len(cells)))
            ways = (narrowing.get(name, lambda column: column) for name in names)
            return pl.DataFrame([way(column) for way, column in zip(ways, whole, strict=True)])
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        kind = "Parquet" if parquet else "an Arrow IPC file"
        raise InputError(f"{path} cannot be read as {kind}: {cause}.") from error


def _typed_table(source: str, frame: pl.DataFrame, columns: Columns) -> Table:
    if columns.missing(frame.columns):
        raise columns.no_header([(source, frame.columns)], source, typed=True)
    names = columns.names(frame.columns, source)
    for name, kind in zip(names, frame.dtypes, strict=True):
        if name and (kind.is_nested() or kind in (pl.Object, pl.Binary)):
            raise InputError(f"{source}, column {name!r}: cells must be numbers or text: {kind}.")
    return tidy_table(
        source,
        frame,
        names,
        lambda row: f"{source}, row {row + 1}",
        typed=True,
        header=frame.columns,
    )


def _polars_frame(source: object, columns: Columns) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(source, pandas.DataFrame):
        raise InputError(
            f"A table must be a file's path or a pandas or Polars data frame, not a "
            f"{type(source).__name__}."
        )
    levels = [name for name in source.index.names if name is not None and name not in source]
    frame = source.reset_index(levels) if levels else source
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise InputError(f"{_FRAME}: two columns are both {max(names, key=names.count)!r}.")
    state_texts: dict[Any, str] = {}
    converted = {}
    for index, name in enumerate(names):
        holds_states = columns.role(name) in ("state", "next_state")
        converted[name] = _polars_column(frame.iloc[:, index], state_texts if holds_states else {})
    return pl.DataFrame(converted)


def _polars_column(column: Any, texts: dict[Any, str]) -> pl.Series:
    """A pandas column, converted without pyarrow and whatever mix of objects it holds.

    Columns that share `texts` give equal objects, such as `(0, 5)` and `(0.0, 5.0)`, one text.
    """
    values = column.to_numpy()
    if values.dtype.kind in "biuf":
        return pl.Series(values, nan_to_null=True)
    try:
        codes, distinct = column.factorize()
    except TypeError:
        raise InputError(
            f"{_FRAME}, column {column.name!r}: cells must be numbers or text."
        ) from None
    items = distinct.tolist()
    if not all(type(item) is int and abs(item) < 2**63 for item in items):
        items = [texts.setdefault(item, str(item)) for item in items]
    return pl.Series([*items, None]).gather(codes)


def first_rows(path: Path) -> list[list[str]]:
    """A cheap look at a Parquet or text table, with its header among the rows. Otherwise none."""
    require_polars_threads()
    try:
        with path.open("rb") as file:
            if path.suffix.lower() in PARQUET:
                return [list(pl.read_parquet_schema(file))]
            if path.suffix.lower() in (".csv", ".tsv"):
                lines = file.read(1 << 14).decode(errors="replace").splitlines()
                return [re.split(r"[,;\t|]", line) for line in lines]
    except OSError, pl.exceptions.PolarsError:
        pass
    return []
