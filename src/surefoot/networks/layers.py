"""The built-in networks: a perceptron for vectors, and convolutional trunks for images."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from surefoot.errors import InputError, unknown

LAYOUTS = ("strided", "pooled")

# The strided trunk first cuts an image into about this many patches a side.
_PATCHES = 12
_SMALLEST_POOLED = 28


def mlp(
    inputs: int, hidden: Sequence[int], outputs: int, activation: type[nn.Module] = nn.ReLU
) -> nn.Sequential:
    """Linear layers with an activation between each two, and none at the end."""
    layers: list[nn.Module] = []
    for before, after in pairwise([inputs, *hidden, outputs]):
        layers += [nn.Linear(before, after), activation()]
    return nn.Sequential(*layers[:-1])


def image_layout(shape: Sequence[int]) -> tuple[int, int, int, bool]:
    """An image's channels, height and width, and whether its last axis holds channels.

    The shapes are (H, W), (C, H, W), (H, W, C), and stacks of frames (F, C, H, W) or (F, H, W, C).
    Of the two axes that could hold channels, the shorter does.
    """
    if not 2 <= len(shape) <= 4:
        raise InputError(
            f"A convolutional network needs images, with 2 to 4 axes. The observations have the "
            f"shape {tuple(shape)}. For vectors use an MLP."
        )
    last = len(shape) > 2 and shape[-1] < shape[-3]
    height, width = shape[-3:-1] if last else shape[-2:]
    return math.prod(shape) // (height * width), height, width, last


class ImageTrunk(nn.Module):
    """Images, as bytes or floats, to `features` rectified numbers each.

    "pooled" is the network of Le, Voloshin and Yue, "Batch Policy Learning under Constraints".
    "strided" takes any size and is several times faster. Pixels are standardised by the buffers
    `centre` and `spread`, which suit 0 to 255 until they are overwritten.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, shape: Sequence[int], features: int = 256, layout: str = "strided") -> None:
        super().__init__()
        if layout not in LAYOUTS:
            raise unknown("layout", layout, LAYOUTS)
        channels, height, width, self._channels_last = image_layout(shape)
        self._image = (channels, height, width)
        self.register_buffer("centre", torch.tensor(128.0))
        self.register_buffer("spread", torch.tensor(64.0))
        convolutions = (_strided if layout == "strided" else _pooled)(channels, height, width)
        with torch.no_grad():
            size = convolutions(torch.zeros(1, *self._image)).numel()
        self.convolutions = convolutions
        self.dense = nn.Sequential(nn.Linear(size, features), nn.ReLU())

    def forward(self, images: Tensor) -> Tensor:
        if self._channels_last:
            images = images.movedim(-1, -3)
        pixels = images.reshape(-1, *self._image).to(self.centre.dtype, copy=True)
        maps = self.convolutions(pixels.sub_(self.centre).div_(self.spread))
        return cast(Tensor, self.dense(maps.flatten(1)))


def _strided(channels: int, height: int, width: int) -> nn.Sequential:
    tall, wide = (max(1, round(side / _PATCHES)) for side in (height, width))
    # Padding keeps the last rows and columns, where games draw their gauges.
    padding = (math.ceil(-height % tall / 2), math.ceil(-width % wide / 2))
    return nn.Sequential(
        nn.Conv2d(channels, 16, (tall, wide), stride=(tall, wide), padding=padding),
        nn.ReLU(inplace=True),
        nn.Conv2d(16, 32, 3, stride=2, padding=1),
        nn.ReLU(inplace=True),
    )


def _pooled(channels: int, height: int, width: int) -> nn.Sequential:
    if min(height, width) < _SMALLEST_POOLED:
        raise InputError(
            f"The 'pooled' layout needs images of at least {_SMALLEST_POOLED} pixels a side, and "
            f"these are {height} by {width}. The 'strided' layout takes any size."
        )
    return nn.Sequential(
        nn.Conv2d(channels, 8, 7, stride=3),
        nn.MaxPool2d(2),
        nn.ReLU(inplace=True),
        nn.Conv2d(8, 16, 3),
        nn.MaxPool2d(2),
        nn.ReLU(inplace=True),
    )
