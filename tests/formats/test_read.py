import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from surefoot.errors import InputError
from surefoot.formats import numbering
from surefoot.formats.read import read_model
from tests.formats.table_samples import FLEET, FLEET_OUTCOMES, outcomes, read_text, saved

HEADER, BODY = FLEET.split("\n", 1)
SEMICOLONS = FLEET.replace(",", ";")
FORMS = {
    "plain": FLEET,
    "semicolons": SEMICOLONS,
    "tabs": FLEET.replace(",", "\t"),
    "pipes": FLEET.replace(",", " | "),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', FLEET),
    "thousands points": SEMICOLONS.replace(".", ",")
    .replace("1250", "1.250")
    .replace("2000", "2.000"),
    "thousands commas": FLEET.replace("1250.5", '"1,250.5"').replace("-12000", '"-12,000"'),
    "thousands spaces": FLEET.replace("12000", "12\u202f000"),
    "percent": FLEET.replace("0.875", "87.5%").replace("0.125", "12.5 %"),
    "typeset minus": FLEET.replace("-", "−"),
    "titles": 'sep=,\nThe "fleet, 2024\n\n' + FLEET,
    "open quote in a title": '"The fleet\n' + FLEET,
    "empty rows": f"{HEADER}\n\n" + BODY.replace("\n", "\n,,,,,\n \n"),
    "empty columns": FLEET.replace("\n", ",,\n"),
    "ragged empty columns": f"{HEADER}\n" + BODY.replace("\n", ", ,\n"),
    "header spelling": '"State", Action ,"Next\nState",PROBABILITY,profit,wear\n' + BODY,
    "craam": "idstatefrom,idaction,idstateto,probability,profit,wear\n" + BODY,
    "spaces": FLEET.replace(",", " , "),
    "quotes after spaces": FLEET.replace(",worn", ', "worn"'),
    "spaces after quotes": FLEET.replace(",worn", ',"worn" '),
    "last quote left open": FLEET.replace("-1500.25,0\n", '-1500.25,"0'),
    "crlf and bom": "\ufeff" + FLEET.replace("\n", "\r\n"),
    "cr": FLEET.replace("\n", "\r"),
    "crcrlf": FLEET.replace("\n", "\r\r\n"),
    "row numbers": "".join(f"{i or ''},{line}\n" for i, line in enumerate(FLEET.splitlines())),
    "any order": "\n".join([HEADER, *BODY.splitlines()[::2], *BODY.splitlines()[1::2]]),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_forms_give_the_same_model(tmp_path, form):
    assert outcomes(read_text(tmp_path, FORMS[form])) == FLEET_OUTCOMES


WHOLE = "state;action;next_state;probability;pay\na;go;a;1;"
FAULTS = [
    (FLEET.replace("800", "n/a"), r"line 5, column 'profit': 'n/a' is not a number"),
    (FLEET.replace("800", ""), r"line 5, column 'profit': the cell holds no number"),
    (FLEET.replace("800", "NaN"), r"line 5, column 'profit': NaN is not a finite"),
    (FLEET.replace("repair", " "), r"line 7, column 'action': the cell is empty"),
    (FLEET + "Total,,,4,0,0\n", r"line 8, .*totals"),
    (FLEET.replace("0.7,", "0,7,"), r"line 5: column 7 .* no name.*decimal comma"),
    (SEMICOLONS.replace("0.7", "0,7"), r"line 5, .*'0,7' has a decimal comma.*line 2"),
    (WHOLE + "1.250\n", r"line 2, column 'pay': .*decimals or thousands.*1250 or 1.2500"),
    (WHOLE + "1,250\n", r"line 2, column 'pay': .*decimals or thousands"),
    (FLEET.replace("800", '"1,800"'), r"line 5, column 'profit': .*decimals or thousands"),
    (FLEET.replace("wear", "Next State"), r"line 1: columns 3 and 6 are both 'next_state'"),
    (FLEET.replace("next_state", "to"), r"line 1: no column 'next_state' among .*'to'"),
    (BODY, r"found no header"),
    (f"new,wait,new,1,0,0\n{FLEET}", r"line 1 looks like a row of data"),
    ("title\n" * 1001 + FLEET, r"first 1,000 lines"),
    (HEADER + ",x" * 5000 + "\n" + BODY, r"5,006 columns; the most is 5,000"),
    (HEADER, r"has a header but no rows"),
    ("", r"is empty"),
    (FLEET.encode("cp1252"), r"not UTF-8.*CSV UTF-8"),
    (FLEET.encode("utf-16"), r"not UTF-8"),
    ('state,action,next_state\na,go,"b\nb,go,a\n', r"line 2, .*quote left open"),
    (
        "state,action,next_state,probability\n1,go,2.0,1\n2,go,1.0,1\n",
        r"'2.0' is not the state '2'",
    ),
    (
        "state,action,next_state,probability\n1.0,go,2,1\n2.0,go,1,1\n",
        r"'2' is not the state '2.0'",
    ),
]


@pytest.mark.parametrize(("text", "message"), FAULTS, ids=[m[:40] for _, m in FAULTS])
def test_faults_name_the_place_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"model\.csv.*{message}"):
        read_text(tmp_path, text).signal_name("pay" if "pay" in message else "profit")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_numbers_count_titles_gaps_and_broken_cells(tmp_path, end):
    lines = ["Title", "", "state,action,next_state,probability", "", 'a,"go', 'on",a,1', ",,,"]
    with pytest.raises(InputError, match=r"line 8 \(state 'b'.*sum to 0.5"):
        read_text(tmp_path, end.join([*lines, "b,go,a,0.5"]))


