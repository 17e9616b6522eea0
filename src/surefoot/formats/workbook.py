"""Tables in spreadsheet workbooks."""

import zipfile
import zlib
from pathlib import Path
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError

import fastexcel
import numpy as np
import polars as pl

from surefoot.errors import InputError, listing, unknown
from surefoot.formats.header import MOST_TITLE_LINES, Columns, refuse_data_above, refuse_wide
from surefoot.formats.table import Table, first, tidy_table
from surefoot.formats.workbook_cells import (
    MAX_CELL_COUNT,
    SheetCells,
    format_address,
    scan_workbook,
)

# fastexcel allocates a sheet's bounding rectangle, so its area is limited by the filled cells.
_BASE_CELL_COUNT, _MAX_AREA_PER_FILLED_CELL = 2_000_000, 20

# A cell with no valid value is delivered as one of these prefixes and its address. That is not a
# number, so it is reported if its column is used.
_MARKERS = {"error": "#error value in cell ", "uncalculated": "#uncalculated formula in cell "}
_CAUSES = {
    _MARKERS["error"]: "cell {} holds an error value, such as #N/A. Correct its formula or value.",
    _MARKERS["uncalculated"]: (
        "cell {} holds a formula that was never calculated. Open the workbook in Excel or "
        "LibreOffice, recalculate it (Ctrl+Alt+F9 in Excel, Ctrl+Shift+F9 in LibreOffice) and "
        "save it."
    ),
}
_DAMAGED_FILE_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ExpatError, ParseError),
    *(LookupError, ValueError, OverflowError),
)


def read_workbook(path: Path, columns: Columns, sheet: str | None) -> Table:
    """The table on the sheet named `sheet`, or on the only visible sheet that has one."""

    def is_selected(cells: SheetCells) -> bool:
        return not cells.hidden if sheet is None else cells.name == sheet

    try:
        scanned = scan_workbook(path, is_selected)
    except _DAMAGED_FILE_ERRORS as error:
        raise _make_damage_error(path, error) from error
    if sheet is not None and not any(map(is_selected, scanned)):
        raise unknown("sheet", sheet, [cells.name for cells in scanned], str(path))
    filled = [cells for cells in scanned if cells.row_indices]
    for cells in filled:
        _check_extent(path, cells)
    try:
        reader = fastexcel.read_excel(path.absolute())
        sheets = [_Sheet(reader, path, cells, columns) for cells in filter(is_selected, filled)]
        tables = [each for each in sheets if each.has_header]
        if len(tables) == 1:
            return tables[0].read_table(columns)
    except fastexcel.FastExcelError as error:
        raise _make_damage_error(path, error) from error
    if tables:
        raise InputError(
            f"{path}: the sheets {listing(each.name for each in tables)} each hold a table. "
            "Choose one with the option sheet."
        )
    message = str(columns.no_header((row for each in sheets for row in each.head), str(path)))
    if sheet is None and (hidden := listing(cells.name for cells in scanned if cells.hidden)):
        message += f" A hidden sheet ({hidden}) is read only if the option sheet names it."
    raise InputError(message)


def _make_damage_error(path: Path, error: Exception) -> InputError:
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
    return InputError(f"{path} cannot be read as a workbook: {cause}.")


def _check_extent(path: Path, cells: SheetCells) -> None:
    """Reject a sheet whose bounding rectangle is out of proportion to its filled cells."""
    last_cells = [(int(np.max(rows)), column) for (column, _), rows in cells.row_indices.items()]
    bottom, rightmost = max(last_cells), max(last_cells, key=lambda cell: cell[::-1])
    row_count, column_count = bottom[0] + 1, rightmost[1] + 1
    filled_count = sum(map(len, cells.row_indices.values()))
    max_area = min(_BASE_CELL_COUNT + _MAX_AREA_PER_FILLED_CELL * filled_count, MAX_CELL_COUNT)
    if row_count * column_count > max_area:
        addresses = dict.fromkeys(format_address(*cell) for cell in (bottom, rightmost))
        raise InputError(
            f"{path}, sheet {cells.name!r}: the cells span {row_count:,} rows and "
            f"{column_count:,} columns, out to {' and '.join(addresses)}, and the maximum is "
            f"{max_area:,} cells. Delete the stray cells, or save the table as CSV."
        )


def _describe_marker(cell: object) -> str | None:
    """The cause and the fix, if `cell` is the marker of an error or of an uncalculated formula."""
    for prefix, cause in _CAUSES.items():
        if isinstance(cell, str) and cell.startswith(prefix):
            return cause.format(cell.removeprefix(prefix))
    return None


class _SheetTable(Table):
    """A table whose errors explain a marker instead of quoting it."""

    def error(self, row: int, column: str, cause: str) -> InputError:
        cell = self.columns[column][int(row)] if column in self.columns else None
        return super().error(row, column, _describe_marker(cell) or cause)


