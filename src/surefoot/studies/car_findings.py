"""What the Car Racing study found, and whether that bears out the paper's claim."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any, Literal

from surefoot.api.solution import Solution
from surefoot.api.stress import StressTest
from surefoot.formats.records import to_json
from surefoot.studies.car_plan import DISCOUNT, EFFECTIVE_DISCOUNTS, METHODS, Plan, Run

Claim = Literal["held", "held on average", "no difference", "did not hold"]


@dataclass(frozen=True)
class Cost:
    """Of one stage, or of the part of it that one call ran."""

    stage: str
    seconds: float
    cpu_seconds: float


def judge_claim(shares: Sequence[Sequence[float]]) -> Claim:
    """Does a shorter horizon keep the limits over more shifts?

    `shares` has a row for each shift, from the longest horizon to the shortest. The claim held if
    the share never falls as the horizon shortens, and somewhere rises. It held on average if only
    the mean over the shifts does so.
    """

    def steps(rows: Sequence[Sequence[float]]) -> list[float]:
        return [round(after - before, 9) for row in rows for before, after in pairwise(row)]

    each, mean = steps(shares), steps([[*map(fmean, zip(*shares, strict=True))]])
    if not any(each):
        return "no difference"
    if min(each) >= 0:
        return "held"
    return "held on average" if min(mean) >= 0 and any(mean) else "did not hold"


@dataclass(frozen=True)
class Findings:
    plan: Plan
    solutions: Mapping[Run, Solution]
    test: StressTest
    """Each run under its name, and each mean over the seeds under its group's."""
    stock: Mapping[Run, list[float]]
    """Reward, brake and edge on Gymnasium's own pixels."""
    costs: Sequence[Cost]

    def runs(self, method: str, effective_discount: float) -> list[Run]:
        return [Run(seed, method, effective_discount) for seed in self.plan.seeds]

    def groups(self, method: str) -> list[str]:
        return [self.runs(method, discount)[0].group for discount in EFFECTIVE_DISCOUNTS]

    def share(self, policy: str, shift: str) -> float:
        """The part of the shift's range in which both limits hold."""
        return self.test.curve(policy, shift).together.share

    def reward(self, policy: str, shift: str) -> float:
        """The mean over the shift's levels."""
        return fmean(point.values[0].value for point in self.test.curve(policy, shift).points)

    def unshifted(self, policy: str) -> list[float]:
        """Reward, brake and edge."""
        return [estimate.value for estimate in self.test.unshifted[policy].values]

    def gap(self, run: Run) -> float | None:
        """`L_max − L_min` after the last round. Fitted Q iteration is inexact: this is no bound."""
        last = self.solutions[run].history[-1]
        return None if last.l_max is None or last.l_min is None else last.l_max - last.l_min

    def claim(self, method: str, seed: int | None = None) -> Claim:
        """For one seed, or as in the paper for the values' mean over the seeds."""
        names = self.groups(method)
        if seed is not None:
            names = [Run(seed, method, discount).name for discount in EFFECTIVE_DISCOUNTS]
        return judge_claim([[self.share(x, shift) for x in names] for shift in self.test.shifts])

    @property
    def holds(self) -> bool:
        """Whether the default method kept the limits of the plain problem, on every seed."""
        return all(self.solutions[run].holds for run in self.runs("default", DISCOUNT))

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as `--json` prints them."""

        def swept(policy: str) -> dict[str, Any]:
            return {
                "unshifted": self.unshifted(policy),
                "share": {shift: self.share(policy, shift) for shift in self.test.shifts},
                "reward": {shift: self.reward(policy, shift) for shift in self.test.shifts},
            }

        def told(run: Run, solution: Solution) -> dict[str, Any]:
            return run._asdict() | {
                "status": solution.status,
                "rounds": len(solution.history),
                "gap": self.gap(run),
                "worst_cases": worst_cases(solution),
                "fitted_q_evaluation": estimates(solution),
                "stock_pixels": self.stock.get(run),
                **swept(run.name),
            }

        return {
            "plan": to_json(self.plan),
            "claim": {method: self.claim(method) for method in METHODS},
            "means": {name: swept(name) for method in METHODS for name in self.groups(method)},
            "runs": [told(run, solution) for run, solution in self.solutions.items()],
            "costs": [to_json(cost) for cost in self.costs],
        }


def worst_cases(solution: Solution) -> list[float]:
    """Reward, brake and edge in the simulator, under the run's own contamination."""
    return [solution.value, *(limit.worst_case for limit in solution.constraints)]


def estimates(solution: Solution) -> list[float]:
    """The same three, by fitted Q evaluation on the log."""
    assert solution.evidence is not None
    assert solution.evidence.estimates is not None
    return list(solution.evidence.estimates)
