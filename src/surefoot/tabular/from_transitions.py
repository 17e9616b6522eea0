"""Models from a list of transitions in any order: what every reader of files ends with."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surefoot.arrays import Flags, Floats, Indices, Integers
from surefoot.compiled import kernel
from surefoot.core.labels import Labels
from surefoot.errors import InputError
from surefoot.tabular.assemble import Draft, assemble, refuse_oversize
from surefoot.tabular.model import Model, Signal
from surefoot.tabular.readings import apply_readings, check_readings


@dataclass(frozen=True)
class Transitions:
    """Columns with one entry for each transition. `to_model` changes them only if `spare`."""

    states: Labels
    actions: Labels
    state: Any
    """Positions in `states`, as is `next_state`; `action` holds positions in `actions`."""
    action: Any
    next_state: Any
    laws: Mapping[str, Floats]
    """`probability` or `count`, and or `low` with `high`."""
    signals: Mapping[str, Floats] = field(default_factory=dict)
    scenarios: Labels | None = None
    scenario: Any = None
    """Positions in `scenarios`."""
    place: Callable[[int], str] = lambda entry: f"row {entry + 1}"
    """Where in the source an entry came from, such as `fleet.csv, line 7`."""
    spare: bool = False
    """Whether the model may take the arrays over, which saves copying them."""
    column_errors: Mapping[str, str] = field(default_factory=dict)
    """By name, the error of each column that could not be parsed as a signal."""

    def select_rows(self, rows: Integers) -> Transitions:
        """Return the transitions at the indices `rows`, which may repeat."""
        return dataclasses.replace(
            self,
            state=self.state[rows],
            action=self.action[rows],
            next_state=self.next_state[rows],
            laws={name: values[rows] for name, values in self.laws.items()},
            signals={name: values[rows] for name, values in self.signals.items()},
            scenario=None if self.scenario is None else self.scenario[rows],
            place=lambda index: self.place(int(rows[index])),
        )

    def to_model(
        self, terminal: Iterable[Any] = (), readings: Mapping[str, str] | None = None
    ) -> Model:
        """Group, check and merge the transitions. The model has no start yet.

        `terminal` holds the labels of states that are declared terminal; their rows are ignored.
        `readings` says for a signal whether it belongs to the `action` or to the `transition`.
        """
        refuse_oversize(len(self.states), len(self.state))
        if not len(self.state):
            raise InputError("The model has no transitions.")
        ended = np.zeros(len(self.states), np.bool_)
        ended[[self.states.position(state, "terminal") for state in terminal]] = True
        declared = check_readings(readings or {}, self.signals, self.column_errors)
        if self.scenarios is None:
            row_start = _row_starts(self.state, self.action)
            if row_start is not None:
                return self._part(row_start, None, ended, declared)
        key = self.state.astype(
            np.uint32 if len(self.states) * len(self.actions) < 2**32 else np.int64
        )
        key *= len(self.actions)
        np.add(key, self.action, out=key, casting="unsafe")

        def part(entries: Any) -> Model:
            changes = np.flatnonzero(np.diff(key[entries])) + 1
            row_start = np.concatenate(([0], changes, [len(entries)])).astype(np.uint32)
            return self._part(row_start, entries, ended, declared)

        if self.scenarios is None:
            return part(_stable_order(key))
        order = np.lexsort((key, self.scenario))
        ends = np.bincount(self.scenario, minlength=len(self.scenarios)).cumsum()
        parts = zip(self.scenarios, np.split(order, ends[:-1]), strict=True)
        return Model.from_scenarios({name: part(entries) for name, entries in parts})

    def _part(
        self, row_start: Indices, entries: Any, ended: Flags, readings: Mapping[str, str]
    ) -> Model:
        """The model of the given entries, which are in order of rows; None means all of them."""

        def owned(column: Any, dtype: type) -> Any:
            if entries is not None:
                return column.take(entries).astype(dtype, copy=False)
            return column.astype(dtype, copy=not self.spare)

        firsts = row_start[:-1] if entries is None else entries[row_start[:-1]]
        draft = Draft(
            states=self.states,
            actions=self.actions,
            row_state=self.state.take(firsts),
            row_action=self.action.take(firsts),
            row_start=row_start,
            successor=owned(self.next_state, np.uint32),
            laws={name: owned(column, np.float64) for name, column in self.laws.items()},
            signals={
                n: Signal("transition", owned(c, np.float64)) for n, c in self.signals.items()
            },
            place=lambda outcome: self.place(outcome if entries is None else int(entries[outcome])),
        )
        # Rows that are ignored have no say in how a signal is read.
        draft.ignore(ended)
        apply_readings(draft, readings)
        return dataclasses.replace(
            assemble(draft, ended),
            inferred_readings=frozenset(self.signals.keys() - readings.keys()),
            errors_if_used=self.column_errors,
        )


@kernel
def _find_rows(state: Indices, action: Indices, row_start: Indices) -> int:
    """Note where each row starts. Give the number of rows, or 0 if the entries are out of order."""
    rows = 1
    for j in range(1, len(state)):
        if state[j] != state[j - 1] or action[j] != action[j - 1]:
            if (state[j], action[j]) < (state[j - 1], action[j - 1]):
                return 0
            row_start[rows] = j
            rows += 1
    row_start[0], row_start[rows] = 0, len(state)
    return rows


def _row_starts(state: Any, action: Any) -> Indices | None:
    """None unless the entries are in order of state and action."""
    row_start = np.empty(len(state) + 1, np.uint32)
    state, action = (np.require(x, np.uint32, ["C", "W"]) for x in (state, action))
    rows = _find_rows(state, action, row_start)
    return row_start[: rows + 1].copy() if rows else None


def _stable_order(key: Any) -> Any:
    """A stable `argsort`. Sorting keys packed with their positions is several times faster."""
    if key.dtype != np.uint32:
        return key.argsort(kind="stable")
    packed = key.astype(np.uint64) << 32
    packed |= np.arange(len(key), dtype=np.uint32)
    packed.sort()
    packed &= 0xFFFFFFFF
    return packed.view(np.int64)
