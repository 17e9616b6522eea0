"""Building a model from a table of probabilities, of counts, or of single steps."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.core.labels import Labels
from surefoot.errors import InputError, listing, unknown
from surefoot.formats import label_checks
from surefoot.formats.ambiguous_columns import (
    check_probabilities_match_counts,
    find_ambiguous_columns,
)
from surefoot.formats.craam import has_craam_column, pad_outcomes
from surefoot.formats.label_columns import lookalikes, read_labels
from surefoot.formats.model_columns import LAWS, TARGET_READING, list_signal_columns
from surefoot.formats.numbers import holds_only_words, read_flags, read_optional_numbers
from surefoot.formats.table import Table
from surefoot.tabular.assemble import MAX_AMOUNT
from surefoot.tabular.from_transitions import Transitions
from surefoot.tabular.model import Model

_ROWS_WORTH_A_THREAD = 200_000


def build_model(
    table: Table,
    terminal: list[Any],
    readings: Mapping[str, str],
    distinct: list[Any],
    is_declared_log: bool,
) -> Model:
    """Return the model that a table states. It has no initial distribution yet."""
    law_columns = [name for name in LAWS if name in table.columns]
    if is_declared_log and law_columns:
        raise InputError(
            f"layout: a log has one row for each step, but {table.source} has the column "
            f"{law_columns[0]!r}. Rename that column if it is a signal."
        )
    has_counts = not law_columns or "count" in law_columns
    signal_columns, table_readings = list_signal_columns(table, has_counts)
    transitions = _read_transitions(table, law_columns, signal_columns)
    errors_if_unused = find_ambiguous_columns(table, transitions, signal_columns, is_declared_log)
    label_checks.check_number_formats(table, transitions)
    for label in distinct:
        if label not in transitions.states and label not in transitions.actions:
            raise unknown("label", label, [*transitions.actions, *transitions.states], "distinct")
    unseen = [label for label in dict.fromkeys(terminal) if label not in transitions.states]
    if unseen and has_counts:
        # A rare failure may be missing from the data, and has to stay possible all the same.
        _warn(table, f"the terminal {listing(unseen)} never occurs, and is added as a state.")
        transitions = replace(transitions, states=Labels("state", [*transitions.states, *unseen]))
    if "terminated" in table.columns:
        transitions, terminal = _with_ends(transitions, read_flags(table, "terminated"), terminal)
    is_terminal = np.zeros(len(transitions.states), np.bool_)
    is_terminal[[transitions.states.position(label, "terminal") for label in terminal]] = True
    if has_counts:
        label_checks.check_counted_labels(table, transitions, is_terminal, distinct)
    elif not has_craam_column(table, "idstateto"):  # CRAAM defines such states as terminal
        label_checks.check_states_have_rows(table, transitions, is_terminal)
        label_checks.check_source_states(table, transitions, distinct)
    is_rectangular = has_craam_column(table, "idoutcome")
    if is_rectangular:
        transitions = pad_outcomes(transitions)
    table_readings = {n: x for n, x in table_readings.items() if n in transitions.signals}
    targets = [name for name, reading in table_readings.items() if reading == TARGET_READING]
    table_readings |= dict.fromkeys(targets, "transition")
    return replace(
        transitions.to_model(terminal, {**table_readings, **readings}),
        errors_if_unused=errors_if_unused,
        rectangular_scenarios=is_rectangular,
        target_signal=next(iter(targets), None),
    )


def _read_transitions(table: Table, law_columns: list[str], signals: list[str]) -> Transitions:
    get_states = _begun(table, lambda: read_labels(table, "state", "state", "next_state"))
    actions, (action,) = read_labels(table, "action", "action")
    numbers, column_errors = _read_number_columns(table, law_columns, signals)
    states, (state, next_state) = get_states()
    for labels in (states, actions):
        if similar := lookalikes(labels):
            _warn(table, f"the {labels.kind}s {listing(similar)} look alike, but are kept apart.")
    laws = {LAWS[name]: numbers.pop(name) for name in law_columns}
    transitions = Transitions(
        *(states, actions, state, action, next_state),
        laws or {"count": np.ones(len(state))},
        numbers,
        place=table.place,
        spare=True,
        column_errors=column_errors,
    )
    if "scenario" in table.columns:
        scenarios, (scenario,) = read_labels(table, "scenario", "scenario")
        transitions = replace(transitions, scenarios=scenarios, scenario=scenario)
    if {"probability", "count"} <= laws.keys():
        check_probabilities_match_counts(table, transitions, laws.pop("probability"))
    return transitions


def _read_number_columns(
    table: Table, law_columns: list[str], signals: list[str]
) -> tuple[dict[str, Floats], dict[str, str]]:
    """Return the numeric columns, and the error of each signal column that is not numeric."""
    numbers, errors = read_optional_numbers(table, law_columns, signals, LAWS.keys() - {"count"})
    for name in [name for name in signals if name in numbers]:
        if not -MAX_AMOUNT <= numbers[name].min() <= numbers[name].max() <= MAX_AMOUNT:
            values = numbers.pop(name)
            row = int((np.abs(values) <= MAX_AMOUNT).argmin())
            value = "NaN" if np.isnan(values[row]) else f"{values[row]:g}"
            cause = f"{value} is not a finite number of size at most {MAX_AMOUNT:g}."
            errors[name] = str(table.error(row, name, cause))
    text_columns = [name for name in errors if holds_only_words(table.columns[name])]
    if text_columns:
        _warn(table, f"these columns hold no numbers, and are left out: {listing(text_columns)}.")
    for name in errors.keys() - text_columns:
        logging.getLogger("surefoot").warning("%s The column is left out.", errors[name])
    return numbers, errors


def _begun[Outcome](table: Table, work: Callable[[], Outcome]) -> Callable[[], Outcome]:
    """A function that gives the outcome of some work. On a long table a thread starts it now."""
    if len(table.columns["state"]) < _ROWS_WORTH_A_THREAD:
        outcome = work()
        return lambda: outcome
    pool = ThreadPoolExecutor(1)
    future = pool.submit(work)
    pool.shutdown(wait=False)
    return future.result


def _warn(table: Table, text: str) -> None:
    logging.getLogger("surefoot").warning("%s: %s", table.source, text)


def _with_ends(
    steps: Transitions, flagged: Flags, terminal: list[Any]
) -> tuple[Transitions, list[Any]]:
    """Make each flagged row lead to a terminal state, and give all the declared terminals."""
    size = len(steps.states)
    ended, goes_on = np.zeros(size, np.bool_), np.zeros(size, np.bool_)
    ended[steps.next_state[flagged]] = True
    # A row that cannot happen says nothing, so one can declare a state that nothing leads to.
    possible = np.any([numbers != 0 for numbers in steps.laws.values()], axis=0)
    goes_on[steps.state[possible]] = True
    goes_on[steps.next_state[possible & ~flagged]] = True
    goes_on[[steps.states.position(state, "terminal") for state in terminal]] = False
    labels = list(steps.states)
    taken, end_of = set(labels), np.arange(size, dtype=np.uint32)
    for state in np.flatnonzero(ended & goes_on).tolist():
        label = f"{labels[state]} (terminated)"
        while label in taken:
            label += "'"
        taken.add(label)
        end_of[state] = len(labels)
        labels.append(label)
    next_state = np.where(flagged, end_of[steps.next_state], steps.next_state)
    steps = replace(steps, states=Labels("state", labels), next_state=next_state)
    return steps, terminal + [labels[state] for state in end_of[ended].tolist()]
