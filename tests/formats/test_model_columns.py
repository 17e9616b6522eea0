"""A column's meaning is never guessed, and a column is validated only when it is used."""

import numpy as np
import polars as pl
import pytest

import surefoot as sf
from tests.formats.table_samples import read_text, saved

PROBLEM = sf.Problem(minimize="cost", discount=0.5, uncertainty="none")
ROWS = {"state": ["a", "a", "b"], "action": "go", "next_state": ["a", "b", "a"], "cost": [0, 4, 0]}
COUNTS, PROBABILITIES = [25, 75, 40], [0.25, 0.75, 1.0]
EXPECTED_COST = 3 / (1 - 0.5 * 0.25 - 0.25 * 0.75)


def solve_columns(problem=PROBLEM, layout=None, **columns):
    return sf.solve(sf.read_model(pl.DataFrame(ROWS | columns), "a", layout=layout), problem)


@pytest.mark.parametrize("name", ["size", "len", "visits", "weight", "0", "patients"])
def test_unused_column_that_could_count_the_rows_is_rejected(name):
    with pytest.raises(sf.InputError, match=f"'{name}' could count.*--layout log"):
        solve_columns(**{name: COUNTS})
    unweighted_cost = 2 / (1 - 0.5 * 0.5 - 0.25 * 0.5)
    assert solve_columns(layout="log", **{name: COUNTS}).value == pytest.approx(unweighted_cost)


def test_possible_count_is_a_signal_if_the_problem_uses_it():
    problem = sf.Problem(
        minimize="cost", constraints=["weight <= 500"], discount=0.5, uncertainty="none"
    )
    assert solve_columns(problem, weight=COUNTS).holds


def test_possible_count_is_not_written_as_a_signal(tmp_path):
    with pytest.raises(sf.InputError, match="'size' could count"):
        sf.write_model(sf.read_model(pl.DataFrame(ROWS | {"size": COUNTS})), tmp_path / "m.csv")


def test_log_with_repeated_rows_and_unused_numbers_needs_no_option():
    generator = np.random.default_rng(0)
    state, next_state = generator.integers(3, size=(2, 200))
    columns = {"state": state, "action": 0, "next_state": next_state, "cost": 1.0}
    columns |= {"id": np.arange(200), "hours": generator.random(200), "crew": state + 2}
    assert sf.solve(sf.read_model(pl.DataFrame(columns), 0), PROBLEM).value == pytest.approx(2)


def test_weights_are_detected_in_a_table_of_many_rows():
    state = np.arange(120_000)
    columns = {"state": state, "action": 0, "next_state": 0, "cost": 1.0, "trips": 2 + state % 7}
    with pytest.raises(sf.InputError, match="'trips' could count"):
        sf.solve(sf.read_model(pl.DataFrame(columns), 0), PROBLEM)


def test_log_layout_contradicts_a_probability_column():
    with pytest.raises(sf.InputError, match=r"layout.*'probability'"):
        solve_columns(layout="log", probability=PROBABILITIES)


@pytest.mark.parametrize("name", ["p", "Prob", "likelihood", "fraction"])
def test_probabilities_under_another_name_must_agree_with_counts(name):
    assert solve_columns(count=COUNTS, **{name: PROBABILITIES}).value == pytest.approx(
        EXPECTED_COST
    )
    with pytest.raises(sf.InputError, match=f"'{name}' could hold the probabilities"):
        solve_columns(count=[3, 1, 2], **{name: PROBABILITIES})


def test_rounded_probabilities_beside_counts_use_the_counts():
    result = solve_columns(count=[1, 2, 9], probability=[0.33, 0.67, 1.0])
    assert result.value == pytest.approx((8 / 3) / (1 - 0.5 / 3 - 0.25 * 2 / 3))
    with pytest.raises(sf.InputError, match=r"row 1.*0.25 disagrees with column 'count'"):
        solve_columns(count=[1, 2, 9], probability=PROBABILITIES)


@pytest.mark.parametrize("name", ["prob_max", "upper", "p_hi", "conf.high", "CI_97"])
def test_unused_bounds_under_another_name_are_rejected(name):
    with pytest.raises(sf.InputError, match=f"'{name}' could bound"):
        solve_columns(probability=PROBABILITIES, **{name: [0.4, 0.9, 1.0]})


