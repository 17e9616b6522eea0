"""A lower bound on a mean that holds however the number of samples was chosen.

After Waudby-Smith and Ramdas, Estimating Means of Bounded Random Variables by Betting. If samples
`y ≥ 0` have the mean `m`, the wealth `Π(1 + λ(y/m − 1))` is a martingale for each bet `λ` in
[0, 1], and so is an average over bets. By Ville's inequality it ever passes `1/risk` with
probability at most `risk`. So sampling may stop as soon as the bound is good enough, and an event
that was never seen is still allowed for.
"""

import math

import numpy as np
from scipy.optimize import brentq

from surefoot.arrays import Floats

_BETS = np.array([*np.geomspace(0.004, 0.5, 8), 0.75, 0.99])
# Most totals vary far less than their range allows, and then the boldest bet is the best.
_STAKES = np.log([*[0.6 / 9] * 9, 0.4])


def betting_floor(
    samples: Floats, least: float, risk: float, counts: Floats | None = None
) -> float:
    """The mean is at least this, if no sample can be below `least`."""
    if counts is None:
        samples, repeats = np.unique(samples, return_counts=True)
        counts = repeats.astype(np.float64)
    above = (samples - least).clip(0)
    mean = float(above @ counts / counts.sum())
    if mean == 0:
        return least
    above = above / mean

    def excess(share: float) -> float:
        wealth = _STAKES + np.log1p(np.outer(_BETS, above / share - 1)) @ counts
        return float(np.logaddexp.reduce(wealth)) + math.log(risk)

    if excess(1e-9) <= 0:
        return least
    return least + mean * (brentq(excess, 1e-9, 1.0, xtol=1e-12) - 1e-12)
