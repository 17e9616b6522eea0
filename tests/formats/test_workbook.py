"""Empty, error and uncalculated cells, hidden sheets and stray cells in workbooks."""

import datetime
import re
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import xlsxwriter

import surefoot as sf

HEADER = ["state", "action", "next_state", "probability", "cost"]
ROW = ["a", "go", "a", 1, 3]
# LibreOffice calculated and saved these. Both sheets have HEADER, `ratio` and `terminated`.
#   Model:          A1 is =1/0, and the header is in row 3
#                   up   run  up    =1-D5  =2*50  =1/0  =""
#                   =A4  =B4  down  0.25   =1/4   1     =1=1
#                   =""  =""  =""
#   Draft (hidden): G3 is =NA()
CALCULATED = Path(__file__).parent / "workbooks" / "calculated"


def write_openpyxl(path, rows):
    """openpyxl stores a formula with no cached value, and '#N/A' as an error cell."""
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(path)
    return path


def write_xlsxwriter(path, rows):
    """XlsxWriter caches 0 for each formula and sets fullCalcOnLoad."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    return path


def write_ods(path, rows):
    """A string that starts with '<' is a cell's XML."""

    def format_cell(value):
        if isinstance(value, str) and value.startswith("<"):
            return value
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        text = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{text}</table:table-cell>"

    body = "".join(
        f"<table:table-row>{''.join(map(format_cell, x))}</table:table-row>" for x in rows
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    return path


def replace_in_parts(path, pattern, replacement, prefix="xl/worksheets/"):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in parts.items():
            is_target = name.startswith(prefix)
            archive.writestr(name, re.sub(pattern, replacement, data) if is_target else data)
    return path


def solve_cost(path, initial="a", signal="cost", **options):
    model = sf.read_model(path, initial, **options)
    return sf.solve(model, sf.Problem(minimize=signal, discount=0.5)).value


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.xlsx"


@pytest.mark.parametrize("suffix", [".xlsx", ".ods", ".xls"])
def test_workbook_that_libreoffice_calculated(suffix):
    path = CALCULATED.with_suffix(suffix)
    expected = (0.75 * 100 + 0.25 * 0.25) / (1 - 0.5 * 0.75)
    assert solve_cost(path, "up") == pytest.approx(expected)
    with pytest.raises(sf.InputError, match="cell F4 holds an error value"):
        solve_cost(path, "up", "ratio")
    with pytest.raises(sf.InputError, match=r"'Draft'.*'terminated': cell G3 holds an error"):
        sf.read_model(path, sheet="Draft")


@pytest.mark.parametrize("write", [write_openpyxl, write_xlsxwriter])
@pytest.mark.parametrize("address", ["A1", "E1", "A2", "B2", "C2", "D2", "E2", "F2"])
def test_uncalculated_formula_is_rejected_by_address(path, write, address):
    rows = [[*HEADER, "terminated"], [*ROW, False]]
    rows[int(address[1]) - 1]["ABCDEF".index(address[0])] = "=1+0"
    with pytest.raises(sf.InputError, match=f"cell {address} holds a formula.*recalculate"):
        solve_cost(write(path, rows))


@pytest.mark.parametrize("cell", ["=A2", "#REF!"])
def test_last_row_without_values_is_not_dropped(path, cell):
    with pytest.raises(sf.InputError, match="cell A4 holds"):
        sf.read_model(write_openpyxl(path, [HEADER, ROW, [], [cell] * 5]))


@pytest.mark.parametrize("cell", ["=TODAY()", "#DIV/0!"])
def test_invalid_cell_in_a_title_or_an_unused_column_is_ignored(path, cell):
    rows = [[None, cell], [], [None, *HEADER, "ratio"], [None, *ROW, cell]]
    assert solve_cost(write_openpyxl(path, rows)) == pytest.approx(6)
    with pytest.raises(sf.InputError, match="cell G4 holds"):
        solve_cost(path, signal="ratio")


def test_nonstandard_error_value_is_located(path):
    write_openpyxl(path, [[*HEADER, "ratio"], [*ROW, "#N/A"]])
    with pytest.raises(sf.InputError, match="'F2' hold error values"):
        sf.read_model(replace_in_parts(path, b"#N/A", b"#ERROR!"))


def test_formula_without_a_cached_value_needs_no_workbook_flag(path):
    write_openpyxl(path, [HEADER, [*ROW[:4], "=3"]])
    with pytest.raises(sf.InputError, match="cell E2 holds a formula"):
        solve_cost(replace_in_parts(path, b'fullCalcOnLoad="1"', b"", "xl/workbook.xml"))


def test_placeholders_of_an_array_formula(path):
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, [*HEADER[:4], "unused", "cost"])
        sheet.write_row(1, 0, ROW[:4])
        sheet.write_array_formula("E2:F2", "{={1,2}}")
    with pytest.raises(sf.InputError, match="cell F2 holds a formula"):
        solve_cost(path)


