"""Trust-region search over randomised rules: the step of Achiam et al., Constrained Policy
Optimization, on exact worst-case gradients.

The rule is a softmax over each state's rows. In the Fisher metric of the mean visits `d̄`, a term's
natural gradient is `d(s)/d̄(s)·A(s, a)`, so the step needs only a small Gram matrix. The metric is
stiffened in states whose steps zigzag across a kink, and eased where they keep their direction.
Every iterate becomes a column, and the LP mends what the linearised limits miss.
"""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Floats
from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Column, Goal, Mixture, Query, Response
from surefoot.optimize.span_step import recover_in_span, solve_in_span
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.model import Model
from surefoot.tabular.rules import rule_from_shares, shares_of
from surefoot.tabular.slopes import best_rows, blend, slopes_of

_FIRST_RADIUS, _LARGEST_RADIUS = 0.05, 0.1
_STEPS = 60
_NEAREST = 6
"""How many objective terms, and at least how many limited ones, a step takes into account."""
_DROPPED = 0.003
"""A row less likely than this, relative to its state's likeliest, is left out of the column."""
_LOWEST_LOGIT = -8.0
"""No row falls further behind than this, so that any can come back in a few steps."""
_LONGEST_MOVE = 3.0
_PETTY = 1e-5
"""Steps that promise less than this share of the objective are not taken."""


class _Program(NamedTuple):
    """What a step raises, then the costs that it keeps, as linear forms in the terms."""

    forms: Floats
    levels: Floats
    """Each form's multiple of a level that every objective term has to stay above."""
    violations: Floats


class _Step(NamedTuple):
    move: Floats
    weights: Floats
    """The combination of terms that the move ascends, on the scale of the query's weights."""
    promise: float
    """What that combination would gain if it were linear."""


