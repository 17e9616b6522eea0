"""Algorithm 1 of Zhang et al.: no-regret price players, with uniform averaging.

The Lagrangian is `V_r + λᵀ(V_g − τ)`, so a price falls while its limit has slack. The prices lie in
`{λ ≥ 0, ‖λ‖₁ ≤ B}`. Without a fixed learning rate, each player takes the rate that its regret
bound asks for, given the slacks seen so far.
"""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import Floats
from surefoot.optimize.game import (
    Column,
    Goal,
    Ledger,
    Mixture,
    Oracle,
    Query,
    Response,
    Standing,
)


@dataclass
class Past:
    """What a player knows when it sets the next prices."""

    price_bound: float
    learning_rate: float | None
    first: Floats
    prices: Floats
    slack: Floats
    """That of the last best response."""
    total: Floats
    """The sum of the slacks so far."""
    energy: float = 0.0
    """The sum of their squared lengths."""

    def rate(self, reach: float) -> float:
        if self.learning_rate is not None:
            return self.learning_rate
        return reach / math.sqrt(self.energy) if self.energy else 0.0


def _project(point: Floats, bound: float) -> Floats:
    """The nearest point of `{λ ≥ 0, ‖λ‖₁ ≤ B}`."""
    levels = (np.sort(point)[::-1].cumsum() - bound) / np.arange(1, len(point) + 1)
    return np.maximum(point - float(levels.max(initial=0.0)), 0.0)


def exponentiated_gradient(past: Past) -> Floats:
    """`λ ∝ exp(−η·Σ slack)`, with one more coordinate that takes up the rest of `B`."""
    exponents = -past.rate(math.sqrt(8 * math.log(len(past.total) + 1))) * np.append(past.total, 0)
    shares = np.exp(exponents - exponents.max())
    return np.asarray(past.price_bound * shares[:-1] / shares.sum())


def projected_gradient(past: Past) -> Floats:
    """A step against the last slack, projected."""
    return _project(past.prices - past.rate(past.price_bound / 2) * past.slack, past.price_bound)


def follow_the_regularised_leader(past: Past) -> Floats:
    """The minimiser of `λ·Σ slack + ‖λ − λ₁‖²/2η`."""
    return _project(past.first - past.rate(past.price_bound / 2) * past.total, past.price_bound)


RULES: dict[str, Callable[[Past], Floats]] = {
    "exponentiated-gradient": exponentiated_gradient,
    "projected-gradient": projected_gradient,
    "follow-the-regularised-leader": follow_the_regularised_leader,
}


class NoRegret[Plan]:
    """Each round asks for a best response to `λ_t`, then for one to the mean `λ̂_t`."""

    def __init__(
        self,
        oracle: Oracle[Plan],
        ledger: Ledger[Plan],
        rule: str,
        price_bound: float,
        learning_rate: float | None,
        target_gap: float,
    ) -> None:
        self._oracle, self._ledger, self._goal = oracle, ledger, ledger.goal
        self._rule, self._target_gap = RULES[rule], target_gap
        limits = len(self._goal.limited)
        first, zeros = np.full(limits, price_bound / (limits + 1)), np.zeros(limits)
        self._past = Past(price_bound, learning_rate, first, first, zeros, zeros)
        sizes = self._goal.sizes
        worth = float(self._goal.weights(1.0, price_bound) @ sizes)
        self._accuracy = 0.01 * target_gap / worth * sizes
        self._played: Counter[Column[Plan]] = Counter()
        self._price_sum, self._value_sum, self._rounds = zeros, np.zeros(len(sizes)), 0
        self._measuring, self._done = False, False
        self._effort = 0
        self._found: list[Column[Plan]] = []
        self._ends: tuple[float | None, float | None] = (None, None)

    def ask(self) -> Query[Plan] | None:
        if self._done:
            return None
        prices = self._price_sum / self._rounds if self._measuring else self._past.prices
        weights = self._goal.weights(1.0, prices)
        start = Mixture.of(self._best(weights)) if self._effort else None
        return Query(self._goal, weights, self._accuracy, self._effort, start)

    def _best(self, weights: Floats) -> Column[Plan]:
        return max(self._found, key=lambda column: float(weights @ column.values))

    def tell(self, query: Query[Plan], response: Response[Plan]) -> Standing[Plan] | None:
        goal, past = self._goal, self._past
        self._found += response.columns
        best = self._best(query.weights)
        reached = float(query.weights @ best.values)
        # Where the shared adversary's answer is not provably the best, the next search tries too.
        unproved = response.bound - reached > 0.1 * self._target_gap
        if not self._effort and unproved and self._oracle.efforts > 1:
            self._effort = 1
            return None
        self._effort, self._found = 0, [best]
        if not self._measuring:
            self._played[best] += 1
            self._rounds += 1
            self._price_sum = self._price_sum + past.prices
            self._value_sum = self._value_sum + best.values
            past.slack = best.values[goal.limited] - goal.floors
            past.total = past.total + past.slack
            past.energy += float(past.slack @ past.slack)
            self._measuring = True
            return None
        mean_slack = past.total / self._rounds
        l_max = reached - float(query.weights[goal.limited] @ goal.floors)
        earned = float(self._value_sum[goal.objective[0]]) / self._rounds
        l_min = earned + past.price_bound * float(mean_slack.min(initial=0.0))
        self._ends, self._done = (l_max, l_min), l_max - l_min < self._target_gap
        played, past.prices, self._measuring = past.prices, self._rule(past), False
        return Standing(self._mixture(), played, l_max, l_min)

    def _mixture(self) -> Mixture[Plan]:
        columns, counts = zip(*self._played.most_common(), strict=True)
        return Mixture(columns, np.array(counts) / self._rounds)

    def finish(self) -> Standing[Plan]:
        for column in self._played:
            self._oracle.refine(column, self._goal.final_accuracy)
        for column in self._mixture().list_borderline_columns(self._goal):
            self._oracle.refine(column, np.zeros_like(self._accuracy))
        return Standing(self._mixture(), self._price_sum / self._rounds, *self._ends)


def usual_scales(goal: Goal, horizon: float) -> tuple[float, float]:
    """The default price bound and target gap, for signals that add up over `horizon` steps."""
    unit = float(goal.units[0])
    return float(30 * unit / goal.units[goal.limited].min(initial=np.inf)), 1e-3 * unit * horizon
