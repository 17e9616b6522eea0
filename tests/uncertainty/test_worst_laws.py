"""Each set's inner minimisation, through the compiled sweeps, against CVXPY and the reference."""

import dataclasses

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot as sf
from tests import reference
from tests.solver_checks import BALLS, model_of

cp = pytest.importorskip("cvxpy")

KINDS = [*BALLS, "interval"]


def set_of(kind, radius, keep_support=True):
    if kind == "interval":
        return sf.Interval()
    return BALLS[kind](min(radius, 1) if kind == "contamination" else radius, keep_support)


def one_step(nominal, values, rng):
    """State 0 has one row, whose outcomes pay the values and end the episode."""
    size = len(nominal)
    law, paid = np.zeros((2, size + 1, 1, size))
    law[0, 0], paid[0, 0] = nominal, values
    listed = np.zeros(law.shape, bool)
    listed[0] = True
    successor = np.broadcast_to(np.arange(1, size + 1), law.shape)
    table = reference.Table(successor, law, listed, np.eye(size + 1)[0])
    table.signals["f0"] = "transition", paid
    return reference.with_bounds(table, rng)


def laws_in(result, states):
    laws = np.zeros((states, states))
    for state, _, successor, chance, _ in result.worst_transitions().rows():
        laws[state, successor] += chance
    return laws


def assert_inside(kind, law, nominal, radius, low=None, high=None):
    assert law.min() >= 0
    assert law.sum() == pytest.approx(1, abs=1e-13)
    if kind == "interval":
        assert (low - 1e-14 <= law).all()
        assert (law <= high + 1e-14).all()
    elif kind == "contamination":
        assert (law >= (1 - radius) * nominal - 1e-15).all()
    elif kind in ("kl", "chi2"):
        assert not law[nominal == 0].any()
        rounding = 1e-14 * np.sqrt(radius) + 1e-29
        assert reference.divergence(kind, law, nominal) <= radius * (1 + 1e-9) + rounding
    else:
        change = np.abs(law - nominal)
        distance = {"l1": change.sum(), "tv": change.sum() / 2, "linf": change.max()}[kind]
        assert distance <= radius + 1e-14


def convex_minimum(kind, nominal, values, radius, low=None, high=None):
    if kind in ("kl", "chi2"):
        nominal, values = nominal[nominal > 0], values[nominal > 0]
    law = cp.Variable(len(nominal), nonneg=True)
    within = {
        "contamination": lambda: [law >= (1 - radius) * nominal],
        "l1": lambda: [cp.norm1(law - nominal) <= radius],
        "tv": lambda: [cp.norm1(law - nominal) <= 2 * radius],
        "linf": lambda: [cp.norm_inf(law - nominal) <= radius],
        "interval": lambda: [law >= low, law <= high],
        "kl": lambda: [cp.sum(cp.rel_entr(law, nominal)) <= radius],
        "chi2": lambda: [cp.norm2((law - nominal) / np.sqrt(nominal)) <= np.sqrt(radius)],
    }[kind]()
    return cp.Problem(cp.Minimize(values @ law), [cp.sum(law) == 1, *within]).solve(cp.CLARABEL)


def check_row(kind, nominal, values, radius, rng, convex=False):
    nominal, values = np.array(nominal) / np.sum(nominal), np.array(values, float)
    table, uncertainty = one_step(nominal, values, rng), set_of(kind, radius)
    radius, bounds = getattr(uncertainty, "radius", 0), (table.low[0, 0], table.high[0, 0])
    problem = sf.Problem(maximize="f0", discount=0, uncertainty=uncertainty)
    result = sf.evaluate({0: 0}, model_of(table), problem)
    law, unit = laws_in(result, len(nominal) + 1)[0, 1:], np.abs(values).max()
    assert_inside(kind, law, nominal, radius, *bounds)
    assert abs(law @ values - result.value) <= 1e-14 * unit
    truth = reference.worst_cases(table, problem, [table.allowed])[0]
    assert abs(result.value - truth) <= result.error + 2e-14 * unit, (nominal, values, radius)
    if convex:
        assert result.value == pytest.approx(
            convex_minimum(kind, nominal, values, radius, *bounds), abs=2e-6 * unit
        )
    return result


@pytest.mark.parametrize("size", [2, 5, 20, 21, 64, 250])
@pytest.mark.parametrize("kind", KINDS)
def test_the_minimum_is_that_of_the_convex_program(kind, size):
    rng = np.random.default_rng(size)
    for radius, ties in ((0.02, False), (0.3, True), (0.9, False)):
        nominal = rng.dirichlet(np.full(size, 3.0))
        nominal[1:] *= rng.random(size - 1) > 0.25
        values = rng.integers(-1, 3, size) + 0.5 if ties else rng.normal(size=size)
        check_row(kind, nominal, values, radius, rng, convex=True)


