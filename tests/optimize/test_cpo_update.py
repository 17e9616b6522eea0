import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose

from surefoot.errors import InputError
from surefoot.optimize.cpo_update import cpo_update
from surefoot.optimize.policy_family import TabularSoftmax
from surefoot.optimize.sample_batch import SampleBatch, shape_costs

FAMILY = TabularSoftmax(states=2, actions=3)
COIN = TabularSoftmax(states=1, actions=2)


class DirectCoin:
    """The parameter is the chance of action 1, and action 2 is never taken."""

    def log_probabilities(self, parameters, states):
        logs = [np.log(1 - parameters[0]), np.log(parameters[0]), -np.inf]
        return np.tile(logs, (len(states), 1))

    def scores(self, parameters, states):
        return np.tile([[-1 / (1 - parameters[0])], [1 / parameters[0]], [0]], (len(states), 1, 1))

    def contains(self, parameters):
        return 0 < parameters[0] < 1


def random_batch(seed):
    rng = np.random.default_rng(seed)
    batch = SampleBatch(
        rng.integers(2, size=40),
        rng.integers(3, size=40),
        rng.normal(size=40),
        discount=0.9,
        cost_advantages=rng.normal(size=(40, 2)),
        baseline_costs=[1, 2],
        weights=rng.random(40),
    )
    return rng.normal(size=FAMILY.size), batch


def by_definition(start, parameters, batch):
    """The reward surrogate, each cost estimate and the KL divergence, row by row."""
    laws = [np.exp(np.c_[np.zeros(2), np.reshape(x, (2, 2))]) for x in (start, parameters)]
    old, new = (law[batch.states] / law[batch.states].sum(axis=1, keepdims=True) for law in laws)
    change = batch.weights * ((new / old)[np.arange(len(old)), batch.actions] - 1)
    costs = batch.baseline_costs + change @ batch.cost_advantages / (1 - batch.discount)
    kl = batch.weights @ (new * np.log(new / old)).sum(axis=1)
    return np.array([change @ batch.reward_advantages, *costs, kl])


def coin_batch(**changes):
    """Action 1 earns more and costs more."""
    arguments = {
        "states": [0, 0],
        "actions": [0, 1],
        "reward_advantages": [-0.5, 0.5],
        "discount": 0.5,
        "cost_advantages": [-0.5, 0.5],
        "baseline_costs": 1,
    }
    return SampleBatch(**arguments | changes)


@pytest.mark.parametrize("seed", range(4))
def test_the_local_program_matches_finite_differences(seed):
    start, batch = random_batch(seed)
    update = cpo_update(FAMILY, start, batch, [1.5, 1.75])
    moves = 1e-4 * np.eye(FAMILY.size)

    def at(move):
        return by_definition(start, start + move, batch)

    slopes = np.array([at(a) - at(-a) for a in moves]).T / 2e-4
    bends = [[at(a + b) - at(a - b) - at(b - a) + at(-a - b) for a in moves] for b in moves]
    assert_allclose(update.gradient, slopes[0], atol=1e-7)
    assert_allclose(update.cost_gradients, slopes[1:3], atol=1e-7)
    assert_allclose(update.curvature, np.array(bends)[..., -1] / 4e-8, atol=1e-7)
    assert_allclose(update.violations, [-0.5, 0.25])


def test_the_first_candidate_that_passes_is_taken():
    outcomes = set()
    for seed in range(80):
        start, batch = random_batch(seed)
        limits = batch.baseline_costs + [0.02, 1.0][seed % 2]
        update = cpo_update(
            FAMILY, start, batch, limits, radius=0.1, backtrack_factor=0.7, max_backtracks=3
        )
        candidates = [start + 0.7**j * update.proposal.step for j in range(4)]
        values = [by_definition(start, candidate, batch) for candidate in candidates]
        passing = [j for j, value in enumerate(values) if (value[1:] <= [*limits, 0.1]).all()]
        assert update.backtracks == min(passing, default=None)
        assert update.accepted == bool(passing)
        outcomes.add(update.backtracks)
        if passing:
            assert_allclose(update.parameters, candidates[passing[0]])
            assert_allclose([update.reward_surrogate, *update.costs, update.kl], values[passing[0]])
    assert outcomes == {0, 1, 2, 3, None}


def test_candidates_outside_the_domain_are_skipped():
    # H = 4, so the step is √(2·2/4) = 1, and 0.5 + 0.6ʲ first falls below 1 at j = 2.
    update = cpo_update(DirectCoin(), [0.5], coin_batch(), 9, radius=2, backtrack_factor=0.6)
    assert update.backtracks == 2
    assert_allclose(update.parameters, [0.86])
    assert update.kl == pytest.approx(0.86 * np.log(0.86 / 0.5) + 0.14 * np.log(0.14 / 0.5))


def test_a_recovery_step_must_reach_the_limit():
    update = cpo_update(COIN, [0], coin_batch(), 0.1)
    assert update.proposal.case == "recovery"
    assert update.parameters is None


def test_a_recovery_step_that_reaches_the_limit_is_accepted():
    class BentCoin(DirectCoin):
        def log_probabilities(self, parameters, states):
            return super().log_probabilities(parameters**1.2, states)

        def scores(self, parameters, states):
            return super().scores(parameters**1.2, states) * 1.2 * parameters**0.2

    # The cost is 1 − π(1), from π(1) = 0.1. Its linear model can fall by √(2δ·0.1·0.9) = 0.03,
    # which is not enough, but π(1) is convex in the parameter and so gains a little more.
    batch = coin_batch(cost_advantages=[0, -1], weights=[0.9, 0.1], baseline_costs=0.9, discount=0)
    update = cpo_update(BentCoin(), [0.1 ** (1 / 1.2)], batch, 0.8699, radius=0.005)
    assert (update.proposal.case, update.backtracks) == ("recovery", 0)
    assert_allclose(update.costs, 1 - update.parameters**1.2)


