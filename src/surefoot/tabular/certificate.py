"""Error bounds from one last sweep, and when to stop sweeping.

If that sweep changed each value by between `least` and `most`, the true values lie between
`Tv + (H−1)·least` and `Tv + (H−1)·most`, where `H` is the horizon, `1/(1−γ)`. Rounding widens both
ends, in proportion to the absolute values that the sweep sums.
"""

import math
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import EPSILON, Floats
from surefoot.tabular.chain import Residual
from surefoot.tabular.layout import Payoff, Rule
from surefoot.tabular.payoffs import bound_cancellation
from surefoot.tabular.world import World

MANY_SWEEPS = 2000
"""The sweeps between two looks at the true residual, when there is no reason to stop sooner."""
PAIRWISE_ROUNDING = 24 * EPSILON
"""The error of NumPy's pairwise sum of under 2³² products, relative to their absolute sum."""


@dataclass(frozen=True)
class Valued:
    """State values, with the value at the start and how far that may be off."""

    values: Floats
    """Right up to a constant, which is `shift`, and the error."""
    shift: float
    value: float
    error: float
    noise: float
    """The part of `error` that rounding causes, and that no further sweep removes."""
    tolerance: float = 0.0
    """How far `value − error` may fall short of a limit. It is zero until the value is refined."""
    improvable_below: float = math.inf
    """Only a request for an accuracy below this can reduce `error`. It is 0 after refinement."""

    def recentred(self, accuracy: float) -> Floats | None:
        """The values without their constant, if its rounding is what stands in the way."""
        if self.noise <= accuracy / 4:
            return None
        centred = self.values + self.shift
        return centred if np.abs(centred).max() < np.abs(self.values).max() / 4 else None


def certify(
    world: World,
    payoff: Payoff,
    values: Floats,
    residual: Residual,
    horizon: float,
    rule: Rule | None = None,
) -> Valued:
    """Bound the value after a sweep of `rule`, or after a greedy sweep if `rule` is None."""
    least, most = residual.least, residual.most
    if world.discount == 1:  # a run may be shorter than the horizon
        least, most = min(least, 0.0), max(most, 0.0)
    shift = (horizon - 1) * (least + most) / 2
    # `shift` counts at every step, because a row's probabilities sum to 1 only within rounding.
    magnitude = residual.largest + abs(shift) + bound_cancellation(payoff, world.robust)
    rounding = world.rounding if rule is None else world.bound_rounding(rule)
    noise = (rounding * horizon + PAIRWISE_ROUNDING) * magnitude
    error = (horizon - 1) * (most - least) / 2 + noise
    return Valued(values, shift, float((world.initial * values).sum()) + shift, error, noise)


def span_needed(world: World, accuracy: float, residual: Residual) -> float:
    """The span of the residual at which the error is `accuracy`, or as small as it can get."""
    wanted = 1.8 * accuracy / (world.horizon - 1) if world.horizon > 1 else math.inf
    if not world.horizon_is_bound:
        wanted = min(wanted, accuracy * 1e-12)
    return max(wanted, 2 * world.rounding * residual.largest)


class Stall:
    """Notices when rounding, in larger amounts than `World.rounding` expects, stops progress."""

    def __init__(self, world: World) -> None:
        self._near = 1e4 * world.rounding
        self.smallest, self.since = math.inf, 0

    def reached(self, residual: Residual) -> bool:
        self.since = 0 if residual.span < 0.9 * self.smallest else self.since + 1
        self.smallest = min(self.smallest, residual.span)
        near = self.smallest <= self._near * residual.largest
        return self.since >= (4 if near else 1000)
