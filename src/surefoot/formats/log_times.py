"""Parsing a log's step or time column into numbers with the same order."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from surefoot.formats.numbers import read_numbers
from surefoot.formats.table import Table, blank, first
from surefoot.offline.log_steps import not_finite

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE_OR_TIME = r"\d[-/:]\d|\d\.\d+\.\d\d|[A-Za-z]{3}\W+\d"
_SHORT_DATE = (
    r"(?i)^(?<first>\d\d?)[-/.](?<second>\d\d?)[-/.](?<third>\d{4}|\d\d)(?:[ ,T]+(?<hour>\d\d?)"
    r":(?<minute>\d\d)(?::(?<seconds>\d\d(?:\.\d+)?))?\s*(?<half>[ap]m)?)?$"
)


def parse_times(table: Table, name: str) -> list[NDArray[Any]]:
    """Return every valid interpretation of the column: several where `01/02/2024` is ambiguous."""
    column = table.columns[name]
    if (row := first(blank(column))) is not None:
        raise table.error(row, name, "the cell is empty, so the row cannot be ordered. Fill it.")
    if column.dtype.is_temporal() or column.dtype.is_integer():
        return [column.to_physical().cast(pl.Int64, strict=False).to_numpy()]
    if column.dtype.is_float() or not re.search(_DATE_OR_TIME, str(column[0])):
        numbers = read_numbers(table, [name])[name]
        if not (is_finite := np.isfinite(numbers)).all():
            row = int(is_finite.argmin())
            raise not_finite(f"{table.place(row)}: {name!r}", numbers[row])
        return [numbers]
    text = column.cast(pl.String).str.strip_chars()
    if re.search("[A-Za-z]{3}", text[0]):
        text = _replace_month_names(text)
    is_year_first = re.match(r"\d{4}[-/]", text[0])
    candidates = [_parse_year_first(text)] if is_year_first else _parse_short_dates(text)
    if valid := [times.to_numpy() for times in candidates if not times.has_nulls()]:
        return valid
    row = max(first(times.is_null()) or 0 for times in candidates)
    cause = f"{str(column[row])[:40]!r} is not a number, nor a time written as 2024-01-31 13:45:00."
    raise table.error(row, name, cause)


def _replace_month_names(text: pl.Series) -> pl.Series:
    """Rewrite `9 Jan 2024` and `January 9, 2024` as `2024-01-9`."""
    month = r"([A-Za-z]{3})[A-Za-z]*"
    text = text.str.replace(rf"^(\d\d?)\W+{month}\W+(\d{{4}})", "$3-$2-$1")
    text = text.str.replace(rf"^{month}\W+(\d\d?)\W+(\d{{4}})", "$3-$1-$2")
    numbers = {name: f"{index:02}" for index, name in enumerate(_MONTHS, 1)}
    return text.str.replace_many(numbers, ascii_case_insensitive=True)


def _parse_year_first(text: pl.Series) -> pl.Series:
    """Microseconds, with null for a cell that does not parse."""
    try:
        times = text.str.to_datetime(time_zone="UTC", strict=False).to_physical()
    except pl.exceptions.PolarsError:
        return text.clear(len(text))
    return times.set(~text.str.contains(r"^\d{4}[-/]"), None)


def _parse_short_dates(text: pl.Series) -> list[pl.Series]:
    """Sort keys for the day-, month- and year-first orders, with null for an invalid cell."""
    fields = text.str.extract_groups(_SHORT_DATE).struct.unnest()
    left, middle, right, hour, minute, seconds = (
        pl.col(name).cast(pl.Float64) for name in fields.columns[:-1]
    )
    is_pm = pl.col("half").str.to_lowercase() == "pm"
    hour = (hour % 12 + 12 * is_pm).fill_null(hour)
    time_of_day = (3600 * hour + 60 * minute + seconds.fill_null(0)).fill_null(0)
    return [
        fields.select(
            pl.when(month.is_between(1, 12) & day.is_between(1, 31)).then(
                ((12 * year + month) * 31 + day) * 86_400 + time_of_day
            )
        ).to_series()
        for year, month, day in (
            (right, middle, left),
            (right, left, middle),
            (left, middle, right),
        )
    ]
