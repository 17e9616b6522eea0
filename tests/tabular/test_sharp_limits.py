"""Limits that leave no room, and costs that forbid: the answer is that of the model without the
rows that they rule out."""

import numpy as np
import pytest

import surefoot as sf
from tests import reference
from tests.tabular.test_zero_limits import safe_rows


def plant(rng, states, discount):
    """Whole amounts, so that rules tie. The last two states are failure and success."""
    laws, near = np.zeros((states, 3, states)), rng.random() < 0.5
    for state, action in np.ndindex(states - 2, 3):
        row, count = laws[state, action], rng.integers(1, 4)
        moves = state + rng.integers(-2, 4, count) if near else rng.integers(states, size=count)
        np.add.at(row, moves.clip(0, states - 3), rng.dirichlet(np.ones(count)).round(1) + 0.1)
        row[-2:] = (rng.random() < 0.15) * 10.0 ** -rng.integers(1, 4), 0.05 * (discount == 1)
        row /= row.sum()
    signals = {"gain": rng.integers(4, size=(states, 3)), "cost": rng.integers(3, size=(states, 3))}
    signals = {name: x * laws.any(axis=2) * 1.0 for name, x in signals.items()}
    return laws, signals | {"failure": laws[..., -2].copy(), "success": laws[..., -1].copy()}


@pytest.mark.parametrize("kind", ["never", "always", "forbidden"])
@pytest.mark.parametrize("seed", range(40))
def test_the_optimum_is_that_of_the_rows_left(seed, kind):
    rng = np.random.default_rng(seed)
    discount = 1.0 if kind == "always" else [0.9, 0.99][seed % 2]
    laws, signals = plant(rng, [25, 110][seed // 2 % 2], discount)
    budget = f"cost <= {0.7 / (1 - discount) if discount < 1 else 20}"
    if kind == "forbidden":
        left = (rng.random(laws.shape[:2]) < 0.6) | (np.arange(3) == 0)
        limits, given = [budget], signals | {"cost": np.where(left, signals["cost"], 1e9)}
    else:
        left = safe_rows(laws[..., :-2][:-2], signals["failure"][:-2])
        left = np.vstack((left, np.zeros((2, 3), bool)))
        limits, given = [budget, "failure <= 0" if kind == "never" else "success >= 1"], signals
    problem = sf.Problem(maximize="gain", constraints=limits, discount=discount)
    result = sf.solve(sf.Model.from_arrays(laws, given, 0), problem)
    rest = sf.Problem(maximize="gain", constraints=budget, discount=discount)
    table = reference.from_dense(laws * left[..., None], **signals)
    best = reference.occupancy_optimum(table, rest) if left[0].any() else None
    assert result.status == ("infeasible" if best is None else "optimal")
    assert best is None or result.value == pytest.approx(best[0], rel=1e-4, abs=1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_two_limits_that_meet_make_an_equality(seed):
    rng = np.random.default_rng(seed)
    laws, signals = plant(rng, 110, 0.99)
    level = rng.integers(50, 100)
    limits = [f"cost <= {level}", f"cost >= {level}"]
    problem = sf.Problem(maximize="gain", constraints=limits, discount=0.99)
    result = sf.solve(sf.Model.from_arrays(laws, signals, 0), problem)
    best = reference.occupancy_optimum(reference.from_dense(laws, **signals), problem)
    assert result.status == ("infeasible" if best is None else "optimal")
    assert best is None or result.value == pytest.approx(best[0], rel=1e-5)
