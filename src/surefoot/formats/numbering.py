"""Numbering the distinct cells of long columns, in order of first appearance.

Polars hashes the cells a slice at a time, and one pass through an open-addressed table numbers
the hashes. That is several times faster than a cast to `Categorical`, which also gives no order.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from surefoot.arrays import Indices
from surefoot.compiled import kernel

_SLICE = 1 << 16
_NOT_FOUND = 2**32 - 1
# Up to here the chance that any two labels share a 64-bit hash is below 3e-8.
_UNCHECKED_LABELS = 1_000_000


def number_cells(columns: Sequence[pl.Series]) -> tuple[pl.Series, list[Indices]]:
    """The distinct cells of columns of one type with no gaps, and each cell's place among them."""
    cells = pl.concat(columns, rechunk=False)
    for seed in count():
        codes, firsts = _number_hashes(columns, seed)
        distinct = cells.gather(firsts)
        if len(distinct) <= _UNCHECKED_LABELS or all(
            distinct.gather(own).equals(column) for own, column in zip(codes, columns, strict=True)
        ):
            break
    return distinct, codes


def _number_hashes(columns: Sequence[pl.Series], seed: int) -> tuple[list[Indices], Any]:
    codes = [np.empty(len(column), np.uint32) for column in columns]
    firsts, size, done = np.empty(sum(map(len, columns)), np.int64), 0, 0
    slots = np.zeros((0, 2), np.uint64)
    for column, own in zip(columns, codes, strict=True):
        for start, hashes in zip(count(0, _SLICE), _hashes(column, seed)):
            if len(slots) < 2 * (size + len(hashes)):
                slots = _grown(slots, size + len(hashes))
            size = _number(hashes, done, slots, own[start:], firsts, size)
            done += len(hashes)
    return codes, firsts[:size]


def _hashes(column: pl.Series, seed: int) -> Iterator[Any]:
    """A slice at a time. Polars is asked for several at once, since each call has its cost."""
    for start in range(0, len(column), 8 * _SLICE):
        hashes = column.slice(start, 8 * _SLICE).hash(seed).rechunk().to_numpy().view()
        hashes.flags.writeable = False  # one compiled form, whoever owns the numbers
        yield from np.split(hashes, range(_SLICE, len(hashes), _SLICE))


def _grown(slots: Any, room: int) -> Any:
    """A larger table with the same entries. A slot holds a hash and its number plus one."""
    used = slots[slots[:, 1] > 0]
    hashes = used[used[:, 1].argsort(), 0]
    hashes.flags.writeable = False
    larger = np.zeros((1 << (2 * room).bit_length(), 2), np.uint64)
    _number(hashes, 0, larger, np.empty(len(used), np.uint32), np.empty(len(used), np.int64), 0)
    return larger


@kernel
def _number(hashes: Any, start: int, slots: Any, codes: Indices, firsts: Any, size: int) -> int:
    """Give each hash its number, note where new ones appear, and return how many are known."""
    one, mask = np.uint64(1), np.uint64(len(slots) - 1)
    # Most hashes are known and in their first slot. With no branch, these reads wait side by side.
    for j in range(len(hashes)):
        slot = (hashes[j] >> np.uint64(24)) & mask
        codes[j] = slots[slot, 1] * np.uint64(slots[slot, 0] == hashes[j]) - one
    for j in range(len(hashes)):
        if codes[j] != _NOT_FOUND:
            continue
        if j and hashes[j] == hashes[j - 1]:
            codes[j] = codes[j - 1]
            continue
        slot = (hashes[j] >> np.uint64(24)) & mask
        while slots[slot, 1] != 0 and slots[slot, 0] != hashes[j]:
            slot = (slot + one) & mask
        if slots[slot, 1] == 0:
            firsts[size] = start + j
            size += 1
            slots[slot, 0], slots[slot, 1] = hashes[j], size
        codes[j] = slots[slot, 1] - one
    return size
