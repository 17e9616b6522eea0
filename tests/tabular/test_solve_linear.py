"""With no uncertainty the problem is the occupancy LP, so every answer is known exactly."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot as sf
from tests import reference
from tests.solver_checks import (
    check_against_occupancy,
    check_claims,
    model_of,
    problem_of,
    reachable,
    rules_of,
    small_job,
    with_floors,
)


def job(seed, discount=0.9, senses=(">=", "<="), states=12, minimize=False, **options):
    rng = np.random.default_rng(seed)
    readings = rng.choice(["action", "transition", "dense"], len(senses) + 1)
    table = reference.random_table(rng, states, 3, readings=readings, **options)
    return table, reachable(rng, table, problem_of(None, discount, senses, minimize))


def best_alone(table, problem, index, keeping=()):
    """The best signed value of one limit's signal, subject to some of the others."""
    limit = problem.constraints[index]
    found = reference.occupancy_optimum(table, problem.optimising(limit, keeping))
    return found and limit.sign * found[0]


@pytest.mark.parametrize("seed", range(20))
def test_value_bound_and_prices(seed):
    table, problem = job(
        seed, minimize=seed % 2, signed=seed % 3, terminals=seed % 4, barred=0.2, zeros=0.1
    )
    result = check_against_occupancy(table, problem)
    prices = reference.occupancy_optimum(table, problem)[1]
    assert [c.price for c in result.constraints] == pytest.approx(prices, abs=1e-3)
    assert len(result.components) <= 3


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(seed=st.integers(0, 10**6), states=st.integers(1, 6), limits=st.integers(0, 3))
def test_models_full_of_ties(seed, states, limits):
    check_against_occupancy(*job(seed, 0.5, [">="] * limits, states, coarse=True))


def test_the_two_references_agree():
    table, problem, values = small_job(np.random.default_rng(0), sf.Nominal())
    best = reference.best_mixture(values, reference.floors(problem))
    assert problem.sign * best == pytest.approx(reference.occupancy_optimum(table, problem)[0])


@pytest.mark.parametrize("discount", [0, 0.999, 0.9999])
@pytest.mark.parametrize("seed", range(3))
def test_extreme_discounts(seed, discount):
    check_against_occupancy(*job(seed, discount, signed=seed == 1))


@pytest.mark.parametrize(
    "scales", [(1e-6,) * 3, (1e9,) * 3, (1e-6, 1e9, 1e-6), (1e9, 1e-6, 1e9), (1, 1e-6, 1e9)]
)
@pytest.mark.parametrize("seed", range(3))
def test_the_answer_does_not_depend_on_units(seed, scales):
    table, problem = job(seed)
    scaled = table.scaled(f0=scales[0], f1=scales[1], f2=scales[2])
    problem = with_floors(problem, reference.floors(problem) * scales[1:])
    result = check_against_occupancy(scaled, problem)
    prices = np.array([c.price for c in result.constraints]) * scales[1:] / scales[0]
    assert prices == pytest.approx(reference.occupancy_optimum(*job(seed))[1], abs=1e-3)


