"""A limit of zero holds exactly when no harm can be reached, which a graph search decides."""

import numpy as np
import pytest

import surefoot as sf

SETS = ["none", sf.L1(0.2, keep_support=True), "kl:0.1"]


def maze(seed, states):
    """A few rows do harm, and each has two successors."""
    rng = np.random.default_rng(seed)
    laws = np.zeros((states, 3, states))
    for row in laws.reshape(-1, states):
        row[rng.choice(states, 2, replace=False)] = rng.dirichlet([1, 1])
    harm = (rng.random((states, 3)) < 0.2) * rng.random((states, 3))
    harm[-1] = 1.0
    return laws, {"gain": rng.random((states, 3)), "harm": harm}


def safe_rows(laws, harm):
    safe = harm == 0
    while not (safe == (fewer := safe & (laws @ ~safe.any(axis=1) == 0))).all():
        safe = fewer
    return safe


def never(uncertainty, discount=0.95):
    return sf.Problem(
        maximize="gain", constraints="harm <= 0", discount=discount, uncertainty=uncertainty
    )


@pytest.mark.parametrize("uncertainty", SETS, ids=str)
@pytest.mark.parametrize("states", [8, 30, 150])
@pytest.mark.parametrize("seed", range(4))
def test_solving_finds_the_best_of_the_safe_rules(seed, states, uncertainty):
    laws, signals = maze(seed, states)
    safe = safe_rows(laws, signals["harm"])
    result = sf.solve(sf.Model.from_arrays(laws, signals, 0), never(uncertainty))
    assert result.holds == safe[0].any()
    if result.holds:
        only_safe = sf.Model.from_arrays(laws * safe[..., None], signals, 0)
        free = sf.Problem(maximize="gain", discount=0.95, uncertainty=uncertainty)
        assert result.value == pytest.approx(sf.solve(only_safe, free).value, rel=1e-5)
        assert (result.constraints[0].worst_case, result.constraints[0].error) == (0, 0)


@pytest.mark.parametrize("uncertainty", SETS, ids=str)
@pytest.mark.parametrize("seed", range(6))
def test_a_safe_rule_is_shown_to_be_so_beside_states_that_do_harm(seed, uncertainty):
    laws, signals = maze(seed, 120)
    safe = safe_rows(laws, signals["harm"])
    assert not safe.any(axis=1).all()
    model = sf.Model.from_arrays(laws, signals, int(safe.any(axis=1).argmax()))
    assert sf.evaluate(safe.argmax(axis=1), model, never(uncertainty)).status == "feasible"


@pytest.mark.parametrize(
    "uncertainty", ["none", sf.L1(1e-9, keep_support=True), "l1:1e-9"], ids=str
)
def test_harm_too_remote_to_show_in_any_value_is_still_harm(uncertainty):
    """It lies 100 steps away at discount 0.5."""
    laws = np.eye(101)[np.minimum(np.arange(101) + 1, 100)][:, None]
    signals = {"gain": np.ones((101, 1)), "harm": np.eye(101)[100][:, None]}
    result = sf.evaluate([0] * 101, sf.Model.from_arrays(laws, signals, 0), never(uncertainty, 0.5))
    assert not result.holds


def test_harm_that_only_nature_can_reach_counts():
    model = sf.Model.from_arrays(np.eye(2)[:, None], {"gain": [[1], [1]], "harm": [[0], [1]]}, 0)
    assert sf.evaluate([0, 0], model, never(sf.L1(1e-30, keep_support=True))).holds
    assert not sf.evaluate([0, 0], model, never(sf.L1(1e-30))).holds
