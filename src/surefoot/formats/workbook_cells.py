"""The type of every filled cell in a workbook.

fastexcel reads error cells as empty and placeholders as values, and allocates each sheet's whole
bounding rectangle. This streaming pass supplies the types and the extent before it runs.
"""

import functools
import io
import posixpath
import zipfile
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Literal
from xml.etree import ElementTree
from xml.parsers import expat

CellType = Literal["number", "text", "error", "uncalculated"]

MAX_CELL_COUNT = 100_000_000
"""The maximum area of the rectangle from A1 to a sheet's last filled row and column."""

_XLSX_TYPES: dict[str, CellType] = {"n": "number", "e": "error"}
_ODS_NUMBER_TYPES = ("float", "percentage", "currency")
_ODS_VALUE_ATTRIBUTES = {"value", "string-value", "boolean-value", "date-value", "time-value"}


@dataclass
class SheetCells:
    """The filled cells of one sheet. Row and column indices start at 0."""

    name: str
    hidden: bool
    row_indices: defaultdict[tuple[int, CellType], array[int]] = field(
        default_factory=lambda: defaultdict(lambda: array("I"))
    )
    """For each column index and cell type, the rows that have such a cell."""

    def add_block(self, rows: range, columns: range, cell_type: CellType) -> None:
        """Record a rectangle. Beyond `MAX_CELL_COUNT`, its last cell suffices for rejection."""
        if rows.stop * columns.stop > MAX_CELL_COUNT:
            rows, columns = rows[-1:], columns[-1:]
        for column in columns:
            self.row_indices[column, cell_type].extend(rows)


