"""What changes when one policy replaces another. Every value is in the user's own signs."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any, Literal

from surefoot.arrays import EPSILON
from surefoot.core.results import Result

Direction = Literal["better", "worse", "same"]


@dataclass(frozen=True)
class OccupancyShift:
    """How far apart two stationary policies are. Means weigh states by the old occupancy."""

    distance: float
    """The L1 distance between the two normalised occupancies."""
    bound: float
    """`2γ/(1−γ)·mean_tv`, which `distance` never exceeds."""
    mean_tv: float
    mean_kl: float
    """Of the new action law from the old. Infinite if the new policy takes an action that the old
    one never does, in a state that the old one reaches."""


@dataclass(frozen=True)
class Contribution:
    """One state's part of a change. The parts of all states sum to the change."""

    state: str
    change: float
    old_action: str
    """The action that loses the most probability there."""
    new_action: str
    """The action that gains the most."""
    moved: float
    """The total variation between the two action laws there."""


@dataclass(frozen=True)
class Difference:
    """One signal's nominal value under the new policy, less that under the old."""

    signal: str
    actual: float
    surrogate: float
    """The change if the new policy visited the states as the old one does."""
    correction: float
    """What the shift in visits adds: `actual = surrogate + correction`."""
    largest_advantage: float
    """`ε`: the greatest size, in any state, of the new policy's mean gain over the baseline."""
    tv_interval: tuple[float, float]
    kl_interval: tuple[float, float]
    """Both hold `actual`, and need only the old policy's visits. The second is never narrower."""
    states: tuple[Contribution, ...]
    """The few that contribute most, largest first."""


@dataclass(frozen=True)
class Explanation:
    """The change on the nominal model. It takes no part in the verdict."""

    shift: OccupancyShift
    signals: tuple[Difference, ...]
    """The objective, then each other signal that has a limit."""


@dataclass(frozen=True)
class ComparisonResult:
    """Two evaluations under the same problem, and what explains their difference."""

    old: Result
    new: Result
    explanation: Explanation | None
    """None where the bounds do not apply; `notes` then says why."""
    notes: list[str] = field(default_factory=list)

    @property
    def safe(self) -> bool:
        """Whether the new policy keeps every limit in the worst case."""
        return self.new.holds

    @property
    def change(self) -> float:
        """The objective's worst case under the new policy, less that under the old."""
        return self.new.value - self.old.value

    @property
    def error(self) -> float:
        """The true change lies within this of `change`."""
        size = max(abs(self.old.value), abs(self.new.value))
        return self.old.error + self.new.error + 2 * EPSILON * size

    @property
    def objective(self) -> Direction:
        """How the objective's worst case moves; `same` if by no more than the error."""
        if abs(self.change) <= self.error:
            return "same"
        return "better" if self.change * self.new.problem.sign > 0 else "worse"

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as `--json` prints them. The new policy's are also at the top level."""
        explanation = self.explanation and without_infinities(dataclasses.asdict(self.explanation))
        return self.new.to_dict() | {
            "safe": self.safe,
            "objective": self.objective,
            "change": self.change,
            "change_error": self.error,
            "old": self.old.to_dict(),
            "new": self.new.to_dict(),
            "explanation": explanation,
            "notes": list(self.notes),
        }


def without_infinities(value: Any) -> Any:
    """JSON has no infinity, so null stands for an infinite divergence and an open end."""
    if isinstance(value, dict):
        return {key: without_infinities(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [without_infinities(item) for item in value]
    return None if isinstance(value, float) and math.isinf(value) else value
