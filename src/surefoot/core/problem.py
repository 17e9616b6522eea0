"""What to optimise, which limits to keep, and how wrong the model may be."""

import dataclasses
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from surefoot.core.labels import as_list
from surefoot.errors import InputError
from surefoot.uncertainty.base import DefaultSet, Uncertainty
from surefoot.uncertainty.text import parse_uncertainty

Sense = Literal["<=", ">="]

MOST_CONSTRAINTS = 1000

_CONSTRAINT = re.compile(r"([^<>=]+)(<=|>=)([^<>=]+)")


def as_number(value: Any, place: str) -> float:
    """A finite number, or an error that begins with `place`."""
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except TypeError, ValueError, OverflowError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{place} must be a finite number, not {value!r}.")
    return number


@dataclass(frozen=True)
class Constraint:
    """A limit on a signal's expected discounted sum, in the worst case."""

    signal: str
    sense: Sense
    limit: float

    def __post_init__(self) -> None:
        place = f"constraint '{self.signal} {self.sense} {self.limit}'"
        if self.sense not in ("<=", ">="):
            raise InputError(f"{place}: the sense must be <= or >=.")
        object.__setattr__(self, "limit", as_number(self.limit, f"{place}: the limit"))

    @classmethod
    def parse(cls, text: str) -> Constraint:
        """Read `"wear <= 3"`."""
        match = _CONSTRAINT.fullmatch(str(text).replace("≤", "<=").replace("≥", ">="))
        if match is None or not match[1].strip():
            raise InputError(
                f"constraint {text!r}: write a signal, <= or >=, and a number, as in 'wear <= 3'."
            )
        limit = as_number(match[3].strip(), f"constraint {text!r}: the limit")
        return cls(match[1].strip(), "<=" if match[2] == "<=" else ">=", limit)

    @property
    def sign(self) -> float:
        """1 where more of the signal is better, and −1 where less is."""
        return 1.0 if self.sense == ">=" else -1.0

    def __str__(self) -> str:
        return f"{self.signal} {self.sense} {repr(self.limit).removesuffix('.0')}"


@dataclass(frozen=True, init=False)
class Problem:
    """One objective, any number of limits, a discount and an uncertainty set.

    Without `uncertainty`, counts use `confidence:0.95`, bounds use `interval`, scenarios use
    `scenarios`, and any other source is taken as exact.

    `ranges` gives the minimum and maximum of a signal in one step. A constraint that is checked
    from samples (counts, a log or a simulator) can be verified only with its signal's range.
    """

    maximize: str | None
    minimize: str | None
    constraints: tuple[Constraint, ...]
    discount: float
    uncertainty: Uncertainty
    ranges: Mapping[str, tuple[float, float]]

    def __init__(
        self,
        *,
        maximize: str | None = None,
        minimize: str | None = None,
        constraints: Iterable[str | Constraint] | str | None = (),
        discount: float,
        uncertainty: Uncertainty | str | None = None,
        ranges: Mapping[str, Iterable[float]] | None = None,
    ) -> None:
        if (maximize is None) == (minimize is None):
            raise InputError("Give exactly one of maximize and minimize, naming a signal.")
        if not isinstance(maximize if minimize is None else minimize, str):
            raise InputError("maximize or minimize takes the name of one signal.")
        fields = {
            "maximize": maximize,
            "minimize": minimize,
            "constraints": _constraints(constraints),
            "discount": _discount(discount),
            "uncertainty": _uncertainty(uncertainty),
            "ranges": {name: _range(name, ends) for name, ends in (ranges or {}).items()},
        }
        for name, value in fields.items():
            object.__setattr__(self, name, value)

    @property
    def objective(self) -> str:
        """The name of the signal to optimise."""
        return str(self.minimize if self.maximize is None else self.maximize)

    @property
    def sign(self) -> float:
        """1 when maximising and −1 when minimising."""
        return -1.0 if self.maximize is None else 1.0

    @property
    def aims(self) -> list[tuple[str, float]]:
        """The signal and sign of the objective, then of each constraint."""
        return [(self.objective, self.sign), *((c.signal, c.sign) for c in self.constraints)]

    def under(self, uncertainty: Uncertainty | str) -> Problem:
        """The same problem with another set."""
        return dataclasses.replace(self, uncertainty=_uncertainty(uncertainty))

    def optimising(self, limit: Constraint, keeping: Iterable[Constraint]) -> Problem:
        """The problem of doing as well as possible on a limit's signal."""
        up, down = (limit.signal, None) if limit.sign > 0 else (None, limit.signal)
        return dataclasses.replace(self, maximize=up, minimize=down, constraints=tuple(keeping))

    def __hash__(self) -> int:
        return hash((self.maximize, self.minimize, self.constraints, self.discount))


def _constraints(given: Iterable[str | Constraint] | str | None) -> tuple[Constraint, ...]:
    listed = [] if given is None else as_list(given)
    if len(listed) > MOST_CONSTRAINTS:
        raise InputError(f"constraints: {len(listed)} given; the most is {MOST_CONSTRAINTS}.")
    return tuple(c if isinstance(c, Constraint) else Constraint.parse(c) for c in listed)


def _discount(given: float) -> float:
    discount = as_number(given, "discount")
    if not 0 <= discount <= 1:
        raise InputError(f"discount must be between 0 and 1, not {discount:g}.")
    return discount


def _uncertainty(given: object) -> Uncertainty:
    if given is None:
        return DefaultSet()
    if isinstance(given, str):
        return parse_uncertainty(given)
    if not isinstance(given, Uncertainty):
        raise InputError(
            f"uncertainty must be a set such as L1(0.2), or its text form 'l1:0.2', not {given!r}."
        )
    return given


def _range(signal: str, ends: Iterable[float]) -> tuple[float, float]:
    place = f"range of {signal!r}"
    pair = as_list(ends)
    if len(pair) != 2:
        raise InputError(f"{place}: give the least and the greatest amount, not {ends!r}.")
    low, high = (as_number(end, f"{place}: each end") for end in pair)
    if low > high:
        raise InputError(f"{place}: the least amount {low:g} is above the greatest, {high:g}.")
    return low, high
