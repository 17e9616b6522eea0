"""Turning rules into columns: each term's worst case, with its error."""

import math
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from functools import cached_property

import numpy as np

from surefoot.arrays import EPSILON, Floats
from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Column, Mixture
from surefoot.tabular.certificate import PAIRWISE_ROUNDING, Valued
from surefoot.tabular.layout import Rule
from surefoot.tabular.occupancy import occupancy
from surefoot.tabular.payoffs import bound_cancellation
from surefoot.tabular.refinement import bound_total, evaluate_rule
from surefoot.tabular.setting import Setting
from surefoot.tabular.values import bound_state_cancellation, never_pays

HUGE = 3e7
"""From this many transitions, memory counts for more than speed."""
_REMEMBERED_BYTES = 40e6
_NOTHING_LEFT = 1e-40
"""Values that tend to zero are not followed below this share of the signal's largest amount."""


class Judge:
    """Evaluates rules in one setting. Each evaluation starts from the nearest one it remembers."""

    def __init__(self, setting: Setting) -> None:
        self.setting = setting
        self.columns: dict[Hashable, Column[Rule]] = {}
        self.work, self.allowance = 0.0, math.inf
        """Rules evaluated and gradients taken so far, and where a local search has to stop."""
        terms, states = len(setting.terms), len(setting.model.states)
        self._room = max(terms, min(30 * terms, int(_REMEMBERED_BYTES / 8 / states)))
        self._valued: OrderedDict[tuple[Hashable, int], Valued] = OrderedDict()
        self._elsewhere: Mapping[tuple[Hashable, int], Valued] = {}
        """What the same rules were worth at another radius."""
        self._latest: list[Floats | None] = [None] * terms
        self._visits: list[Floats | None] = [None] * terms
        self._asked: dict[Hashable, Floats] = {}
        goal = setting.goal(0)
        self._zero_limits: list[int] = goal.limited[goal.floors == 0].tolist()
        self._not_zero: set[tuple[Hashable, int]] = set()
        self._forgiven = np.ones(terms)
        """0 where a signal that only does harm is limited to none: any at all is too much."""
        for term in self._zero_limits:
            payoff = setting.terms[term][1]
            self._forgiven[term] = max(payoff.row.max(), payoff.entry.max(initial=0.0)) > 0

    @cached_property
    def nominal(self) -> Judge | None:
        """The judge with no uncertainty, if the model has a nominal law."""
        return None if self.setting.nominal is None else Judge(self.setting.nominal)

    def start_like(self, other: Judge) -> None:
        """Start from the values that a judge of the same problem at another radius ended with."""
        self._latest, self._visits = list(other._latest), list(other._visits)
        self._elsewhere = other._valued
        for own, theirs in zip(self.setting.stages, other.setting.stages, strict=True):
            own.world.solver.slow = theirs.world.solver.slow
        vars(self)["nominal"] = other.nominal

    def spent(self, clock: Clock) -> bool:
        """Whether the local searches have to stop."""
        return self.work >= self.allowance or clock.expired()

    def column(
        self, rule: Rule, accuracy: Floats, known: dict[int, Valued] | None = None
    ) -> Column[Rule]:
        """The rule's column. `known` holds terms that the caller has just evaluated."""
        randomised = len(rule.row) > np.count_nonzero(self.setting.model.live)
        key = hash(rule.row.tobytes() + (rule.share.tobytes() if randomised else b""))
        if key not in self.columns:
            terms = len(accuracy)
            errors, self._asked[key] = np.full(terms, np.inf), np.full(terms, np.inf)
            self.columns[key] = Column(rule, key, np.zeros(terms), errors, np.zeros(terms))
            self.work += 1
        column = self.columns[key]
        for term, valued in (known or {}).items():
            self._keep(column, term, valued)
        self.refine(column, accuracy)
        self._settle_zeros(column, self._zero_limits)
        return column

    def mixture(self, rules: Iterable[Rule], weights: Floats, accuracy: Floats) -> Mixture[Rule]:
        return Mixture([self.column(rule, accuracy) for rule in rules], weights)

    def refine(self, column: Column[Rule], accuracy: Floats) -> bool:
        """Tighten the errors that are above `accuracy`. Says whether there were any to try."""
        asked = self._asked[column.key]
        wanting = (column.errors > accuracy) & (asked > accuracy)
        if not wanting.any():
            return False
        stages = len(self.setting.stages)
        for stage in range(stages):
            terms = [t for t in range(stage, len(accuracy), stages) if wanting[t]]
            world = self.setting.stages[stage].world
            # Reversing a chain doubles its memory, so on a huge model it has to save more solves.
            enough = 2 if len(world.model.successor) < HUGE else 5
            if len(terms) >= enough and not world.robust and world.horizon_is_bound:
                self._by_occupancy(column, terms, accuracy)
            for term in terms:
                if column.errors[term] > accuracy[term]:
                    self.valued(column, term, accuracy[term])
        asked[wanting] = accuracy[wanting]
        # A frontier moves the limits under this judge, so any of them may have become zero.
        self._settle_zeros(column, np.flatnonzero(wanting & (accuracy == 0)).tolist())
        return True

    def _settle_zeros(self, column: Column[Rule], terms: Iterable[int]) -> None:
        """Otherwise the sign of a rounding error would decide whether a limit of zero holds."""
        for term in terms:
            open_question = abs(column.values[term]) <= column.errors[term] < math.inf
            if open_question and column.errors[term] and (column.key, term) not in self._not_zero:
                if never_pays(*self.setting.terms[term], column.plan):
                    column.values[term] = column.errors[term] = column.rounding[term] = 0.0
                else:
                    self._not_zero.add((column.key, term))

    def valued(self, column: Column[Rule], term: int, accuracy: float) -> Valued:
        """The worst-case values of every state."""
        valued = self._valued.get((column.key, term))
        if valued is None or accuracy < min(valued.error, valued.improvable_below):
            accuracy = max(accuracy, _NOTHING_LEFT * self.setting.units[term])
            near = valued or self._elsewhere.get((column.key, term))
            start = self._latest[term] if near is None else near.values
            valued = evaluate_rule(*self.setting.terms[term], column.plan, accuracy, start)
            self._keep(column, term, valued)
        return valued

    def visits(self, column: Column[Rule], term: int, values: Floats, accuracy: float) -> Floats:
        """Discounted visits to each state under the term's own worst case, to a relative error."""
        world, payoff = self.setting.terms[term]
        chain = world.respond(payoff, values, column.plan)
        visits, _ = occupancy(world, chain, accuracy * world.horizon, self._visits[term])
        self._visits[term] = visits
        return visits.clip(0)

    def _keep(self, column: Column[Rule], term: int, valued: Valued) -> None:
        self._latest[term] = valued.values
        self._valued[column.key, term] = valued
        self._valued.move_to_end((column.key, term))
        if len(self._valued) > self._room:
            self._valued.popitem(last=False)
        tolerance = valued.tolerance
        if valued.improvable_below == 0 and self._is_equality(term, column.plan):
            world, payoff = self.setting.terms[term]
            sizes = np.abs(valued.values) + bound_state_cancellation(world, payoff, column.plan)
            tolerance += 2 * EPSILON * bound_total(world, column.plan, sizes, 0.0)[0]
        tolerance *= self._forgiven[term]
        if valued.error - tolerance <= column.errors[term] - column.rounding[term]:
            column.values[term], column.errors[term] = valued.value, valued.error
            column.rounding[term] = tolerance

    def _is_equality(self, term: int, rule: Rule) -> bool:
        """Whether `rule` is randomised, and another limit bounds the term from the other side.

        No rounded action probabilities meet both exactly, whatever the size of the limit.
        """
        if len(rule.row) == np.count_nonzero(self.setting.model.live):
            return False
        goal, payoff = self.setting.goal(0), self.setting.terms[term][1]
        floors = dict(zip(goal.limited.tolist(), goal.floors.tolist(), strict=True))
        opposites = [self.setting.terms[t][1] for t in floors if -floors[t] == floors.get(term)]
        return any(
            np.array_equal(x.row, -payoff.row) and np.array_equal(x.entry, -payoff.entry)
            for x in opposites
        )

    def _by_occupancy(self, column: Column[Rule], terms: Iterable[int], accuracy: Floats) -> None:
        """With no uncertainty, one solve values every term, unless it cannot be exact enough."""
        rule, paid = column.plan, {}
        for term in terms:
            world, payoff = self.setting.terms[term]
            amounts = payoff.mean[rule.row]
            largest = float(np.abs(amounts).max()) + bound_cancellation(payoff, is_robust=False)
            if accuracy[term] > 10 * world.rounding * world.horizon**2 * largest:
                paid[term] = amounts, largest
        if len(paid) < 2:
            return
        first = min(paid)
        needed = min(accuracy[t] / (largest or 1.0) for t, (_, largest) in paid.items())
        # Setting the chain up costs as much as several digits, so spare it a second visit.
        needed *= 0.1 if world.reversed_solver.slow else 0.003
        chain = world.respond(payoff, world.initial, rule)
        visits, error = occupancy(
            world, chain, needed, self._visits[first % len(self.setting.stages)]
        )
        self._visits[first % len(self.setting.stages)] = visits
        flow = visits[self.setting.model.row_state[rule.row]] * rule.share
        error += (world.bound_rounding(rule) + PAIRWISE_ROUNDING) * world.horizon
        for term, (amounts, largest) in paid.items():
            if error * largest < column.errors[term]:
                column.values[term], column.errors[term] = (flow * amounts).sum(), error * largest
                column.rounding[term] = 0.0
