"""Judging any policy on any source."""

from typing import Any

from surefoot.api.arguments import any_policy, check_problem, policy_argument
from surefoot.api.solution import Solution
from surefoot.core.options import whole_number
from surefoot.core.problem import Problem
from surefoot.errors import InputError
from surefoot.offline.log import Log
from surefoot.tabular.model import Model

MOST_EPISODES = 1_000_000


def evaluate(
    policy: Any,
    source: Any,
    problem: Problem,
    *,
    episodes: int | None = None,
    regressor: Any = None,
    features: Any = None,
    confidence: float | None = None,
    horizon: int | None = None,
    seed: int = 0,
) -> Solution:
    """A policy's worst-case and nominal value for each signal of the problem, with error bounds.

    `policy` is a Policy, a Solution, a run folder or policy file, a mapping or function from states
    to actions (or to their probabilities), an (S,) or (S, A) array, or a Stable-Baselines3 model.

    On a Model the status is `feasible` if the policy keeps every limit and `infeasible` if it
    breaks one. In a simulator, given as `train` takes it, episodes run until the limits are settled
    at 95% confidence, or `episodes` of them do. On a Log the values come from fitted Q evaluation
    and are `unverified` at best; `regressor`, `features`, `confidence` and `horizon` are as in
    `learn`. Use a log that the policy was not learned from.
    """
    check_problem(problem)
    seed = whole_number(seed, "seed", 0)
    fitting = {"regressor": regressor, "features": features}
    fitting |= {"confidence": confidence, "horizon": horizon}
    fitting = {name: value for name, value in fitting.items() if value is not None}
    if fitting and not isinstance(source, Log):
        raise InputError(f"{next(iter(fitting))} applies only to a log.")
    if episodes is not None and isinstance(source, Model | Log):
        raise InputError("episodes applies only to a simulator.")
    if isinstance(source, Model):
        from surefoot.tabular.evaluation import evaluate_policy
        from surefoot.tabular.setting import Setting

        result = evaluate_policy(Setting(source, problem), policy_argument(policy, source))
        return Solution.of(result, source)
    if isinstance(source, Log):
        from surefoot.offline.evaluation import evaluate_on_log

        given = any_policy(policy)
        result = evaluate_on_log(given, source, problem, seed=seed, **fitting)
        return Solution.of(result, None)
    from surefoot.simulation.examiner import Examiner

    count = None if episodes is None else whole_number(episodes, "episodes", 1, MOST_EPISODES)
    with Examiner(source, problem) as examiner:
        return Solution.of(examiner.certify(any_policy(policy), seed, episodes=count), None)
