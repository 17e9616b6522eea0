"""Copies of an environment, stepped together, whatever way each of them resets."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from operator import itemgetter
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv

from surefoot.arrays import Flags, Floats
from surefoot.errors import InputError, unknown
from surefoot.simulation.declarations import REDEFINED, Declarations, read_declarations
from surefoot.simulation.simulator import Simulator, Step, declared_by, five_values, kept
from surefoot.simulation.vector import VectorCopies

_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)

Outcome = tuple[Any, Any, dict[str, Any] | None, bool, bool]
"""One copy's action, the observation that it led to, its amounts by name, terminated and truncated.

The amounts are the info, the reward and the user's own, all unchecked. A step that is not real has
None.
"""


class Moves(NamedTuple):
    """One step of several copies."""

    next_observations: Any
    """Where each step led, even if its episode then began again."""
    amounts: Floats
    """A row for each copy, and a column for each signal."""
    terminated: Flags
    truncated: Flags
    real: Flags
    """False for the step that next-step autoreset spends on resetting. Ignore those rows."""


class Copies(Protocol):
    """What it takes to run episodes: a `Fleet`, in this process or shared among several."""

    simulator: Simulator
    size: int
    longest: float

    @property
    def vectorised(self) -> bool: ...
    @property
    def observations(self) -> Any: ...
    def reset(self, seeds: Sequence[int]) -> Any: ...
    def restart(self, slots: Sequence[int]) -> None: ...
    def step(self, actions: Any, slots: Sequence[int] | None = None) -> Moves: ...


class Fleet:
    """Up to `size` copies. A vector environment has its own number, and an instance is one.

    Observations come as one array for array spaces, and as a list for any other.
    """

    def __init__(self, simulator: Simulator, signals: Sequence[str], size: int) -> None:
        self.simulator, self.signals = simulator, list(signals)
        self.envs = [first := self.make_copy()]
        self._vector = VectorCopies(first) if isinstance(first, VectorEnv) else None
        self.observation_space: Any = getattr(
            first, "single_observation_space" if self._vector else "observation_space"
        )
        self.action_space: Any = getattr(
            first, "single_action_space" if self._vector else "action_space"
        )
        self.size: int = first.num_envs if self._vector else 1 if simulator.single else size
        if not self._vector and self.size > 1:
            second = self.make_copy()
            if second.unwrapped is first.unwrapped:  # the factory hands out one instance
                self.size = 1
            else:
                self.envs.append(second)
        self._stacked = isinstance(self.observation_space, _ARRAYS)
        self.numbered_actions: range | None = None
        if isinstance(space := self.action_space, spaces.Discrete):
            self.numbered_actions = range(int(space.start), int(space.start + space.n))
        self._now: list[Any] = []
        self._infos: dict[int, Any] = {}
        self.signal_names: dict[str, None] = {}
        """The names in the first step's amounts. Empty until there has been a step."""
        self._pick = itemgetter(*signals) if signals else lambda paid: ()
        self.own_signals: set[str] = set()
        """The names that the user's functions have given so far."""
        self._redefined: set[str] = set()
        self._declarations: Declarations | None = None
        declarations = self.declarations
        self.deterministic = declarations.is_deterministic
        self.longest = declarations.time_limit
        self.recorded_steps: list[Step] | None = None
        """If it is a list, each step that the user's functions receive is appended to it."""
        self.has_random_signals = False

    def make_copy(self) -> Any:
        return self.simulator.make()

    def declared(self, name: str) -> Any:
        """An attribute of the environment or of a wrapper around it, or None."""
        return self._vector.declared(name) if self._vector else declared_by(self.envs[0], name)

    @property
    def declarations(self) -> Declarations:
        """Read again after a step, which can show that a function redefines a signal."""
        if self._declarations is not None:
            return self._declarations
        vector = self._vector
        sub_environments = vector.in_process_copies or vector.local_replicas if vector else ()
        declarations = read_declarations(self.envs[0], sub_environments)
        declarations.drop_signals(self._redefined, REDEFINED)
        declarations.readings |= self.simulator.readings
        self._declarations = declarations
        return declarations

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return self.declarations.ranges

    @property
    def readings(self) -> dict[str, str]:
        return self.declarations.readings

    def get_action_masks(self, slots: Sequence[int]) -> Any:
        """For each of `slots`, its `action_masks()`, or else its last `info["action_mask"]`."""
        with self._blamed("action_masks"):
            if self._vector:
                masks = self._vector.get_action_masks(slots)
            else:
                masks = [self._get_action_mask(slot) for slot in slots]
        if any(mask is None for mask in masks):
            raise InputError(
                f"env {self.simulator}: the model's predict takes action_masks, but the "
                "environment has neither a method action_masks() nor info['action_mask'] at every "
                "reset and step. Add one, for example with sb3_contrib's ActionMasker wrapper."
            )
        return np.array(masks, np.bool_)

    def _get_action_mask(self, slot: int) -> Any:
        if (mask := declared_by(self.envs[slot], "action_masks")) is not None:
            return mask() if callable(mask) else mask
        return (self._infos[slot] or {}).get("action_mask")

    @property
    def observations(self) -> Any:
        """What each copy is to act on next."""
        return self._batch(self._now)

    def reset(self, seeds: Sequence[int]) -> Any:
        """Begin an episode in the first copies, one for each seed, and give their observations.

        A vector environment takes the first seed, and counts on from it.
        """
        with self._blamed("reset"):
            if self._vector:
                self._now = self._vector.reset(seeds)[: len(seeds)]
            else:
                self.envs += [self.make_copy() for _ in range(len(self.envs), len(seeds))]
                self._now = [self._reset_copy(slot, int(seed)) for slot, seed in enumerate(seeds)]
        return self.observations

    def _reset_copy(self, slot: int, seed: int) -> Any:
        observation, self._infos[slot] = self.envs[slot].reset(seed=seed)
        return kept(observation)

    @property
    def vectorised(self) -> bool:
        """Whether the copies are one vector environment, and can only begin again together."""
        return self._vector is not None

    def restart(self, slots: Sequence[int]) -> None:
        """Drop these copies' episodes and begin new ones. Their random streams go on."""
        with self._blamed("reset"):
            if self._vector:
                self._now = self._vector.reset(None)[: len(self._now)]
            else:
                for slot in slots:
                    self._now[slot] = kept(self.envs[slot].reset()[0])

    def step(self, actions: Any, slots: Sequence[int] | None = None) -> Moves:
        """Step every copy, and begin again those whose episodes end.

        With `slots`, only those copies step, and none begins again.
        """
        _, reached, paid, terminated, truncated = zip(*self.advance(actions, slots), strict=True)
        flags = np.array([terminated, truncated, [own is not None for own in paid]], np.bool_)
        return Moves(self._batch(reached), self._table(paid), flags[0], flags[1], flags[2])

    def advance(self, actions: Any, slots: Sequence[int] | None = None) -> list[Outcome]:
        """What `step` does, with each copy's outcome as it came."""
        chosen = range(len(self._now)) if slots is None else slots
        if self.numbered_actions is not None:
            actions = self._whole_numbers(actions, self.numbered_actions)
        now, envs, vector, outcomes = self._now, self.envs, self._vector, []
        infos, self._declarations = self._infos, None
        with self._blamed("step"):
            steps, following = vector.step(actions, chosen) if vector else ([], [])
            for at, (slot, action) in enumerate(zip(chosen, actions, strict=True)):
                step = steps[at] if vector else five_values(envs[slot].step(action))
                observation, reward, terminated, truncated, info = step
                observation, paid, infos[slot] = kept(observation), None, info
                if info is not None or not vector:
                    paid = {**(info or {}), "reward": reward}
                    if self.simulator.signals is not None:
                        self._add_own(paid, Step(now[slot], action, observation, *step[1:]))
                outcomes.append((action, observation, paid, terminated, truncated))
                if vector:
                    observation = following[at]
                elif slots is None and (terminated or truncated):
                    observation = kept(envs[slot].reset()[0])
                now[slot] = observation
        if not self.signal_names:
            self.signal_names = {name: None for outcome in outcomes for name in outcome[2] or ()}
        return outcomes

    def _add_own(self, paid: dict[str, Any], step: Step) -> None:
        if self.recorded_steps is not None:
            self.recorded_steps.append(step)
        own = self.simulator.extra(step)
        self.own_signals.update(own)
        self._redefined.update(own.keys() & paid.keys())
        paid.update(own)

    def _whole_numbers(self, actions: Any, allowed: range) -> list[int]:
        listed = actions.tolist() if isinstance(actions, np.ndarray) else actions
        return [x if type(x) is int and x in allowed else self._whole(x, allowed) for x in listed]

    def _whole(self, action: Any, allowed: range) -> int:
        number = _as_float(action)
        if not (number.is_integer() and int(number) in allowed):
            raise InputError(
                f"policy: it chose {action!r:.40}, but the actions of {self.simulator} are "
                f"the whole numbers from {allowed[0]} to {allowed[-1]}."
            )
        return int(number)

    def _table(self, paid: Sequence[Mapping[str, Any] | None]) -> Floats:
        rows = [dict.fromkeys(self.signals, 0.0) if own is None else own for own in paid]
        with suppress(KeyError, TypeError, ValueError):
            table = np.array([*map(self._pick, rows)], np.float64)
            if np.isfinite(table := table.reshape(len(rows), len(self.signals))).all():
                return table
        return np.array([[self.amount(name, own) for name in self.signals] for own in rows])

    def amount(self, name: str, paid: Mapping[str, Any]) -> float:
        """A signal's amount in one outcome, or an error that says what is wrong with it."""
        if name not in paid:
            raise InputError(
                f"{unknown('signal', name, paid, f'env {self.simulator}')} A signal must be in the "
                "info of every step, or come from the signals of a Simulator."
            )
        if not math.isfinite(number := _as_float(amount := paid[name])):
            raise InputError(
                f"env {self.simulator}: the signal {name!r} must be one finite number at each "
                f"step, not {amount!r:.40}."
            )
        return number

    def _batch(self, observations: Sequence[Any]) -> Any:
        try:
            batch = np.array(observations) if self._stacked else list(observations)
        except ValueError:
            raise InputError(f"env {self.simulator}: its observations differ in shape.") from None
        if _has_nan(batch):
            raise InputError(f"env {self.simulator}: it gave an observation with NaN or infinity.")
        return batch

    @contextmanager
    def _blamed(self, doing: str) -> Iterator[None]:
        try:
            yield
        except InputError, MemoryError:
            raise
        except (EOFError, ConnectionError) as error:
            raise InputError(f"env {self.simulator}: a worker process crashed.") from error
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            raise InputError(f"env {self.simulator}: its {doing} failed with {cause}") from error

    def close(self) -> None:
        """Close the copies that were made here."""
        if self._vector:
            self._vector.close_replicas()
        for env in () if self.simulator.single else self.envs:
            env.close(**({"terminate": True} if hasattr(env, "processes") else {}))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _as_float(given: Any) -> float:
    try:
        return float(np.asarray(given).item())
    except TypeError, ValueError, OverflowError:
        return math.nan


def _has_nan(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "f" and not np.isfinite(value).all()
    if isinstance(value, dict | tuple | list):
        return any(map(_has_nan, value.values() if isinstance(value, dict) else value))
    return isinstance(value, float | np.floating) and not math.isfinite(value)
