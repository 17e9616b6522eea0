"""The default set, the ranges that counts need, inferred readings and the implied constraint."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot as sf

COUNT_COLUMNS = ["state", "action", "next_state", "count", "cost"]
LEAK_COUNTS = [("dry", "pump", "dry", 450, 0.0), ("dry", "pump", "wet", 50, 1.0)]
LEAK_COUNTS += [("wet", "drain", "dry", 500, 0.0)]


def read_counts(rows=LEAK_COUNTS, **options):
    return sf.read_model(pl.DataFrame(rows, schema=COUNT_COLUMNS, orient="row"), "dry", **options)


def make_problem(limit=2, **options):
    return sf.Problem(minimize="cost", constraints=[f"cost <= {limit}"], discount=0.5, **options)


def test_counts_default_to_confidence():
    model, ranges = read_counts(), {"cost": (0, 1)}
    default = sf.solve(model, make_problem(ranges=ranges))
    explicit = sf.solve(model, make_problem(ranges=ranges, uncertainty="confidence:0.95"))
    exact = sf.solve(model, make_problem(uncertainty="none"))
    assert default.problem.uncertainty == sf.Confidence(0.95)
    assert (default.status, default.value) == ("optimal", explicit.value)
    assert exact.value == pytest.approx(0.1 / (1 - 0.45 - 0.025))
    assert default.value > 1.2 * exact.value


def test_bounds_default_to_interval_in_every_function():
    columns = {"state": "s", "action": "go", "next_state": "s", "cost": [0, 1]}
    columns |= {
        "probability": [0.9, 0.1],
        "probability_low": [0.6, 0],
        "probability_high": [1.0, 0.4],
    }
    model, policy, problem = (
        sf.read_model(pl.DataFrame(columns), "s"),
        {"s": "go"},
        make_problem(0.5),
    )
    for result in (sf.solve(model, problem), sf.evaluate(policy, model, problem)):
        assert (result.status, result.value) == ("infeasible", pytest.approx(0.8))
    assert not sf.compare(policy, policy, model, problem).safe
    assert sf.break_even(policy, model, problem)[0].radius == pytest.approx(0.5, rel=1e-5)
    assert sf.frontier(model, problem, points=[1.0]).results[0].value == pytest.approx(0.8)
    assert sf.stress(policy, model, problem, "radius=0,1", workers=1).standing == "broken"
    assert sf.solve(model, make_problem(0.5, uncertainty="none")).holds


@pytest.mark.parametrize("uncertainty", [None, "confidence:0.9", "l1:0.01", "contamination:0.01"])
def test_observed_maximum_verifies_no_constraint(uncertainty):
    model, policy = read_counts(terminal=["flooded"]), {"dry": "pump", "wet": "drain"}
    problem = make_problem(uncertainty=uncertainty)
    for result in (sf.solve(model, problem), sf.evaluate(policy, model, problem)):
        assert result.status == "unverified"
        assert not any(part.holds for part in (*result.constraints, *result.components))
        assert "0 to 1" in result.notes[0]
        assert "--range cost=LOW:HIGH" in result.notes[0]
        assert "nothing is established" in repr(result)
    assert not sf.compare(policy, policy, model, problem).safe
    assert not any(x.holds for x in sf.frontier(model, problem, "cost", points=3).results)
    with pytest.raises(sf.InputError, match="--range cost=LOW:HIGH"):
        sf.break_even(policy, model, problem)
    levels = "radius=0.5,0.9" if uncertainty in (None, "confidence:0.9") else "radius=0,0.01"
    assert sf.stress(policy, model, problem, levels, workers=1).standing == "unclear"
    assert sf.solve(model, make_problem(uncertainty=uncertainty, ranges={"cost": (0, 1)})).holds
    assert not sf.solve(
        model, make_problem(uncertainty=uncertainty, ranges={"cost": (0, 900)})
    ).holds


def test_unlisted_successor_of_counts_pays_the_end_of_the_range():
    model = read_counts([("dry", "pump", "dry", 10, 0.0)], terminal=["flooded"])
    result = sf.solve(model, make_problem(uncertainty="contamination:0.1", ranges={"cost": (0, 8)}))
    assert result.value == pytest.approx(0.1 * 8 / (1 - 0.5 * 0.9))


def test_declared_support_or_reading_needs_no_range():
    assert sf.solve(read_counts(), make_problem(uncertainty=sf.Confidence(keep_support=True))).holds
    rows = [(*row[:4], 0.5) for row in LEAK_COUNTS]
    assert sf.solve(read_counts(rows), make_problem()).status == "unverified"
    assert sf.solve(read_counts(rows, readings={"cost": "action"}), make_problem()).holds


def test_state_without_data_needs_a_range_under_any_set():
    model = read_counts(LEAK_COUNTS[:2])
    assert sf.solve(model, make_problem(uncertainty="none")).status == "unverified"
    result = sf.solve(model, make_problem(uncertainty="none", ranges={"cost": (0, 3)}))
    assert (result.status, result.value) == ("optimal", pytest.approx(0.1 * (1 + 3) / 0.55))


def test_few_observations_are_unverified_rather_than_infeasible():
    model = read_counts([("dry", "pump", "dry", 2, 0.0), ("wet", "drain", "dry", 1, 9.0)])
    result = sf.solve(model, make_problem(0.1))
    assert (result.status, result.clashes) == ("unverified", [])
    assert "More data" in repr(result)


def test_range_check_allows_for_rounding_only():
    model = read_counts([("dry", "pump", "dry", 50, -0.05 * 6)])
    assert sf.solve(model, make_problem(ranges={"cost": (-0.3, 0)})).holds
    with pytest.raises(sf.InputError, match="outside"):
        sf.solve(model, make_problem(ranges={"cost": (-0.2999, 0)}))


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.integers(0, 1000))
def test_splitting_a_terminal_outcome_changes_no_worst_case(seed):
    generator = np.random.default_rng(seed)
    costs = generator.integers(0, 5, 3).astype(float)
    rows = [("a", "stay", "a", 0.5, costs[0]), ("a", "stay", "b", 0.5, costs[0])]
    rows += [("b", "back", "a", 1.0, costs[1])]
    exits = [["pit"], ["pit", "lake"], ["pit", "lake", "bog"]]
    problem, values = sf.Problem(minimize="cost", discount=0.9, uncertainty="l1:0.2"), []
    for terminal in exits:
        jumps = [("b", "jump", state, 1 / len(terminal), 50 + costs[2]) for state in terminal]
        schema = ["state", "action", "next_state", "probability", "cost"]
        frame = pl.DataFrame(rows + jumps, schema=schema, orient="row")
        result = sf.solve(sf.read_model(frame, "a", terminal=terminal), problem)
        values.append(result.value)
        assert "--reading cost=action" in " ".join(result.notes)
    assert values == pytest.approx([values[0]] * 3)
    assert values[0] >= 0.1 * 50


def test_signal_is_read_per_action_when_shared_rows_connect_all_successors():
    columns = {"state": [0, 0, 1, 1, 2], "action": 0, "next_state": [0, 1, 1, 2, 0]}
    columns |= {"probability": [0.5, 0.5, 0.5, 0.5, 1], "cost": [1, 1, 2, 2, 9]}
    assert sf.read_model(pl.DataFrame(columns)).signals["cost"].reading == "action"


def read_routes(tmp_path, shortcut_success):
    """A safe road of cost 6, and a shortcut of cost 1 that otherwise ends in an absorbing state."""
    text = "@type: MDP\n@reward_models\nfuel\n@nr_states\n3\n@model\nstate 0 init\n"
    text += f" action road [6]\n  1 : 1\n action shortcut [1]\n  1 : {shortcut_success}\n"
    text += f"  2 : {1 - shortcut_success}\n"
    text += "state 1 home\n action stay\n  1 : 1\nstate 2\n action stay\n  2 : 1\n"
    (tmp_path / "routes.drn").write_text(text)
    return sf.read_model(tmp_path / "routes.drn", target="home")


@pytest.mark.parametrize("shortcut_success", [0.0, 0.5, 1 - 2**-20])
def test_cost_to_a_target_requires_reaching_it(tmp_path, shortcut_success):
    model, problem = (
        read_routes(tmp_path, shortcut_success),
        sf.Problem(minimize="fuel", discount=1),
    )
    result = sf.solve(model, problem)
    assert (result.status, result.value) == ("optimal", pytest.approx(6, rel=1e-5))
    assert sf.evaluate({"0": "shortcut"}, model, problem).status == "infeasible"


def test_written_table_keeps_its_target(tmp_path):
    sf.write_model(read_routes(tmp_path, 0.5), tmp_path / "routes.csv")
    model = sf.read_model(tmp_path / "routes.csv", "0")
    assert sf.solve(model, sf.Problem(minimize="fuel", discount=1)).value == pytest.approx(6)


def test_objective_needs_a_range_when_a_state_has_no_data():
    result = sf.solve(read_counts(LEAK_COUNTS[:2]), sf.Problem(minimize="cost", discount=0.5))
    assert result.status == "unverified"


def test_own_constraint_on_the_target_replaces_the_implied_one(tmp_path):
    problem = sf.Problem(minimize="fuel", constraints=["home >= 0.75"], discount=1)
    assert sf.solve(read_routes(tmp_path, 0.5), problem).value == pytest.approx(3.5)
