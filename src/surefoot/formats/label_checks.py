"""Checks that keep a mistyped label from becoming a state or an action of its own."""

import shlex
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import polars as pl

from surefoot.arrays import Flags, Integers
from surefoot.errors import suggest_nearest_name
from surefoot.formats.table import Table, first
from surefoot.formats.typos import find_probable_typo
from surefoot.tabular.from_transitions import Transitions

_MAX_LISTED_STATES = 8
_RARITY_RATIO = 4
"""A label is rare if a similar label is at least this many times as frequent."""
_LOG_RARITY_RATIO = 50
"""The ratio at which a label is rare even though it occurs in many states."""


def check_number_formats(table: Table, transitions: Transitions) -> None:
    """Reject a table whose `state` has 1 where `next_state` has 1.0, or the reverse."""
    states, source_count = transitions.states, int(transitions.state.max()) + 1
    if transitions.next_state.min() < source_count:
        return
    sources = {str(label).removesuffix(".0"): label for label in states[:source_count]}
    for label in states[source_count:]:
        if (match := sources.get(str(label).removesuffix(".0"))) is not None:
            row = int((transitions.next_state == states.position(label)).argmax())
            cause = f"{label!r} is not the state {match!r}. Write both columns the same way."
            raise table.error(row, "next_state", cause)


def check_states_have_rows(table: Table, transitions: Transitions, is_terminal: Flags) -> None:
    """Reject a successor that has no rows and is not declared or flagged terminal."""
    states, missing = transitions.states, _find_states_without_rows(transitions, is_terminal)
    if not len(missing):
        return
    typo = find_probable_typo(states, missing.tolist())
    index = int(missing[0]) if typo is None else typo[0]
    if typo is None:
        hint = suggest_nearest_name(states[index], (x for x in states if x != states[index]))
    else:
        hint = f" Did you mean {states[typo[1]]!r}?"
    labels = [states[i] for i in missing[:_MAX_LISTED_STATES].tolist()]
    options = " ".join(_format_option("--terminal", label) for label in labels)
    remedy = f"If it is terminal, declare it: {options} (terminal={labels!r})."
    if len(missing) > _MAX_LISTED_STATES:
        remedy = (
            f"{len(missing):,} states have none. If they are terminal, declare each as in "
            f"{_format_option('--terminal', states[index])} (terminal=[{states[index]!r}]), or "
            "flag the rows that enter them in a column 'terminated'."
        )
    elif len(missing) > 1:
        remedy = (
            f"Declare the states without rows that are terminal: {options} (terminal={labels!r})."
        )
    row = int((transitions.next_state == index).argmax())
    raise table.error(row, "next_state", f"state {states[index]!r} has no rows.{hint} {remedy}")


def check_source_states(table: Table, transitions: Transitions, distinct: Collection[Any]) -> None:
    """Reject a state that is never entered and holds one action that a similar state lacks.

    In a table of probabilities, the row sums expose every other mistyped `state`.
    """

    def holds_missing_action(candidate: int, neighbor: int) -> bool:
        actions, others = (
            transitions.action[transitions.state == i] for i in (candidate, neighbor)
        )
        return len(set(actions)) == 1 and len(others) > 0 and actions[0] not in others

    is_entered = np.zeros(len(transitions.states), np.bool_)
    is_entered[transitions.next_state] = True
    candidates = np.flatnonzero(~is_entered)
    _check_candidates(table, transitions, "state", candidates, holds_missing_action, distinct)


