"""A problem in a TOML file, with the source that it is about."""

import os
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from surefoot.core.labels import as_list
from surefoot.core.problem import Problem
from surefoot.errors import InputError, unknown
from surefoot.formats.files import not_utf8, reading
from surefoot.formats.merge import Layer, build_problem

_LABEL, _NUMBER = (str, int), (int, float)
# For each key: the types that it may have, those of its items, and how to say so.
_Form = tuple[tuple[type, ...], tuple[type, ...], str]
_TEXT: _Form = ((str,), (), "text in quotes")
_PROBLEM_KEYS: dict[str, _Form] = {
    "maximize": _TEXT,
    "minimize": _TEXT,
    "constraints": ((list, str), (str,), 'a list such as ["wear <= 3"]'),
    "discount": (_NUMBER, (), "a number such as 0.95"),
    "uncertainty": ((str,), (), 'text such as "l1:0.2"'),
    "keep_support": ((bool,), (), "true or false"),
    "ranges": ((dict,), (list,), "a table with entries such as wear = [0, 1]"),
}
MODEL_KEYS: dict[str, _Form] = {
    "model": _TEXT,
    "initial": ((*_LABEL, dict), _NUMBER, "a state, a path, or a table of probabilities"),
    "terminal": ((list, *_LABEL), _LABEL, 'a list of states such as ["failed"]'),
    "distinct": ((list, *_LABEL), _LABEL, 'a list of labels such as ["repair2"]'),
    "target": ((list, str), (str,), 'a label, or a list of labels such as ["home", "depot"]'),
    "readings": ((dict,), (str,), 'a table with entries such as wear = "action"'),
    "sheet": _TEXT,
    "layout": _TEXT,
}
_COLUMNS: _Form = ((list,), (str,), 'a list of columns such as ["speed", "load"]')
LOG_KEYS: dict[str, _Form] = {
    "observation": _COLUMNS,
    "next_observation": _COLUMNS,
    "signal_columns": _COLUMNS,
    "columns": ((dict,), (str,), 'a table with entries such as action = "mode"'),
    "ends": _TEXT,
    "action_labels": ((list,), (str, *_NUMBER), 'a list such as ["run", "repair"]'),
    "episode_limit": ((int,), (), "a number of steps"),
}
_SOURCE_KEYS = MODEL_KEYS | LOG_KEYS
_KEYS = _PROBLEM_KEYS | _SOURCE_KEYS


@dataclass(frozen=True)
class Job:
    """What a problem file states. The fields after `options` say how to read the source."""

    options: Mapping[str, Any] = field(default_factory=dict)
    """The problem's keys, as they were written."""
    model: str | None = None
    initial: Any = None
    terminal: tuple[Any, ...] = ()
    distinct: tuple[Any, ...] = ()
    target: str | list[str] | None = None
    readings: Mapping[str, str] = field(default_factory=dict)
    sheet: str | None = None
    layout: str | None = None
    observation: list[str] | None = None
    next_observation: list[str] | None = None
    signal_columns: list[str] | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    ends: str | None = None
    action_labels: list[Any] | None = None
    episode_limit: int | None = None

    @property
    def source(self) -> dict[str, Any]:
        """The keys about the source that are set."""
        values = {key: getattr(self, key) for key in _SOURCE_KEYS}
        return {key: value for key, value in values.items() if value not in (None, (), [], {})}

    def problem(self, **overrides: Any) -> Problem:
        """The problem, merged with the `overrides` that are not None."""
        values = {name: value for name, value in overrides.items() if value is not None}
        return build_problem([Layer("the problem file", self.options), Layer("overrides", values)])


def read_problem(path: str | os.PathLike[str]) -> Problem:
    """The problem that a TOML file states."""
    job = read_job(path)
    try:
        return job.problem()
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def read_job(path: str | os.PathLike[str]) -> Job:
    """Everything that a TOML file states. Its paths are relative to the file."""
    path = Path(path)
    with reading(path):
        try:
            keys = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise not_utf8(path) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid TOML: {error}.") from None
    for key, value in keys.items():
        check_key(path, key, value)
    source = {key: keys.pop(key) for key in _SOURCE_KEYS if key in keys}
    named = source.get("model")
    if named is not None and not (
        named.startswith("gym:") or names_a_simulator(named, path.parent)
    ):
        source["model"] = str(path.parent / source["model"])
    if isinstance(initial := source.get("initial"), str):
        beside = path.parent / initial
        if beside.suffix and os.path.isfile(beside):
            source["initial"] = str(beside)
    for key in source.keys() & {"terminal", "distinct"}:
        source[key] = tuple(as_list(source[key]))
    return Job(keys, **source)


def names_a_simulator(source: str, folder: Path = Path()) -> bool:
    """Whether a source is spelt as a Gymnasium id or `module:factory` is, and is no file's name."""
    spelt = re.fullmatch(r"(?!gym:)([\w.]{2,}:\w+|[\w.:/-]+-v\d+)", source) is not None
    return spelt and not os.path.exists(folder / source)


def check_key(path: Path | str, key: str, value: Any) -> None:
    """Refuse an unknown key, and a value of the wrong type."""
    if key not in _KEYS:
        raise unknown("key", key, _KEYS, str(path))
    kinds, item_kinds, form = _KEYS[key]
    if type(value) not in kinds:
        raise InputError(f"{path}: {key} must be {form}, not {value!r:.60}.")
    items = dict(enumerate(value)) if type(value) is list else value if type(value) is dict else {}
    for name, item in items.items():
        if type(item) not in item_kinds:
            entry = f"{name} = {item!r:.60}" if type(value) is dict else f"{item!r:.60}"
            # In TOML, every key below a [heading] belongs to it.
            hint = f" Move {name} above the first [heading]." if name in _KEYS else ""
            raise InputError(f"{path}: {key} must be {form}, but holds {entry}.{hint}")
