"""Column generation for an oracle that is inexact.

The prices are the duals of the LP over all columns so far. An inexact answer that does not help
proves nothing, and the same prices would bring it again, so prices near them are tried before
giving up. While no mixture keeps the limits the objective keeps a small, varying weight: it breaks
ties, and a regressor often finds a safe rule more easily when it also has somewhere to go.
Then the oracle is also asked for its greater effort.
"""

import math

import numpy as np

from surefoot.arrays import Floats
from surefoot.optimize.game import Ledger, Query, Response, Standing
from surefoot.optimize.master import Master, solve_master

_WORTHWHILE = 1e-3
"""A round must raise the LP's level by this share of its size to count as a gain."""


class Exploring[Plan]:
    def __init__(self, ledger: Ledger[Plan], patience: int, seed: int) -> None:
        """It ends after `patience` rounds without a gain, or four times as many if infeasible."""
        self._ledger, self._goal, self._patience = ledger, ledger.goal, patience
        self._generator = np.random.default_rng(seed)
        self._master: Master[Plan] | None = None
        self._fruitless, self._ceiling = 0, math.inf

    def ask(self) -> Query[Plan] | None:
        goal, master = self._goal, self._master
        if master is None:
            return Query(goal, goal.weights(1.0, 0.0), goal.sizes)
        if not len(goal.limited) or self._fruitless >= self._patience * (4 - 3 * master.feasible):
            return None
        sizes, weights = self._sizes(), master.weights.copy()
        if self._fruitless:
            # A limit with no price may yet be the one to try.
            weights[goal.limited] += 0.03 * (weights @ sizes) / sizes[goal.limited]
            # The LP's price is the slope of a chord, and better rules may lie on either side.
            side, spread = -1.0 if self._fruitless % 2 else 0.5, 0.5 if master.feasible else 1.0
            weights[goal.limited] *= self._generator.lognormal(side, spread, len(goal.limited))
        if not master.feasible:
            share = 10 ** self._generator.uniform(-3, 0.5) if self._fruitless else 0.1
            weights[goal.objective] = share * (weights @ sizes) / sizes[goal.objective]
        return Query(goal, weights, goal.sizes, int(self._fruitless > 0 and not master.feasible))

    def _sizes(self) -> Floats:
        """How much each term is seen to vary."""
        values = np.array([column.values for column in self._ledger.columns.values()])
        seen = np.maximum(np.ptp(values, axis=0), np.abs(values).max(axis=0) / 4)
        return np.where(seen > 0, seen, self._goal.units)

    def tell(self, query: Query[Plan], response: Response[Plan]) -> Standing[Plan]:
        goal, before, columns = self._goal, self._master, list(self._ledger.columns.values())
        self._master = now = solve_master(goal, columns)
        gained = before is None or now.feasible > before.feasible
        if before is not None and not gained:
            gained = now.level - before.level > _WORTHWHILE * abs(before.level)
        self._fruitless = 0 if gained else self._fruitless + 1
        prices = query.weights[goal.limited] / query.weights[goal.objective].sum()
        best = max(float(goal.weights(1.0, prices) @ column.values) for column in columns)
        self._ceiling = min(self._ceiling, best - float(prices @ goal.floors))
        if not now.feasible:
            return Standing(now.mixture, prices)
        return Standing(now.mixture, prices, max(self._ceiling, now.level), now.level)

    def finish(self) -> Standing[Plan]:
        assert self._master is not None
        master = self._master
        return Standing(
            master.mixture, master.weights[self._goal.limited] if master.feasible else None
        )
