"""A recipe for an environment, and for reading its signals."""

import importlib
import os
from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, NamedTuple, Self

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import VectorEnv

from surefoot.errors import InputError, unknown
from surefoot.simulation.declarations import ALL_DECLARATIONS
from surefoot.tabular.env import TableEnv

ENVIRONMENTS = (gymnasium.Env, VectorEnv)


class Step(NamedTuple):
    """What a user's function of signals is given."""

    observation: Any
    action: Any
    next_observation: Any
    reward: float
    terminated: bool
    truncated: bool
    info: Mapping[str, Any]


Signals = Callable[[Step], Mapping[str, Any]] | Mapping[str, Callable[[Step], Any]]


class Simulator:
    """An environment, with the signals that it does not report itself.

    `env` is a Gymnasium id, `"module:factory"`, a factory, or an environment, which may be a vector
    environment. `options` go to `gymnasium.make` or to the factory. `signals` is a function from a
    `Step` to amounts by name, or one function for each name. `readings` marks as `"action"` the
    signals that do not depend on the next state, which matters under contamination.
    """

    def __init__(
        self,
        env: Any,
        signals: Signals | None = None,
        readings: Mapping[str, str] | None = None,
        **options: Any,
    ) -> None:
        if isinstance(env, os.PathLike) or (isinstance(env, str) and os.path.isfile(env)):
            raise InputError(
                f"{env} is a file, not a simulator. Read it first, with read_model or read_log."
            )
        if not (isinstance(env, (str, EnvSpec, *ENVIRONMENTS)) or callable(env)):
            raise InputError(
                "env: give a Gymnasium id, a function that makes an environment, or an "
                f"environment, not {type(env).__name__}."
            )
        functions = signals.values() if isinstance(signals, Mapping) else [signals]
        if signals is not None and not all(map(callable, functions)):
            raise InputError("signals: give a function of the step, or one for each name.")
        for name, reading in (readings or {}).items():
            if reading not in ("action", "transition"):
                raise unknown("reading", reading, ("action", "transition"), f"signal {name!r}")
        self.env, self.signals, self.readings = env, signals, dict(readings or {})
        self.options: dict[str, Any] = options
        self.wrappers: tuple[Callable[[Any], Any], ...] = ()

    @property
    def single(self) -> bool:
        """Whether there is only the user's own instance.

        A copy could lose their changes to it, unless it is a table's environment.
        """
        return isinstance(self.env, ENVIRONMENTS) and type(self.env) is not TableEnv

    def with_options(self, **options: Any) -> Self:
        """The same recipe with more arguments for the constructor."""
        changed = copy(self)
        changed.options = self.options | options
        return changed

    def wrapped(self, wrapper: Callable[[Any], Any]) -> Self:
        """The same recipe, with one more function applied to each environment."""
        changed = copy(self)
        changed.wrappers = (*self.wrappers, wrapper)
        return changed

    def make(self) -> Any:
        """An environment whose step gives five values."""
        if isinstance(self.env, ENVIRONMENTS) and self.options:
            raise InputError(
                f"env: {', '.join(self.options)} cannot be passed to an environment that is "
                "already made. Give its id or a factory."
            )
        env = self.env if self.single else self._construct()
        if not isinstance(env, ENVIRONMENTS):
            raise InputError(
                f"env: {self} gave {type(env).__name__}, which is not a Gymnasium environment."
            )
        if self.wrappers and isinstance(env, gymnasium.Env):
            env = _FiveValues(env)
        for wrapper in self.wrappers:
            env = wrapper(env)
        return env

    def _construct(self) -> Any:
        if isinstance(self.env, TableEnv):
            return copy(self.env)
        try:
            factory = self.env if callable(self.env) else named_function(self.env)
            if factory is not None:
                return factory(**self.options)
            if str(self.env).startswith("surefoot/"):
                import surefoot.tasks  # noqa: F401
            return gymnasium.make(self.env, **{"disable_env_checker": True, **self.options})
        except (gymnasium.error.Error, ImportError, TypeError) as error:
            raise InputError(f"env: cannot make {self}: {error}") from error

    def extra(self, step: Step) -> Mapping[str, Any]:
        """The user's own signals for one step."""
        if isinstance(self.signals, Mapping):
            return {name: function(step) for name, function in self.signals.items()}
        found = {} if self.signals is None else self.signals(step)
        if not isinstance(found, Mapping):
            raise InputError(
                f"signals: the function must give amounts by name, as in {{'cost': 1.0}}, "
                f"not {found!r:.40}."
            )
        return found

    def __str__(self) -> str:
        if isinstance(self.env, EnvSpec):
            return self.env.id
        return str(getattr(self.env, "__qualname__", self.env))

    def __repr__(self) -> str:
        return (
            f"Simulator({', '.join([str(self), *(f'{k}={v!r}' for k, v in self.options.items())])})"
        )


def named_function(text: object) -> Callable[..., Any] | None:
    """The function that `module:name` names. None for other text, such as `module:Task-v0`."""
    module, _, name = str(text).partition(":")
    if not (name.isidentifier() and all(map(str.isidentifier, module.split(".")))):
        return None
    try:
        found = getattr(importlib.import_module(module), name, None)
    except ImportError as error:
        raise InputError(f"Cannot import {module} for {text}: {error}.") from error
    return found if callable(found) else None


def five_values(outcome: tuple[Any, ...]) -> tuple[Any, ...]:
    """A step as Gymnasium has it. Safety-Gymnasium's third value goes into `info` as `cost`."""
    if len(outcome) == 6:
        observation, reward, cost, terminated, truncated, info = outcome
        return observation, reward, terminated, truncated, {**info, "cost": cost}
    if len(outcome) != 5:
        raise InputError(
            f"env: its step gave {len(outcome)} values. Gymnasium's gives five: observation, "
            "reward, terminated, truncated and info."
        )
    return outcome


def declared_by(env: Any, name: str) -> Any:
    """An attribute of an environment or of a wrapper around it, or None."""
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def kept(observation: Any) -> Any:
    """A copy, since an environment may write its next observation into the same array."""
    if isinstance(observation, np.ndarray):
        return observation.copy()
    if isinstance(observation, dict):
        return {key: kept(part) for key, part in observation.items()}
    if type(observation) in (tuple, list):
        return type(observation)(map(kept, observation))
    return observation


class _FiveValues(gymnasium.Wrapper[Any, Any, Any, Any]):
    _preserved_declarations = ALL_DECLARATIONS

    def step(self, action: Any) -> Any:
        return five_values(self.env.step(action))


def as_simulators(given: Any) -> dict[str, Simulator]:
    """One simulator, or the scenarios in a list or mapping, by name."""
    if isinstance(given, list | tuple):
        given = {str(number): each for number, each in enumerate(given)}
    named = given if isinstance(given, Mapping) else {"": given}
    if not named:
        raise InputError("env: there are no scenarios.")
    return {str(k): x if isinstance(x, Simulator) else Simulator(x) for k, x in named.items()}
