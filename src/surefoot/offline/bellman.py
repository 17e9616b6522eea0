"""The regression targets of one backup, for every aim at once.

Under contamination each aim meets its own worst outcome, as in `core.contamination`. Without a
declared range that outcome is estimated as a table would have it: nature may send a step to the
worst state, the end of the episode included, and the step then pays the worse of its own least
amount and the least amount paid for entering that state.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import Flags, Floats, Integers
from surefoot.core.contamination import Backup
from surefoot.offline.cells import Cells
from surefoot.offline.kernels import clip, look_ahead
from surefoot.offline.log import Log
from surefoot.offline.sample import Rows, Sample


def least_by_pair(log: Log, cells: Cells, amounts: Floats) -> Floats:
    """The least amount that each cell and action paid; infinite where it has no rows."""
    actions = len(log.action_labels)
    least = np.full(cells.count * actions, np.inf)
    np.minimum.at(least, cells.of[log.at] * actions + log.actions, amounts)
    return least


def usual_reading(log: Log, cells: Cells, name: str) -> str:
    """As in a table: a signal is one of the action if it is constant for each cell and action,
    and one of those with several successors pays it."""
    amounts = log.signal(name)
    least, most = least_by_pair(log, cells, amounts), -least_by_pair(log, cells, -amounts)
    outcome = np.where(log.terminated, -1.0 - cells.of[log.to], cells.of[log.to])
    several = least_by_pair(log, cells, outcome) < -least_by_pair(log, cells, -outcome)
    return "action" if (least >= most).all() and least[several].any() else "transition"


@dataclass(frozen=True, eq=False)
class Bellman:
    discount: float
    radius: float
    per_action: Flags
    declared: Floats
    """What nature's pick is worth by each aim's range; NaN where it is estimated."""
    floors: Floats
    """`(pairs, aims)`: the least amounts, which only contamination needs."""
    can_end: bool
    ranged: Flags
    """Whether each aim has a declared range."""
    low: Floats
    high: Floats
    """No value lies outside these."""
    least: Floats
    """The least amount of a step, logged or declared."""
    units: Floats
    """The largest size of a logged amount."""

    @classmethod
    def of(cls, log: Log, cells: Cells, backups: Sequence[Backup], discount: float) -> Bellman:
        """`discount` is the one to plan with, which is below 1."""
        radius, columns = backups[0].radius, []
        for backup in backups:
            amounts = backup.sign * log.signal(backup.signal)
            least = min(amounts.min(), (backup.ends or (np.inf,))[0])
            # What only the last step pays is paid once, unless nature can repeat it.
            repeated = amounts if radius else amounts[~log.terminated]
            low = min(repeated.min(initial=0.0), least if radius else 0) * discount / (1 - discount)
            high = repeated.max(initial=0.0) * discount / (1 - discount)
            ends = low + min(least, 0.0), high + max(amounts.max(), 0.0)
            worst = np.nan if backup.worst is None else backup.worst
            unit = np.abs(amounts).max() or 1.0
            floors = least_by_pair(log, cells, amounts) if radius else np.empty(0)
            columns.append((floors, worst, *ends, least, unit))
        floors, declared, *rest = (np.array(x) for x in zip(*columns, strict=True))
        per_action, can_end = np.array([b.per_action for b in backups]), bool(log.terminated.any())
        ranged = np.array([backup.ends is not None for backup in backups])
        return cls(discount, radius, per_action, declared, floors.T, can_end, ranged, *rest)

    @property
    def carry(self) -> float:
        """The weight of the next state's value, where nature leaves the step alone."""
        return self.discount * (1 - self.radius)

    @property
    def estimated(self) -> Flags:
        """The aims whose worst state is taken from the fitted values."""
        return np.asarray(np.isnan(self.declared) & (self.radius > 0))

    def clipped(self, values: Floats) -> Floats:
        """The same array, brought within the possible values."""
        clip(values.reshape(-1, len(self.low)), self.low, self.high)
        return values

    def targets(self, sample: Sample, rows: Rows, values: Floats, known: Flags) -> Floats:
        """`values` has a row for each place. Nature picks only among the `known` places."""
        outcomes, onward = np.empty(rows.amounts.shape), rows.onward
        moves = onward.indptr, onward.indices, onward.data
        look_ahead(rows.amounts, *moves, values, self.discount, outcomes)
        if not self.radius:
            return outcomes
        picked = rows.amounts * self.per_action + self.declared
        if self.estimated.any():
            after, outcome, _ = self.worst(sample, values, known)
            own = np.where(self.per_action, rows.amounts, self.floors[rows.pair]) + after
            estimated = np.minimum(own, np.where(self.per_action, np.inf, outcome))
            picked = np.where(self.estimated, estimated, picked)
        return np.asarray((1 - self.radius) * outcomes + self.radius * picked)

    def worst(
        self, sample: Sample, values: Floats, known: Flags
    ) -> tuple[Floats, Floats, Integers]:
        """For each aim: the worst state's discounted value, the worst outcome of any step, and the
        place that nature picks, or −1 for the end of the episode."""
        aims = np.arange(values.shape[1])
        candidates = np.where(known[:, None], values, np.inf) if known.any() else values
        place = candidates.argmin(axis=0)
        after = self.discount * candidates[place, aims]
        if self.can_end:
            place, after = np.where(after < 0, place, -1), np.minimum(after, 0.0)
        outcomes = sample.entering.copy()
        outcomes[:-1] += np.where(known[:, None], self.discount * values, np.inf)
        entered = outcomes.argmin(axis=0)
        jumps = np.where(self.per_action, place, np.where(entered < len(values), entered, -1))
        return after, outcomes[entered, aims], jumps
