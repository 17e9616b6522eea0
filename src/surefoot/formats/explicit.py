"""PRISM's and Storm's explicit files, which list one transition, label or reward on each line.

The two use the same endings. A PRISM file begins with its counts, and a Storm .tra file with the
word `mdp` or `dtmc`; the lines after that are alike.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from surefoot.arrays import Flags, Floats, Integers
from surefoot.core.labels import Labels
from surefoot.errors import InputError
from surefoot.formats.explicit_family import RewardFile, find_family
from surefoot.formats.labelled import (
    UNNAMED_REWARD,
    Labelled,
    check_model_type,
    name_actions,
    numbered,
    states_by_label,
    words_by_line,
)
from surefoot.formats.numbered_lines import Lines
from surefoot.tabular.from_transitions import Transitions

_ID = r"([0-9]+)\s+"
_VALUE = r"(\[[^\]]*\]|[^\s\[]+)"
# Room for states that no line mentions, without letting one number claim the machine's memory.
_SPARE_STATES = 10_000


@dataclass(frozen=True)
class _Moves:
    """The transitions of a .tra file."""

    prism: bool
    chain: bool
    size: int
    choices: int
    keys: pl.DataFrame
    """The state, choice and next state of each transition."""
    distributions: dict[str, Floats]


def read_explicit(member: Path) -> Labelled:
    """Parse the family of files that this one belongs to."""
    family = find_family(member)
    moves, actions, action, lines = _read_transitions(family.transitions)
    state, _, next_state = (column.to_numpy() for column in moves.keys)
    labels = _read_labels(family.labels, moves.size) if family.labels else {}
    if family.states:
        listed = len(Lines.read(family.states).content("#")[1:])
        if listed != moves.size:
            raise InputError(
                f"{family.states}: it lists {listed:,} states, but the model has {moves.size:,}."
            )
    of_states, of_moves = _read_rewards(family.rewards, moves)
    signals = {name: amount[state] for name, amount in of_states.items()}
    signals |= {name: amount + signals.get(name, 0.0) for name, amount in of_moves.items()}
    transitions = Transitions(
        numbered("state", moves.size), actions, state, action, next_state, moves.distributions,
        signals, place=lines.place,
    )  # fmt: skip
    per_action = [name for name in of_states if name not in of_moves]
    doubts = _doubts(moves, state, labels, of_states)
    return Labelled(family.transitions, transitions, labels, per_action, doubts)


def _doubts(
    moves: _Moves, state: Integers, labels: dict[str, Integers], of_states: dict[str, Floats]
) -> list[tuple[Flags, str]]:
    rowless = np.bincount(state, minlength=moves.size) == 0
    doubts = [
        (rowless & (amount != 0), f"so its reward in {name!r} would never be paid")
        for name, amount in of_states.items()
    ]
    if not moves.prism:
        # Storm's files declare no counts, so this is the only trace of a missing end.
        missing = np.arange(moves.size) > state.max()
        missing[labels.get("deadlock", [])] = False
        doubts.append((missing, "so the file may be cut short"))
    return doubts


def _commented(raw: Lines, pattern: str) -> tuple[int, str] | None:
    """The position of the first comment that matches, and what the pattern's group holds."""
    for position, text in enumerate(raw.text[:10]):
        if match := re.match(rf"\s*#\s*{pattern}", text):
            return position, match[1]
    return None


def _read_keys(
    lines: Lines, chain: bool, size: int, choices: int, value: str, rest: str = ""
) -> tuple[pl.DataFrame, list[pl.Series]]:
    """The transition that each line begins with, and the fields after it."""
    form = f"'STATE {'' if chain else 'CHOICE '}NEXT_STATE {value}'"
    fields = lines.fields(_ID * (2 if chain else 3) + _VALUE + rest, form)
    keys = {"state": lines.ids(fields.pop(0), size, "state")}
    keys["choice"] = keys["state"] * 0 if chain else lines.ids(fields.pop(0), choices, "choice")
    keys["next_state"] = lines.ids(fields.pop(0), size, "next state")
    return pl.DataFrame(keys), fields


