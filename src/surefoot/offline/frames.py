"""Where a log's observations live: each frame once, and on disk when there are many."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedRandom
from math import prod
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Integers
from surefoot.errors import InputError
from surefoot.offline.log_encoding import Encoding

CHUNK_ENTRIES = 1 << 19
MOST_IMAGE_BYTES_IN_MEMORY = 1 << 29


class Observations(Protocol):
    """Compact observations, in memory or on disk. An array is one such store."""

    @property
    def nbytes(self) -> int: ...
    def __len__(self) -> int: ...
    def __getitem__(self, indices: Any, /) -> NDArray[Any]: ...


def chunks(count: int, encoding: Encoding) -> Iterator[slice]:
    """Runs of observations that are small enough to work on at once."""
    size = max(16, CHUNK_ENTRIES // prod(encoding.shape))
    return (slice(first, min(first + size, count)) for first in range(0, count, size))


@dataclass(frozen=True, eq=False)
class Stacks:
    """Images, each made of single-channel frames that neighbouring images share."""

    frames: NDArray[Any]
    members: NDArray[np.uint32]
    """For each image and channel, the number of its frame."""

    @property
    def nbytes(self) -> int:
        return self.frames.nbytes + self.members.nbytes

    def __len__(self) -> int:
        return len(self.members)

    def __getitem__(self, indices: Any) -> NDArray[Any]:
        return np.asarray(self.frames.take(self.members[indices], axis=0))


def lies_on_disk(images: Any) -> bool:
    """Whether an array is in a file from which single images can be read cheaply."""
    if isinstance(images, np.ndarray):
        return isinstance(images, np.memmap) and images.filename is not None
    blocks = getattr(images, "chunks", ())
    return blocks is None or tuple(blocks)[:1] == (1,)


@dataclass(frozen=True, eq=False)
class InPlace:
    """Images that are read from the user's own files."""

    encoding: Encoding
    observations: Any
    next_observations: Any
    origin: Integers
    """For each image its row in `observations`, or its row in `next_observations` inverted."""

    @property
    def nbytes(self) -> int:
        return len(self) * self[[0]].nbytes

    def __len__(self) -> int:
        return len(self.origin)

    def __getitem__(self, indices: Any) -> NDArray[Any]:
        rows = self.origin[indices].tolist()
        images = [self.observations[r] if r >= 0 else self.next_observations[~r] for r in rows]
        return self.encoding.compact(np.reshape(images, (len(rows), *self.encoding.shape)))


class Writer:
    """Takes compact observations batch by batch, and makes a store of them.

    Frames are told apart by a digest of their contents, so stacks overlap in any order and with any
    padding. Once they outgrow memory's share they go to a nameless file in `folder`.
    """

    def __init__(self, encoding: Encoding, folder: Path | None = None) -> None:
        self._encoding, self._folder = encoding, folder
        self._held = bytearray()
        self._file: BufferedRandom | None = None
        self._numbers: dict[bytes, int] = {}
        self._members = bytearray()
        self._count = 0

    def add(self, batch: NDArray[Any]) -> Integers:
        """Keep these observations, and give their numbers."""
        if self._encoding.is_image:
            frames = batch.reshape(-1, prod(batch.shape[2:]))
            self._members += np.array([self._number(x) for x in frames], np.uint32).tobytes()
        else:
            self._held += batch.tobytes()
        self._count += len(batch)
        return np.arange(self._count - len(batch), self._count)

    def _number(self, frame: NDArray[Any]) -> int:
        known = len(self._numbers)
        number = self._numbers.setdefault(hashlib.sha256(frame.data).digest(), known)
        if number == known:
            self._held += frame.data
            if self._file or len(self._held) > MOST_IMAGE_BYTES_IN_MEMORY:
                self._spill()
        return number

    def _spill(self) -> None:
        try:
            self._file = self._file or tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
            self._file.write(self._held)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot keep the log's images in {self._folder or tempfile.gettempdir()}: "
                f"{error.strerror}. The variable TMPDIR chooses the folder for scratch files."
            ) from error
        self._held.clear()

    def finish(self) -> Observations:
        """The store. Nothing can be added afterwards."""
        if not self._encoding.is_image:
            return np.frombuffer(self._held, np.float32).reshape(self._count, -1)
        channels, *sides = self._encoding.encoded_shape
        if self._file is None:
            frames = np.frombuffer(self._held, self._encoding.pixels)
        else:
            with self._file:
                frames = np.memmap(self._file, np.dtype(self._encoding.pixels), "r")
        members = np.frombuffer(self._members, np.uint32).reshape(-1, channels)
        return Stacks(frames.reshape(-1, *sides), members)
