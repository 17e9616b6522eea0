"""A mistyped label never becomes a state or an action, and similar correct labels are accepted."""

import datetime
import decimal

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot as sf
from surefoot.formats.typos import find_probable_typo
from tests.formats.table_samples import saved

PROBABILITY_COLUMNS = ["state", "action", "next_state", "probability"]
COUNT_COLUMNS = ["state", "action", "next_state", "count"]


def read_rows(columns, rows, **options):
    return sf.read_model(pl.DataFrame(rows, schema=columns, orient="row"), **options)


@pytest.mark.parametrize("label", ["emtpy", "Empty", "emptyy", "mpty"])
@pytest.mark.parametrize("probability", [0.0, 0.5])
def test_successor_without_rows_is_rejected_with_nearest_label(label, probability):
    rows = [("full", "sell", "full", 1 - probability), ("full", "sell", label, probability)]
    rows += [("empty", "order", "full", 1.0)]
    with pytest.raises(sf.InputError, match=f"row 2.*{label}.*mean 'empty'.*--terminal {label}"):
        read_rows(PROBABILITY_COLUMNS, rows)
    assert read_rows(PROBABILITY_COLUMNS, rows, terminal=[label], distinct="empty").terminals == [
        label
    ]


def test_error_gives_one_quoted_option_for_each_state_without_rows():
    rows = [("a", "go", "sold out", 0.5), ("a", "go", "-1", 0.5)]
    with pytest.raises(sf.InputError, match="--terminal 'sold out' --terminal=-1"):
        read_rows(PROBABILITY_COLUMNS, rows)


def test_error_counts_many_states_without_rows():
    rows = [(0, "go", state, 0.05) for state in range(1, 21)]
    with pytest.raises(sf.InputError, match=r"20 states have none.*'terminated'"):
        read_rows(PROBABILITY_COLUMNS, rows)


def test_flags_craam_columns_and_arrays_define_terminal_states():
    flagged = read_rows([*PROBABILITY_COLUMNS, "terminated"], [("a", "go", "b", 1.0, True)])
    craam = read_rows(["idstatefrom", "idaction", "idstateto", "probability"], [(0, 0, 1, 1.0)])
    arrays = sf.Model.from_arrays([[[0, 1]], [[0, 0]]])
    assert (flagged.terminals, craam.terminals, arrays.terminals) == (["b"], [1], [1])


def test_written_model_declares_its_inferred_terminal_states(tmp_path):
    sf.write_model(sf.Model.from_arrays([[[0, 1]], [[0, 0]]]), tmp_path / "model.csv")
    assert sf.read_model(tmp_path / "model.csv").terminals == ["1"]


def test_mistyped_state_of_a_deterministic_action_is_rejected():
    rows = [("worn", "run", "worn", 1.0), ("wron", "repair", "worn", 1.0)]
    with pytest.raises(sf.InputError, match=r"row 2, column 'state'.*mean 'worn'.*--distinct wron"):
        read_rows(PROBABILITY_COLUMNS, rows)


COUNTS = [
    ("idle", "start", "busy", 700),
    ("busy", "serve", "busy", 500),
    ("busy", "serve", "idle", 450),
    ("busy", "serve", "jammed", 60),
    ("jammed", "clear", "idle", 60),
]


@pytest.mark.parametrize(
    ("column", "label", "intended"),
    [
        (0, "bsuy", "busy"),
        (0, "Busy", "busy"),
        (1, "srve", "serve"),
        (1, "SERVE", "serve"),
        (1, "serve_", "serve"),
        (1, "serve.", "serve"),
        (2, "jamed", "jammed"),
    ],
)
def test_mistyped_label_in_counts_is_rejected_unless_declared_distinct(column, label, intended):
    rows = [list(row) for row in COUNTS]
    rows[3][column] = label
    message = f"row 4, column '{COUNT_COLUMNS[column]}'.*mean '{intended}'.*--distinct {label}"
    with pytest.raises(sf.InputError, match=message):
        read_rows(COUNT_COLUMNS, rows)
    model = read_rows(COUNT_COLUMNS, rows, distinct=[label])
    assert label in [*model.states, *model.actions]


