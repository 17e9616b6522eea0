"""What each column of a log's table is for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import polars as pl

from surefoot.errors import InputError, listing, unknown
from surefoot.formats.header import Columns, folded
from surefoot.formats.log_narrowing import Narrower, flags, single, whole
from surefoot.formats.model_columns import MODEL_COLUMNS, looks_like_an_end
from surefoot.formats.numbers import holds_only_words
from surefoot.formats.sources import first_rows
from surefoot.formats.table import Table, blank

ROLES = {
    "action": ("action", "actions"),
    "episode": ("episode", "episodes", "episodeid"),
    "terminated": ("terminated", "terminations", "terminals"),
    "truncated": ("truncated", "truncations", "timeouts"),
    "step": ("step", "timestep"),
    "time": ("timestamp",),
    "start": ("isstart", "isfirst"),
}
"""Each role, with the folded header cells that have it unless the user says otherwise."""

_WEIGHT_COLUMNS = ("count", "counts", "frequency", "prob", "probability")
_NAME_OR_DATE = r"^\s*(\p{L}|\d{1,4}[-/.]\d{1,2}[-/.]\d|\d+:\d\d|\d\d?\W+\p{L}{3,}\W+\d\d)"
_SPELT_NUMBER = r"(?i)^\W*(true|false|nan|inf)\W*$"


@dataclass(frozen=True)
class Asked:
    """The columns that the user named. A list may hold wildcards."""

    roles: Mapping[str, str | None] = field(default_factory=dict)
    observation: Sequence[str] | None = None
    next_observation: Sequence[str] | None = None
    signals: Sequence[str] | None = None


@dataclass(frozen=True)
class _Header(Columns):
    """Columns whose names the user chose. `aliases` has each under its own text, and folded."""

    asked: Asked = field(default_factory=Asked)

    def role(self, cell: str) -> str | None:
        return self.aliases.get(cell.strip(), self.aliases.get(folded(cell)))

    def narrowing(self, names: Sequence[str], typed: bool) -> dict[str, Narrower]:
        """A log keeps neither its table's text nor its observations' double precision."""
        asked, roles = self.asked, _roles(names, self.asked)
        successors = _successors([name for name in names if name])
        later = set(successors.values())
        free = [name for name in names if name and name not in roles.values()]
        own = [name for name in free if name not in later]
        paired = [name for name in free if name in successors]
        seen = _among(asked.observation, own) if asked.observation else paired
        following = [successors[name] for name in seen if name in successors]
        seen += _among(asked.next_observation or following, free)
        ways: dict[str, Narrower] = dict.fromkeys(seen, single)
        for role, name in roles.items():
            if role in ("action", "episode", "step"):
                ways[name] = partial(whole, typed=typed)
            elif role != "time":
                ways[name] = flags
        # A column with a second use stays as it is.
        uses = Counter([*seen, *roles.values(), *_among(asked.signals or (), names)])
        return {name: way for name, way in ways.items() if uses[name] == 1}


def log_header(asked: Asked) -> Columns:
    """How to find the header of a table that has these columns."""
    roles = asked.roles
    named = [*(asked.observation or ()), *(asked.next_observation or ()), *(asked.signals or ())]
    chosen = [name for name in (*roles.values(), *named) if name is not None and "*" not in name]
    taken = {folded(name): name for name in chosen}
    usual = {word: role for role, words in ROLES.items() if not roles[role] for word in words}
    # A time column keeps its own name, since `time` is as likely to be a signal.
    usual = {word: word if role in ("time", "start") else role for word, role in usual.items()}
    aliases = {**usual, **taken, **{name: name for name in chosen}}
    action = roles["action"] or aliases["action"]
    text = [roles[role] or aliases[ROLES[role][0]] for role in ROLES if role != "step"]
    advice = {"action": "Or give its name, as in action='mode' or --column action=mode."}
    return _Header(tuple(dict.fromkeys([action, *chosen])), (), tuple(text), aliases, advice, asked)


@dataclass(frozen=True)
class Layout:
    """A table's column names, by what they are for."""

    roles: dict[str, str]
    observation: list[str]
    next_observation: list[str]
    signals: list[str]
    left_out: list[str]
    unassigned: list[str]
    """The columns that have no role and that the user did not name."""


