"""The driver's view in grey: drawn directly at 96×96, or by Gymnasium.

Gymnasium paints 1000×800 pixels and averages them down. The same picture comes from the exact area
of each small pixel that each shape covers.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import pygame
from gymnasium.envs.box2d import car_dynamics as body
from gymnasium.envs.box2d import car_racing as stock
from numpy.typing import NDArray

from surefoot.arrays import Floats
from surefoot.compiled import kernel, outlined
from surefoot.tasks.car_physics import Drive
from surefoot.tasks.car_raster import SIDE, Singles, View, add_box, add_polygon, paint
from surefoot.tasks.car_track import fixed_track, stock_environment

Pixels = NDArray[np.uint8]

_DASHBOARD = 84
_ACROSS, _DOWN = SIDE / stock.WINDOW_W, SIDE / stock.WINDOW_H
_FIELD, _PATCH = stock.PLAYFIELD, stock.GRASS_DIM
_LUMA = np.array([0.299, 0.587, 0.114])
_BLEED = 0.5
"""Gymnasium's polygons include their outlines, so they spread by this many big pixels."""


def _shade(colours: Any) -> Floats:
    """Pygame's averaging rounds down along each axis, which darkens every channel by 2."""
    return np.asarray(np.maximum(np.subtract(colours, 2), 0) @ _LUMA)


_GRASS, _LIGHT_GRASS, _ROAD, _HULL, _TREAD = _shade(
    [(102, 204, 102), (102, 230, 102), (102, 102, 102), (204, 0, 0), body.WHEEL_WHITE]
).tolist()
# Speed, four wheel speeds, steering angle and yaw rate, in big pixels.
_GAUGE_PLACES = np.array([125.0, 175, 200, 225, 250, 500, 750])
_GAUGE_SCALES = np.array([0.4, 0.2, 0.2, 0.2, 0.2, -250, -20])
_GAUGE_GREYS = _shade(
    [(255, 255, 255), *[(0, 0, 255)] * 2, *[(51, 0, 255)] * 2, (0, 255, 0), (255, 0, 0)]
)
_HULL_PARTS = (body.HULL_POLY1, body.HULL_POLY2, body.HULL_POLY3, body.HULL_POLY4)
_CAR_TOP, _CAR_BOTTOM, _TREAD_ANGLE, _LONGEST_SHAPE = 66, 78, 1.2, 16.0
_WHEEL_PLACES = np.array(body.WHEELPOS) * body.SIZE
_WHEEL_WIDTH, _WHEEL_LENGTH = body.WHEEL_W * body.SIZE, body.WHEEL_R * body.SIZE


def to_grey(colours: Pixels) -> Pixels:
    return np.asarray(np.rint(colours @ _LUMA), dtype=np.uint8)


class StockCamera:
    """Gymnasium's own drawing of our drive."""

    def __init__(self) -> None:
        self._env = stock_environment()
        self._fresh = [tile.color.copy() for tile in self._env.road]

    def draw(self, drive: Drive, score: float, out: Pixels) -> None:
        env = self._env
        env.car, env.t, env.reward = drive.car, drive.seconds, score
        for at, tile in enumerate(env.road):
            tile.color[:] = env.road_color if at in drive.visited else self._fresh[at]
        out[:] = to_grey(env.render())


class FastCamera:
    def __init__(self) -> None:
        track = fixed_track()
        self._tiles, self._fresh = np.array(track.tiles), _shade(track.colours)
        # Neighbours abut along the road, so only the sides spread.
        sideways = track.shapes - track.shapes[:, [1, 0, 3, 2]]
        sideways /= np.linalg.norm(sideways, axis=2, keepdims=True)
        self._shapes, self._hull = _outlines(track.shapes, sideways), _hull()
        self._greys = self._fresh.copy()
        self._visited: set[int] = set()
        self._layer = np.zeros((2, SIDE + 2, SIDE), np.float32)
        self._canvas = np.zeros((SIDE, SIDE), np.float32)

    def draw(self, drive: Drive, score: float, out: Pixels) -> None:
        for tile in drive.visited ^ self._visited:
            at = self._tiles[tile]
            self._greys[at] = _ROAD if tile in drive.visited else self._fresh[at]
        self._visited = drive.visited.copy()
        hull, wheels = drive.car.hull, drive.car.wheels
        place, seconds = hull.position, min(drive.seconds, 1.0)
        # The camera closes in during the first second.
        zoom = stock.SCALE * (0.1 * (1 - seconds) + stock.ZOOM * seconds)
        readings = (
            hull.linearVelocity.length,
            *[wheel.omega for wheel in wheels],
            wheels[0].joint.angle,
            hull.angularVelocity,
        )
        layer, canvas = self._layer, self._canvas
        _draw_ground(layer, canvas, (place.x, place.y, hull.angle, zoom), self._shapes, self._greys)
        phases = tuple([wheel.phase for wheel in wheels])
        _draw_car(layer, canvas, zoom, self._hull, readings[5], phases)
        _draw_gauges(layer, canvas, readings, out)
        out[_DASHBOARD:, :12] = _score(f"{score:04.0f}")


def _outlines(shapes: Floats, outwards: Floats) -> Floats:
    """Each corner beside the way that it spreads, with every polygon running anticlockwise."""
    x, y = shapes[..., 0], shapes[..., 1]
    area = (x * np.roll(y, -1, axis=1) - y * np.roll(x, -1, axis=1)).sum(axis=1)
    both = np.concatenate([shapes, outwards], axis=2)
    return np.where(area[:, None, None] > 0, both, both[:, ::-1])


