"""The set `confidence`, from counts and logs to the limits that it certifies."""

import re

import numpy as np
import polars as pl
import pytest
from scipy import stats

import surefoot as sf

COLUMNS = ["state", "action", "next_state", "count", "cost"]
UNIT = {"cost": (0, 1)}


def counted(rows, terminal=("end",)):
    return sf.read_model(pl.DataFrame(rows, schema=COLUMNS, orient="row"), "a", terminal=terminal)


def least_cost(model, level=0.95, keep_support=False, ranges=None, discount=0.9):
    uncertainty = sf.Confidence(level, keep_support)
    problem = sf.Problem(minimize="cost", discount=discount, uncertainty=uncertainty, ranges=ranges)
    return sf.solve(model, problem)


def worst_miss(bounds, truth):
    """The greatest chance, over a coin's bias, that the bound for its count is below the truth."""
    n, p = len(bounds) - 1, np.linspace(0, 1, 2001)[:, None]
    return (stats.binom.pmf(np.arange(n + 1), n, p) * (bounds < truth(p) - 1e-6)).sum(axis=1).max()


@pytest.mark.parametrize("keep_support", [False, True])
def test_chance_of_staying_is_covered(keep_support):
    def bound(stays):
        rows = [("a", "go", "a", stays, 1.0), ("a", "go", "end", 30 - stays, 1.0)]
        rows = [row for row in rows if row[3] or keep_support]
        return least_cost(counted(rows), 0.8, keep_support).value

    assert worst_miss([bound(k) for k in range(31)], lambda p: 1 / (1 - 0.9 * p)) <= 0.2


@pytest.mark.parametrize("averaged", [False, True])
def test_mean_of_a_noisy_cost_is_covered(averaged):
    def bound(k):
        amounts = [(30, k / 30)] if averaged else [(k, 1.0), (30 - k, 0.0)]
        rows = [("a", "go", "end", *pair) for pair in amounts if pair[0]]
        return least_cost(counted(rows), 0.8, True, UNIT).value

    assert worst_miss([bound(k) for k in range(31)], lambda p: p) <= 0.2


def test_averages_stay_safe_beside_a_row_of_single_amounts():
    """Each use of `go` costs 0 or 1, and the table gives only their average."""
    other = [("b", "go", "end", 1, 0.2), ("b", "go", "end", 1, 0.4)]
    bounds = np.ones(401)
    for k in range(160, 201, 4):
        model = counted([("a", "go", "end", 400, k / 400), *other])
        bounds[k - 3 : k + 1] = least_cost(model, 0.95, True, UNIT).value
    assert stats.binom.pmf(np.arange(401), 400, 0.5) @ (bounds < 0.5) <= 0.05


def test_averages_of_two_batches_stay_safe():
    rng, missed = np.random.default_rng(0), 0
    for batches in rng.binomial(1000, 0.5, (60, 2)) / 1000:
        model = counted([("a", "go", "end", 1000, mean) for mean in batches])
        missed += least_cost(model, 0.95, True, UNIT).value < 0.5
    assert missed <= stats.binom.isf(1e-3, 60, 0.05)


def test_true_limit_holds_when_the_policy_is_chosen_from_the_same_data():
    """Every action is as bad as the others, so the one that is chosen was merely lucky."""
    rng, certified = np.random.default_rng(0), 0
    problem = sf.Problem(
        minimize="cost",
        constraints="cost <= 0.299",
        discount=0.9,
        uncertainty="confidence:0.9",
        ranges=UNIT,
    )
    for ones in rng.binomial(200, 0.3, (30, 40)).tolist():
        rows = [("a", a, "end", k, 1.0) for a, k in enumerate(ones)]
        rows += [("a", a, "end", 200 - k, 0.0) for a, k in enumerate(ones)]
        model = counted(rows)
        certified += sf.solve(model, problem).holds
    assert sf.solve(model, problem.under("none")).holds
    assert certified <= 3


def test_unseen_successors_stay_possible_unless_the_support_is_listed():
    rows = [("a", "go", "end", 100, 0.0), ("pit", "go", "pit", 100, 1.0)]
    unnoticed = 1 - 0.05 ** (1 / 100)
    assert least_cost(counted(rows)).value >= 9 * unnoticed
    assert least_cost(counted(rows), keep_support=True).value == pytest.approx(0, abs=1e-6)
    listed = counted([*rows, ("a", "go", "pit", 0, 0.0)])
    assert least_cost(listed, keep_support=True).value >= 9 * unnoticed


