"""The rasteriser, against counting points."""

import numpy as np
import pytest
from matplotlib.path import Path

from surefoot.tasks.car_raster import SIDE, add_box, add_polygon, paint

FLIP = (1.0, 0.0, 0.0, 0.0, -1.0, float(SIDE))


def blank():
    return np.zeros((2, SIDE + 2, SIDE), np.float32), np.zeros((SIDE, SIDE), np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_a_pixel_gets_the_share_of_it_that_is_covered(seed):
    generator, (layer, canvas) = np.random.default_rng(seed), blank()
    angles = np.linspace(0, 2 * np.pi, 7, endpoint=False) + generator.random()
    # Some corners lie off the canvas.
    corners = SIDE / 2 + generator.uniform(20, 80, (7, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    add_polygon(layer, FLIP, np.c_[corners, 0 * corners], 0.0, 100.0)
    paint(layer, canvas, 0, SIDE)

    fine = (np.arange(8 * SIDE) + 0.5) / 8
    points = np.stack(np.meshgrid(fine, SIDE - fine), axis=-1).reshape(-1, 2)
    counted = Path(corners).contains_points(points).reshape(SIDE, 8, SIDE, 8).mean(axis=(1, 3))
    assert np.abs(canvas - 100 * counted).max() < 100 / 8
    assert not layer.any()


def test_shapes_that_abut_show_no_seam():
    layer, canvas = blank()
    canvas[:] = 255
    add_box(layer, FLIP, (0.0, 0.0, 10.25, 96.0), 0.0, 40.0)
    add_box(layer, FLIP, (10.25, 0.0, 20.5, 96.0), 0.0, 80.0)
    paint(layer, canvas, 0, SIDE)
    assert canvas[50, [9, 10, 11, 20, 21]] == pytest.approx([40, 70, 80, 167.5, 255])
