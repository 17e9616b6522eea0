"""Discount 1: admitting a model only if every policy ends, or settles, under every law in the set.

A state is *settled* if nothing more can be earned from it; its rows are emptied, which ends the
process there. A *trap* is a set of other states that some rule and some law never leave.
"""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order

from surefoot.arrays import Flags, Floats
from surefoot.errors import InputError
from surefoot.tabular.horizon import longest_stay
from surefoot.tabular.layout import Greedy, Payoff
from surefoot.tabular.model import Model
from surefoot.tabular.payoffs import NOTHING
from surefoot.tabular.world import Nature, World

_LONGEST_SHARED = 1e6
"""Up to here, one horizon for all rules gives error bounds that are tight enough."""


class _Graph:
    """Which states can follow which, under some law in the set."""

    def __init__(self, model: Model, nature: Nature) -> None:
        self.size, radius = len(model.states), np.broadcast_to(nature.radius, len(model.row_action))
        self.anywhere: Flags = (radius > 0) & bool(nature.reach)
        """The rows that can lead to any state."""
        self.possible: Flags = model.probability > 0
        if len(nature.low):
            free = model.over_rows(np.add, model.probability - nature.low) > 0
            self.possible |= (nature.high > 0) & model.per_outcome(free)
        elif nature.revives:
            self.possible |= model.per_outcome(radius > 0)
        # One more node stands for "any state", so those rows need no edge to each.
        jumping, every = np.unique(model.row_state[self.anywhere]), np.arange(self.size)
        tails = (
            model.per_outcome(model.row_state)[self.possible],
            jumping,
            np.full(self.size, self.size),
        )
        heads = model.successor[self.possible], np.full(len(jumping), self.size), every
        self._tails, self._heads = np.concatenate(tails), np.concatenate(heads)

    def _search(self, tails: Any, heads: Any, sources: Flags) -> Any:
        root, firsts = self.size + 1, np.flatnonzero(sources)
        ends = np.append(tails, np.full(len(firsts), root)), np.append(heads, firsts)
        edges = sparse.csr_array((np.ones(len(ends[0])), ends), shape=(root + 1, root + 1))
        order = breadth_first_order(edges, root, return_predecessors=False)
        return order[order < self.size]

    def reached_from(self, sources: Flags) -> Any:
        """Nearest first."""
        return self._search(self._tails, self._heads, sources)

    def leading_to(self, targets: Flags) -> Flags:
        leading = np.zeros(self.size, np.bool_)
        leading[self._search(self._heads, self._tails, targets)] = True
        return leading


def find_states_leading_to(model: Model, targets: Flags) -> Flags:
    """Flag the states from which some policy reaches `targets` with positive probability."""
    return _Graph(model, Nature()).leading_to(targets)


def undiscounted_world(model: Model, nature: Nature, payoffs: list[Payoff]) -> World:
    """The world at discount 1, or an error that names a state which can run for ever.

    Traps that the start cannot reach are emptied too, and `payoffs` then pay nothing there.
    """
    graph, earning = _Graph(model, nature), np.zeros(len(model.row_action), np.bool_)
    for payoff in payoffs:
        earning |= payoff.row != 0
        if len(payoff.entry):
            earning |= model.over_rows(np.logical_or, graph.possible & (payoff.entry != 0))
        if len(payoff.floor):
            earning |= graph.anywhere & ((payoff.floor != 0) | (payoff.enter.min() < 0))
    ended = ~graph.leading_to(np.bincount(model.row_state, earning, graph.size) > 0)
    world = _emptied(model, nature, ended)
    if (trapped := _trapped(world, ended)).any():
        reached = graph.reached_from(world.initial > 0)
        if trapped[reached].any():
            state = model.states[int(reached[trapped[reached]][-1])]
            raise InputError(
                f"discount 1: from state {state!r} the process can run for ever while more can "
                "still be earned, under some policy and some law in the set. Use a discount below "
                "1, or declare the state terminal if it is."
            )
        ended |= graph.leading_to(trapped)
        world, rows = _emptied(model, nature, ended), model.per_row(ended)
        for at, payoff in enumerate(payoffs):
            mean, row = (np.where(rows, 0.0, x) for x in (payoff.mean, payoff.row))
            payoffs[at] = payoff._replace(mean=mean, row=row)
    steps = longest_stay(world, _LONGEST_SHARED)[0]
    world.horizon, world.horizon_is_bound = min(steps, _LONGEST_SHARED), steps <= _LONGEST_SHARED
    return world


def _emptied(model: Model, nature: Nature, ended: Flags) -> World:
    rows = model.per_row(ended)
    if rows.any():
        outcomes = model.per_outcome(rows)

        def cut(numbers: Floats) -> Floats:
            return np.where(outcomes, 0.0, numbers) if len(numbers) else numbers

        model = dataclasses.replace(model, probability=cut(model.probability))
        radius = np.where(rows, 0.0, nature.radius)
        nature = nature._replace(radius=radius, low=cut(nature.low), high=cut(nature.high))
    return World(model, 1.0, nature)


def _trapped(world: World, ended: Flags) -> Flags:
    """Peel off the states that must leak towards an end, whatever the rule and the law."""
    model, zeros = world.model, np.zeros(len(world.model.row_action))
    enter = ended.astype(np.float64)
    entry = enter[model.successor]
    mean = model.over_rows(np.add, model.probability * entry)
    leak, leaking = Payoff(mean, zeros, entry, zeros + 1, enter), np.zeros(world.size, np.bool_)
    # A sweep in place would outdate the list of unlisted successors that nature picks from.
    greedy = Greedy(
        world.first_choice(), np.zeros(world.size), np.inf, NOTHING, NOTHING,
        in_place=not world.reach, sign=-1.0,
    )  # fmt: skip
    while True:
        more = (world.improve(leak, leaking.astype(np.float64), greedy)[0] > 0) & ~ended & ~leaking
        if not more.any():
            return ~leaking & ~ended
        leaking |= more
