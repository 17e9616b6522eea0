"""Models that only move to nearby states, whose chains are solved by elimination."""

import numpy as np
import pytest

import surefoot as sf
from surefoot.tabular.chain import ChainSolver
from tests import reference
from tests.solver_checks import (
    SETS,
    check_against_occupancy,
    check_claims,
    model_of,
    policy_of,
    problem_of,
    reachable,
)


@pytest.fixture(autouse=True)
def _no_sweeps(monkeypatch):
    monkeypatch.delattr(ChainSolver, "_accelerate")


def stock(rng, size, down, up):
    """Each action has its own law over the moves from `down` below to `up` above."""
    laws, here = np.zeros((size, 2, size)), np.arange(size)
    for action in range(2):
        for move, chance in enumerate(rng.dirichlet(np.ones(down + up + 1)), -down):
            laws[here, action, (here + move).clip(0, size - 1)] += chance
    return laws, rng.random((size, 2))


@pytest.mark.parametrize("discount", [0.99, 0.9999])
@pytest.mark.parametrize(("down", "up"), [(0, 1), (1, 0), (1, 1), (7, 2), (3, 30)])
def test_values_and_occupancy_are_those_of_a_dense_solve(down, up, discount):
    rng = np.random.default_rng(down + up)
    laws, reward = stock(rng, 400, down, up)
    start, rule = rng.dirichlet(np.ones(400)), rng.dirichlet([1, 1], 400)
    model = sf.Model.from_arrays(laws, {"reward": reward}, start)
    problem = sf.Problem(maximize="reward", discount=discount)
    system = np.eye(400) - discount * np.einsum("sa,sat->st", rule, laws)
    values = np.linalg.solve(system, (rule * reward).sum(axis=1))
    assert sf.state_values(rule, model, problem) == pytest.approx(values, rel=1e-9)
    visits = (1 - discount) * np.linalg.solve(system.T, start)
    assert sf.occupancy(rule, model, problem) == pytest.approx(visits, abs=1e-10)


@pytest.mark.parametrize("name", ["l1-listed", "interval", "kl"])
def test_worst_cases_of_a_queue(name):
    rng = np.random.default_rng(0)
    table = reference.line(rng, 200, [[0.5, 0.2, 0.3], [0.1, 0.3, 0.6]])
    rules = reference.random_rules(rng, table, 2)
    problem = problem_of(SETS[name], 0.999, ["<="])
    result = sf.evaluate(policy_of(rules, [0.5, 0.5]), model_of(table), problem)
    check_claims(table, result, rules, [0.5, 0.5])


def test_a_narrow_grid_reaches_the_occupancy_optimum():
    rng = np.random.default_rng(1)
    table = reference.grid(rng, 12)
    check_against_occupancy(table, reachable(rng, table, problem_of(None, 0.999)))


def test_gamblers_ruin_at_discount_one():
    """A fair game from `k` of `n` lasts `k(n − k)` steps."""
    laws = (np.eye(501, k=1) + np.eye(501, k=-1))[:, None] / 2
    laws[[0, -1]] = 0
    model = sf.Model.from_arrays(laws, {"steps": laws.sum(axis=2)}, 200)
    assert sf.solve(model, sf.Problem(minimize="steps", discount=1)).value == pytest.approx(60_000)