def _read_transitions(path: Path) -> tuple[_Moves, Labels, Integers, Lines]:
    """The transitions, the action labels, and each transition's action and line."""
    raw = Lines.read(path)
    if stated := _commented(raw, r"Transitions \((.*)\)"):
        check_model_type(raw, *stated)
    head = raw.content("#")
    lines = head[1:]
    size, choices = 2 * len(lines) + _SPARE_STATES, len(lines)
    prism = not (len(head) and head.text[0].isalpha())
    if prism:
        counts = head.counts("PRISM's counts, or Storm's 'mdp' or 'dtmc'")
        if len(counts) not in (2, 3):
            cause = f"there are {len(counts)} counts; only DTMCs (2) and MDPs (3) can be read"
            raise head.error(0, cause)
        head.check_count(counts[-1], len(lines), "transitions")
        if counts[0] > size:
            raise head.error(0, f"{len(lines):,} transitions cannot join {counts[0]:,} states")
        chain, size = len(counts) == 2, counts[0]
    else:
        chain = check_model_type(head, 0, head.text[0])
    if not len(lines):
        raise head.error(0, "no transitions follow")
    keys, (value, name) = _read_keys(lines, chain, size, choices, "PROBABILITY", r"(?:\s+(\S+))?")
    state, choice, next_state = (column.to_numpy() for column in keys)
    laws = lines.laws(value)

    _, first, row = np.unique(state * choices + choice, return_index=True, return_inverse=True)
    if chain:
        # A DTMC's names belong to single transitions: there is nothing to choose between.
        name = name.clear(len(name))
        if prism and not stated and "probability" in laws:
            rates = np.bincount(row, laws["probability"])[row] > 1.001
            lines.refuse(rates, "the values of this state sum to over 1; a CTMC cannot be read")
    elif prism:
        head.check_count(counts[1], len(first), "choices")
    lines.refuse(name.ne_missing(name[first][row]), "this choice has another action name elsewhere")
    actions, action = name_actions(state[first], choice[first], name[first])
    size = size if prism else int(max(state.max(), next_state.max())) + 1
    return _Moves(prism, chain, size, len(first), keys, laws), actions, action[row], lines


def _read_labels(path: Path, size: int) -> dict[str, Integers]:
    """The states of each declared label. Storm's lines hold names, and PRISM's hold numbers."""
    lines = Lines.read(path).content()
    if len(lines) and lines.text[0] == "#DECLARATION":
        end = lines.text.index_of("#END")
        if end is None:
            raise lines.error(len(lines), "expected #END after #DECLARATION")
        names = {name: name for text in lines.text[1:end] for name in text.split()}
        lines = lines[end + 1 :]
        state, words = lines.fields(r"([0-9]+)((?:\s.*)?)", "'STATE LABELS'")
    else:
        lines = lines.content("#")
        form = """#DECLARATION, or labels such as '0="init" 1="goal"'"""
        if not len(lines):
            raise lines.error(0, f"expected {form}")
        (declared,) = lines[:1].fields(r'((?:[0-9]+="[^"]+"\s*)+)', form)
        pairs = re.findall(r'([0-9]+)="([^"]+)"', declared[0])
        names = dict(pairs)
        if len(set(names.values())) < len(pairs):
            raise lines.error(0, "a label or its number appears twice")
        lines = lines[1:]
        state, words = lines.fields(r"([0-9]+)\s*:(.*)", "'STATE: LABEL NUMBERS'")
    position, word = words_by_line(words.str.extract_all(r"\S+"))
    undeclared = ~word.is_in(list(names))
    Lines(path, lines.number[position], word).refuse(undeclared, "the label {} is not declared")
    found = states_by_label(lines.ids(state, size, "state")[position], word)
    return {name: found.get(key, np.empty(0, np.int64)) for key, name in names.items()}


