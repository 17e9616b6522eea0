"""Saving and restoring fitted functions that hold other fitted functions."""

import importlib
from typing import Any

from surefoot.errors import unknown
from surefoot.offline.regressor import Array, Frozen, Saved

KINDS = {
    "cell-values": ("cell_means", "CellQ"),
    "ridge": ("ridge", "RidgeQ"),
    "standardised": ("features", "Standardised"),
    "radial": ("features", "Radial"),
    "own-features": ("features", "OwnFeatures"),
    "exact-cells": ("cells", "ExactCells"),
    "nearest-cells": ("cells", "NearestCells"),
    "observation-index": ("support", "ObservationIndex"),
    "trees": ("trees", "TreeQ"),
    "network": ("neural", "NetworkQ"),
    "trunk": ("neural_trunk", "Trunk"),
}
"""The module and class of each kind. A saved file can name nothing else."""


def nest(spec: dict[str, Any], arrays: dict[str, Array], **parts: Frozen) -> Saved:
    """A function's own settings and arrays, with those of its parts under their names."""
    spec, arrays = dict(spec), dict(arrays)
    for name, part in parts.items():
        inner, own = part.saved()
        spec[name] = {"kind": part.kind, "spec": inner}
        arrays |= {f"{name}.{key}": array for key, array in own.items()}
    return spec, arrays


def part(name: str, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Any:
    """Restore one of the parts that `nest` saved."""
    kind, prefix = spec[name]["kind"], f"{name}."
    if kind not in KINDS:
        raise unknown("kind of fitted function", kind, KINDS, "saved policy")
    module, title = KINDS[kind]
    own = {key.removeprefix(prefix): a for key, a in arrays.items() if key.startswith(prefix)}
    maker = getattr(importlib.import_module(f"surefoot.offline.{module}"), title)
    return maker.restored(spec[name]["spec"], own, network)
