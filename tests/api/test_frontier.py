"""Frontiers, break-even radii, insight and saved runs, against single solves and closed forms."""

import dataclasses
import math
import signal

import numpy as np
import pytest

import surefoot as sf
from tests import reference
from tests import solver_checks as checks


def job(seed, uncertainty):
    rng = np.random.default_rng(seed)
    table, problem = reference.random_table(rng, 4, 3), checks.problem_of(uncertainty)
    floors = reference.binding_floors(rng, rule_values(table, problem))
    return table, checks.model_of(table), checks.with_floors(problem, floors)


def rule_values(table, problem):
    return reference.signed_values(table, problem, reference.deterministic_rules(table))


def assert_like_a_single_solve(table, model, problem, result):
    alone = sf.solve(model, problem)
    best = reference.best_mixture(rule_values(table, problem), reference.floors(problem))
    checks.check_claims(table, result)
    if best is not None:
        assert result.holds
        assert result.value >= best - 1e-4
    if alone.holds:
        assert result.status != "infeasible"
        assert result.bound is None or result.bound >= alone.value - 1e-6
    if alone.status == "infeasible":
        assert not result.holds
    if problem.uncertainty == sf.Nominal():
        assert result.status == alone.status
        assert not alone.holds or result.value == pytest.approx(alone.value, abs=2e-5)


def values_of(frontier):
    return np.array([r.value if r.holds else -1e9 for r in frontier.results])


@pytest.mark.parametrize(
    ("name", "index"), [("none", 0), ("none", 1), ("contamination", 0), ("l1", 1), ("interval", 0)]
)
def test_each_limit_is_solved_as_if_alone(name, index):
    table, model, problem = job(index, checks.SETS[name])
    frontier, limits = sf.frontier(model, problem, f"f{index + 1}", 4), list(problem.constraints)
    assert frontier.varied == ("f1 >=", "f2 <=")[index]
    assert frontier.stopped is None
    assert all(result.holds for result in frontier.results)
    assert (limits[index].sign * np.diff(values_of(frontier)) <= 2e-5).all()
    for at, result in zip(frontier.points, frontier.results, strict=True):
        limits[index] = dataclasses.replace(limits[index], limit=at)
        moved = dataclasses.replace(problem, constraints=tuple(limits))
        assert result.problem == moved
        assert_like_a_single_solve(table, model, moved, result)


@pytest.mark.parametrize("name", ["contamination", "l1", "linf-listed"])
def test_each_radius_is_solved_as_if_alone(name):
    own = checks.SETS[name]
    table, model, problem = job(2, own)
    frontier = sf.frontier(model, problem, "radius", 5)
    assert frontier.points == pytest.approx(np.linspace(0, 2 * own.radius, 5))
    assert (np.diff(values_of(frontier)) <= 2e-5).all()
    for at, result in zip(frontier.points, frontier.results, strict=True):
        assert result.problem == problem.under(own.with_radius(at))
        assert_like_a_single_solve(table, model, result.problem, result)


def test_intervals_grow_about_the_nominal_law():
    table, model, problem = job(3, sf.Interval())
    frontier, law = sf.frontier(model, problem, "radius", [0, 0.5, 1, 3]), table.probability
    for at, result in zip(frontier.points, frontier.results, strict=True):
        low, high = ((law + at * (x - law)).clip(0, 1) for x in (table.low, table.high))
        grown = dataclasses.replace(table, low=low, high=high)
        assert_like_a_single_solve(grown, checks.model_of(grown), problem, result)
        assert sf.evaluate(result, result.model, problem).value == pytest.approx(result.value, 1e-5)


def bridge():
    """One step: the detour pays 1 and fails 1 time in 10, and the bridge pays 3 and fails 3."""
    law = np.zeros((3, 2, 3))
    law[0] = [[0, 0.9, 0.1], [0, 0.7, 0.3]]
    gain, fall = np.zeros((3, 2)), np.broadcast_to([0.0, 0, 1], law.shape)
    gain[0] = 1, 3
    return sf.Model.from_arrays(law, {"gain": gain, "fall": fall}, 0)


def crossing(*limits, uncertainty="tv:0.05"):
    return sf.Problem(maximize="gain", constraints=limits, discount=0.9, uncertainty=uncertainty)


