"""Solving at many settings of a limit or of the radius, each from what the others found.

On a large model under a general set, a point that starts from its neighbours' policies gets only a
share of a solve's search.
"""

import math
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from surefoot.core.options import Options
from surefoot.core.results import Result
from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Query
from surefoot.tabular.by_radius import RadiusAxis
from surefoot.tabular.setting import Setting
from surefoot.tabular.solver import Solver, is_cheap

_NEARBY = 0.35
_ANCHORS = 9
"""How many limits get a local search. The ones between them mix their neighbours' policies."""


class AlongLimit:
    """Columns and bounds do not depend on the limits, so every point has those of all before it."""

    def __init__(self, setting: Setting, index: int, options: Options, clock: Clock) -> None:
        self._setting, self._index, self._options, self._clock = setting, index, options, clock
        self._last: Solver | None = None
        self._closes, self._solved = True, 0

    def _solve(self, limit: float) -> Result:
        setting, last = self._setting.with_limit(self._index, limit), self._last
        solver = Solver(setting, self._options, self._clock, oracle=last.oracle if last else None)
        if last is not None:
            solver.ledger.inherit(last.ledger)
            if is_cheap(setting.model):
                solver.oracle.renew(1.0)
            else:
                share = 2 * _NEARBY if self._solved <= 2 else _NEARBY * (self._solved <= _ANCHORS)
                solver.oracle.renew(share, math.inf if self._closes or self._solved <= 2 else 1)
        result = solver.run(self._clock.seconds)
        self._closes = self._closes and result.status not in ("feasible", "unverified")
        self._last, self._solved = solver, self._solved + 1
        return result

    def spread(self, count: int) -> list[float]:
        """From just inside the tightest limit that can be kept, to where it stops binding."""
        setting, sign = self._setting, self._setting.problem.constraints[self._index].sign
        free = -sign * 2 * setting.units.max() * max(s.world.horizon for s in setting.stages)
        loosest = self._solve(free).constraints[self._index].worst_case
        assert self._last is not None
        self._last.oracle.renew(*((1.0, math.inf) if is_cheap(setting.model) else (_NEARBY, 8)))
        shortfall = self._last.shortfall(self._index, others=True)
        tightest = loosest if shortfall is None else free - sign * shortfall
        # The price soars at the very end, and on a large model so does the work.
        shares = np.linspace(0, 1 - (1e-7 if is_cheap(setting.model) else 1e-3), count)
        return [float(x) for x in loosest + (tightest - loosest) * shares]

    def results(self, limits: Sequence[float]) -> Iterator[tuple[float, Result]]:
        """The two ends first and then by halving, so that later points lie between known ones."""
        ordered = sorted(limits, reverse=self._setting.problem.constraints[self._index].sign < 0)
        for at in dict.fromkeys((0, len(ordered) - 1)):
            yield ordered[at], self._solve(ordered[at])
        gaps = deque([(0, len(ordered) - 1)])
        while gaps:
            first, last = gaps.popleft()
            if last - first > 1:
                middle = (first + last) // 2
                yield ordered[middle], self._solve(ordered[middle])
                gaps += [(first, middle), (middle, last)]


def along_radius(
    axis: RadiusAxis, radii: Sequence[float], options: Options, clock: Clock
) -> Iterator[tuple[float, Result]]:
    """From the largest radius down, so that each answer is also a safe start for the next."""
    earlier, status = None, None
    for radius in sorted(radii, reverse=True):
        began = clock.seconds
        solver = Solver(setting := axis.at(radius), options, clock)
        if earlier is not None:
            solver.oracle.start_like(earlier.oracle)
        if earlier is not None and setting.problem.constraints:
            _carry_over(earlier, solver)
            if status == "feasible" and not (is_cheap(setting.model) or setting.linear):
                solver.oracle.renew(_NEARBY, 0)
        result = solver.run(began)
        yield radius, result
        earlier, status = solver, result.status


def _carry_over(earlier: Solver, solver: Solver) -> None:
    """Value the earlier components afresh, and ask at the prices that gave the earlier bound."""
    ledger, accuracy = solver.ledger, 0.01 * solver.goal.sizes
    for column in earlier.mixture.columns:
        twin = solver.oracle.judge.column(column.plan, accuracy)
        ledger.columns[twin.key] = twin
    if (weights := earlier.ledger.best_weights) is not None:
        ledger.record(weights, solver.oracle.respond(Query(ledger.goal, weights, accuracy)))
