"""Environments whose values have closed forms, and a short way to train on them."""

import gymnasium as gym
import numpy as np

import surefoot as sf


class Lever(gym.Env):
    """Pulling pays 1 and costs `price`. The episode is cut, or ends, after `length` steps."""

    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Discrete(1)

    def __init__(self, length=5, price=1.0, ends=False, ranged=True):
        self.max_episode_steps, self.price, self.ends = length, price, ends
        if ranged:
            self.signal_ranges = {"reward": (0, 1), "cost": (0, price)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.observe(), {}

    def observe(self):
        return 0

    def step(self, action):
        self.time += 1
        over = self.time >= self.max_episode_steps
        info = {"cost": self.price * float(action)}
        return self.observe(), float(action), over and self.ends, over and not self.ends, info


class Dial(Lever):
    """Two actions with odd bounds, which should follow an observation that is far from zero."""

    action_space = gym.spaces.Box(np.float32([2, -0.1]), np.float32([6, 0.0]))
    observation_space = gym.spaces.Box(999, 1001, (1,), np.float64)

    def __init__(self):
        super().__init__(ranged=False)

    def observe(self):
        self.target = self.np_random.uniform(-1, 1)
        return np.array([1000 + self.target])

    def step(self, action):
        assert self.action_space.contains(action)
        reward = -abs(action[0] - 4 - self.target) + action[1]
        observation, _, *flags, _ = super().step(0)
        return observation, reward, *flags, {"cost": 0.0}


def problem(*limits, discount=1, **more):
    return sf.Problem(maximize="reward", constraints=limits, discount=discount, **more)


def quick(env, asked, steps=3000, **options):
    usual = {"batch": min(192, steps // 2), "hidden": 16, "check_steps": 2000, "workers": 1}
    return sf.train(env, asked, steps, **usual | options)


def pulls(solution):
    """The chance that the policy pulls the lever."""
    chances = [rule.probabilities(0).get(1, 0.0) for rule in solution.policy.components]
    return float(solution.policy.weights @ chances)


def curve(solution):
    return [(x.steps, x.value, x.worst_cases, x.prices) for x in solution.history]
