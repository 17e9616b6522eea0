"""Scenarios among which the adversary chooses anew for each state-action pair."""

import dataclasses

import numpy as np

from surefoot.arrays import Floats
from surefoot.tabular.assemble import offsets
from surefoot.tabular.model import Model, Signal
from surefoot.tabular.world import Nature
from surefoot.uncertainty.finite import FiniteSetTag


def merge_scenarios(model: Model) -> tuple[Model, Nature]:
    """Return one model whose rows list every scenario's outcomes, and the set that picks one."""
    scenarios = list(model.scenarios.values())
    row_indices = np.arange(len(model.row_action))
    rows = np.concatenate([scenario.per_outcome(row_indices) for scenario in scenarios])
    probability = np.concatenate([scenario.probability for scenario in scenarios])
    order = rows.argsort(kind="stable")
    order = order[probability[order] > 0]

    def merge_amounts(name: str) -> Floats:
        return np.concatenate([scenario.get_outcome_amounts(name) for scenario in scenarios])[order]

    merged = dataclasses.replace(
        model,
        row_start=offsets(np.bincount(rows[order])),
        successor=np.concatenate([scenario.successor for scenario in scenarios])[order],
        probability=probability[order] / len(scenarios),
        signals={name: Signal("transition", merge_amounts(name)) for name in model.signals},
        low=None,
        high=None,
        count=None,
        scenarios={},
    )
    sizes = [len(scenario.successor) for scenario in scenarios]
    candidate = np.repeat(np.arange(1.0, len(scenarios) + 1), sizes)[order]
    return merged, Nature(FiniteSetTag(), low=np.zeros(len(order)), high=candidate)