def test_labels_stay_text_in_order_of_first_appearance(tmp_path):
    text = "state,action,next_state,probability\nNA,1.0,7,1\n007,1,null,1\n1.0,1,NA,1\n"
    model = read_text(tmp_path, text, terminal=["7", "null"])
    assert list(model.states) == ["NA", "007", "1.0", "7", "null"]
    assert list(model.actions) == ["1.0", "1"]
    assert not model.signals


@pytest.mark.parametrize("ones", [[1, 1], [1.0, 1.0]])
def test_a_number_is_one_state_where_only_one_column_has_fractions(ones):
    table = {"state": [0.5, 1.0], "action": "go", "next_state": ones, "probability": 1.0}
    model = read_model(pl.DataFrame(table))
    assert (list(model.states), model.successor.tolist()) == (["0.5", "1.0"], [1, 1])


def test_a_few_repeats_and_ignored_rows_in_a_long_table():
    """Their gaps are closed in place. Each state goes to the next one, and pays its number."""
    state = np.sort([*range(5000), 0, 1234, 4999])
    table = {"state": state, "action": 0, "next_state": (state + 1) % 5000, "pay": state}
    frame = pl.DataFrame(table).with_columns(probability=1 / pl.len().over("state"))
    model = read_model(frame, terminal=[7, 8])
    live = np.delete(np.arange(5000), [7, 8])
    assert model.row_state.tolist() == model.signals["pay"].amount.tolist() == live.tolist()
    assert np.array_equal(model.successor, (live + 1) % 5000)
    assert (model.probability == 1).all()
    wrong = frame.with_columns(pl.col("probability") / (1 + (pl.col("state") == 2000)))
    with pytest.raises(InputError, match=r"row 2003 \(state 2000,"):
        read_model(wrong, terminal=[7, 8])


def test_remarks_and_lookalikes_are_reported(tmp_path, caplog):
    text = "state,action,next_state,probability,Pay,Note\nworn,go,Worn,1,2,see above\n"
    assert list(read_text(tmp_path, text, terminal="Worn").signals) == ["Pay"]
    assert "left out: 'Note'" in caplog.text
    assert "'worn', 'Worn' look alike" in caplog.text


@pytest.mark.parametrize("source", ["parquet", "feather", "polars", "lazy", "pandas", "indexed"])
def test_typed_sources(tmp_path, source):
    frame = pl.read_csv(FLEET.encode())
    frame.write_parquet(tmp_path / "m[1].parquet")
    frame.write_ipc(tmp_path / "m.feather")
    loaded = pd.read_csv(saved(tmp_path, FLEET))
    sources = {
        "parquet": tmp_path / "m[1].parquet",
        "feather": str(tmp_path / "m.feather"),
        "polars": frame.cast({"state": pl.Categorical}),
        "lazy": frame.lazy(),
        "pandas": loaded.astype({"action": "category", "wear": object}),
        "indexed": loaded.set_index(["state", "action"]),
    }
    assert outcomes(read_model(sources[source], terminal="café")) == FLEET_OUTCOMES


def test_a_frames_whole_numbers_stay_numbers_and_its_arrays_stay_unchanged():
    law = np.array([0.333333, 0.666666])
    frame = pd.DataFrame({"state": 5, "action": -1, "next_state": [5.0, 2.0], "probability": law})
    model = read_model(frame, terminal=2)
    assert (list(model.states), list(model.actions)) == ([5, 2], [-1])
    assert frame["probability"].tolist() == [0.333333, 0.666666]
    assert model.probability.sum() == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(
    ("cells", "message"),
    [(["a", None], "row 2, column 'next_state'"), (["a", "a "], "only by spaces")],
)
def test_faults_in_frames(cells, message):
    frame = pd.DataFrame({"state": "a", "action": "go", "next_state": cells, "probability": 0.5})
    with pytest.raises(InputError, match=message):
        read_model(frame)


