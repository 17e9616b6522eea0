"""Exact gradients of a rule's worst cases.

Holding each term's worst transitions fixed, its value changes with the probability of row `(s, a)`
at the rate `d(s)·A(s, a)`: the visits to `s` times the advantage, both under that worst case.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from surefoot.arrays import Floats
from surefoot.optimize.game import Column, Mixture
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.model import Model

_VISIT_ERROR = 0.03


class Slopes(NamedTuple):
    advantages: Floats
    """(terms, rows)"""
    visits: Floats
    """(terms, states)"""


def visits_of(
    judge: Judge, column: Column[Rule], term: int, accuracy: Floats, error: float = _VISIT_ERROR
) -> Floats:
    return judge.visits(column, term, judge.valued(column, term, accuracy[term]).values, error)


def slopes_of(
    judge: Judge,
    column: Column[Rule],
    terms: Sequence[int],
    accuracy: Floats,
) -> Slopes:
    model, rule = judge.setting.model, column.plan
    owner, states = model.row_state[rule.row], len(model.states)
    advantages = np.empty((len(terms), len(model.row_action)))
    for at, term in enumerate(terms):
        world, payoff = judge.setting.terms[term]
        rows = world.row_values(payoff, judge.valued(column, term, accuracy[term]).values)
        advantages[at] = rows - model.per_row(
            np.bincount(owner, rows[rule.row] * rule.share, states)
        )
    judge.work += 1
    return Slopes(advantages, np.array([visits_of(judge, column, t, accuracy) for t in terms]))


def best_rows(model: Model, scores: Floats) -> tuple[Any, Floats]:
    """For each state that is not terminal, its first row of the highest score, and that score."""
    firsts = model.state_start[:-1][model.live].astype(np.intp)
    best = np.maximum.reduceat(scores, firsts)
    tops = np.flatnonzero(scores == np.repeat(best, np.diff(model.state_start)[model.live]))
    return tops[tops.searchsorted(firsts)], best


def blend(
    judge: Judge, mixture: Mixture[Rule], accuracy: Floats, error: float = _VISIT_ERROR
) -> Floats:
    """For each row, the mixture's discounted use of it, under the first term's worst case.

    With no uncertainty, the stationary rule in these proportions has the mixture's values.
    """
    occupancies = (visits_of(judge, column, 0, accuracy, error) for column in mixture.columns)
    return blend_occupancies(judge.setting.model, mixture, occupancies)


def blend_occupancies(
    model: Model, mixture: Mixture[Rule], occupancies: Iterable[Floats]
) -> Floats:
    """As `blend`, given the state occupancy of each of the mixture's columns."""
    flow, plain = np.zeros(len(model.row_action)), np.zeros(len(model.row_action))
    for weight, column, visits in zip(mixture.weights, mixture.columns, occupancies, strict=True):
        rule = column.plan
        flow[rule.row] += weight * rule.share * visits[model.row_state[rule.row]]
        plain[rule.row] += weight * rule.share
    totals = model.per_row(np.bincount(model.row_state, flow, len(model.states)))
    np.divide(flow, totals, out=plain, where=totals > 1e-200)
    return plain
