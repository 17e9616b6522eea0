"""An environment that ignores the seed of `reset` repeats one draw, which proves nothing."""

import gymnasium as gym
import numpy as np
import pytest

import surefoot as sf


class CoinEnv(gym.Env):
    """One step that costs 1 with probability 0.5. `seed_generator` returns its generator."""

    observation_space = action_space = gym.spaces.Discrete(1)
    max_episode_steps = 1

    def __init__(self, seed_generator, draws_in_reset):
        self.seed_generator, self.draws_in_reset = seed_generator, draws_in_reset

    def reset(self, *, seed=None, options=None):
        self.generator = self.seed_generator(self, seed)
        self.draw = self.generator.random() if self.draws_in_reset else None
        return 0, {}

    def step(self, action):
        draw = self.draw if self.draws_in_reset else self.generator.random()
        return 0, 0.0, True, False, {"cost": float(draw < 0.5)}


def seed_with_argument(env, seed):
    gym.Env.reset(env, seed=seed)
    env.layout_generator = np.random.default_rng(7)
    return env.np_random


def seed_with_constant(env, seed):
    return seed_with_argument(env, 42)


def seed_second_generator_with_constant(env, seed):
    seed_with_argument(env, seed)
    return env.layout_generator


@pytest.mark.parametrize(
    ("seed_generator", "draws_in_reset", "expected_status"),
    [
        (seed_with_argument, False, "feasible"),
        (seed_with_argument, True, "feasible"),
        (seed_with_constant, False, "unverified"),
        (seed_with_constant, True, "unverified"),
        (seed_second_generator_with_constant, False, "unverified"),
    ],
)
def test_constant_seed_establishes_no_constraint(seed_generator, draws_in_reset, expected_status):
    problem = sf.Problem(
        maximize="reward", constraints=["cost <= 0.8"], discount=1, ranges={"cost": (0, 1)}
    )
    result = sf.evaluate(
        {0: 0}, lambda: CoinEnv(seed_generator, draws_in_reset), problem, episodes=256
    )
    assert result.status == expected_status
