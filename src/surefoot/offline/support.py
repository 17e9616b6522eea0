"""The actions that a log supports at each observation.

A cell pools similar observations, whose legal actions may differ. An observation that recurs
exactly is therefore restricted to the actions of its own rows, and only the others use their
cell's. A *support class* is a row of the action mask: the first `cells.count` classes are the
cells, and each further class groups observations with the same cell and the same action counts.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from surefoot.arrays import Flags, Floats, Integers
from surefoot.offline.cells import Cells, ExactCells, get_multipliers, hash_observations
from surefoot.offline.features import mapped
from surefoot.offline.log import Log
from surefoot.offline.regressor import Array, Frozen, Saved

_SUFFICIENT_ROW_COUNT = 6
"""Supports an action, as does a quarter of the row count of the most frequent action."""
_MIN_RECURRENCE_RATE, _MIN_INTEGER_RECURRENCE_RATE = 0.05, 0.005
"""The first is higher because continuous samples also collide, by rounding to float32."""


@dataclass(frozen=True, eq=False, repr=False)
class ObservationIndex(Frozen):
    """Maps an indexed observation to its support class, and any other observation to -1."""

    kind: ClassVar[str] = "observation-index"
    hashes: Array
    """Sorted."""
    classes: Array

    def __call__(self, observations: Array) -> Array:
        return self.find_classes(hash_observations(observations))

    def find_classes(self, hashes: Array) -> Array:
        indices = np.minimum(self.hashes.searchsorted(hashes), len(self.hashes) - 1)
        return np.where(self.hashes[indices] == hashes, self.classes[indices], np.int32(-1))

    def saved(self) -> Saved:
        return {}, {"hashes": self.hashes, "classes": self.classes}

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        return cls(arrays["hashes"], arrays["classes"])


@dataclass(frozen=True, eq=False, repr=False)
class Support:
    """The support classes of a log."""

    observation_classes: Array
    """The class that backups use at each stored observation."""
    class_cells: Array
    action_counts: Floats
    """`(classes - cells, actions)`: the row counts of one observation in each further class."""
    index: ObservationIndex | None = None

    @classmethod
    def from_cells(cls, log: Log, cells: Cells) -> Support:
        """One class for each cell."""
        no_counts = np.empty((0, len(log.action_labels)))
        return cls(cells.of, np.arange(cells.count, dtype=np.int32), no_counts)

    def compute_mask(
        self, cell_counts: Floats, covered: Flags, min_fraction: float | None
    ) -> Flags:
        """`(classes, actions)`: the supported actions, of which each class has at least one.

        `cell_counts` has the row counts, and `covered` flags the actions that can be evaluated,
        both by cell and action. `min_fraction` is relative to the most frequent action.
        """
        counts = np.vstack([cell_counts, self.action_counts])
        max_counts = counts.max(axis=1, keepdims=True)
        sufficient_counts = np.minimum(_SUFFICIENT_ROW_COUNT, max_counts / 4)
        min_counts = np.maximum(sufficient_counts, (min_fraction or 0) * max_counts)
        mask = (counts > 0) & covered[self.class_cells] & (counts >= min_counts)
        empty_classes = np.flatnonzero(~mask.any(axis=1))
        tie_breakers = cell_counts.sum(axis=0) / (cell_counts.sum() + 1)
        mask[empty_classes, (counts[empty_classes] + tie_breakers).argmax(axis=1)] = True
        return np.asarray(mask)


def find_support(log: Log, cells: Cells) -> Support:
    """Index the observations that repeat, and the singletons too if they are likely to recur."""
    if isinstance(cells.locate, ExactCells):
        return Support.from_cells(log, cells)
    hashes = mapped(hash_observations, log, np.arange(log.observation_count))
    row_hashes = hashes[log.at]
    if np.diff(np.sort(row_hashes)).all():
        return Support.from_cells(log, cells)
    distinct_hashes, first_rows, row_observations, row_counts = np.unique(
        row_hashes, return_index=True, return_inverse=True, return_counts=True
    )
    is_repeated = row_counts > 1
    is_indexed = is_repeated | _singletons_recur(row_observations, log.encoding.whole)

    # Equal signatures mean the same cell and the same count of each action.
    action_count = len(log.action_labels)
    multipliers = get_multipliers(action_count + 1)
    observation_cells = cells.of[log.at[first_rows]]
    signatures = observation_cells.astype(np.uint64) * multipliers[-1]
    np.add.at(signatures, row_observations, multipliers[log.actions])
    _, first_members, classes = np.unique(
        signatures[is_indexed], return_index=True, return_inverse=True
    )
    representatives = np.flatnonzero(is_indexed)[first_members]
    row_classes = np.full(len(distinct_hashes), -1)
    row_classes[representatives] = np.arange(len(representatives))
    row_classes = row_classes[row_observations]
    action_counts = np.zeros((len(representatives), action_count))
    np.add.at(action_counts, (row_classes[row_classes >= 0], log.actions[row_classes >= 0]), 1)

    index = ObservationIndex(distinct_hashes[is_indexed], (cells.count + classes).astype(np.int32))
    stored_classes = index.find_classes(hashes)
    if 2 * np.count_nonzero(~is_repeated) > len(log):
        # Most future observations will be unlogged, and singletons stand for them in a backup.
        # Restricting these would evaluate the logging policy instead of the learned one.
        stored_classes[log.at[~is_repeated[row_observations]]] = -1
    class_cells = np.append(np.arange(cells.count), observation_cells[representatives])
    observation_classes = np.where(stored_classes < 0, cells.of, stored_classes)
    return Support(observation_classes, class_cells.astype(np.int32), action_counts, index)


def _singletons_recur(row_observations: Integers, is_integer: bool) -> bool:
    """Whether observations that were visited once are states rather than continuous samples.

    Good and Turing estimate their expected visits in another log of this size as `2·n2 / n1`,
    where `nk` observations have `k` visits. Consecutive rows at one observation are one visit.
    """
    visit_counts = np.bincount(row_observations[np.diff(row_observations, prepend=-1) != 0])
    n1, n2 = (np.count_nonzero(visit_counts == count) for count in (1, 2))
    min_rate = _MIN_INTEGER_RECURRENCE_RATE if is_integer else _MIN_RECURRENCE_RATE
    return bool(2 * (n2 + 1) >= min_rate * n1)
