"""The notes that say why a simulator's bounds are not proved, and which step proves them."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from surefoot.core.contamination import Backup
from surefoot.errors import listing
from surefoot.simulation.declarations import DETERMINISM, RANDOM_SIGNALS, RANGES
from surefoot.simulation.replay import ReplayFleet

_MAX_RANGE_NOTES = 8


@dataclass
class MissingAssumptions:
    """What the bounds need and do not have. All fields fit in JSON."""

    ranges: dict[str, str] = field(default_factory=dict)
    """For each signal without a finite range: what dropped its range, or the empty string."""
    needs_time_limit: bool = False
    determinism: str | None = None
    """What dropped `is_deterministic`."""
    seed_dependence: str | None = None

    @classmethod
    def collect_from(
        cls, fleets: Sequence[ReplayFleet], backups: Sequence[Sequence[Backup]]
    ) -> MissingAssumptions:
        missing = cls()
        for fleet, scenario_backups in zip(fleets, backups, strict=True):
            dropped_by, first = fleet.declarations.dropped_by, scenario_backups[0]
            ranges = {
                backup.signal: dropped_by.get((RANGES, backup.signal), "")
                for backup in scenario_backups
                if backup.ends is None or math.isinf(backup.ends[0])
            }
            needs_time_limit = first.discount == 1 and math.isinf(first.longest)
            cause = RANDOM_SIGNALS if fleet.has_random_signals else dropped_by.get(DETERMINISM)
            missing.merge_from(cls(ranges, needs_time_limit, cause, fleet.seed_dependence))
        return missing

    def merge_from(self, other: MissingAssumptions) -> None:
        for signal, cause in other.ranges.items():
            self.ranges[signal] = self.ranges.get(signal) or cause
        self.needs_time_limit |= other.needs_time_limit
        self.determinism = self.determinism or other.determinism
        self.seed_dependence = self.seed_dependence or other.seed_dependence

    def write_notes(self, observed_ranges: Mapping[str, tuple[float, float]]) -> list[str]:
        """`observed_ranges` has the per-step extremes of each signal with an approximate bound."""
        signals = [signal for signal in observed_ranges if signal in self.ranges]
        notes = [
            _write_range_note(signal, observed_ranges[signal], self.ranges[signal])
            for signal in signals[:_MAX_RANGE_NOTES]
        ]
        if len(signals) > _MAX_RANGE_NOTES:
            notes.append(f"Also declare the ranges of {listing(signals[_MAX_RANGE_NOTES:])}.")
        if observed_ranges and self.needs_time_limit:
            notes.append(
                f"At discount 1, a proved bound on {listing(observed_ranges)} needs a time limit. "
                "Apply gymnasium.wrappers.TimeLimit(env, STEPS), or declare max_episode_steps."
            )
        if self.determinism == RANDOM_SIGNALS:
            notes.append("Episodes were sampled, because a function in signals is random.")
        elif self.determinism is not None:
            notes.append(
                f"Episodes were sampled.{_describe_drop(DETERMINISM, self.determinism)} If it "
                "adds no randomness, declare is_deterministic = True on it."
            )
        if self.seed_dependence is not None:
            notes.append(describe_seed_dependence(self.seed_dependence))
        return notes


def describe_seed_dependence(evidence: str) -> str:
    return (
        f"An episode of the environment is not a function of its seed: {evidence}. So episodes "
        "may be dependent, and no limit can be established. Make reset(seed=...) determine the "
        "whole episode: call super().reset(seed=seed), draw only from self.np_random, and carry no "
        "state over from the constructor's draws or from earlier episodes."
    )


def _describe_drop(attribute: str, cause: str) -> str:
    return cause and f" The declared {attribute} was dropped, because {cause} may invalidate it."


def _write_range_note(signal: str, observed_range: tuple[float, float], cause: str) -> str:
    low, high = observed_range
    keyword = f"ranges={{{json.dumps(signal, ensure_ascii=False)}: (LOW, HIGH)}}"
    return (
        f"The bound on {signal!r} is approximate, because samples cannot bound a signal that has "
        f"no range.{_describe_drop(f'{RANGES} entry', cause)} The observed amounts per step run "
        f"from {low:g} to {high:g}. Declare the lowest and highest possible amount with "
        f"Problem({keyword}) or --range {shlex.quote(f'{signal}=LOW:HIGH')}."
    )
