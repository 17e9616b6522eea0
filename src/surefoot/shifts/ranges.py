"""From a limit's standing at each level to the range over which it holds."""

from collections.abc import Sequence
from itertools import groupby, pairwise

import numpy as np

from surefoot.core.problem import Constraint
from surefoot.shifts.results import Curve, Estimate, Point, Range, Standing


def standing(estimate: Estimate, limit: Constraint) -> Standing:
    worst, best = sorted(limit.sign * (end - limit.limit) for end in (estimate.low, estimate.high))
    return "holds" if worst >= 0 else "broken" if best < 0 else "unclear"


def curve_of(
    policy: str,
    shift: str,
    unshifted: float | None,
    points: Sequence[Point],
    limits: Sequence[Constraint],
) -> Curve:
    levels = [float(point.level or 0.0) for point in points]
    slack = np.array(
        [
            [c.sign * (x.value - c.limit) for c, x in zip(limits, point.values[1:], strict=True)]
            for point in points
        ]
    )
    ranges = [
        _range(levels, unshifted, [point.standings[at] for point in points], slack[:, [at]])
        for at in range(len(limits))
    ]
    together = _range(levels, unshifted, [point.standing for point in points], slack)
    return Curve(policy, shift, unshifted, tuple(points), tuple(ranges), together)


def _range(
    levels: list[float], unshifted: float | None, standings: list[Standing], slack: np.ndarray
) -> Range:
    """`slack` has a row for each level and a column for each limit."""
    groups = groupby(range(len(levels)), lambda at: standings[at] == "holds")
    runs = [list(run) for holds, run in groups if holds]
    lengths = [levels[run[-1]] - levels[run[0]] for run in runs]
    whole = levels[-1] - levels[0]
    share = min(sum(lengths) / whole, 1.0) if whole else float(bool(runs))
    held = standings.count("holds")
    if unshifted is None:
        own = runs[int(np.argmax(lengths))] if runs else None
    else:
        own = next((run for run in runs if levels.index(unshifted) in run), None)
    if own is None:
        return Range(None, None, share, held)
    below, above = range(own[0], -1, -1), range(own[-1], len(levels))
    broken = [
        next((levels[at] for at in side if standings[at] == "broken"), None)
        for side in (below, above)
    ]
    crossings = [_crossing(levels, slack, side) for side in (below, above)]
    return Range(levels[own[0]], levels[own[-1]], share, held, *broken, *crossings)


def _crossing(levels: list[float], slack: np.ndarray, outwards: range) -> float | None:
    for inner, outer in pairwise(outwards):
        if (crossed := slack[outer] < 0).any():
            before, after = np.maximum(slack[inner, crossed], 0), slack[outer, crossed]
            part = (before / (before - after)).min()
            return float(levels[inner] + part * (levels[outer] - levels[inner]))
    return None
