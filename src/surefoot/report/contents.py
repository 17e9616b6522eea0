"""What a model holds: as plain data, and for the terminal."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from rich.console import RenderableType

from surefoot.formats.labelled import LabelledModel
from surefoot.report.display import Table, counted, label, number, percent
from surefoot.report.terminal import stacked
from surefoot.tabular.model import Model

_SAMPLE, _MOST_ROWS = 8, 100


def contents(model: Model) -> dict[str, Any]:
    """Counts, with the first few names of each kind."""
    parts = list(model.scenarios.values()) or [model]
    terminals, start = np.flatnonzero(~model.live), None
    if model.initial is not None:
        possible = np.flatnonzero(model.initial)
        likeliest = possible[np.argsort(-model.initial[possible], kind="stable")[:_SAMPLE]].tolist()
        chances = {str(model.states[s]): float(model.initial[s]) for s in likeliest}
        start = {"states": len(possible), "likeliest": chances}
    return {
        "states": len(model.states),
        "actions": len(model.actions),
        "pairs": len(model.row_action),
        "transitions": sum(len(part.successor) for part in parts),
        "terminals": len(terminals),
        "scenarios": len(model.scenarios),
        "examples": {
            "states": _first(model.states),
            "actions": _first(model.actions),
            "terminals": _first(model.states[int(s)] for s in terminals),
            "scenarios": _first(model.scenarios),
        },
        "start": start,
        "nominal": model.has_nominal,
        "bounds": model.low is not None,
        "observations": None if model.count is None else float(model.count.sum()),
        "signals": [_signal(name, parts) for name in model.signals],
        "labels": dict(model.label_sizes) if isinstance(model, LabelledModel) else {},
        "notes": model.notes,
    }


def _first(names: Iterable[object]) -> list[str]:
    return [str(name) for name in islice(names, _SAMPLE)]


def _signal(name: str, parts: list[Model]) -> dict[str, Any]:
    signals = [part.signals[name] for part in parts]
    amounts = [signal.amount if signal.dense is None else signal.dense for signal in signals]
    return {
        "name": name,
        "reading": " or ".join(sorted({signal.reading for signal in signals})),
        "low": min(float(amount.min()) for amount in amounts),
        "high": max(float(amount.max()) for amount in amounts),
    }


def contents_view(source: str, facts: Mapping[str, Any]) -> RenderableType:
    def named(kind: str) -> str:
        names = [label(name, 30) for name in facts["examples"][kind]]
        return f"{facts[kind]:,}: {_listed(names, facts[kind])}" if names else "none"

    seen = facts["observations"]
    rows = [
        ["States", named("states")],
        ["Actions", named("actions")],
        ["Transitions", f"{facts['transitions']:,}, from {facts['pairs']:,} state-action pairs"],
        ["Terminal states", named("terminals")],
        ["Start", _start(facts["start"])],
        ["Nominal law", "yes" if facts["nominal"] else "none"],
        ["Bounds", "yes, for the set 'interval'" if facts["bounds"] else "none"],
        ["Counts", "none" if seen is None else f"{number(seen)} seen, for the set 'confidence'"],
        ["Scenarios", named("scenarios")],
    ]
    signals = [
        [label(signal["name"]), signal["reading"], number(signal["low"]), number(signal["high"])]
        for signal in facts["signals"]
    ]
    readings = (
        "A signal of the action pays the same wherever nature sends you; one of the transition "
        "depends on the next state. --reading overrules this."
    )
    labels = [[label(name), f"{count:,}"] for name, count in facts["labels"].items()]
    targets = "Any of these can serve as --target."
    return stacked(
        [
            Table(label(source, 200), ["", ""], "ll", rows),
            capped_table(
                "Signals", ["Signal", "Reading", "Least", "Most"], "llrr", signals, readings
            )
            or "The model has no signals.",
            capped_table("Labels", ["Label", "States"], "lr", labels, targets),
            "\n".join(label(note, 800) for note in facts["notes"]),
        ]
    )


def capped_table(
    title: str, columns: list[str], align: str, rows: list[list[str]], caption: str
) -> Table | None:
    if len(rows) > _MOST_ROWS:
        caption += f" Showing {_MOST_ROWS} of {len(rows):,}; --json has them all."
    return Table(title, columns, align, rows[:_MOST_ROWS], caption) if rows else None


def _listed(names: list[str], total: int) -> str:
    return ", ".join(names + ["..."] * (total > len(names)))


def _start(start: Mapping[str, Any] | None) -> str:
    if start is None:
        return "none named; give --initial"
    if start["states"] == 1:
        return label(*start["likeliest"])
    chances = [f"{label(name, 30)} ({percent(p)})" for name, p in start["likeliest"].items()]
    return f"{counted(start['states'], 'state')}: {_listed(chances, start['states'])}"