def _hull() -> Floats:
    most = max(map(len, _HULL_PARTS))
    parts = np.array([part + part[-1:] * (most - len(part)) for part in _HULL_PARTS]) * body.SIZE
    return _outlines(parts, np.sign(parts - parts.mean(axis=1, keepdims=True)))


@lru_cache(maxsize=2048)
def _score(text: str) -> Pixels:
    """The corner of the dashboard that shows the score. It is exactly 12 small pixels square."""
    pygame.font.init()
    digits = pygame.font.Font(pygame.font.get_default_font(), 42).render(
        text, True, "white", "black"
    )
    corner = pygame.Surface((125, 100))
    corner.blit(digits, digits.get_rect(center=(60, 50)))
    small = pygame.transform.smoothscale(corner, (12, 12))
    return to_grey(pygame.surfarray.array3d(small)).T.copy()


@outlined
def _view(x: float, y: float, angle: float, zoom: float) -> View:
    """The camera that sits at this place and looks along this angle."""
    cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
    a, b, d, e = _ACROSS * cos, _ACROSS * sin, _DOWN * sin, -_DOWN * cos
    return a, b, SIDE / 2 - a * x - b * y, d, e, SIDE * 0.75 - d * x - e * y


@outlined
def _in_sight(view: View, x: float, y: float, reach: float) -> bool:
    a, b, c, d, e, f = view
    column, row = a * x + b * y + c, d * x + e * y + f
    return -reach < column < SIDE + reach and -reach < row < _DASHBOARD + reach


@kernel
def _draw_ground(
    layer: Singles, canvas: Singles, pose: tuple[float, ...], shapes: Floats, greys: Floats
) -> None:
    view, spread = _view(pose[0], pose[1], pose[2], pose[3]), _BLEED / pose[3]
    pixels_per_unit = pose[3] * _DOWN
    for row in range(SIDE):
        for column in range(SIDE):
            canvas[row, column] = 0
    add_box(layer, view, (-_FIELD, -_FIELD, _FIELD, _FIELD), spread, _GRASS)
    paint(layer, canvas, 0, _DASHBOARD)
    for east in range(-20, 20, 2):
        for north in range(-20, 20, 2):
            x, y = east * _PATCH, north * _PATCH
            if _in_sight(view, x + _PATCH / 2, y + _PATCH / 2, _PATCH * pixels_per_unit):
                add_box(layer, view, (x, y, x + _PATCH, y + _PATCH), spread, _LIGHT_GRASS)
    paint(layer, canvas, 0, _DASHBOARD)
    for at in range(len(shapes)):
        if _in_sight(view, shapes[at, 0, 0], shapes[at, 0, 1], _LONGEST_SHAPE * pixels_per_unit):
            add_polygon(layer, view, shapes[at], spread, greys[at])
    paint(layer, canvas, 0, _DASHBOARD)


@kernel
def _draw_car(
    layer: Singles,
    canvas: Singles,
    zoom: float,
    hull: Floats,
    steering: float,
    phases: tuple[float, ...],
) -> None:
    spread = _BLEED / zoom
    for treads in (False, True):
        for wheel in range(4):
            angle = steering if wheel < 2 else 0.0
            x, y = _WHEEL_PLACES[wheel, 0], _WHEEL_PLACES[wheel, 1]
            cos, sin = math.cos(angle), math.sin(angle)
            view = _view(-cos * x - sin * y, sin * x - cos * y, -angle, zoom)
            one, other = -1.0, 1.0
            if treads:
                # A pale stripe goes round the tyre, and is hidden while its sine is positive.
                first, last = phases[wheel], phases[wheel] + _TREAD_ANGLE
                if math.sin(first) > 0 and math.sin(last) > 0:
                    continue
                one = 1.0 if math.sin(first) > 0 else math.cos(first)
                other = 1.0 if math.sin(last) > 0 else math.cos(last)
                one = math.copysign(one, math.cos(first))
                other = math.copysign(other, math.cos(last))
            back, front = min(one, other) * _WHEEL_LENGTH, max(one, other) * _WHEEL_LENGTH
            box = (-_WHEEL_WIDTH, back, _WHEEL_WIDTH, front)
            add_box(layer, view, box, spread, _TREAD if treads else 0.0)
        paint(layer, canvas, _CAR_TOP, _CAR_BOTTOM)
    for part in range(len(hull)):
        add_polygon(layer, _view(0.0, 0.0, 0.0, zoom), hull[part], spread, _HULL)
    paint(layer, canvas, _CAR_TOP, _CAR_BOTTOM)


@kernel
def _draw_gauges(layer: Singles, canvas: Singles, readings: tuple[float, ...], out: Pixels) -> None:
    """Gymnasium's bars snap to its big pixels, and include both ends."""
    view = (_ACROSS, 0.0, 0.0, 0.0, -_DOWN, float(SIDE))
    for at in range(len(readings)):
        if abs(readings[at]) > 1e-4:
            x, length = _GAUGE_PLACES[at], _GAUGE_SCALES[at] * readings[at]
            if at < 5:
                end = float(math.ceil(length))
                box = (x, 19 + min(end, 0.0), x + 26, 20 + max(end, 0.0))
            else:
                end = float(math.floor(length))
                box = (x + min(end, 0.0), 39.0, x + 1 + max(end, 0.0), 80.0)
            add_box(layer, view, box, 0.0, _GAUGE_GREYS[at])
    paint(layer, canvas, 0, SIDE)
    for row in range(SIDE):
        for column in range(SIDE):
            out[row, column] = np.uint8(np.int32(canvas[row, column] + np.float32(0.5)))