def workbook(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, cells in enumerate(rows):
                sheet.write_row(number + 2, 1, cells)
    return path


def test_a_workbook_keeps_every_digit_and_finds_its_sheet(tmp_path):
    rows = [["Fleet"], ["State", "Action", "Next state", "Probability", "pay"]]
    rows += [[1, "007", 1, 1 - 1.25e-12, 1.234], [], [1, "007", "end", 1.25e-12, "2,5"]]
    path = workbook(tmp_path / "m.xlsx", {"About": [["Notes"]], "Empty": [], "Data": rows})
    assert outcomes(read_model(path, terminal="end")) == [
        ("1", "007", "1", 1 - 1.25e-12, 1.234),
        ("1", "007", "end", 1.25e-12, 2.5),
    ]


def test_a_workbooks_faults_name_the_sheet_and_row(tmp_path):
    header = ["state", "action", "next_state", "probability", "pay"]
    sheets = {"A": [header, ["a", "go", "a", 1, 0.5]], "B": [header, ["a", "go", "a", 1, "1.250"]]}
    path = workbook(tmp_path / "m.xlsx", sheets)
    assert outcomes(read_model(path, sheet="A")) == [("a", "go", "a", 1.0, 0.5)]
    for sheet, message in {
        None: "'A', 'B' each",
        "B": "'B', row 4.*thousands",
        "C": "sheet 'C'",
    }.items():
        with pytest.raises(InputError, match=message):
            read_model(path, sheet=sheet).signal_name("pay")


@pytest.mark.parametrize("name", ["m.parquet", "m.arrow", "m.xlsx"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read as"):
        read_model(saved(tmp_path, FLEET, name))


def test_a_path_is_one_local_file(tmp_path):
    assert (
        outcomes(read_model(saved(tmp_path, FLEET, "m[1].csv"), terminal="café")) == FLEET_OUTCOMES
    )
    for source, message in [(tmp_path / "*.csv", "no such"), (tmp_path, "folder"), ([], "a list")]:
        with pytest.raises(InputError, match=message):
            read_model(source)


@pytest.mark.parametrize("option", ["sheet", "target", "layout"])
def test_an_option_that_does_not_apply_is_refused(tmp_path, option):
    with pytest.raises(InputError, match=option):
        read_text(tmp_path, FLEET, **{option: "x"})


def test_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("start.csv", "new"):
        saved(tmp_path, "State;Probability\nworn;0,75\nnew;0,25\n", name)
    assert read_text(tmp_path, FLEET).initial is None
    for initial, law in {"start.csv": [0.25, 0.75], "new": [1, 0], "uniform": [0.5, 0.5]}.items():
        assert read_text(tmp_path, FLEET, initial=initial).initial.tolist() == [*law, 0]
    saved(tmp_path, "state,probability\nnew,0.5\nwron,0.5\n", "start.csv")
    with pytest.raises(InputError, match=r"start.csv, line 3: unknown state 'wron'.*'worn'"):
        read_text(tmp_path, FLEET, initial="start.csv")


def test_terminals_and_readings_are_passed_on(tmp_path):
    model = read_text(tmp_path, FLEET, terminal="worn", readings={"WEAR": "transition"})
    assert model.terminals == ["worn", "café"]
    assert [signal.reading for signal in model.signals.values()] == ["action", "transition"]


def test_a_long_shuffled_table_keeps_every_transition(monkeypatch):
    monkeypatch.setattr(numbering, "_UNCHECKED_LABELS", 1000)
    state = np.random.default_rng(0).permutation(300_000)
    labels = pl.Series(np.arange(300_001)).cast(pl.String)
    columns = {"state": labels[state], "action": "go", "next_state": labels[state + 1]}
    model = read_model(
        pl.DataFrame({**columns, "probability": 1.0, "pay": state}), terminal=300_000
    )
    numbers = np.array(model.states[:], dtype=int)
    assert np.array_equal(numbers, [*state, 300_000])
    assert np.array_equal(numbers[model.successor], state + 1)
    assert np.array_equal(model.signals["pay"].amount, state)


def test_reading_csv_imports_no_other_table_library(tmp_path):
    code = (
        "import sys; from surefoot.formats.read import read_model; "
        "read_model(sys.argv[1], terminal='café');"
        "print(sorted({'pandas', 'pyarrow', 'fastexcel', 'gymnasium'} & set(sys.modules)))"
    )
    command = [sys.executable, "-c", code, saved(tmp_path, FLEET)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("name", "states", "actions", "scenarios"),
    [
        ("riverswim_mdp.csv", 6, 2, 0),
        ("machine_replacement_mdp.csv", 10, 2, 0),
        ("simple_mdp.csv", 5, 1, 0),
        ("ruin.csv", 11, 11, 0),
        ("riverswim_100outcomes.csv", 20, 2, 100),
        ("population.arr", 51, 5, 0),
        ("inventory.arr", 21, 11, 0),
    ],
)
def test_public_tables_open(name, states, actions, scenarios):
    path = Path(__file__).parents[2].parent / "shared" / "public" / "csv" / name
    if not path.exists():
        pytest.skip("the public model files are not here")
    model = read_model(path)
    assert (len(model.states), len(model.actions), len(model.scenarios)) == (
        states,
        actions,
        scenarios,
    )
