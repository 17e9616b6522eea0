"""Local search over deterministic rules, by policy iteration on the weighted advantages.

The plain score `Σ w·A(s, a)` is the greedy step for operator (8) of Zhang et al. Weighting each
term by its own visits, `Σ w·d(s)·A(s, a)`, gives the true gradient. Neither step is sure to help,
so one that does not is retried in fewer states.
"""

import numpy as np

from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Column, Query, Response
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.slopes import best_rows, slopes_of


class GreedySearch:
    def __init__(self, judge: Judge, by_visits: bool) -> None:
        self._judge, self._by_visits = judge, by_visits

    def __call__(self, query: Query[Rule], clock: Clock) -> Response[Rule]:
        assert query.mixture is not None
        world, found = self._judge.setting.stages[0].world, []
        for start in query.mixture.columns:
            column: Column[Rule] | None
            column = self._judge.column(world.rule(world.choice(start.plan)), query.accuracy)
            while column is not None and column not in found:
                found.append(column)
                column = self._step(column, query, clock)
        return Response(found)

    def _step(self, column: Column[Rule], query: Query[Rule], clock: Clock) -> Column[Rule] | None:
        judge, model, rule = self._judge, self._judge.setting.model, column.plan
        if judge.spent(clock):
            return None
        terms = np.flatnonzero(query.weights)
        advantages, visits = slopes_of(judge, column, terms.tolist(), query.accuracy)
        weighted = query.weights[terms, None] * advantages
        gradient = (weighted * visits[:, model.row_state]).sum(axis=0)
        rows, scores = best_rows(model, gradient if self._by_visits else weighted.sum(axis=0))
        noise = float(query.weights @ query.accuracy)
        better = np.flatnonzero((scores > 0) & (rows != rule.row))
        better = better[np.argsort(-gradient[rows[better]])]
        while len(better) and gradient[rows[better]].clip(0).sum() > noise:
            switched = rule.row.copy()
            switched[better] = rows[better]
            trial = judge.column(rule._replace(row=switched), query.accuracy)
            if query.weights @ (trial.values - column.values) > noise:
                return trial
            if judge.spent(clock):
                break
            better = better[: (len(better) + 2) // 4]
        return None
