"""Turning a mixture into one stationary rule, where that loses nothing."""

import math
from collections.abc import Callable

import numpy as np

from surefoot.arrays import EPSILON, Floats
from surefoot.core.policy import Policy
from surefoot.errors import InputError
from surefoot.optimize.game import Goal, Mixture
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.rules import rule_from_shares
from surefoot.tabular.setting import Setting
from surefoot.tabular.slopes import blend_occupancies, visits_of
from surefoot.tabular.values import find_horizon
from surefoot.tabular.verdict import judge_policy, policy_of, worst_cases

_MAX_ADJUSTMENT_COUNT = 8
_MAX_WEIGHT_CHANGE = math.sqrt(EPSILON)
"""A larger change to a mixture's weights would correct more than rounding."""


def as_stationary(setting: Setting, policy: Policy) -> Policy:
    """The rule that uses each row as much as the mixture does, checked by evaluating both.

    With no uncertainty it always has the mixture's values (Altman, Constrained Markov Decision
    Processes). Under a set, each signal and component has its own visits, and it may not.
    """
    if policy.stationary:
        return policy
    judge, goal = Judge(setting), setting.goal(0)
    exact = np.zeros(len(setting.terms))
    mixture = judge_policy(judge, policy, exact)
    occupancies = [visits_of(judge, column, 0, exact, error=0.0) for column in mixture.columns]

    def blend_weights(weights: Floats) -> Mixture[Rule]:
        shares = blend_occupancies(setting.model, Mixture(mixture.columns, weights), occupancies)
        return Mixture.of(judge.column(rule_from_shares(setting.model, shares), exact))

    single = blend_weights(mixture.weights)
    if not setting.linear:
        _check_worst_cases(judge, mixture, single)
    if mixture.holds(goal) and not single.holds(goal):
        single = _restore_limits(goal, mixture, blend_weights)
    return policy_of(setting, single)


def _check_worst_cases(judge: Judge, mixture: Mixture[Rule], single: Mixture[Rule]) -> None:
    """Raise if a worst case falls by more than the errors of both values and of the occupancies."""
    setting, (column,) = judge.setting, single.columns
    errors = mixture.mean(lambda c: c.errors) + column.errors
    for term, (world, _) in enumerate(setting.terms):
        valued = judge.valued(column, term, math.inf)
        largest = np.abs(valued.values + valued.shift).max()
        errors[term] += 4 * world.rounding * find_horizon(world, column.plan) * largest
    pairs = zip(worst_cases(setting, mixture), worst_cases(setting, single), strict=True)
    allowed = setting.by_signal(errors).max(axis=1)
    for (name, sign), error, (before, after) in zip(setting.aims, allowed, pairs, strict=True):
        if sign * (before - after) > error:
            raise InputError(
                f"Keep the mixture: under {setting.problem.uncertainty}, one stationary rule "
                f"would move the worst case of {name!r} from {before:.15g} to {after:.15g}."
            )


def _restore_limits(
    goal: Goal, mixture: Mixture[Rule], blend_weights: Callable[[Floats], Mixture[Rule]]
) -> Mixture[Rule]:
    """Offset the rounding of the blend, by the least change to the weights that moves it inside."""
    weights = mixture.weights
    margins = np.array([c.values[goal.limited] for c in mixture.columns]).T - goal.floors[:, None]
    scales = np.abs(margins).max(axis=1).clip(np.finfo(float).tiny)
    for attempt in range(_MAX_ADJUSTMENT_COUNT):
        single = blend_weights(weights)
        if single.holds(goal):
            return single
        deficit = (goal.floors - single.columns[0].sure[goal.limited]) / scales
        is_binding = deficit > -_MAX_WEIGHT_CHANGE
        system = np.vstack(((margins / scales[:, None])[is_binding], np.ones(len(weights))))
        step = np.where(single.slack(goal) < 0, 2**attempt * (deficit + EPSILON), 0.0)
        weights = weights + np.linalg.lstsq(system, np.append(step[is_binding], 0.0))[0]
        if weights.min() < 0 or np.abs(weights - mixture.weights).max() > _MAX_WEIGHT_CHANGE:
            break
    raise InputError("Keep the mixture: one stationary rule would just miss a limit.")