def _read_rewards(
    files: list[RewardFile], moves: _Moves
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """By reward structure: what each state pays, and what each transition pays."""
    texts = [(file, Lines.read(file.path)) for file in files]
    stated = {file: _commented(raw, 'Reward structure "(.+)"') for file, raw in texts}
    by_tag = {file.tag: name[1] for file, name in stated.items() if name}
    of_states: dict[str, Floats] = {}
    of_moves: dict[str, Floats] = {}
    for file, raw in texts:
        usual = file.tag if file.tag and not file.tag.isdigit() else UNNAMED_REWARD + file.tag
        _, name = stated[file] or (0, by_tag.get(file.tag, usual))
        head = raw.content("#")
        hinted = len(head) > 0 and head.text[0].lower() in ("mdp", "dtmc")
        lines = head[1:] if moves.prism or hinted else head
        per_state = file.per_state
        if per_state is None:
            per_state = not len(lines) or bool(re.fullmatch(_ID + _VALUE, lines.text[0]))
        if moves.prism:
            _check_reward_counts(head, moves)
        kind, read = (of_states, _state_rewards) if per_state else (of_moves, _move_rewards)
        if name in kind:
            raise InputError(f"{file.path}: another file also gives these rewards of {name!r}.")
        kind[name] = read(lines, moves)
    return of_states, of_moves


def _check_reward_counts(head: Lines, moves: _Moves) -> None:
    *sizes, entries = head.counts("the numbers of states and of rewards")
    if sizes not in ([moves.size], [moves.size, moves.choices]):
        cause = f"the model has {moves.size:,} states and {moves.choices:,} choices"
        raise head.error(0, f"these counts are another model's, since {cause}")
    head.check_count(entries, len(head) - 1, "rewards")


def _state_rewards(lines: Lines, moves: _Moves) -> Floats:
    text, value = lines.fields(_ID + _VALUE, "'STATE REWARD'")
    state = lines.ids(text, moves.size, "state")
    lines.refuse(~pl.Series(state).is_first_distinct(), "state {} has a reward already", text)
    amount = np.zeros(moves.size)
    amount[state] = lines.amounts(value)
    return amount


def _move_rewards(lines: Lines, moves: _Moves) -> Floats:
    keys, (value,) = _read_keys(lines, moves.chain, moves.size, len(moves.keys), "REWARD")
    transitions = moves.keys
    if moves.prism and moves.chain and transitions.is_duplicated().any():
        # PRISM writes parallel transitions, which differ by action, in one order in both files.
        _reject_ambiguous_rewards(lines, keys, moves)
        occurrence = pl.int_range(pl.len()).over(keys.columns).alias("occurrence")
        transitions, keys = transitions.with_columns(occurrence), keys.with_columns(occurrence)
    repeated = ~keys.to_struct().is_first_distinct()
    lines.refuse(repeated, "the transition in {} has a reward already")
    numbered_keys = keys.with_row_index("entry")
    joined = transitions.join(numbered_keys, on=keys.columns, how="left", maintain_order="left")
    entry = joined["entry"].fill_null(len(lines)).to_numpy()
    unused = np.bincount(entry, minlength=len(lines))[: len(lines)] == 0
    lines.refuse(unused, "the model has no such transition as {}")
    amount: Floats = np.append(lines.amounts(value), 0.0)[entry]
    return amount


def _reject_ambiguous_rewards(lines: Lines, keys: pl.DataFrame, moves: _Moves) -> None:
    """PRISM omits zero rewards, and a reward's line does not name its parallel transition."""
    groups = (
        moves.keys.with_columns(distribution=pl.DataFrame(moves.distributions).to_struct())
        .group_by(keys.columns)
        .agg(transition_count=pl.len(), is_uniform=pl.col("distribution").n_unique() == 1)
    )
    is_partial = pl.len().over(keys.columns) < pl.col("transition_count")
    joined = keys.join(groups, on=keys.columns, how="left", maintain_order="left")
    lines.refuse(
        joined.select(is_partial & ~pl.col("is_uniform")).to_series().fill_null(False),
        "several transitions with different probabilities join the states in {}, and only some "
        "have a reward. Give each a line, with 0 where it has none, in the order of the .tra file",
    )
