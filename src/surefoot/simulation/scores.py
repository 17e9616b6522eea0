"""From episodes to each aim's totals, and from totals to bounds on their expectations.

Everything here is signed so that more is better. Under contamination an episode of the ordinary
simulator scores `Σ carry^t·(share·c_t + β·worst)`, whose expectation is the worst case.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.core.contamination import Backup
from surefoot.core.ranges import is_out_of_range, merge_ranges
from surefoot.errors import InputError
from surefoot.simulation.betting import betting_floor
from surefoot.simulation.episodes import Episodes

RISK = 0.05

_MOST_UNSEEN = 0.5
"""With no range, a larger share of the discounted weight past time-outs establishes nothing."""


@dataclass(frozen=True, eq=False)
class Scores:
    """The first four are by scenario, aim and episode; the next six by scenario and aim."""

    nominal: Floats
    estimate: Floats
    """The worst case, with a guess for what follows a time-out."""
    low: Floats
    high: Floats
    """The same with the least and the most that could follow."""
    least: Floats
    most: Floats
    """The ends of any total, or infinite where no range gives them."""
    min_amount: Floats
    max_amount: Floats
    """The extremes of the observed amounts per step."""
    has_tail: Flags
    """Whether any discounted weight lies beyond a truncation."""
    guessed: Flags
    """Whether the worst state, or much of the total, was estimated."""
    steps: int

    @property
    def episodes(self) -> int:
        return int(self.low.shape[-1])

    @property
    def step(self) -> Floats:
        """The largest magnitude of an observed amount."""
        return np.maximum(-self.min_amount, self.max_amount)

    def get_observed_ranges(
        self, aims: Sequence[tuple[str, float]], is_selected: Flags
    ) -> dict[str, tuple[float, float]]:
        """The extremes of the observed amounts, in the user's signs, for each selected aim."""
        extremes = np.stack([self.min_amount.min(0), self.max_amount.max(0)], -1)
        return merge_ranges(
            {signal: tuple(sorted((sign * ends + 0.0).tolist()))}
            for (signal, sign), ends, flag in zip(aims, extremes, is_selected, strict=True)
            if flag
        )

    @classmethod
    def pooled(cls, parts: Sequence[Scores]) -> Scores:
        """The episodes of all the parts."""
        totals = (np.concatenate([getattr(p, name) for p in parts], -1) for name in _TOTALS)
        return cls._of(parts, *totals)

    @classmethod
    def mixed(cls, parts: Sequence[Scores], weights: Floats) -> Scores:
        """A mixture's scores, from its components' scores on the same seeds."""
        totals = (np.stack([getattr(p, name) for p in parts], -1) @ weights for name in _TOTALS)
        return cls._of(parts, *totals)

    @classmethod
    def _of(cls, parts: Sequence[Scores], *totals: Floats) -> Scores:
        return dataclasses.replace(
            parts[0],
            **dict(zip(_TOTALS, totals, strict=True)),
            least=np.stack([p.least for p in parts]).min(0),
            most=np.stack([p.most for p in parts]).max(0),
            min_amount=np.stack([p.min_amount for p in parts]).min(0),
            max_amount=np.stack([p.max_amount for p in parts]).max(0),
            has_tail=np.any([p.has_tail for p in parts], 0),
            guessed=np.any([p.guessed for p in parts], 0),
            steps=sum(p.steps for p in parts),
        )

    def floor_of(self, at: tuple[int, int], side: float = 1.0) -> tuple[Floats, float]:
        """One term's cautious totals and the least possible; for `side` −1, those of its negative.

        With no range, the least allows for one step's amount more than usual, seen or not.
        """
        totals, least = (self.low, self.least) if side > 0 else (-self.high, -self.most)
        own = totals[at]
        if math.isfinite(least[at]):
            return own, float(least[at])
        return own, min(own.min(), own.mean() - max(self.step[at] or 1.0, 3 * own.std()))