class Climb:
    def __init__(self, judge: Judge) -> None:
        self._judge, self._model = judge, judge.setting.model

    def __call__(self, query: Query[Rule], clock: Clock) -> Response[Rule]:
        """Climb within the limits from one rule that is like the whole mixture.

        Components that go different ways make a poor rule together. Then each climbs by itself,
        with the limits priced in.
        """
        assert query.mixture is not None
        found = self.climb(self._start(query.mixture, query), query, clock)
        for weight, column in zip(query.mixture.weights, query.mixture.columns, strict=True):
            if query.is_helped_by(found) or self._judge.spent(clock) or weight < 0.02:
                break
            start = self._start(Mixture.of(column), query)
            found += self.climb(start, query, clock, priced=True)
        return Response(found)

    def _start(self, mixture: Mixture[Rule], query: Query[Rule]) -> Floats:
        """A deterministic rule has no gradient, so rows that are nearly as good join in."""
        terms = np.flatnonzero(query.weights)
        slopes = slopes_of(self._judge, mixture.columns[0], terms.tolist(), query.accuracy)
        scores = np.einsum("t,tr->r", query.weights[terms], slopes.advantages)
        behind = _best_in_state(self._model, scores) - scores
        typical = float(np.quantile(behind[behind > 0], 0.25)) if behind.any() else 1.0
        near: Floats = 0.3 * np.exp(-behind / typical)
        return blend(self._judge, mixture, query.accuracy) + near

    def climb(
        self, shares: Floats, query: Query[Rule], clock: Clock, priced: bool = False
    ) -> list[Column[Rule]]:
        """The iterates from the rule with these shares of the rows."""
        judge, model, accuracy, weights = self._judge, self._model, query.accuracy, query.weights
        logits, radius = _centred(model, np.log(shares + 1e-300)), _FIRST_RADIUS
        useful, found = float(weights @ accuracy), [self._column(logits, accuracy)]
        petty = max(useful, _PETTY * _worth(query))
        pace, last = np.ones(len(model.states)), np.zeros_like(logits)
        while len(found) <= _STEPS and not judge.spent(clock):
            here = found[-1]
            program = _priced(weights) if priced else _within_limits(query.goal, here.values)
            step = self._step(here, program, weights, accuracy, pace, radius, query.goal)
            if step is None:
                break
            move, weights = step.move.clip(-_LONGEST_MOVE, _LONGEST_MOVE), step.weights
            turn = np.bincount(
                model.row_state, shares_of(model, here.plan) * move * last, len(pace)
            )
            pace *= np.select([turn > 0, turn < 0], [1.5, 0.5], 1.0)
            logits, last = _centred(model, logits + move), move
            accuracy = query.accuracy * max(1.0, 0.5 * step.promise / (useful or np.inf))
            found.append(self._column(logits, accuracy))
            # Worst cases have kinks, so a poor step is kept, as in a subgradient method.
            ratio = float(weights @ (found[-1].values - here.values)) / step.promise
            radius *= 1.5 if ratio > 0.5 else 1.0 if ratio > 0.1 else 0.4
            radius = min(radius, _LARGEST_RADIUS)
            behind = query.to_beat - max(float(query.weights @ c.values) for c in found)
            if step.promise < max(petty, behind / 4 if len(found) > 2 else 0.0):
                break
        for column in found[-2:]:
            judge.refine(column, query.accuracy)
        return found

    def _column(self, logits: Floats, accuracy: Floats) -> Column[Rule]:
        shares = np.exp(logits)
        rule = rule_from_shares(self._model, shares * (shares >= _DROPPED))
        return self._judge.column(rule, accuracy)

    def _step(
        self,
        here: Column[Rule],
        program: _Program,
        weights: Floats,
        accuracy: Floats,
        pace: Floats,
        radius: float,
        goal: Goal,
    ) -> _Step | None:
        model, (forms, levels, violations) = self._model, program
        terms = np.flatnonzero(forms.any(axis=0))
        advantages, visits = slopes_of(self._judge, here, terms.tolist(), accuracy)
        mean = visits.mean(axis=0) + 1e-12 * visits.max() + 1e-300
        pace = pace * (mean.sum() / (pace * mean).sum())
        natural = advantages * (visits * (pace * mean.sum() / mean))[:, model.row_state]
        directions = np.einsum("ft,tr->fr", forms[:, terms], natural)
        # A dropped row that would help counts as just present, or a corner would have no way out.
        helps = np.einsum("t,tr->r", weights[terms], natural) > 0
        law = np.maximum(shares_of(model, here.plan), _DROPPED / 5 * helps)
        metric = law * model.per_row(mean / mean.sum() / pace)
        gram = np.einsum("fr,gr->fg", directions * metric, directions)
        # The level is one more coordinate, so cheap that it takes little of the radius. The ridge
        # makes the multipliers unique where there are more costs than free directions.
        whole = gram + 100 * gram.diagonal()[levels > 0].max(initial=0.0) * np.outer(levels, levels)
        whole += np.diag(1e-5 * gram.diagonal())
        try:
            factors = solve_in_span(whole, violations, radius)
            factors = recover_in_span(whole, violations, radius) if factors is None else factors
        except ArithmeticError:  # this is a search, and the columns so far stand
            return None
        if factors is None:
            return None
        ascended, length = factors @ forms, float(factors @ gram @ factors)
        scale = float(np.abs(ascended) @ goal.sizes) / float(np.abs(weights) @ goal.sizes)
        if not (length > 0 and scale > 0):
            return None
        return _Step(np.einsum("f,fr->r", factors, directions), ascended / scale, length / scale)


def _worth(query: Query[Rule]) -> float:
    """The size of the objective. It is 0 while the limits are unmet, when no gain is petty."""
    assert query.mixture is not None
    weight = float(query.weights[query.goal.objective].sum())
    return weight * abs(query.mixture.value(query.goal))


def _priced(weights: Floats) -> _Program:
    return _Program(weights[None, :], np.zeros(1), np.zeros(0))


def _within_limits(goal: Goal, values: Floats) -> _Program:
    identity, violations = np.eye(len(values)), goal.floors - values[goal.limited]
    nearest = np.argsort(-violations / goal.violation_units)
    nearest = nearest[: max(_NEAREST, len(goal.limited) // len(goal.objective))]
    costs, violations = -identity[goal.limited[nearest]], violations[nearest]
    if len(goal.objective) == 1:
        forms = np.vstack((identity[goal.objective], costs))
        return _Program(forms, np.zeros(len(forms)), violations)
    lowest = goal.objective[np.argsort(values[goal.objective])[:_NEAREST]]
    forms = np.vstack((np.zeros(len(values)), -identity[lowest], costs))
    levels = (np.arange(len(forms)) <= len(lowest)).astype(np.float64)
    return _Program(forms, levels, np.append(values[lowest[0]] - values[lowest], violations))


def _best_in_state(model: Model, scores: Floats) -> Floats:
    return np.repeat(best_rows(model, scores)[1], np.diff(model.state_start)[model.live])


def _centred(model: Model, logits: Floats) -> Floats:
    return np.maximum(logits - _best_in_state(model, logits), _LOWEST_LOGIT)
