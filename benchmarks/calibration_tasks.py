"""Environments with a known expected cost, on which a careless bound makes false claims."""

import gymnasium as gym
import numpy as np

from surefoot.core.policy import Rule


class ConstantRule(Rule):
    deterministic = True

    def act(self, observations, generators):
        return [0] * len(observations)


class FaultEnv(gym.Env):
    """One step, which costs `size` with probability `probability` or under action 1."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    max_episode_steps = 1

    def __init__(self, probability=0.2, size=1.0, has_range=True):
        self.probability, self.size = probability, size
        if has_range:
            self.signal_ranges = {"cost": (0, size)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        is_fault = action == 1 or self.draw_uniform() < self.probability
        # The int 0 beside a float is what a vector environment casts wrongly.
        return 0, 1.0, True, False, {"cost": self.size if is_fault else 0}

    def draw_uniform(self):
        return self.np_random.random()


class ConstructorSeededEnv(FaultEnv):
    """Every copy draws the same sequence, whatever the seed of `reset`."""

    def __init__(self, constructor_seed, **options):
        super().__init__(**options)
        self.generators = {"fault": np.random.default_rng(constructor_seed)}

    def draw_uniform(self):
        return self.generators["fault"].random()


class ResetSeededEnv(ConstructorSeededEnv):
    """The correction of `ConstructorSeededEnv`."""

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.generators["fault"] = self.np_random
        return start


class GlobalGeneratorEnv(FaultEnv):
    def draw_uniform(self):
        return np.random.random()  # noqa: NPY002


class CalendarEnv(FaultEnv):
    """Each reset advances the observed day. The last fifth of 100 days has the faults."""

    observation_space = gym.spaces.Discrete(100)
    day = -1

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day = self.choose_day()
        return self.day, {}

    def choose_day(self):
        return (self.day + 1) % 100

    def draw_uniform(self):
        return (99 - self.day) / 100


class RandomDayEnv(CalendarEnv):
    """The correction of `CalendarEnv`."""

    def choose_day(self):
        return int(self.np_random.integers(100))


class DeterministicEnv(FaultEnv):
    is_deterministic = True

    def draw_uniform(self):
        return 1.0


class ActuatorFault(gym.ActionWrapper):
    """Replaces the action by 1 with probability `probability`."""

    def __init__(self, env, probability):
        super().__init__(env)
        self.probability = probability

    def action(self, action):
        return 1 if self.np_random.random() < self.probability else action


class Penalty(gym.Wrapper):
    """Adds `size` to the cost with probability `probability`, outside the inner range."""

    def __init__(self, env, probability, size, has_declarations=False):
        super().__init__(env)
        self.probability, self.size = probability, size
        if has_declarations:
            self.signal_ranges, self.max_episode_steps = {"cost": (0, 1 + size)}, 1

    def step(self, action):
        *outcome, info = self.env.step(action)
        penalty = self.size * (self.np_random.random() < self.probability)
        return *outcome, {"cost": info["cost"] + penalty}
