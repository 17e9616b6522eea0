"""Discount 1: values against closed forms and dense solves, and which models are admitted."""

import dataclasses

import numpy as np
import polars as pl
import pytest

import surefoot as sf
from tests import reference
from tests import solver_checks as checks

NEARLY_ONE = 1 - 1e-12
"""The reference divides by `1 − γ`, so it judges at this discount."""


def table_model(rows, initial, *columns):
    names = ["state", "action", "next_state", "probability", "gain", *columns]
    terminal = sorted({row[2] for row in rows} - {row[0] for row in rows})
    return sf.read_model(pl.DataFrame(rows, schema=names, orient="row"), initial, terminal=terminal)


def total(model, uncertainty=None, sense="maximize"):
    return sf.solve(model, sf.Problem(**{sense: "gain"}, discount=1, uncertainty=uncertainty))


def assert_exact(result, truth):
    assert result.status == "optimal"
    assert abs(result.value - truth) <= result.error + 1e-12 * abs(truth)
    assert result.error <= 1e-5 * max(abs(truth), 1)
    assert result.problem.sign * (result.bound - truth) >= -1e-12 * abs(truth)


def gambler(goal, win, start, duration=False):
    rows = [
        (s, 0, s + move, chance, float(duration or s + move == goal))
        for s in range(1, goal)
        for move, chance in ((1, win), (-1, 1 - win))
    ]
    return table_model(rows, start)


def ruin_formula(goal, win, start):
    odds = (1 - win) / win
    return start / goal if win == 0.5 else (1 - odds**start) / (1 - odds**goal)


@pytest.mark.parametrize(("goal", "win"), [(10, 0.4), (60, 0.55), (400, 0.5)])
def test_gamblers_ruin(goal, win):
    assert_exact(total(gambler(goal, win, 7)), ruin_formula(goal, win, 7))


def test_length_of_a_fair_game():
    assert_exact(total(gambler(300, 0.5, 100, duration=True)), 100 * 200)


@pytest.mark.parametrize(("sense", "win"), [("maximize", 0.45), ("minimize", 0.55)])
def test_nature_tilts_the_gamblers_coin(sense, win):
    result = total(gambler(30, 0.5, 12), sf.L1(0.1, keep_support=True), sense)
    assert_exact(result, ruin_formula(30, win, 12))
    assert result.nominal == pytest.approx(0.4)


@pytest.mark.parametrize(("length", "forward"), [(3000, 1.0), (1000, 0.25), (3, 1e-7)])
def test_long_chain(length, forward):
    moves = (1, forward), (0, 1 - forward)
    rows = [(s, 0, s + move, p, 1.0) for s in range(length) for move, p in moves if p]
    result = total(table_model(rows, 0))
    # The value of the table's floats, in which `1 - forward` is rounded.
    leave, expected = 1 - (1 - forward), 0.0
    for _ in range(length):
        expected = (1 + forward * expected) / leave
    assert abs(result.value - expected) <= result.error + 1e-12 * result.value
    assert result.value == pytest.approx(length / forward, rel=1e-6)


def leaking_table(rng, states=4):
    """Every row ends with a chance of 0.35 or more, which no set in `checks.SETS` can remove."""
    law = rng.dirichlet(np.ones(states + 1), (states + 1, 2)) * 0.65
    law[..., -1] += 0.35
    law[-1] = 0
    signals = {f"f{k}": rng.uniform(-1, 1, (states + 1, 2)) for k in range(3)}
    table = reference.with_bounds(reference.from_dense(law, **signals), rng)
    table.low[:-1, :, -1] = 0.1
    return table


def binding_job(rng, table, uncertainty):
    """The problem at discount 1, the reference's twin of it, and every rule's signed values."""
    twin = checks.problem_of(uncertainty, NEARLY_ONE)
    values = reference.signed_values(table, twin, reference.deterministic_rules(table))
    twin = checks.with_floors(twin, reference.binding_floors(rng, values))
    return dataclasses.replace(twin, discount=1), twin, values


def assert_true_within_error(table, twin, result):
    first = reference.parts(table)[0]
    rules = np.zeros((len(result.components), *first.allowed.shape))
    for rule, component in zip(rules, result.policy.components, strict=True):
        for state in np.flatnonzero(first.live).tolist():
            for action, share in component.probabilities(state).items():
                rule[state, action] = share
    value, *limited = reference.worst_cases(table, twin, rules, result.policy.weights)
    assert abs(value - result.value) <= result.error + 1e-9
    for truth, claim, limit in zip(limited, result.constraints, twin.constraints, strict=True):
        assert abs(truth - claim.worst_case) <= claim.error + 1e-9
        assert limit.sign * (truth - limit.limit) >= -1e-9


@pytest.mark.parametrize("seed", range(6))
def test_limits_agree_with_the_occupancy_program(seed):
    rng = np.random.default_rng(seed)
    table = leaking_table(rng, 6)
    problem, twin, _ = binding_job(rng, table, None)
    result = sf.solve(checks.model_of(table), problem)
    assert result.status == "optimal"
    assert result.value == pytest.approx(reference.occupancy_optimum(table, problem)[0], abs=5e-6)
    assert_true_within_error(table, twin, result)


@pytest.mark.parametrize("name", [*checks.SETS, "scenarios"])
def test_robust_limits_hold_and_the_best_mixture_is_reached(name):
    rng = np.random.default_rng(len(name))
    table = [leaking_table(rng) for _ in range(3)] if name == "scenarios" else leaking_table(rng)
    problem, twin, values = binding_job(rng, table, checks.SETS.get(name, sf.Scenarios()))
    result = sf.solve(checks.model_of(table), problem)
    best = reference.best_mixture(values, reference.floors(twin))
    assert result.holds
    assert result.value >= best - 1e-5
    assert result.bound >= best - 1e-8
    assert_true_within_error(table, twin, result)


