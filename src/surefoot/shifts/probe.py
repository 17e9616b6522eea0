"""Short trial runs, which tell whether a shift does anything and whether it stays in its cell."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from copy import deepcopy
from functools import cached_property
from types import new_class
from typing import Any

import numpy as np

from surefoot.core.policy import Rule
from surefoot.errors import InputError
from surefoot.shifts.attributes import is_numeric, same
from surefoot.shifts.changes import Change, Copies
from surefoot.shifts.components import generators_of
from surefoot.shifts.fingerprint import Fingerprints
from surefoot.simulation.declarations import list_layers
from surefoot.simulation.episodes import MOST_STEPS, choose_actions
from surefoot.simulation.fleet import Fleet
from surefoot.simulation.luck import seeded
from surefoot.simulation.simulator import Simulator

_SHORT, _LONG, _MOST_RULES = 40, 1000, 6


class Probe:
    """Trial runs beside those of an unshifted simulator."""

    def __init__(self, base: Simulator, signals: Sequence[str], rules: Sequence[Rule]) -> None:
        self._base, self._signals = base, list(dict.fromkeys(["reward", *signals]))
        self._actors = [None, *rules[:: -(-len(rules) // _MOST_RULES)]]
        self._long: dict[int, list[str]] = {}
        self.short = self._short(base)
        self.repeats = self.short == self._short(base)
        """Whether the same seed and actions give the same episode."""

    def _steps(
        self,
        simulator: Simulator,
        rule: Rule | None,
        most: int,
        seed: int = 0,
        episode_count: float = math.inf,
    ) -> Iterator[tuple[Any, str]]:
        """Each observation with a digest of its step, under a rule or under random actions."""
        with (
            seeded(seed, [] if rule is None else generators_of(rule)),
            Fleet(simulator, self._signals, 1) as fleet,
        ):
            space, generators = deepcopy(fleet.action_space), [np.random.default_rng(0)]
            space.seed(0)
            ended, episode = True, seed
            for _ in range(most):
                if ended:
                    if episode - seed >= episode_count:
                        return
                    seen, episode = fleet.reset([episode]), episode + 1
                    if rule is not None:
                        rule.begin()
                if rule is None:
                    actions = [space.sample()]
                else:
                    actions = choose_actions(fleet, rule, seen, generators, [0])
                try:
                    moves = fleet.step(actions, [0])
                except InputError as error:
                    if rule is not None:
                        raise
                    # Some actions may be barred. A fault of any other kind will show in the sweep.
                    yield seen[0], str(error)
                    ended = True
                    continue
                yield seen[0], Fingerprints()(seen, *moves)
                seen, ended = moves.next_observations, moves.terminated[0] or moves.truncated[0]

    def _short(self, simulator: Simulator, seed: int = 0) -> list[str]:
        return [digest for _, digest in self._steps(simulator, None, _SHORT, seed)]

    def replay_episode(
        self, simulator: Simulator, rule: Rule | None, seed: int, horizon: int | None
    ) -> list[str]:
        """The digest of each step of one whole episode, under `rule` or under random actions."""
        if horizon is None:  # random actions may never end an episode
            horizon = _LONG if rule is None else MOST_STEPS
        steps = self._steps(simulator, rule, min(horizon, MOST_STEPS), seed, episode_count=1)
        return [digest for _, digest in steps]

    @cached_property
    def observations(self) -> list[Any]:
        return [observation for observation, _ in self._steps(self._base, None, _SHORT)][::5]

    def behaviour(self, rule: Rule) -> list[Any]:
        """A few of a rule's actions. They can show a change that its code and data do not."""
        actions: list[Any] = []
        with seeded(0, generators_of(rule)):
            rule.begin()
            for observation in self.observations:
                # Random play may lead where the rule has no answer.
                with suppress(Exception):
                    batch = (
                        np.asarray(observation)[None]
                        if isinstance(observation, np.ndarray | np.generic)
                        else [observation]
                    )
                    actions.append(rule.act(batch, [np.random.default_rng(0)]))
        return actions

    def check_copies(self) -> None:
        """Some environments, MuJoCo's among them, are copied by running their constructor again."""
        copies = self._base.env
        if isinstance(copies, Copies) and hasattr(copies.env.unwrapped, "__setstate__"):
            own, made = (Simulator(env, self._base.signals) for env in (copies.env, copies()))
            alike = self._short(own) == self._short(made)
            if not alike or _changed_names(own.env.unwrapped, made.env.unwrapped):
                raise InputError(
                    f"env: a copy of this {copies} loses the changes that were made to it, and a "
                    "shift needs a fresh one. Give a function that makes it."
                )

    def is_neutral(self, change: Change, level: float) -> bool:
        return not self.repeats or self._short(change.at(level)) == self.short

    def ignores_seed(self, simulator: Simulator) -> bool:
        return self._short(simulator) == self._short(simulator, seed=1000)

    def has_effect(self, change: Change, levels: Sequence[float]) -> bool:
        """Whether an end of the sweep alters a trajectory, or a number that the steps read."""
        ends = [change.at(level) for level in dict.fromkeys((levels[-1], levels[0]))]
        between = (change.at(level) for level in levels[1:-1])
        if not self.repeats:  # trajectories always differ, so they say nothing
            plain = change.override is None or len(change.override.place.path) == 1
            checked = plain and change.shift.kind in ("attribute", "scale")
            return not checked or any(map(self._reads_a_change, ends))
        found = (
            any(self._short(each) != self.short for each in ends)
            or any(map(self._reads_a_change, ends))
            or any(self._short(each) != self.short for each in between)
            or any(self._differs(each, at) for at in range(len(self._actors)) for each in ends)
        )
        if self._short(self._base) != self.short:
            raise InputError(
                "it also alters environments that are made later, so it would leak into other "
                "cells. Change only the environment that is given, not a class or a global."
            )
        return found

    def _differs(self, simulator: Simulator, actor: int) -> bool:
        rule = self._actors[actor]
        if actor not in self._long:
            self._long[actor] = [digest for _, digest in self._steps(self._base, rule, _LONG)]
        steps: Any = self._steps(simulator, rule, _LONG)
        with closing(steps):
            return any(
                own != plain for (_, own), plain in zip(steps, self._long[actor], strict=True)
            )

    def _reads_a_change(self, simulator: Simulator) -> bool:
        """A threshold that is compared at each step is a real shift, even if none reaches it."""
        read: list[str] = []
        with closing(self._base.make()) as plain, closing(simulator.make()) as shifted:
            for env in (plain, shifted):
                with seeded(0, []):
                    env.reset(seed=0)
            for before, after in zip(list_layers(plain), list_layers(shifted), strict=False):
                if type(before) is type(after) and (names := _changed_names(before, after)):
                    _watch(after, names, read)
            space = deepcopy(shifted.action_space)
            space.seed(0)
            with suppress(Exception):  # as in `_steps`
                for _ in range(_LONG):
                    if any(shifted.step(space.sample())[-3:-1]) or read:
                        break
        return bool(read)


def _changed_names(before: Any, after: Any) -> set[str]:
    numbers = ((name, x) for name, x in (vars(before) | vars(after)).items() if is_numeric(x))
    return {
        name
        for name, _ in numbers
        if not same(getattr(before, name, None), getattr(after, name, None))
    }


def _watch(layer: Any, names: set[str], read: list[str]) -> None:
    """Note each of these attributes that is read before it is assigned."""
    kind: Any = type(layer)

    def get(own: Any, name: str) -> Any:
        if name in names:
            read.append(name)
        return kind.__getattribute__(own, name)

    def put(own: Any, name: str, value: Any) -> None:
        names.discard(name)
        kind.__setattr__(own, name, value)

    members = {"__getattribute__": get, "__setattr__": put, "__slots__": ()}
    layer.__class__ = new_class(kind.__name__, (kind,), exec_body=lambda own: own.update(members))
