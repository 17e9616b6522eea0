"""Contamination where there is no table, after equation 11 of Zhang et al.

With probability `β` nature picks the outcome of a step, so for a signal `c` signed so that more is
better,

    Q(s, a) = (1−β)·E[c + γ·v(s')] + β·min over s' of [c + γ·v(s')].

A step that ends the episode zeroes `v(s')` in the first term only. The worst state may never have
been seen, so the minimum comes from the signal's range. Shortening the discount to `γ(1−β)` is the
special case of a signal of the action alone that is never negative.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from surefoot.core.problem import Problem
from surefoot.core.ranges import Ranges, merge_ranges
from surefoot.errors import InputError
from surefoot.uncertainty.base import Nominal, Scenarios
from surefoot.uncertainty.contamination import Contamination


@dataclass(frozen=True)
class Backup:
    """`Q = share·c + carry·v(s') + radius·worst`, for `c = sign·amount`."""

    signal: str
    sign: float
    discount: float
    radius: float
    per_action: bool
    """Whether the step pays the same wherever nature sends it."""
    ends: tuple[float, float] | None
    """The least and the greatest `c`, where they are declared."""
    longest: float
    """The most steps that an episode can have, where that ends its total."""

    @property
    def share(self) -> float:
        return 1.0 if self.per_action else 1.0 - self.radius

    @property
    def carry(self) -> float:
        return self.discount * (1.0 - self.radius)

    @property
    def horizon(self) -> float:
        """The most that one unit a step can add up to."""
        return self.longest if self.discount == 1 else 1 / (1 - self.discount)

    @property
    def worst(self) -> float | None:
        """What nature's pick is worth at least. None where it has to be estimated."""
        if not self.radius:
            return 0.0
        if self.ends is None:
            return None
        least = self.ends[0]
        if math.isinf(least) or (least < 0 and math.isinf(self.horizon)):
            return None
        after = least * (self.horizon - 1) if least < 0 else 0.0
        return after if self.per_action else least + after


def contamination_radius(problem: Problem, source: str, scenarios: bool = False) -> float:
    """`β`, or an error that says which sets `source` supports."""
    given = problem.uncertainty
    if isinstance(given, Nominal) or (scenarios and isinstance(given, Scenarios)):
        return 0.0
    if isinstance(given, Contamination) and not np.ndim(given.radius) and not given.keep_support:
        return float(np.asarray(given.radius))
    sets = "none, contamination and scenarios" if scenarios else "none and contamination"
    if isinstance(given, Contamination):
        raise InputError(
            f"uncertainty: on {source}, contamination takes one radius and may lead to any state. "
            "Radii by row and keep_support need a transition table."
        )
    raise InputError(
        f"uncertainty: {given} is not supported on {source}, which takes {sets}. The other sets "
        "need a transition table: if your states can be listed, count their transitions and use "
        "read_model and solve."
    )


def backups(
    problem: Problem, ranges: Ranges, readings: Mapping[str, str], longest: float = math.inf
) -> list[Backup]:
    """One for each of the problem's aims. Its own ranges overrule the source's."""
    radius = contamination_radius(problem, "a log or simulator", scenarios=True)
    known, found = merge_ranges([ranges], problem.ranges), []
    for signal, sign in problem.aims:
        ends = None
        if signal in known:
            low, high = sorted(sign * float(end) for end in known[signal])
            ends = low, high
        per_action = readings.get(signal) == "action"
        found.append(Backup(signal, sign, problem.discount, radius, per_action, ends, longest))
    return found
