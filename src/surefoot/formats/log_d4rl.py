"""Logs in the layouts of D4RL, DSRL and d3rlpy: arrays named `observations` and so on."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.arrays import Flags
from surefoot.errors import InputError, listing
from surefoot.formats.files import reading
from surefoot.formats.log_boundaries import classify_marker, find_ignored_boundary, find_last_rows
from surefoot.formats.log_d3rlpy import (
    align_arrival_rewards,
    has_arrival_rewards,
    has_episode_arrays,
    read_episode_arrays,
)
from surefoot.formats.log_hdf5 import backed, is_amounts, open_hdf5
from surefoot.offline.frames import InPlace, chunks
from surefoot.offline.log import Log
from surefoot.offline.log_arrays import StepColumns, observation_arrays, stored
from surefoot.offline.log_encoding import Encoding
from surefoot.offline.log_steps import Steps, chosen_signals, continuous

HDF5 = (".hdf5", ".h5", ".hdf")
_SIGNALS = {"rewards": "reward", "costs": "cost"}
_TIME_LIMIT_INFO = "TimeLimit.truncated"


def read_d4rl(source: Path | Mapping[str, Any], **options: Any) -> Log:
    """The log in an HDF5 or `.npz` file, or in a mapping such as D4RL's `get_dataset` gives."""
    if not isinstance(source, Path):
        return _log("the dataset", source, **options)
    with reading(source):
        if source.suffix.lower() == ".npz":
            return _log(str(source), _npz_arrays(source), **options)
        file, log = open_hdf5(source), None
        try:
            log = _log(str(source), file, **options)
        finally:
            if log is None or not isinstance(log.store, InPlace):
                file.close()
        return log


