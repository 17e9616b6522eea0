"""Minari's datasets. A folder is read without the Minari package, so none of its code is run."""

import io
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.errors import InputError, listing, unknown
from surefoot.formats.files import reading
from surefoot.formats.log_hdf5 import backed, is_amounts, open_hdf5
from surefoot.offline.log import Log
from surefoot.offline.log_episodes import Episodes
from surefoot.offline.log_steps import chosen_signals, continuous

_MAIN_FILE, _METADATA = "main_data.hdf5", "metadata.json"
_STEP_KEYS = ("actions", "rewards", "terminations", "truncations")
_Episodes = Iterator[tuple[int, dict[str, Any]]]


def minari_folder(path: Path) -> Path | None:
    """The folder that holds the data, given a dataset's folder, that folder, or its HDF5 file."""
    folders = [path.parent] if path.name == _MAIN_FILE else [path / "data", path]
    marked = (f for f in folders for name in (_MAIN_FILE, _METADATA) if os.path.isfile(f / name))
    return next(marked, None)


def read_minari(source: Any, observation: list[str] | None, signals: list[str] | None) -> Log:
    """The log in a dataset's folder or in a `MinariDataset`, which may be a filtered one."""
    if isinstance(source, Path):
        name, folder = str(source), minari_folder(source) or source
        space, actions = _spaces(folder)
        in_hdf5 = (folder / _MAIN_FILE).exists()
        found = _hdf5_episodes(folder / _MAIN_FILE, space) if in_hdf5 else _arrow(folder, space)
    else:
        from minari.serialization import serialize_space

        name, actions = "the Minari dataset", serialize_space(source.action_space, to_string=False)
        keys = ("observations", *_STEP_KEYS, "infos")
        found = ((e.id, {key: getattr(e, key) for key in keys}) for e in source.iterate_episodes())
    if actions.get("type") in ("Dict", "Tuple"):
        raise continuous(f"{name}: the action space is a {actions['type']}")
    episodes = Episodes(name)
    for number, episode in found:
        if missing := [key for key in ("observations", *_STEP_KEYS) if key not in episode]:
            raise InputError(f"{name}, episode {number} has no {listing(missing)}.")
        count = len(episode["rewards"])
        # An episode's first info comes from the reset, before any step.
        infos = {
            key: info[-count:]
            for key, info in (episode.get("infos") or {}).items()
            if is_amounts(info, count, count + 1) and key != "reward"
        }
        episodes.add(
            number,
            _picked(episode["observations"], observation, name),
            episode["actions"],
            episode["terminations"],
            episode["truncations"],
            {"reward": episode["rewards"], **infos},
        )
    first = actions.get("start", 0)
    discrete = actions.get("type") == "Discrete"
    steps = episodes.steps(range(first, first + actions["n"]) if discrete else None)
    steps.signals = chosen_signals(
        steps, {"reward": steps.signals["reward"]}, steps.signals, signals
    )
    return episodes.to_log(steps)


def _picked(observations: Any, keys: list[str] | None, source: str) -> Any:
    if not isinstance(observations, Mapping):
        if keys is not None:
            raise InputError(f"{source}: its observations have no keys, so leave observation out.")
        return observations
    for key in keys or ():
        if key not in observations:
            raise unknown("observation key", key, observations, source)
    return {key: observations[key] for key in keys or sorted(observations)}


def _spaces(folder: Path) -> list[dict[str, Any]]:
    """The observation and action spaces as plain data. Early datasets have no such file."""
    path = folder / _METADATA
    if not path.exists():
        return [{}, {}]
    with reading(path):
        try:
            about = json.loads(path.read_bytes())
            spaces = [about.get(key, "{}") for key in ("observation_space", "action_space")]
            return [dict(json.loads(space)) for space in spaces]
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not Minari's metadata: {error}.") from error


def _hdf5_episodes(path: Path, space: Mapping[str, Any]) -> _Episodes:
    def loaded(node: Any) -> Any:
        if isinstance(node, Mapping):
            return {key: loaded(part) for key, part in node.items()}
        return backed(node)[()]

    with reading(path), open_hdf5(path) as file:
        numbered = (key.removeprefix("episode_") for key in file)
        for number in sorted(int(text) for text in numbered if text.isdigit()):
            episode = loaded(file[f"episode_{number}"])
            if "observations" in episode:
                episode["observations"] = _decoded(episode["observations"], space, path)
            yield number, episode


def _arrow(folder: Path, space: Mapping[str, Any]) -> _Episodes:
    """Episodes in Arrow or Parquet files, whose last row holds only an observation and an info."""
    import polars as pl

    from surefoot.formats.sources import read_binary

    def loaded(column: pl.Series) -> Any:
        if column.dtype == pl.Struct:
            return {part.name: loaded(part) for part in column.struct.unnest()}
        return column.to_numpy()

    for number in sorted(int(own.name) for own in folder.iterdir() if own.name.isdigit()):
        parts = sorted((folder / str(number)).glob("part-*"), key=lambda p: (len(p.name), p.name))
        if not parts:
            raise InputError(f"{folder / str(number)} holds no episode.")
        with reading(parts[0]):
            episode = {c.name: loaded(c) for c in pl.concat(map(read_binary, parts))}
        episode |= {
            k: episode[k][:-1] for k in _STEP_KEYS if isinstance(episode.get(k), np.ndarray)
        }
        if "observations" in episode:
            episode["observations"] = _decoded(episode["observations"], space, parts[0])
        yield number, episode


def _decoded(stored: Any, space: Mapping[str, Any], path: Path) -> Any:
    """Observations in the form of their space, from flat rows, JPEG images or numbered parts."""
    if isinstance(stored, Mapping):
        parts = space.get("subspaces", {})
        if space.get("type") == "Tuple" or "_index_0" in stored:
            ordered = sorted(stored, key=lambda key: int(key.removeprefix("_index_")))
            pairs = zip(ordered, parts or [{}] * len(ordered), strict=False)
            return tuple(_decoded(stored[key], part, path) for key, part in pairs)
        return {key: _decoded(part, parts.get(key, {}), path) for key, part in stored.items()}
    shape = tuple(space.get("shape", ()))
    if len(shape) < 2 or stored.shape[1:] == shape:
        return stored
    flat = stored.shape[1:] == (np.prod(shape),)
    return stored.reshape(-1, *shape) if flat else _from_jpeg(stored, path)


def _from_jpeg(stored: Any, path: Path) -> Any:
    from PIL import Image

    try:
        return [np.asarray(Image.open(io.BytesIO(bytes(x)), formats=["JPEG"])) for x in stored]
    except OSError as error:
        raise InputError(f"{path}: the observations do not fit their space.") from error