@pytest.mark.parametrize(
    ("vary", "points", "values"),
    [
        ("fall", [0.5, 0.2, 0, 0.3, 0.2, 0.14], [None, None, 1.5, 2.5, 3]),
        ("radius", [0.3, 0, 0.1, 0.16], [2.5, 1.5, None, None]),
    ],
)
def test_explicit_points_are_sorted_and_may_be_infeasible(vary, points, values):
    frontier = sf.frontier(bridge(), crossing("fall <= 0.25"), vary, iter(points))
    assert frontier.points == sorted(set(points))
    assert [r.status for r in frontier.results] == [
        "optimal" if v else "infeasible" for v in values
    ]
    assert [r.value if r.holds else None for r in frontier.results] == pytest.approx(
        values, abs=1e-5
    )
    assert len(frontier.to_frame()) == len(frontier.to_dict()["points"]) == len(values)


def test_spread_limits_span_the_range_that_binds():
    frontier = sf.frontier(bridge(), crossing("fall <= 0.25"), "fall", 3)
    assert frontier.points == pytest.approx([0.15, 0.25, 0.35], abs=1e-3)
    assert values_of(frontier) == pytest.approx(10 * np.array(frontier.points) - 0.5, abs=1e-5)


def test_deterministic_points_have_one_plain_rule():
    problem = crossing("fall <= 0.25")
    frontier = sf.frontier(bridge(), problem, "fall", [0.2, 0.3, 0.4], deterministic=True)
    assert values_of(frontier) == pytest.approx([1, 1, 3])


@pytest.mark.parametrize(
    ("vary", "points"),
    [("radius", x) for x in (1, 0, -3, [], 10**6, "many", None, [math.nan], [-0.1], ["x"])]
    + [(x, 3) for x in ("gain", "fal", "fall", None)],
)
def test_bad_arguments(vary, points):
    with pytest.raises(sf.InputError, match=r"points|radius|vary"):
        sf.frontier(bridge(), crossing("fall <= 0.25", "fall >= 0.01"), vary, points)


def test_the_sense_picks_one_of_two_limits():
    frontier = sf.frontier(bridge(), crossing("fall >= 0.01", "fall <= 0.25"), "Fall<=", [0.3])
    assert [c.limit for c in frontier.results[0].constraints] == [0.01, 0.3]


@pytest.mark.parametrize("vary", ["radius", "fall"])
def test_ctrl_c_keeps_the_points_that_are_done(vary):
    told = []

    def progress(done, of):
        told.append((done, of))
        if done == 2:
            signal.raise_signal(signal.SIGINT)

    try:
        frontier = sf.frontier(bridge(), crossing("fall <= 0.25"), vary, 6, progress=progress)
    except KeyboardInterrupt:
        pytest.fail("the interrupt escaped, and the points are lost")
    assert told == [(1, 6), (2, 6)]
    assert frontier.stopped
    assert [result.status for result in frontier.results] == ["optimal"] * 2


@pytest.mark.parametrize(
    ("uncertainty", "radius"),
    [
        ("tv:0.05", 0.15),
        ("l1:1", 0.3),
        ("none", 0.3),
        ("contamination:0.01", 0.15 / 0.9),
        ("chi2:0.1", 0.15**2 / 0.09),
        ("kl:0.1", 0.25 * math.log(2.5) + 0.75 * math.log(0.75 / 0.9)),
    ],
)
def test_break_even_in_closed_form(uncertainty, radius):
    problem = crossing("fall <= 0.25", "fall <= 0.05", "fall <= 1.5", uncertainty=uncertainty)
    found = sf.break_even({0: 0}, bridge(), problem)
    assert [x.radius for x in found] == [pytest.approx(radius, 1e-6), None, math.inf]
    assert found[0].radius <= radius * (1 + 1e-11)
    assert [x.to_dict()["always"] for x in found] == [False, False, True]


@pytest.mark.parametrize("name", ["contamination", "l1", "linf", "kl"])
def test_break_even_is_where_evaluate_changes_its_mind(name):
    own = checks.SETS[name]
    _, model, problem = job(4, own)
    solution = sf.solve(model, problem)
    found = sf.break_even(solution, model, problem)
    assert min(x.radius for x in found) == pytest.approx(own.radius, 1e-3)
    for index, each in enumerate(found):
        for factor in (1 - 1e-5, 1 + 1e-5) if math.isfinite(each.radius) else ():
            nearby = problem.under(own.with_radius(each.radius * factor))
            assert sf.evaluate(solution, model, nearby).constraints[index].holds == (factor < 1)


