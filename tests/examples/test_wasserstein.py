import numpy as np
import pytest

import surefoot as sf
from examples.wasserstein import Wasserstein, main, shop

cp = pytest.importorskip("cvxpy")


def transport(successors, nominal, values, radius):
    """The least expected value, over the ways to move mass within the budget."""
    plan = cp.Variable((len(nominal),) * 2, nonneg=True)
    cost = cp.sum(cp.multiply(plan, np.abs(successors[:, None] - successors)))
    limits = [cp.sum(plan, axis=1) == nominal, cost <= radius]
    return cp.Problem(cp.Minimize(cp.sum(plan, axis=0) @ values), limits).solve(solver=cp.HIGHS)


@pytest.mark.parametrize("seed", range(30))
def test_the_law_is_in_the_ball_and_matches_cvxpy(seed):
    rng = np.random.default_rng(seed)
    successors = rng.integers(9, size=7)
    nominal = rng.dirichlet(np.ones(7)) * np.append(rng.random(6) < 0.6, True)
    values = rng.integers(3, size=7) * 1.0 if seed % 3 == 0 else rng.normal(size=7)
    row = successors, nominal / nominal.sum(), values, 10 ** rng.uniform(-2, 1)
    law = Wasserstein(1).worst_law(sf.Outcomes(0, 0, *row))
    assert law @ values == pytest.approx(transport(*row), abs=1e-7)
    assert (law.sum(), law.min() >= -1e-12) == (pytest.approx(1), True)
    # On a line, the distance is the area between the two distribution functions.
    assert np.abs(np.bincount(successors, law - row[1]).cumsum()).sum() <= row[3] + 1e-9


def test_it_passes_the_checker():
    assert sf.check_set(Wasserstein(0.5), rows=5) > 500


def test_the_example_solves_end_to_end(capsys):
    results, model = main(), shop()
    assert (results["trusting"].status, results["robust"].status) == ("infeasible", "feasible")
    assert f"{results['robust'].value:.2f}" in capsys.readouterr().out
    # Policy iteration for nature, on dense arrays, gives the same worst case.
    act, states = results["robust"].policy.draw(0), np.arange(len(model.states))
    rows = [model.state_start[s] + act(s) for s in states]
    law = np.zeros((len(model.row_action), len(states)))
    np.add.at(law, (model.per_outcome(np.arange(len(law))), model.successor), model.probability)
    values, paid = np.zeros(len(states)), model.signals["profit"].amount[rows]
    for _ in range(10):
        worst = [
            Wasserstein(1).worst_law(sf.Outcomes(0, 0, states, p, values, 0.1)) for p in law[rows]
        ]
        values = np.linalg.solve(np.eye(len(states)) - 0.9 * np.array(worst), paid)
    assert results["robust"].value == pytest.approx(model.initial @ values, abs=1e-7)
