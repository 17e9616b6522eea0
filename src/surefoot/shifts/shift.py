"""One way in which the world may differ, and the levels at which to try it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from numbers import Integral
from typing import Any, Literal

import numpy as np

from surefoot.core.problem import as_number
from surefoot.errors import InputError

Kind = Literal[
    "named",
    "attribute",
    "scale",
    "argument",
    "mass",
    "friction",
    "gear",
    "action_noise",
    "action_delay",
    "observation_noise",
    "function",
    "radius",
]
Levels = Iterable[float]

MOST_LEVELS = 1000
NEUTRAL: dict[str, float] = {
    **dict.fromkeys(("scale", "mass", "friction", "gear"), 1),
    **dict.fromkeys(("action_noise", "action_delay", "observation_noise", "radius"), 0),
}
"""The level that changes nothing, for the kinds that always have one."""


@dataclass(frozen=True)
class Shift:
    """Make one with a class method. The unshifted level joins the levels wherever it is known."""

    kind: Kind
    name: str
    """What results and plots call it."""
    levels: tuple[float, ...]
    target: str | None = None
    """The attribute, argument, or part of a robot."""
    change: Callable[[Any, Any], Any] | None = field(default=None, repr=False)
    unshifted: float | None = None

    def __post_init__(self) -> None:
        place = f"shift {self.name!r}"
        if not isinstance(self.name, str) or not isinstance(self.target, str | None):
            raise InputError(f"{place}: a name must be text.")
        levels = _levels(self.levels, place)
        object.__setattr__(self, "levels", levels)
        if self.unshifted is not None:
            object.__setattr__(self, "unshifted", _level(self.unshifted, f"{place}: unshifted"))
        if self.kind in NEUTRAL and self.kind != "scale" and levels[0] < 0:
            raise InputError(f"{place}: a level cannot be negative, as {levels[0]:g} is.")
        if self.kind == "mass" and levels[0] == 0:
            raise InputError(f"{place}: a factor of mass must be above 0.")
        if self.kind == "action_delay" and any(level % 1 for level in levels):
            raise InputError(f"{place}: a delay is a whole number of steps.")
        if self.kind == "function" and not callable(self.change):
            raise InputError(f"{place}: give a function of the environment and the level.")

    @classmethod
    def attribute(cls, attribute: str, levels: Levels, *, name: str | None = None) -> Shift:
        """Set an attribute of the environment, such as `gravity` or `model.opt.gravity[2]`.

        What the constructor and `reset` derive from a plain attribute follows it.
        """
        return cls("attribute", name or attribute, _any(levels), attribute)

    @classmethod
    def scale(cls, attribute: str, factors: Levels, *, name: str | None = None) -> Shift:
        """Multiply an attribute, which may be an array, or be drawn afresh by each reset."""
        return cls("scale", name or f"{attribute} factor", _any(factors), attribute)

    @classmethod
    def argument(cls, argument: str, levels: Levels, *, name: str | None = None) -> Shift:
        """Pass a keyword argument to the environment's constructor, or to its factory."""
        return cls("argument", name or argument, _any(levels), argument)

    @classmethod
    def mass(cls, factors: Levels, body: str | None = None, *, name: str | None = None) -> Shift:
        """Multiply the mass and inertia of a MuJoCo body, or of all."""
        return cls("mass", name or _factor("mass", body), _any(factors), body)

    @classmethod
    def friction(
        cls, factors: Levels, geom: str | None = None, *, name: str | None = None
    ) -> Shift:
        """Multiply the friction of a MuJoCo geom, or of all. A contact has the greater of two."""
        return cls("friction", name or _factor("friction", geom), _any(factors), geom)

    @classmethod
    def gear(
        cls, factors: Levels, actuator: str | None = None, *, name: str | None = None
    ) -> Shift:
        """Multiply the strength of a MuJoCo actuator, or of all."""
        return cls("gear", name or _factor("gear", actuator), _any(factors), actuator)

    @classmethod
    def action_noise(cls, levels: Levels, *, name: str = "action noise") -> Shift:
        """The standard deviation of Gaussian noise, or the chance of a random discrete action."""
        return cls("action_noise", name, _any(levels))

    @classmethod
    def action_delay(cls, steps: Iterable[int], *, name: str = "action delay") -> Shift:
        """Apply each action so many steps late. The first is held until then."""
        return cls("action_delay", name, _any(steps))

    @classmethod
    def observation_noise(cls, levels: Levels, *, name: str = "observation noise") -> Shift:
        """The standard deviation of Gaussian noise, or the chance of a random discrete state."""
        return cls("observation_noise", name, _any(levels))

    @classmethod
    def function(
        cls,
        name: str,
        change: Callable[[Any, Any], Any],
        levels: Levels,
        *,
        unshifted: float | None = None,
    ) -> Shift:
        """`change(env, level)` alters a fresh environment, or returns a wrapper around it.

        On a table it takes the Model and returns another.
        """
        return cls("function", name, _any(levels), None, change, unshifted)

    @classmethod
    def radius(cls, radii: Levels, *, name: str = "radius") -> Shift:
        """On a table: the size of the problem's uncertainty set."""
        return cls("radius", name, _any(radii))

    def levels_with(self, unshifted: float | None) -> list[float]:
        """A level that differs from the unshifted one only by rounding is that level."""
        if unshifted is None:
            return list(self.levels)
        rounding = 1e-12 * max(map(abs, self.levels))
        others = [level for level in self.levels if abs(level - unshifted) > rounding]
        if not others:
            raise InputError(f"it changes nothing, since {unshifted:g} is the unshifted level.")
        return sorted([*others, unshifted])


@contextmanager
def blaming(shift: Shift, level: float | None = None) -> Iterator[None]:
    """Name the shift, and the level, in any error. One in the user's code keeps its traceback."""
    place = f"shift {shift.name!r}" + ("" if level is None else f" at {level:g}")
    try:
        yield
    except InputError as error:
        if str(error).startswith(f"shift {shift.name!r}"):
            raise
        raise InputError(f"{place}: {error}") from error
    except Exception as error:
        error.add_note(f"This happened under {place}.")
        raise


def _any(levels: object) -> Any:
    """Levels as they were given; making the shift checks them."""
    return levels


def _factor(quantity: str, part: str | None) -> str:
    return f"{quantity} factor" if part is None else f"{part} {quantity} factor"


def _level(given: Any, place: str) -> float:
    """Whole numbers and truth values keep their type, which a constructor may depend on."""
    if isinstance(given, bool | np.bool_):
        return bool(given)
    number = as_number(given, place)
    return int(given) if isinstance(given, Integral) else number


def _levels(given: Any, place: str) -> tuple[float, ...]:
    single = (
        isinstance(given, str) or not isinstance(given, Iterable) or getattr(given, "ndim", 1) == 0
    )
    listed = [given] if single else list(islice(given, MOST_LEVELS + 1))
    if not 1 <= len(listed) <= MOST_LEVELS:
        raise InputError(f"{place}: give from 1 to {MOST_LEVELS:,} levels.")
    return tuple(sorted({_level(level, f"{place}: each level") for level in listed}))
