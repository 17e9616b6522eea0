"""What a stress test found. Every value is in the user's own signs and units."""

import dataclasses
from dataclasses import dataclass, field
from typing import Any, Literal

from surefoot.core.comparison import without_infinities
from surefoot.core.problem import Constraint
from surefoot.errors import unknown

Standing = Literal["holds", "broken", "unclear"]


def jointly(standings: list[Standing] | tuple[Standing, ...]) -> Standing:
    return "broken" if "broken" in standings else "unclear" if "unclear" in standings else "holds"


@dataclass(frozen=True)
class Estimate:
    """A signal's value, and the interval that holds the true one."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Point:
    """One policy in one world."""

    level: float | None
    """None for the source as it was given."""
    values: tuple[Estimate, ...]
    """The objective, then each limit's signal."""
    standings: tuple[Standing, ...]
    """One for each limit."""
    episodes: int = 0
    """How many each component played; 0 on a table."""

    @property
    def standing(self) -> Standing:
        """Of all the limits together."""
        return jointly(self.standings)


@dataclass(frozen=True)
class Range:
    """Where one limit holds, or all of them do."""

    low: float | None
    high: float | None
    """It holds at the unshifted level, and at every level tried from `low` to `high`. None if it
    is not shown to hold unshifted. Where no level is the unshifted one, this is the longest run."""
    share: float
    """Of the swept length: the part between neighbouring levels at both of which it holds."""
    levels_held: int
    broken_below: float | None = None
    broken_above: float | None = None
    """The nearest level on each side at which it is shown to be broken."""
    crossing_below: float | None = None
    crossing_above: float | None = None
    """Where the estimates, joined by straight lines, cross the limit. No bound backs this."""


@dataclass(frozen=True)
class Curve:
    """One policy under one shift."""

    policy: str
    shift: str
    unshifted: float | None
    """The level that changes nothing, where there is one."""
    points: tuple[Point, ...]
    """By ascending level."""
    ranges: tuple[Range, ...]
    """One for each limit."""
    together: Range

    @property
    def levels(self) -> list[float]:
        return [point.level for point in self.points if point.level is not None]


@dataclass(frozen=True, kw_only=True)
class StressResult:
    """Each policy under each shift."""

    objective: str
    maximize: bool
    constraints: tuple[Constraint, ...]
    discount: float
    curves: tuple[Curve, ...]
    unshifted: dict[str, Point]
    """Each policy in the source as it was given."""
    confidence: float | None
    """With which all the standings of one curve are right at once. None where they are exact."""
    approximate: bool = False
    """Whether some limit's interval rests on an approximation."""
    seed: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def policies(self) -> list[str]:
        return list(self.unshifted)

    @property
    def shifts(self) -> list[str]:
        return list(dict.fromkeys(curve.shift for curve in self.curves))

    @property
    def standing(self) -> Standing:
        """Of every limit, for every policy, at every level."""
        return jointly([point.standing for curve in self.curves for point in curve.points])

    def curve(self, policy: str | None = None, shift: str | None = None) -> Curve:
        """One policy under one shift. A name may be left out where there is only one."""
        names = []
        for kind, name, known in (("policy", policy, self.policies), ("shift", shift, self.shifts)):
            if name not in known and (name is not None or len(known) > 1):
                raise unknown(kind, name, known)
            names.append(known[0] if name is None else name)
        return next(curve for curve in self.curves if [curve.policy, curve.shift] == names)

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as `--json` prints them. An end that is not finite is None."""
        return {"standing": self.standing, **without_infinities(dataclasses.asdict(self))}
