"""What the public functions accept in place of a Policy, and what they refuse."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from surefoot.core.foreign import FunctionRule, PredictRule
from surefoot.core.policy import Policy, Rule
from surefoot.core.problem import Problem
from surefoot.core.results import Result
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.tabular.model import Model


def check_problem(problem: object) -> None:
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem, not {type(problem).__name__}.")


def check_job(model: object, problem: object) -> None:
    from surefoot.tabular.model import Model

    if not isinstance(model, Model):
        raise InputError(
            f"Expected a Model, not {type(model).__name__}. Make one with read_model or "
            "Model.from_arrays. On a log use learn or evaluate, and in a simulator train, evaluate "
            "or stress."
        )
    check_problem(problem)


def _known_policy(given: Any) -> Policy | None:
    """A Policy from the forms that mean the same on every source."""
    if isinstance(given, Policy):
        return given
    if isinstance(given, Result):
        return given.policy
    if isinstance(given, Rule | Mapping):
        return Policy([given])
    if hasattr(given, "predict") and hasattr(given, "action_space"):
        return Policy([PredictRule.from_model(given)])
    if not isinstance(given, str | os.PathLike):
        return None
    from surefoot.formats.policy_table import read_policy
    from surefoot.formats.run import load_run

    if os.path.isdir(given) or os.path.basename(given) == "run.json":
        return load_run(given)[0].policy
    return read_policy(given)


def policy_argument(given: Any, model: Model) -> Policy:
    """A policy that lists its choices in a model's states, from any form that `evaluate` takes."""
    from surefoot.tabular.rules import as_policy, tabulated

    policy = _known_policy(given) or as_policy(given, model)
    if policy.tabular:
        return policy
    tables = [tabulated(model, rule.probabilities) for rule in policy.components]
    return Policy(tables, policy.weights)


def any_policy(given: Any) -> Policy:
    """A Policy for a log or a simulator, from any form that `evaluate` takes."""
    if (policy := _known_policy(given)) is not None:
        return policy
    if callable(given):
        return Policy([FunctionRule(given)])
    if isinstance(given, np.ndarray | list | tuple) and len(given):
        rows = (np.asarray(row).tolist() for row in given)
        choices = (dict(enumerate(row)) if isinstance(row, list) else row for row in rows)
        return Policy([dict(enumerate(choices))])
    raise InputError(
        "policy: give a Policy, a Solution, a run folder, a function from an observation to an "
        f"action, or a Stable-Baselines3 model, not {type(given).__name__}."
    )
