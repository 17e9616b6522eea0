"""A policy of fitted rules in one safetensors file. Arrays that rules share are stored once."""

from pathlib import Path
from typing import Any

from surefoot.core.policy import FittedRule, Policy
from surefoot.errors import InputError
from surefoot.storage import read_tensors, set_source_paths, write_tensors


def write_fitted(policy: Policy, path: Path) -> None:
    stored: dict[int, tuple[str, Any]] = {}
    components: list[dict[str, Any]] = []
    for rule, weight in zip(policy.components, policy.weights.tolist(), strict=True):
        if not isinstance(rule, FittedRule):
            raise InputError(
                "This policy is your own function or model, which cannot be saved without "
                "pickle. Keep the numbers with to_dict() or report()."
            )
        spec, arrays = rule.saved()
        names = {
            name: stored.setdefault(id(array), (f"{len(components)}.{name}", array))[0]
            for name, array in arrays.items()
        }
        components.append({"kind": rule.kind, "weight": weight, "spec": spec, "arrays": names})
    write_tensors(path, {"components": components}, dict(stored.values()))


def read_fitted(path: Path, network: Any) -> Policy:
    meta, stored = read_tensors(path)
    if "components" not in meta:
        raise InputError(f"{path} holds no policy. A run's is in policy.safetensors.")
    rules = [
        _rule_type(own["kind"], path).restored(
            own["spec"], {name: stored[key] for name, key in own["arrays"].items()}, network
        )
        for own in meta["components"]
    ]
    policy = Policy(rules, [own["weight"] for own in meta["components"]])
    set_source_paths(policy, [path])
    return policy


def _rule_type(kind: str, path: Path) -> type[FittedRule]:
    if kind == "q":
        from surefoot.offline.rule import QRule

        return QRule
    if kind == "network":
        from surefoot.online.rule import NetworkRule

        return NetworkRule
    raise InputError(f"{path} holds a rule of the kind {kind!r}. Upgrade Surefoot to load it.")
