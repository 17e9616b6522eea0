"""What a log holds: as plain data, and for the terminal."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from rich.console import RenderableType
from rich.filesize import decimal

from surefoot.offline.log import Log
from surefoot.report.contents import capped_table
from surefoot.report.display import Table, counted, label, number, percent
from surefoot.report.terminal import stacked


def log_contents(log: Log) -> dict[str, Any]:
    """Counts and ranges, and what reading the log assumed."""
    lengths = np.diff(log.episode_start)
    taken = np.bincount(log.actions, minlength=len(log.action_labels))
    return {
        "transitions": len(log),
        "episodes": log.episodes,
        "terminated": int(log.terminated.sum()),
        "truncated": int(log.truncated.sum()),
        "starts": int(log.from_start.sum()),
        "lengths": {
            "least": int(lengths.min()),
            "mean": float(lengths.mean()),
            "most": int(lengths.max()),
        },
        "observation": {
            "description": str(log.encoding),
            "shape": list(log.encoding.shape),
            "names": list(log.observation_names),
            "categories": {name: list(x) for name, x in log.encoding.categories.items()},
        },
        "bytes": log.nbytes,
        "actions": [
            {"action": action, "count": count}
            for action, count in zip(log.action_labels, taken.tolist(), strict=True)
        ],
        "signals": [
            {
                "name": name,
                "low": float(amounts.min()),
                "high": float(amounts.max()),
                "mean": float(amounts.mean()),
                "per_episode": float(amounts.sum()) / log.episodes,
            }
            for name, amounts in log.signals.items()
        ],
        "notes": list(log.notes),
    }


def log_contents_view(source: str, facts: Mapping[str, Any]) -> RenderableType:
    lengths, observation = facts["lengths"], facts["observation"]
    texts = [f"{name} ({len(x)} kinds)" for name, x in observation["categories"].items()]
    rows = [
        ["Transitions", f"{facts['transitions']:,}, in {decimal(facts['bytes'])}"],
        [
            "Episodes",
            f"{facts['episodes']:,}: {facts['terminated']:,} terminated, "
            f"{facts['truncated']:,} truncated",
        ],
        [
            "Steps an episode",
            f"{lengths['least']:,} to {lengths['most']:,}, mean {number(lengths['mean'])}",
        ],
        ["Start states", f"the first observation of {counted(facts['starts'], 'episode')}"],
        ["Observation", label(observation["description"], 300)],
        *([["Categories", label(", ".join(texts), 300)]] if texts else []),
    ]
    actions = [
        [label(x["action"]), f"{x['count']:,}", percent(x["count"] / facts["transitions"])]
        for x in facts["actions"]
    ]
    signals = [
        [label(x["name"]), *(number(x[key]) for key in ("low", "mean", "high", "per_episode"))]
        for x in facts["signals"]
    ]
    totals = "The last column is the mean total of an episode as logged, with no discount."
    columns = ["Signal", "Least", "Mean", "Most", "An episode"]
    return stacked(
        [
            Table(label(source, 200), ["", ""], "ll", rows),
            capped_table("Actions", ["Action", "Steps", "Share"], "lrr", actions, ""),
            capped_table("Signals", columns, "lrrrr", signals, totals),
            "\n".join(label(note, 800) for note in facts["notes"]),
        ]
    )
