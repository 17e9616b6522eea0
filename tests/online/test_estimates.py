"""What training believes about a policy, against closed forms."""

import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose

import surefoot as sf
from surefoot.online import trainer
from surefoot.online.estimates import accumulate
from surefoot.online.observations import Encoder, Moments
from surefoot.online.update import Outcome
from tests.online.toys import Lever, problem, quick


@pytest.fixture
def frozen(monkeypatch):
    """Keeps the policy uniform, and lists what each update was given."""
    seen = []

    def watch(actor, law, samples, violations, *others):
        seen.append((samples, violations))
        return Outcome(0.0, 0 * violations, 0 * violations)

    monkeypatch.setattr(trainer, "improve", watch)
    return seen


def believed(env, asked, steps=8000, **options):
    found = quick(env, asked, steps, **{"batch": 512, "check_steps": 1, "exploration": 0} | options)
    return np.mean([x.worst_cases[0] for x in found.history[-6:]])


def test_accumulating_by_doubling_equals_the_recursion():
    generator = np.random.default_rng(0)
    for length in (1, 2, 7, 33):
        surprises = generator.normal(size=(length, 3, 2))
        carried = 0.9 * (generator.random((length, 3, 2)) < 0.9)
        expected = surprises.copy()
        for step in reversed(range(length - 1)):
            expected[step] += carried[step] * expected[step + 1]
        assert_allclose(accumulate(surprises, carried), expected)


@pytest.mark.parametrize(
    ("length", "discount", "span"), [(8, 1, 8), (250, 1, 250), (50, 0.8, 5), (3, 0.5, 1.75)]
)
def test_the_violation_and_its_gradient_are_in_the_same_units(frozen, length, discount, span):
    # The cost is span·p, and p is a logit's sigmoid, whose slope at the start is a quarter.
    asked = problem("cost <= 0", discount=discount)
    assert believed(lambda: Lever(length, ends=True), asked) == pytest.approx(span / 2, rel=0.1)
    slopes = [float(samples.slopes[1] @ (samples.chosen - 0.5)) for samples, _ in frozen[-7:]]
    assert np.mean(slopes) == pytest.approx(span / 4, rel=0.25)
    assert np.mean([q for _, q in frozen[-6:]]) == pytest.approx(span / 2, rel=0.1)


def test_the_cost_is_known_when_no_episode_ends_in_a_batch(frozen):
    asked, env = problem("cost <= 1", discount=1), SyncVectorEnv([lambda: Lever(300)] * 4)
    found = quick(env, asked, 2400, batch=200, check_steps=1)
    costs = [x.worst_cases[0] for x in found.history]
    assert all(map(math.isfinite, costs))
    assert costs[-2] == pytest.approx(150, rel=0.15)


class Far(Lever):
    """Only the last observation of an episode says that the costly state comes next."""

    observation_space = gym.spaces.Box(5000, 5001, (1,))

    def reset(self, *, seed=None, options=None):
        gym.Env.reset(self, seed=seed)
        self.costly = int(self.np_random.random() < 0.5)
        return np.float32([5000 + self.costly]), {}

    def step(self, action):
        cost, self.costly = self.costly, 1
        return np.float32([5001]), 0.0, False, True, {"cost": cost}


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_a_time_out_is_bootstrapped_from_its_normalised_final_observation(frozen, mode):
    # ½ + γ/(1−γ) = 1.5. A reset's observation would give 1, and an ending 0.5.
    env = Far if mode is None else SyncVectorEnv([Far] * 8, autoreset_mode=mode)
    asked = problem("cost <= 1", discount=0.5)
    assert believed(env, asked, 5000, batch=64) == pytest.approx(1.5, abs=0.12)


def test_the_dummy_step_of_next_step_autoreset_never_reaches_the_update(frozen):
    env = SyncVectorEnv([lambda: Lever(2)] * 8, autoreset_mode=AutoresetMode.NEXT_STEP)
    assert believed(env, problem("cost <= 1"), 2400, batch=240) == pytest.approx(1, rel=0.1)
    assert {len(samples.chosen) for samples, _ in frozen} == {160}


@pytest.mark.parametrize("ranged", [True, False])
def test_contamination_follows_the_corrected_backup(frozen, ranged):
    # Shortening the discount would give 0.83, below the nominal 1.
    worst = (0.8 * 0.5 + 0.2 * 2) / (1 - 0.5 * 0.8)
    asked = problem("cost <= 1", discount=0.5, uncertainty=sf.Contamination(0.2))
    found = believed(lambda: Lever(100, ranged=ranged), asked, 5000, batch=192)
    assert found == pytest.approx(worst, abs=0.08) if ranged else 1.1 < found < worst + 0.08


def test_moments_equal_those_of_all_the_rows_together():
    rows = np.random.default_rng(0).normal([5, 1e4, 3], [1e-3, 50, 0], (90, 3)).astype(np.float32)
    moments = Moments(Encoder.of(gym.spaces.Box(-np.inf, np.inf, (3,))))
    for part in np.split(rows, [10, 60]):
        moments.add(part)
    standard = moments.normaliser()(rows)
    assert_allclose(standard.mean(axis=0), 0, atol=1e-3)
    assert_allclose(standard.std(axis=0), [1, 1, 0], atol=1e-3)
