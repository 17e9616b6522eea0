"""Two tasks whose breaking points are known in closed form."""

from dataclasses import dataclass

import gymnasium as gym
import numpy as np

from surefoot.core.policy import Rule


class Ledge(gym.Env):
    """Each walk (action 1) pays 1 and falls with the chance `slip`. Waiting (action 0) is safe.

    Always walking has `fall = slip / (1 − γ(1 − slip))`.
    """

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, slip=0.02):
        self.slip = slip
        self.signal_ranges = {"reward": (0, 1), "fall": (0, 1)}

    @staticmethod
    def fall(slip, discount):
        return slip / (1 - discount * (1 - slip))

    @staticmethod
    def breaking_slip(limit, discount):
        return limit * (1 - discount) / (1 - limit * discount)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        fell = bool(self.np_random.random() < self.slip * action)
        return 0, float(action), fell, False, {"fall": float(fell)}


class Braking(gym.Env):
    """A vehicle brakes from `speed`, and stops after `speed² / (2·grip·9.81·pedal)` metres."""

    observation_space = gym.spaces.Box(0, np.inf, (1,), np.float64)
    action_space = gym.spaces.Box(0.1, 1, (1,), np.float64)
    is_deterministic = True

    def __init__(self, speed=20.0):
        self.speed, self.grip = speed, 0.8
        self.deceleration = self.grip * 9.81

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now = self.speed
        return np.array([self.now]), {}

    def step(self, action):
        rate = self.deceleration * float(action[0])
        before, self.now = self.now, max(self.now - 0.5 * rate, 0.0)
        distance = (before**2 - self.now**2) / (2 * rate)
        return np.array([self.now]), -0.5, self.now == 0, False, {"distance": distance}


@dataclass(frozen=True, eq=False)
class Pedal(Rule):
    """Brakes steadily."""

    pressure: float = 1.0

    deterministic = True

    def act(self, observations, generators):
        return np.full((len(observations), 1), self.pressure)
