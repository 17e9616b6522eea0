"""The default price player: an LP over all columns so far, whose duals are the prices.

It first finds a mixture that keeps the limits, with no penalty involved, and then improves it.
Values are asked for only as exactly as the remaining gap needs. When the oracle's cheapest search
finds nothing better, the next one is tried.
"""

import math

import numpy as np

from surefoot.arrays import Floats
from surefoot.optimize.game import FINAL_SHARE, Ledger, Oracle, Query, Response, Standing
from surefoot.optimize.master import Master, solve_master

_SHARE = 0.1
"""Errors are kept to this share of what may still be gained."""
_FINEST = 1e-15
_MANY_LIMITS = 4
"""With fewer, steadying the prices saves an inexact oracle nothing."""


class ColumnGeneration[Plan]:
    def __init__(self, oracle: Oracle[Plan], ledger: Ledger[Plan], negligible: float = 0.0) -> None:
        """A column that gains less than the share `negligible` of the objective counts as none."""
        self._oracle, self._ledger, self._goal = oracle, ledger, ledger.goal
        self._negligible, self._sizes = negligible, ledger.goal.sizes
        simple = not len(self._goal.limited) and len(self._goal.objective) == 1
        self._final = self._goal.tolerance * (0.25 if simple else FINAL_SHARE)
        self._precision = self._final if simple else 0.1
        """Errors, as a share of each term's size."""
        self._effort, self._steady = 0, False
        self._ceiling = math.inf
        """While no mixture is feasible: no policy has a higher `level`."""
        self._alone = list(range(len(self._goal.limited)))
        self._master: Master[Plan] | None = None
        if ledger.columns:
            known = solve_master(self._goal, list(ledger.columns.values()))
            self._precision = min(self._precision, self._wanted(known, math.inf))
            self._master = self._settle(self._precision)

    def _settle(self, precision: float) -> Master[Plan]:
        """Solve the LP, until it uses only columns that are known to this precision."""
        while True:
            master = solve_master(self._goal, list(self._ledger.columns.values()))
            accuracy = self._sizes * (precision if precision > _FINEST else 0.0)
            refined = [self._oracle.refine(c, accuracy) for c in master.mixture.columns]
            borderline = [*master.doubtful, *master.mixture.list_borderline_columns(self._goal)]
            refined += [self._oracle.refine(c, 0 * accuracy) for c in borderline]
            if not any(refined):
                return master

    def _gap(self, master: Master[Plan]) -> tuple[float, float]:
        """How far the level may still rise, and how much of that need not be pursued."""
        if master.feasible:
            return self._ledger.bound - master.level, self._goal.gap_allowed(master.level) / 2
        refuted = self._ledger.refutation is not None
        return self._ceiling - master.level, -master.level * (1e-5 if refuted else 1e-3)

    def ask(self) -> Query[Plan] | None:
        goal, master, accuracy = self._goal, self._master, self._precision * self._sizes
        if master is None:
            return Query(goal, goal.weights(1 / len(goal.objective), 0.0), accuracy)
        gap, allowed = self._gap(master)
        if gap <= allowed and (master.feasible or self._ledger.refutation is not None):
            return None
        if self._effort < self._oracle.efforts:
            reached = float(master.weights @ master.mixture.mean(lambda c: c.sure))
            to_beat = reached + self._worthwhile(master)
            weights = master.weights
            if self._steady and master.feasible and (centre := self._centre()) is not None:
                # The duals swing widely between rounds, and more so with many limits.
                pull = min(len(goal.limited) / (len(goal.limited) + 2), 0.8)
                weights = weights + pull * (centre - weights)
            return Query(goal, weights, accuracy, self._effort, master.mixture, to_beat)
        if master.feasible or self._ledger.refutation is not None or not self._alone:
            return None
        # For one limit alone the bound is exact, so it may refute where the LP's weights do not.
        prices = np.eye(len(goal.limited))[self._alone.pop()] / goal.violation_units
        return Query(goal, goal.weights(0.0, prices), _FINEST * self._sizes)

    def _hopes(self, weights: Floats) -> Floats:
        """For each row of weights, what the bound would be if no column were left to find."""
        values = np.array([column.values for column in self._ledger.columns.values()])
        best = np.einsum("wt,ct->wc", weights, values).max(axis=1)
        return np.asarray(best - weights[:, self._goal.limited] @ self._goal.floors)

    def _centre(self) -> Floats | None:
        """The most promising weights so far. Where the bound is loose, its own would mislead."""
        if self._oracle.efforts == 1 or self._ledger.best_weights is None:
            return self._ledger.best_weights
        tried = np.array([weights for weights, _ in self._ledger.proofs])
        scales = tried[:, self._goal.objective].sum(axis=1)
        tried = tried[scales > 0] / scales[scales > 0, None]
        return np.asarray(tried[self._hopes(tried).argmin()])

    def _worthwhile(self, master: Master[Plan]) -> float:
        gap, allowed = self._gap(master)
        if not master.feasible:
            return max(allowed / 2, self._negligible * min(gap, -master.level))
        # An exact oracle always has a column that gains the whole gap, so it is never cut short.
        size = self._goal.gap_allowed(master.level) / self._goal.tolerance
        return max(allowed / 2, min(self._negligible * size, gap / 3))

    def tell(self, query: Query[Plan], response: Response[Plan]) -> Standing[Plan]:
        goal, weights, before = self._goal, query.weights, self._master
        if not weights[goal.objective].any():
            excess = response.bound - float(weights[goal.limited] @ goal.floors)
            self._ceiling = min(self._ceiling, excess)
        self._master = master = self._settle(self._precision)
        if before is not None and query.mixture is not None:
            self._adapt(query, response, before, master)
        elif before is not None and master.feasible:
            self._effort = 0
        return self._standing(master)

    def _adapt(
        self, query: Query[Plan], response: Response[Plan], before: Master[Plan], now: Master[Plan]
    ) -> None:
        """Choose the next search and precision from what the last one brought."""
        weights, worthwhile = before.weights, self._worthwhile(before)
        best = max((float(weights @ c.sure) for c in response.columns), default=-math.inf)
        gain = best - query.to_beat + worthwhile
        # The LP may fail to tell a slightly better column from the ones that it has.
        moved = now.level > before.level or not np.array_equal(now.weights, before.weights)
        improved = (gain > worthwhile and moved) or now.feasible > before.feasible
        wanted = self._wanted(now, gain)
        coarse = self._precision > 4 * wanted
        steady, exact = self._steady, self._oracle.efforts == 1
        if steady and not (coarse or exact) and before.feasible:
            # New columns go on tilting the duals long after they have ceased to raise the level.
            hope = float(self._hopes(query.weights[None])[0]) - now.level
            if hope <= min(worthwhile, self._gap(now)[0] / 10):
                improved = steady = False
        if improved:
            self._effort = 0
        elif not coarse and not steady:
            self._effort += 1
        many = len(self._goal.limited) >= _MANY_LIMITS
        self._steady = improved and query.effort == 0 and (exact or many)
        if coarse:
            self._precision = max(wanted, self._precision / 100)
            self._master = self._settle(self._precision)

    def _wanted(self, master: Master[Plan], gain: float) -> float:
        """The precision that suits what may still be gained."""
        at_stake = max(min(gain, self._gap(master)[0]), self._worthwhile(master))
        return max(_SHARE * at_stake / float(master.weights @ self._sizes), _FINEST)

    def _standing(self, master: Master[Plan]) -> Standing[Plan]:
        prices: Floats | None = master.weights[self._goal.limited] if master.feasible else None
        return Standing(master.mixture, prices)

    def finish(self) -> Standing[Plan]:
        assert self._master is not None
        before = master = self._master
        if self._final < self._precision:
            master = self._settle(self._final)
        if not master.feasible and self._ledger.refutation is None:
            master = self._settle(_FINEST)
        if before.feasible and not master.feasible and before.mixture.holds(self._goal):
            master = before
        return self._standing(master)
