"""What a policy file holds."""

from typing import Any

from rich.console import RenderableType

from surefoot.core.policy import Policy, TableRule
from surefoot.report.contents import capped_table
from surefoot.report.display import label, percent
from surefoot.report.policy_tables import choices_table
from surefoot.report.terminal import stacked

_KINDS = {"q": "fitted Q, from learn", "network": "a network, from train"}
_MOST_STATES = 20


def policy_contents(policy: Policy) -> dict[str, Any]:
    components = [
        {
            "weight": weight,
            "kind": "table" if isinstance(rule, TableRule) else getattr(rule, "kind", None),
            "deterministic": rule.deterministic,
        }
        for rule, weight in zip(policy.components, policy.weights.tolist(), strict=True)
    ]
    return {"components": components}


def policy_view(source: str, policy: Policy) -> RenderableType:
    rows = [
        [
            str(at),
            percent(own["weight"]),
            _KINDS.get(own["kind"], "a table"),
            "deterministic" if own["deterministic"] else "randomised",
        ]
        for at, own in enumerate(policy_contents(policy)["components"])
    ]
    columns = ["Component", "Weight", "Rule", "Actions"]
    caption = "A policy file holds no verdict. For one, use evaluate."
    return stacked(
        [
            capped_table(label(source, 200), columns, "lrll", rows, caption),
            choices_table(policy, _MOST_STATES) if policy.tabular else None,
        ]
    )