@pytest.mark.parametrize("name", ["done", "Terminal", "is_final", "end_of_episode", "terminatd"])
@pytest.mark.parametrize("law", [{"probability": PROBABILITIES}, {"count": COUNTS}, {}])
def test_termination_flag_under_another_name_is_rejected(name, law):
    with pytest.raises(sf.InputError, match=f"does column '{name}' flag the end"):
        solve_columns(**law, **{name: [False, True, False]})


@pytest.mark.parametrize("cells", [["25", "", "40"], ["25", "#N/A", "40"], ["25", "1,000", "40"]])
@pytest.mark.parametrize("name", ["visits", "patients"])
def test_invalid_cell_does_not_hide_a_possible_count(name, cells):
    with pytest.raises(sf.InputError, match=f"'{name}' could count"):
        solve_columns(**{name: cells})


def test_pair_of_columns_around_the_probabilities_is_rejected_under_any_name():
    with pytest.raises(sf.InputError, match="could bound"):
        solve_columns(probability=PROBABILITIES, q05=[0.1, 0.6, 1.0], q95=[0.4, 0.9, 1.0])


def test_rare_probability_that_the_counts_lack_is_rejected():
    with pytest.raises(sf.InputError, match="disagrees"):
        solve_columns(count=[50, 0, 9], probability=[0.996, 0.004, 1.0])


def test_ordinary_columns_with_suggestive_names_are_accepted():
    columns = {"country": "FR", "terminal": "T2", "account": [7, 8, 9], "action_prob": 0.3}
    assert solve_columns(episode=[1, 1, 1], size=[3, 4, 5], **columns).holds
    assert solve_columns(count=COUNTS, failure_prob=[0.1, 0.1, 0.3]).holds


UNUSED_CELLS = ["see note 3", "PO-77", "2024-03-01", "01.03.2024", "n/a", "", "inf", "1.200", "1;5"]


@pytest.mark.parametrize("cell", UNUSED_CELLS)
def test_invalid_column_matters_only_when_used(tmp_path, cell):
    text = "state\taction\tnext_state\tprobability\tcost\tother\n"
    text += f"a\tgo\ta\t1\t3\t{cell}\nb\tgo\ta\t1\t3\t7\n"
    model = read_text(tmp_path, text, initial="a")
    assert sf.solve(model, PROBLEM).value == pytest.approx(6)
    with pytest.raises(sf.InputError, match="line 2, column 'other'"):
        sf.solve(model, sf.Problem(minimize="cost", constraints=["Other <= 1"], discount=0.5))


def test_unused_column_does_not_change_the_decimal_mark(tmp_path):
    text = "state;action;next_state;count;cost;version\na;go;a;5;2,5;1.2\n"
    assert sf.solve(read_text(tmp_path, text, initial="a"), PROBLEM).value == pytest.approx(5)


def read_costs(tmp_path, separator, *costs, probability="1"):
    lines = [f"s{index},go,s0,{probability},{cost}" for index, cost in enumerate(costs)]
    text = "\n".join(["state,action,next_state,probability,cost", *lines])
    model = read_text(tmp_path, text.replace(",", separator))
    return model.get_outcome_amounts(model.signal_name("cost")).tolist()


@pytest.mark.parametrize("separator", ",;\t|")
def test_point_that_may_group_thousands_is_rejected_under_every_separator(tmp_path, separator):
    with pytest.raises(sf.InputError, match=r"line 3.*'4.200' may mark decimals or thousands"):
        read_costs(tmp_path, separator, "950", "4.200")
    assert read_costs(tmp_path, separator, "0.5", "4.200") == [0.5, 4.2]
    assert read_costs(tmp_path, separator, "950", "4.200", probability="1.000") == [950, 4.2]


def test_point_marks_decimals_between_commas(tmp_path):
    assert read_costs(tmp_path, ",", "950", "4.125") == [950, 4.125]
    assert read_costs(tmp_path, ",", "950.000", "4.200") == [950, 4.2]


def test_policy_table_may_have_extra_columns(tmp_path):
    path = saved(tmp_path, "state,action,comment,value\nworn,repair,since week 2,17.5\n")
    assert sf.read_policy(path).draw(0)("worn") == "repair"
    with pytest.raises(sf.InputError, match=r"'probabilty'.*mean 'probability'"):
        sf.read_policy(saved(tmp_path, "state,action,probabilty\nworn,repair,0.5\n"))
