"""Shifts from their text form, and from the plain form `{"gravity": [8, 9.8, 12]}`."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from surefoot.core.problem import as_number
from surefoot.errors import InputError, unknown
from surefoot.shifts.shift import MOST_LEVELS, Shift

_Makers = dict[str, Callable[..., Shift]]
_TARGETED: _Makers = {
    "attribute": Shift.attribute,
    "scale": Shift.scale,
    "argument": Shift.argument,
}
_ROBOT: _Makers = {"mass": Shift.mass, "friction": Shift.friction, "gear": Shift.gear}
BUILT_IN: _Makers = {
    "action_noise": Shift.action_noise,
    "action_delay": Shift.action_delay,
    "observation_noise": Shift.observation_noise,
    **_ROBOT,
}
_FORMS = "Shift.attribute('gravity', [8, 12]), {'gravity': [8, 12]} or 'gravity=8,12'"


def as_shifts(given: Any) -> list[Shift]:
    """One shift or several, in any of their forms."""
    shifts = _listed(given)
    if not shifts:
        raise InputError(f"shifts: give at least one, as in {_FORMS}.")
    name, count = Counter(shift.name for shift in shifts).most_common(1)[0]
    if count > 1:
        raise InputError(f"shifts: {count} are called {name!r}. Join them, or give each a name.")
    return shifts


def _listed(given: Any) -> list[Shift]:
    if isinstance(given, Shift):
        return [given]
    if isinstance(given, str):
        head, equals, levels = given.partition("=")
        if not equals:
            raise InputError(f"shift {given!r}: write a name, = and the levels: gravity=8,9.8,12.")
        return [_shift(head, levels)]
    if isinstance(given, Mapping):
        return [_shift(head, levels) for head, levels in given.items()]
    if isinstance(given, Iterable):
        return [shift for each in given for shift in _listed(each)]
    raise InputError(f"shifts: expected a shift such as {_FORMS}, not {given!r:.60}.")


def _shift(head: Any, levels: Any) -> Shift:
    if not isinstance(head, str) or not head.strip():
        raise InputError(f"shifts: {head!r} is not the name of anything to shift.")
    if isinstance(levels, Shift):
        return dataclasses.replace(levels, name=head)
    place = f"shift {head.strip()!r}"
    if isinstance(levels, str):
        levels = [x for word in levels.replace(",", " ").split() for x in _spread(word, place)]
    kind, colon, target = (part.strip() for part in head.partition(":"))
    if not colon:
        own = kind.replace("-", "_").replace(" ", "_")
        built_in = own != kind and own in BUILT_IN
        return BUILT_IN[own](levels) if built_in else Shift("named", kind, levels, kind)
    if kind in _TARGETED:
        return _TARGETED[kind](target, levels)
    if kind in _ROBOT:
        return _ROBOT[kind](levels, target or None)
    if kind == "function":
        return Shift.function(target.rpartition(":")[2], _function(target, place), levels)
    raise unknown("kind of shift", kind, [*_TARGETED, *_ROBOT, "function"], place)


def _function(text: str, place: str) -> Any:
    from surefoot.simulation.simulator import named_function

    if (function := named_function(text)) is None:
        raise InputError(f"{place}: there is no such function. Write function:MODULE:NAME.")
    return function


def _spread(word: str, place: str) -> list[float]:
    """A level, or `FROM:TO:COUNT`."""
    if word.lower() in ("true", "false"):
        return [word.lower() == "true"]
    with suppress(ValueError):
        return [int(word)]
    numbers = [as_number(part, f"{place}: each level") for part in word.split(":")]
    if len(numbers) == 1:
        return numbers
    if len(numbers) != 3 or numbers[2] not in range(2, MOST_LEVELS + 1):
        raise InputError(
            f"{place}: write {word!r} as FROM:TO:COUNT, with a count from 2 to {MOST_LEVELS:,}."
        )
    spread = [float(f"{x:.12g}") for x in np.linspace(numbers[0], numbers[1], int(numbers[2]))]
    whole = "." not in word and not any(x % 1 for x in spread)
    return [int(x) for x in spread] if whole else spread
