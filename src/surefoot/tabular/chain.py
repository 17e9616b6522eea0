"""Solving `x = b + γ·P·x` for a fixed chain.

A small chain is solved densely. Any other starts with plain steps, whose residual's span falls fast
when the chain mixes well. Where it does not, a chain that only moves to nearby states, as a queue
or a stock does, is solved by elimination. For the rest Gauss–Seidel sweeps take over, and BiCGSTAB
accelerates them. None of this needs to be trusted: callers bound the error from a final residual.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from surefoot.arrays import EPSILON, Floats, Indices
from surefoot.compiled import parts_for
from surefoot.tabular import chain_kernels
from surefoot.tabular.krylov import bicgstab
from surefoot.tabular.layout import Chain

DENSE_UP_TO = 96
_TRAP = 48
_SLOW = 0.8
"""Plain steps are kept while each one cuts the residual to this share."""
_RUN = 4
"""Gauss–Seidel sweeps between two looks at how they are doing."""
_BEFORE_KRYLOV = 8
_BAND_STEPS, _BAND_OVERHEAD = 100, 4e5
"""Elimination pays while it takes this many steps for each entry of the chain, and so many more."""
_BAND_NUMBERS = 2e7


class Residual(NamedTuple):
    """What a sweep changed: the least and greatest change, and the largest value after it."""

    least: float
    most: float
    largest: float
    total: float = 0.0

    @classmethod
    def of(cls, summary: Floats, parts: int) -> Residual:
        """Join the summaries that the parts of a sweep wrote."""
        if parts == 1:
            return cls(*summary[0, :4].tolist())
        least, most, largest, total = zip(*summary[:, :4].tolist(), strict=True)
        return cls(min(least), max(most), max(largest), sum(total))

    @property
    def span(self) -> float:
        return self.most - self.least


def dot(one: Floats, other: Floats) -> float:
    """An inner product that leaves BLAS's threads asleep: they would fight the kernels' threads."""
    return float(np.einsum("i,i", one, other))


def split(start: Indices, parts: int) -> Indices:
    """Cut the states into runs with about the same number of entries."""
    targets = np.arange(parts + 1) * int(start[-1]) // parts
    bounds = start.searchsorted(targets.astype(np.uint32)).astype(np.uint32)
    bounds[-1] = len(start) - 1
    return bounds


class ChainSolver:
    """Solves chains over the same states, and remembers whether they mix slowly."""

    def __init__(self, states: int, discount: float, entries: Indices, backwards: bool) -> None:
        """`entries` is where each state's entries start in a typical chain. `backwards` is for
        reversed chains, whose residual is measured by its absolute sum and not by its span."""
        self.backwards = backwards
        self.discount = discount
        self.parts = parts_for(int(entries[-1]))
        self.bounds = split(entries, self.parts)
        self.slow = False
        self._summary = np.empty((self.parts, 16))
        self._copies = np.empty((self.parts, states))
        self._position = np.full(states, -1)
        self._everywhere = np.arange(states, dtype=np.uint32)
        self._work = np.empty(0)
        affordable = math.sqrt((_BAND_STEPS * int(entries[-1]) + _BAND_OVERHEAD) / states)
        self._widest = int(min(affordable, _BAND_NUMBERS / states / 2 - 1))

    def step(self, chain: Chain, x: Floats) -> tuple[Floats, Residual]:
        """`b + γPx`, and how it differs from `x`."""
        out = np.empty_like(x)
        chain_kernels.step(self.parts, self.bounds, chain, self.discount, x, out, self._summary)
        return out, Residual.of(self._summary, self.parts)

    def _relax(self, chain: Chain, x: Floats, weight: float = 1.0) -> Floats:
        out = np.empty_like(x)
        chain_kernels.relax(
            self.parts, self.bounds, chain, self.discount, weight, x, self._copies, out
        )
        return out

    def _solve_region(self, chain: Chain, x: Floats, region: Indices, width: int) -> Floats:
        x, needed = x.copy(), len(region) * (2 * width + 2)
        if len(self._work) < needed:
            self._work = np.empty(needed)
        chain_kernels.solve_region(
            chain, self.discount, region, width, self._position, self._work, x
        )
        return x

    def _settle_trap(self, chain: Chain, x: Floats, change: Floats) -> Floats:
        """Sweeps wear an error down only at the rate `γ` where the chain circles in a few states,
        and everything upstream waits for them. So solve for those states directly."""
        region, seed = np.empty(_TRAP, np.uint32), int(np.abs(change).argmax())
        size = chain_kernels.find_trap(chain, seed, not self.backwards, self._position, region)
        return self._solve_region(chain, x, region[:size], size)

    def solve(self, chain: Chain, x: Floats, target: float, sweeps: int) -> Floats:
        """Move `x` towards the solution, for about `sweeps` sweeps at most.

        It stops once the residual is about `target`.
        """
        if len(x) <= DENSE_UP_TO:
            return self._solve_region(chain, x, self._everywhere, len(x))
        sizes: list[float] = []
        while not self.slow:
            x, residual = self.step(chain, x)
            sizes.append(residual.total if self.backwards else residual.span)
            rate = sizes[-1] / sizes[-2] if len(sizes) > 1 else 1.0
            noise = 4 * EPSILON * (float(x.sum()) if self.backwards else residual.largest)
            if sizes[-1] * min(rate, 1.0) <= target or sizes[-1] <= noise:
                return x
            if len(sizes) > 6 and sizes[-1] > _SLOW**6 * sizes[-7]:
                if sizes[-1] <= 1000 * noise:
                    return x
                self.slow = True
        if (width := chain_kernels.band_width(chain, self._widest)) <= self._widest:
            return self._solve_region(chain, x, self._everywhere, width)
        return self._accelerate(chain, x, target, sweeps)

    def _norm(self, change: Floats) -> float:
        return float(np.abs(change).sum() if self.backwards else 2 * np.abs(change).max())

    def _accelerate(self, chain: Chain, x: Floats, target: float, sweeps: int) -> Floats:
        before, x = x, self._relax(chain, x)
        target, used, previous = max(target, 2 * EPSILON * self._norm(x)), 1, math.inf
        while (size := self._norm(change := x - before)) > target and used < sweeps:
            x = self._settle_trap(chain, x, change)
            if used > _BEFORE_KRYLOV and size > 0.2 * previous:
                linear, moved = partial(self._relax, chain, weight=0.0), self._relax(chain, x) - x
                x, spent = bicgstab(linear, self._norm, x, moved, target, sweeps - used - 1)
                used += spent + 1
            for _ in range(_RUN):
                before, x = x, self._relax(chain, x)
            used, previous = used + _RUN, size
        return x


def reverse(chain: Chain, source: Floats) -> Chain:
    """The chain whose solution is the occupancy: `x = source + γ·Pᵀx`."""
    start = np.zeros(len(source) + 2, np.uint32)
    successor, probability = np.empty_like(chain.successor), np.empty_like(chain.probability)
    chain_kernels.transpose(chain, start, successor, probability)
    return Chain(start[:-1], successor, probability, chain.gain, source)