def test_break_even_at_discount_one_stops_short_of_a_trap():
    """The worst number of steps is `1/(0.5 − ρ)`, and from 0.5 on nature can hold us for ever."""
    model = sf.Model.from_arrays([[[0.5, 0.5]], [[0, 0]]], {"steps": [1, 0]}, 0)
    problem = sf.Problem(
        minimize="steps", constraints="steps <= 5", discount=1, uncertainty="tv:0.2"
    )
    assert sf.break_even({0: 0}, model, problem)[0].radius == pytest.approx(0.3, 1e-6)


def test_insight_in_closed_form():
    insight = sf.solve(bridge(), crossing("fall <= 0.25")).insight
    assert insight.trusting_value == pytest.approx(2.5, 1e-4)
    assert insight.trusting_worst_cases == pytest.approx([0.3], 1e-4)
    assert insight.radius == 0.05
    radii = np.linspace(0, 0.1, 9)
    assert [point.radius for point in insight.by_radius] == pytest.approx(radii)
    assert [p.worst_cases[0] for p in insight.by_radius] == pytest.approx(0.2 + radii, 1e-4)
    harms = sorted(insight.harms, key=lambda harm: harm.action)
    assert [(h.signal, h.state, h.next_state) for h in harms] == [("fall", "0", "2")] * 2
    assert [h.worst for h in harms] == pytest.approx([0.15, 0.35])


@pytest.mark.parametrize("name", ["contamination", "l1", "interval", "kl"])
def test_harms_sum_to_the_distance_from_nominal_to_worst_case(name):
    rng = np.random.default_rng(5)
    table, problem = reference.random_table(rng, 3, 2), checks.problem_of(checks.SETS[name])
    floors = reference.binding_floors(rng, rule_values(table, problem))
    result = sf.solve(checks.model_of(table), checks.with_floors(problem, floors))
    distances = [result.nominal - result.value]
    distances += [abs(c.nominal - c.worst_case) for c in result.constraints]
    sums = [sum(h.loss for h in result.insight.harms if h.signal == f"f{k}") for k in range(3)]
    assert sums == pytest.approx(distances, abs=1e-4)


def test_a_loaded_run_acts_like_the_saved_one(tmp_path):
    table = reference.random_table(np.random.default_rng(6), 1000, 3)
    model, problem = checks.model_of(table), checks.problem_of("contamination:0.02")
    solution = sf.solve(model, checks.with_floors(problem, [5.5, -4.8]), tolerance=1e-4)
    assert len(solution.components) > 1
    solution.save(tmp_path / "run")
    loaded = sf.load(tmp_path / "run")
    assert (tmp_path / "run" / "run.json").stat().st_size < 30_000
    assert loaded.to_dict() == solution.to_dict()
    assert (loaded.problem, loaded.insight) == (solution.problem, solution.insight)
    for seed in range(20):
        before, after = solution.policy.draw(seed), loaded.policy.draw(seed)
        assert [before(s) for s in range(0, 1000, 3)] == [after(s) for s in range(0, 1000, 3)]
    again = sf.evaluate(loaded, model, loaded.problem)
    assert again.holds
    assert abs(again.value - solution.value) <= again.error + solution.error


def test_break_even_of_a_custom_set_looks_far_past_its_own_radius():
    class Leak(sf.CustomSet):
        largest = 0.5

        def worst_law(self, outcomes):
            law = (1 - outcomes.radius) * outcomes.nominal
            law[outcomes.values.argmin()] += outcomes.radius
            return law

    class Unbounded(Leak):
        largest = math.inf

    for own in (Leak(1e-4), Unbounded(1e-4)):
        found = sf.break_even({0: 0}, bridge(), crossing("fall <= 0.25", uncertainty=own))
        assert found[0].radius == pytest.approx(0.15 / 0.9, 1e-6)
    problem = crossing("fall <= 0.6", uncertainty=Leak(0.4))
    assert sf.break_even({0: 0}, bridge(), problem)[0].radius == math.inf
    assert sf.frontier(bridge(), problem, "radius", 3).points == [0, 0.25, 0.5]


def test_points_are_a_whole_number():
    with pytest.raises(sf.InputError, match="points must be a whole number"):
        sf.frontier(bridge(), crossing("fall <= 0.25"), "fall", 2.5)
    assert len(sf.frontier(bridge(), crossing("fall <= 0.25"), "radius", 3.0).points) == 3