@pytest.mark.parametrize("big", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("seed", range(3))
def test_a_huge_cost_acts_like_a_barred_action(seed, big):
    rng = np.random.default_rng(seed)
    table = reference.random_table(rng, 8, 3)
    barred = dataclasses.replace(table, listed=table.listed & (np.arange(3) < 2)[:, None])
    problem = reachable(rng, barred, problem_of())
    best = reference.occupancy_optimum(barred, problem)[0]
    table.signals["f2"][1][:, 2] = big
    result = sf.solve(model_of(table), problem)
    assert result.status == "optimal"
    assert result.value == pytest.approx(best, abs=1e-4)
    assert result.bound >= best - 1e-9
    assert check_claims(table, result)[2] <= problem.constraints[1].limit * (1 + 1e-9)


def cliff(risk):
    """Hurrying earns 1 a step and fails at the given rate. Waiting earns nothing and is safe."""
    law = np.zeros((2, 2, 2))
    law[0] = [[1 - risk, risk], [1, 0]]
    failure = np.broadcast_to([0.0, 1.0], law.shape)
    return reference.from_dense(law, gain=[[1, 0], [0, 0]], failure=failure)


@pytest.mark.parametrize("risk", [2e-8, 1e-6, 1e-3, 0.5])
def test_a_tiny_limit_means_what_it_says(risk):
    problem = sf.Problem(maximize="gain", constraints=["failure <= 1e-7"], discount=0.9)
    result = sf.solve(model_of(cliff(risk)), problem)
    assert result.status == "optimal"
    assert check_claims(cliff(risk), result)[1] <= 1e-7 * (1 + 1e-9)
    assert result.value == pytest.approx(1e-7 / risk, rel=1e-6, abs=1e-6)


@pytest.mark.parametrize("risk", [0.5, 1e-3, 1e-6, 1e-10, 1e-13])
def test_a_limit_of_zero_rules_out_any_risk(risk):
    problem = sf.Problem(maximize="gain", constraints=["failure <= 0"], discount=0.9)
    result = sf.solve(model_of(cliff(risk)), problem)
    assert result.status == "optimal"
    assert check_claims(cliff(risk), result).tolist() == [0, 0]


@pytest.mark.parametrize("states", [6, 40])
@pytest.mark.parametrize("seed", range(4))
def test_a_limit_at_the_edge_of_reach(seed, states):
    table, problem = job(seed, senses=[">=" if seed % 2 else "<="], states=states)
    edge, model = best_alone(table, problem, 0), model_of(table)
    # The linear program's optimum is off by up to 1e-12, so a linear solve gives the last places.
    best = sf.solve(model, problem.optimising(problem.constraints[0], ())).policy
    exact_edge = reference.signed_values(table, problem, rules_of(best, table))[1].item()
    assert exact_edge == pytest.approx(edge, abs=1e-10)
    edge = exact_edge
    check_against_occupancy(table, with_floors(problem, [edge - 1e-8]))
    at_edge = sf.solve(model, with_floors(problem, [edge]))
    check_claims(table, at_edge)
    assert at_edge.holds
    beyond = sf.solve(model, with_floors(problem, [edge + 1e-8]))
    check_claims(table, beyond)
    assert beyond.status == "infeasible"
    assert beyond.clashes[0].give == pytest.approx(1e-8, abs=1e-7)


@pytest.mark.parametrize("seed", range(6))
def test_two_limits_at_the_edge_of_reach(seed):
    table, problem = job(seed)
    first = best_alone(table, problem, 0) - 0.3
    problem = with_floors(problem, [first, 0])
    edge = best_alone(table, problem, 1, problem.constraints[:1])
    check_against_occupancy(table, with_floors(problem, [first, edge - 1e-7]))
    beyond = sf.solve(model_of(table), with_floors(problem, [first, edge + 1e-7]))
    assert beyond.status == "infeasible"


@pytest.mark.parametrize("seed", range(6))
def test_clashing_limits_are_named_with_how_far_each_must_give(seed):
    table, problem = job(seed, senses=(">=", "<=", "<="))
    floors = [best_alone(table, problem, 0) - 0.01, -1e3, best_alone(table, problem, 2) - 0.01]
    problem = with_floors(problem, floors)
    assert reference.occupancy_optimum(table, problem) is None
    result = sf.solve(model_of(table), problem)
    truth = check_claims(table, result)
    assert (result.status, result.bound) == ("infeasible", None)
    assert [clash.constraint for clash in result.clashes] == [0, 2]
    for clash in result.clashes:
        at, limit = clash.constraint, problem.constraints[clash.constraint]
        assert clash.give == pytest.approx(floors[at] - limit.sign * truth[at + 1], abs=1e-6)
        reach = best_alone(table, problem, at, [problem.constraints[2 - at]])
        assert clash.give_alone == pytest.approx(floors[at] - reach, abs=1e-4)


@pytest.mark.parametrize("discount", [0.9, 0.999])
@pytest.mark.parametrize("states", [5, 30])
@pytest.mark.parametrize("seed", range(3))
def test_an_equality_written_as_two_limits(seed, states, discount):
    table, problem = job(seed, discount, senses=[">="], states=states)
    level = problem.constraints[0].limit
    problem = dataclasses.replace(problem, constraints=[f"f1 >= {level}", f"f1 <= {level}"])
    result = check_against_occupancy(table, problem)
    assert result.constraints[0].worst_case == pytest.approx(level, rel=1e-9)


def test_a_repeated_limit_and_a_limit_on_the_objective():
    table, problem = job(0)
    ceiling = reference.occupancy_optimum(table, problem)[0] - 0.25
    limits = [*problem.constraints, *problem.constraints, f"f0 <= {ceiling}"]
    result = check_against_occupancy(table, dataclasses.replace(problem, constraints=limits))
    assert result.constraints[-1].price == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("zeroed", [["f0"], ["f1"], ["f0", "f1", "f2"]])
def test_signals_that_are_all_zero(zeroed):
    table = job(0)[0].scaled(**dict.fromkeys(zeroed, 0))
    problem = reachable(np.random.default_rng(0), table, problem_of())
    check_against_occupancy(table, problem)
    if "f1" in zeroed:
        assert sf.solve(model_of(table), with_floors(problem, [1e-9, -99])).status == "infeasible"


@pytest.mark.parametrize("seed", range(2))
def test_twenty_constraints(seed):
    result = check_against_occupancy(*job(seed, senses=[">=", "<="] * 10, states=30))
    assert sum(c.price > 0 for c in result.constraints) >= 5
    assert len(result.components) <= 21


def test_a_price_rewards_the_signal_that_must_be_kept_up():
    model = sf.Model.from_arrays(np.ones((1, 2, 1)), {"r": [[1, 0]], "g": [[0, 1]]}, 0)
    result = sf.solve(model, sf.Problem(maximize="r", constraints=["g >= 0.5"], discount=0))
    limit = result.constraints[0]
    assert (result.value, limit.worst_case, limit.price) == pytest.approx((0.5, 0.5, 1))


def test_rewards_that_are_all_negative():
    table, problem = job(0, senses=())
    assert check_against_occupancy(table.scaled(f0=-1), problem).value < 0


def test_a_start_in_a_terminal_state_is_worth_nothing():
    table, problem = job(0, terminals=1)
    table.initial = np.eye(12)[-1]
    assert check_against_occupancy(table, with_floors(problem, [0, 0])).value == pytest.approx(0)
    assert sf.solve(model_of(table), with_floors(problem, [1e-3, 0])).status == "infeasible"
