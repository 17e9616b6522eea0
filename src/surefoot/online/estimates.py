"""From a batch to each aim's value and advantages, in the units of its limit.

Everything is signed so that more is better. Contamination makes each aim an ordinary one, with the
amount `share·c + β·worst` and the discount `γ(1−β)`. Nothing here waits for an episode to end: a
value is an average over steps, times the weight of one episode.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.core.contamination import Backup
from surefoot.online.rollout import SHORT_EPISODE, Batch
from surefoot.simulation.scores import check_range

# In long episodes, credit goes back no further than these discounts allow. That biases the
# gradient a little, and never the values that are held against the limits. Blame for a cost goes
# back less far, because the quickest way to cut a total is to end the episode.
_LONGEST_CREDIT, _BLAME = 0.995, 0.99
# Lower than is usual: near a limit, the noise of long sums does more harm than the critic's bias.
_LONGEST_TRACE = 0.9
_VALUE_RATE, _SLOW_RATE = 0.4, 0.1
_REMEMBERED_EPISODES = 16


@dataclass(frozen=True, eq=False)
class Estimates:
    """By step and copy, and then by aim."""

    weights: Floats
    advantages: Floats
    returns: Floats


@dataclass(eq=False)
class Running:
    """What lasts from batch to batch. The arrays are by scenario, and then by aim."""

    values: Floats
    variances: Floats
    """Of one episode's total."""
    starts: Floats
    """The critic's value of a start."""
    least: Floats
    most: Floats
    """The extreme amounts so far."""
    worst: Floats
    """What nature's pick is worth."""
    mass: Floats
    episodes: Floats
    """Recent steps' weight, and how many episodes ended among them."""
    longest: int = 1
    batches: int = 0
    timed_out: bool = False
    tightness: float = 0.0


