"""What PRISM's and Storm's files share: numbered states with labels, which can be targets."""

import dataclasses
import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefoot.arrays import Flags, Integers
from surefoot.core.labels import Labels
from surefoot.errors import InputError, unknown
from surefoot.formats.numbered_lines import Lines
from surefoot.tabular.from_transitions import Transitions
from surefoot.tabular.model import Model

UNNAMED_REWARD = "reward"


@dataclass(frozen=True, eq=False, repr=False)
class LabelledModel(Model):
    """A model with labels. If some are targets, it pays 1 for entering one.

    An episode that starts in one enters nothing, so it would be valued at 0 where PRISM and Storm
    say 1. Such a start is refused, whenever it is set.
    """

    label_sizes: Mapping[str, int] = field(kw_only=True)
    """How many states have each label."""
    targets: Flags = field(kw_only=True)

    def starting_from(self, initial: Any) -> Model:
        model = super().starting_from(initial)
        for state in np.flatnonzero(self.targets & (np.asarray(model.initial) > 0))[:1]:
            raise InputError(f"initial: {_already_there(state)}")
        return model


def _already_there(state: int) -> str:
    return (
        f"state '{state}' is itself a target, so from there the target is reached with "
        "probability 1 and nothing is left to decide. Start from a state outside the target."
    )


@dataclass(frozen=True)
class Labelled:
    """A parsed PRISM or Storm model."""

    path: Path
    transitions: Transitions
    labels: Mapping[str, Integers]
    """The distinct states that have each label."""
    per_action: Iterable[str]
    """The signals that the file gives for states or choices, not for transitions."""
    doubts: Sequence[tuple[Flags, str]] = ()
    """States without transitions that are errors unless they are declared terminal, and why."""

    def to_model(
        self, target: str | Sequence[str] | None, terminal: list[Any], readings: Mapping[str, str]
    ) -> Model:
        """The model, starting where the file does if it has one initial state."""
        transitions, states = self.transitions, self.transitions.states
        own_readings = dict.fromkeys(self.per_action, "action")
        targets = np.zeros(len(states), np.bool_)
        name = None
        if target is not None:
            name, targets = self._target(target)
            paid = targets[transitions.next_state].astype(np.float64)
            signals = {**transitions.signals, name: paid}
            transitions = dataclasses.replace(transitions, signals=signals)
            own_readings[name] = "transition"
        ended = targets.copy()
        ended[[states.position(state, "terminal") for state in terminal]] = True
        for doubted, cause in self.doubts:
            for state in np.flatnonzero(doubted & ~ended)[:1]:
                raise InputError(
                    f"{self.path}: state {state} has no transitions, {cause}. Give it one to "
                    "itself, or declare it terminal."
                )
        model = transitions.to_model(np.flatnonzero(ended).tolist(), {**own_readings, **readings})
        parts = {part.name: getattr(model, part.name) for part in dataclasses.fields(model)}
        parts["target_signal"] = name
        sizes = {label: len(states) for label, states in self.labels.items()}
        return self._started(LabelledModel(**parts, label_sizes=sizes, targets=targets), targets)

    def _target(self, target: str | Sequence[str]) -> tuple[str, Flags]:
        """The name of the target's signal, and its states."""
        given = [target] if isinstance(target, str) else target
        if not (isinstance(given, Sequence) and given and all(isinstance(x, str) for x in given)):
            raise InputError(f"target: give a label or a list of labels, not {target!r}.")
        states = np.zeros(len(self.transitions.states), np.bool_)
        for text in given:
            for label in [text] if text in self.labels else map(str.strip, text.split("|")):
                if label not in self.labels:
                    raise unknown("label", label, self.labels, f"{self.path}, target")
                states[self.labels[label]] = True
        name = "|".join(given)
        if name in self.transitions.signals:
            raise InputError(
                f"{self.path}: the target {name!r} has the name of a reward, and two signals "
                f"cannot share one. Rename either, or give the target as {name + '|' + name!r}."
            )
        return name, states

    def _started(self, model: Model, targets: Flags) -> Model:
        starts = self.labels.get("init", np.empty(0, np.int64))
        if len(starts) != 1:
            return model
        if targets[starts[0]]:
            # No error yet, since the caller may be about to give another start.
            logging.getLogger("surefoot").warning(
                "%s: the file's start is not used: %s", self.path, _already_there(starts[0])
            )
            return model
        return model.starting_from(np.bincount(starts, minlength=len(targets)))


def check_model_type(lines: Lines, position: int, kind: str) -> bool:
    """Refuse all but MDPs and DTMCs, with or without intervals. True for a DTMC."""
    if kind.upper() not in ("MDP", "IMDP", "DTMC", "IDTMC"):
        cause = f"the model type is {kind[:40]!r}; only MDPs and DTMCs can be read"
        raise lines.error(position, cause)
    return kind.upper().endswith("DTMC")


def numbered(kind: str, size: int) -> Labels:
    """The numbers from 0, as text."""
    return Labels(kind, pl.int_range(size, eager=True).cast(pl.String).to_list())


def name_actions(state: Integers, choice: Integers, name: pl.Series) -> tuple[Labels, Integers]:
    """The action labels, and the position among them of each distinct choice.

    A choice with no name goes by its index. If two choices of any state then have the same name,
    every choice goes by its index, so that a label has one meaning throughout.
    """
    name = name.fill_null(pl.Series(choice).cast(pl.String))
    names = name.unique(maintain_order=True)
    action = name.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
    keys = np.sort(state * len(names) + action)
    if (keys[1:] == keys[:-1]).any():
        return numbered("action", int(choice.max()) + 1), choice
    return Labels("action", names.to_list()), action


def words_by_line(words: pl.Series) -> tuple[Integers, pl.Series]:
    """Flatten a list of words for each line into the lines' positions and the words."""
    position = np.repeat(np.arange(len(words)), words.list.len().fill_null(0).to_numpy())
    return position, words.explode().drop_nulls()


def states_by_label(state: Integers, label: pl.Series) -> dict[str, Integers]:
    """Group pairs of a state and a label."""
    pairs = pl.DataFrame({"label": label, "state": state})
    groups = pairs.group_by("label", maintain_order=True).agg(pl.col("state").unique().sort())
    ends = groups["state"].list.len().to_numpy().cumsum()
    states = np.split(groups["state"].explode().drop_nulls().to_numpy(), ends)
    return dict(zip(groups["label"].to_list(), states[:-1], strict=True))
