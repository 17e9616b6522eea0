"""Policies from along the way, among which the game's LP will choose."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.arrays import Floats

KEPT = 20
_LATEST, _BEST = 4, 2


@dataclass(frozen=True, eq=False)
class Candidate:
    arrays: Mapping[str, Any]
    """A rule's weights and normaliser."""
    values: Floats
    """Training's estimates, by scenario and aim."""


def blended(old: Candidate | None, new: Candidate, rate: float) -> Candidate:
    """A running average of the iterates, which jitter around a better policy than any of them."""
    if old is None:
        return new
    arrays = {
        name: old.arrays[name] + rate * (array - old.arrays[name])
        if array.dtype.kind == "f"
        else array
        for name, array in new.arrays.items()
    }
    return Candidate(arrays, old.values + rate * (new.values - old.values))


def shortlist(candidates: list[Candidate], floors: Floats) -> list[Candidate]:
    """The latest few, the best that seem to keep the limits, and the one that seems safest."""
    values = np.array([candidate.values.min(axis=0) for candidate in candidates])
    units = np.maximum(np.abs(values[:, 1:]).max(axis=0), np.abs(floors))
    slack = ((values[:, 1:] - floors) / np.where(units > 0, units, 1.0)).min(axis=1, initial=np.inf)
    ranked = np.argsort(-values[:, 0], kind="stable")
    latest = range(len(candidates))[-_LATEST:]
    safest = ranked[slack[ranked].argmax()]
    chosen = {*latest, *ranked[slack[ranked] >= 0][:_BEST].tolist(), int(safest)}
    return [candidates[at] for at in sorted(chosen)]
