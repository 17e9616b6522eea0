import numpy as np
import pytest
from numpy.testing import assert_allclose

from surefoot.errors import InputError
from surefoot.optimize.trust_region import StepCase, trust_region_step

cp = pytest.importorskip("cvxpy")


def curvature(rng, d):
    root = rng.normal(size=(d, d))
    return root @ root.T / d + 0.2 * np.eye(d)


def tied_program(seed):
    """The gradient is a positive sum of up to two cost gradients, so a whole face ties."""
    rng = np.random.default_rng(seed)
    u = rng.integers(-1, 2, (5, 4)) * 1.0
    q = -u @ rng.uniform(-0.1, 0.1, 4) - np.array([0, 0, 0.1, 0.2, 0.3])
    return u[: seed % 3].sum(axis=0), u, q, curvature(rng, 4)


def test_random_programs_match_cvxpy():
    cases = set()
    for seed in range(80):
        rng = np.random.default_rng(seed)
        d, m = rng.integers(1, 8), rng.integers(1, 5)
        g, u, q = rng.normal(size=d), rng.normal(size=(m, d)), 2 * rng.normal(size=m)
        h, x = curvature(rng, d), cp.Variable(d)
        ball = cp.norm(np.linalg.cholesky(h).T @ x) <= np.sqrt(2 * 0.3)
        reference = cp.Problem(cp.Maximize(g @ x), [q + u @ x <= 0, ball])
        reference.solve(cp.CLARABEL)
        result = trust_region_step(g, u, q, h, 0.3)
        cases.add(result.case)
        if reference.status == cp.OPTIMAL:
            assert result.case == "optimal"
            assert g @ result.step == pytest.approx(reference.value, abs=1e-6)
            assert_allclose(result.step, x.value, atol=1e-3)
        elif m == 1:
            v = np.linalg.solve(h, u[0])
            assert result.case == "recovery"
            assert_allclose(result.step, -np.sqrt(2 * 0.3 / (u[0] @ v)) * v, rtol=1e-10)
        else:
            assert (result.step, result.case) == (None, "infeasible")
    assert cases == {"optimal", "recovery", "infeasible"}


@pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
@pytest.mark.parametrize("seed", range(30))
def test_ties_match_successive_programs(seed):
    g, u, q, h = tied_program(seed)
    found = trust_region_step(g, u, q, h, 0.5).step
    assert (q + u @ found).max() <= 1e-12
    assert found @ h @ found <= 1 + 1e-12
    x = cp.Variable(4)
    ball = cp.norm(np.linalg.cholesky(h).T @ x) <= 1
    kept = [q + u @ x <= 0, ball]
    for objective in [-g, *np.eye(4)]:
        least = cp.Problem(cp.Minimize(objective @ x), kept).solve(cp.CLARABEL)
        assert objective @ found == pytest.approx(least, abs=1e-6)
        if ball.dual_value > 1e-3:
            break  # A ball that binds is strictly convex, so one point is left.
        kept.append(objective @ x == objective @ found)
    assert_allclose(found, x.value, atol=1e-3)


@pytest.mark.parametrize(
    ("g", "u", "q", "expected"),
    [
        pytest.param([3, 4], [], [], [0.6, 0.8], id="no costs"),
        pytest.param([0, 0], [], [], [-1, 0], id="every point ties"),
        pytest.param([0, 1], [[0, 1]], [-0.6], [-0.8, 0.6], id="a chord"),
        pytest.param([1, 0], [[1, 0]], [-0.6], [0.6, -0.8], id="first coordinate fixed"),
        pytest.param([1e-9, 1], [[0, 1]], [-0.6], [0.8, 0.6], id="nearly a tie"),
        pytest.param([0, 0, 0], [[-1, 0, 0], [0, -1, 0]], [0, -0.6], [0, -0.6, -0.8], id="deep"),
        pytest.param([0, 0], [[-1, 0], [0, -1]], [-0.1, -0.2], [-0.1, -0.2], id="a corner"),
        pytest.param([1, 0], [[3, 4]], [5], [-0.6, -0.8], id="a touching plane"),
        pytest.param([3, 4], [[0, 0]], [0], [0.6, 0.8], id="constant cost at its limit"),
    ],
)
def test_closed_forms_from_lists(g, u, q, expected):
    result = trust_region_step(g, u, q, np.eye(len(g)).tolist(), 0.5)
    assert result.case is StepCase.OPTIMAL
    assert_allclose(result.step, expected, atol=1e-12)


