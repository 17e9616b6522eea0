"""How an observation in the user's own form becomes the array that regressors see."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.core.labels import Labels
from surefoot.errors import InputError, listing

MOST_CATEGORIES = 1_000
_LEAST_SIDE = {True: 5, False: 8}
"""The shortest side of an image, of bytes and of other numbers. Anything smaller is flattened."""


@dataclass(frozen=True)
class Encoding:
    """Vectors become float32 `(batch, width)`, and images `(batch, channels, height, width)`.

    Images of bytes stay uint8, and others are float32. Text becomes one 0/1 column a category.
    """

    shape: tuple[int, ...]
    """Of one observation as the user gives it. A single number has the shape `()`."""
    names: tuple[str, ...] = ()
    """Of a vector's entries, if they have names. An observation may then be a mapping."""
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The labels of each named entry that holds text."""
    whole: bool = False
    """Whether a vector held only whole numbers in the log, as a Discrete space's states are."""
    pixels: str | None = None
    """For an image, `"uint8"` or `"float32"`."""
    channels_last: bool = False
    parts: Mapping[str, int] = field(default_factory=dict)
    """For observations that are mappings of arrays, how many entries each key holds."""

    @classmethod
    def for_arrays(cls, shape: Sequence[int], dtype: Any) -> Encoding:
        """The encoding of observations that are arrays of this shape and type."""
        shape, is_bytes = tuple(map(int, shape)), np.dtype(dtype) == np.uint8
        if 2 <= len(shape) <= 4:
            last = len(shape) == 4 or (len(shape) == 3 and shape[2] < shape[0])
            if min(shape[-3:-1] if last else shape[-2:]) >= _LEAST_SIDE[is_bytes]:
                return cls(shape, pixels="uint8" if is_bytes else "float32", channels_last=last)
        return cls(shape)

    @property
    def is_image(self) -> bool:
        return self.pixels is not None

    @property
    def encoded_shape(self) -> tuple[int, ...]:
        """The shape of one observation as regressors see it."""
        if not self.is_image:
            return (prod(self.shape) + sum(len(x) - 1 for x in self.categories.values()),)
        height, width = self.shape[-3:-1] if self.channels_last else self.shape[-2:]
        return (prod(self.shape) // (height * width), height, width)

    def encode(self, observations: Any) -> NDArray[Any]:
        """A batch of observations in the user's form, as `Log.observe` would give them."""
        batch = self.compact(observations)
        if batch.dtype.kind == "f" and not np.isfinite(batch).all():
            raise InputError("An observation holds NaN, or a number past 3e38.")
        return self.expand(batch)

    def compact(self, observations: Any) -> NDArray[Any]:
        """A batch in the form that a log stores, where a category is still its number."""
        if not len(observations):
            shape = self.encoded_shape if self.is_image else (prod(self.shape),)
            return np.empty((0, *shape), self.pixels or np.float32)
        numeric = isinstance(observations, np.ndarray) and observations.dtype.kind in "biuf"
        if self.categories or ((self.names or self.parts) and not numeric):
            observations = [self._entries(observation) for observation in observations]
        try:
            with np.errstate(over="ignore"):
                batch = np.asarray(observations, None if self.pixels == "uint8" else np.float32)
        except TypeError, ValueError:
            raise self._mismatch(f"{observations[0]!r:.60}") from None
        given = batch.shape[1:]
        if not self.is_image:
            if prod(given) != prod(self.shape) or (
                min(len(given), len(self.shape)) > 1 and given != self.shape
            ):
                raise self._mismatch(f"one of shape {given}")
            return batch.reshape(len(batch), -1)
        if given != self.shape:
            raise self._mismatch(f"one of shape {given}")
        if batch.dtype != self.pixels:
            if batch.dtype.kind not in "iu" or batch.min() < 0 or batch.max() > 255:
                raise InputError(f"The log's images are bytes (0 to 255), not {batch.dtype}.")
            batch = batch.astype(np.uint8)
        if self.channels_last:
            batch = np.moveaxis(batch, -1, -3)
        return np.ascontiguousarray(batch).reshape(len(batch), *self.encoded_shape)

    def expand(self, batch: NDArray[Any]) -> NDArray[Any]:
        """A compact batch with each category's number turned into indicator columns."""
        if not self.categories:
            return batch
        wide = np.zeros((len(batch), *self.encoded_shape), np.float32)
        column = 0
        for entry, name in zip(batch.T, self.names, strict=True):
            if name in self.categories:
                wide[np.arange(len(batch)), column + entry.astype(np.intp)] = 1
            else:
                wide[:, column] = entry
            column += len(self.categories.get(name, (name,)))
        return wide

    def _entries(self, observation: Any) -> Any:
        """One observation's numbers, from a mapping, a row of a frame, a sequence or one value."""
        if hasattr(observation, "_asdict"):
            observation = observation._asdict()
        elif isinstance(observation, tuple | list) and len(observation) == len(self.parts):
            observation = dict(zip(self.parts, observation, strict=True))
        if hasattr(observation, "keys"):
            keys = self.parts or self.names
            if missing := [key for key in keys if key not in observation]:
                raise InputError(
                    f"The observation has no {listing(missing)}; it needs {listing(keys, 20)}."
                )
            observation = [observation[key] for key in keys]
            if self.is_image:
                return observation[0]
            if self.parts:
                return np.concatenate([np.ravel(part) for part in observation])
        if not self.categories:
            return observation
        entries = list(np.ravel(np.asarray(observation, object)))
        if len(entries) != len(self.names):
            raise self._mismatch(f"{observation!r:.60}")
        return [
            Labels(name, self.categories[name]).position(entry, "observation")
            if name in self.categories
            else entry
            for name, entry in zip(self.names, entries, strict=True)
        ]

    def _mismatch(self, given: str) -> InputError:
        return InputError(f"An observation in the log is {self}, and this is {given}.")

    def __str__(self) -> str:
        if self.is_image:
            return f"an image of shape {self.shape} ({self.pixels})"
        if self.names:
            return f"a row of {listing(self.names, 12)}"
        return f"an array of shape {self.shape}" if self.shape else "a single number"

    def to_json(self) -> dict[str, Any]:
        """Plain data, which `from_json` reads back."""
        return {**asdict(self), "parts": list(self.parts.items())}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> Encoding:
        return cls(
            tuple(saved["shape"]),
            tuple(saved["names"]),
            {name: tuple(labels) for name, labels in saved["categories"].items()},
            saved["whole"],
            saved["pixels"],
            saved["channels_last"],
            dict(saved["parts"]),
        )
