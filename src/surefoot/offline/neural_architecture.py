"""A network from raw observations to features: its description, and building it."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from surefoot.errors import InputError
from surefoot.networks import torch
from surefoot.networks.custom import Factory, build_custom
from surefoot.networks.layers import ImageTrunk, mlp
from surefoot.offline.log import Log
from surefoot.offline.regressor import Array

_SAMPLE_ENTRIES = 1 << 22
_MOST_LEVELS = 1_024
# Entries further than this many spreads from the centre grow only logarithmically.
_KNEE = 3.0


class Standardiser(torch.nn.Module):
    """Centres and scales a vector's entries, or all of an image's pixels alike.

    A lone whole number may be the label of a state, so it also gets an indicator for each level.
    """

    centre: torch.Tensor
    spread: torch.Tensor
    levels: torch.Tensor

    def __init__(self, shape: tuple[int, ...], levels: int) -> None:
        super().__init__()
        entries = shape if len(shape) == 1 else ()
        self.register_buffer("centre", torch.zeros(entries))
        self.register_buffer("spread", torch.ones(entries))
        self.register_buffer("levels", torch.zeros(levels))

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        scaled = (observations - self.centre).div_(self.spread)
        if observations.ndim > 2:
            return scaled
        bulk = scaled.clamp(-_KNEE, _KNEE)
        scaled = bulk + (scaled - bulk).abs_().clamp_(max=1e30).log1p_().copysign_(bulk)
        if not len(self.levels):
            return scaled
        return torch.cat([scaled, (observations == self.levels) * _KNEE], dim=1)


class Unscaled(torch.nn.Module):
    """Leaves the numbers as they were logged."""

    def forward(self, observations: torch.Tensor) -> torch.Tensor:
        return observations.to(torch.float32, copy=True)


@dataclass(frozen=True)
class Architecture:
    """Everything but the weights."""

    form: str
    """ "mlp", "own", or one of `ImageTrunk`'s layouts."""
    widths: tuple[int, ...]
    """Of the dense layers. The last is the number of features."""
    shape: tuple[int, ...] = ()
    levels: int = 0
    standardise: bool = True
    factory: Factory | None = field(default=None, compare=False)

    @property
    def features(self) -> int:
        return self.widths[-1]

    def build(self) -> torch.nn.Sequential:
        """Two stages, with random weights: what prepares the inputs, and what is trained."""
        if self.form not in ("mlp", "own"):
            trunk = ImageTrunk(self.shape, self.features, self.form)
            return torch.nn.Sequential(torch.nn.Identity(), trunk)
        first = Standardiser(self.shape, self.levels) if self.standardise else Unscaled()
        shape = (1 + self.levels,) if self.levels else self.shape
        if self.form == "mlp":
            layers = mlp(math.prod(shape), self.widths[:-1], self.features)
            return torch.nn.Sequential(
                first, torch.nn.Sequential(torch.nn.Flatten(), *layers, torch.nn.ReLU())
            )
        if self.factory is None:
            raise InputError(
                "This policy was learned with your own network, whose code is not saved. Give its "
                "factory again: sf.load(run, network=factory)."
            )
        return torch.nn.Sequential(first, build_custom(self.factory, shape, self.features))

    def suited(self, log: Log, observations: Array) -> tuple[Architecture, dict[str, Array]]:
        """The architecture for these observations of a log, and its standardising buffers."""
        shape = log.observation_shape
        if self.form not in ("mlp", "own") and not log.encoding.is_image:
            raise InputError(
                f"A CNN needs images, and an observation in the log is {log.encoding}. "
                f"Use regressor='mlp'."
            )
        if not self.standardise:
            return replace(self, shape=shape), {}
        most = max(64, _SAMPLE_ENTRIES // math.prod(shape))
        # A regular stride could fall in step with episodes of one length.
        sample = log.observe(np.sort(np.random.default_rng(0).permutation(observations)[:most]))
        centre, spread = _centre_and_spread(sample)
        levels = np.unique(sample) if log.encoding.whole and shape == (1,) else np.zeros(0)
        levels = levels[: len(levels) * (len(levels) <= _MOST_LEVELS)]
        buffers = {"centre": centre, "spread": spread, "levels": levels}
        return replace(self, shape=shape, levels=len(levels)), buffers

    def start(self, buffers: dict[str, Array]) -> torch.nn.Sequential:
        """A new network, which standardises its inputs by the buffers from `suited`."""
        body = self.build()
        holder = body[0] if self.form in ("mlp", "own") else body[1]
        for name, buffer in holder.named_buffers(recurse=False):
            buffer.copy_(torch.as_tensor(buffers[name]))
        return body

    def to_json(self) -> dict[str, Any]:
        spec = asdict(replace(self, factory=None))
        return {name: value for name, value in spec.items() if name != "factory"}

    @classmethod
    def from_json(cls, spec: dict[str, Any], factory: Factory | None) -> Architecture:
        widths, shape = tuple(spec["widths"]), tuple(spec["shape"])
        return cls(spec["form"], widths, shape, spec["levels"], spec["standardise"], factory)


def _centre_and_spread(sample: Array) -> tuple[Array, Array]:
    """A vector's are taken without its tails, lest a few wild readings flatten the rest."""
    if sample.ndim > 2:
        return np.array(sample.mean(dtype=float)), np.array(sample.std(dtype=float) or 1.0)
    sample = sample.astype(float)
    bulk = sample.clip(*np.quantile(sample, [0.01, 0.99], axis=0, method="nearest"))
    spread = np.where(np.ptp(bulk, axis=0) > 0, bulk.std(axis=0), np.ptp(sample, axis=0) / _KNEE)
    return bulk.mean(axis=0), np.where(spread.astype(np.float32) > 0, spread, 1.0)