def check_counted_labels(
    table: Table, transitions: Transitions, is_terminal: Flags, distinct: Collection[Any]
) -> None:
    """Reject a rare label within one edit of another, in counts or a log.

    Counts have no row sum that would expose a row filed under the wrong state or action.
    """
    states, counts = transitions.states, transitions.laws["count"]
    source_counts = np.bincount(transitions.state, counts, len(states))
    row_counts = np.bincount(transitions.state, minlength=len(states))
    entry_counts = np.bincount(transitions.next_state, minlength=len(states))
    for column in ("state", "action"):
        _check_spellings(table, transitions, column, distinct)

    def is_rare_state(candidate: int, neighbor: int) -> bool:
        is_rare = _RARITY_RATIO * source_counts[candidate] <= source_counts[neighbor]
        if entry_counts[candidate] and row_counts[candidate]:
            actions = (transitions.action[transitions.state == i] for i in (candidate, neighbor))
            return bool(is_rare and np.isin(*actions).all())
        return bool(source_counts[neighbor] > 0 and (is_rare or row_counts[candidate] <= 1))

    def is_rare_action(candidate: int, neighbor: int) -> bool:
        masks = [transitions.action == action for action in (candidate, neighbor)]
        total, neighbor_total = (counts[mask].sum() for mask in masks)
        sources, neighbor_sources = (np.unique(transitions.state[mask]) for mask in masks)
        is_local = len(sources) == 1 or _RARITY_RATIO * len(sources) <= len(neighbor_sources)
        if not np.isin(sources, neighbor_sources).any():
            return False
        if is_local and masks[0].sum() == 1 and len(neighbor_sources) >= len(sources):
            return True
        return bool((_RARITY_RATIO if is_local else _LOG_RARITY_RATIO) * total <= neighbor_total)

    action_counts = np.bincount(transitions.action, counts, len(transitions.actions))
    is_isolated = (entry_counts == 0) | ((entry_counts == 1) & (row_counts == 1))
    # A row of count zero names its successor on purpose.
    is_seen = np.bincount(transitions.next_state, counts, len(states)) > 0
    missing = _find_states_without_rows(transitions, is_terminal)
    for column, candidates, is_rare in (
        ("next_state", missing[is_seen[missing]], is_rare_state),
        ("state", np.flatnonzero(is_isolated & ~is_terminal), is_rare_state),
        ("action", action_counts.argsort(kind="stable"), is_rare_action),
    ):
        _check_candidates(table, transitions, column, candidates, is_rare, distinct)


def _check_spellings(
    table: Table, transitions: Transitions, column: str, distinct: Collection[Any]
) -> None:
    """Reject two labels that differ only in case or as `1`, `01` and `1.0` do, however frequent."""
    labels = transitions.actions if column == "action" else transitions.states
    if not isinstance(labels[0], str):
        return
    texts = pl.Series(map(str, labels))
    keys = texts.str.to_lowercase().str.replace(r"^(-?)0*(\d+?)(\.0+)?$", "${1}${2}")
    exempt = keys.filter(texts.is_in([str(label) for label in distinct]))
    # Single letters such as `a` and `A` are codes.
    is_repeat = (
        ~keys.is_first_distinct() & ~keys.is_in(exempt.implode()) & ~keys.str.contains(r"^\pL$")
    )
    if (index := first(is_repeat)) is None:
        return
    if not (getattr(transitions, column) == index).any():
        if not (transitions.next_state == index).any():
            return
        column = "next_state"
    raise table.error(
        int((getattr(transitions, column) == index).argmax()),
        column,
        f"{labels.kind} {texts[index]!r} is spelt differently elsewhere. Did you mean "
        f"{texts.filter(keys == keys[index])[0]!r}? If it is a separate {labels.kind}, add "
        f"{_format_option('--distinct', texts[index])} (distinct=[{texts[index]!r}]).",
    )


def _check_candidates(
    table: Table,
    transitions: Transitions,
    column: str,
    candidates: Integers,
    is_rare: Callable[[int, int], bool],
    distinct: Collection[Any],
) -> None:
    """Raise for the first of `candidates` in `column` that is a probable typo."""
    labels = transitions.actions if column == "action" else transitions.states
    exempt = {labels.find(label) for label in distinct}
    typo = find_probable_typo(
        labels, candidates.tolist(), lambda *pair: exempt.isdisjoint(pair) and is_rare(*pair)
    )
    if typo is None:
        return
    index, neighbor = typo
    row = int((getattr(transitions, column) == index).argmax())
    label = labels[index]
    cause = "has no rows" if column == "next_state" else "is rare"
    terminal_hint = f" If it is terminal, declare it: {_format_option('--terminal', label)}."
    raise table.error(
        row,
        column,
        f"{labels.kind} {label!r} {cause}. Did you mean {labels[neighbor]!r}?"
        f"{terminal_hint if column == 'next_state' else ''} If it is a separate {labels.kind}, "
        f"add {_format_option('--distinct', label)} (distinct=[{label!r}]).",
    )


def _find_states_without_rows(transitions: Transitions, is_terminal: Flags) -> Integers:
    """Return the successors of nonterminal states that have no rows and are not terminal."""
    is_missing = ~is_terminal
    is_missing[transitions.state] = False
    if not is_missing.any():
        return np.empty(0, np.int64)
    is_entered = np.zeros_like(is_missing)
    is_entered[transitions.next_state[~is_terminal[transitions.state]]] = True
    return np.flatnonzero(is_missing & is_entered)


def _format_option(option: str, label: Any) -> str:
    separator = "=" if str(label).startswith("-") else " "
    return f"{option}{separator}{shlex.quote(str(label))}"
