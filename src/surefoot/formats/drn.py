"""Storm's direct encoding, DRN.

    @type: MDP
    @reward_models
    time
    @nr_states
    2
    @model
    state 0 [1] init
        action go [0]
            1 : 1/3

The lines are sorted into states, actions and transitions, and each kind is parsed as a column.
"""

import re
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl

from surefoot.arrays import Floats, Integers
from surefoot.errors import InputError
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

# Each name costs a number for every transition, even if no line gives it a reward.
_MOST_REWARDS = 1000
_SECTIONS = r"@(type|value_type|parameters|placeholders|reward_models|nr_states|nr_choices)"
_REWARDS = r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]"
_LABEL = r'"[^"]+"|[^\s"\[\]][^\s"]*'
_LABELS = rf"((?:\s+(?:{_LABEL}))*)"
# Older files put a state's labels before its rewards.
_LEADING_LABELS = r'((?:\s+(?:"[^"]+"|[^\s"\[\]]+))*)'
_STATE = rf"state\s+([0-9]+){_LEADING_LABELS}(?:\s*{_REWARDS}{_LABELS})?"
_ACTION = rf"action\s+([^\s\[\]]+)\s*(?:{_REWARDS})?"


class _Header:
    """The sections before `@model`. Each holds its own lines, the first without the keyword."""

    def __init__(self, raw: Lines) -> None:
        self.raw, lines = raw, raw.content("//")
        self.sections: dict[str, Lines] = {}
        starts = sorted({0, *lines.text.str.starts_with("@").arg_true().to_list(), len(lines)})
        for start, end in pairwise(starts):
            section = lines[start:end]
            (name,) = section[:1].fields(rf"{_SECTIONS}\b.*", "a section such as @type")
            if name[0] in self.sections:
                raise section.error(0, f"@{name[0]} appears twice")
            text = section.text.str.replace(rf"^{_SECTIONS}\s*:?", "")
            self.sections[name[0]] = Lines(raw.path, section.number, text).content()
        kind = self.single("type")
        self.chain = check_model_type(kind, 0, kind.text[0])
        if parameters := self.sections.get("parameters"):
            raise parameters.error(0, "the model has parameters; give them values in Storm first")

    def single(self, name: str) -> Lines:
        """The one line of a section."""
        lines = self.sections.get(name)
        if not lines:
            raise InputError(f"{self.raw.path}: @{name} and its value must come before @model.")
        if len(lines) > 1:
            raise lines.error(1, f"@{name} takes only one line")
        return lines

    def check_count(self, name: str, found: int) -> None:
        """Hold `@nr_states` or `@nr_choices` against what the file has."""
        line = self.single(f"nr_{name}")
        (declared,) = line.fields("([0-9]{1,18})", f"the number of {name}")
        line.check_count(int(declared[0]), found, name)

    def reward_names(self, width: int) -> list[str]:
        """The names of the reward models, given how many rewards the brackets hold."""
        if not self.sections.get("reward_models"):
            if width > 1:
                raise InputError(f"{self.raw.path}: @reward_models must name the {width} rewards.")
            return [UNNAMED_REWARD] * width
        line = self.single("reward_models")
        names: list[str] = line.text[0].split()
        if len(names) > _MOST_REWARDS:
            raise line.error(0, f"{len(names):,} reward models; the most is {_MOST_REWARDS:,}")
        if width == len(names) + 1:
            # Storm writes a space after each name, and that is the only trace of an empty name.
            spaced = re.findall(r"(\S*) ", self.raw.text[int(line.number[0]) - 1])
            if len(spaced) == width:
                names = [name or UNNAMED_REWARD for name in spaced]
        if len(set(names)) < len(names):
            raise line.error(0, "two reward models have the same name")
        return names

    def filled(self, column: pl.Series) -> pl.Series:
        """The column with each placeholder, such as `$0`, replaced by its value."""
        lines = self.sections.get("placeholders")
        if not lines:
            return column
        names, values = lines.fields(r"(\$\S+)\s*:\s*(.+)", "'$name : value'")
        lines.refuse(~names.is_first_distinct(), "the placeholder {} appears twice", names)
        return column.replace(names, values)


