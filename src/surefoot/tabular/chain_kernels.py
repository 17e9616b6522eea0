"""Kernels for the linear system `x = b + γ·P·x` of a chain."""

import math
from typing import Any

import numpy as np
from numba import prange

from surefoot.arrays import Floats, Indices, Integers
from surefoot.compiled import Threaded, inlined, kernel, outlined
from surefoot.tabular.layout import Chain
from surefoot.tabular.sweeps import expect


@inlined
def _expect(chain: Chain, x: Floats, state: Any) -> float:
    return expect(chain.start, chain.successor, chain.probability, x, state)


@outlined
def _step_part(
    chain: Chain,
    discount: float,
    x: Floats,
    out: Floats,
    summary: Floats,
    begin: np.int64,
    end: np.int64,
) -> None:
    least, most, largest, total = math.inf, -math.inf, 0.0, 0.0
    for state in range(np.uint64(begin), np.uint64(end)):
        value = chain.reward[state] + discount * _expect(chain, x, state)
        change = value - x[state]
        least = change if change < least else least
        most = change if change > most else most
        largest = abs(value) if abs(value) > largest else largest
        total += abs(change)
        out[state] = value
    summary[0], summary[1], summary[2], summary[3] = least, most, largest, total


@Threaded
def step(
    parts: int,
    bounds: Indices,
    chain: Chain,
    discount: float,
    x: Floats,
    out: Floats,
    summary: Floats,
) -> None:
    """`out = b + γPx`. Each part's summary is the least and greatest change, the largest value and
    the sum of absolute changes."""
    for part in prange(parts):
        _step_part(
            chain, discount, x, out, summary[part],
            np.int64(bounds[part]), np.int64(bounds[part + 1]),
        )  # fmt: skip


@inlined
def _update(chain: Chain, discount: float, weight: float, x: Floats, state: np.uint64) -> None:
    target = weight * chain.reward[state] + discount * _expect(chain, x, state)
    x[state] += (target - x[state]) * chain.gain[state]


