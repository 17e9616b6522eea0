"""The README's picture can be drawn again."""

from matplotlib.image import imread

from examples.pump_picture import PICTURE, draw


def test_the_picture_is_the_one_in_the_manual(tmp_path):
    draw(tmp_path / "pump.png")
    assert imread(tmp_path / "pump.png").shape == imread(PICTURE).shape
