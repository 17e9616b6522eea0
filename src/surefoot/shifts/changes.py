"""What a shift means for one simulator: a recipe for each level, and the unshifted level."""

import copy
import dataclasses
import inspect
import math
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from surefoot.errors import InputError, unknown
from surefoot.shifts import bodies
from surefoot.shifts.attributes import Override, Place, attribute_names, is_numeric, same
from surefoot.shifts.shift import NEUTRAL, Shift
from surefoot.shifts.text import BUILT_IN
from surefoot.shifts.wrappers import ActionDelay, ActionNoise, Env, ObservationNoise, TrueSignals
from surefoot.simulation.declarations import list_layers
from surefoot.simulation.simulator import Simulator, named_function

WRAPPERS: dict[str, Callable[[Env, float], Env]] = {
    "action_noise": ActionNoise,
    "action_delay": ActionDelay,
    "observation_noise": ObservationNoise,
}


@dataclass(frozen=True)
class Copies:
    """A factory of copies of the user's own environment, which is left alone."""

    env: Env

    def __call__(self) -> Env:
        try:
            return copy.deepcopy(self.env)
        except Exception as error:  # an object refuses in any way that it likes
            raise InputError(
                f"env: {self} cannot be copied ({error}), and a shift needs a fresh one. Give a "
                "function that makes it."
            ) from error

    def __str__(self) -> str:
        return type(self.env.unwrapped).__name__


def portable(simulator: Simulator) -> Simulator:
    """A recipe that gives a fresh environment each time, in any process."""
    own, bare = copy.copy(simulator), copy.copy(simulator)
    bare.wrappers = ()
    first = bare.make()
    try:
        if not isinstance(first, gym.Env):
            raise InputError(
                "env: a shift applies to one environment, not to a vector of them. Give its id, or "
                "a function that makes one."
            )
        second = bare.make()
    except BaseException:
        if not simulator.single:
            first.close()
        raise
    if second.unwrapped is first.unwrapped:
        own.env, own.options = Copies(first), {}
        return own
    if isinstance(own.env, str):
        # A worker does not know the ids that the user's script has registered.
        own.env = named_function(own.env) or gym.spec(second.unwrapped.spec.id)
    first.close()
    second.close()
    return own


class _Made(Simulator):
    def __init__(self, base: Simulator, make: Callable[[], Env], signals: Any) -> None:
        super().__init__(make, signals, base.readings)
        self._name = str(base)

    def __str__(self) -> str:
        return self._name


@dataclass(frozen=True)
class Change:
    """A shift, checked against a simulator."""

    base: Simulator
    shift: Shift
    unshifted: float | None
    override: Override | None = None

    def at(self, level: float) -> Simulator:
        base, kind, target = self.base, self.shift.kind, self.shift.target
        if self.override is not None:
            override = dataclasses.replace(self.override, level=level)
            return _Made(base, partial(override.make, base.make), base.signals)
        if kind == "argument":
            return base.with_options(**{str(target): level})
        if kind in bodies.PARTS:
            return base.wrapped(lambda env: bodies.scale(env, kind, target, level))
        if base.signals is not None:
            base = base.wrapped(partial(TrueSignals, simulator=base))
        return _Made(base, base.wrapped(partial(self._wrap, level)).make, None)

    def _wrap(self, level: float, env: Env) -> Env:
        changed = (self.shift.change or WRAPPERS[self.shift.kind])(env, level)
        if changed is not None and not isinstance(changed, gym.Env):
            raise InputError(
                f"the function must return an environment or None, not {type(changed).__name__}."
            )
        return env if changed is None else changed


def change_of(base: Simulator, shift: Shift) -> Change:
    with closing(base.make()) as env:
        if shift.kind == "named":
            shift = _meant(base, env, shift)
        if shift.kind == "radius":
            raise InputError("a radius can be swept only on a table.")
        if shift.kind in ("attribute", "scale"):
            return _attribute(base, env, shift)
        if shift.kind == "argument":
            return _argument(base, env, shift)
    return Change(base, shift, NEUTRAL.get(shift.kind, shift.unshifted))


def _defaults(function: Any) -> dict[str, Any]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except TypeError, ValueError:
        return {}
    return {
        x.name: x.default for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY)
    }


def _arguments(base: Simulator, env: Env) -> dict[str, Any]:
    """Those that the constructor or factory names, with the values that they have now."""
    if isinstance(base.env, EnvSpec):
        return _defaults(type(env.unwrapped)) | base.env.kwargs | base.options
    return _defaults(base.env) | base.options


def _meant(base: Simulator, env: Env, shift: Shift) -> Shift:
    """A bare name is an argument, or else an attribute, or else a built-in shift."""
    name, arguments = str(shift.target), _arguments(base, env)
    if name in arguments:
        return dataclasses.replace(shift, kind="argument")
    if name.isidentifier() and not env.has_wrapper_attr(name):
        if name in BUILT_IN and (name not in bodies.PARTS or bodies.is_mujoco(env)):
            return dataclasses.replace(BUILT_IN[name](shift.levels), name=shift.name)
        env.reset(seed=0)
        if not env.has_wrapper_attr(name):
            built_in = [x for x in BUILT_IN if x not in bodies.PARTS or bodies.is_mujoco(env)]
            known = dict.fromkeys([*attribute_names(env.unwrapped), *arguments, *built_in])
            raise unknown("attribute or argument", name, known)
    return dataclasses.replace(shift, kind="attribute")


def _scalar(value: Any) -> float | None:
    """A single-precision 9.8 is the level 9.8."""
    if not is_numeric(value) or len(values := np.unique(value)) != 1 or not np.isfinite(values[0]):
        return None
    return float(str(values[0])) if values.dtype.kind == "f" else values[0].item()


def _attribute(base: Simulator, env: Env, shift: Shift) -> Change:
    seen = []
    env.reset(seed=0)
    place = Place.found(env, str(shift.target))
    for seed in range(1, 6):
        seen.append(place.read(env))
        env.reset(seed=seed)
    with closing(base.make()) as other:
        built = place.read(other)
        other.reset(seed=0)
        if len(place.path) > 1 and place.owner(env) is place.owner(other):
            raise InputError(
                "all copies of the environment share the object that holds it, so the shift would "
                "leak. Have the constructor copy that object."
            )
    scaled = shift.kind == "scale"
    steady = all(same(seen[0], value) for value in seen)
    resets = float(not same(built, seen[0])) if steady else math.inf
    override = Override(place, 0.0, scaled, built, type(list_layers(env)[place.layer]), resets)
    return Change(base, shift, 1 if scaled else _scalar(seen[0]) if steady else None, override)


def _argument(base: Simulator, env: Env, shift: Shift) -> Change:
    name, known = str(shift.target), _arguments(base, env)
    if isinstance(base.env, Copies):
        raise InputError(
            "an argument cannot be passed to an environment that is already made. Give its id, or "
            "a function that makes it."
        )
    if name not in known:  # **kwargs may pass it on
        try:
            base.with_options(**{name: shift.levels[0]}).make().close()
        except InputError as error:
            if "unexpected keyword" not in str(error):
                raise
            raise unknown("argument", name, known | _defaults(type(env.unwrapped))) from None
        spec = env.spec
        known = _defaults(type(env.unwrapped)) | (vars(spec) | spec.kwargs if spec else {})
    return Change(base, shift, _scalar(known.get(name)))
