"""Some of a log's rows, laid out for Bellman backups, and the split into held-out episodes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from surefoot.arrays import Flags, Floats, Integers
from surefoot.offline.cells import Cells
from surefoot.offline.clustering import group_sums
from surefoot.offline.log import Log
from surefoot.offline.regressor import Array, Inputs
from surefoot.offline.support import Support

_FEWEST_EPISODES = 100
_BLOCKS = 400


def blocks_of(log: Log) -> Array:
    """Each row's block: its episode, or a stretch of it where episodes are few or one is huge."""
    lengths = np.diff(log.episode_start)
    whole = log.episodes >= _FEWEST_EPISODES and lengths.max() <= len(log) / 20
    size = len(log) if whole else max(len(log) // _BLOCKS, 1)
    return np.asarray(np.cumsum(log.step % size == 0, dtype=np.int32) - 1)


def first_part(blocks: Array, rows: float, seed: int) -> Flags:
    """Flags the rows of randomly chosen blocks, about `rows` of them."""
    sizes = np.bincount(blocks)
    order = np.random.default_rng(seed).permutation(len(sizes))
    chosen = np.zeros(len(sizes), bool)
    chosen[order[: max(sizes[order].cumsum().searchsorted(rows, side="right"), 1)]] = True
    return np.asarray(chosen[blocks])


@dataclass(frozen=True, eq=False)
class Rows:
    """Steps from place `here`. A *pair* is a cell and an action."""

    here: Array
    pair: Array
    amounts: Floats
    """`(rows, aims)`, signed so that more is better."""
    onward: csr_array
    """`(rows, places)`: the chance of going on from each place. The rest ends the episode."""
    counts: Floats | None = None
    """Where each row is the mean of all that its pair has in the log: how many those are."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows, and the *places* that they lead between."""

    log: Log
    by_cell: bool
    """Whether a place is a support class, which is usually a cell, or a stored observation."""
    places: Integers
    """The stored observation at each place."""
    cells: Array
    """Each place's cell."""
    starts: Array
    """The place of each of the log's start states."""
    rows: Rows
    tally: Floats
    """`(cells, actions)`: how many of the log's rows the sample has there."""
    support: Support
    support_classes: Array
    """For each entry of `places`, its row of the action mask."""

    @classmethod
    def of(
        cls,
        log: Log,
        rows: Flags,
        cells: Cells,
        aims: list[tuple[str, float]],
        by_cell: bool,
        support: Support,
    ) -> Sample:
        used = [log.at[rows], log.to[rows], log.at[log.start_rows]]
        if by_cell:
            place, own = support.observation_classes, support.class_cells
            cell_observations = np.zeros(cells.count, np.int64)
            cell_observations[cells.of] = np.arange(len(place))
            places, classes = cell_observations[own], np.arange(len(own), dtype=np.int32)
        else:
            needed = np.zeros(log.observation_count, bool)
            for observations in used:
                needed[observations] = True
            place, places = np.cumsum(needed, dtype=np.int32) - 1, np.flatnonzero(needed)
            own = cells.of[places]
            classes = own if support.index is None else support.observation_classes[places]
        here, following, starts = (place[observations] for observations in used)
        actions = len(log.action_labels)
        pair = (own[here] * actions + log.actions[rows]).astype(np.int32)
        amounts = np.empty((len(pair), len(aims)))
        for column, (name, sign) in zip(amounts.T, aims, strict=True):
            column[:] = sign * log.signal(name)[rows]
        alive = ~log.terminated[rows]
        bounds = np.append(False, alive).cumsum(dtype=np.int32)
        onward = csr_array((np.ones(bounds[-1]), following[alive], bounds), (len(pair), len(own)))
        tally = (
            np.bincount(pair, minlength=cells.count * actions).reshape(-1, actions).astype(float)
        )
        transitions = Rows(here, pair, amounts, onward)
        return cls(log, by_cell, places, own, starts, transitions, tally, support, classes)

    def means(self, values: Array) -> Floats:
        """The mean of the rows' `values` in each pair, and 0 where it has none."""
        sizes = self.tally.reshape(-1, 1)
        return np.asarray(group_sums(self.rows.pair, values, len(sizes)) / sizes.clip(1))

    @cached_property
    def amounts(self) -> Floats:
        """`(pairs, aims)`: the mean amounts."""
        return self.means(self.rows.amounts)

    @cached_property
    def moves(self) -> csr_array:
        """`(pairs, places)`: the share of a pair's rows that go on from each place."""
        onward, sizes = self.rows.onward, self.tally.ravel()
        entries = onward.data, (self.rows.pair[self._alive], onward.indices)
        moves = csr_array(entries, (len(sizes), len(self.places)))
        moves.data /= sizes.repeat(np.diff(moves.indptr))
        return moves

    @cached_property
    def fitted(self) -> Rows:
        """The rows that a regressor sees. Where places are cells, each pair has one."""
        if not self.by_cell:
            return self.rows
        pair = np.flatnonzero(self.tally)
        here, counts = pair // self.tally.shape[1], self.tally.ravel()[pair]
        return Rows(here, pair, self.amounts[pair], self.moves[pair], counts)

    @cached_property
    def by_place(self) -> Array:
        """The positions of the fitted rows, sorted by their place."""
        return np.argsort(self.fitted.here, kind="stable").astype(np.int32)

    @property
    def inputs(self) -> Inputs:
        rows = self.fitted
        actions = rows.pair.astype(np.int64) % self.tally.shape[1]
        return Inputs(self.log, self.places[rows.here], actions, rows.counts)

    @cached_property
    def entering(self) -> Floats:
        """`(places + 1, aims)`: the least paid for entering each place, and last for an end."""
        rows = self.rows
        entered = np.full(len(rows.pair), -1)
        entered[self._alive] = rows.onward.indices
        least = np.full((len(self.places) + 1, rows.amounts.shape[1]), np.inf)
        for own, amounts in zip(least.T, rows.amounts.T, strict=True):
            np.minimum.at(own, entered, amounts)
        return least

    @property
    def endless(self) -> bool:
        """Whether no row ends its episode."""
        return self.rows.onward.nnz == len(self.rows.pair)

    @property
    def _alive(self) -> Flags:
        return np.diff(self.rows.onward.indptr) > 0