def format_address(row: int, column: int) -> str:
    """The A1 address of a cell."""
    letters = ""
    while column >= 0:
        letters, column = chr(ord("A") + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"


@functools.lru_cache(maxsize=16_384)
def _parse_column(letters: str) -> int:
    return functools.reduce(lambda total, x: 26 * total + int(x, 36) - 9, letters, 0) - 1


def _parse_address(address: str) -> tuple[int, int]:
    letters = address.rstrip("0123456789")
    return int(address[len(letters) :]) - 1, _parse_column(letters)


def scan_workbook(path: Path, is_selected: Callable[[SheetCells], bool]) -> list[SheetCells]:
    """List every sheet, with the cells of at least those that `is_selected` accepts."""
    if path.suffix.lower() == ".xls":
        return list(_scan_xls(path, is_selected))
    with zipfile.ZipFile(path) as archive:
        if path.suffix.lower() != ".ods":
            return list(_scan_xlsx(archive, is_selected))
        with archive.open("content.xml") as content:
            return _OdsScanner().scan_content(content)


def _scan_xls(path: Path, is_selected: Callable[[SheetCells], bool]) -> Iterator[SheetCells]:
    import xlrd

    types: dict[int, CellType] = {xlrd.XL_CELL_NUMBER: "number", xlrd.XL_CELL_ERROR: "error"}
    try:
        workbook = xlrd.open_workbook(path, logfile=io.StringIO(), ragged_rows=True)
    except OSError:
        raise
    except Exception as error:  # xlrd raises many unrelated types for a damaged file
        raise ValueError(error) from error
    for sheet in workbook.sheets():
        cells = SheetCells(sheet.name, bool(sheet.visibility))
        for row in range(sheet.nrows if is_selected(cells) else 0):
            for column, code in enumerate(sheet.row_types(row)):
                if code != xlrd.XL_CELL_EMPTY:
                    cells.row_indices[column, types.get(code, "text")].append(row)
        yield cells


def _scan_xlsx(
    archive: zipfile.ZipFile, is_selected: Callable[[SheetCells], bool]
) -> Iterator[SheetCells]:
    parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

    def parse_part(name: str) -> ElementTree.Element:
        return ElementTree.fromstring(archive.read(parts[name]))

    targets = {x.get("Id"): x.get("Target", "") for x in parse_part("xl/_rels/workbook.xml.rels")}
    workbook = parse_part("xl/workbook.xml")
    has_placeholders = any(
        x.get("fullCalcOnLoad") in ("1", "true") for x in workbook.iterfind("{*}calcPr")
    )
    for sheet in workbook.iterfind("{*}sheets/{*}sheet"):
        attributes = {key.rpartition("}")[2]: value for key, value in sheet.items()}
        cells = SheetCells(attributes["name"], attributes.get("state", "visible") != "visible")
        if is_selected(cells):
            target = posixpath.normpath(posixpath.join("/xl", targets[attributes["id"]].lower()))
            with archive.open(parts[target.lstrip("/")]) as content:
                _scan_worksheet(content, cells, has_placeholders)
        yield cells


def _scan_worksheet(content: IO[bytes], cells: SheetCells, has_placeholders: bool) -> None:
    """Record the cells of one SpreadsheetML sheet.

    For speed, the handlers of end tags and of text are installed only inside a formula's cell.
    """
    parser, row_indices = expat.ParserCreate(), cells.row_indices
    row, column, type_code = -1, -1, ""
    formula: dict[str, str] | None = None
    cached_text: list[str] | None = None

    def start_element(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, type_code, formula, cached_text
        if ":" in name:
            name = name.partition(":")[2]
        if name == "c":
            type_code = attributes.get("t", "n")
            address = attributes.get("r")
            row, column = _parse_address(address) if address else (row, column + 1)
        elif name == "v" or name == "is":
            if formula is None:
                row_indices[column, _XLSX_TYPES.get(type_code, "text")].append(row)
            else:
                cached_text = []
                parser.CharacterDataHandler = cached_text.append
        elif name == "row":
            row, column, type_code = int(attributes.get("r", row + 2)) - 1, -1, ""
        elif name == "f" and type_code:
            formula, cached_text, parser.EndElementHandler = attributes, None, end_formula_cell
        elif name == "extLst":  # validation rules have `f` elements that belong to no cell
            type_code = ""

    def end_formula_cell(name: str) -> None:
        nonlocal formula
        parser.CharacterDataHandler = None
        if formula is None or name.rpartition(":")[2] != "c":
            return
        # Only a formula whose result is text can have an empty cached value.
        is_cached = cached_text is not None and (type_code == "str" or "".join(cached_text).strip())
        if is_cached and not has_placeholders:
            row_indices[column, _XLSX_TYPES.get(type_code, "text")].append(row)
        else:
            # The other cells of an array formula carry no formula of their own.
            extent = formula.get("ref") if formula.get("t") != "shared" else None
            last = _parse_address(extent.rpartition(":")[2]) if extent else (row, column)
            cells.add_block(range(row, last[0] + 1), range(column, last[1] + 1), "uncalculated")
        formula = parser.EndElementHandler = None

    parser.StartElementHandler = start_element
    parser.ParseFile(content)


class _OdsScanner:
    """Records the cells of every sheet in an OpenDocument `content.xml`."""

    def __init__(self) -> None:
        self._sheets: list[SheetCells] = []
        self._hidden_styles: set[str] = set()
        self._style_name = ""
        self._rows = self._columns = range(0)
        self._cell: dict[str, str] = {}
        self._is_error = self._has_text = False

    def scan_content(self, content: IO[bytes]) -> list[SheetCells]:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = (
            self._start_element,
            self._end_element,
        )
        parser.ParseFile(content)
        return self._sheets

    def _start_element(self, name: str, qualified: dict[str, str]) -> None:
        name = name.rpartition(":")[2]
        if name == "p":
            self._has_text = True
            return
        attributes = {key.rpartition(":")[2]: value for key, value in qualified.items()}
        if name in ("table-cell", "covered-table-cell"):
            start, count = self._columns.stop, int(attributes.get("number-columns-repeated", 1))
            self._columns, self._cell = range(start, start + count), attributes
            # LibreOffice marks an error in a second `value-type` attribute, in its own namespace.
            self._is_error = "error" in (
                v for k, v in qualified.items() if k.endswith(":value-type")
            )
            self._has_text = False
        elif name == "table-row":
            start, count = self._rows.stop, int(attributes.get("number-rows-repeated", 1))
            self._rows, self._columns = range(start, start + count), range(0)
        elif name == "table":
            hidden = attributes.get("style-name") in self._hidden_styles
            self._sheets.append(SheetCells(attributes.get("name", ""), hidden))
            self._rows = range(0)
        elif name == "style":
            self._style_name = attributes.get("name", "")
        elif name == "table-properties" and attributes.get("display") == "false":
            self._hidden_styles.add(self._style_name)

    def _end_element(self, name: str) -> None:
        if not name.endswith("table-cell"):
            return
        cell, value_type = self._cell, self._cell.get("value-type")
        cell_type: CellType
        if self._is_error:
            cell_type = "error"
        elif value_type in _ODS_NUMBER_TYPES and "value" in cell:
            cell_type = "number"
        elif "formula" in cell and not (self._has_text or _ODS_VALUE_ATTRIBUTES & cell.keys()):
            cell_type = "uncalculated"
        elif value_type or "formula" in cell or _ODS_VALUE_ATTRIBUTES & cell.keys():
            cell_type = "text"
        else:
            return
        self._sheets[-1].add_block(self._rows, self._columns, cell_type)
