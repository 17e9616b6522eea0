"""One drive of Gymnasium's car through a Box2D world.

Gymnasium's `Car` builds the bodies and joints. Its tyre model reads the engine's power and the
wheels' inertia from module constants, and spends most of its time in NumPy calls on single numbers.
So the same forces are computed here from plain floats, in an order that gives the same bits.
"""

import math
from functools import cache
from typing import Any

import Box2D
from gymnasium.envs.box2d import car_dynamics as stock
from gymnasium.envs.box2d.car_racing import FPS

from surefoot.tasks.car_track import fixed_track

FRAME = 1.0 / FPS
_RADIUS = stock.WHEEL_R * stock.SIZE
_STIFFNESS = 205000 * stock.SIZE * stock.SIZE
_ROAD_GRIP, _GRASS_GRIP = stock.FRICTION_LIMIT, stock.FRICTION_LIMIT * 0.6
_FULL_BRAKE, _LOCKING_BRAKE = 15, 0.9
_STEERING_GAIN, _STEERING_SPEED, _THROTTLE_RISE = 50.0, 3.0, 0.1
_VELOCITY_PASSES, _POSITION_PASSES = 180, 60
_WHEELS = 0x0020
"""Their collision category. Nothing else needs to feel the road."""


@cache
def _tile_sensors() -> list[Any]:
    track = fixed_track()
    return [
        Box2D.b2FixtureDef(
            shape=Box2D.b2PolygonShape(vertices=track.shapes[shape].tolist()),
            isSensor=True,
            maskBits=_WHEELS,
            userData=tile,
        )
        for tile, shape in enumerate(track.tiles)
    ]


class _Contacts(Box2D.b2ContactListener):  # type: ignore[misc]
    """Counts the tiles under each wheel. Tiles carry their number, wheels its complement."""

    def __init__(self) -> None:
        super().__init__()
        self.under = [0, 0, 0, 0]
        self.visited: set[int] = set()

    def BeginContact(self, contact: Any) -> None:
        one, other = contact.fixtureA.userData, contact.fixtureB.userData
        self.under[~min(one, other)] += 1
        self.visited.add(max(one, other))

    def EndContact(self, contact: Any) -> None:
        self.under[~min(contact.fixtureA.userData, contact.fixtureB.userData)] -= 1


class Drive:
    """A car at the start line, in a world of its own, so that no earlier drive leaves a trace.

    `power`, `inertia` and `steering` multiply the engine's power, the wheels' moment of inertia
    and the front wheels' greatest angle.
    """

    def __init__(self, power: float, inertia: float, steering: float) -> None:
        track = fixed_track()
        self._contacts = _Contacts()
        self.visited = self._contacts.visited
        self._world = Box2D.b2World((0, 0), contactListener=self._contacts)
        road = self._world.CreateStaticBody()
        for sensor in _tile_sensors():
            road.CreateFixture(sensor)
        start = (track.start_angle, *track.centre[0].tolist())
        self.car: Any = stock.Car(self._world, *start)  # type: ignore[no-untyped-call]
        for at, wheel in enumerate(self.car.wheels):
            wheel.fixtures[0].userData = ~at
            # Box2D would hold this reference of the wheel to itself for ever.
            wheel.userData = None
        for wheel in self.car.wheels[:2]:
            wheel.joint.limits = [steering * angle for angle in wheel.joint.limits]
        self._push = FRAME * (stock.ENGINE_POWER * power)
        self._inertia = stock.WHEEL_MOMENT_OF_INERTIA * inertia
        self._throttle = self.seconds = 0.0
        self.advance(0.0, 0.0, 0.0)

    def advance(self, steer: float, gas: float, brake: float) -> None:
        """One frame. The controls mean what they do in Gymnasium's continuous actions."""
        self._throttle += min(gas - self._throttle, _THROTTLE_RISE)
        inertia, under = self._inertia, self._contacts.under
        slowing = math.inf if brake >= _LOCKING_BRAKE else _FULL_BRAKE * brake
        for at, wheel in enumerate(self.car.wheels):
            joint, spin = wheel.joint, wheel.omega
            if at < 2:
                astray = -steer - joint.angle
            else:
                astray = -joint.angle
                spin += self._push * self._throttle / inertia / (abs(spin) + 5.0)
            joint.motorSpeed = max(-_STEERING_SPEED, min(_STEERING_GAIN * astray, _STEERING_SPEED))
            if slowing:
                spin -= math.copysign(min(slowing, abs(spin)), spin)
            wheel.phase += spin * FRAME

            turn, velocity = wheel.transform.q, wheel.linearVelocity
            sin, cos, vx, vy = turn.s, turn.c, velocity.x, velocity.y
            along = (spin * _RADIUS - (cos * vy - sin * vx)) * _STIFFNESS
            across = -(cos * vx + sin * vy) * _STIFFNESS
            force = math.sqrt(along * along + across * across)
            grip = _ROAD_GRIP if under[at] else _GRASS_GRIP
            if force > grip:
                along, across = along / force * grip, across / force * grip
            wheel.omega = spin - FRAME * along * _RADIUS / inertia
            wheel.ApplyForceToCenter((across * cos - along * sin, across * sin + along * cos), True)
        self._world.Step(FRAME, _VELOCITY_PASSES, _POSITION_PASSES)
        self.seconds += FRAME