def test_ods_formula_without_a_value(tmp_path):
    formulas = '<table:table-cell table:formula="of:=1" table:number-columns-repeated="5"/>'
    with pytest.raises(sf.InputError, match="cell A3 holds a formula"):
        sf.read_model(write_ods(tmp_path / "model.ods", [HEADER, ROW, [formulas]]))


def test_invalid_cell_in_a_log_observation(path):
    rows = [["x", "action", "reward", "terminated"], ["=1", "go", 1, 0], ["=2", "go", 1, 1]]
    with pytest.raises(sf.InputError, match="cell A2 holds a formula"):
        sf.read_log(write_xlsxwriter(path, rows), "x")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_hidden_sheet_is_read_only_by_name(path, state):
    workbook = openpyxl.load_workbook(write_openpyxl(path, [HEADER, ROW]))
    workbook.create_sheet("Notes").append(["text"])
    workbook["Sheet"].sheet_state, workbook.active = state, 1
    workbook.save(path)
    with pytest.raises(sf.InputError, match=r"hidden sheet \('Sheet'\)"):
        sf.read_model(path)
    assert solve_cost(path, sheet="Sheet") == pytest.approx(6)


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [(rb"<(/?)(?=\w)", rb"<\1x:"), (rb' r="(\w+)"', rb"\n r = '\1'"), (b"^", b"")],
    ids=["prefix", "quotes", "plain"],
)
def test_stray_cell_is_named_in_any_xml_spelling(path, pattern, replacement):
    workbook = openpyxl.load_workbook(write_openpyxl(path, [HEADER, ROW]))
    workbook.active["Z200000"] = 1
    workbook.save(path)
    with pytest.raises(sf.InputError, match=r"out to Z200000.*Delete the stray"):
        sf.read_model(replace_in_parts(path, pattern, replacement))


def test_cells_without_addresses(path):
    write_openpyxl(path, [[*HEADER, "ratio"], [*ROW, "#N/A"]])
    assert solve_cost(replace_in_parts(path, rb' r="\w+"', b"")) == pytest.approx(6)
    with pytest.raises(sf.InputError, match="cell F2 holds an error"):
        solve_cost(path, signal="ratio")


def test_numbers_keep_every_digit_and_a_date_is_no_number(path):
    generator = np.random.default_rng(0)
    values = [float(f"{x:.15e}") for x in generator.normal(size=200) * np.logspace(-30, 30, 200)]
    rows = [[index, "go", index, 1, value] for index, value in enumerate(values)]
    model = sf.read_model(write_xlsxwriter(path, [HEADER, *rows]))
    assert model.signals["cost"].amount.tolist() == values
    with pytest.raises(sf.InputError, match=r"2024-01-02.*not a number"):
        solve_cost(write_openpyxl(path, [HEADER, [*ROW[:4], datetime.date(2024, 1, 2)]]))


@pytest.mark.parametrize("suffix", [".xlsx", ".ods", ".xls"])
def test_truncated_file(tmp_path, suffix):
    path = tmp_path / f"model{suffix}"
    path.write_bytes(CALCULATED.with_suffix(suffix).read_bytes()[:2000])
    with pytest.raises(sf.InputError, match="cannot be read as a workbook"):
        sf.read_model(path)