def read_drn(path: Path) -> Labelled:
    """Parse a DRN file."""
    header, states, actions, moves = _sort_lines(path)
    header.check_count("states", len(states))
    if not len(states):
        raise InputError(f"{path}: the model has no states.")
    choice_state, choices = _owners(states, actions, "state", "action")
    if "nr_choices" in header.sections:
        header.check_count("choices", len(actions))
    move_choice, _ = _owners(actions, moves, "action", "transition")
    first_choice = choices.cumsum() - choices
    at_state, at_action = moves.number.searchsorted([states.number, actions.number[first_choice]])
    states.refuse(at_state < at_action, "a transition comes before any action of {}")
    if header.chain:
        states.refuse(choices > 1, "{} has several actions, but the model is a DTMC")

    labels, state_rewards = _parse_states(states)
    names, action_rewards = actions.fields(_ACTION, "'action NAME [REWARDS]'")
    index = np.arange(len(actions)) - first_choice[choice_state]
    action_labels, action = name_actions(choice_state, index, names.replace("__NOLABEL__", None))
    rewards = _rewards(header, states, state_rewards, actions, action_rewards, choice_state)

    successor, value = moves.text.str.splitn(":", 2).struct.unnest()
    moves.refuse(value.is_null(), "expected a state, an action or 'STATE : VALUE', but found {}")
    transitions = Transitions(
        states=numbered("state", len(states)),
        actions=action_labels,
        state=choice_state[move_choice],
        action=action[move_choice],
        next_state=moves.ids(successor.str.strip_chars(), len(states), "next state"),
        laws=moves.laws(header.filled(value.str.strip_chars())),
        signals={name: amount[move_choice] for name, amount in rewards.items()},
        place=moves.place,
    )
    return Labelled(path, transitions, labels, per_action=list(rewards))


def _sort_lines(path: Path) -> tuple[_Header, Lines, Lines, Lines]:
    """The header, then the lines of the states, the actions and the transitions."""
    raw = Lines.read(path)
    lines = raw.content("//")
    start = (lines.text == "@model").arg_true()
    if not len(start):
        raise InputError(f"{path}: there is no @model line, so this is not a whole DRN file.")
    header = _Header(raw[: lines.number[start[0]] - 1])
    body = lines[start[0] + 1 :]
    state, action = body.text.str.starts_with("state"), body.text.str.starts_with("action")
    return header, body.where(state), body.where(action), body.where(~(state | action))


def _owners(outer: Lines, inner: Lines, owner: str, owned: str) -> tuple[Integers, Integers]:
    """Which outer line each inner line follows, and how many follow each outer line."""
    firsts = np.searchsorted(inner.number, outer.number)
    if firsts[0]:
        inner[:1].refuse(np.ones(1), f"expected the first {owner}, but found {{}}")
    sizes = np.diff(firsts, append=len(inner))
    outer.refuse(sizes == 0, f"{{}} has no {owned}; the file may be cut short")
    return np.repeat(np.arange(len(outer)), sizes), sizes


def _parse_states(states: Lines) -> tuple[dict[str, Integers], pl.Series]:
    """The labels, and the text of each state's rewards."""
    form = "'state NUMBER [REWARDS] LABELS'"
    number, before, rewards, after = states.fields(_STATE, form)
    ids = states.ids(number, len(states), "state")
    states.refuse(ids != np.arange(len(ids)), "{} is out of order: states count up from 0")
    state, label = words_by_line((before + after.fill_null("")).str.extract_all(_LABEL))
    return states_by_label(state, label.str.strip_chars('"')), rewards


def _entries(rewards: pl.Series) -> pl.Series:
    """Split at the commas that are not inside an interval."""
    if rewards.str.contains("[", literal=True).any():
        return rewards.str.extract_all(r"(?:\[[^\]]*\]|[^,])+")
    return rewards.str.split(",")


def _rewards(
    header: _Header,
    states: Lines,
    of_states: pl.Series,
    actions: Lines,
    of_actions: pl.Series,
    choice_state: Integers,
) -> dict[str, Floats]:
    """What each choice pays in each reward model: its own reward and its state's."""
    lists = [_entries(of_states), _entries(of_actions)]
    widths = pl.concat([entries.list.len().drop_nulls()[:1] for entries in lists])
    names = header.reward_names(widths[0] if len(widths) else 0)

    def amounts(lines: Lines, entries: pl.Series) -> list[Floats]:
        wrong = (entries.list.len() != len(names)).fill_null(False)
        lines.refuse(wrong, f"expected {len(names)} rewards, one for each reward model, in {{}}")
        columns = (entries.list.get(k).fill_null("0").str.strip_chars() for k in range(len(names)))
        return [lines.amounts(header.filled(column)) for column in columns]

    paid = zip(names, amounts(states, lists[0]), amounts(actions, lists[1]), strict=True)
    return {name: own + of_state[choice_state] for name, of_state, own in paid}
