"""Evaluating a given policy on a table."""

import time

import numpy as np

from surefoot.core.policy import Policy
from surefoot.core.results import Result, Status
from surefoot.optimize.game import Mixture
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.setting import Setting
from surefoot.tabular.verdict import judge_policy, mark_unverified, measured

_PRECISION = 1e-9


def settled_mixture(judge: Judge, policy: Policy) -> Mixture[Rule]:
    """The policy's columns, exact enough to tell whether each limit holds where rounding allows."""
    goal = judge.setting.goal(_PRECISION)
    mixture = judge_policy(judge, policy, _PRECISION * goal.sizes)
    distance = np.abs(mixture.mean(lambda c: c.values)[goal.limited] - goal.floors)
    if (distance <= mixture.mean(lambda c: c.errors)[goal.limited]).any():
        for column in mixture.columns:
            judge.refine(column, np.zeros_like(goal.sizes))
    return mixture


def evaluate_policy(setting: Setting, policy: Policy) -> Result:
    """The status is about this policy: `infeasible` means that it is sure to break a limit."""
    began, goal = time.perf_counter(), setting.goal(_PRECISION)
    mixture = settled_mixture(judge := Judge(setting), policy)
    at_best = mixture.mean(lambda c: c.values + c.errors)[goal.limited]
    status: Status = "infeasible" if (at_best < goal.floors).any() else "unknown"
    result = Result(
        policy=policy,
        status="feasible" if mixture.holds(goal) else status,
        notes=setting.notes,
        **measured(judge, setting, goal, mixture, None, goal.tolerance * goal.sizes),
        seconds=time.perf_counter() - began,
    )
    return mark_unverified(setting, result)