def find_layout(table: Table, asked: Asked, ends: str | None) -> Layout:
    """Give every column its purpose. An error asks wherever that would take a guess."""
    observation, next_observation = asked.observation, asked.next_observation
    roles, signals = _roles(list(table.columns), asked), asked.signals
    if "action" not in roles:
        raise InputError(f"{table.source}: the column 'action' has another use, so none is left.")
    free = [name for name in table.columns if name not in roles.values()]
    successors = _successors(list(table.columns))
    if observation is None:
        observation = [name for name in free if name in successors]
        if not observation:
            raise InputError(
                f"{table.source}: say which columns are the observation, by observation=[...] or "
                f"--observation. There are {listing(free, 20) or 'none to spare'}."
            )
    later = set(successors.values())
    observation = _matching(table, observation, [name for name in free if name not in later])
    if next_observation is None:
        following = [successors[name] for name in observation if name in successors]
        if following and (alone := [name for name in observation if name not in successors]):
            raise InputError(
                f"{table.source}: there is a column {following[0]!r} but no 'next_{alone[0]}'. "
                "Give the next value of every observation column, or of none."
            )
    elif len(following := _matching(table, next_observation, free)) != len(observation):
        raise InputError(
            f"observation names {len(observation)} columns, and next_observation {len(following)}."
        )
    if clash := [role for role in ("action", "terminated") if roles.get(role) in observation]:
        raise InputError(f"The column {roles[clash[0]]!r} cannot be part of the observation.")
    used = {*observation, *following}
    rest = [name for name in free if name not in used]
    _reject_model_table(table, roles, [name for name in rest if name not in (signals or ())])
    _require_ends(table, roles, rest, ends)
    if signals is not None:
        named = _matching(table, signals, rest)
        return Layout(roles, observation, following, named, [], [x for x in rest if x not in named])
    amounts = [name for name in rest if not _holds_remarks(table.columns[name])]
    left_out = [name for name in rest if name not in amounts]
    return Layout(roles, observation, following, amounts, left_out, rest)


def _roles(names: Sequence[str], asked: Asked) -> dict[str, str]:
    roles = {}
    spoken_for = {*asked.roles.values(), *(asked.observation or ()), *(asked.signals or ())}
    for role, words in ROLES.items():
        usual = (name for name in names if folded(name) in words and name not in spoken_for)
        if name := asked.roles[role] or next(usual, None):
            roles[role] = name
    return roles


def _successors(names: list[str]) -> dict[str, str]:
    """For each column that has one, the column `next_<name>` or `<name>_next`."""
    by_word = {folded(name): name for name in names}
    known = set(names)
    exact = {name: f"next_{name}" for name in names if f"next_{name}" in known}
    loose = {
        name: by_word[word]
        for name in names
        for word in (f"{folded(name)}next", f"next{folded(name)}")
        if word in by_word
    }
    return loose | exact


def _among(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """The names that the patterns stand for. A pattern that is a name stands only for itself."""
    known, found = set(names), []
    for pattern in patterns:
        wild = pattern.replace("[", "[[]")
        found += [pattern] if pattern in known else [x for x in names if fnmatchcase(x, wild)]
    return list(dict.fromkeys(found))


def _matching(table: Table, patterns: Sequence[str], among: list[str]) -> list[str]:
    """The named columns. A wildcard stands for some of `among`, in the table's order."""
    names = []
    for pattern in patterns:
        found = [pattern] if pattern in table.columns else _among([pattern], among)
        if not found:
            raise unknown("column", pattern, table.columns, table.source)
        names += found
    return list(dict.fromkeys(names))


def _reject_model_table(table: Table, roles: Mapping[str, str], unassigned: list[str]) -> None:
    """Weighted transitions with no order in time would each be read as one step."""
    weights = [name for name in unassigned if folded(name) in _WEIGHT_COLUMNS]
    has_order = not roles.keys().isdisjoint(("episode", "step", "time"))
    if weights and not has_order and "nextstate" in map(folded, table.columns):
        raise InputError(
            f"{table.source} is a model's table, not a log: the column {weights[0]!r} weights its "
            "rows. Use read_model and solve, or list that column in signals if it is one."
        )


def _require_ends(
    table: Table, roles: Mapping[str, str], rest: list[str], ends: str | None
) -> None:
    if ends not in (None, "terminated", "truncated"):
        raise InputError(f"ends must be terminated or truncated, not {ends!r}.")
    if ends is not None and "episode" not in roles:
        raise InputError(
            f"ends needs a column that names the episodes, and {table.source} has none."
        )
    if "terminated" in roles:
        return
    meanings = "terminated if nothing can follow, or truncated if time ran out"
    if doubtful := [name for name in rest if looks_like_an_end(name)]:
        raise InputError(
            f"{table.source}: does column {doubtful[0]!r} flag the end of an episode? Rename it "
            f"{meanings}; or say so, as in terminated={doubtful[0]!r} or "
            f"--column terminated={doubtful[0]}."
        )
    if "truncated" in roles or ends is not None:
        return
    for_all = " Or say it once for all, by ends='truncated' or --ends truncated."
    raise InputError(
        f"{table.source} has no episode boundary that says how an episode stops. Flag each "
        f"one's last row in a column named {meanings}.{for_all * ('episode' in roles)}"
    )


def _holds_remarks(column: pl.Series) -> bool:
    """Whether a column holds words, names such as `truck 7`, or dates, and no amounts."""
    if holds_only_words(column):
        return True
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return False
    cells = column.filter(~blank(column)).cast(pl.String)
    return cells.str.contains(_NAME_OR_DATE).all() and not cells.str.contains(_SPELT_NUMBER).any()


def has_log_header(path: Path) -> bool:
    """Whether a text or Parquet table names episodes, and no next state as a model's would."""
    cells = [cell for row in first_rows(path) for cell in row]
    episodes = any(folded(cell) in ROLES["episode"] for cell in cells)
    return episodes and "next_state" in MODEL_COLUMNS.missing(cells)
