"""Models that take the iterative solvers, and models that take several threads."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf
from tests import reference
from tests.solver_checks import (
    SETS,
    check_against_occupancy,
    check_bound,
    check_claims,
    check_reaches,
    model_of,
    policy_of,
    problem_of,
    reachable,
    rules_of,
)

BY_TRANSITION = {"readings": ["transition", "action", "transition"], "signed": True}
MODELS = {
    "garnet": lambda rng: reference.random_table(rng, 130, 3, 5),
    "ending": lambda rng: reference.random_table(rng, 210, 2, 3, terminals=4, **BY_TRANSITION),
    "loops": lambda rng: reference.random_table(rng, 150, 2, 1),
    "grid": lambda rng: reference.grid(rng, 11),
    "chain": lambda rng: reference.line(rng, 200, [[0, 0, 1], [0.1, 0.3, 0.6]]),
    "cycle": lambda rng: reference.line(rng, 150, [[0, 0, 1], [1, 0, 0]], wrap=True),
    "diffusion": lambda rng: reference.line(rng, 150, [[0.5, 0, 0.5], [0.01, 0.98, 0.01]]),
    "wide garnet": lambda rng: reference.random_table(rng, 350, 4, 30, **BY_TRANSITION),
    "wide grid": lambda rng: reference.grid(rng, 52),
}
ITERATIVE = [name for name in MODELS if not name.startswith("wide")]


@functools.cache
def table_of(name):
    return MODELS[name](np.random.default_rng(0))


@pytest.fixture(autouse=True)
def _no_elimination(monkeypatch):
    """Models this small would be solved as bands, which large ones of their kind are not."""
    monkeypatch.setattr("surefoot.tabular.chain._BAND_NUMBERS", 0)


def check_evaluation(table, problem):
    rules = reference.random_rules(np.random.default_rng(1), table, 2)
    rules[0] = (rules[0] == rules[0].max(axis=1, keepdims=True)) * table.allowed
    result = sf.evaluate(policy_of(rules, [0.5, 0.5]), model_of(table), problem)
    truth = check_claims(table, result, rules, [0.5, 0.5])
    assert result.error <= 1e-7 * max(abs(truth[0]), 1)


@pytest.mark.parametrize("name", ["none", "contamination", "l1-listed", "linf", "interval", "kl"])
@pytest.mark.parametrize("model", ITERATIVE)
def test_evaluation(model, name):
    check_evaluation(table_of(model), problem_of(SETS[name], 0.99, ["<="]))


@pytest.mark.parametrize("name", ["none", "l1-listed"])
@pytest.mark.parametrize("model", ITERATIVE)
def test_evaluation_over_a_long_horizon(model, name):
    check_evaluation(table_of(model), problem_of(SETS[name], 0.9999))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        *(("wide garnet", name) for name in ("none", "l1", "linf", "interval")),
        *(("wide grid", name) for name in ("none", "l1-listed")),
    ],
)
def test_evaluation_on_threads(model, name):
    assert table_of(model).listed.sum() > 40_000
    check_evaluation(table_of(model), problem_of(SETS[name], 0.95, ["<="]))


@pytest.mark.parametrize(
    ("model", "discount"),
    [
        *((model, discount) for model in ITERATIVE for discount in (0.95, 0.999)),
        ("wide garnet", 0.9),
    ],
)
def test_solving_with_no_uncertainty(model, discount):
    table = table_of(model)
    problem = reachable(np.random.default_rng(2), table, problem_of(None, discount))
    check_against_occupancy(table, problem)


@pytest.mark.parametrize("name", ["none", "l1-listed", "interval"])
@pytest.mark.parametrize("model", MODELS)
def test_with_no_limits_no_switch_of_action_helps(model, name):
    """The Bellman residual at the returned rule's own values bounds what any policy can add."""
    table, uncertainty = table_of(model), SETS[name]
    result = sf.solve(model_of(table), problem_of(uncertainty, 0.99, ()), tolerance=1e-9)
    assert result.status == "optimal"
    check_claims(table, result)
    rule = rules_of(result.policy, table)
    values = reference.state_values(table, rule, "f0", 1, 0.99, uncertainty)
    rows = table.allowed
    successor, law, paid, listed = (
        x[rows] for x in reference.outcomes(table, "f0", 1, uncertainty)
    )
    worth, radius = paid + 0.99 * values[0, successor], getattr(uncertainty, "radius", 0)
    bounds = table.low[rows], table.high[rows]
    worst = reference.worst_laws(uncertainty.name, law, worth, radius, listed, *bounds)
    backups = np.full(rows.shape, -np.inf)
    backups[rows] = (worst * worth).sum(axis=1)
    greedy = np.eye(rows.shape[1])[backups.argmax(axis=1)]
    check_bound(table, result, reference.worst_cases(table, result.problem, [greedy])[0])
    assert (backups.max(axis=1) - values[0])[table.live].max() < 1e-5


@pytest.mark.parametrize("name", ["contamination", "l1-listed"])
@pytest.mark.parametrize("model", [*ITERATIVE, "wide garnet"])
def test_robust_solving_with_limits(model, name):
    rng, table = np.random.default_rng(3), table_of(model)
    known = reference.random_rules(rng, table)[0]
    problem = reachable(rng, table, problem_of(SETS[name], 0.95), known)
    result = sf.solve(model_of(table), problem)
    check_claims(table, result)
    earned = reference.worst_cases(table, problem, [known])[0]
    check_bound(table, result, earned)
    check_reaches(table, result, earned)


def fingerprint(model="wide garnet"):
    table = table_of(model)
    problem = reachable(np.random.default_rng(4), table, problem_of(SETS["l1-listed"]))
    result = sf.solve(model_of(table), problem)
    check_claims(table, result)
    return [result.status, result.value, result.bound, rules_of(result.policy, table).tolist()]


@pytest.mark.parametrize("model", ["grid", "wide garnet"])
def test_results_repeat_exactly(model):
    assert fingerprint(model) == fingerprint(model)


def test_three_threads_give_true_and_repeatable_results():
    script = (
        "import json; from tests.tabular.test_large import fingerprint;"
        "print(json.dumps([fingerprint(), fingerprint()]))"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"NUMBA_NUM_THREADS": "3"},
    )
    first, second = json.loads(printed)
    assert first == second
    assert first[1:3] == pytest.approx(fingerprint()[1:3], rel=1e-3)


@pytest.mark.parametrize("name", ["none", "l1-listed"])
def test_many_limits(name):
    rng = np.random.default_rng(5)
    table = reference.random_table(rng, 110, 4, 5, readings=["action"] * 9)
    known = reference.random_rules(rng, table)[0]
    problem = reachable(rng, table, problem_of(SETS[name], 0.9, [">=", "<="] * 4), known)
    result = sf.solve(model_of(table), problem)
    check_claims(table, result)
    check_reaches(table, result, reference.worst_cases(table, problem, [known])[0])
    if name == "none":
        check_against_occupancy(table, problem)
    else:
        longer = sf.solve(model_of(table), problem, time_limit=1e3, max_rounds=150)
        assert result.value >= 0.995 * longer.value