@pytest.mark.parametrize("uncertainty", ["confidence:0.95", "none"])
def test_an_untried_action_is_never_taken(uncertainty):
    rows = [("a", "dear", "end", 50, 1.0), ("a", "free", "end", 0, 0.0)]
    model = counted([*rows, ("b", "other", "end", 50, 0.0)])
    result = sf.solve(model, sf.Problem(minimize="cost", discount=0.9, uncertainty=uncertainty))
    assert [rule.probabilities("a") for rule in result.policy.components] == [{"dear": 1}]
    assert result.value >= 1 - 1e-6


def test_a_state_with_no_data_is_worst_valued():
    model = counted([("a", "go", "fog", 1000, 0.5)], terminal=())
    result = least_cost(model, keep_support=True)
    assert result.value == pytest.approx(5)
    assert any("fog" in note for note in result.notes)
    assert least_cost(model, ranges={"cost": (0, 2)}).value >= 0.5 + 9 * 2
    earning = sf.Problem(maximize="cost", discount=0.9, uncertainty="confidence:0.95")
    assert sf.solve(model, earning).value == pytest.approx(0.5)
    with pytest.raises(sf.InputError, match="for ever"):
        least_cost(model, discount=1)


NOISY = [("a", "go", "end", 5, 0.2), ("a", "go", "end", 5, 0.6)]


def test_a_noisy_signal_needs_a_range():
    result = least_cost(counted(NOISY))
    assert result.status == "unverified"
    assert re.search(r"'cost'.*varies.*0.2 to 0.6.*--range cost=LOW:HIGH", result.notes[0])
    assert 0.4 < least_cost(counted(NOISY), 0.95, True, UNIT).value <= 1 + 1e-9


@pytest.mark.parametrize(("ends", "amount"), [((0, 0.5), "0.6"), ((0.3, 1), "0.2")])
def test_amounts_outside_the_range_are_refused(ends, amount):
    with pytest.raises(sf.InputError, match=f"pays {amount}, which is outside"):
        least_cost(counted(NOISY), ranges={"cost": ends})


def test_a_declared_failure_that_the_log_never_shows_stays_possible():
    log = pl.DataFrame({"state": ["a"] * 200, "action": "go", "next_state": "a", "cost": 0.0})
    model = sf.read_model(log, "a", terminal=["failed"])
    assert model.terminals == ["failed"]
    assert least_cost(model).status == "unverified"
    unnoticed = 1 - 0.05 ** (1 / 200)
    assert least_cost(model, ranges=UNIT).value >= unnoticed / (1 - 0.9 * (1 - unnoticed))
    paying = sf.read_model(log.with_columns(cost=1.0), "a", terminal=["failed"])
    problem = sf.Problem(maximize="cost", discount=0.9, uncertainty="confidence:0.95")
    assert sf.solve(paying, problem).value <= 1 / (1 - 0.9 * (1 - unnoticed))


def test_confidence_needs_counts():
    with pytest.raises(sf.InputError, match="no counts"):
        least_cost(sf.Model.from_arrays([[[1.0]]], {"cost": [1]}, 0))


@pytest.mark.parametrize("keep_support", [False, True])
def test_more_data_and_a_lower_level_give_a_better_value(keep_support):
    def value(scale, level):
        rows = [("a", "go", "a", 4 * scale, 0.2), ("a", "go", "a", 4 * scale, 0.6)]
        model = counted([*rows, ("a", "go", "end", 2 * scale, 0.4)])
        return least_cost(model, level, keep_support, UNIT).value

    values = np.array([[value(10**k, x) for x in (0.999, 0.95, 0.5)] for k in (1, 2, 4, 7)])
    assert (np.diff(values, axis=0) < 0).all()
    assert (np.diff(values, axis=1) < 0).all()
    assert 0 < values[-1, -1] - 0.4 / (1 - 0.9 * 0.8) < 0.005


def test_break_even_shares_the_risk_as_evaluate_does():
    """A signal that is limited from both sides takes two shares, whichever limit is asked about."""
    model = counted([("a", "go", "end", 120, 1.0), ("a", "go", "end", 80, 0.0)])
    limits = ["cost <= 0.73", "cost >= 0.47"]
    own = sf.Confidence(0.9, keep_support=True)
    problem = sf.Problem(
        minimize="cost", constraints=limits, discount=0.9, uncertainty=own, ranges=UNIT
    )
    for index, each in enumerate(sf.break_even({"a": "go"}, model, problem)):
        for level, holds in ((each.radius - 1e-4, True), (each.radius + 1e-4, False)):
            nearby = problem.under(sf.Confidence(level, keep_support=True))
            assert sf.evaluate({"a": "go"}, model, nearby).constraints[index].holds == holds
