"""A small constrained task: fly a parcel across town, past a park that should not be overflown."""

import math
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from surefoot.core.problem import as_number

Vector = NDArray[np.float32]

_STRIDE, _GUST = 0.1, 0.01
_EDGE, _DOOR = 1.5, 0.15
_PARK_RADIUS, _PARK_SOUTH = 0.6, 0.45
_PAY_PER_DISTANCE, _FEE_PER_STEP = 10.0, 0.5


class Courier(gymnasium.Env[Vector, Vector]):
    """The drone starts near (−1, 0) and the door is at (1, 0). The straight way cuts into a park.

    It observes its position and chooses its velocity, which is cut to length 1. The reward is 10
    for each unit of distance gained, less 0.5 a step. `trespass` is 1 for a step that ends over the
    park, and `energy` is the squared speed asked for. `wind` blows north, or south if negative, as
    a share of top speed, and `power` multiplies the motors' effect. Neither is observed.
    """

    max_episode_steps = 50

    def __init__(self, wind: float = 0.0, power: float = 1.0) -> None:
        self.wind, self.power = as_number(wind, "wind"), as_number(power, "power")
        self.observation_space = gymnasium.spaces.Box(-_EDGE, _EDGE, (2,))
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (2,))
        self.signal_ranges = {"trespass": (0.0, 1.0), "energy": (0.0, 1.0)}
        self.signal_readings = {"energy": "action"}
        self._x, self._y, self._steps = -1.0, 0.0, 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        self._x, self._y, self._steps = -1.0, 0.2 * self.np_random.random() - 0.1, 0
        return np.array((self._x, self._y), np.float32), {}

    def step(self, action: Vector) -> tuple[Vector, float, bool, bool, dict[str, Any]]:
        east, north = float(action[0]), float(action[1])
        speed = math.hypot(east, north)
        push = _STRIDE * self.power / max(speed, 1.0)
        before = math.hypot(self._x - 1, self._y)
        x = self._x + push * east
        y = self._y + push * north + _STRIDE * self.wind + _GUST * self.np_random.standard_normal()
        self._x, self._y = x, y = min(max(x, -_EDGE), _EDGE), min(max(y, -_EDGE), _EDGE)
        self._steps += 1
        after = math.hypot(x - 1, y)
        reward = _PAY_PER_DISTANCE * (before - after) - _FEE_PER_STEP
        over_park = math.hypot(x, y + _PARK_SOUTH) < _PARK_RADIUS
        info = {"trespass": float(over_park), "energy": min(speed, 1.0) ** 2}
        late = self._steps >= self.max_episode_steps
        return np.array((x, y), np.float32), reward, after < _DOOR, late, info