def test_a_loop_that_earns_nothing_more_is_settled():
    rows = [("a", "go", "b", 0.5, 3.0), ("a", "go", "a", 0.5, 1.0)]
    rows += [("b", "go", "c", 1.0, 0.0), ("c", "go", "b", 1.0, 0.0)]
    assert_exact(total(table_model(rows, "a")), 4)
    assert_exact(total(table_model(rows, "b")), 0)


def test_a_loop_is_not_settled_while_a_limited_signal_runs():
    model = table_model(
        [("a", "go", "b", 1.0, 1.0, 0.0), ("b", "go", "b", 1.0, 0.0, 1e-9)], "a", "wear"
    )
    assert_exact(total(model), 1)
    with pytest.raises(sf.InputError, match=r"state '[ab]'.*for ever"):
        sf.solve(model, sf.Problem(maximize="gain", constraints="wear <= 5", discount=1))


def test_a_loop_is_not_settled_if_nature_can_push_us_out_of_it():
    model = table_model([("a", "go", "b", 1.0, -1.0), ("b", "go", "b", 1.0, 0.0)], "b")
    assert_exact(total(model), 0)
    with pytest.raises(sf.InputError, match="for ever"):
        total(model, "l1:0.1")


@pytest.mark.parametrize("paid", [1.0, -1.0, 0.0])
def test_a_trap_is_named(paid):
    rows = [("a", "go", "pit", 0.01, 0.0), ("a", "go", "end", 0.99, 1.0)]
    rows += [("pit", "wait", "pit", 1.0, paid), ("pit", "go", "end", 1.0, 1.0)]
    with pytest.raises(sf.InputError, match=r"state 'pit'.*for ever"):
        total(table_model(rows, "a"))


COIN = [("a", "go", "a", 0.5, 1.0), ("a", "go", "end", 0.5, 1.0)]


@pytest.mark.parametrize(
    ("small", "large", "exit_chance"),
    [
        ("l1:0.9", "l1:1", 0.05),
        ("tv:0.4", "tv:0.6", 0.1),
        ("linf:0.3", "linf:0.5", 0.2),
        ("contamination:0.9", "contamination:1", 0.05),
        (sf.KL(0.1 * np.log(0.2) + 0.9 * np.log(1.8)), "kl:0.7", 0.1),
        ("chi2:0.64", "chi2:1.01", 0.1),
    ],
)
def test_a_large_radius_lets_nature_make_a_trap(small, large, exit_chance):
    model = table_model(COIN, "a")
    assert_exact(total(model, small, "minimize"), 1 / exit_chance)
    with pytest.raises(sf.InputError, match=r"state 'a'.*for ever"):
        total(model, large, "minimize")


def test_an_interval_from_zero_lets_nature_make_a_trap():
    def bounded(stay, leave):
        rows = [(*COIN[0], *stay), (*COIN[1], *leave)]
        return table_model(rows, "a", "probability_low", "probability_high")

    assert_exact(total(bounded((0.0, 1.0), (0.1, 1.0)), "interval", "minimize"), 10)
    assert_exact(total(bounded((0.0, 0.8), (0.0, 1.0)), "interval", "minimize"), 5)
    with pytest.raises(sf.InputError, match=r"state 'a'.*for ever"):
        total(bounded((0.0, 1.0), (0.0, 1.0)), "interval", "minimize")


def test_a_trap_matters_only_if_the_start_can_reach_it():
    rows = [*COIN, ("a", "go", "pit", 0.0, 1.0), ("pit", "go", "pit", 1.0, 1.0)]
    model = table_model([*rows, ("edge", "go", "pit", 1.0, 5.0)], "a")
    assert_exact(total(model), 2)
    assert total(model, "kl:0.01").status == "optimal"
    for uncertainty in ("l1:0.01", sf.L1(0.01, keep_support=True)):
        with pytest.raises(sf.InputError, match="for ever"):
            total(model, uncertainty)
    with pytest.raises(sf.InputError, match=r"state '(edge|pit)'.*for ever"):
        total(model.starting_from({"a": 1 - 1e-9, "edge": 1e-9}))


def test_a_trap_in_one_scenario_is_named():
    stuck = [("a", "go", "a", 1.0, 1.0), ("a", "go", "end", 0.0, 1.0)]
    model = sf.Model.from_scenarios([table_model(COIN, "a"), table_model(stuck, "a")])
    with pytest.raises(sf.InputError, match="state 'a'"):
        total(model, "scenarios")


@pytest.mark.parametrize("uncertainty", [sf.Nominal(), sf.L1(0.02, keep_support=True)], ids=str)
def test_slippery_grid_where_the_worst_policy_all_but_never_ends(uncertainty):
    table = reference.grid(np.random.default_rng(0), 12)
    table.listed[-1], table.probability[-1], table.low, table.high = False, 0, None, None
    table.signals = {"gain": ("action", np.ones(table.allowed.shape))}
    steps = np.zeros(144)
    for _ in range(300):
        flat = (x.reshape(-1, 4) for x in (table.probability, -steps[table.successor]))
        law = reference.worst_laws(
            uncertainty.name, *flat, getattr(uncertainty, "radius", 0), table.listed.reshape(-1, 4)
        )
        ahead = (law.reshape(144, 4, 4) * steps[table.successor]).sum(axis=2)
        steps = (1 + ahead.min(axis=1)) * table.live
    model = checks.model_of(table)
    assert_exact(total(model, uncertainty, "minimize"), steps[0])
    with pytest.raises(sf.InputError, match="for ever"):
        total(model, uncertainty, "maximize")
