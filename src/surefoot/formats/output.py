"""Saving a data frame as CSV or Parquet."""

from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

import polars as pl

from surefoot.errors import InputError
from surefoot.fork_guard import require_polars_threads
from surefoot.formats.quoting import MAYBE_FRAGILE, protected
from surefoot.formats.sources import PARQUET
from surefoot.storage import open_output_file


def label_series(labels: Iterable[Any]) -> pl.Series:
    """Labels as whole numbers if they all are, and otherwise as their text."""
    require_polars_threads()
    items = list(labels)
    kinds = set(map(type, items))
    if kinds == {int} and min(items) >= -(2**63) and max(items) < 2**63:
        return pl.Series(items, dtype=pl.Int64)
    return pl.Series(items if kinds == {str} else [str(item) for item in items], dtype=pl.String)


def check_table_suffix(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".tsv", *PARQUET):
        raise InputError(f"Cannot write {path}: the name must end in .csv, .tsv or .parquet.")


def save_frame(frame: pl.DataFrame, path: Path, overwrite: bool) -> None:
    """Write a table whole or not at all, in the format that the path's ending names."""
    require_polars_threads()
    check_table_suffix(path)
    with open_output_file(path, overwrite) as draft, draft.open("wb") as file:
        write_frame(frame, file, path.suffix.lower())


def write_frame(frame: pl.DataFrame, file: IO[bytes], suffix: str) -> None:
    if suffix in PARQUET:
        _write_parquet(frame, file)
    else:
        inert = pl.DataFrame({protected(column.name): _inert(column) for column in frame})
        inert.write_csv(file, separator="\t" if suffix == ".tsv" else ",")


def _write_parquet(frame: pl.DataFrame, file: IO[bytes]) -> None:
    try:
        frame.write_parquet(file)
    except pl.exceptions.ComputeError as error:
        # Polars reports a full disk as a fault of the format.
        if cause := str(error).partition("IO error: ")[2]:
            raise OSError(cause) from error
        raise


def _inert(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    odd = column.filter(column.str.contains(MAYBE_FRAGILE)).unique().to_list()
    return column.replace(odd, [protected(text) for text in odd]) if odd else column
