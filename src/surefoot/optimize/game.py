"""The game between a price player and an oracle, after Zhang et al., Distributionally Robust
Constrained Reinforcement Learning under Strong Duality.

A *term* is one signal against one adversary, signed so that more is better. A *column* is a policy
with its worst-case value for each term. The player asks for good columns at some weights on the
terms, the oracle answers, and the player ends with a mixture.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any, Protocol

import numpy as np

from surefoot.arrays import EPSILON, Floats, Integers
from surefoot.optimize.clock import Clock

FINAL_SHARE = 0.02
"""The errors in an answer take at most this share of the tolerance."""


@dataclass(eq=False)
class Column[Plan]:
    """A policy and its value for each term. The oracle may tighten the numbers in place."""

    plan: Plan
    key: Hashable
    values: Floats
    errors: Floats
    rounding: Floats
    """What each term is forgiven when it is compared with a limit."""

    @property
    def sure(self) -> Floats:
        return self.values - self.errors


@dataclass(frozen=True)
class Goal:
    """Maximise the least of the `objective` terms, while each `limited` term meets its floor."""

    objective: Integers
    limited: Integers
    floors: Floats
    units: Floats
    """The size of each term's amounts."""
    tolerance: float

    def gap_allowed(self, value: float) -> float:
        return self.tolerance * max(abs(value), float(self.units[self.objective].max()))

    @property
    def sizes(self) -> Floats:
        """The scale at which each term has to be right. A tiny limit makes it tiny."""
        sizes, floors = self.units.copy(), np.abs(self.floors)
        own = sizes[self.limited]
        sizes[self.limited] = np.where(floors > 0, np.minimum(own, floors), own)
        return sizes

    @property
    def final_accuracy(self) -> Floats:
        """How exact each term has to be in an answer."""
        return FINAL_SHARE * self.tolerance * self.sizes

    @property
    def violation_units(self) -> Floats:
        """What violations are divided by before they are compared."""
        units, floors = self.units[self.limited], np.abs(self.floors)
        return np.where(floors > 0, units.clip(floors, 1000 * floors), units)

    def weights(self, objective: Floats | float, prices: Floats | float) -> Floats:
        """Spread weights for the objective terms and the limited terms over all terms."""
        weights = np.zeros(len(self.units))
        weights[self.objective], weights[self.limited] = objective, prices
        return weights


@dataclass(frozen=True)
class Mixture[Plan]:
    """Columns with weights that sum to 1."""

    columns: Sequence[Column[Plan]]
    weights: Floats

    @classmethod
    def of(cls, column: Column[Plan]) -> Mixture[Plan]:
        """One column alone."""
        return cls([column], np.ones(1))

    def mean(self, of: Callable[[Column[Plan]], Floats]) -> Floats:
        return np.asarray(self.weights @ np.array([of(column) for column in self.columns]))

    def value(self, goal: Goal) -> float:
        """What the objective is sure to reach."""
        return float(self.mean(lambda c: c.sure)[goal.objective].min())

    def slack(self, goal: Goal) -> Floats:
        """How far each floor is sure to be met, to rounding. The limits hold if none is below 0."""
        return self.mean(lambda c: (c.sure + c.rounding)[goal.limited] - goal.floors)

    def holds(self, goal: Goal) -> bool:
        return bool((self.slack(goal) >= 0).all())

    def list_borderline_columns(self, goal: Goal) -> list[Column[Plan]]:
        """The columns that meet or miss a limit, alone or in this mixture, by a tiny error only."""
        if not len(goal.limited):
            return []
        margins = np.array([c.values[goal.limited] for c in self.columns]) - goal.floors
        errors = np.array([c.errors[goal.limited] for c in self.columns])
        max_error = math.sqrt(EPSILON) * np.maximum(np.abs(goal.floors), goal.sizes[goal.limited])

        def is_borderline(margin: Floats, error: Floats) -> Any:
            return ((np.abs(margin) < error) & (error <= max_error)).any(axis=-1)

        if not self.holds(goal) and is_borderline(self.weights @ margins, self.weights @ errors):
            return list(self.columns)
        return list(compress(self.columns, is_borderline(margins, errors)))


