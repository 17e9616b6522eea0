"""What the Car Racing study does, at each of its three sizes."""

import itertools
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from surefoot.core.problem import Problem
from surefoot.uncertainty.contamination import Contamination

Size = Literal["quick", "default", "full"]

TASK = "surefoot/CarRacing-v0"
DISCOUNT = 0.95
EFFECTIVE_DISCOUNTS = (0.95, 0.925, 0.9)
LIMITS = ("brake >= 2", "edge >= 4")
SHIFTS = {
    "power": "engine power",
    "inertia": "wheel inertia",
    "brake": "braking",
    "steering": "steering limit",
}
METHODS: dict[str, dict[str, Any]] = {
    "published": {
        "method": "exponentiated-gradient",
        "price_bound": 30.0,
        "learning_rate": 0.01,
        "target_gap": 0.01,
    },
    "default": {},
}
"""Algorithm 2 with the settings of Le, Voloshin and Yue, and `learn` as it comes."""
SUPPORT = 0.2
"""Without it, fitted Q iteration favours actions that the log hardly tried."""
LOGGED_DECISIONS = 80
"""An episode's length in the log. Later decisions have under 2% of the discounted weight."""


def problem(effective_discount: float = DISCOUNT) -> Problem:
    """Contamination `β` on the discount `γ` gives the effective discount `γ(1−β)`."""
    radius = 1 - effective_discount / DISCOUNT
    return Problem(
        maximize="reward",
        constraints=LIMITS,
        discount=DISCOUNT,
        uncertainty=Contamination(radius) if radius else None,
    )


class Run(NamedTuple):
    """One call of `learn`."""

    seed: int
    method: str
    effective_discount: float

    @property
    def group(self) -> str:
        """The name of the mean over seeds."""
        return f"{self.method} {self.effective_discount:g}"

    @property
    def name(self) -> str:
        return f"{self.group} seed {self.seed}"

    @property
    def folder(self) -> str:
        return self.name.replace(" ", "-")


@dataclass(frozen=True)
class Plan:
    size: Size
    seeds: tuple[int, ...]
    transitions: int
    trunk_steps: int | None
    """None where each round trains a CNN of its own."""
    rounds: int
    levels: int
    """Of each shift, evenly from half to one and a half. An odd number includes no shift."""

    @classmethod
    def of(cls, size: Size, first_seed: int = 0) -> Plan:
        if size == "quick":
            return cls(size, (first_seed,), 15_000, 2_500, 10, 5)
        seeds = tuple(range(first_seed, first_seed + 3))
        return cls(size, seeds, 94_225, None if size == "full" else 14_000, 25, 11)

    @property
    def runs(self) -> list[Run]:
        return [Run(*x) for x in itertools.product(self.seeds, METHODS, EFFECTIVE_DISCOUNTS)]

    @property
    def factors(self) -> list[float]:
        return [round(factor, 6) for factor in np.linspace(0.5, 1.5, self.levels).tolist()]
