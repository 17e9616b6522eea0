"""How hard, and by which method, to search."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

from surefoot.core.problem import as_number
from surefoot.errors import InputError, unknown

METHODS = (
    "column-generation",
    "exponentiated-gradient",
    "projected-gradient",
    "follow-the-regularised-leader",
)


def whole_number(given: Any, name: str, least: int, most: int | None = None) -> int:
    """`1e6` counts as one, and `True` does not."""
    number = not isinstance(given, bool) and isinstance(given, Real)
    if not (number and least <= given < math.inf and given % 1 == 0):
        raise InputError(f"{name} must be a whole number, {least} or more, not {given!r}.")
    if most is not None and given > most:
        raise InputError(f"{name} is {int(given):,}; the most is {most:,}.")
    return int(given)


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of `solve`, validated."""

    method: str = METHODS[0]
    tolerance: float = 1e-6
    time_limit: float | None = None
    max_rounds: int | None = None
    deterministic: bool = False
    seed: int = 0
    price_bound: float | None = None
    learning_rate: float | None = None
    target_gap: float | None = None

    def __post_init__(self) -> None:
        method = str(self.method).lower().replace("_", "-").replace("regularized", "regularised")
        if method not in METHODS:
            raise unknown("method", self.method, METHODS)
        object.__setattr__(self, "method", method)
        no_regret = ("price_bound", "learning_rate", "target_gap")
        for name in ("tolerance", "time_limit", *no_regret):
            given = getattr(self, name)
            if given is None and name != "tolerance":
                continue
            number = as_number(given, name)
            if number < 0 or (number == 0 and name != "time_limit"):
                raise InputError(f"{name} must be above 0, not {number:g}.")
            if name in no_regret and method == METHODS[0]:
                raise InputError(
                    f"{name} belongs to the no-regret methods; choose one with method."
                )
            object.__setattr__(self, name, number)
        for name, least in (("max_rounds", 1), ("seed", 0)):
            given = getattr(self, name)
            if given is not None:
                object.__setattr__(self, name, whole_number(given, name, least))
        if self.deterministic and method != METHODS[0]:
            raise InputError(f"deterministic needs the default method: {method} gives a mixture.")
