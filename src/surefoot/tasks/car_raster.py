"""Grey polygons on a small square canvas, with exact antialiasing.

Every edge adds its signed area to a layer, and running sums down the columns then give how much of
each pixel is covered. Shapes that abut share a layer, so that no seam shows. A layer has two
planes, cover and cover times grey, each with two spare rows.
"""

import math

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Floats
from surefoot.compiled import outlined

SIDE = 96
Singles = NDArray[np.float32]
View = tuple[float, float, float, float, float, float]
"""An affine map: `(a, b, c, d, e, f)` gives column `ax + by + c` and row `dx + ey + f`. It flips
the plane, as rows run downwards."""


@outlined
def _add_edge(layer: Singles, view: View, ends: tuple[float, ...], grey: float) -> None:
    a, b, c, d, e, f = view
    x0, y0 = a * ends[0] + b * ends[1] + c, d * ends[0] + e * ends[1] + f
    x1, y1 = a * ends[2] + b * ends[3] + c, d * ends[2] + e * ends[3] + f
    sign = -1.0
    if x0 > x1:
        x0, y0, x1, y1, sign = x1, y1, x0, y0, 1.0
    left, right = max(x0, 0.0), min(x1, SIDE)
    if left >= right:
        return
    slope = (y1 - y0) / (x1 - x0)
    for column in range(int(left), math.ceil(right)):
        start, end = max(left, column), min(right, column + 1)
        one, other = y0 + (start - x0) * slope, y0 + (end - x0) * slope
        top = min(one, other)
        bottom = max(one, other, top + 1e-7)
        width = sign * (end - start) / (bottom - top)
        if top < 0:
            above = width * (min(bottom, 0.0) - top)
            layer[0, 0, column] += above
            layer[1, 0, column] += grey * above
        for row in range(int(max(top, 0.0)), math.ceil(min(bottom, SIDE))):
            upper, lower = max(top, row), min(bottom, row + 1)
            whole = width * (lower - upper)
            spilt = whole * (0.5 * (upper + lower) - row)
            layer[0, row, column] += whole - spilt
            layer[1, row, column] += grey * (whole - spilt)
            layer[0, row + 1, column] += spilt
            layer[1, row + 1, column] += grey * spilt


@outlined
def add_polygon(layer: Singles, view: View, corners: Floats, spread: float, grey: float) -> None:
    """`corners` run anticlockwise. Each is `(x, y, dx, dy)`, and moves by `spread·(dx, dy)`."""
    for at in range(len(corners)):
        one, other = corners[at - 1], corners[at]
        x0, y0 = one[0] + spread * one[2], one[1] + spread * one[3]
        x1, y1 = other[0] + spread * other[2], other[1] + spread * other[3]
        _add_edge(layer, view, (x0, y0, x1, y1), grey)


@outlined
def add_box(layer: Singles, view: View, box: tuple[float, ...], spread: float, grey: float) -> None:
    """`box` is the lowest x and y, then the highest."""
    left, low, right, high = box[0] - spread, box[1] - spread, box[2] + spread, box[3] + spread
    _add_edge(layer, view, (left, low, right, low), grey)
    _add_edge(layer, view, (right, low, right, high), grey)
    _add_edge(layer, view, (right, high, left, high), grey)
    _add_edge(layer, view, (left, high, left, low), grey)


@outlined
def paint(layer: Singles, canvas: Singles, top: int, bottom: int) -> None:
    """Lay the layer over these rows of the canvas, and wipe it. No shape may reach above `top`."""
    whole, nothing = np.float32(1), np.float32(0)
    for row in range(top, bottom):
        covers, greys, line = layer[0, row], layer[1, row], canvas[row]
        next_covers, next_greys = layer[0, row + 1], layer[1, row + 1]
        for column in range(SIDE):
            next_covers[column] += covers[column]
        for column in range(SIDE):
            next_greys[column] += greys[column]
        for column in range(SIDE):
            cover = covers[column]
            # Where shapes overlap, the cover passes 1 and their greys are averaged.
            bare = max(whole - cover, nothing)
            line[column] = bare * line[column] + greys[column] / max(cover, whole)
    for plane in range(2):
        for row in range(top, SIDE + 2):
            for column in range(SIDE):
                layer[plane, row, column] = 0
