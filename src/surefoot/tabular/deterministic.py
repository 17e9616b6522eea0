"""The best single deterministic rule that keeps the limits.

It starts from the columns of the game for mixtures. If none of them keeps the limits, the game is
replayed with tighter ones. Switches of single actions then use up the slack, and on small models
branch and bound settles the matter.
"""

import dataclasses
import math

import numpy as np

from surefoot.arrays import Floats
from surefoot.optimize.clock import Clock
from surefoot.optimize.column_generation import ColumnGeneration
from surefoot.optimize.game import Column, Goal, Ledger, Mixture, Standing, play
from surefoot.tabular import branch_and_bound
from surefoot.tabular.branch_and_bound import Test, Tree
from surefoot.tabular.chain import DENSE_UP_TO
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.oracle import SMALL, TableOracle, is_small
from surefoot.tabular.shared_adversary import Relaxation
from surefoot.tabular.slopes import slopes_of

_REPLAYS = 6
_SWITCHES = 30


class PlainRule:
    _best: Column[Rule]

    def __init__(self, judge: Judge, goal: Goal, clock: Clock) -> None:
        self._judge, self._goal, self._clock = judge, goal, clock
        self._accuracy = goal.final_accuracy
        self.exact = False
        """Whether no deterministic rule is better than the one found."""

    def _rank(self, column: Column[Rule]) -> tuple[float, float]:
        """Rules that keep the limits come first, by value; the others by their worst violation."""
        alone = Mixture.of(column)
        slack = alone.slack(self._goal) / self._goal.violation_units
        return float(slack.min(initial=0.0)), alone.value(self._goal)

    def _offer(self, column: Column[Rule]) -> bool:
        self._judge.refine(column, self._accuracy)
        limited = self._goal.limited
        if (np.abs(column.values[limited] - self._goal.floors) <= column.errors[limited]).any():
            self._judge.refine(column, np.zeros_like(self._accuracy))
        better = self._rank(column) > self._rank(self._best)
        self._best = column if better else self._best
        return better

    def search(
        self, oracle: TableOracle, ledger: Ledger[Rule], mixed: Standing[Rule]
    ) -> Column[Rule]:
        """`ledger` and `mixed` come from a game in which every column is deterministic."""
        goal, model = self._goal, self._judge.setting.model
        self._best = mixed.mixture.columns[0]
        self._offer(max(ledger.columns.values(), key=self._rank))
        if mixed.prices is None:
            self.exact = ledger.refutation is not None
        elif len(mixed.mixture.columns) > 1:
            self._replay(oracle, ledger, mixed)
        if not self.exact and not self._reaches(ledger.bound):
            for _ in range(_SWITCHES):
                if self._clock.expired() or not self._switch():
                    break
            if len(model.states) <= branch_and_bound.MOST_STATES:
                timed = math.isfinite(self._clock.time_limit)
                # Past the dense solver's size, each node costs many more sweeps.
                rows = len(model.row_action) * (1 if len(model.states) <= DENSE_UP_TO else 20)
                nodes = math.inf if timed or is_small(model) else 20 * SMALL / rows
                self._branch(goal, mixed.prices, nodes)
        self.exact = self.exact or self._reaches(ledger.bound)
        return self._best

    def _needed(self) -> float:
        violation, value = self._rank(self._best)
        return value + 0.01 * self._goal.gap_allowed(value) if violation == 0 else -math.inf

    def _reaches(self, bound: float) -> bool:
        violation, value = self._rank(self._best)
        return violation == 0 and bound - value <= self._goal.gap_allowed(value)

    def _replay(self, oracle: TableOracle, ledger: Ledger[Rule], mixed: Standing[Rule]) -> None:
        goal = self._goal
        for _ in range(_REPLAYS):
            for column in mixed.mixture.columns:
                self._offer(column)
            short = [self._goal.floors - c.sure[goal.limited] for c in mixed.mixture.columns]
            if min(float(x.max(initial=0.0)) for x in short) <= 0 or self._clock.expired():
                return
            floors = goal.floors + 1.5 * np.max(short, axis=0).clip(0)
            goal = dataclasses.replace(goal, floors=floors)
            ledger = Ledger(goal, dict(ledger.columns))
            player = ColumnGeneration(oracle, ledger, oracle.negligible)
            mixed = play(player, oracle, ledger, self._clock)
            self._offer(max(ledger.columns.values(), key=self._rank))
            if mixed.prices is None:
                return

    def _switch(self) -> bool:
        """Try the single switches of action that look best to first order."""
        goal, model, here = self._goal, self._judge.setting.model, self._best
        advantages, visits = slopes_of(self._judge, here, range(len(here.values)), self._accuracy)
        expected = here.sure[:, None] + advantages * visits[:, model.row_state]
        slack = (expected[goal.limited] - goal.floors[:, None]) / goal.violation_units[:, None]
        violation, value = slack.min(axis=0, initial=0.0), expected[goal.objective].min(axis=0)
        position = np.cumsum(model.live) - 1
        for row in np.lexsort((-value, -violation))[:3]:
            if (violation[row], value[row] - goal.gap_allowed(value[row])) <= self._rank(here):
                break
            switched = here.plan.row.copy()
            switched[position[model.row_state[row]]] = row
            if self._offer(self._judge.column(here.plan._replace(row=switched), self._accuracy)):
                return True
        return False

    def _branch(self, goal: Goal, prices: Floats | None, nodes: float) -> None:
        setting, tests = self._judge.setting, list[Test]()

        def test(objective: float, prices: Floats) -> Test:
            weights = goal.weights(objective / len(goal.objective), prices)
            owed = float(prices @ (goal.floors - 1e-9 * goal.sizes[goal.limited]))
            relaxation = Relaxation(setting, weights, self._accuracy)
            return relaxation, lambda: owed + (self._needed() if objective else 0.0)

        if prices is not None and prices.any():
            tests.append(test(1.0, prices))
        tests.append(test(1.0, np.zeros(len(goal.limited))))
        tests += [test(0.0, alone) for alone in np.eye(len(goal.limited))]
        tree = Tree(setting, tests, self._clock, nodes)
        for rule in tree.rules():
            self._offer(self._judge.column(rule, self._accuracy))
        self.exact = tree.complete
