"""The bound: the best rule for the weighted signal, against one adversary for each stage.

Giving every signal its own adversary can only do more harm, so no policy, randomised or
history-dependent, earns more in `weights · values`. With no uncertainty, one rule earns just that.
"""

import dataclasses
import itertools

import numpy as np

from surefoot.arrays import Flags, Floats, Indices
from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Column, Query, Response
from surefoot.tabular.best_rule import best_rule
from surefoot.tabular.certificate import Valued
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Payoff, Rule
from surefoot.tabular.payoffs import combine
from surefoot.tabular.setting import Setting

Solved = dict[int, tuple[Indices, Valued]]
"""For each stage, its best rule and that rule's values."""


class Relaxation:
    """The weighted signal of each stage that has any weight."""

    def __init__(self, setting: Setting, weights: Floats, accuracy: Floats) -> None:
        self._setting = setting
        shares, errors = setting.by_signal(weights), setting.by_signal(weights * accuracy)
        self._parts: dict[int, tuple[Payoff, float, float]] = {}
        for index, stage in enumerate(setting.stages):
            # Weights that sum to 1 keep the values of successive rounds alike, for warm starts.
            if total := float(shares[:, index].sum()):
                payoff = combine(stage.payoffs, shares[:, index] / total)
                self._parts[index] = payoff, total, float(errors[:, index].sum()) / total

    def solve(self, clock: Clock, near: Solved) -> tuple[float, Solved]:
        """The bound and each stage's best rule, starting from a nearby answer."""
        solved = {index: self._best(index, clock, near) for index in self._parts}
        return self._bound(solved), solved

    def narrow(self, clock: Clock, wider: Solved, barred: Flags, needed: float) -> Solved | None:
        """The answer when more rows are barred than in `wider`; None if its bound is too low."""
        solved = dict(wider)
        for index in self._parts:
            if self._bound(solved) < needed:
                return None
            if barred[solved[index][0][self._setting.model.live]].any():
                solved[index] = self._best(index, clock, wider, barred)
        return solved if self._bound(solved) >= needed else None

    def _bound(self, solved: Solved) -> float:
        return sum(self._parts[i][1] * (v.value + v.error) for i, (_, v) in solved.items())

    def _best(
        self, index: int, clock: Clock, near: Solved, barred: Flags | None = None
    ) -> tuple[Indices, Valued]:
        payoff, _, accuracy = self._parts[index]
        if barred is not None:
            payoff = payoff._replace(mean=np.where(barred, -np.inf, payoff.mean))
        start = (near[index][1].values, near[index][0]) if index in near else None
        return best_rule(self._setting.stages[index].world, payoff, accuracy, clock, start)


def one_scenario_bounds(setting: Setting, query: Query[Rule], clock: Clock) -> Response[Rule]:
    """Bounds from moving each signal's whole weight to one scenario, for each in turn.

    Where the weights are spread, each scenario gets a rule of its own, which can be far too kind.
    """
    totals, bounds = setting.by_signal(query.weights).sum(axis=1), []
    for alone in np.eye(len(setting.stages)):
        weights = np.outer(totals, alone).ravel()
        bounds.append((weights, Relaxation(setting, weights, query.accuracy).solve(clock, {})[0]))
    return Response([], other_bounds=bounds)


class SharedAdversary:
    """The search that every game starts with."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self.starts: Solved = {}

    def __call__(self, query: Query[Rule], clock: Clock) -> Response[Rule]:
        setting = self._judge.setting
        relaxation = Relaxation(setting, query.weights, query.accuracy)
        bound, solved = relaxation.solve(clock, self.starts)
        self.starts |= solved
        weighted, columns = np.flatnonzero(query.weights), []
        for index, (choice, valued) in solved.items():
            known = {int(weighted[0]): valued} if len(weighted) == 1 else None
            rule = setting.stages[index].world.rule(choice)
            columns.append(self._judge.column(rule, query.accuracy, known))
        return Response(columns, bound)

    def probe(self, query: Query[Rule], clock: Clock) -> Response[Rule]:
        """Solve at prices around the query's. One adversary makes the limits look easier or harder
        than they are, so those may give a better column, and a better bound too."""
        goal, columns, bounds = query.goal, list[Column[Rule]](), []
        priced = np.flatnonzero(query.weights[goal.limited])
        groups = [priced, *(priced[:, None] if 1 < len(priced) <= 4 else ())]
        for group, factor in itertools.product(groups if len(priced) else (), (1.5, 0.65)):
            weights = query.weights.copy()
            weights[goal.limited[group]] *= factor
            if self._judge.spent(clock) or query.is_helped_by(columns):
                break
            response = self(dataclasses.replace(query, weights=weights), clock)
            self._judge.work += 1
            columns += response.columns
            bounds.append((weights, response.bound))
        return Response(columns, other_bounds=bounds)