class Estimator:
    def __init__(self, aims: Sequence[Sequence[Backup]]) -> None:
        self.aims, self.discount, self.carry = aims, aims[0][0].discount, aims[0][0].carry
        shape = len(aims), len(aims[0])
        self.running = Running(*np.zeros((6, *shape)), *np.zeros((2, shape[0])))
        self.context_size = 2 if len(aims) == 1 else 2 + len(aims)

    @property
    def _exact(self) -> bool:
        """Whether the critic learns the very sums that are limited."""
        short = self.discount == 1 and self.running.longest <= SHORT_EPISODE
        if SHORT_EPISODE < self.aims[0][0].longest < math.inf:  # the episodes may yet grow long
            short &= self.running.tightness == 1
        return short or self.carry <= _LONGEST_CREDIT

    @property
    def _timed(self) -> bool:
        """Whether a time-out ends the critic's sums, so that it must know the time."""
        return self.discount == 1 and self._exact

    @property
    def spans(self) -> Floats:
        """The weight of one episode in each scenario: its length, or at most 1/(1−γ)."""
        most = self.running.longest if self.discount == 1 else math.inf
        most = min(most, 1 / (1 - self.carry)) if self.carry < 1 else most
        return np.clip(self.running.mass / np.maximum(self.running.episodes, 1e-9), 1.0, most)

    def contexts(self, batch: Batch, tightness: float) -> Floats:
        """For each of the batch's rows: 1, the time, and which of several scenarios it is in."""
        self.running.tightness = tightness
        self.running.longest = max(self.running.longest, int(batch.times.max()) + 1)
        table = np.zeros((len(batch.rows), 2 + len(self.aims)))
        own = np.arange(batch.times.size).reshape(batch.times.shape)
        table[:, 0] = 1.0
        for rows, times in ((batch.following, batch.times + 1), (own, batch.times)):
            table[rows, 1] = self._timed * times / self.running.longest
            table[rows, 2 + batch.scenarios] = 1.0
        return table[:, : self.context_size]

    def estimate(self, batch: Batch, values: Floats, per_step: bool) -> Estimates:
        """`values` are the critic's, for each of the batch's rows.

        With `per_step`, a long episode is blamed only for cost above its usual rate. Ending it then
        gains nothing, where otherwise a robot that is asked to slow down would learn to fall.
        """
        running, (length, copies) = self.running, batch.times.shape
        running.batches += 1
        running.timed_out |= bool((batch.truncated & batch.real).any())
        weights = math.sqrt(self.carry) ** batch.times * batch.real
        here = values[: length * copies].reshape(length, copies, -1)
        goes_on = ~(batch.terminated | (batch.truncated & self._timed))
        after = values[batch.following] * goes_on[..., None]
        paid = np.zeros_like(here)
        members = [batch.real & (batch.scenarios == at) for at in range(len(self.aims))]
        for at, own in enumerate(members):
            if own.any():
                paid[own] = self._paid(at, batch.amounts[own], after[own])
                self._count_episodes(at, batch, own, weights)
        # γ and λ of generalised advantage estimation (Schulman et al.), by aim and by scenario.
        credit = np.full(len(self.aims[0]), self.carry if self._exact else _BLAME)
        credit[0] = self.carry if self._exact else _LONGEST_CREDIT
        trace = np.clip(1 - 4 / self.spans[:, None], 0.5, _LONGEST_TRACE)
        surprises = (paid + credit * after - here) * batch.real[..., None]
        if per_step and not self._exact:
            usual = running.values[:, 1:] / self.spans[:, None]
            surprises[..., 1:] -= np.minimum(usual, 0.0)[batch.scenarios] * batch.real[..., None]
        unbroken = (batch.real & ~batch.ended)[..., None]
        advantages = accumulate(surprises, credit * trace[batch.scenarios] * unbroken)
        returns = here + advantages
        for at, own in enumerate(members):
            if own.any():
                law = weights[own] / weights[own].sum()
                silent = ~paid[own].any(axis=0)
                silent[0] = False
                self._measure(
                    at, law, batch.times[own], here[own], paid[own], surprises[own], silent
                )
                advantages[own] = (advantages[own] - law @ advantages[own]) * ~silent
        return Estimates(weights, advantages, returns)

    def _paid(self, at: int, amounts: Floats, after: Floats) -> Floats:
        """Each aim's amount in the backup. Columns past the aims' hold their shaping."""
        running, aims = self.running, self.aims[at]
        paid = amounts[:, : len(aims)] * [aim.sign for aim in aims]
        running.least[at] = np.minimum(running.least[at], paid.min(axis=0))
        running.most[at] = np.maximum(running.most[at], paid.max(axis=0))
        for k, aim in enumerate(aims):
            check_range(amounts[:, k], aim)
            worst = aim.worst
            if worst is None:
                worst = self._worst_seen(aim, running.least[at, k], paid[:, k], after[:, k])
                worst += (1 - self._rate(_SLOW_RATE)) * (running.worst[at, k] - worst)
            running.worst[at, k] = worst
            paid[:, k] = aim.share * paid[:, k] + aim.radius * worst
        return paid - amounts[:, len(aims) :] if amounts.shape[1] > len(aims) else paid

    def _worst_seen(self, aim: Backup, least: float, paid: Floats, after: Floats) -> float:
        """With no range, nature's pick is the batch's worst outcome, as the critic values it."""
        first = 0 * paid if aim.per_action else paid
        seen = float((first + aim.discount * np.minimum(after, 0.0)).min())
        longest = min(aim.longest, self.running.longest**2)
        bound = dataclasses.replace(aim, ends=(least, 0.0), longest=longest).worst
        return max(seen, bound or 0.0)

    def _count_episodes(self, at: int, batch: Batch, own: Flags, weights: Floats) -> None:
        # With no discount, a dropped episode was only cut short, and says nothing of lengths.
        ended = batch.ended if self.carry < 1 else batch.terminated | batch.truncated
        count = float((ended & own).sum())
        kept = max(0.8, 1 - count / _REMEMBERED_EPISODES)
        if self.discount < 1:  # a time-out leaves part of its episode's weight to come
            count -= self.carry * weights[own & batch.truncated & ~batch.terminated].sum()
        self.running.mass[at] = kept * self.running.mass[at] + weights[own].sum()
        self.running.episodes[at] = kept * self.running.episodes[at] + count

    def _measure(
        self,
        at: int,
        law: Floats,
        times: Floats,
        here: Floats,
        paid: Floats,
        surprises: Floats,
        silent: Flags,
    ) -> None:
        """`silent` marks costs that paid nothing, whose estimates would be the critic's noise."""
        running, span = self.running, self.spans[at]
        if (times == 0).any():
            running.starts[at] = here[times == 0].mean(axis=0)
        # The critic's errors cancel along an episode, and what it gets right removes noise.
        value = running.starts[at] + span * law @ surprises if self._exact else span * law @ paid
        variance = span * (law * self.carry**times) @ surprises**2
        running.values[at] += self._rate(_VALUE_RATE) * (value * ~silent - running.values[at])
        running.variances[at] += self._rate(_SLOW_RATE) * (variance - running.variances[at])

    def _rate(self, least: float) -> float:
        return max(least, 1 / self.running.batches)


def accumulate(surprises: Floats, carried: Floats) -> Floats:
    """A_t = δ_t + carried_t·A_(t+1), by doubling the span of each sum in place of a loop in t."""
    sums, factors, span = surprises.copy(), carried.copy(), 1
    while span < len(sums):
        sums[:-span] += factors[:-span] * sums[span:]
        factors[:-span] = factors[:-span] * factors[span:]
        span *= 2
    return sums
