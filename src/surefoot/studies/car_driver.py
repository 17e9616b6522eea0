"""The driver who makes the Car Racing log: pure pursuit, in a style that keeps changing.

The driver reads the simulator's true state. The learner sees only the pixels that were logged.
"""

import math
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from surefoot.simulation.declarations import ALL_DECLARATIONS
from surefoot.tasks.car_pixels import Pixels
from surefoot.tasks.car_racing import ACTIONS, CarRacing
from surefoot.tasks.car_track import HALF_WIDTH

_CHANGE_OF_STYLE = 0.04
"""The chance at each decision. Changes show the log how to get from one lane to another."""
_LAST_LANE, _EXCURSION, _EXCURSIONS = 1.2, 3.0, 0.15
"""Beyond the last lane no wheel touches the road. A few styles leave it on purpose."""


@dataclass(frozen=True)
class Style:
    lane: float = 0.0
    """Where to drive, in half-widths to the right of the centre line."""
    speed: float = 60.0
    braking: float = 0.0
    """The chance of braking when there is no need."""
    noise: float = 0.0
    """The chance that each control is set at random."""

    @classmethod
    def drawn(cls, generator: np.random.Generator) -> Style:
        widest = _EXCURSION if generator.random() < _EXCURSIONS else _LAST_LANE
        return cls(
            lane=generator.uniform(-widest, widest),
            speed=generator.uniform(45.0, 85.0),
            braking=0.5 * generator.random() ** 2,
            noise=0.4 * generator.random() ** 2,
        )


def pursue(task: CarRacing, style: Style, generator: np.random.Generator) -> int:
    """Steer for a point in the lane some way ahead, and slow down for bends."""
    hull, centre = task.drive.car.hull, task.track.centre
    (x, y), speed = hull.position, hull.linearVelocity.length
    nearest = task.track.locate(x, y)[0]

    def stretch(ahead: int) -> tuple[complex, complex]:
        at = (nearest + ahead) % len(centre)
        end = complex(*centre[at])
        way = end - complex(*centre[at - 1])
        return end, way / abs(way)

    end, way = stretch(2 + int(speed / 15))
    target = end - 1j * way * style.lane * HALF_WIDTH
    bearing = (target - complex(x, y)) / (1j * complex(math.cos(hull.angle), math.sin(hull.angle)))
    wheels = task.drive.car.wheels[0].joint.angle
    turn = math.atan2(bearing.imag, bearing.real) - wheels * 0.5
    bend = abs(stretch(4 + int(speed / 8))[1] - stretch(0)[1])
    wanted = style.speed / (1 + 0.4 * bend)

    steer = -1.0 if turn > 0.06 else 1.0 if turn < -0.06 else 0.0
    # Power on the rear wheels of a turning car spins it.
    gas = speed < wanted and (speed < 25 or abs(hull.angularVelocity) < 1.0)
    brake = speed > wanted + 3 or generator.random() < style.braking
    chosen, random = (steer, float(gas), 0.2 * brake), ACTIONS[generator.integers(len(ACTIONS))]
    slips = generator.random(3) < style.noise
    return ACTIONS.index(tuple(np.where(slips, random, chosen)))


class Driven(gym.Wrapper[Pixels, int, Pixels, int]):
    """The task with the driver in it. Each episode's seed decides how it is driven."""

    _preserved_declarations = ALL_DECLARATIONS

    def __init__(self, decisions: int) -> None:
        self._task = CarRacing()
        super().__init__(gym.wrappers.TimeLimit(self._task, decisions))

    def reset(self, **given: Any) -> tuple[Pixels, dict[str, Any]]:
        start = super().reset(**given)
        self._style = Style.drawn(self.np_random)
        return start

    def advice(self, observation: Pixels) -> int:
        if self.np_random.random() < _CHANGE_OF_STYLE:
            self._style = Style.drawn(self.np_random)
        return pursue(self._task, self._style, self.np_random)
