"""The distinct rules behind several policies, and keeping their randomness in step."""

import random
from collections.abc import Hashable, Mapping
from typing import Any

from surefoot.core.foreign import FunctionRule, PredictRule
from surefoot.core.policy import FittedRule, Policy, Rule, TableRule
from surefoot.errors import InputError
from surefoot.shifts.fingerprint import Fingerprints
from surefoot.simulation.luck import GENERATORS


def contents(rule: Rule) -> Any:
    """What a rule does, without what it has cached."""
    if isinstance(rule, TableRule):
        return [[*rule.states], [*rule.actions], rule.start, rule.action, rule.probability]
    try:
        return [type(rule), rule.saved()] if isinstance(rule, FittedRule) else rule
    except InputError:  # it holds a model of the user's, which cannot be saved
        return rule


def distinct_rules(
    policies: Mapping[str, Policy],
) -> tuple[list[Rule], dict[str, dict[int, float]]]:
    """The rules, and each policy's weight on them by position."""
    digest = Fingerprints()
    rules: list[Rule] = []
    positions: dict[Hashable, int] = {}
    weights: dict[str, dict[int, float]] = {name: {} for name in policies}
    for name, policy in policies.items():
        for rule, weight in zip(policy.components, policy.weights.tolist(), strict=True):
            if not weight:
                continue
            at = positions.setdefault(_identity(rule, digest), len(rules))
            if at == len(rules):
                rules.append(_light(rule))
            weights[name][at] = weights[name].get(at, 0.0) + weight
    return rules, weights


def _identity(rule: Rule, digest: Fingerprints) -> Hashable:
    """Only our own rules go by their contents. A user's may hold what no digest can see."""
    if isinstance(rule, FunctionRule):
        return FunctionRule, id(rule.function)
    if isinstance(rule, PredictRule):
        return PredictRule, id(rule.model)
    return id(rule) if (own := contents(rule)) is rule else digest(own)


def _light(rule: Rule) -> Rule:
    """A Stable-Baselines3 model without its environments, buffers and open logs."""
    if isinstance(rule, PredictRule):
        origin = getattr(rule.model.predict, "__module__", None) or ""
        if origin.startswith(("stable_baselines3.", "sb3_contrib.")) and hasattr(
            rule.model, "policy"
        ):
            return PredictRule(rule.model.policy, rule.normalizer)
    return rule


def generators_of(rule: Rule) -> list[Any]:
    """The sources of randomness that a user's function keeps for itself."""
    if isinstance(rule, TableRule | FittedRule | PredictRule):
        return []
    (digest := Fingerprints())(rule)
    met = (x for x in digest.met() if isinstance(x, GENERATORS))
    return [x for x in met if type(x) is not random.SystemRandom]