class _Sheet:
    """One sheet's cells as text, and its rows down to the header."""

    def __init__(
        self, reader: fastexcel.ExcelReader, path: Path, cells: SheetCells, columns: Columns
    ) -> None:
        self.name, self._source = cells.name, f"{path}, sheet {cells.name!r}"
        self._reader, self._row_indices = reader, cells.row_indices
        self._row_count = max(int(np.max(rows)) for rows in cells.row_indices.values()) + 1
        filled_columns = [column for column, _ in cells.row_indices]
        self._column_indices = range(min(filled_columns), max(filled_columns) + 1)
        refuse_wide(len(self._column_indices), self._source)
        self._text = self._load_columns("string", pl.String)
        for (column, cell_type), rows in cells.row_indices.items():
            if cell_type in _MARKERS:
                markers = [_MARKERS[cell_type] + format_address(row, column) for row in rows]
                self._text[column].scatter(np.asarray(rows), markers)
        self.head: list[tuple[str, list[str]]] = []
        self.has_header = self._find_header(columns)

    def _load_columns(
        self, dtype: fastexcel.DType, polars_type: type[pl.DataType]
    ) -> dict[int, pl.Series]:
        """Every column by its index, with nulls where fastexcel omits cells that have no value."""
        try:
            sheet = self._reader.load_sheet(self.name, header_row=None, skip_rows=0, dtypes=dtype)
        except fastexcel.CalamineError as error:
            if "cell error value" not in str(error):
                raise
            addresses = [
                format_address(row, column)
                for (column, cell_type), rows in self._row_indices.items()
                for row in rows[:9]
                if cell_type == "error"
            ]
            raise InputError(
                f"{self._source}: the cells {listing(addresses)} hold error values, and one is "
                "nonstandard, which makes the sheet unreadable. Correct or clear them."
            ) from error
        frame = sheet.to_polars()
        loaded = {info.absolute_index: frame[info.name] for info in sheet.selected_columns}
        empty, columns = pl.Series(dtype=polars_type), {}
        for index in self._column_indices:
            column = loaded.get(index, empty).head(self._row_count).alias(str(index))
            columns[index] = column.extend_constant(None, self._row_count - len(column))
        return columns

    def _find_header(self, columns: Columns) -> bool:
        """Fill `head` down to the header, or as far as a header may lie."""
        rows = pl.DataFrame(list(self._text.values())).head(MOST_TITLE_LINES + 1).fill_null("")
        for index, cells in enumerate(rows.iter_rows()):
            self.head.append((f"{self._source}, row {index + 1}", list(cells)))
            if not columns.missing(cells):
                self._reject_markers(*self.head[-1])
                return True
        for location, row in self.head:
            # A header may lack required names only because their cells have no value.
            if len(columns.missing(row)) <= min(1, len(columns.required) - 1):
                self._reject_markers(location, row)
        return False

    @staticmethod
    def _reject_markers(location: str, cells: list[str]) -> None:
        for cause in filter(None, map(_describe_marker, cells)):
            raise InputError(f"{location}: {cause}")

    def read_table(self, columns: Columns) -> Table:
        """The rows below the header. A marker is rejected at once in a column that has a role."""
        *titles, (location, header) = self.head
        refuse_data_above(
            ((at, ["0" if _describe_marker(x) else x for x in row]) for at, row in titles), header
        )
        names, offset = columns.names(header, location), len(self.head)
        body, numbers = dict(self._text), self._load_columns("float", pl.Float64)
        for index, name in zip(self._column_indices, names, strict=True):
            if name and name not in columns.text and (index, "number") in self._row_indices:
                rows = pl.Series(np.asarray(self._row_indices[index, "number"]))
                # Dates and markers also lie in cells of the number type.
                rows = rows.filter(body[index][rows].cast(pl.Float64, strict=False).is_not_null())
                body[index].scatter(rows, _format_exactly(numbers[index][rows]))
        frame, source = pl.DataFrame(list(body.values())).slice(offset), self._source
        table = tidy_table(
            source, frame, names, lambda row: f"{source}, row {offset + row + 1}", header=header
        )
        table = _SheetTable(**vars(table))
        for name, column in table.columns.items():
            if name in columns.text or columns.role(name) is not None:
                is_marker = column.str.contains(f"^({'|'.join(_CAUSES)})").fill_null(False)
                if (row := first(is_marker)) is not None:
                    raise table.error(row, name, "")
        return table


def _format_exactly(numbers: pl.Series) -> pl.Series:
    """Numbers as text that parses back exactly. fastexcel's own text has nine decimal places.

    The text has no decimal mark, since a number proves nothing about the mark in text cells.
    """
    parts = numbers.cast(pl.String).str.extract_groups(r"^([^.e]*)\.?([0-9]*)(?:e(.*))?$")
    integer, fraction, exponent = parts.struct.unnest()
    exponent = exponent.cast(pl.Int64).fill_null(0) - fraction.str.len_bytes()
    return integer + fraction + "e" + exponent.cast(pl.String)
