"""What the public functions report. Every value is in the user's own signs and units."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from surefoot.core.policy import Policy
from surefoot.core.problem import Problem, Sense

Status = Literal["optimal", "feasible", "unverified", "infeasible", "unknown"]


@dataclass(frozen=True)
class ConstraintResult:
    """How one limit stands under the returned policy."""

    signal: str
    sense: Sense
    limit: float
    worst_case: float
    nominal: float | None
    """None where the model has no nominal law."""
    price: float | None
    """Objective gained per unit by which the limit is relaxed. None where nothing was priced."""
    error: float
    """The true worst case lies within this of `worst_case`. From samples: on the unsafe side."""
    holds: bool
    interval: tuple[float, float] | None = None
    """From samples: one-sided bounds on the worst case, at the evidence's confidence."""

    @property
    def slack(self) -> float:
        """How far the worst case is inside the limit; negative where it breaks it."""
        return (self.worst_case - self.limit) * (1 if self.sense == ">=" else -1)


@dataclass(frozen=True)
class ComponentResult:
    """One component of a mixture, judged as if it were used alone."""

    weight: float
    value: float
    worst_cases: tuple[float, ...]
    """One for each constraint."""
    holds: bool


@dataclass(frozen=True)
class Clash:
    """One of a group of limits that no policy can keep together."""

    constraint: int
    """Its position in `constraints`."""
    give: float
    """How far the returned policy, which violates least, falls short of this limit."""
    give_alone: float | None
    """Relaxing only this limit, by this much, is enough. None if no amount was found to be."""


@dataclass(frozen=True)
class Round:
    """The game after one round."""

    seconds: float
    value: float | None
    """The best value so far of a mixture that keeps the limits."""
    bound: float | None
    prices: tuple[float, ...]
    """The multipliers `λ` that were played, one for each constraint."""
    l_max: float | None = None
    l_min: float | None = None
    """The two ends of the duality gap, where the player has them."""
    worst_cases: tuple[float, ...] = ()
    """From samples: this round's estimate for each constraint."""
    steps: int | None = None
    """In training: the simulator's steps so far."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """The samples that a result rests on, where it is not exact."""

    source: Literal["simulator", "log"]
    episodes: int
    """How many were judged. They took no part in fitting the policy."""
    confidence: float = 0.95
    approximate: bool = False
    """Whether the bounds lack a proof, without a range or without independent episodes."""
    exact: bool = False
    """Whether the simulator and the components are deterministic, so that nothing was sampled."""
    interval: tuple[float, float] | None = None
    """One-sided bounds on `value`."""
    estimates: tuple[float, ...] = ()
    """Where a simulator judged: the log's own estimate of the objective, then of each limit."""
    diagnostics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class RadiusPoint:
    """A policy's worst cases at one radius."""

    radius: float
    value: float
    worst_cases: tuple[float, ...]


@dataclass(frozen=True)
class Harm:
    """A state and action at which nature hurts one signal."""

    signal: str
    state: str
    action: str
    loss: float
    """Its part of the distance between the signal's nominal value and its worst case."""
    next_state: str
    """The successor that gains the most probability."""
    nominal: float
    worst: float


@dataclass(frozen=True)
class Insight:
    """What explains a result, beyond the result itself."""

    trusting_value: float | None = None
    """The best nominal value of a plan that keeps the limits only if the model is exact."""
    trusting_worst_cases: tuple[float, ...] = ()
    """That plan's worst case for each constraint."""
    radius_label: str = "radius"
    """What the radii in `by_radius` measure."""
    radius: float | None = None
    """The problem's own place on that axis."""
    by_radius: tuple[RadiusPoint, ...] = ()
    harms: tuple[Harm, ...] = ()
    """The largest few for each signal, largest first."""


@dataclass(frozen=True, kw_only=True)
class Result:
    """A policy, how it does, and how well its limits are established."""

    problem: Problem
    policy: Policy
    status: Status
    value: float
    """The objective's worst case."""
    error: float
    nominal: float | None
    constraints: list[ConstraintResult]
    components: list[ComponentResult]
    bound: float | None = None
    """A value that no policy can beat, where there is a proof."""
    clashes: list[Clash] = field(default_factory=list)
    cost_of_determinism: float | None = None
    """With `deterministic`: the objective given up, against the best mixture found."""
    evidence: Evidence | None = None
    history: list[Round] = field(default_factory=list, repr=False)
    stopped: str | None = None
    """Why the search ended early, if it did."""
    notes: list[str] = field(default_factory=list)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """The options of the search, the seed included. Empty for an evaluation."""
    source: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """From the command line: the file's name as `model`, and the keys that say how it was read."""
    seconds: float = 0.0

    @property
    def holds(self) -> bool:
        """Whether the limits are established."""
        return self.status in ("optimal", "feasible")

    @property
    def gap(self) -> float | None:
        """The most that any policy could gain over this one."""
        return None if self.bound is None or not self.holds else abs(self.bound - self.value)

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as `--json` prints them."""
        plain = (
            "status",
            "value",
            "bound",
            "gap",
            "error",
            "nominal",
            "stopped",
            "seconds",
            "cost_of_determinism",
        )
        tables = ("constraints", "components", "clashes")
        return (
            {name: getattr(self, name) for name in plain}
            | {name: [dataclasses.asdict(x) for x in getattr(self, name)] for name in tables}
            | {"notes": list(self.notes)}
            | ({} if self.evidence is None else {"evidence": dataclasses.asdict(self.evidence)})
        )
