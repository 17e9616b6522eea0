"""What a table implies where its problem is silent."""

import dataclasses

import numpy as np

from surefoot.core.problem import Constraint, Problem
from surefoot.tabular.model import Model
from surefoot.uncertainty.base import DefaultSet, Scenarios, Uncertainty
from surefoot.uncertainty.confidence import Confidence
from surefoot.uncertainty.interval import Interval


def apply_defaults(model: Model, problem: Problem) -> Problem:
    """Return `problem` with the default set resolved and any implied constraint appended."""
    if isinstance(problem.uncertainty, DefaultSet):
        problem = problem.under(_choose_default_set(model, problem.uncertainty))
    if problem.discount == 1 and can_avoid_target(model, problem):
        assert model.target_signal is not None
        constraints = (*problem.constraints, Constraint(model.target_signal, ">=", 1))
        problem = dataclasses.replace(problem, constraints=constraints)
    return problem


def _choose_default_set(model: Model, default: DefaultSet) -> Uncertainty:
    if model.scenarios:
        # No set covers both scenarios and their counts or bounds, so the user has to choose.
        return Scenarios() if model.count is None and model.low is None else default
    if model.low is not None:
        return Interval()
    return default if model.count is None else Confidence(keep_support=default.keep_support)


def can_avoid_target(model: Model, problem: Problem) -> bool:
    """Whether a cost to the target could be minimised by entering a state that never reaches it.

    As in PRISM and Storm, a cost to the target counts only policies that reach it almost surely,
    unless the problem has a constraint of its own on the target.
    """
    target = model.target_signal
    if target is None or problem.minimize is None:
        return False
    if any(model.signal_name(name) == target for name, _ in problem.aims):
        return False
    from surefoot.tabular.undiscounted import find_states_leading_to

    is_target = np.zeros(len(model.states), np.bool_)
    is_target[model.successor[model.get_outcome_amounts(target) > 0]] = True
    is_relevant = model.live.copy()
    is_relevant[model.successor] = True
    return bool((is_relevant & ~find_states_leading_to(model, is_target)).any())