@pytest.mark.parametrize("radius", [0, 1e-18, 1e-12, 1e-6, 1e-3, 1, 2, 25, 1e6, 1e300])
@pytest.mark.parametrize("kind", BALLS)
def test_extreme_radii(kind, radius):
    rng = np.random.default_rng(0)
    for size in (1, 3, 30):
        check_row(kind, rng.dirichlet(np.ones(size)), rng.normal(size=size), radius, rng)


AWKWARD = {
    "all tied": ([1, 2, 3], [4, 4, 4]),
    "worst tied": ([1, 2, 3, 4], [0, 0, 1, 2]),
    "nearly tied": ([1, 2, 3], [0, 1e-13, 1]),
    "worst impossible": ([0, 1, 1], [-9, 0, 1]),
    "best impossible": ([1, 1, 0], [0, 1, 9]),
    "certain": ([0, 1, 0], [-1, 0, 1]),
    "worst rare": ([1e-12, 0.5, 0.5], [-1, 0, 1]),
    "worst rare, others tied": ([1e-12, 1], [-1, 0]),
    "best rare": ([1, 1e-12], [0, 1]),
    "several rare": ([1e-12, 1e-9, 1e-6, 1e-3, 1], [0, 1, 2, 3, 4]),
    "rare disaster": ([1e-12, 0.3, 0.7], [-1e9, 0, 1]),
    "large offset": ([1, 2, 3], [1e9, 1e9 + 1, 1e9 + 2]),
    "tiny values": ([1, 2, 3], [1e-30, 3e-30, 2e-30]),
    "long and tied": ([1] * 40, [0, 1] * 20),
}


@pytest.mark.parametrize("row", AWKWARD)
@pytest.mark.parametrize("kind", KINDS)
def test_awkward_rows(kind, row):
    for radius in (1e-9, 0.01, 0.7, 8, 27):
        check_row(kind, *AWKWARD[row], radius, np.random.default_rng(1))


@pytest.mark.parametrize("kind", BALLS)
def test_a_rare_failure_is_right_at_its_own_scale(kind):
    table = one_step([1e-9, 1 - 1e-9], [1, 0], np.random.default_rng(0))
    for radius in (1e-12, 1e-9, 1e-7):
        problem = sf.Problem(minimize="f0", discount=0, uncertainty=set_of(kind, radius))
        truth = reference.worst_cases(table, problem, [table.allowed])[0]
        assert sf.evaluate({0: 0}, model_of(table), problem).value == pytest.approx(truth, 1e-6, 0)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    kind=st.sampled_from(KINDS),
    row=st.lists(
        st.tuples(st.sampled_from([0, 1e-12, 1e-5, 0.1, 1, 3]), st.integers(-1000, 1000)),
        max_size=30,
    ),
    exponent=st.floats(-10, 2),
)
def test_any_row(kind, row, exponent):
    nominal, values = zip((1, 1), *row, strict=True)
    check_row(kind, nominal, values, 10**exponent, np.random.default_rng(0))


@pytest.mark.parametrize("states", [7, 230])
@pytest.mark.parametrize("reading", ["action", "transition", "dense"])
@pytest.mark.parametrize("kind", reference.OPEN_SETS)
def test_laws_that_leave_the_support(kind, reading, states):
    rng = np.random.default_rng(states)
    table = reference.random_table(
        rng, states, 1, 4, readings=[reading], terminals=1, signed=True, zeros=0.2
    )
    uncertainty = set_of(kind, 0.15, keep_support=False)
    problem = sf.Problem(minimize="f0", discount=0.8, uncertainty=uncertainty)
    laws = laws_in(sf.evaluate(table.allowed, model_of(table), problem), states)
    values = reference.state_values(table, [table.allowed], "f0", -1, 0.8, uncertainty)[0]
    successor, nominal, paid, reachable = reference.outcomes(table, "f0", -1, uncertainty)
    assert not laws[-1].any()
    for state in range(states - 1):
        kept = state, 0, reachable[state, 0]
        law, worth = laws[state, successor[kept]], paid[kept] + 0.8 * values[successor[kept]]
        assert_inside(kind, law, nominal[kept], 0.15)
        assert law @ worth == pytest.approx(values[state], abs=1e-9)
        if state < 2:
            least = convex_minimum(kind, nominal[kept], worth, 0.15)
            assert law @ worth == pytest.approx(least, abs=1e-6)


def test_intervals_from_zero_open_an_impossible_outcome():
    table = one_step([0, 1], [-10, 1], np.random.default_rng(0))
    low, high = table.listed * np.array([0, 0.5]), table.listed * np.array([0.25, 1])
    model = model_of(dataclasses.replace(table, low=low, high=high))
    problem = sf.Problem(maximize="f0", discount=0.5, uncertainty="interval")
    assert sf.evaluate({0: 0}, model, problem).value == pytest.approx(-2.5 + 0.75)
