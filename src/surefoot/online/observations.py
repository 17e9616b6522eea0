"""From an environment's observations to a network's standardised inputs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from numpy.typing import NDArray

from surefoot.arrays import Floats, Integers
from surefoot.core.labels import Labels
from surefoot.errors import InputError
from surefoot.tabular.env import LabelSpace

Singles = NDArray[np.float32]
Rows = NDArray[Any]
"""Encoded observations: single-precision numbers, or positions."""
Path = tuple[str | int, ...]

CLIP = 10.0
"""Standardised inputs are cut to this many standard deviations."""

MOST_CHOICES = 10_000


class Part:
    """One array or choice within an observation, which `path` leads to.

    A choice has `sizes`, and is numbered from `starts` or named by `labels`. It becomes one-hot.
    """

    def __init__(self, spec: Mapping[str, Any]) -> None:
        self.spec, self.path, self.shape = spec, tuple(spec["path"]), tuple(spec["shape"])
        self.name = "observation" + "".join(f".{key}" for key in self.path)
        self.labels = Labels("state", spec["labels"]) if "labels" in spec else None
        self.sizes = np.array(spec.get("sizes", ()), np.int64)
        self.starts = np.array(spec.get("starts", ()), np.int64)
        self.is_choice = len(self.sizes) > 0
        self.width = int(self.sizes.sum()) if self.is_choice else math.prod(self.shape)

    def encode(self, observations: Any) -> Singles:
        """Of shape (rows, width)."""
        if not self.is_choice:
            return np.asarray(self._array(observations, np.float32))
        rows = np.zeros((len(observations), self.width), np.float32)
        columns = self.positions(observations) + (self.sizes.cumsum() - self.sizes)
        rows[np.arange(len(rows))[:, None], columns] = 1.0
        return rows

    def positions(self, observations: Any) -> Integers:
        """Each choice's number from 0, of shape (rows, choices)."""
        if self.labels is not None:
            found = [self.labels.position(x, self.name) for x in self._values(observations)]
            return np.array(found, np.int64)[:, None]
        whole = isinstance(observations, np.ndarray) and observations.dtype.kind == "i"
        numbers = self._array(observations, np.int64 if whole else np.float64) - self.starts
        wrong = (numbers < 0) | (numbers >= self.sizes)
        if np.count_nonzero(wrong := wrong if whole else wrong | (numbers != np.floor(numbers))):
            value = (numbers + self.starts)[wrong][0]
            raise InputError(f"{self.name}: {value:g} is outside the observation space.")
        positions: Integers = numbers.astype(np.int64)
        return positions

    def _values(self, observations: Any) -> Any:
        try:
            for key in self.path:
                observations = [observation[key] for observation in observations]
        except KeyError, IndexError, TypeError:
            raise InputError(f"{self.name}: the observation has no such part.") from None
        return observations

    def _array(self, observations: Any, dtype: type) -> Any:
        values = self._values(observations)
        try:
            return np.asarray(values, dtype).reshape(len(values), math.prod(self.shape))
        except TypeError, ValueError:
            raise InputError(
                f"{self.name}: expected numbers of the shape {self.shape}, as the observation "
                f"space declares, and got {str(values[0])[:80]}."
            ) from None


class Encoder:
    """Lays an observation's parts end to end. A lone Box keeps its shape for the network.

    A lone choice, as a table's state is, stays a position, which stands for its one-hot row.
    """

    def __init__(self, spec: list[dict[str, Any]]) -> None:
        self.spec, self.parts = spec, [Part(part) for part in spec]
        self.width = sum(part.width for part in self.parts)
        first, alone = self.parts[0], len(self.parts) == 1
        self.shape = first.shape if alone and not first.is_choice and first.shape else (self.width,)
        self.is_image = alone and bool(first.spec.get("image"))
        self.is_table = alone and len(first.sizes) == 1

    @classmethod
    def of(cls, space: Space[Any]) -> Encoder:
        spec = list(_describe(space, ()))
        if not spec:
            raise InputError("env: the observation space is empty.")
        if (choices := sum(sum(part.get("sizes", ())) for part in spec)) > MOST_CHOICES:
            raise InputError(
                f"env: the discrete observations have {choices} values; the most is "
                f"{MOST_CHOICES}. Describe the state by a few numbers, or use solve on its table."
            )
        return cls(spec)

    def encode(self, observations: Any) -> Rows:
        """Of shape (rows, width), or (rows, 1) for positions."""
        if self.is_table:
            return self.parts[0].positions(observations)
        blocks = [part.encode(observations) for part in self.parts]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=1)


def _describe(space: Space[Any], path: Path) -> Iterator[dict[str, Any]]:
    place = {"path": list(path), "shape": list(space.shape or ())}
    if isinstance(space, spaces.Dict | spaces.Tuple):
        members = space.items() if isinstance(space, spaces.Dict) else enumerate(space)
        for key, member in members:
            yield from _describe(member, (*path, key))
    elif isinstance(space, spaces.Box):
        sides = sorted(space.shape)[-2:]
        pixels = len(space.shape) in (3, 4) or (len(space.shape) == 2 and space.dtype == np.uint8)
        yield place | {"image": pixels and min(sides) >= 8}
    elif isinstance(space, spaces.MultiBinary):
        yield place
    elif isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        yield place | {"sizes": np.ravel(sizes).tolist(), "starts": np.ravel(space.start).tolist()}
    elif isinstance(space, LabelSpace):
        yield place | {"sizes": [len(space.labels)], "labels": space.plain_labels}
    else:
        raise InputError(
            f"env: observations of the kind {type(space).__name__} are not supported. Use Box, "
            "Discrete, MultiDiscrete or MultiBinary, alone or in a Dict or Tuple."
        )


@dataclass(frozen=True, eq=False)
class Normaliser:
    """Fixed standardisation. Training makes a new one after each batch, so a rule's never moves."""

    centre: Singles
    spread: Singles

    def __call__(self, rows: Rows) -> Rows:
        if rows.dtype.kind == "i":
            return rows
        scaled: Singles = (rows - self.centre) / self.spread
        np.minimum(scaled, CLIP, out=scaled)
        return np.maximum(scaled, -CLIP, out=scaled)


class Moments:
    """The mean and variance of every input so far. Pixels share theirs, and choices need none."""

    def __init__(self, encoder: Encoder) -> None:
        self._pooled = encoder.is_image
        parts = encoder.parts
        self._fixed = np.repeat([part.is_choice for part in parts], [part.width for part in parts])
        self.count = 0
        self.mean: Floats = np.zeros(encoder.width)
        self.variance: Floats = np.zeros(encoder.width)

    def add(self, rows: Rows) -> None:
        if self._fixed.all():
            return
        axis = None if self._pooled else 0
        self.count += len(rows)
        share, shift = len(rows) / self.count, rows.mean(axis, np.float64) - self.mean
        variance: Any = rows.var(axis, np.float32 if self._pooled else np.float64)
        self.variance = (1 - share) * (self.variance + share * shift**2) + share * variance
        self.mean = self.mean + share * shift

    def normaliser(self) -> Normaliser:
        spread = np.sqrt(self.variance)
        # An input that has not varied beyond rounding has no scale of its own yet.
        flat = self._fixed | (spread <= 1e-6 * np.abs(self.mean)) | (spread < 1e-30)
        return Normaliser(
            np.where(self._fixed, 0.0, self.mean).astype(np.float32),
            np.where(flat, 1.0, spread).astype(np.float32),
        )
