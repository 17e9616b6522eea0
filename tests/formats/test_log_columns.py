"""Unused, ambiguous and mistyped columns in a log's table."""

import numpy as np
import polars as pl
import pytest

import surefoot as sf

TABLE = pl.DataFrame(
    {
        "episode": np.repeat([0, 1, 2], 4),
        "speed": np.arange(12) + 0.5,
        "action": ["run", "repair"] * 6,
        "profit": np.arange(12.0),
        "terminated": np.arange(12) % 4 == 3,
    }
)


@pytest.fixture(params=["frame", ",", ";", "\t"])
def read_table(request, tmp_path):
    def read(table, **options):
        if request.param != "frame":
            table.write_csv(tmp_path / "log.csv", separator=request.param)
            table = tmp_path / "log.csv"
        return sf.read_log(table, "speed", **options)

    return read


def add_column(name, values, table=TABLE):
    return table.with_columns(pl.Series(name, [*values] * (12 // len(values)), strict=False))


@pytest.mark.parametrize(
    "values",
    [
        ["3 leaks", None],
        ["7a-01", "12"],
        ["1.2.3"],
        [1.5, None],
        [np.nan, 2.0],
        ["5 Jan"],
        [np.inf],
    ],
)
def test_an_invalid_column_is_an_error_only_when_used(read_table, values):
    log = read_table(add_column("extra", values))
    assert log.fingerprint == read_table(TABLE).fingerprint
    assert any("'extra'" in note for note in log.notes)
    with pytest.raises(sf.InputError, match=r"(row|line) \d.*'extra'"):
        sf.learn(log, sf.Problem(maximize="profit", constraints=["extra <= 1"], discount=0.9))
    with pytest.raises(sf.InputError, match=r"(row|line) \d.*'extra'"):
        read_table(add_column("extra", values), signals=["profit", "extra"])


@pytest.mark.parametrize(
    "times",
    [
        ["30/01/2024 9:05", "30/01/2024 10:00", "31/01/2024 0:00", "01/02/2024 0:00"],
        ["1/2/2024 12:30 AM", "1/2/2024 11:00 AM", "1/2/2024 12:10 PM", "1/2/2024 1:00 PM"],
        ["30.12.2023", "31.12.2023", "01.01.2024", "02.01.2024"],
        ["9 Jan 2024", "10 Jan 2024", "1 Feb 2024", "2 April 2024"],
        ["Jan 9, 2024 10:00", "Jan 9, 2024 11:00", "Feb 1, 2024 09:00", "Apr 2, 2024 09:00"],
        ["24-01-05", "24-01-06", "24-01-07", "24-01-08"],
    ],
)
def test_dates_sort_the_rows_where_every_interpretation_agrees(read_table, times):
    table = add_column("timestamp", times).sort("episode", -pl.col("speed"))
    assert read_table(table).fingerprint == read_table(TABLE).fingerprint


def test_times_with_gaps_are_accepted_only_in_row_order(read_table):
    table = add_column("timestamp", [1, None, 3, 4])
    assert read_table(table).fingerprint == read_table(TABLE).fingerprint
    with pytest.raises(sf.InputError, match="'timestamp': the cell is empty"):
        read_table(add_column("timestamp", [3, None, 1, 4]))


@pytest.mark.parametrize("label", ["repiar", "repai", "Repair", "#N/A"])
def test_a_mistyped_action_is_rejected_unless_listed(read_table, label):
    table = add_column("action", ["run", "repair"] * 5 + ["run", label])
    with pytest.raises(sf.InputError, match=f"column 'action'.*{label}.*action_labels"):
        read_table(table)
    labels = ["run", "repair", label]
    assert read_table(table, action_labels=labels).actions[-1] == 2


def test_similar_actions_of_similar_frequency_are_distinct(read_table):
    assert len(read_table(add_column("action", ["heat", "heal", "heat"])).action_labels) == 2


def test_a_numeric_action_with_an_ambiguous_mark_is_rejected(tmp_path):
    add_column("action", ["500", "1,000"]).write_csv(tmp_path / "log.csv", separator=";")
    with pytest.raises(sf.InputError, match=r"line 3, column 'action'.*thousands"):
        sf.read_log(tmp_path / "log.csv", "speed")


def test_a_signal_settles_the_decimal_mark_of_an_observation(tmp_path):
    table = add_column("speed", ["1,125"], add_column("profit", ["2,5"]))
    table.write_csv(tmp_path / "log.csv", separator=";")
    assert sf.read_log(tmp_path / "log.csv", "speed").observe([0]).tolist() == [[1.125]]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("done", [0, 0, 0, 1], "truncated"),
        ("TimeLimit.truncated", ["no", "no", "no", "yes"], "truncated"),
        ("trajectory_id", [*"aaaabbbbcccc"], "episode"),
    ],
)
def test_a_column_that_marks_further_boundaries_is_not_ignored(read_table, name, values, role):
    table = add_column(name, values, TABLE.drop("episode"))
    assert read_table(table).episodes == 3
    table = table.with_columns(terminated=pl.col("profit") == 11)
    with pytest.raises(sf.InputError, match=f"{role}='{name}'"):
        read_table(table)
    assert read_table(table, **{role: name}).episodes == 3


def test_weighted_transitions_are_not_read_as_steps():
    table = TABLE.drop("episode").rename({"speed": "state"}).with_columns(next_state=1, count=5)
    with pytest.raises(sf.InputError, match="'count' weights its rows"):
        sf.read_log(table)


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"profti": (0, 11)}, "unknown signal 'profti'"),
        ({"profit": (1, np.inf)}, "outside its declared range"),
        ({"profit": (0, 10.9999)}, "outside its declared range"),
        ({"profit": (11, 0)}, "contains no number"),
        ({"profit": (0, np.nan)}, "contains no number"),
    ],
)
def test_an_invalid_range_is_rejected(ranges, message):
    with pytest.raises(sf.InputError, match=message):
        sf.read_log(TABLE, "speed", ranges=ranges)


@pytest.mark.parametrize("high", [0, np.inf])
@pytest.mark.parametrize("value", [-0.05 * 6, float(np.float32(-0.3))])
def test_a_range_allows_for_rounding(value, high):
    log = sf.read_log(add_column("profit", [value]), "speed", ranges={"profit": (-0.3, high)})
    assert log.ranges == {"profit": (-0.3, high)}