@outlined
def _course(chain: Chain, first: np.int64, length: np.int64, second: int) -> tuple[np.int64, int]:
    """Where a sweep over some states starts, and its step. A sample shows which way they flow."""
    earlier, later = 0.0, 0.0
    for state in range(first, first + length, (length // 16) | 1):
        for j in range(chain.start[state], chain.start[state + 1]):
            earlier += chain.probability[j] if chain.successor[j] < state else 0.0
            later += chain.probability[j] if chain.successor[j] > state else 0.0
    down = later > 3 * earlier or (second == 1 and earlier <= 3 * later)
    return (first + length - 1, -1) if down else (first, 1)


@outlined
def _relax_part(
    chain: Chain,
    discount: float,
    weight: float,
    x: Floats,
    own: Floats,
    out: Floats,
    begin: np.int64,
    end: np.int64,
) -> None:
    for s in range(np.uint64(len(x))):
        own[s] = x[s]
    # In a Gauss–Seidel sweep each state waits for its neighbour. Taking turns among four stretches
    # of states gives the processor independent work meanwhile. They overlap a little at the end.
    length = (end - begin + 3) // 4
    firsts = begin, min(begin + length, end - length), max(end - 2 * length, begin), end - length
    for second in range(2):
        a, da = _course(chain, firsts[0], length, second)
        b, db = _course(chain, firsts[1], length, second)
        c, dc = _course(chain, firsts[2], length, second)
        d, dd = _course(chain, firsts[3], length, second)
        for turn in range(length):
            _update(chain, discount, weight, own, np.uint64(a + turn * da))
            _update(chain, discount, weight, own, np.uint64(b + turn * db))
            _update(chain, discount, weight, own, np.uint64(c + turn * dc))
            _update(chain, discount, weight, own, np.uint64(d + turn * dd))
    for s in range(np.uint64(begin), np.uint64(end)):
        out[s] = own[s]


@Threaded
def relax(
    parts: int,
    bounds: Indices,
    chain: Chain,
    discount: float,
    weight: float,
    x: Floats,
    copies: Floats,
    out: Floats,
) -> None:
    """Two Gauss–Seidel sweeps against the chain's flow, or one each way, with `b` times `weight`.

    Each part works on its own copy, so the result does not depend on how the threads interleave.
    """
    for part in prange(parts):
        _relax_part(
            chain, discount, weight, x, copies[part], out,
            np.int64(bounds[part]), np.int64(bounds[part + 1]),
        )  # fmt: skip


@kernel
def transpose(chain: Chain, start: Indices, successor: Indices, probability: Floats) -> None:
    """Write the reversed chain, without its zeros. `start` holds zeros and has one spare entry."""
    for j in range(np.uint64(len(chain.successor))):
        start[chain.successor[j] + np.uint64(2)] += chain.probability[j] > 0.0
    for s in range(2, len(start)):
        start[s] += start[s - 1]
    for state in range(len(chain.gain)):
        for j in range(np.uint64(chain.start[state]), np.uint64(chain.start[state + 1])):
            if chain.probability[j] > 0.0:
                after = chain.successor[j] + np.uint64(1)
                successor[start[after]], probability[start[after]] = state, chain.probability[j]
                start[after] += 1


@kernel
def find_trap(chain: Chain, seed: int, walk: bool, position: Integers, region: Indices) -> int:
    """Fill `region` with the states nearest to where the chain's main flow from `seed` circles.

    Without `walk`, with those nearest to `seed`. `position` holds −1 for every state, before and
    after. Gives the number of states found.
    """
    state, marked, steps, lap = seed, seed, 0, 1
    while walk:  # Brent's cycle finding, along the likeliest way out of each state
        following, likeliest = state, 0.0
        for j in range(chain.start[state], chain.start[state + 1]):
            if chain.successor[j] != state and chain.probability[j] > likeliest:
                following, likeliest = int(chain.successor[j]), chain.probability[j]
        state, steps = following, steps + 1
        walk = state != marked
        if steps == lap:
            marked, steps, lap = state, 0, 2 * lap
    region[0], position[state], size, done = state, 0, 1, 0
    while done < size < len(region):
        for j in range(chain.start[region[done]], chain.start[region[done] + 1]):
            if size < len(region) and chain.probability[j] > 0 and position[chain.successor[j]] < 0:
                region[size], position[chain.successor[j]] = chain.successor[j], size
                size += 1
        done += 1
    for k in range(size):
        position[region[k]] = -1
    return size


@kernel
def band_width(chain: Chain, most: int) -> int:
    """How far in the order of states any step leads. It gives up once that is over `most`."""
    width = 0
    for state in range(len(chain.gain)):
        for j in range(np.uint64(chain.start[state]), np.uint64(chain.start[state + 1])):
            if chain.probability[j] > 0.0:
                width = max(width, abs(int(chain.successor[j]) - state))
        if width > most:
            break
    return width


@kernel
def solve_region(
    chain: Chain,
    discount: float,
    region: Indices,
    width: int,
    position: Integers,
    work: Floats,
    x: Floats,
) -> None:
    """Solve exactly for the states of `region`, holding the others fixed.

    No step within it leads further than `width` places. `work` has `2·width + 2` numbers for each
    of its states. `I − γP` is diagonally dominant, so elimination needs no pivoting.
    """
    size, one = len(region), np.uint64(1)
    # Entry (k, c) lies at `k·stride + c`, so the stored parts of the rows follow one another.
    change, matrix, stride = work[:size], work[size:], min(2 * width, size)
    for at in range(np.uint64(size * stride + size)):
        matrix[at] = 0.0
    for k in range(size):
        position[region[k]] = k
    for k in range(size):
        state = region[k]
        matrix[k * stride + k] = 1.0
        change[k] = chain.reward[state] + discount * _expect(chain, x, state) - x[state]
        for j in range(np.uint64(chain.start[state]), np.uint64(chain.start[state + 1])):
            column = position[chain.successor[j]]
            if column >= 0 and chain.probability[j] > 0.0:
                matrix[k * stride + column] -= discount * chain.probability[j]
    for k in range(size):
        pivot, length = np.uint64(k * stride + k), np.uint64(min(width, size - 1 - k))
        # At discount 1, a slow enough leak is lost to rounding.
        matrix[pivot] = inverse = 1.0 / max(matrix[pivot], 1e-14)
        for below in range(one, length + one):
            line = pivot + below * np.uint64(stride)
            if matrix[line] != 0.0:
                factor = matrix[line] * inverse
                change[np.uint64(k) + below] -= factor * change[k]
                for at in range(one, length + one):
                    matrix[line + at] -= factor * matrix[pivot + at]
    for k in range(size - 1, -1, -1):
        pivot, left = np.uint64(k * stride + k), change[k]
        for at in range(one, np.uint64(min(width, size - 1 - k)) + one):
            left -= matrix[pivot + at] * change[np.uint64(k) + at]
        change[k] = left * matrix[pivot]
        x[region[k]] += change[k]
        position[region[k]] = -1