_TOTALS = ("nominal", "estimate", "low", "high")


def score(runs: Sequence[Episodes], aims: Sequence[Sequence[Backup]]) -> Scores:
    """The scores of each scenario's episodes, whose columns are the aims' signals."""
    terms = [
        [_totals(episodes, episodes.amounts[:, k], backup) for k, backup in enumerate(own)]
        for episodes, own in zip(runs, aims, strict=True)
    ]
    fields = [np.array([[term[f] for term in row] for row in terms]) for f in range(10)]
    given: list[Any] = [*fields, sum(len(run.amounts) for run in runs)]
    return Scores(*given)


def _totals(episodes: Episodes, amounts: Floats, aim: Backup) -> tuple[Any, ...]:
    check_range(amounts, aim)
    if aim.ends is not None and aim.discount == 1 and episodes.lengths.max() > aim.longest:
        raise InputError(
            f"env: its max_episode_steps is {aim.longest:g}, but an episode ran for "
            f"{episodes.lengths.max():,} steps. The bounds on a total rest on that limit, so "
            "declare the true max_episode_steps on the outermost wrapper."
        )
    paid = aim.sign * amounts
    min_amount, max_amount = float(paid.min()), float(paid.max())
    if aim.ends is not None and not aim.ends[0] <= min_amount <= max_amount <= aim.ends[1]:
        # The bounds must cover an amount that is outside its range by rounding.
        ends = min(aim.ends[0], min_amount), max(aim.ends[1], max_amount)
        aim = dataclasses.replace(aim, ends=ends)
    worst = aim.worst
    guessed = worst is None
    if worst is None:
        worst = _worst_seen(episodes, paid, aim)
    robust = aim.share * paid + aim.radius * worst
    total, left, own, usual = _discounted(episodes, robust, aim.carry, aim.discount)
    estimate = nominal = total + left * (own + usual) / 2
    if aim.radius:
        plain, after, late, common = _discounted(episodes, paid, aim.discount, aim.discount)
        nominal = plain + after * (late + common) / 2
    least, most = -math.inf, math.inf
    if aim.ends is None or math.isinf(aim.ends[0]) or guessed:
        low, high = total + left * np.minimum(own, usual), total + left * np.maximum(own, usual)
        guessed = guessed or bool(left.mean() > _MOST_UNSEEN)
    else:
        span = min(aim.horizon, 1 / (1 - aim.carry) if aim.carry < 1 else math.inf)
        first, last = (aim.share * end + aim.radius * worst for end in aim.ends)
        least, most = first * span if first < 0 else first, last * span if last > 0 else last
        low, high = total + _multiply_tail(left, least), total + _multiply_tail(left, most)
        estimate = estimate.clip(low, high)
    return nominal, estimate, low, high, least, most, min_amount, max_amount, left.any(), guessed


def _multiply_tail(weights: Floats, value: float) -> Floats:
    """`weights * value`, where a weight of 0 cancels an infinite `value`."""
    return np.where(weights > 0, value, 0.0) * weights


def check_range(amounts: Floats, aim: Backup) -> None:
    """A range that the signal leaves would make every bound false."""
    if aim.ends is not None:
        low, high = sorted(aim.sign * end + 0.0 for end in aim.ends)
        for seen in (amounts.min(), amounts.max()):
            if not low <= seen <= high and is_out_of_range(seen, low, high):
                raise InputError(
                    f"range of {aim.signal!r}: it is declared as {low:g} to {high:g}, but one "
                    f"step paid {seen:g}."
                )


