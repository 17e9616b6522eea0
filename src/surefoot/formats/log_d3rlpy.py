"""The HDF5 layouts of d3rlpy that differ from D4RL's.

| Version | Keys | Row `t` holds |
|---|---|---|
| To 1.0 | flat, with `create_mask` | the reward and the flags of arriving at observation `t` |
| 1.1 | flat | the reward and the flags of action `t`, as in D4RL |
| 2.x | `columns`, `num_episodes`, `<column>_<episode>` | the reward of action `t` |

From 1.1, an episode's final observation is not stored, so a truncated episode's last row only
supplies the next observation of the row before it.
"""

from collections.abc import Mapping
from itertools import count, takewhile
from typing import Any

import numpy as np

from surefoot.errors import InputError
from surefoot.formats.log_hdf5 import backed, is_amounts
from surefoot.offline.log import Log
from surefoot.offline.log_arrays import StepColumns
from surefoot.offline.log_episodes import Episodes
from surefoot.offline.log_steps import chosen_signals

_REQUIRED_COLUMNS = ("observations", "actions", "rewards", "terminated")


def has_episode_arrays(data: Mapping[str, Any]) -> bool:
    return "columns" in data and "num_episodes" in data


def read_episode_arrays(
    source: str, data: Mapping[str, Any], signals: list[str] | None, action_labels: Any
) -> Log:
    """Read the layout of 2.x. A further column with one number for each step is a signal."""
    episode_count = np.asarray(data["num_episodes"])
    if episode_count.shape or episode_count.dtype.kind not in "iu":
        raise InputError(f"{source}: num_episodes must be one integer, not {episode_count!s:.40}.")
    names = [x.decode() if isinstance(x, bytes) else str(x) for x in np.ravel(data["columns"])]
    episodes = Episodes(source)
    for index in range(int(episode_count)):
        arrays = {
            name: _read_column(source, data, f"{name}_{index}")
            for name in dict.fromkeys([*_REQUIRED_COLUMNS, *names])
        }
        observations, actions, rewards, terminated = map(arrays.pop, _REQUIRED_COLUMNS)
        if np.ndim(actions) == 0 or np.size(terminated) != 1:
            raise InputError(
                f"{source}: actions_{index} must have one row for each step, and "
                f"terminated_{index} must be one flag."
            )
        if not (step_count := len(actions)):
            continue
        is_last = np.arange(step_count) == step_count - 1
        extra_signals = {
            "cost" if name == "costs" else name: array
            for name, array in arrays.items()
            if is_amounts(array, step_count)
        }
        flags = is_last * np.ravel(terminated), is_last & ~np.ravel(terminated).astype(np.bool_)
        episodes.add(index, observations, actions, *flags, {"reward": rewards, **extra_signals})
    steps = episodes.steps(action_labels)
    main_signals = {"reward": steps.signals["reward"]}
    steps.signals = chosen_signals(steps, main_signals, steps.signals, signals)
    return episodes.to_log(steps)


def _read_column(source: str, data: Mapping[str, Any], key: str) -> Any:
    """One array, or the tuple of arrays stored as `<key>_0`, `<key>_1` and so on."""
    if key in data:
        return np.asarray(backed(data[key]))
    part_keys = list(takewhile(data.__contains__, (f"{key}_{index}" for index in count())))
    if not part_keys:
        raise InputError(f"{source} has no array {key!r}. Write it again with ReplayBuffer.dump.")
    return tuple(np.asarray(backed(data[part_key])) for part_key in part_keys)


def has_arrival_rewards(data: Mapping[str, Any]) -> bool:
    return "create_mask" in data and "discrete_action" in data and "version" not in data


def align_arrival_rewards(source: str, data: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the layout of 1.0 to D4RL's. An episode's last row is its final observation."""
    observations = np.asarray(backed(data["observations"]))
    columns = StepColumns(source, len(observations), f"{source}, ")
    terminated = columns.flags("terminals", backed(data["terminals"]))
    is_last = terminated | columns.flags("episode_terminals", backed(data.get("episode_terminals")))
    is_last[-1] = True
    rows = np.flatnonzero(~is_last)
    return {
        "observations": observations[rows],
        "next_observations": observations[rows + 1],
        "actions": columns.actions("actions", backed(data["actions"]))[rows],
        "rewards": columns.amounts("rewards", backed(data.get("rewards")))[rows + 1],
        "terminals": terminated[rows + 1],
        "episode_terminals": is_last[rows + 1],
    }
