"""Feature maps for vectors, and the table that keeps a log's features between fits."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary, proxy

import numpy as np

from surefoot.arrays import Integers
from surefoot.errors import InputError
from surefoot.offline.clustering import closeness, k_means
from surefoot.offline.kernels import bumps
from surefoot.offline.log import Log
from surefoot.offline.regressor import Array, FeatureMap, Saved
from surefoot.offline.saving import nest, part

_SAMPLE = 20_000
_SHRUNK = 10
"""Images are compared at about this many pixels a side."""
_CACHED_ROWS = 512
"""The bumps of so many rows stay in the processor's cache between passes."""
_FARTHEST = 30.0
"""Standardised entries are clipped here, so that a wild one cannot overflow."""


def chunks(log: Log, count: int) -> Iterator[slice]:
    """Slices of `count` observations, small enough to work on at once."""
    size = 512 if log.encoding.is_image else 4096
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


def some_rows(log: Log, count: int = _SAMPLE) -> Integers:
    """A fixed sample of the rows, in order."""
    return np.sort(np.random.default_rng(0).choice(len(log), min(count, len(log)), replace=False))


def mapped(function: Callable[[Array], Array], log: Log, observations: Integers) -> Array:
    """A function of stored observations."""
    parts = [function(log.observe(observations[chunk])) for chunk in chunks(log, len(observations))]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _flat(observations: Array) -> Array:
    if observations.ndim == 2:
        return observations
    count, channels, height, width = observations.shape
    tall, wide = max(height // _SHRUNK, 1), max(width // _SHRUNK, 1)
    cropped = observations[:, :, : height - height % tall, : width - width % wide]
    blocks = cropped.reshape(count, channels, height // tall, tall, width // wide, wide)
    return np.asarray(blocks.sum(axis=3, dtype=np.float32).sum(axis=4).reshape(count, -1))


@dataclass(frozen=True, eq=False, repr=False)
class Standardised(FeatureMap):
    """Vectors at mean 0 and variance 1 in each entry. Images are shrunk, and share one scale."""

    kind: ClassVar[str] = "standardised"
    mean: Array
    scale: Array

    @classmethod
    def of(cls, log: Log) -> Self:
        points = mapped(_flat, log, log.at[some_rows(log)]).astype(np.float64)
        scale = points.std(axis=0)
        if log.encoding.is_image:
            scale[:] = scale.max()
        scale = np.where(scale > 1e-30, scale, 1.0)
        return cls(points.mean(axis=0).astype(np.float32), scale.astype(np.float32))

    def __call__(self, observations: Array) -> Array:
        points = (_flat(observations) - self.mean) / self.scale
        return np.asarray(np.minimum(np.maximum(points, -_FARTHEST), _FARTHEST))

    def saved(self) -> Saved:
        return {}, {"mean": self.mean, "scale": self.scale}

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        return cls(arrays["mean"], arrays["scale"])


@dataclass(frozen=True, eq=False, repr=False)
class Radial(FeatureMap):
    """Gaussian bumps on k-means centres, scaled to sum to 1, and the standardised entries."""

    kind: ClassVar[str] = "radial"
    inputs: FeatureMap
    centres: Array
    sharpness: Array
    """One over each bump's variance."""

    @classmethod
    def of(cls, log: Log, count: int = 256, width: float = 0.7) -> Self:
        """`width` is a bump's standard deviation, as a share of the gap to the centres near it."""
        inputs = Standardised.of(log)
        points = mapped(inputs, log, log.at[some_rows(log)])
        centres = k_means(points, min(count, max(len(log) // (25 * len(log.action_labels)), 4)))
        apart = np.square(centres).sum(axis=1)[:, None] - 2 * closeness(centres, centres)
        near = np.sort(apart, axis=1)[:, 1:4]
        gaps = near.mean(axis=1).clip(1e-4) if near.size else np.ones(1)
        return cls(inputs, centres, (1 / (width**2 * gaps)).astype(np.float32))

    def __call__(self, observations: Array) -> Array:
        points = np.ascontiguousarray(self.inputs(observations), np.float32)
        features = np.empty((len(points), len(self.centres) + points.shape[1]), np.float32)
        offsets = 0.5 * np.einsum("ij,ij->i", self.centres, self.centres)
        for first in range(0, len(points), _CACHED_ROWS):
            own = points[first : first + _CACHED_ROWS]
            bumps(own @ self.centres.T, own, offsets, self.sharpness, features[first:])
        return features

    def saved(self) -> Saved:
        return nest({}, {"centres": self.centres, "sharpness": self.sharpness}, inputs=self.inputs)

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        return cls(part("inputs", spec, arrays, network), arrays["centres"], arrays["sharpness"])


@dataclass(frozen=True, eq=False, repr=False)
class OwnFeatures(FeatureMap):
    """The user's function of a batch of observations. Code is never saved, so `load` needs it."""

    kind: ClassVar[str] = "own-features"
    function: Callable[[Array], Any] | None

    def __call__(self, observations: Array) -> Array:
        if self.function is None:
            raise InputError(
                "This policy was learned on your own features. Give the same function again: "
                "load(folder, network=features)."
            )
        features = np.asarray(self.function(observations), np.float32)
        if features.ndim != 2 or len(features) != len(observations):
            raise InputError(
                f"features: for a batch of {len(observations)} observations it must give an array "
                f"of shape ({len(observations)}, features), not {features.shape}."
            )
        if not np.isfinite(features).all():
            raise InputError("features: it gave NaN or an infinite number.")
        return features

    def saved(self) -> Saved:
        return {}, {}

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        return cls(network)


_tables: WeakKeyDictionary[FeatureMap, WeakKeyDictionary[Log, FeatureTable]] = WeakKeyDictionary()


class FeatureTable:
    """A log's features. The first to be asked for are kept, up to a fixed amount of memory."""

    def __init__(self, features: FeatureMap, log: Log) -> None:
        # Weak, or the table would keep its own keys alive.
        self._features, self._log = proxy(features), proxy(log)
        self.width = int(features(log.observe(log.at[:1])).shape[1])
        room = (1 << 30) if log.encoding.is_image else (160 << 20)
        self.capacity = max(room // (4 * self.width), 8192)
        self._slots = np.full(log.observation_count, -1, np.int32)
        self._used = 0
        self._last: tuple[Array, Array] = np.empty(0), np.empty(0)

    @classmethod
    def of(cls, features: FeatureMap, log: Log) -> FeatureTable:
        """The table for this pair, which lasts as long as both do."""
        tables = _tables.setdefault(features, WeakKeyDictionary())
        if log not in tables:
            tables[log] = cls(features, log)
        return tables[log]

    @cached_property
    def _kept(self) -> Array:
        return np.empty((min(self.capacity, len(self._slots)), self.width), np.float32)

    def rows(self, observations: Integers) -> tuple[Array, Array]:
        """A matrix, and the row of it that holds each observation's features."""
        slots = self._slots[observations]
        if slots.min() >= 0:
            return self._kept, slots
        missing = np.sort(observations[slots < 0])
        missing = missing[np.diff(missing, prepend=-1) > 0]  # far quicker than `np.unique`
        if self._used + len(missing) > len(self._kept):
            # A rule and its evaluation ask for the same observations in turn.
            if not np.array_equal(observations, self._last[0]):
                fresh = mapped(self._features, self._log, observations)
                self._last = observations.copy(), np.ascontiguousarray(fresh)
            return self._last[1], np.arange(len(observations), dtype=np.int32)
        first, self._used = self._used, self._used + len(missing)
        self._kept[first : self._used] = mapped(self._features, self._log, missing)
        self._slots[missing] = np.arange(first, self._used)
        return self._kept, self._slots[observations]

    def __getitem__(self, observations: Integers) -> Array:
        matrix, rows = self.rows(observations)
        return np.asarray(matrix[rows])