@dataclass(frozen=True)
class Query[Plan]:
    """A request for columns that make `weights · values` large."""

    goal: Goal
    weights: Floats
    accuracy: Floats
    """How exact each term's value has to be."""
    effort: int = 0
    """Which of the oracle's searches to run. They are ordered by cost."""
    mixture: Mixture[Plan] | None = None
    """Where a local search should start."""
    to_beat: float = -math.inf
    """A column is of use only if `weights · values` is above this."""

    def is_helped_by(self, columns: Sequence[Column[Plan]]) -> bool:
        return any(self.weights @ column.sure > self.to_beat for column in columns)


@dataclass(frozen=True)
class Response[Plan]:
    columns: Sequence[Column[Plan]]
    bound: float = math.inf
    """No policy at all makes `weights · values` larger."""
    other_bounds: Sequence[tuple[Floats, float]] = ()
    """The like for weights of the oracle's own choosing."""


class Oracle[Plan](Protocol):
    @property
    def efforts(self) -> int:
        """How many searches there are."""

    def respond(self, query: Query[Plan]) -> Response[Plan]: ...

    def refine(self, column: Column[Plan], accuracy: Floats) -> bool:
        """Tighten a column's errors. Says whether there was anything to do."""


@dataclass
class Ledger[Plan]:
    """What is known so far, whoever plays."""

    goal: Goal
    columns: dict[Hashable, Column[Plan]] = field(default_factory=dict)
    bound: float = math.inf
    """No policy that keeps the limits does better."""
    best_weights: Floats | None = None
    """The weights that gave the bound."""
    refutation: Floats | None = None
    """Weights on the limited terms that prove that no policy keeps them all."""
    proofs: list[tuple[Floats, float]] = field(default_factory=list)
    """Every bound that the oracle has given, with its weights."""

    def inherit(self, other: Ledger[Plan]) -> None:
        """Take over what is known about the same terms. None of it depends on the goal."""
        self.columns.update(other.columns)
        aimed = np.append(self.goal.objective, self.goal.limited)
        for weights, bound in other.proofs:
            if np.count_nonzero(weights[aimed]) == np.count_nonzero(weights):
                self.record(weights, Response([], bound))

    def record(self, weights: Floats, response: Response[Plan]) -> None:
        self.columns.update((column.key, column) for column in response.columns)
        for other, bound in response.other_bounds:
            self.record(other, Response([], bound))
        if math.isfinite(response.bound):
            self.proofs.append((weights, response.bound))
        prices, scale = weights[self.goal.limited], float(weights[self.goal.objective].sum())
        magnitude = abs(response.bound) + float(prices @ np.abs(self.goal.floors))
        excess = response.bound - float(prices @ self.goal.floors)
        excess += (len(weights) + 2) * EPSILON * magnitude
        if scale > 0:
            if excess / scale < self.bound:
                self.bound, self.best_weights = excess / scale, weights / scale
        elif excess < 0 and (
            self.refutation is None or np.count_nonzero(prices) < np.count_nonzero(self.refutation)
        ):
            self.refutation = prices


@dataclass(frozen=True)
class Standing[Plan]:
    """A player's answer as it stands."""

    mixture: Mixture[Plan]
    prices: Floats | None
    """One for each limited term."""
    l_max: float | None = None
    l_min: float | None = None


class Player[Plan](Protocol):
    def ask(self) -> Query[Plan] | None:
        """The next query, or None when the game is over."""

    def tell(self, query: Query[Plan], response: Response[Plan]) -> Standing[Plan] | None:
        """Take an answer that the ledger already holds. Gives the standing if a round ended."""

    def finish(self) -> Standing[Plan]:
        """The answer, with its columns evaluated to full accuracy."""


def play[Plan](
    player: Player[Plan],
    oracle: Oracle[Plan],
    ledger: Ledger[Plan],
    clock: Clock,
    max_rounds: float = math.inf,
    watch: Callable[[Standing[Plan]], None] = lambda standing: None,
) -> Standing[Plan]:
    """Play until the player is done, or the clock or the rounds run out. One round always runs."""
    rounds = 0
    while (query := player.ask()) is not None:
        if rounds >= max_rounds:
            clock.reason = clock.reason or "round limit"
        if rounds and clock.expired():
            break
        response = oracle.respond(query)
        ledger.record(query.weights, response)
        if (standing := player.tell(query, response)) is not None:
            rounds += 1
            watch(standing)
    return player.finish()
