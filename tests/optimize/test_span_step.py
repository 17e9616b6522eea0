import numpy as np
import pytest
from numpy.testing import assert_allclose

from surefoot.optimize.span_step import recover_in_span, solve_in_span

cp = pytest.importorskip("cvxpy")

KINDS = ["general", "lattice", "tied", "repeated", "one_vertex", "low_rank"]


def step(solver, g, u, q, h=None, radius=0.5):
    columns = np.vstack([g, np.reshape(u, (-1, len(g)))]).T
    solved = np.linalg.solve(np.eye(len(g)) if h is None else h, columns)
    coefficients = solver(columns.T @ solved, np.array(q, dtype=float), radius)
    return None if coefficients is None else solved @ coefficients


def program(kind, seed, d=None, m=None):
    rng = np.random.default_rng(seed)
    d, m = d or rng.integers(2, 7), m or rng.integers(2, 8)
    g, u, q = rng.normal(size=d), rng.normal(size=(m, d)), rng.normal(size=m) / 2 - 0.2
    root = rng.normal(size=(d, d))
    if kind == "lattice":
        g, u = rng.integers(-1, 2, d) * 1.0, rng.integers(-1, 2, (m, d)) * 1.0
        q = rng.integers(-2, 2, m) / 4
    elif kind == "tied":
        g = u[0] + 2 * u[1]
    elif kind == "repeated":
        factor = rng.choice([-3, -1, 1, 0.7])
        u[1], q[1] = factor * u[0], factor * q[0]
    elif kind == "one_vertex":
        q = u @ rng.normal(size=d) / 10
    elif kind == "low_rank":
        u = rng.normal(size=(m, 2)) @ rng.normal(size=(2, d))
    return g, u, q, root @ root.T / d + 0.2 * np.eye(d)


def check_against_cvxpy(g, u, q, h):
    x = cp.Variable(len(g))
    length = cp.norm(np.linalg.cholesky(h).T @ x)
    reference = cp.Problem(cp.Maximize(g @ x), [q + u @ x <= 0, length <= 1])
    reference.solve(solver=cp.CLARABEL)
    found = step(solve_in_span, g, u, q, h)
    assert (found is None) == (reference.status == cp.INFEASIBLE)
    if found is None:
        return
    assert g @ found == pytest.approx(reference.value, abs=1e-6)
    assert (q + u @ found).max() <= 1e-10
    assert found @ h @ found <= 1 + 1e-10
    if found @ h @ found < 1 - 1e-6:
        shortest = cp.Problem(cp.Minimize(length), [q + u @ x <= 0, g @ x >= g @ found])
        assert np.sqrt(found @ h @ found) == pytest.approx(shortest.solve(cp.CLARABEL), abs=1e-5)


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("kind", KINDS)
def test_the_step_is_the_shortest_maximiser(kind):
    for seed in range(20):
        check_against_cvxpy(*program(kind, seed))


@pytest.mark.parametrize("d", [8, 80])
def test_fifty_constraints(d):
    g, u, q, h = program("general", 0, d=d, m=50)
    check_against_cvxpy(g, u, -np.abs(q), h)


@pytest.mark.parametrize("kind", KINDS)
def test_recovery_minimises_the_worst_violation(kind):
    for seed in range(15):
        g, u, q, h = program(kind, seed)
        u = u[u.any(axis=1)]
        q = q[: len(u)] + 1
        norms = np.sqrt(np.diag(u @ np.linalg.solve(h, u.T)))
        x = cp.Variable(len(g))
        ball = cp.norm(np.linalg.cholesky(h).T @ x) <= 1
        least = cp.Problem(cp.Minimize(cp.max((q + u @ x) / norms)), [ball]).solve(cp.CLARABEL)
        found = step(recover_in_span, g, u, q, h)
        assert ((q + u @ found) / norms).max() == pytest.approx(least, abs=1e-6)
        assert found @ h @ found <= 1 + 1e-10


