"""Error bounds and the claim that a limit holds, against exact rational arithmetic."""

import itertools
from fractions import Fraction

import numpy as np
import pytest

import surefoot as sf
from tests import solver_checks
from tests.tabular import exact_values as exact

EPSILON = np.finfo(float).eps
DISCOUNTS = [0.0, 0.9, 0.9999, 1.0]
# Every kind and discount, with no uncertainty and under one of the three sets in turn.
GRID = [
    (kind, discount, set_name)
    for index, (kind, discount) in enumerate(itertools.product(exact.KINDS, DISCOUNTS))
    for set_name in ("none", list(exact.SETS)[1 + index % 3])
]


@pytest.fixture(params=range(len(GRID)), ids=lambda index: "-".join(map(str, GRID[index])))
def case(request):
    return exact.generate_case(np.random.default_rng(request.param), *GRID[request.param])


def limit_net(limit, sense="<="):
    return sf.Constraint("net", sense, float(limit))


def bound_violation(case, value):
    """The documented tolerance, with one unit to spare for the rounding of a limit."""
    factor = 1 if case.set_name == "none" else 4
    return Fraction(factor * (5 + case.horizon) * EPSILON) * abs(value)


def compute_deterministic_values(case):
    rules = itertools.product(range(2), repeat=len(case.gain))
    return [exact.compute_rule_value(case, np.eye(2)[list(rule)]) for rule in rules]


@pytest.mark.parametrize("shares", [[1.0, 0.0], [0.375, 0.625]], ids=["deterministic", "random"])
def test_evaluate_decides_a_limit_to_the_last_places(case, shares):
    model, policy = case.build_model(), np.tile(shares, (4, 1))
    value = exact.compute_rule_value(case, policy)
    below = value - bound_violation(case, value)
    for limit in (below, value, value + abs(value) / 4):
        result = sf.evaluate(policy, model, case.build_problem(limit_net(limit)))
        (constraint,) = result.constraints
        assert abs(Fraction(constraint.worst_case) - value) <= constraint.error
        if limit == below:
            assert not result.holds
        elif case.set_name == "none":
            assert result.holds


def test_solve_and_to_stationary_keep_a_binding_limit(case):
    values, model = compute_deterministic_values(case), case.build_model()
    limit = float(min(values) + (max(values) - min(values)) / 3)
    problem = case.build_problem(limit_net(limit))
    solution = sf.solve(model, problem)
    assert solution.status != "infeasible"
    policies = [solution.policy] * solution.holds
    if case.set_name == "none":
        assert solution.holds
        policies.append(sf.to_stationary(solution, model, problem))
        assert sf.evaluate(policies[-1], model, problem).holds
    for policy in policies:
        assert exact.compute_policy_value(case, policy) - limit <= bound_violation(case, limit)


def test_limit_at_the_best_attainable_value(case):
    best, model = min(compute_deterministic_values(case)), case.build_model()
    below = best - bound_violation(case, best)
    assert not sf.solve(model, case.build_problem(limit_net(below))).holds
    solution = sf.solve(model, case.build_problem(limit_net(best)))
    assert solution.status != "infeasible"
    assert solution.holds or case.set_name != "none"


@pytest.mark.parametrize("discount", [0.5, 0.9, 0.999, 0.9999])
@pytest.mark.parametrize("name", sorted(solver_checks.SETS.keys() - {"interval"}))
def test_constant_signal_meets_its_decimal_total_under_every_set(name, discount):
    generator, total = np.random.default_rng(0), round(1 / (1 - discount))
    transitions = generator.dirichlet(np.ones(5), (5, 2))
    signals = {"gain": generator.random((5, 2)), "net": np.ones((5, 2))}
    model = sf.Model.from_arrays(transitions, signals, "uniform")
    options = {"maximize": "gain", "discount": discount, "uncertainty": solver_checks.SETS[name]}
    equality = [limit_net(total), limit_net(total, ">=")]
    assert sf.solve(model, sf.Problem(constraints=equality, **options)).holds
    tighter = limit_net(total * (1 - 8 * (5 + total) * EPSILON))
    assert not sf.evaluate([0] * 5, model, sf.Problem(constraints=[tighter], **options)).holds


@pytest.mark.parametrize("discount", DISCOUNTS[1:])
@pytest.mark.parametrize("seed", range(5))
def test_equality_at_zero_of_a_signal_with_both_signs(seed, discount):
    case = exact.generate_case(np.random.default_rng(seed), "plain", discount, "none")
    case.net *= np.array([1, -1])[:, None]
    model, problem = case.build_model(), case.build_problem(limit_net(0), limit_net(0, ">="))
    solution = sf.solve(model, problem)
    assert solution.status == "optimal"
    for policy in (solution.policy, sf.to_stationary(solution, model, problem)):
        assert sf.evaluate(policy, model, problem).holds
        assert abs(exact.compute_policy_value(case, policy)) <= bound_violation(case, case.horizon)


@pytest.mark.parametrize("uncertainty", ["none", "kl:1e-40"])
@pytest.mark.parametrize("layout", ["outcomes", "actions", "states"])
@pytest.mark.parametrize("remainder", [1e-8, 0.0, -1e-8])
def test_sign_of_the_remainder_decides_a_zero_limit(remainder, layout, uncertainty):
    """Rewards of 1e9 and -1e9 cancel over one row's outcomes, over actions, or over states."""
    rewards, weights = np.array([1e9, remainder, -1e9]), np.array([0.25, 0.5, 0.25])
    transitions, net, policy = np.zeros((4, 3, 4)), np.zeros((4, 3, 4)), np.tile(weights, (4, 1))
    transitions[0, :, 1:], transitions[1:] = weights, np.eye(4)[1:, None]
    if layout == "states":
        net[1:] = rewards[:, None, None]
    else:
        net[0, :, 1:] = rewards if layout == "outcomes" else rewards[:, None]
    model = sf.Model.from_arrays(transitions, {"net": net}, 0)
    problem = sf.Problem(
        maximize="net", constraints="net <= 0", discount=0.9, uncertainty=uncertainty
    )
    holds = sf.evaluate(policy, model, problem).holds
    assert holds == (remainder <= 0) if uncertainty == "none" else not holds or remainder <= 0


def test_frontier_break_even_and_compare_with_a_large_offset():
    """The limits lie 1 to 9 above the offset of 1e13, so the best gain is that excess."""
    signals = {"gain": [[1, 0]], "net": [[1e12 + 1, 1e12]]}
    model = sf.Model.from_arrays(np.ones((1, 2, 1)), signals, 0)
    problem = sf.Problem(maximize="gain", constraints=[limit_net(1e13 + 9)], discount=0.9)
    frontier = sf.frontier(model, problem, vary="net", points=[1e13 + x for x in (1, 5, 9)])
    values = sorted(result.value for result in frontier.results if result.holds)
    assert values == pytest.approx([1, 5, 9], abs=0.3)
    assert (np.array(values) <= [1, 5, 9]).all()
    assert sf.break_even([0], model, problem)[0].radius is None
    assert not sf.compare([1], [0], model, problem).safe
    by_net = sf.Problem(maximize="net", discount=0.9)
    assert sf.compare([1], [0], model, by_net).objective == "better"
