"""Whole episodes of one rule, each from its own seed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefoot.arrays import Flags, Floats, Integers
from surefoot.core.foreign import needs_action_masks
from surefoot.core.policy import Rule
from surefoot.errors import InputError
from surefoot.simulation.fleet import Copies

MOST_STEPS = 100_000
"""An episode whose total is wanted must end, or reach its horizon, within this many steps."""


@dataclass(frozen=True, eq=False)
class Episodes:
    """What was paid at each step. The episodes lie one after another."""

    amounts: Floats
    lengths: Integers
    terminated: Flags

    @classmethod
    def joined(cls, parts: Sequence[Episodes]) -> Episodes:
        return cls(
            np.concatenate([part.amounts for part in parts]),
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.terminated for part in parts]),
        )

    @cached_property
    def starts(self) -> Integers:
        return np.asarray(self.lengths.cumsum() - self.lengths)

    @cached_property
    def times(self) -> Integers:
        """Each step's number within its episode."""
        return np.arange(len(self.amounts)) - self.starts.repeat(self.lengths)

    def sums(self, per_step: Floats) -> Floats:
        return np.add.reduceat(per_step, self.starts)

    def first(self, count: int) -> Episodes:
        lengths = self.lengths[:count]
        return Episodes(self.amounts[: lengths.sum()], lengths, self.terminated[:count])


def run_episodes(fleet: Copies, rule: Rule, seeds: Sequence[int], horizon: int | None) -> Episodes:
    """One episode for each seed, cut after `horizon` steps. With None, each must end by itself."""
    size = fleet.size if rule.batched else 1
    if horizon is not None and horizon > MOST_STEPS and fleet.longest > MOST_STEPS:
        horizon = None
    # Where episodes may never end, one alone shows that soonest.
    first = 1 if horizon is None and fleet.longest > MOST_STEPS else size
    edges = [0, *range(first, len(seeds), size), len(seeds)]
    waves = (seeds[edges[at] : edges[at + 1]] for at in range(len(edges) - 1))
    return Episodes.joined([_wave(fleet, rule, wave, horizon) for wave in waves])


def choose_actions(
    fleet: Any,
    rule: Any,
    observations: Any,
    generators: Sequence[np.random.Generator],
    slots: Sequence[int],
) -> Any:
    """The actions of `rule` in the copies `slots`, under their action masks if it takes any."""
    if needs_action_masks(rule):
        return rule.act(observations, generators, fleet.get_action_masks(slots))
    return rule.act(observations, generators)


def _wave(fleet: Copies, rule: Rule, seeds: Sequence[int], horizon: int | None) -> Episodes:
    observations, slots = fleet.reset(seeds), list(range(len(seeds)))
    generators = [np.random.default_rng([int(seed), 1]) for seed in seeds]
    terminated, owners, amounts = np.zeros(len(seeds), np.bool_), [], []
    rule.begin()
    for _ in range(horizon or MOST_STEPS):
        moves = fleet.step(choose_actions(fleet, rule, observations, generators, slots), slots)
        owners += slots
        amounts.append(moves.amounts)
        observations, ended = moves.next_observations, moves.terminated | moves.truncated
        if np.count_nonzero(ended):
            terminated[slots] = moves.terminated
            going = np.flatnonzero(~ended).tolist()
            if not going:
                break
            slots, generators = [slots[at] for at in going], [generators[at] for at in going]
            listed = isinstance(observations, list)
            observations = [observations[at] for at in going] if listed else observations[going]
    else:
        if horizon is None:
            raise InputError(
                f"env {fleet.simulator}: an episode ran for {MOST_STEPS:,} steps without ending, "
                "so it has no total. Give it a time limit, or a discount of at most 0.9999."
            )
    order = np.argsort(owners, kind="stable")
    return Episodes(np.concatenate(amounts)[order], np.bincount(owners), terminated)