def test_a_tie_at_the_edge_of_rounding_keeps_every_constraint():
    u, q = np.array([[1, 0, 0], [0, 1, 0], [0.6, 0.8, 0.1]]), np.array([-0.2, -0.1, -0.3])
    for tilt in np.geomspace(1e-15, 1e-11, 200):
        found = trust_region_step([1, tilt, tilt / 3], u, q, np.eye(3), 0.5).step
        assert (q + u @ found).max() <= 1e-12
        assert found[0] == pytest.approx(0.2)


@pytest.mark.parametrize("decades", [8, 100])
def test_units_of_costs_and_parameters_do_not_matter(decades):
    for seed in range(40):
        g, u, q, h = tied_program(seed)
        rng = np.random.default_rng(seed)
        g = g + seed % 2 * rng.normal(size=4)
        rows, units = 10 ** rng.uniform(-decades, decades, 6), 10 ** rng.uniform(-8, 8, 4)
        scaled = trust_region_step(
            g * units * rows[0],
            u * units * rows[1:, None],
            q * rows[1:],
            h * np.outer(units, units),
            0.5,
        )
        assert_allclose(scaled.step * units, trust_region_step(g, u, q, h, 0.5).step, atol=1e-9)


@pytest.mark.parametrize(
    ("u", "q", "h", "case"),
    [
        ([], [], [[1, 1e-9], [0, 1]], "not_symmetric"),
        ([], [], [[1e-20, 1e-21], [0, 1e-20]], "not_symmetric"),
        ([], [], [[1, 2], [2, 1]], "not_positive_definite"),
        ([], [], [[1, 5], [5, 1]], "not_positive_definite"),
        ([], [], [[1, 0], [0, 0]], "not_positive_definite"),
        ([], [], [[-1, 0], [0, -1]], "not_positive_definite"),
        ([[0, 0]], [1e-30], np.eye(2), "zero_recovery_gradient"),
        ([[1, 0], [-1, 0]], [0.1, 0.1], np.eye(2), "infeasible"),
        ([[1, 0], [0, 1]], [2, -5], np.eye(2), "infeasible"),
    ],
)
def test_no_step(u, q, h, case):
    result = trust_region_step([1, 1], u, q, h, 0.5)
    assert (result.step, result.case) == (None, case)


def test_rounding_does_not_make_a_singular_matrix_definite():
    rng = np.random.default_rng(0)
    for d in rng.integers(2, 9, 200):
        root = rng.normal(size=(d, d - 1))
        result = trust_region_step(np.ones(d), [], [], root @ root.T, 0.5)
        assert result.case == "not_positive_definite"


def test_rounding_does_not_make_a_matrix_asymmetric():
    result = trust_region_step([1, 1], [], [], [[1, 0.1 + 0.2], [0.3, 1]], 1.3)
    assert_allclose(result.step, [1, 1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"gradient": []}, "gradient is empty"),
        ({"gradient": [1, np.nan]}, r"gradient\[1\] is nan"),
        ({"gradient": [1j, 0]}, "gradient must be real numbers"),
        ({"cost_gradients": [1, 0]}, r"cost_gradients has shape \(2,\).*\(any, 2\)"),
        ({"cost_gradients": [[1, 0], [1]]}, "cost_gradients must be .* equal length"),
        ({"violations": [0, 0]}, r"violations has shape \(2,\).*\(1,\)"),
        ({"curvature": np.eye(3)}, r"curvature has shape \(3, 3\)"),
        ({"curvature": [[1, 0], [0, np.inf]]}, r"curvature\[1, 1\] is inf"),
        ({"radius": 0}, "radius is 0 but must be positive"),
        ({"radius": np.nan}, "radius is nan"),
        ({"radius": "wide"}, "radius must be a real number"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {
        "gradient": [1, 1],
        "cost_gradients": [[1, 0]],
        "violations": [0],
        "curvature": np.eye(2),
        "radius": 0.5,
    }
    with pytest.raises(InputError, match=message):
        trust_region_step(**arguments | change)
