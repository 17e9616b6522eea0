"""Check outcomes that are grouped into rows, and make a Model of them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from surefoot.arrays import EPSILON, Flags, Floats, Indices, Integers
from surefoot.compiled import kernel
from surefoot.core.labels import Labels
from surefoot.core.probability import rounding_allowed
from surefoot.errors import InputError
from surefoot.tabular.model import Model, Rows, Signal

MOST_TRANSITIONS = 1_000_000_000
MOST_STATES = 100_000_000

MAX_AMOUNT = 1e100
_COLUMNS = {"low": "probability_low", "high": "probability_high"}
_ENTRIES_FOR_A_GAP = 500


@dataclass
class Draft(Rows):
    """A model before it is checked. `assemble` takes its arrays over and may change them."""

    states: Labels
    actions: Labels
    row_state: Any
    """Ascending, and within a state `row_action` ascends too."""
    row_action: Any
    row_start: Indices
    successor: Indices
    laws: dict[str, Floats]
    """Some of `probability`, `count`, `low` and `high`, with one number for each outcome."""
    signals: dict[str, Signal]
    place: Callable[[int], str]
    """Where in the source an outcome came from, for a message."""

    def row_sums(self, per_outcome: Floats) -> Any:
        return self.over_rows(np.add, per_outcome)

    def locate_row(self, row: int) -> str:
        return f"{self.place(int(self.row_start[row]))} ({self.describe_row(row)})"

    def locate_outcome(self, outcome: int) -> str:
        row, successor = int(self.row_of(outcome)), self.states[int(self.successor[outcome])]
        return f"{self.place(outcome)} ({self.describe_row(row)}, next state {successor!r})"

    def drop(self, outcomes: Integers) -> None:
        """Drop these outcomes, given in ascending order, and the rows that this leaves empty."""
        total, place = len(self.successor), self.place
        sizes = np.diff(self.row_start)
        losses = np.bincount(self.row_of(outcomes.astype(np.uint32)), minlength=len(sizes))
        empty = np.flatnonzero(sizes == losses)
        self.row_start = offsets(_without(sizes - losses, empty))
        self.row_state = _without(self.row_state, empty)
        self.row_action = _without(self.row_action, empty)
        self.successor = _without(self.successor, outcomes)
        for name, numbers in self.laws.items():
            self.laws[name] = _without(numbers, outcomes)
        for name, old in self.signals.items():
            amount = _without(old.amount, empty if old.reading == "action" else outcomes)
            dense = None if old.dense is None else _without(old.dense, empty)
            self.signals[name] = Signal(old.reading, amount, dense)
        self.place = lambda outcome: place(int(np.delete(np.arange(total), outcomes)[outcome]))

    def ignore(self, states: Flags) -> None:
        if states.any():
            self.keep_rows(~states[self.row_state])

    def keep_rows(self, rows: Flags) -> None:
        if not rows.any():
            raise InputError("The model has no transitions from a state that is not terminal.")
        if not rows.all():
            self.drop(self.outcomes_of(np.flatnonzero(~rows)))


def _without(array: Any, positions: Integers) -> Any:
    """A few gaps are closed in place, since fresh memory costs more than moving what is there."""
    if len(positions) * _ENTRIES_FOR_A_GAP > len(array):
        return np.delete(array, positions, axis=0)
    for gaps, (gap, end) in enumerate(pairwise([*positions.tolist(), len(array)]), 1):
        array[gap + 1 - gaps : end - gaps] = array[gap + 1 : end]
    return array[: len(array) - len(positions)]


def offsets(sizes: Any) -> Indices:
    """Where each of some consecutive groups starts, then where the last one ends."""
    start = np.zeros(len(sizes) + 1, np.uint32)
    np.cumsum(sizes, out=start[1:])
    return start


def refuse_oversize(states: int, transitions: int) -> None:
    """Stop before anything of a size past the limits is allocated."""
    if states > MOST_STATES:
        raise InputError(f"The model has {states:,} states; the most is {MOST_STATES:,}.")
    if transitions > MOST_TRANSITIONS:
        raise InputError(
            f"The model has {transitions:,} transitions; the most is {MOST_TRANSITIONS:,}."
        )


def assemble(draft: Draft, terminal: Flags) -> Model:
    """Validate a draft. The rows of the states declared `terminal` are ignored."""
    draft.ignore(terminal)
    _check_numbers(draft)
    single_draws = "count" in draft.laws and bool(draft.laws["count"].max() <= 1)
    has_nominal = "probability" in draft.laws or "count" in draft.laws
    if "count" in draft.laws:
        draft.keep_rows(draft.row_sums(draft.laws["count"]) > 0)
    _merge_repeats(draft)
    if "count" in draft.laws:
        _add_unobserved(draft, terminal)
    _normalise(draft)
    sizes = np.bincount(draft.row_state, minlength=len(draft.states))
    return Model(
        states=draft.states,
        actions=draft.actions,
        state_start=offsets(sizes),
        row_action=draft.row_action.astype(np.uint32, copy=False),
        row_start=draft.row_start,
        successor=draft.successor,
        probability=draft.laws["probability"],
        signals=draft.signals,
        low=draft.laws.get("low"),
        high=draft.laws.get("high"),
        count=draft.laws.get("count"),
        single_draws=single_draws,
        has_nominal=has_nominal,
        inferred_terminals=np.flatnonzero((sizes == 0) & ~terminal).astype(np.uint32),
    )


def _first_outside(numbers: Floats, least: float, most: float) -> int | None:
    if least <= numbers.min() and numbers.max() <= most:
        return None
    return int(np.argmin((numbers >= least) & (numbers <= most)))


def _check_numbers(draft: Draft) -> None:
    laws = draft.laws
    if ("low" in laws) != ("high" in laws):
        raise InputError("The bounds come as a pair: give both the low and the high probabilities.")
    if not laws or {"probability", "count"} <= set(laws):
        raise InputError("Give probabilities or counts (not both), or low and high bounds.")
    for name, numbers in laws.items():
        most = 2.0**53 if name == "count" else 1 + float(rounding_allowed(1))
        wrong = _first_outside(numbers, 0, most)
        if wrong is None and name == "count" and (numbers % 1).any():
            wrong = int(np.argmax(numbers % 1 > 0))
        if wrong is not None:
            allowed = "a whole number, 0 or more" if name == "count" else "between 0 and 1"
            raise InputError(
                f"{draft.locate_outcome(wrong)}: {_COLUMNS.get(name, name)} is "
                f"{_show(numbers[wrong])}; it must be {allowed}."
            )
    if "low" in laws and (crossed := laws["low"] > laws["high"]).any():
        at = int(crossed.argmax())
        raise InputError(
            f"{draft.locate_outcome(at)}: the interval is empty, since its low bound "
            f"{laws['low'][at]:g} is above its high bound {laws['high'][at]:g}."
        )
    for name, signal in draft.signals.items():
        dense = signal.dense
        numbers = signal.amount if dense is None else dense.ravel()
        wrong = _first_outside(numbers, -MAX_AMOUNT, MAX_AMOUNT)
        if wrong is not None:
            if dense is None and signal.reading == "transition":
                place = draft.locate_outcome(wrong)
            else:
                place = draft.locate_row(wrong if dense is None else wrong // dense.shape[1])
            raise InputError(
                f"{place}: signal {name!r} is {_show(numbers[wrong])}; it must be a finite number "
                f"of size at most {MAX_AMOUNT:g}."
            )


def _show(number: float) -> str:
    return "NaN" if np.isnan(number) else f"{number:.9g}"


@kernel
def _mark_repeats(row_start: Indices, successor: Indices, seen: Integers, repeats: Flags) -> None:
    for row in range(len(repeats)):
        for j in range(row_start[row], row_start[row + 1]):
            if seen[successor[j]] == row:
                repeats[row] = True
            seen[successor[j]] = row


def _merge_repeats(draft: Draft) -> None:
    """Add up the outcomes of a row that have the same successor and the same amounts."""
    repeats = np.zeros(len(draft.row_state), np.bool_)
    _mark_repeats(draft.row_start, draft.successor, np.full(len(draft.states), -1), repeats)
    if not repeats.any():
        return
    rows = np.flatnonzero(repeats)
    suspects = draft.outcomes_of(rows)
    rows = np.repeat(rows, draft.row_start[rows + 1] - draft.row_start[rows])
    keys: list[Any] = [
        s.amount[suspects] for s in draft.signals.values() if s.reading == "transition"
    ]
    keys.append(rows * len(draft.states) + draft.successor[suspects])
    order = np.lexsort(keys)
    fresh = np.ones(len(order), np.bool_)
    fresh[1:] = np.any([key[order][1:] != key[order][:-1] for key in keys], axis=0)
    suspects, heads = suspects[order], np.flatnonzero(fresh)
    for numbers in draft.laws.values():
        numbers[suspects[heads]] = np.add.reduceat(numbers[suspects], heads)
    draft.drop(np.sort(suspects[~fresh]))


def _add_unobserved(draft: Draft, terminal: Flags) -> None:
    """Give each state with no data one row of count zero, which loops on itself."""
    observed = np.bincount(draft.row_state, minlength=len(terminal)) > 0
    states = np.flatnonzero(~observed & ~terminal)
    if not len(states):
        return
    rows = np.searchsorted(draft.row_state, states)
    outcomes = draft.row_start[rows].astype(np.intp)
    usual = np.bincount(draft.row_action).argmax()
    draft.row_start = offsets(np.insert(np.diff(draft.row_start), rows, 1))
    draft.row_state = np.insert(draft.row_state, rows, states)
    draft.row_action = np.insert(draft.row_action, rows, usual)
    draft.successor = np.insert(draft.successor, outcomes, states)
    for name, numbers in draft.laws.items():
        draft.laws[name] = np.insert(numbers, outcomes, 0.0 if name == "count" else 1.0)
    for name, old in draft.signals.items():
        amount = np.insert(old.amount, rows if old.reading == "action" else outcomes, 0.0)
        dense = None if old.dense is None else np.insert(old.dense, rows, 0.0, axis=0)
        draft.signals[name] = Signal(old.reading, amount, dense)
    draft.place = lambda outcome: "counts"


@kernel
def _divide_rows(row_start: Indices, numbers: Floats, totals: Floats) -> None:
    for row in range(len(totals)):
        if abs(totals[row] - 1.0) > 2 * EPSILON:
            for j in range(row_start[row], row_start[row + 1]):
                numbers[j] /= totals[row]


def _normalise(draft: Draft) -> None:
    """Leave in `probability` a law for each row that lies within the bounds."""
    laws, allowed = draft.laws, rounding_allowed(np.diff(draft.row_start))

    def refuse(wrong: Flags, totals: Floats, cause: str) -> None:
        if wrong.any():
            row, others = int(wrong.argmax()), int(wrong.sum()) - 1
            more = f" {others:,} more state and action pairs are wrong too." if others else ""
            raise InputError(f"{draft.locate_row(row)}: {cause.format(totals[row])}.{more}")

    if "low" in laws:
        np.minimum(laws["high"], 1.0, out=laws["high"])
        least, most = draft.row_sums(laws["low"]), draft.row_sums(laws["high"])
        refuse(least > 1 + allowed, least, "the set is empty: the low bounds sum to {:.9g}")
        refuse(most < 1 - allowed, most, "the set is empty: the high bounds sum to only {:.9g}")
    if "count" in laws:
        unobserved = draft.per_outcome(draft.row_sums(laws["count"]) == 0)
        laws["probability"] = laws["count"] + unobserved
    elif "probability" not in laws:
        share = np.divide(1 - least, most - least, out=np.zeros_like(most), where=most > least)
        room = laws["high"] - laws["low"]
        laws["probability"] = laws["low"] + draft.per_outcome(share.clip(0, 1)) * room
    totals = draft.row_sums(laws["probability"])
    if "count" not in laws:
        refuse(abs(totals - 1) > allowed, totals, "the probabilities sum to {:.9g}, not 1")
    _divide_rows(draft.row_start, laws["probability"], totals)
    if "low" in laws:
        law, low, high = laws["probability"], laws["low"], laws["high"]
        outside = np.maximum(low - law, law - high) > draft.per_outcome(2 * allowed)
        if outside.any():
            at = int(outside.argmax())
            raise InputError(
                f"{draft.locate_outcome(at)}: the probability {law[at]:g} is outside its own "
                f"bounds, {low[at]:g} to {high[at]:g}."
            )
        np.minimum(low, law, out=low)
        np.maximum(high, law, out=high)