@pytest.mark.parametrize("solver", [solve_in_span, recover_in_span])
@pytest.mark.parametrize("kind", KINDS)
def test_units_do_not_matter(solver, kind):
    rng = np.random.default_rng(0)
    for seed in range(30):
        g, u, q, h = program(kind, seed)
        scale, reach = 10 ** rng.uniform(-8, 8, len(q) + 1), 10 ** rng.uniform(-8, 8)
        plain = step(solver, g, u, q, h)
        scaled = step(
            solver, g * scale[0], u * scale[1:, None], q * scale[1:] * reach, h, reach**2 / 2
        )
        assert (plain is None) == (scaled is None)
        if plain is not None:
            assert_allclose(scaled / reach, plain, atol=1e-7)


@pytest.mark.parametrize(
    ("g", "u", "q", "expected"),
    [
        pytest.param([3, 4], [], [], [0.6, 0.8], id="no costs"),
        pytest.param([0, 0], [], [], [0, 0], id="nothing at all"),
        pytest.param([0, 0], [[1, 1]], [1], [-0.5, -0.5], id="zero gradient"),
        pytest.param([3, 4], [[0, 0]], [0], [0.6, 0.8], id="constant cost at its limit"),
        pytest.param([1, 0], [[2, 0]], [-1], [0.5, 0], id="gradient along the cost"),
        pytest.param([1, 1], [[1, 0], [-2, 0]], [-0.6, 1.2], [0.6, 0.8], id="an equality"),
        pytest.param([1, 0], [[3, 4]], [5], [-0.6, -0.8], id="a touching plane"),
        pytest.param([1, 1, 1], [[1, 0, 0], [0, 1, 0]], [0.6, 0.8], [-0.6, -0.8, 0], id="an edge"),
    ],
)
def test_closed_forms(g, u, q, expected):
    assert_allclose(step(solve_in_span, g, u, q), expected, atol=1e-12)


@pytest.mark.parametrize(
    ("u", "q"),
    [
        pytest.param([[0, 0]], [1e-300], id="constant cost over its limit"),
        pytest.param([[3, 4]], [5 + 1e-9], id="a plane that just misses"),
        pytest.param([[1, 0], [0, 1]], [0.6, 0.8 + 1e-9], id="a corner that just misses"),
        pytest.param([[1, 0], [-1, 0]], [-0.5, 0.5 + 1e-9], id="opposed"),
    ],
)
def test_a_narrow_miss_is_infeasible(u, q):
    assert step(solve_in_span, [1, 1], u, q) is None


def test_a_vertex_far_inside_the_trust_region_keeps_its_precision():
    found = step(solve_in_span, [1, 1], [[1, 0], [1, 0], [0, 1]], [-2e-20, -1e-20, 3e-20])
    assert_allclose(found, [1e-20, -3e-20], rtol=1e-12)


@pytest.mark.parametrize("violation", [1e-3, 10, 1e30])
def test_recovery_for_one_cost_is_the_formula(violation):
    g, u, _, h = program("general", 1, m=1)
    v = np.linalg.solve(h, u[0])
    expected = -np.sqrt(2 * 0.03 / (u[0] @ v)) * v
    assert_allclose(step(recover_in_span, g, u, [violation], h, 0.03), expected, rtol=1e-12)


def test_recovery_between_opposed_costs_is_the_shortest_compromise():
    found = step(recover_in_span, [1, 1], [[1, 0], [-100, 0]], [0.7, 10])
    assert_allclose(found, [-0.3, 0], atol=1e-12)


def test_recovery_needs_a_violated_cost_that_can_move():
    assert step(recover_in_span, [1, 1], [], []) is None
    assert step(recover_in_span, [1, 1], [[0, 0]], [1]) is None
    assert step(recover_in_span, [1, 1], [[0, 0], [1, 0]], [1, -1]) is None
    assert_allclose(step(recover_in_span, [1, 1], [[0, 0], [1, 0]], [9, 2]), [-1, 0])


def test_an_inexact_gram_matrix_gives_a_nearby_step():
    g, u, q, h = program("general", 3, d=6, m=3)
    columns = np.vstack([g, u]).T
    solved = np.linalg.solve(h, columns)
    noisy = columns.T @ solved + 1e-6 * np.random.default_rng(0).normal(size=(4, 4))
    exact = step(solve_in_span, g, u, q, h)
    assert_allclose(solved @ solve_in_span(noisy, q, 0.5), exact, atol=1e-4)
