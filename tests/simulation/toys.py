"""Environments whose values have closed forms."""

import gymnasium as gym
import numpy as np

import surefoot as sf
from benchmarks.calibration_tasks import ConstantRule


class Coin(gym.Env):
    """Action 1 earns 1, and costs `size` with probability `risk`. Each step ends with `ending`."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Box(0, np.inf, (1,), np.float64)

    def __init__(self, risk=0.5, ending=0.2, size=1.0, ranged=True):
        self.risk, self.ending, self.size = risk, ending, size
        if ranged:
            self.signal_ranges = {"reward": (0, 1), "cost": (0, size)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.clock = np.zeros(1)
        return self.clock, {}

    def step(self, action):
        self.clock += 1  # in place, as careless environments do
        luck, end = self.np_random.random(2)
        cost = self.size * (action == 1 and luck < self.risk)
        return self.clock, float(action), bool(end < self.ending), False, {"cost": cost}


def limited(steps, **options):
    return lambda: gym.wrappers.TimeLimit(Coin(**options), steps)


def make_problem(limit, discount=1, ranges=None):
    constraints = [f"cost <= {limit}"]
    return sf.Problem(maximize="reward", constraints=constraints, discount=discount, ranges=ranges)


def evaluate_limit(env, limit, episodes=70, **problem_options):
    """The result of always taking action 0."""
    problem = make_problem(limit, **problem_options)
    return sf.evaluate(ConstantRule(), env, problem, episodes=episodes)


def bold(observation):
    return 1
