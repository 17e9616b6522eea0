"""The set `confidence`: intervals on every row, and pessimistic means for the noisy signals.

The risk `1 − level` is split evenly over the rows. Within a row it goes to the probabilities, to
the mass of the unseen successors, and to each noisy signal's mean.
"""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from surefoot.arrays import Floats
from surefoot.tabular.assemble import offsets
from surefoot.tabular.assumptions import get_observed_range
from surefoot.tabular.layout import Payoff
from surefoot.tabular.model import Model, Signal
from surefoot.tabular.payoffs import payoff_of
from surefoot.tabular.sampling_bounds import mean_floor, probability_bounds, unseen_mass
from surefoot.tabular.world import Nature
from surefoot.uncertainty.confidence import Confidence

_FOR_MEANS = 0.4
_FOR_UNSEEN = 0.1


class _Pooled:
    """A model of counts with one outcome for each row and successor, whatever the amounts."""

    def __init__(self, model: Model) -> None:
        assert model.count is not None
        size = len(model.states)
        keys = model.per_outcome(np.arange(len(model.row_action))) * size + model.successor
        merged, self._first, group = np.unique(keys, return_index=True, return_inverse=True)
        self.count = np.bincount(group, model.count).astype(np.float64)
        self.model = dataclasses.replace(
            model,
            row_start=offsets(np.bincount(merged // size)),
            successor=model.successor[self._first],
            probability=np.bincount(group, model.probability).astype(np.float64),
            count=self.count,
            low=None,
            high=None,
        )

    def exact(self, signal: Signal) -> Signal:
        if signal.reading == "action":
            return signal
        return dataclasses.replace(signal, amount=signal.amount[self._first])


def fit_confidence(
    model: Model,
    uncertainty: Confidence,
    aims: Sequence[tuple[str, float]],
    ranges: Mapping[str, tuple[float, float]],
) -> tuple[Model, Nature, list[tuple[Payoff, float]]]:
    """The pooled model, its intervals, and each aim's payoff with its largest amount.

    A noisy signal without a declared range gets the observed one, which verifies nothing.
    """
    noisy = [name for name in dict(aims) if name not in ranges and name in model.noisy_signals]
    ranges = {**ranges, **{name: get_observed_range(model, name) for name in noisy}}
    pooled, unlisted = _Pooled(model), bool(uncertainty.reach)
    risk = (1 - uncertainty.level) / (len(model.row_action) - len(model.unobserved))
    sides = sum(max(1, len({sign for own, sign in aims if own == name})) for name in ranges)
    made = []
    for name, sign in aims:
        signal = model.signals[name]
        if name in ranges:
            share = risk * _FOR_MEANS / sides
            signal = _pessimistic(model, name, sign, ranges[name], share)
        own = dataclasses.replace(pooled.model, signals={name: pooled.exact(signal)})
        made.append(payoff_of(own, name, sign, unlisted, ranges.get(name)))
    nature = _intervals(pooled, uncertainty, risk * (1 - _FOR_MEANS if ranges else 1))
    return pooled.model, nature, made


def _pessimistic(
    model: Model, name: str, sign: float, ends: tuple[float, float], risk: float
) -> Signal:
    """For each row, the worst mean amount that its data leave possible."""
    assert model.count is not None
    observed = get_observed_range(model, name)  # may exceed the declared range by rounding
    ends = min(ends[0], observed[0]), max(ends[1], observed[1])
    worst, best = ends if sign > 0 else ends[::-1]
    scaled = (model.get_outcome_amounts(name) - worst) / ((best - worst) or 1.0)
    mean = model.over_rows(np.add, model.probability * scaled).clip(0, 1)
    # Averages hide the variance, so where amounts may be averages, assume the largest.
    variance = mean * (1 - mean)
    if model.single_draws:
        spread = (scaled - model.per_outcome(mean)) ** 2
        variance = model.over_rows(np.add, model.probability * spread)
    n = model.over_rows(np.add, model.count).clip(1)
    return Signal("action", worst + (best - worst) * mean_floor(mean, variance, n, risk))


def _intervals(pooled: _Pooled, uncertainty: Confidence, risk: float) -> Nature:
    model, count, size = pooled.model, pooled.count, float(len(pooled.model.states))
    n = model.over_rows(np.add, count).clip(1)
    outside: Floats = np.zeros(len(n))
    possible = np.diff(model.row_start).astype(np.float64)
    if uncertainty.reach:
        possible[:], risk, spare = size, risk * (1 - _FOR_UNSEEN), risk * _FOR_UNSEEN
        distinct = model.over_rows(np.add, (count > 0).astype(np.float64)).clip(1)
        outside = unseen_mass(distinct, n, size, spare, risk)
    # Inverting the beta law is slow, and counts repeat, so each distinct case is done once.
    kinds, kind = np.unique(n + 1j * possible, return_inverse=True)
    cases, case = np.unique(model.per_outcome(kind) + 1j * count, return_inverse=True)
    rows = kinds[cases.real.astype(np.intp)]
    low, high = (x[case] for x in probability_bounds(cases.imag, rows.real, rows.imag, risk))
    loops = model.row_start[model.unobserved]
    low[loops], high[loops], outside[model.unobserved] = 1.0, 1.0, 0.0
    low, high = np.minimum(low, model.probability), np.maximum(high, model.probability)
    return Nature(uncertainty.tag, uncertainty.reach, outside, low, high)
