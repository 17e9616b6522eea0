"""What a simulator shows, takes and pays."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from rich.console import RenderableType

from surefoot.report.contents import capped_table
from surefoot.report.display import Table, label
from surefoot.report.evidence import interval_text
from surefoot.report.terminal import stacked
from surefoot.simulation.fleet import Fleet
from surefoot.simulation.simulator import Simulator, five_values


def simulator_contents(simulator: Simulator) -> dict[str, Any]:
    """The spaces, and the signals of one step under a random action."""
    with Fleet(simulator, [], 1) as fleet:
        fleet.reset([0])
        env = fleet.envs[0]
        env.action_space.seed(0)
        info = five_values(env.step(env.action_space.sample()))[-1]
        # A vector environment adds a mask named `_key` for each key.
        names = [
            name
            for name, amount in info.items()
            if isinstance(amount, Real | np.bool_)
            or (fleet.vectorised and np.ndim(amount) == 1 and not name.startswith("_"))
        ]
        time_limit = fleet.declarations.time_limit
        return {
            "observation_space": str(fleet.observation_space),
            "action_space": str(fleet.action_space),
            "time_limit": int(time_limit) if math.isfinite(time_limit) else None,
            "deterministic": fleet.deterministic,
            "signals": [
                {
                    "name": name,
                    "reading": fleet.readings.get(name, "transition"),
                    "range": fleet.ranges.get(name),
                }
                for name in dict.fromkeys(["reward", *names])
            ],
        }


def simulator_view(source: str, facts: Mapping[str, Any]) -> RenderableType:
    limit = facts["time_limit"]
    rows = [
        ["Observation", label(facts["observation_space"], 200)],
        ["Action", label(facts["action_space"], 200)],
        ["Time limit", "none declared" if limit is None else f"{limit:,} steps"],
        ["Deterministic", "declared" if facts["deterministic"] else "not declared"],
    ]
    signals = [
        [label(own["name"]), own["reading"], interval_text(own["range"])]
        for own in facts["signals"]
    ]
    caption = (
        "These are the reward and the numbers in the first step's info. A limit can be "
        "established only if its signal has a range, which --range can give."
    )
    return stacked(
        [
            Table(label(source, 200), ["", ""], "ll", rows),
            capped_table("Signals", ["Signal", "Reading", "Range"], "llr", signals, caption),
        ]
    )
