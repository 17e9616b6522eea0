"""Cells of observations that are near each other.

They say which actions the log supports where, and carry the occupancy behind each interval. Where
observations repeat, exactly or up to noise, the cells are the states themselves.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self
from weakref import WeakKeyDictionary

import numpy as np

from surefoot.arrays import Integers
from surefoot.offline.clustering import group_sums, islands, k_means, nearest
from surefoot.offline.features import FeatureTable, Standardised, chunks, mapped, some_rows
from surefoot.offline.log import Log
from surefoot.offline.regressor import Array, FeatureMap, Frozen, Saved
from surefoot.offline.saving import nest, part

MOST_STATES = 50_000
_MOST_CELLS = 512
_ROWS_PER_PAIR = 60
"""Where the cells are a matter of choice, each has about this many rows for each action."""


@dataclass(frozen=True, eq=False, repr=False)
class NearestCells(Frozen):
    """Maps an observation to the cell of the nearest centre."""

    kind: ClassVar[str] = "nearest-cells"
    embedding: FeatureMap
    centres: Array
    cell: Integers

    def __call__(self, observations: Array) -> Array:
        return self.on(self.embedding(observations))

    def on(self, points: Array) -> Array:
        return np.asarray(self.cell[nearest(points, self.centres)])

    def saved(self) -> Saved:
        return nest({}, {"centres": self.centres, "cell": self.cell}, embedding=self.embedding)

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        return cls(part("embedding", spec, arrays, network), arrays["centres"], arrays["cell"])


@dataclass(frozen=True, eq=False, repr=False)
class ExactCells(Frozen):
    """Maps a logged observation to its own cell, and any other to the nearest one."""

    kind: ClassVar[str] = "exact-cells"
    keys: Array
    others: NearestCells

    def __call__(self, observations: Array) -> Array:
        keys = hash_observations(observations)
        cells = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        unseen = self.keys[cells] != keys
        if unseen.any():
            cells[unseen] = self.others(observations[unseen])
        return np.asarray(cells)

    def saved(self) -> Saved:
        return nest({}, {"keys": self.keys}, others=self.others)

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        return cls(arrays["keys"], part("others", spec, arrays, network))


@cache
def get_multipliers(count: int) -> Array:
    """Odd numbers from Steele, Lea and Flood's SplitMix64, which no library version can change."""
    x = np.arange(1, count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.asarray((x ^ (x >> np.uint64(31))) | np.uint64(1))


def hash_observations(observations: Array) -> Array:
    """A 64-bit hash of each observation."""
    flat = observations.reshape(len(observations), -1)
    if flat.dtype != np.uint8:
        flat = (flat + np.float32(0)).view(np.uint32)  # −0 is 0
        flat = flat ^ (flat >> 16)  # a round number's low bits are all zero
    return np.asarray(np.einsum("ij,j->i", flat, get_multipliers(flat.shape[1])))


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """A log's observations, sorted into cells."""

    locate: NearestCells | ExactCells
    of: Array
    """Each stored observation's cell. The last cell holds those at which nothing was decided."""
    count: int
    discrete: bool
    """Whether a cell is one state, so that nothing varies within it."""


_found: WeakKeyDictionary[Log, dict[str, Any]] = WeakKeyDictionary()


def find_cells(log: Log, embedding: FeatureMap | None = None) -> Cells:
    """The states if observations repeat, and otherwise k-means cells. The last answer is kept."""
    known = _found.setdefault(log, {})
    if not are_states(log) and ("cells" not in known or known["embedding"] is not embedding):
        known.update(cells=_quantised(log, embedding), embedding=embedding)
    cells: Cells = known["states"] or known["cells"]
    return cells


def are_states(log: Log) -> bool:
    """Whether the observations repeat, exactly or up to noise."""
    known = _found.setdefault(log, {})
    if "states" not in known:
        known["states"] = _repeated(log) or _repeated_with_noise(log)
    return known["states"] is not None


def _repeated(log: Log) -> Cells | None:
    sample = mapped(hash_observations, log, log.at[some_rows(log, 4096)])
    numbered = log.encoding.whole and log.observation_shape == (1,)
    if len(np.unique(sample)) > 0.97 * len(sample) and not numbered:
        return None
    keys = mapped(hash_observations, log, np.arange(log.observation_count))
    distinct, first, counts = np.unique(keys[log.at], return_index=True, return_counts=True)
    enough = 2 if numbered else np.clip(len(log) // 200, 2, 4 * len(log.action_labels))
    often = counts[counts >= enough].sum() / len(log)
    if len(distinct) > MOST_STATES or often < (0.5 if numbered else 0.9):
        return None
    of = distinct.searchsorted(keys).astype(np.int32)
    of[distinct[np.minimum(of, len(distinct) - 1)] != keys] = len(distinct)
    embedding = Standardised.of(log)
    centres = mapped(embedding, log, log.at[first])
    others = NearestCells(embedding, centres, np.arange(len(distinct)))
    return Cells(ExactCells(distinct, others), of, len(distinct) + 1, discrete=True)


def _repeated_with_noise(log: Log) -> Cells | None:
    """States that lie in separate islands, where the place within an island means nothing."""
    if log.encoding.is_image or len(log) < 400:
        return None
    embedding, rows = Standardised.of(log), some_rows(log)
    points = mapped(embedding, log, log.at[rows])
    wanted = min(768, len(points) // 20)
    centres = k_means(points, wanted, passes=2)
    if len(centres) < 2:
        return None
    locate = NearestCells(embedding, centres, islands(points, centres))
    count, cell = int(locate.cell.max()) + 1, locate.on(points)
    means = group_sums(cell, points, count) / np.bincount(cell, minlength=count).clip(1)[:, None]
    offsets = points - means[cell]
    spread = np.square(offsets).mean(axis=0)
    if spread.max() > 0.15 or count > 0.7 * wanted:
        return None
    # Noise is new at each step, and neither the next observation nor a signal follows from it.
    following = mapped(embedding, log, log.at[np.minimum(rows + 1, len(log) - 1)])
    effects = np.column_stack([following, *(amounts[rows] for amounts in log.signals.values())])
    pair = cell * len(log.action_labels) + log.actions[rows]
    sizes = np.bincount(pair).clip(1)[:, None]
    effects = effects - (group_sums(pair, effects, len(sizes)) / sizes)[pair]
    effects = np.column_stack([effects, following - means[locate.on(following)]])
    scales = np.sqrt(np.outer(spread, np.square(effects).mean(axis=0)))
    if (np.abs(offsets.T @ effects) / len(rows) > 6 / len(rows) ** 0.5 * scales + 1e-9).any():
        return None
    of = mapped(locate, log, np.arange(log.observation_count)).astype(np.int32)
    return Cells(locate, of, count + 1, discrete=True)


def _quantised(log: Log, given: FeatureMap | None) -> Cells:
    embedding, sample = given or Standardised.of(log), log.at[some_rows(log)]
    table = None if given is None else FeatureTable.of(given, log)

    def points(observations: Integers) -> Array:
        return mapped(embedding, log, observations) if table is None else table[observations]

    wanted = len(log) // (_ROWS_PER_PAIR * len(log.action_labels))
    centres = k_means(points(sample), min(max(wanted, 2), _MOST_CELLS))
    locate = NearestCells(embedding, centres, np.arange(len(centres)))
    of = np.empty(log.observation_count, np.int32)
    for chunk in chunks(log, len(of)):
        of[chunk] = locate.on(points(np.arange(chunk.start, chunk.stop)))
    return Cells(locate, of, len(centres) + 1, discrete=False)
