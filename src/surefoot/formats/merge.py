"""Merging the keys of a saved run, a problem file and the command line, in that order.

Lists and tables accumulate, and a later scalar overrides an earlier one. Each entry of a list or
table that a later layer replaces is logged.
"""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.core.labels import as_list
from surefoot.core.problem import Constraint, Problem
from surefoot.errors import InputError
from surefoot.uncertainty.base import DefaultSet, Nominal
from surefoot.uncertainty.text import parse_uncertainty

COMMAND_LINE, RUN = "the command line", "the run"
OBJECTIVE_KEYS = frozenset({"maximize", "minimize"})

_LIST_KEYS = ("terminal", "distinct", "target", "signal_columns", "action_labels")
_TABLE_KEYS = ("ranges", "readings", "columns")
_VECTOR_KEYS = ("observation", "next_observation")
"""The columns of a policy's input. Their number and order are one value, so they never merge."""


@dataclass(frozen=True)
class Layer:
    """The keys that one origin sets, under the names that a problem file uses."""

    origin: str
    values: Mapping[str, Any]


def _log_replacement(old: object, old_origin: str, new: object, new_origin: str) -> None:
    logging.getLogger("surefoot").warning(
        "%s from %s is replaced by %s from %s.", old, old_origin, new, new_origin
    )


def _merge_table(key: str, layers: Sequence[Layer]) -> dict[str, Any]:
    entries: dict[str, tuple[Any, str]] = {}
    for layer in layers:
        for name, value in layer.values[key].items():
            value = list(value) if isinstance(value, tuple) else value
            if name in entries and entries[name][0] != value:
                old, origin = entries[name]
                _log_replacement(f"{key}.{name} = {old}", origin, value, layer.origin)
            entries[name] = value, layer.origin
    return {name: value for name, (value, _) in entries.items()}


def _merge_list(key: str, layers: Sequence[Layer]) -> list[Any]:
    """The union, in order of first occurrence. The command line's "3" is a file's 3."""
    items: dict[str, Any] = {}
    for layer in layers:
        for item in as_list(layer.values[key]):
            items.setdefault(str(item), item)
    return list(items.values())


def _merge_constraints(layers: Sequence[Layer]) -> list[Constraint]:
    """The union, except that a constraint replaces an earlier layer's on the same signal and sense
    if it implies that one, or if that one is a saved run's."""
    merged: list[tuple[Constraint, str]] = []
    for layer in layers:
        added = [
            item if isinstance(item, Constraint) else Constraint.parse(item)
            for item in as_list(layer.values["constraints"])
        ]
        retained = []
        for old, origin in merged:
            matches = [new for new in added if (new.signal, new.sense) == (old.signal, old.sense)]
            if origin != RUN:
                matches = [new for new in matches if new.sign * (new.limit - old.limit) >= 0]
            if not matches:
                retained.append((old, origin))
            elif old not in matches:
                _log_replacement(f"The constraint '{old}'", origin, f"'{matches[0]}'", layer.origin)
        merged = [*retained, *((constraint, layer.origin) for constraint in added)]
    return [constraint for constraint, _ in merged]


def _merge_key(key: str, layers: Sequence[Layer]) -> Any:
    if key == "constraints":
        return _merge_constraints(layers)
    if key in _TABLE_KEYS:
        return _merge_table(key, layers)
    if key in _LIST_KEYS:
        return _merge_list(key, layers)
    value = layers[-1].values[key]
    for layer in layers[:-1] if key in _VECTOR_KEYS else ():
        if layer.values[key] != value:
            _log_replacement(f"{key} = {layer.values[key]}", layer.origin, value, layers[-1].origin)
    return value


def merge_layers(layers: Sequence[Layer]) -> dict[str, Any]:
    """The merged value of each key that a layer sets."""
    keys = dict.fromkeys(key for layer in layers for key in layer.values)
    return {key: _merge_key(key, [x for x in layers if key in x.values]) for key in keys}


def build_problem(layers: Sequence[Layer]) -> Problem:
    """The problem that the layers state together. They hold only a problem's keys."""
    options = merge_layers(layers)
    objective_layer = next((x for x in reversed(layers) if x.values.keys() & OBJECTIVE_KEYS), None)
    if objective_layer is not None:
        options |= {key: objective_layer.values.get(key) for key in OBJECTIVE_KEYS}
    if "discount" not in options:
        raise InputError("Give the discount, such as 0.95, or 1 for episode totals.")
    uncertainty = options.get("uncertainty", DefaultSet())
    if isinstance(uncertainty, str):
        uncertainty = parse_uncertainty(uncertainty)
    keep_support = options.pop("keep_support", None)
    if keep_support is not None and hasattr(uncertainty, "keep_support"):
        uncertainty = dataclasses.replace(uncertainty, keep_support=keep_support)
    elif not isinstance(uncertainty, Nominal) and any(
        layer.origin == COMMAND_LINE and layer.values.get("keep_support") is False
        for layer in layers
    ):
        raise InputError(
            f"--any-support: the set '{uncertainty}' moves probability only to listed successors. "
            "Remove the option, or choose a set such as l1:0.2."
        )
    return Problem(**options | {"uncertainty": uncertainty})
