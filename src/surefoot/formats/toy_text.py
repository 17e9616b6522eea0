"""The transition tables of Gymnasium's toy-text environments."""

import operator
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np

from surefoot.arrays import Flags, Integers
from surefoot.core.labels import Labels
from surefoot.core.probability import as_law
from surefoot.errors import InputError, unknown
from surefoot.tabular.from_transitions import Transitions
from surefoot.tabular.model import Model

# By name, since Stable-Baselines3, which defines Monitor, is optional.
_TRANSPARENT_WRAPPERS = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
    "Monitor",
)
_ENTRY = np.dtype(
    [
        ("state", np.int64),
        ("action", np.int64),
        ("probability", np.float64),
        ("next_state", np.int64),
        ("reward", np.float64),
        ("terminated", np.bool_),
    ]
)


def read_registered(name: str, terminal: list[Any], readings: Mapping[str, str] | None) -> Model:
    """The table of the environment that is registered under this id."""
    # Given `module:id`, Gymnasium would import the module.
    if ":" in name:
        raise InputError(f"gym:{name}: give an id alone. In Python, pass the environment itself.")
    if name not in gymnasium.registry:
        raise unknown("environment", name, gymnasium.registry, f"gym:{name}")
    try:
        env = gymnasium.make(name)
    except (gymnasium.error.Error, ImportError) as error:
        raise InputError(f"gym:{name}: Gymnasium cannot make it: {error}") from None
    with closing(env):
        return read_environment(env, terminal, readings)


def read_environment(env: Any, terminal: list[Any], readings: Mapping[str, str] | None) -> Model:
    """The table `env.unwrapped.P`, with the environment's own integers as labels."""
    name = getattr(env.spec, "id", None) or type(env.unwrapped).__name__
    _check_table_is_whole(env, name)
    entries = _entries(env.unwrapped.P, name)
    size = len(env.unwrapped.P)

    def place(entry: int) -> str:
        return f"{name}, P[{entries['state'][entry]}][{entries['action'][entry]}]"

    choices = int(getattr(env.unwrapped.action_space, "n", entries["action"].max() + 1))
    for column, most in (("state", size), ("action", choices), ("next_state", size)):
        for entry in np.flatnonzero((entries[column] < 0) | (entries[column] >= most))[:1]:
            found = f"the {column.replace('_', ' ')} {entries[column][entry]}"
            raise InputError(f"{place(entry)}: {found} is not from 0 to {most - 1}.")
    start = getattr(env.unwrapped, "initial_state_distrib", None)
    if start is not None:
        start = as_law(start, f"{name}, initial_state_distrib")
        if start.shape != (size,):
            raise InputError(f"{name}: initial_state_distrib is not one number for each state.")
    can_start = _find_possible_starts(entries, size) if start is None else start > 0
    next_state, ended = _end_episodes(entries, can_start)
    has_entries = np.bincount(entries["state"], minlength=len(ended)) > 0
    states = Labels("state", range(len(ended)))
    ended[[states.position(state, "terminal") for state in terminal]] = True
    is_dead_end = ~(has_entries | ended)[next_state] & ~ended[entries["state"]]
    for entry in np.flatnonzero(is_dead_end & (entries["probability"] > 0))[:1]:
        raise InputError(
            f"{place(entry)}: the next state {next_state[entry]} has no transitions, and this one "
            "is not terminated. Flag it as terminated, or list that state in terminal."
        )
    model = Transitions(
        states=states,
        actions=Labels("action", range(choices)),
        state=entries["state"],
        action=entries["action"],
        next_state=next_state,
        laws={"probability": entries["probability"]},
        signals={"reward": entries["reward"]},
        place=place,
    ).to_model(np.flatnonzero(ended).tolist(), readings)
    return model if start is None else model.starting_from(np.pad(start, (0, len(ended) - size)))


def _check_table_is_whole(env: Any, name: str) -> None:
    """Refuse an environment whose steps are known not to follow its table."""
    if not hasattr(env.unwrapped, "P"):
        raise InputError(f"{name}: this environment has no transition table, env.unwrapped.P.")
    if getattr(env.unwrapped, "fickle_passenger", False):
        raise InputError(f"{name}: the table leaves out what a fickle passenger does.")
    while isinstance(env, gymnasium.Wrapper):
        if _may_alter_steps(env):
            raise InputError(
                f"{name}: the table leaves out what the wrapper {type(env).__name__} does. "
                "Pass env.unwrapped to read the table without it."
            )
        env = env.env


def _may_alter_steps(wrapper: gymnasium.Wrapper[Any, Any, Any, Any]) -> bool:
    """Whether a class that is not known to be transparent overrides `step` or `reset`."""
    classes = type(wrapper).__mro__
    return any(
        base.__name__ not in _TRANSPARENT_WRAPPERS and vars(base).keys() & {"step", "reset"}
        for base in classes[: classes.index(gymnasium.Wrapper)]
    )


def _items(table: Any) -> Iterator[tuple[int, Any]]:
    for key, value in table.items() if isinstance(table, Mapping) else enumerate(table):
        yield operator.index(key), value


def _entries(table: Any, name: str) -> Any:
    try:
        listed = [
            (state, action, probability, operator.index(next_state), reward, terminated)
            for state, row in _items(table)
            for action, outcomes in _items(row)
            for probability, next_state, reward, terminated in outcomes
        ]
        entries = np.array(listed, _ENTRY)
    except TypeError, ValueError, OverflowError:
        raise InputError(
            f"{name}: P[state][action] must be a list of (probability, next state, reward, "
            "terminated), with whole numbers for states and actions."
        ) from None
    if not len(entries):
        raise InputError(f"{name}: the table P is empty.")
    return entries


def _find_possible_starts(entries: Any, state_count: int) -> Flags:
    """With no initial distribution, the states whose value a terminal state would not have."""
    is_absorbed = entries["terminated"] | (entries["next_state"] == entries["state"])
    has_effect = ~is_absorbed | (entries["reward"] != 0)
    return np.bincount(entries["state"][has_effect], minlength=state_count) > 0


def _end_episodes(entries: Any, can_start: Flags) -> tuple[Integers, Flags]:
    """The next states, and which states are terminal.

    Gymnasium flags transitions, where a model flags states. A state that is only ever entered by
    ending is terminal. If an episode can also start in it or pass through it, the transitions that
    end there go to one added terminal state instead.
    """
    next_state, terminated = entries["next_state"], entries["terminated"]
    lived_in = can_start.copy()
    lived_in[next_state[~terminated]] = True
    ended = np.zeros(len(can_start), np.bool_)
    ended[next_state[terminated]] = True
    diverted = terminated & lived_in[next_state]
    if not diverted.any():
        return next_state, ended
    return np.where(diverted, len(can_start), next_state), np.append(ended & ~lived_in, True)
