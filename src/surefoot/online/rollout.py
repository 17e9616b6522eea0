"""Batches of steps from copies of the environment, which go on from where the last batch ended.

A discounted value weighs step t by γᵗ, so most of a long episode would be wasted. Episodes are
therefore dropped at random, surviving each step with probability √γ, and step t keeps the other
√γ as its weight. That is unbiased, and three quarters as efficient as equal weights.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from surefoot.arrays import Flags, Floats, Integers
from surefoot.online.observations import Encoder, Rows
from surefoot.online.rule import NetworkRule
from surefoot.simulation.fleet import Copies, Moves

SHORT_EPISODE = 200


@dataclass(frozen=True, eq=False)
class Batch:
    """Every array after the first two is by step and copy."""

    rows: Rows
    """Encoded observations: one for each step and copy, then those that were only arrived at."""
    scenarios: Integers
    """Each copy's scenario."""
    following: Integers
    """The row that the step led to."""
    chosen: Any
    amounts: Floats
    times: Integers
    """The step's number within its episode."""
    terminated: Flags
    truncated: Flags
    dropped: Flags
    """Whether we left the episode here, although it could have gone on."""
    real: Flags
    """False for the step that next-step autoreset spends on resetting."""

    @property
    def ended(self) -> Flags:
        return self.terminated | self.truncated | self.dropped


class Rollouts:
    """One fleet for each scenario. `time_limit` is the episodes' own, where it is known."""

    def __init__(
        self,
        fleets: Sequence[Copies],
        encoder: Encoder,
        discount: float,
        time_limit: float,
        seeds: Sequence[int],
        generator: np.random.Generator,
    ) -> None:
        self._encoder, self._generator = encoder, generator
        self._hazard = 1 - math.sqrt(discount)
        sizes = [fleet.size for fleet in fleets]
        shares = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        self._fleets = list(zip(fleets, shares, strict=True))
        self.scenarios = np.arange(len(sizes)).repeat(sizes)
        self._times = np.zeros(sum(sizes), np.int64)
        self._first_cut = np.full(sum(sizes), np.inf)
        for fleet, share in self._fleets:
            fleet.reset(seeds[share])
            # Long episodes that all began together would show each batch one phase of them.
            if SHORT_EPISODE < time_limit < math.inf and not fleet.vectorised and discount == 1:
                self._first_cut[share] = np.linspace(0, time_limit, fleet.size + 1)[1:]
        self._rows = self._current()

    def _current(self) -> Rows:
        return np.concatenate([self._encoder.encode(f.observations) for f, _ in self._fleets])

    def _step(self, actions: Any) -> Moves:
        moves = [fleet.step(actions[share]) for fleet, share in self._fleets]
        if len(moves) == 1:
            return Moves(self._encoder.encode(moves[0].next_observations), *moves[0][1:])
        encoded = [(self._encoder.encode(own.next_observations), *own[1:]) for own in moves]
        return Moves(*map(np.concatenate, zip(*encoded, strict=True)))

    def collect(self, rule: NetworkRule, length: int) -> Batch:
        """`length` steps of every copy."""
        copies = len(self._times)
        noise = rule.actions.noise(self._generator, length, copies)
        dropped = self._generator.random((length, copies)) < self._hazard
        for fleet, share in self._fleets:
            if fleet.vectorised:
                dropped[:, share] = dropped[:, share][:, :1]
        following = np.arange(copies, (length + 1) * copies).reshape(length, copies)
        rows, finals, records, spare = [], [], [], (length + 1) * copies
        for step in range(length):
            chosen = rule.actions.choose(rule.outputs(self._rows), noise[step])
            reached, amounts, terminated, truncated, real = self._step(rule.actions.decode(chosen))
            rows.append(self._rows)
            records.append((chosen, amounts, self._times, terminated, truncated, real))
            self._rows, self._times = reached, self._times + real
            dropped[step] |= self._times >= self._first_cut
            ended = np.flatnonzero(terminated | truncated | dropped[step])
            if len(ended):
                finals.append(reached[ended])
                following[step, ended] = spare + np.arange(len(ended))
                spare += len(ended)
                self._times[ended], self._first_cut[ended] = 0, np.inf
                for fleet, share in self._fleets:
                    if slots := np.flatnonzero(dropped[step, share]).tolist():
                        fleet.restart(slots)
                self._rows = self._current()
        chosen, amounts, times, terminated, truncated, real = map(
            np.array, zip(*records, strict=True)
        )
        every = np.concatenate([*rows, self._rows, *finals])
        flags = terminated, truncated, dropped & ~terminated & ~truncated, real
        return Batch(every, self.scenarios, following, chosen, amounts, times, *flags)
