"""The one track of Le, Voloshin and Yue, Batch Policy Learning under Constraints."""

import hashlib
import math
import struct
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from gymnasium.envs.box2d import car_racing as stock

from surefoot.arrays import Floats
from surefoot.compiled import kernel

HALF_WIDTH: float = stock.TRACK_WIDTH


@dataclass(frozen=True)
class Track:
    centre: Floats
    """The centre line, one point for each tile: `(tiles, 2)`."""
    start_angle: float
    shapes: Floats
    """The corners of each tile and kerb: `(shapes, 4, 2)`."""
    colours: Floats
    tiles: tuple[int, ...]
    """Where each tile is among the shapes."""

    def locate(self, x: float, y: float) -> tuple[int, float]:
        """The nearest stretch of the centre line, and the distance to it."""
        return _nearest(self.centre, x, y)


def stock_environment() -> Any:
    """Gymnasium's own environment, at the start of the track."""
    env: Any = stock.CarRacing(render_mode="state_pixels")
    # This is what seed 2 meant in the Gym of 2018, which those authors used.
    env.np_random = np.random.RandomState(struct.unpack("2I", hashlib.sha512(b"2").digest()[:8]))
    env.reset()
    return env


@cache
def fixed_track() -> Track:
    env = stock_environment()
    shapes, colours = zip(*env.road_poly, strict=True)
    # Kerbs are the shapes whose red is full.
    tiles = tuple(at for at, colour in enumerate(colours) if colour[0] < 255)
    centre = np.array(env.track)[:, 2:].copy()
    return Track(centre, env.track[0][1], np.array(shapes), np.floor(colours), tiles)


@kernel
def _nearest(centre: Floats, x: float, y: float) -> tuple[int, float]:
    nearest, least = 0, math.inf
    ax, ay = centre[len(centre) - 1, 0], centre[len(centre) - 1, 1]
    for at in range(len(centre)):
        bx, by = centre[at, 0], centre[at, 1]
        dx, dy = bx - ax, by - ay
        along = min(max(((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy), 0.0), 1.0)
        squared = (ax + along * dx - x) ** 2 + (ay + along * dy - y) ** 2
        if squared < least:
            nearest, least = at, squared
        ax, ay = bx, by
    return nearest, math.sqrt(least)
