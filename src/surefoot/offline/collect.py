"""Running a policy in a simulator, and keeping what happened as a log."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from surefoot.core.labels import Labels
from surefoot.core.policy import Policy, Rule, TableRule, pick
from surefoot.errors import InputError
from surefoot.offline.log import Log
from surefoot.offline.log_arrays import refuse_many_categories
from surefoot.offline.log_encoding import Encoding
from surefoot.offline.log_episodes import Episodes
from surefoot.offline.log_steps import chosen_signals, continuous
from surefoot.simulation.episodes import MOST_STEPS, choose_actions
from surefoot.simulation.fleet import Fleet, Outcome
from surefoot.simulation.simulator import Simulator
from surefoot.tabular.env import LabelSpace

_COPIES = 16
_PLAIN = frozenset({float, int, bool, np.float64})


class Extent(NamedTuple):
    """How much to collect. What is not limited is infinite."""

    steps: float
    episodes: float
    horizon: float


@dataclass(frozen=True, eq=False)
class _Uniform(Rule):
    actions: Sequence[Any]

    @property
    def deterministic(self) -> bool:
        return len(self.actions) == 1

    def act(self, observations: Any, generators: Sequence[np.random.Generator]) -> list[Any]:
        actions, count = self.actions, len(self.actions)
        return [actions[int(own.random() * count)] for own in generators]


@dataclass
class _Episode:
    rule: Rule
    generator: np.random.Generator
    observation: Any
    """The latest."""
    start: Any
    outcomes: list[Outcome] = field(default_factory=list)


def collect_log(
    simulator: Simulator,
    names: list[str] | None,
    policy: Policy | None,
    extent: Extent,
    seed: int,
    folder: Path | None,
) -> Log:
    """A log with the signals in `names`, or with all of them. It is bound for `folder`."""
    steps_left, episodes_left, cut = extent
    base = int(np.random.default_rng([seed, 5]).integers(2**31))
    with Fleet(simulator, names or ["reward"], _COPIES) as fleet:
        actions, states = _actions(fleet), fleet.observation_space
        if isinstance(states, LabelSpace):
            refuse_many_categories(len(states.labels), f"env {simulator}")
        policy = policy or Policy([_uniform(fleet, actions)])
        width = _width(fleet, policy)
        kept, count, taken = Episodes(f"the log of {simulator}", _scratch(folder)), 0, 0
        while min(steps_left, episodes_left) > 0:
            # Episodes that the steps will not reach are not begun. The first shows how long one is.
            size = int(
                max(1, min(width, episodes_left, steps_left * count / taken if count else 1))
            )
            seeds = range(base + count, base + count + size)
            for episode in _wave(fleet, policy, seeds, min(cut, steps_left)):
                length = int(min(len(episode.outcomes), steps_left))
                if length:
                    _keep(kept, count, episode, length, fleet)
                count, taken = count + 1, taken + length
                steps_left, episodes_left = steps_left - length, episodes_left - 1
        readings, ranges = fleet.readings, fleet.ranges
    rows = kept.steps(actions)
    main = {name: x for name, x in rows.signals.items() if name in {"reward", *fleet.own_signals}}
    rows.signals = chosen_signals(rows, main, rows.signals, names)
    log = kept.to_log(rows).declaring(
        {name: reading for name, reading in readings.items() if name in rows.signals},
        {name: ends for name, ends in ranges.items() if name in rows.signals},
    )
    if not isinstance(states, LabelSpace):
        return log
    words = {"observation": tuple(map(str, states.labels))}
    return replace(log, encoding=replace(log.encoding, names=tuple(words), categories=words))


def _actions(fleet: Fleet) -> Sequence[Any]:
    if isinstance(space := fleet.action_space, LabelSpace):
        return space.plain_labels
    if fleet.numbered_actions is None:
        raise continuous(f"env {fleet.simulator}: the action space is {space}")
    return fleet.numbered_actions


def _uniform(fleet: Fleet, actions: Sequence[Any]) -> Rule:
    """Each action is as likely as any other that the state allows."""
    allowed, space = fleet.declared("allowed_actions"), fleet.observation_space
    if allowed is None or np.all(allowed) or not isinstance(space, LabelSpace | spaces.Discrete):
        return _Uniform(actions)
    if isinstance(space, LabelSpace):
        states = space.labels
    else:
        states = Labels("state", range(int(space.start), int(space.start + space.n)))
    counts = np.count_nonzero(allowed, axis=1)
    start, taken = np.append(0, counts.cumsum()), np.nonzero(allowed)[1]
    return TableRule(
        states,
        Labels("action", actions),
        start.astype(np.uint32),
        taken.astype(np.uint32),
        1 / counts.repeat(counts),
    )


def _width(fleet: Fleet, policy: Policy) -> int:
    """How many episodes run side by side. Each is held whole, so images go one at a time."""
    space = fleet.observation_space
    images = (
        isinstance(space, spaces.Box) and Encoding.for_arrays(space.shape, space.dtype).is_image
    )
    return 1 if images or not all(rule.batched for rule in policy.components) else fleet.size


def _scratch(folder: Path | None) -> Path | None:
    """Images wait on the disk that they are bound for."""
    return None if folder is None else next(p for p in folder.absolute().parents if p.is_dir())


def _wave(fleet: Fleet, policy: Policy, seeds: range, cut: float) -> list[_Episode]:
    """One episode for each seed. What happens in each does not depend on its neighbours."""
    generators, starts = [np.random.default_rng([seed, 1]) for seed in seeds], fleet.reset(seeds)
    wave = [
        _Episode(policy.components[pick(policy.weights, generator)], generator, start, start)
        for generator, start in zip(generators, starts, strict=True)
    ]
    going: dict[Rule, dict[int, _Episode]] = {}
    for slot, episode in enumerate(wave):
        going.setdefault(episode.rule, {})[slot] = episode
    for rule in going:
        rule.begin()
    batch = np.array if isinstance(starts, np.ndarray) else list
    for _ in range(MOST_STEPS if math.isinf(cut) else int(cut)):
        slots: list[int] = []
        actions: list[Any] = []
        for rule, own in going.items():
            if own:
                seen = batch([episode.observation for episode in own.values()])
                generators = [episode.generator for episode in own.values()]
                actions.extend(choose_actions(fleet, rule, seen, generators, list(own)))
                slots += own
        if not slots:
            break
        for slot, outcome in zip(slots, fleet.advance(actions, slots), strict=True):
            episode = wave[slot]
            _, episode.observation, paid, terminated, truncated = outcome
            # At once, since an info may hold much else, and the environment may reuse its arrays.
            if paid and not _PLAIN.issuperset(map(type, paid.values())):
                _leave_numbers(paid, fleet.own_signals)
            episode.outcomes.append(outcome)
            if terminated or truncated:
                del going[episode.rule][slot]
    if math.isinf(cut) and any(going.values()):
        raise InputError(
            f"env {fleet.simulator}: an episode ran for {MOST_STEPS:,} steps without ending. Give "
            "a horizon, or collect by steps."
        )
    return wave


def _leave_numbers(paid: dict[str, Any], own: set[str]) -> None:
    """Drop the infos that are no numbers. A signal that is none becomes NaN, and is refused."""
    for name, value in list(paid.items()):
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, float | int | Real):
            paid[name] = float(value)
        elif name == "reward" or name in own:
            paid[name] = math.nan
        else:
            del paid[name]


def _keep(kept: Episodes, number: int, episode: _Episode, length: int, fleet: Fleet) -> None:
    """Add an episode's first steps to the log."""
    actions, reached, paid, terminated, _ = zip(*episode.outcomes[:length], strict=True)
    observations: Any = [episode.start, *reached]
    if isinstance(space := fleet.observation_space, LabelSpace):
        observations = [*map(space.labels.position, observations)]
    elif isinstance(observations[0], tuple):
        observations = tuple(zip(*observations, strict=True))
    elif isinstance(observations[0], Mapping):
        observations = {key: [x[key] for x in observations] for key in sorted(observations[0])}
    if isinstance(fleet.action_space, LabelSpace):
        actions = tuple(map(str, actions))
    names = dict.fromkeys(chain(["reward"], *paid))
    signals = {str(name): np.array([step.get(name) for step in paid], float) for name in names}
    for name in fleet.signals:
        if name not in signals or not np.isfinite(signals[name]).all():
            for step in paid:  # refuse now what the log would refuse after all the collecting
                fleet.amount(name, step)
    last, ended = np.arange(length) == length - 1, bool(terminated[-1])
    kept.add(number, observations, actions, last & ended, last & (not ended), signals)
