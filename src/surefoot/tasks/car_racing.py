"""The Car Racing task of Zhang et al., Distributionally Robust Constrained Reinforcement Learning
under Strong Duality (Appendix E), with the conventions of Le, Voloshin and Yue."""

import itertools
import math
from numbers import Real
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from surefoot.errors import InputError, needing, unknown

with needing("car"):
    # Gymnasium would turn a missing one into an error of its own.
    import Box2D  # noqa: F401
    import pygame  # noqa: F401

from surefoot.tasks.car_physics import Drive
from surefoot.tasks.car_pixels import FastCamera, Pixels, StockCamera
from surefoot.tasks.car_raster import SIDE
from surefoot.tasks.car_track import HALF_WIDTH, fixed_track

ACTIONS = tuple(itertools.product((-1.0, 0.0, 1.0), (0.0, 1.0), (0.0, 0.2)))
"""Steer (left is negative), gas and brake."""
SHIFTS = ("power", "inertia", "brake", "steering")
STACK, SKIP = 3, 3
_CAMERAS: dict[str, type[FastCamera | StockCamera]] = {"fast": FastCamera, "stock": StockCamera}
_LAP, _FRAME_COST, _LAP_SHARE = 1000.0, 0.1, 0.95
_PATIENCE, _MOST_FRAMES = 13, 1000
_MOST_EDGE, _MOST_TILES = 10.0, 14


class CarRacing(gym.Env[Pixels, int]):
    """Drive a fixed track from the last three grey frames, deciding every third frame.

    The signals are `reward` (1000/280 a new tile, less 0.1 a frame), `brake` (1 for a braking
    action) and `edge` (the distance from the centre line before the action, in half-widths of the
    road, up to 10). An episode ends at 95% of the tiles, or fails after 13 decisions in a row
    without a new tile. That comes before the car can leave the field. It is cut off at 1000 frames.

    `power`, `inertia`, `brake` and `steering` multiply the engine's power, the wheels' inertia, the
    braking and the steering joints' limit. They are attributes too, and are read at each reset.
    `pixels="stock"` has Gymnasium draw the frames.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["rgb_array"], "render_fps": 50 // SKIP}  # type: ignore[misc]
    signal_readings: ClassVar = {"brake": "action", "edge": "action"}
    is_deterministic = True

    def __init__(
        self,
        power: float = 1.0,
        inertia: float = 1.0,
        brake: float = 1.0,
        steering: float = 1.0,
        pixels: str = "fast",
        render_mode: str | None = None,
    ) -> None:
        if pixels not in _CAMERAS:
            raise unknown("pixels", pixels, _CAMERAS, "Car Racing")
        self.power, self.inertia, self.brake, self.steering = power, inertia, brake, steering
        self._check_shifts()
        self.render_mode = render_mode
        self.track, self._camera = fixed_track(), _CAMERAS[pixels]()
        self._tile_reward = _LAP / len(self.track.tiles)
        self.signal_ranges = {
            "reward": (-_FRAME_COST * SKIP, _MOST_TILES * self._tile_reward),
            "brake": (0.0, 1.0),
            "edge": (0.0, _MOST_EDGE),
        }
        self.observation_space = gym.spaces.Box(0, 255, (STACK, SIDE, SIDE), np.uint8)
        self.action_space = gym.spaces.Discrete(len(ACTIONS))  # type: ignore[assignment]

    def _check_shifts(self) -> None:
        for name in SHIFTS:
            factor = getattr(self, name)
            zero_allowed = name != "inertia"
            if not (isinstance(factor, Real) and math.isfinite(factor)) or (
                float(factor) < 0 or (factor == 0 and not zero_allowed)
            ):
                least = "0 or more" if zero_allowed else "above 0"
                raise InputError(f"Car Racing: {name} is a factor, {least}, not {factor!r}.")

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Pixels, dict[str, Any]]:
        super().reset(seed=seed)
        self._check_shifts()
        self.drive = Drive(float(self.power), float(self.inertia), float(self.steering))
        self._braking = float(self.brake)
        self.decisions = self._paid = self._idle = 0
        self._frames = np.empty((STACK, SIDE, SIDE), np.uint8)
        self._look(self._frames[-1])
        self._frames[:-1] = self._frames[-1]
        return self._frames.copy(), {}

    def step(self, action: int) -> tuple[Pixels, float, bool, bool, dict[str, Any]]:
        if np.ndim(action) or action not in range(len(ACTIONS)):
            raise InputError(f"Car Racing: an action is a number from 0 to 11, not {action!r}.")
        steer, gas, brake = ACTIONS[int(action)]
        drive, place = self.drive, self.drive.car.hull.position
        edge = min(self.track.locate(place.x, place.y)[1] / HALF_WIDTH, _MOST_EDGE)
        for _ in range(SKIP):
            drive.advance(steer, gas, brake * self._braking)
        self.decisions += 1
        # As in Gymnasium, the tiles under the car at the start are paid with the first step.
        tiles, self._paid = len(drive.visited) - self._paid, len(drive.visited)
        self._idle = 0 if tiles else self._idle + 1
        self._frames[:-1] = self._frames[1:]
        self._look(self._frames[-1])
        finished = self._paid >= _LAP_SHARE * len(self.track.tiles)
        return (
            self._frames.copy(),
            tiles * self._tile_reward - _FRAME_COST * SKIP,
            finished or self._idle >= _PATIENCE,
            self.decisions * SKIP >= _MOST_FRAMES,
            {"brake": float(brake > 0), "edge": edge, "lap_finished": finished},
        )

    def render(self) -> Any:
        """The newest frame."""
        return None if self.render_mode is None else np.repeat(self._frames[-1, ..., None], 3, 2)

    def _look(self, out: Pixels) -> None:
        score = len(self.drive.visited) * self._tile_reward - _FRAME_COST * SKIP * self.decisions
        self._camera.draw(self.drive, score, out)
