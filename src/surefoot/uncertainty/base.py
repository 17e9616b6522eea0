"""What every uncertainty set declares about itself."""

import dataclasses
import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from surefoot.errors import InputError
from surefoot.uncertainty.law import NominalTag


class Reach(IntEnum):
    """How many unlisted successors a worst-case law can need."""

    LISTED = 0
    ONE_MORE = 1
    AS_MANY_AGAIN = 2


class Uncertainty(ABC):
    """How wrong the model may be."""

    name: ClassVar[str]
    tag: ClassVar[Any] = NominalTag()
    roughness: ClassVar[float] = 1.0
    """How many times the rounding error of a plain expectation its worst case can have."""
    expense: ClassVar[float] = 1.0
    """About how many times longer than under intervals it takes to evaluate a policy."""

    @property
    def reach(self) -> Reach:
        return Reach.LISTED

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Nominal(Uncertainty):
    """No uncertainty: the model is taken as true."""

    name = "none"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Nominal)

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True, eq=False, repr=False)
class DefaultSet(Nominal):
    """The set of a problem that names none.

    A table replaces it by the set that its counts, bounds or scenarios call for. On every other
    source it is `Nominal`, whose `repr` it shares because checkpoints are keyed on that text.
    """

    keep_support: bool = False

    def __repr__(self) -> str:
        return repr(Nominal())


@dataclass(frozen=True)
class Scenarios(Uncertainty):
    """One of the model's scenarios is the true model, for the whole episode."""

    name = "scenarios"


@dataclass(frozen=True, eq=False)
class Ball(Uncertainty):
    """A set of a given radius around each row: one number, or an (S, A) array of them."""

    radius: ArrayLike
    keep_support: bool = False

    largest: ClassVar[float] = math.inf
    """Larger radii are refused."""

    def __post_init__(self) -> None:
        try:
            radius = np.array(self.radius, dtype=np.float64)
        except TypeError, ValueError:
            raise InputError(
                f"uncertainty {self.name}: the radius must be a number or an (S, A) array, "
                f"not {self.radius!r}."
            ) from None
        if radius.ndim not in (0, 2):
            raise InputError(
                f"uncertainty {self.name}: the radius must be a number or an (S, A) array, "
                f"not of shape {radius.shape}."
            )
        wrong = ~((radius >= 0) & (radius <= self.largest) & np.isfinite(radius))
        if wrong.any():
            place = f" at {np.argwhere(wrong)[0].tolist()}" if radius.ndim else ""
            allowed = (
                "finite and at least 0"
                if math.isinf(self.largest)
                else f"between 0 and {self.largest:g}"
            )
            raise InputError(
                f"uncertainty {self.name}: the radius{place} must be {allowed}, "
                f"not {radius[wrong][0]:g}."
            )
        radius.flags.writeable = False
        object.__setattr__(self, "radius", radius if radius.ndim else float(radius))

    @property
    @abstractmethod
    def everything(self) -> float:
        """A radius past which the set stops growing, or grows by no amount that matters."""

    def with_radius(self, radius: ArrayLike) -> Self:
        """The same kind of set at another radius."""
        return dataclasses.replace(self, radius=radius)

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and all(
            np.array_equal(own, vars(other).get(name))  # type: ignore[arg-type]
            for name, own in vars(self).items()
        )

    def __hash__(self) -> int:
        return hash((self.name, self.keep_support, np.asarray(self.radius).tobytes()))

    def __str__(self) -> str:
        return f"{self.name}:{'per-row' if np.ndim(self.radius) else repr(self.radius)}"


class OpenBall(Ball):
    """A ball that may move mass to any state, unless `keep_support` is set."""

    unlisted: ClassVar[Reach] = Reach.ONE_MORE

    @property
    def reach(self) -> Reach:
        return Reach.LISTED if self.keep_support else self.unlisted