def test_a_state_that_the_batch_misses_gives_no_step():
    update = cpo_update(TabularSoftmax(2, 2), [0, 0], coin_batch(), 2)
    assert (update.parameters, update.proposal.case) == (None, "not_positive_definite")


def test_a_cost_that_no_action_changes_cannot_be_recovered():
    for logit in np.linspace(-2, 2, 21):
        batch = coin_batch(cost_advantages=[0.3, 0.3], weights=COIN.probabilities([logit])[0])
        assert cpo_update(COIN, [logit], batch, 0.5).proposal.case == "zero_recovery_gradient"


def test_without_costs_the_step_is_the_natural_gradient():
    update = cpo_update(COIN, [0], SampleBatch([0, 0], [0, 1], [0, 1], discount=0.9), radius=0.02)
    assert_allclose(update.parameters, [np.sqrt(2 * 0.02 / 0.25)])


def test_repeated_updates_reach_the_constrained_optimum():
    # Action 1 earns 1 and costs 1, so a limit of 1.4 at γ = 0.5 allows it 70% of the time.
    parameters = np.array([-2.0])
    for _ in range(40):
        law = COIN.probabilities(parameters)[0]
        advantages = np.array([0, 1]) - law[1]
        batch = coin_batch(
            reward_advantages=advantages,
            cost_advantages=advantages,
            baseline_costs=2 * law[1],
            weights=law,
        )
        update = cpo_update(COIN, parameters, batch, 1.4)
        parameters = update.parameters if update.accepted else parameters
        assert COIN.probabilities(parameters)[0, 1] <= 0.7 + 1e-12
    assert COIN.probabilities(parameters)[0, 1] == pytest.approx(0.7)


@pytest.mark.parametrize("shaping", [0.0, 0.5])
def test_episodes_give_the_true_cost_and_its_gradient(shaping):
    # All eight three-step episodes of a fair coin. Action 1 costs 1 + Δ, so that
    # J = (1 + Δ)·π(1)·(1 + γ + γ²), and π(1) has slope 1/4 in its logit.
    actions = np.ravel(list(itertools.product([0, 1], repeat=3)))
    costs = shape_costs(actions, shaping * actions, bounds=0.5)
    batch = SampleBatch.from_episodes(
        np.zeros(24), actions, actions, costs=costs, lengths=[3] * 8, discount=0.9
    )
    total = (1 + shaping) * (1 + 0.9 + 0.81)
    assert_allclose(batch.baseline_costs, [total / 2])
    assert_allclose(cpo_update(COIN, [0], batch, 9).cost_gradients, [[total / 4]])


def test_episodes_of_unequal_length_do_not_run_together():
    batch = SampleBatch.from_episodes(
        [0, 0, 0], [0, 1, 0], [0, 0, 0], costs=[1, 2, 4], lengths=[1, 2], discount=0.5
    )
    assert_allclose(batch.weights, [0.4, 0.4, 0.2])
    assert_allclose(batch.baseline_costs, [(1 + (2 + 0.5 * 4)) / 2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: coin_batch(weights=[1, -1]), "weights must be non-negative"),
        (lambda: coin_batch(discount=1), "discount is 1"),
        (lambda: coin_batch(states=[0]), "states has shape"),
        (lambda: coin_batch(actions=[0, 0.5]), "actions holds 0.5"),
        (lambda: coin_batch(baseline_costs=[1, 2]), "baseline_costs has shape"),
        (lambda: coin_batch(reward_advantages=[0, np.nan]), r"reward_advantages\[1\] is nan"),
        (lambda: coin_batch(cost_advantages=[[1], [1, 2]]), "cost_advantages must be"),
        (lambda: cpo_update(COIN, [0], coin_batch()), "limits has shape"),
        (lambda: cpo_update(COIN, [0, 0], coin_batch(), 1), "parameters has shape"),
        (lambda: cpo_update(COIN, [0], coin_batch(states=[0, 1]), 1), "states holds 1"),
        (lambda: cpo_update(COIN, [0], coin_batch(actions=[0, 2]), 1), "actions holds 2"),
        (lambda: cpo_update(COIN, [0], coin_batch(), 1, backtrack_factor=1), "backtrack_factor"),
        (lambda: cpo_update(COIN, [0], coin_batch(), 1, max_backtracks=-1), "max_backtracks"),
        (lambda: cpo_update(DirectCoin(), [2], coin_batch(), 1), "outside the family's domain"),
        (lambda: cpo_update(DirectCoin(), [0.5], coin_batch(actions=[0, 2]), 1), "never takes"),
        (lambda: SampleBatch.from_episodes([0], [0], [0], lengths=[2], discount=0), "lengths"),
        (lambda: shape_costs([1, 1], [0, -0.1], 1), "shaping is -0.1 at row 1"),
        (lambda: shape_costs([[1, 1]], [[0, 2]], [3, 1]), "shaping is 2 at row 0 for cost 1"),
        (lambda: TabularSoftmax(3, 1), "actions must be a whole number, 2 or more"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
