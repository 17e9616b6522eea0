"""The oracle for tables: which searches run, in what order, and for how long.

Effort is counted in evaluations and not in seconds, so a run without a time limit repeats exactly.
A run with one does all that first, and then goes on with more.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from surefoot.arrays import Floats
from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Column, Query, Response
from surefoot.tabular import branch_and_bound, catalogue
from surefoot.tabular.branch_and_bound import BestResponse
from surefoot.tabular.climb import Climb
from surefoot.tabular.greedy_search import GreedySearch
from surefoot.tabular.judge import HUGE, Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.model import Model
from surefoot.tabular.shared_adversary import SharedAdversary, one_scenario_bounds

Search = Callable[[Query[Rule], Clock], Response[Rule]]

SMALL = 20_000
"""With at most this many deterministic rules, branch and bound runs to the end by default."""
_FRUITLESS_RESTARTS = 20
_MOST_DOUBLINGS = 30
_EVALUATIONS = 30
"""What the local searches share on a large model. A small one gets `_ENTRIES` worth of them."""
_ENTRIES = 3e6


def is_small(model: Model) -> bool:
    if len(model.states) > branch_and_bound.MOST_STATES:
        return False
    return bool(np.log(np.diff(model.state_start)[model.live]).sum() <= math.log(SMALL))


@dataclass
class _Metered:
    """A local search, and how many evaluations it may still use."""

    search: Search
    judge: Judge
    quota: float
    used: float = 0.0

    @property
    def spent(self) -> bool:
        return self.used >= self.quota

    def __call__(self, query: Query[Rule], clock: Clock) -> Response[Rule]:
        if self.spent:
            return Response([])
        before = self.judge.work
        self.judge.allowance = before + self.quota - self.used
        response = self.search(query, clock)
        # Until the limits are met there is no answer to improve, so that work is nearly free.
        improving = query.weights[query.goal.objective].any()
        self.used += (self.judge.work - before) * (1.0 if improving else 0.2)
        self.judge.allowance = math.inf
        return response


class TableOracle:
    def __init__(self, judge: Judge, clock: Clock, seed: int, randomised: bool = True) -> None:
        self.judge, self._clock = judge, clock
        self._shared = SharedAdversary(judge)
        self._searches: list[Search] = [self._shared]
        self._local: list[_Metered] = []
        self._thrifty = False
        self._rounds = math.inf
        """How many more times the shared adversary may try to improve a feasible mixture."""
        self.negligible = 0.0
        """The share of the objective that is not worth a round."""
        setting, timed = judge.setting, math.isfinite(clock.time_limit)
        if setting.linear or len(setting.terms) == 1:
            return
        small, size = is_small(setting.model), len(setting.model.successor) + 1000
        least = _EVALUATIONS / setting.problem.uncertainty.expense
        allowance = max(least, _ENTRIES / size / len(setting.aims))
        self.negligible = 0.0 if small else 1e-3 * least / allowance
        self._thrifty = allowance == least and not timed
        # Gradients take twice the model's memory, so on a huge one only a time limit asks for them.
        if size > HUGE:
            allowance = 0.0
        # With little to share, operator (8) has to wait for a time limit to buy more.
        plain = 0.1 * allowance if allowance > 2 * least else 0.0
        self._local = [
            _Metered(self._shared.probe, judge, 0.1 * allowance),
            _Metered(GreedySearch(judge, by_visits=False), judge, plain),
            _Metered(GreedySearch(judge, by_visits=True), judge, 0.2 * allowance),
        ]
        if randomised:
            self._local.append(_Metered(Climb(judge), judge, 0.7 * allowance))
        self._searches += self._local
        if len(setting.stages) > 1:
            self._searches.append(partial(one_scenario_bounds, setting))
        if catalogue.fits(setting):
            self._searches.insert(1, catalogue.Catalogue(judge))
        elif small:
            self._searches.append(BestResponse(judge, math.inf))
        if timed:
            self._searches.append(self._with_more_effort)
            if not small and len(setting.model.states) <= branch_and_bound.MOST_STATES:
                self._searches.append(BestResponse(judge, SMALL))
            if randomised:
                self._searches.append(partial(_restart, judge, np.random.default_rng(seed)))

    @property
    def efforts(self) -> int:
        return len(self._searches)

    def renew(self, share: float, rounds: float = math.inf) -> None:
        """For a nearby problem: this share of the local searches' effort again, and at most so
        many rounds of the shared adversary."""
        self._rounds = rounds
        for search in self._local:
            search.used = 0.0 if share == 1 else search.quota
        if self._local and share < 1:  # a little effort goes furthest in one search
            self._local[-1].used = (1 - share) * self._local[-1].quota

    def start_like(self, other: TableOracle) -> None:
        """Start from the values that an oracle for a similar setting ended with."""
        self._shared.starts = other._shared.starts
        self.judge.start_like(other.judge)

    def respond(self, query: Query[Rule]) -> Response[Rule]:
        if query.effort == 0 and query.mixture and query.weights[query.goal.objective].any():
            # After the last local search, the prices only say how to mend its columns.
            done = self._thrifty and self._local[-1].used > 0 and self._local[-1].spent
            if (done and math.isinf(self._rounds)) or self._rounds <= 0:
                return Response([])
            self._rounds -= 1
        return self._searches[query.effort](query, self._clock)

    def refine(self, column: Column[Rule], accuracy: Floats) -> bool:
        return self.judge.refine(column, accuracy)

    def _with_more_effort(self, query: Query[Rule], clock: Clock) -> Response[Rule]:
        """Double the effort of the searches that ran out, until one helps or none runs out."""
        for _ in range(_MOST_DOUBLINGS):
            found = list[Column[Rule]]()
            for search in self._local:
                if search.spent and not clock.expired():
                    search.quota = 2 * max(search.used, _EVALUATIONS / 4)
                    found += search(query, clock).columns
            if not found or query.is_helped_by(found):
                return Response(found)
        return Response([])


def _restart(
    judge: Judge, generator: np.random.Generator, query: Query[Rule], clock: Clock
) -> Response[Rule]:
    """Climb from random rules near the mixture's, until one helps or many in a row have not."""
    assert query.mixture is not None
    rows, anchor = len(judge.setting.model.row_action), query.mixture.columns[0].plan
    for _ in range(_FRUITLESS_RESTARTS):
        if clock.expired():
            break
        shares = generator.exponential(size=rows) * 10 ** generator.uniform(-2, 1)
        shares[anchor.row] += anchor.share
        if query.is_helped_by(found := Climb(judge).climb(shares, query, clock)):
            return Response(found)
    return Response([])
