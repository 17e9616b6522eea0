"""Reading a log from whatever the user has."""

import os
import zipfile
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from surefoot.core.labels import as_list
from surefoot.errors import InputError
from surefoot.formats.log_d4rl import HDF5, read_d4rl
from surefoot.formats.log_minari import minari_folder, read_minari
from surefoot.offline.log import Log
from surefoot.offline.log_folder import is_saved_log, open_saved_log


def read_log(
    source: Any,
    observation: str | Sequence[str] | None = None,
    *,
    signals: str | Sequence[str] | None = None,
    next_observation: str | Sequence[str] | None = None,
    action: str | None = None,
    episode: str | None = None,
    terminated: str | None = None,
    truncated: str | None = None,
    step: str | None = None,
    time: str | None = None,
    start: str | None = None,
    ends: str | None = None,
    sheet: str | None = None,
    episode_limit: int | None = None,
    action_labels: int | Iterable[Hashable] | None = None,
    readings: Mapping[str, str] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
) -> Log:
    """Read a log from a table, a D4RL, DSRL or d3rlpy file, a Minari dataset, or a saved log.

    `observation` names a table's columns, with `*` as a wildcard, or keys of a Minari dataset's
    observations. `signals` picks the signals; by default they are all the other numbers. The
    options from `next_observation` to `start` name a table's columns where the header has other
    words for them. `ends` says whether an episode with no flag is `"terminated"` or `"truncated"`.
    `episode_limit` is the time limit, in steps, of a D4RL file with no `timeouts`.
    `action_labels`, `readings` and `ranges` are as in `Log.from_arrays`.
    """
    given: dict[str, Any] = {
        "observation": _names("observation", observation),
        "signals": _names("signals", signals),
        "next_observation": _names("next_observation", next_observation),
        "action": action,
        "episode": episode,
        "terminated": terminated,
        "truncated": truncated,
        "step": step,
        "time": time,
        "start": start,
        "ends": ends,
        "sheet": sheet,
        "episode_limit": episode_limit,
        "action_labels": action_labels,
    }

    def options(kind: str, *known: str) -> dict[str, Any]:
        for name, value in given.items():
            if value is not None and name not in known:
                raise InputError(f"The option {name} does not apply to {kind}; leave it out.")
        return {name: given[name] for name in known}

    path = Path(source) if isinstance(source, str | os.PathLike) else None
    if path is not None and is_saved_log(path):
        options("a saved log")
        log = open_saved_log(path)
    elif hasattr(source, "iterate_episodes") or (path is not None and minari_folder(path)):
        log = read_minari(path or source, **options("a Minari dataset", "observation", "signals"))
    elif isinstance(source, Mapping) or (path and path.suffix.lower() in (*HDF5, ".npz")):
        known = ("signals", "episode_limit", "action_labels")
        log = read_d4rl(path or source, **options("D4RL's layout", *known))
    elif path is not None and os.path.isdir(path):
        raise InputError(f"The folder {path} holds neither a saved log nor a Minari dataset.")
    else:
        from surefoot.formats.log_table import read_table_log

        log = read_table_log(source, **options("a table", *given.keys() - {"episode_limit"}))
    return log.declaring(readings, ranges)


def _names(option: str, given: Any) -> list[str] | None:
    if given is None:
        return None
    names = [str(name) for name in as_list(given)]
    if not names:
        raise InputError(f"{option} names nothing.")
    if len(set(names)) < len(names):
        raise InputError(f"{option} names {max(names, key=names.count)!r} twice.")
    return names


def holds_a_log(path: Path) -> bool:
    """Whether a path is a log and no model, by a look at its name or its header."""
    suffix = path.suffix.lower()
    if suffix in HDF5 or is_saved_log(path) or minari_folder(path):
        return True
    if suffix == ".npz" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return not {"observations.npy", "observations_0.npy"}.isdisjoint(archive.namelist())
    from surefoot.formats.log_columns import has_log_header

    return has_log_header(path)