@pytest.mark.parametrize("actions", [("1", "1.0"), ("10", "010"), ("run", "Run")])
def test_two_spellings_of_a_frequent_action_are_rejected(actions):
    rows = [(s, action, t, 500) for s in "ab" for t in "ab" for action in actions]
    with pytest.raises(sf.InputError, match=f"row 2.*--distinct {actions[1]}"):
        read_rows(COUNT_COLUMNS, rows)
    assert len(read_rows(COUNT_COLUMNS, rows, distinct=actions[1]).actions) == 2


def test_typo_in_both_state_columns_is_rejected():
    rows = [*COUNTS, ("idle", "start", "bsuy", 30), ("bsuy", "serve", "jammed", 30)]
    with pytest.raises(sf.InputError, match="'bsuy' is rare"):
        read_rows(COUNT_COLUMNS, rows)


def test_declaring_one_label_of_a_pair_suffices():
    rows = [("s", "test", "s", 9000), ("s", "rest", "s", 1000)]
    assert len(read_rows(COUNT_COLUMNS, rows, distinct="rest").actions) == 2


def test_typo_in_a_two_letter_word_is_rejected():
    with pytest.raises(sf.InputError, match="'gp' is rare"):
        read_rows(COUNT_COLUMNS, [("s", "go", "s", 900), ("s", "gp", "s", 100)])


def test_typo_scattered_over_a_log_is_rejected():
    rows = [(step % 5, "wiat" if step % 101 == 0 else "wait", 0) for step in range(1000)]
    with pytest.raises(sf.InputError, match="'wiat' is rare"):
        read_rows(COUNT_COLUMNS[:3], rows)


@pytest.mark.parametrize(
    "actions",
    [("order_1", "order_2"), ("move_n", "move_s"), ("moveN", "moveS"), ("a", "b"), ("1", "-1")],
)
def test_rare_action_with_a_systematic_name_is_accepted(actions):
    rows = [("s", actions[0], "s", 1000), ("s", actions[1], "s", 3)]
    assert len(read_rows(COUNT_COLUMNS, rows).actions) == 2


def test_similar_actions_that_are_both_common_are_accepted():
    rows = [(s, a, s, n) for s in range(6) for a, n in (("hold", 900), ("fold", 100))]
    assert list(read_rows(COUNT_COLUMNS, rows).actions) == ["hold", "fold"]


def test_distinct_must_name_a_label():
    with pytest.raises(sf.InputError, match="distinct: unknown label 'serf'"):
        read_rows(COUNT_COLUMNS, COUNTS, distinct=["serf"])


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text("abcde", min_size=4, max_size=8), st.integers(0, 7), st.sampled_from("abcdex"))
def test_every_single_edit_of_a_word_is_found(word, position, letter):
    index = position % (len(word) - 1)
    head, tail = word[:index], word[index:]
    edits = {head + tail[1:], head + letter + tail, head + letter + tail[1:]}
    for edit in (edits | {head + tail[1] + tail[0] + tail[2:]}) - {word}:
        assert find_probable_typo([word, edit], [1]) == (1, 0)
    assert find_probable_typo([word, word + "xy"], [1]) is None


@pytest.mark.parametrize(
    ("states", "next_states"),
    [
        (pd.cut([1, 7], [0, 5, 10]), pd.cut([7, 1], [0.0, 5.0, 10.0])),
        ([(0, 1), (1, 0)], [(1.0, 0.0), (0.0, 1.0)]),
        (
            [decimal.Decimal(x) for x in ("1.5", "2")],
            [decimal.Decimal(x) for x in ("2.00", "1.50")],
        ),
    ],
)
def test_equal_pandas_labels_are_one_state(states, next_states):
    columns = {"state": states, "action": "go", "next_state": next_states, "probability": 1.0}
    assert sf.read_model(pd.DataFrame(columns)).successor.tolist() == [1, 0]


def test_composed_and_decomposed_accents_are_one_label(tmp_path):
    text = "state,action,next_state,count\na,re\u0301parer,a,3\na,r\u00e9parer,b,1\nb,go,a,1\n"
    model = sf.read_model(saved(tmp_path, text))
    assert (len(model.actions), model.probability.tolist()) == (2, [0.75, 0.25, 1])


def test_equal_times_in_different_units_are_one_state():
    days = pl.Series([datetime.datetime(2024, 1, day) for day in (1, 2)])
    columns = {"state": days, "next_state": days.reverse().dt.cast_time_unit("ms")}
    frame = pl.DataFrame(columns | {"action": "go", "probability": 1.0})
    assert sf.read_model(frame).successor.tolist() == [1, 0]
