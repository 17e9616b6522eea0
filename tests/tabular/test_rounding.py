"""What a limit is forgiven must be rounding at its own scale, whatever else is large."""

import numpy as np
import pytest

import surefoot as sf
from tests import reference
from tests.solver_checks import binding, check_claims, check_reaches, model_of, problem_of

LISTED = [sf.Nominal(), sf.L1(0.1, keep_support=True)]


def one_state(**paid):
    actions = len(paid["gain"])
    signals = {name: [amounts] for name, amounts in paid.items()}
    return sf.Model.from_arrays(np.ones((1, actions, 1)), signals, 0)


@pytest.mark.parametrize("uncertainty", LISTED, ids=str)
@pytest.mark.parametrize("scale", [1e6, 1e9, 1e12])
def test_a_large_objective_does_not_loosen_a_limit(scale, uncertainty):
    model = one_state(gain=[scale, 0.5 * scale], cost=[2e-6, 1e-6])
    problem = sf.Problem(
        maximize="gain", constraints="cost <= 1.5e-5", discount=0.9, uncertainty=uncertainty
    )
    result = sf.solve(model, problem)
    pairs = zip(result.policy.weights, result.policy.components, strict=True)
    greedy = sum(weight * rule.probabilities(0).get(0, 0) for weight, rule in pairs)
    assert greedy == pytest.approx(0.5, abs=1e-5)
    assert greedy <= 0.5 + 1e-9
    assert result.status == "optimal"


def trap(big):
    """In state 0, work earns and costs 1, rest neither, and a jump leads to a costly trap."""
    law = np.zeros((2, 3, 2))
    law[0], law[1, 0] = [[1, 0], [1, 0], [0, 1]], [0, 1]
    signals = {"gain": [[1, 0, 0], [0, 0, 0]], "cost": [[1, 0, 0], [big, 0, 0]]}
    return sf.Model.from_arrays(law, signals, 0)


@pytest.mark.parametrize("uncertainty", LISTED, ids=str)
@pytest.mark.parametrize(("big", "discount"), [(1e6, 0.999), (1e9, 0.99), (1e12, 0.9)])
def test_a_huge_cost_that_is_never_paid_does_not_loosen_a_limit(big, discount, uncertainty):
    limit = (1 - 1e-6) / (1 - discount)
    problem = sf.Problem(
        maximize="gain", constraints=f"cost <= {limit}", discount=discount, uncertainty=uncertainty
    )
    assert not sf.evaluate({0: 0}, trap(big), problem).holds
    result = sf.solve(trap(big), problem)
    assert result.holds
    assert limit * (1 - 1e-5) <= result.value <= limit * (1 + 1e-9)


@pytest.mark.parametrize("uncertainty", LISTED, ids=str)
@pytest.mark.parametrize("seed", range(4))
def test_a_fixed_income_on_top_of_the_objective(seed, uncertainty):
    rng = np.random.default_rng(seed)
    table = reference.random_table(rng, 1 + seed, 3).scaled(f1=1e-6)
    table.signals["f0"] = "action", 1e9 * (1000 + table.signals["f0"][1])
    problem, values = binding(rng, table, problem_of(uncertainty))
    result = sf.solve(model_of(table), problem)
    check_claims(table, result)
    check_reaches(table, result, reference.best_mixture(values, reference.floors(problem)))


@pytest.mark.parametrize("uncertainty", LISTED, ids=str)
@pytest.mark.parametrize("limits", [(), ("<=",)])
@pytest.mark.parametrize("shift", [0, -2], ids=["gains", "costs"])
def test_a_penalty_that_forbids_actions_gives_the_answer_without_them(shift, limits, uncertainty):
    rng = np.random.default_rng(3)
    table = reference.random_table(rng, 120, 4, 5)
    laws, kept = table.dense(table.probability), np.arange(4) < 2
    signals = {"f0": rng.random((120, 4)) + shift, "f1": rng.random((120, 4))}
    without = sf.Model.from_arrays(laws * kept[:, None], signals, table.initial)
    signals["f0"] = np.where(kept, signals["f0"], -1e9)
    penalised = sf.Model.from_arrays(laws, signals, table.initial)
    free = sf.evaluate(np.zeros(120, int), without, problem_of(uncertainty, 0.95, limits))
    stated = [f"f1 <= {c.worst_case * 0.9}" for c in free.constraints]
    problem = sf.Problem(maximize="f0", constraints=stated, discount=0.95, uncertainty=uncertainty)
    found, truth = sf.solve(penalised, problem), sf.solve(without, problem)
    assert found.status == truth.status
    assert found.value == pytest.approx(truth.value, 1e-5 if truth.status == "optimal" else 5e-3)
    again = sf.evaluate(found, penalised, problem)
    assert again.value == pytest.approx(sf.evaluate(found, without, problem).value, abs=1e-6)