def _discounted(
    episodes: Episodes, paid: Floats, carry: float, discount: float
) -> tuple[Floats, Floats, Floats, float]:
    """Each total; the weight past its time-out; and two guesses of the value from there on.

    One guess keeps up the episode's own late rate. The other has the usual rate and chance to end.
    """
    total, lengths = episodes.sums(carry**episodes.times * paid), episodes.lengths
    if discount == 1:
        return total, 0 * total, 0 * total, 0.0
    late = episodes.times >= (lengths // 2).repeat(lengths)
    own = episodes.sums(paid * late) / (lengths - lengths // 2) / (1 - carry)
    usual = paid.mean() / (1 - carry * (1 - episodes.terminated.sum() / len(paid)))
    return total, np.where(episodes.terminated, 0.0, carry**lengths), own, float(usual)


def _worst_seen(episodes: Episodes, paid: Floats, aim: Backup) -> float:
    """Estimate nature's pick by the worst step seen, with what followed it.

    From a step on, an episode is worth `gain + exposure·worst`, and the pick leads to itself.
    """
    from scipy.signal import lfilter

    worst = math.inf if not aim.per_action else 0.0
    late = _discounted(episodes, aim.share * paid, aim.carry, aim.discount)[2]
    for at, (start, length) in enumerate(zip(episodes.starts, episodes.lengths, strict=True)):
        own, goes_on = (
            paid[start : start + length],
            aim.discount < 1 and not episodes.terminated[at],
        )
        steps = np.stack((aim.share * own, np.full(length, aim.radius)))
        end = np.array([[late[at]], [aim.radius / (1 - aim.carry)]]) * goes_on
        # Column j is the state that is j steps before the end.
        gain, exposure = lfilter([1], [1, -aim.carry], np.hstack((end, steps[:, ::-1])))
        first = 0.0 if aim.per_action else np.append(own[::-1], own.min())
        loop = np.maximum(1 - aim.discount * exposure, 1 / max(aim.horizon, 1e9))
        worst = min(worst, float(((first + aim.discount * gain) / loop).min()))
    if not aim.per_action:
        worst = min(worst, float(paid.min()))
    return max(
        worst, min(float(paid.min()), 0.0) * min(aim.horizon, float(episodes.lengths.max()) ** 2)
    )


@dataclass(frozen=True, eq=False)
class Bounds:
    """For each aim, in its worst scenario."""

    nominal: Floats
    estimate: Floats
    low: Floats
    high: Floats
    """`low` holds for all limits at once, at 95%, and so does `high`. The objective has its own."""
    approximate: Flags
    guessed: Flags

    def holds(self, floors: Floats) -> Flags:
        """Which limits are established. An approximate bound establishes none."""
        return self.meets(self.low, floors) & ~self.approximate[1:]

    def broken(self, floors: Floats) -> Flags:
        return ~self.meets(self.high, floors)

    @staticmethod
    def meets(values: Floats, floors: Floats) -> Flags:
        return values[1:] >= floors - 1e-12 * np.abs(floors)


def risks(scenarios: int, aims: int, risk: float = RISK) -> list[float]:
    """Each aim's share of the risk, in one scenario."""
    return [risk / scenarios / (aims - 1 if aim else 1) for aim in range(aims)]


def bounds(scores: Scores, exact: bool = False, risk: float = RISK) -> Bounds:
    """Bounds on the expectations. `exact` says that more episodes would only repeat these."""
    scenarios, aims = scores.least.shape
    low, high, shares = scores.low.mean(-1), scores.high.mean(-1), risks(scenarios, aims, risk)
    for scenario, aim in () if exact else np.ndindex(low.shape):
        at = scenario, aim
        low[at] = betting_floor(*scores.floor_of(at), shares[aim])
        high[at] = -betting_floor(*scores.floor_of(at, -1), shares[aim])
    unproved = np.isinf(scores.least)
    if exact:  # only what follows a time-out is in doubt
        unproved &= scores.has_tail | scores.guessed
    return Bounds(
        scores.nominal.mean(-1).min(0),
        scores.estimate.mean(-1).min(0),
        low.min(0),
        high.min(0),
        unproved.max(0),
        scores.guessed.max(0),
    )