def _npz_arrays(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            return dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
    except (ValueError, EOFError, MemoryError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read as NumPy arrays: {error}.") from error


def _log(
    source: str,
    data: Mapping[str, Any],
    signals: list[str] | None,
    episode_limit: int | None,
    action_labels: Any,
) -> Log:
    if has_episode_arrays(data):
        if episode_limit is not None:
            raise InputError(f"{source} stores separate episodes, so leave out episode_limit.")
        return read_episode_arrays(source, data, signals, action_labels)
    marker_kinds = {key: kind for key in data if (kind := classify_marker(str(key)))}
    missing = [key for key in ("observations", "actions") if key not in data]
    if missing := missing + ["terminals"] * ("terminated" not in marker_kinds.values()):
        raise InputError(f"{source} has no {listing(missing)}. It has {listing(data, 12)}.")
    if action_labels is None and not np.all(data.get("discrete_action", True)):
        raise continuous(f"{source}: discrete_action is false")
    if has_arrival_rewards(data):
        data = align_arrival_rewards(source, data)
        return _log(source, data, signals, episode_limit, action_labels)
    given = {key: backed(data[key]) for key in ("observations", "next_observations") if key in data}
    encoding, arrays = observation_arrays(given)
    columns = StepColumns(source, len(arrays[0]), f"{source}, ")
    steps = Steps(
        source,
        columns.place,
        columns.actions("actions", backed(data["actions"])),
        {},
        np.zeros(len(arrays[0]), np.bool_),
        np.zeros(len(arrays[0]), np.bool_),
        action_labels=action_labels,
    )
    main = {name: data[key] for key, name in _SIGNALS.items() if key in data}
    infos = dict(data["infos"]) if isinstance(data.get("infos"), Mapping) else {}
    infos |= {
        key.removeprefix("infos/"): data[key] for key in data if str(key).startswith("infos/")
    }
    count = len(steps.actions)
    infos = {k: v for k, v in infos.items() if is_amounts(v, count)}
    steps.signals = {
        name: columns.amounts(name, backed(amounts))
        for name, amounts in chosen_signals(steps, main, infos, signals).items()
    }
    markers = {key: data[key] for key in marker_kinds}
    markers |= {key: info for key, info in infos.items() if key == _TIME_LIMIT_INFO}
    if "timeouts" in data and episode_limit is not None:
        raise InputError(f"{source} has timeouts, so episode_limit does not apply; leave it out.")
    if not _apply_markers(steps, columns, markers) or episode_limit is not None:
        _find_time_outs(steps, encoding, arrays, episode_limit)
    _reject_ignored_boundaries(steps, {k: x for k, x in infos.items() if k not in (signals or ())})
    store, at, to = stored(steps, encoding, *arrays)
    return steps.to_log(store, encoding, at, to)


def _apply_markers(steps: Steps, columns: StepColumns, markers: Mapping[str, Any]) -> bool:
    """Set the flags of `steps`, and return whether the markers account for truncations."""
    last_rows, covers_truncations = np.zeros_like(steps.terminated), False
    reused_id_rows = {}
    for key, node in markers.items():
        kind, values = classify_marker(key), np.asarray(backed(node))
        if kind is None or not values.ndim:
            continue  # a scalar, such as the number of episodes
        if kind == "terminated":
            steps.terminated |= columns.flags(key, values)
        elif kind == "truncated":
            steps.truncated |= columns.flags(key, values)
        elif (marked_rows := find_last_rows(kind, values, len(last_rows))) is not None:
            last_rows |= marked_rows
            if kind == "id" and marked_rows.sum() >= len(np.unique(values)):
                reused_id_rows[key] = marked_rows
        elif kind in ("start", "end"):
            raise InputError(
                f"{steps.source}: {key!r}, of shape {values.shape}, holds neither a flag for each "
                f"of the {len(last_rows):,} steps nor a row index for each episode. Correct it, "
                "or remove it if it marks no episode boundary."
            )
        covers_truncations |= kind == "truncated" or key == "episode_terminals"
    for key, marked_rows in reused_id_rows.items():
        for row in np.flatnonzero(marked_rows & ~steps.terminated & ~steps.truncated)[:1]:
            raise InputError(
                f"{steps.place(row)}: {key!r} changes with no flag, and its values recur, so the "
                f"episodes may be interleaved. Sort the rows by {key!r} and then by time."
            )
    if _TIME_LIMIT_INFO in markers:
        # Gym sets it only where the episode had not terminated, though it reports `done`.
        steps.terminated &= ~columns.flags(_TIME_LIMIT_INFO, markers[_TIME_LIMIT_INFO])
    steps.truncated |= last_rows & ~steps.terminated
    return covers_truncations or bool(steps.truncated.any())


def _reject_ignored_boundaries(steps: Steps, infos: Mapping[str, Any]) -> None:
    """An info that is named like a boundary marker may be a signal, so it is never applied."""
    last_rows = steps.terminated | steps.truncated
    for key in filter(classify_marker, infos):
        row = find_ignored_boundary(key, np.asarray(backed(infos[key])), last_rows)
        if row is not None:
            raise InputError(
                f"{steps.place(row)}: the info {key!r} marks an episode boundary that 'terminals' "
                "and 'timeouts' lack. Flag that row in one of them, or list the info in signals."
            )


def _find_time_outs(steps: Steps, encoding: Encoding, arrays: list[Any], limit: Any) -> None:
    """Without `timeouts`, an episode that ran out of time runs straight into the next one."""
    if limit is not None:
        if not isinstance(limit, int | np.integer) or limit < 1:
            raise InputError(f"episode_limit must be a whole number of steps, not {limit!r}.")
        rows = np.arange(len(steps.terminated))
        began = np.maximum.accumulate(np.where(np.roll(steps.terminated, 1), rows, 0))
        steps.truncated |= ((rows - began + 1) % limit == 0) & ~steps.terminated
    elif len(arrays) == 2:
        jumps = _jumps(encoding, *arrays) & ~steps.terminated
        if jumps.sum() > max(2, len(jumps) / 2):
            raise InputError(
                f"{steps.source}: most rows do not begin where the row before ended, and there are "
                "no timeouts, so episodes cannot be told apart. Put the rows in time order."
            )
        steps.note(jumps, "With no timeouts, a row that the next does not continue is truncated")
        steps.truncated = jumps
    elif steps.terminated.any():
        steps.remark(
            f"{steps.source} has neither timeouts nor next_observations, so no episode is taken to "
            "have run out of time. If some did, give their length as episode_limit.",
            warn=True,
        )


def _jumps(encoding: Encoding, observations: Any, next_observations: Any) -> Flags:
    jumps = np.zeros(len(observations), np.bool_)
    for part in chunks(len(jumps) - 1, encoding):
        following = encoding.compact(observations[part.start + 1 : part.stop + 1])
        differs = encoding.compact(next_observations[part]) != following
        jumps[part] = differs.reshape(len(differs), -1).any(axis=1)
    return jumps
