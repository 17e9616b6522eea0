"""What a signal pays, as the sweeps need it."""

from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Floats
from surefoot.tabular.layout import Payoff
from surefoot.tabular.model import Model

NOTHING: Floats = np.empty(0)
_OUTLYING = 300
_SAMPLE = np.arange(1000) * 0.6180339887 % 1
"""Places that are spread evenly, and fall in step with no number of actions."""


def payoff_of(
    model: Model, name: str, sign: float, unlisted: bool, ends: tuple[float, float] | None = None
) -> tuple[Payoff, float]:
    """The signal times its sign, and the size of its largest amount.

    `unlisted` says whether nature can reach unlisted successors. `ends` is a declared range.
    """
    signal = model.signals[name]
    amount = signal.amount if sign > 0 else -signal.amount
    unit = float(max(amount.max(), -amount.min())) or 1.0
    per_row = signal.reading == "action"
    if len(model.unobserved):
        # With no data, a state may pay the worst amount for ever, or end at once.
        declared = min(sign * end for end in ends) if ends else 0.0
        rows, worst = model.unobserved, min(float(amount.min()), declared, 0.0)
        amount = amount.copy()
        amount[rows if per_row else model.row_start[rows]] = worst
    gain, loss = max(float(amount.max()), 0.0), max(-float(amount.min()), 0.0)
    if per_row:
        return Payoff(amount, amount, NOTHING, NOTHING, NOTHING, np.array([gain, loss] * 2)), unit
    mean = model.over_rows(np.add, model.probability * amount)
    extremes = np.array([gain, loss] * 2)
    if min(gain, loss) > _OUTLYING * max(mean.max(), -mean.min()):
        # Large amounts may be rare, and then add little to an expectation.
        gains = model.over_rows(np.add, model.probability * amount.clip(0))
        extremes[:2] = gains.max(), (gains - mean).max()
    floor = enter = NOTHING
    if unlisted:
        extremes[3] = np.inf  # a caller may lower `floor`
        floor, enter = model.over_rows(np.minimum, amount), np.full(len(model.states), np.inf)
        np.minimum.at(enter, model.successor, amount)
        if signal.dense is not None:  # for sets that cannot list every successor: on the safe side
            floor = signal.dense.min(axis=1) if sign > 0 else -signal.dense.max(axis=1)
            extremes[2] = max(gain, signal.dense.max() if sign > 0 else -signal.dense.min())
    return Payoff(mean, np.zeros_like(mean), amount, floor, enter, extremes), unit


def bound_cancellation(payoff: Payoff, is_robust: bool) -> float:
    """How far the absolute rewards summed in one backup can exceed the absolute value of their sum.

    `Σ|x| − |Σx|` is twice the lesser of the gains and the losses.
    """
    extremes = payoff.extremes[2:] if is_robust else payoff.extremes[:2]
    return 2 * min(extremes.tolist(), default=0.0)


def usual_amount(payoff: Payoff, largest: float) -> float:
    """The largest amount, unless it is far above the small ones or above the best gain.

    A penalty of 1e9 that only forbids an action says nothing of how exact an answer has to be.
    """
    mean = payoff.mean
    sizes = np.abs(mean if len(mean) <= len(_SAMPLE) else mean[(_SAMPLE * len(mean)).astype(int)])
    sizes = np.sort(sizes[sizes > 0])
    small, best = sizes[len(sizes) // 100] if len(sizes) else largest, mean.max()
    return float(min(largest, _OUTLYING * (min(small, best) if best > 0 else small)))


def combine(payoffs: Sequence[Payoff], weights: Sequence[float] | Floats) -> Payoff:
    """The weighted sum, for weights of 0 or more that are not all 0.

    For an unlisted successor it pays at least the weighted sum of what the parts pay, so one
    adversary against it is never harsher than an adversary for each part.
    """
    used = [(float(w), payoff) for w, payoff in zip(weights, payoffs, strict=True) if w > 0]
    if len(used) == 1 and used[0][0] == 1:
        return used[0][1]

    def total(field: str) -> Floats:
        parts = [(w, array) for w, payoff in used if len(array := getattr(payoff, field))]
        result = parts[0][0] * parts[0][1] if parts else NOTHING
        for weight, array in parts[1:]:
            result += weight * array
        return result

    mean = total("mean")
    row = mean if all(payoff.row is payoff.mean for _, payoff in used) else total("row")
    return Payoff(mean, row, total("entry"), total("floor"), total("enter"), total("extremes"))
