"""Trees as arrays, evaluated without branches.

The method is that of Lucchese et al., "QuickScorer". Number a tree's leaves from left to right, one
bit each. Every split that an input passes on the right rules out the leaves on its left, and the
input's leaf is the first that is left. Splits on the observation are thus tested once for all
actions, and for many rows at a time.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from surefoot.arrays import Floats, Integers
from surefoot.compiled import inlined, kernel
from surefoot.errors import InputError
from surefoot.offline.regressor import Array

MOST_LEAVES = 64
_ALL = np.uint64(2**MOST_LEAVES - 1)
# Rows are taken this many at a time, which fit the CPU's first cache.
_BLOCK = 256


def action_columns(actions: int) -> Array:
    """What a tree sees of each action: its position, for graded actions, and an indicator."""
    return np.column_stack([np.arange(actions), np.eye(actions)]).astype(np.float32)


@inlined
def _rule_out(points: Floats, columns: Array, cuts: Floats, keeps: Array, left: Array) -> None:
    """The leaves of one tree that remain for each of `points`, which is (columns, rows)."""
    for row in range(points.shape[1]):
        left[row] = _ALL
    for split in range(len(columns)):
        if columns[split] < 0:
            break
        entries, cut, keep = points[columns[split]], cuts[split], keeps[split]
        for row in range(len(entries)):
            left[row] &= keep if entries[row] > cut else _ALL


@kernel
def _find_leaves(
    points: Floats, actions: Integers, splits: tuple[Array, ...], left: Array, out: Array
) -> None:
    columns, cuts, keeps, by_action = splits
    for output in range(columns.shape[0]):
        for tree in range(columns.shape[1]):
            _rule_out(points, columns[output, tree], cuts[output, tree], keeps[output, tree], left)
            for row in range(len(actions)):
                remaining = left[row] & by_action[output, tree, actions[row]]
                out[output, tree, row] = trailing_zeros(remaining)


@kernel
def _add_leaves(
    points: Floats, values: Array, splits: tuple[Array, ...], left: Array, out: Array
) -> None:
    columns, cuts, keeps, by_action = splits
    for output in range(columns.shape[0]):
        for tree in range(columns.shape[1]):
            _rule_out(points, columns[output, tree], cuts[output, tree], keeps[output, tree], left)
            value = values[output, tree]
            for action in range(len(out)):
                keep, totals = by_action[output, tree, action], out[action, output]
                for row in range(len(totals)):
                    totals[row] += value[trailing_zeros(left[row] & keep)]


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """The splits of several trees for each output. Arrays begin with the axes (outputs, trees)."""

    width: int
    """Of an observation."""
    columns: Array
    """The entry of the observation that each split tests, and −1 after the last split."""
    cuts: Floats
    keeps: Array
    """The leaves that remain for an entry above the cut."""
    by_action: Array
    """The leaves that the splits on the action leave for each action."""

    @classmethod
    def from_lightgbm(
        cls, ensembles: Sequence[Sequence[Mapping[str, Any]]], width: int, actions: int
    ) -> Forest:
        """From dumped trees, whose inputs are an observation and then its `action_columns`."""
        shape = len(ensembles), max(map(len, ensembles))
        splits = max((tree["num_leaves"] - 1 for trees in ensembles for tree in trees), default=0)
        columns, cuts = np.full((*shape, splits), -1, np.int32), np.zeros((*shape, splits))
        keeps, by_action = np.full((*shape, splits), _ALL), np.full((*shape, actions), _ALL)
        codes = action_columns(actions)
        for output, trees in enumerate(ensembles):
            for index, tree in enumerate(trees):
                place = 0
                for column, cut, keep in _splits(tree["tree_structure"], [0]):
                    if column >= width:
                        by_action[output, index, codes[:, column - width] > cut] &= np.uint64(keep)
                    else:
                        at = output, index, place
                        columns[at], cuts[at], keeps[at], place = column, cut, keep, place + 1
        return cls(width, columns, cuts, keeps, by_action)

    def check(self, values: Array) -> None:
        """Kernels do not check their indices, so what was read from a file is checked here."""
        last, trees = np.uint64(1 << (MOST_LEAVES - 1)), self.by_action.shape[:2]
        if not (
            (self.columns.ndim, self.by_action.ndim) == (3, 3)
            and self.columns.shape == self.cuts.shape == self.keeps.shape
            and (self.columns.shape[:2], values.shape) == (trees, (*trees, MOST_LEAVES))
            and self.columns.dtype == np.int32
            and self.keeps.dtype == self.by_action.dtype == np.uint64
            and (self.columns < self.width).all()
            and (self.keeps & last).all()
            and (self.by_action & last).all()
        ):
            raise InputError("saved policy: its trees are damaged.")

    def leaves(self, observations: Array, actions: Integers) -> Array:
        """`(outputs, trees, rows)`: the leaf of each observation and action."""
        found = np.empty((*self.columns.shape[:2], len(actions)), np.uint8)
        left = np.empty(_BLOCK, np.uint64)
        for block, points in self._blocks(observations):
            _find_leaves(points, actions[block], self._arrays, left, found[..., block])
        return found

    def totals(self, observations: Array, values: Array) -> Array:
        """`(rows, actions, outputs)`: the sum over trees of `values` at the leaves."""
        outputs, _, actions = self.by_action.shape
        totals = np.empty((len(observations), actions, outputs))
        left = np.empty(_BLOCK, np.uint64)
        for block, points in self._blocks(observations):
            sums = np.zeros((actions, outputs, points.shape[1]), np.float32)
            _add_leaves(points, values, self._arrays, left, sums)
            totals[block] = sums.transpose(2, 0, 1)
        return totals

    @property
    def _arrays(self) -> tuple[Array, ...]:
        return self.columns, self.cuts, self.keeps, self.by_action

    def _blocks(self, observations: Array) -> Iterator[tuple[slice, Floats]]:
        if observations.shape[1:] != (self.width,):
            raise InputError(
                f"These trees were grown on observations of shape {(self.width,)}, and these have "
                f"the shape {observations.shape[1:]}."
            )
        for first in range(0, len(observations), _BLOCK):
            block = slice(first, first + _BLOCK)
            yield block, np.array(observations[block].T, np.float64, order="C")


def _splits(node: Mapping[str, Any], passed: list[int]) -> Iterator[tuple[int, float, int]]:
    """Each split's column, cut and remaining leaves. `passed[0]` counts the leaves so far."""
    if "left_child" not in node:
        passed[0] += 1
        return
    first = passed[0]
    yield from _splits(node["left_child"], passed)
    yield node["split_feature"], node["threshold"], int(_ALL) ^ (2 ** passed[0] - 2**first)
    yield from _splits(node["right_child"], passed)
