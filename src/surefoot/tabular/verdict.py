"""From a mixture's columns to what users read, in their own signs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from surefoot.arrays import Floats
from surefoot.core.policy import Policy
from surefoot.core.results import ComponentResult, ConstraintResult, Result
from surefoot.optimize.game import Goal, Mixture
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.model import Model
from surefoot.tabular.rules import to_rule, to_table_rule
from surefoot.tabular.setting import Setting
from surefoot.uncertainty.confidence import Confidence


def rules_of(model: Model, policy: Policy) -> list[Rule]:
    return [to_rule(model, component) for component in policy.tables]


def judge_policy(judge: Judge, policy: Policy, accuracy: Floats) -> Mixture[Rule]:
    return judge.mixture(rules_of(judge.setting.model, policy), policy.weights, accuracy)


def policy_of(setting: Setting, mixture: Mixture[Rule]) -> Policy:
    return Policy([to_table_rule(setting.model, c.plan) for c in mixture.columns], mixture.weights)


def worst_cases(setting: Setting, mixture: Mixture[Rule]) -> list[float]:
    """The objective's worst case, then each constraint's."""
    signed = setting.by_signal(mixture.mean(lambda c: c.values)).min(axis=1)
    return [sign * float(x) + 0.0 for x, (_, sign) in zip(signed, setting.aims, strict=True)]


def nominal_values(
    judge: Judge, mixture: Mixture[Rule], accuracy: Floats
) -> Sequence[float | None]:
    if judge.nominal is None:
        return [None] * len(judge.setting.aims)
    rules = [column.plan for column in mixture.columns]
    return worst_cases(judge.setting, judge.nominal.mixture(rules, mixture.weights, accuracy))


def measured(
    judge: Judge,
    setting: Setting,
    goal: Goal,
    mixture: Mixture[Rule],
    prices: Floats | None,
    accuracy: Floats,
) -> dict[str, Any]:
    """The fields of a Result that describe the mixture. The judge may have other limits."""
    problem, worst = setting.problem, worst_cases(setting, mixture)
    nominal = worst if setting.linear else nominal_values(judge, mixture, accuracy)
    errors = setting.by_signal(mixture.mean(lambda c: c.errors)).max(axis=1).tolist()
    held = [bool(x >= 0) for x in setting.by_signal(mixture.slack(goal)).min(axis=1)]
    priced = (
        [None] * len(held) if prices is None else setting.by_signal(prices).sum(axis=1).tolist()
    )
    constraints = [
        ConstraintResult(c.signal, c.sense, c.limit, *numbers)
        for c, *numbers in zip(
            problem.constraints, worst[1:], nominal[1:], priced, errors[1:], held, strict=True
        )
    ]
    components = []
    for weight, column in zip(mixture.weights.tolist(), mixture.columns, strict=True):
        alone = Mixture.of(column)
        value, *rest = worst_cases(setting, alone)
        components.append(ComponentResult(weight, value, tuple(rest), alone.holds(goal)))
    return {
        "problem": problem,
        "value": worst[0],
        "error": errors[0],
        "nominal": nominal[0],
        "constraints": constraints,
        "components": components,
    }


def mark_unverified(setting: Setting, result: Result) -> Result:
    """Withdraw each claim that rests on a constrained signal's observed amounts alone.

    As in a simulator, the status is then `unverified` if the estimates satisfy the constraints.
    """
    is_unbounded = [name in setting.unbounded_signals for name, _ in setting.aims[1:]]
    if not any(is_unbounded):
        if result.holds and _has_unknown_objective(setting):
            return replace(result, status="feasible" if result.constraints else "unverified")
        return result
    constraints = [
        replace(constraint, holds=constraint.holds and not flag)
        for constraint, flag in zip(result.constraints, is_unbounded, strict=True)
    ]
    components = [replace(component, holds=False) for component in result.components]
    marked = replace(result, constraints=constraints, components=components)
    estimates_hold = isinstance(setting.problem.uncertainty, Confidence) and all(
        replace(c, worst_case=c.nominal).slack >= 0 for c in constraints if c.nominal is not None
    )
    if result.holds or estimates_hold:
        return replace(marked, status="unverified", clashes=[])
    return marked


def _has_unknown_objective(setting: Setting) -> bool:
    """Whether the objective lacks a range that its observed amounts cannot stand in for."""
    model, (name, _) = setting.model, setting.aims[0]
    if name not in setting.unbounded_signals or not isinstance(
        setting.problem.uncertainty, Confidence
    ):
        return False
    is_always_zero = not model.signals[name].amount.any()
    return bool(len(model.unobserved)) or is_always_zero or name in model.noisy_signals
