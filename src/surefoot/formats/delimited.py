"""CSV and its relatives, as people save them.

Polars reads the body. The standard `csv` module finds the header, gives the line numbers for
messages, and reads the bodies that Polars rejects: ragged rows, loose quotes and old line ends.
"""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, islice
from pathlib import Path
from typing import Any

import polars as pl

from surefoot.errors import InputError
from surefoot.formats.decimal_marks import proves_decimal_point
from surefoot.formats.files import not_utf8
from surefoot.formats.header import MOST_TITLE_LINES, Columns, refuse_data_above
from surefoot.formats.table import Table, no_name, tidy_table

_SEPARATORS = ",;\t|"
_HEAD_CHARACTERS = 1 << 20
_MOST_HEADER_LINES = 10
_SAMPLE_CELL_COUNT = 20_000
_BATCH_CELLS = 1 << 20
_BLOCK_BYTES_A_COLUMN = 1 << 19


def read_delimited(path: Path, columns: Columns) -> Table:
    """The table in a text file."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            head = file.read(_HEAD_CHARACTERS)
        body = _find_body(path, head, columns)
        irregular = re.search(r"\r[^\n]", head) or _ends_in_open_quote(path)
        frame = None if irregular else body.read_quickly(columns)
        if frame is None:
            frame = body.read_leniently()
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    return tidy_table(
        str(path), frame, body.names, body.place, separator=body.separator, header=body.header
    )


def _ends_in_open_quote(path: Path) -> bool:
    """Polars would take the last digit of such a file for the closing quote."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _HEAD_CHARACTERS))
        return file.read().rstrip().rpartition(b"\n")[2].count(b'"') % 2 == 1


@dataclass(frozen=True)
class _Body:
    """The rows under a header."""

    path: Path
    separator: str
    lines_above: int
    names: list[str]
    header: list[str]

    def records(self) -> Iterator[tuple[str, list[str]]]:
        """Each row's place and cells. A quoted cell can span lines, so rows are not lines."""
        with self.path.open(encoding="utf-8-sig", newline="") as file:
            lines = islice(file, self.lines_above, None)
            reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
            name, line = str(self.path), self.lines_above + 1
            try:
                for cells in reader:
                    yield f"{name}, line {line}", cells
                    line = self.lines_above + reader.line_num + 1
            except csv.Error:
                raise InputError(
                    f"{name}, line {line}: a cell has over {csv.field_size_limit():,} characters. "
                    "Is a quote left open?"
                ) from None

    def place(self, row: int) -> str:
        found = next(islice(self.records(), row, None), None)
        return f"{self.path}, row {row + 1}" if found is None else found[0]

    def read_quickly(self, columns: Columns) -> pl.DataFrame | None:
        """The body, if Polars can read it: with numbers parsed, or else as text."""
        as_text: list[pl.DataType] = [pl.String()] * len(self.names)
        parsed: list[pl.DataType] = [
            pl.Float64() if n and n not in columns.text else pl.String() for n in self.names
        ]
        for types in [parsed, as_text] if self._has_safe_points(parsed) else [as_text]:
            schema = {str(position): kind for position, kind in enumerate(types)}
            read = partial(
                pl.read_csv, separator=self.separator, schema=schema, missing_columns="insert"
            )
            with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException):
                if narrowing := columns.narrowing(self.names, typed=False):
                    return self._narrowed(map(read, self._blocks()), narrowing)
                path = self.path.absolute()
                return read(path, has_header=False, skip_lines=self.lines_above, glob=False)
        return None

    def _has_safe_points(self, types: list[pl.DataType]) -> bool:
        """Whether no point can group thousands, so that the cells' text need not be examined."""
        if self.separator == ";":
            return False
        is_numeric = [dtype == pl.Float64 for dtype in types]
        for _, cells in islice(self.records(), max(1, _SAMPLE_CELL_COUNT // len(types))):
            if any(map(proves_decimal_point, compress(cells, is_numeric))):
                return True
        with self.path.open("rb") as file:
            body_lines = islice(file, self.lines_above, None)
            blocks = chain(islice(body_lines, 1), iter(partial(file.read, _HEAD_CHARACTERS), b""))
            return not any(b"." in block for block in blocks)

    def _blocks(self) -> Iterator[bytes]:
        """Runs of whole rows, each under a header of positions."""
        header = self.separator.join(map(str, range(len(self.names)))).encode() + b"\n"
        with self.path.open("rb") as file:
            for _ in range(self.lines_above):
                file.readline()
            while block := file.read(_BLOCK_BYTES_A_COLUMN * len(self.names)):
                parts, quotes = [header, block], block.count(b'"') if b'"' in block else 0
                for line in file:
                    parts.append(line)
                    if (quotes := quotes + line.count(b'"')) % 2 == 0:
                        break
                yield b"".join(parts)

    def _narrowed(
        self, frames: Iterable[pl.DataFrame], narrowing: Mapping[str, Callable[[Any], Any]]
    ) -> pl.DataFrame | None:
        ways = [narrowing.get(name, lambda cells: cells) for name in self.names]
        parts = [pl.DataFrame([way(c) for way, c in zip(ways, x, strict=True)]) for x in frames]
        return pl.concat(parts, how="vertical_relaxed") if parts else None

    def read_leniently(self) -> pl.DataFrame:
        width, records = len(self.names), self.records()
        schema = {str(position): pl.String for position in range(width)}
        batches = [pl.DataFrame(schema=schema)]
        while rows := [self._fitted(*record) for record in islice(records, _BATCH_CELLS // width)]:
            batches.append(pl.DataFrame(rows, schema, orient="row"))
        return pl.concat(batches)

    def _fitted(self, place: str, cells: list[str]) -> list[str]:
        width = len(self.names)
        for position in range(width, len(cells)):
            if cells[position].strip():
                raise no_name(place, position, cells[position], self.separator)
        return cells[:width] + [""] * (width - len(cells))


def _first_record(lines: Iterable[str], separator: str) -> tuple[list[str], int]:
    """The cells of the first record, and how many lines it takes."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return [], 1


def _find_body(path: Path, head: str, columns: Columns) -> _Body:
    """The header is the first line that names the required columns under some separator."""
    lines = list(islice(io.StringIO(head, newline=""), MOST_TITLE_LINES + 1))
    tried: dict[str, list[tuple[str, list[str]]]] = {separator: [] for separator in _SEPARATORS}
    for above in range(len(lines)):
        place = f"{path}, line {above + 1}"
        for separator, titles in tried.items():
            cells, height = _first_record(lines[above : above + _MOST_HEADER_LINES], separator)
            # A title's stray quote must not swallow the header below it.
            if not columns.missing(cells) and (height == 1 or cells[0].count("\n") < height - 1):
                refuse_data_above(titles, cells)
                return _Body(path, separator, above + height, columns.names(cells, place), cells)
            titles.append((place, cells))
    if "\0" in head:
        raise not_utf8(path)
    raise columns.no_header((row for rows in tried.values() for row in rows), str(path))
