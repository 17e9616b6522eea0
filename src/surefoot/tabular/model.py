"""A transition table, in the one sparse layout that every kernel reads."""

import dataclasses
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from surefoot.arrays import Flags, Floats, Indices
from surefoot.core.labels import Labels, is_many
from surefoot.core.probability import as_law
from surefoot.errors import InputError, listing, unknown

Reading = Literal["action", "transition"]


@dataclass(frozen=True, eq=False)
class Signal:
    """An amount paid at each step."""

    reading: Reading
    """Whether the amount belongs to the state and action alone, or to the whole transition."""
    amount: Floats
    """One for each row, or for each outcome."""
    dense: Floats | None = None
    """Where the source gave it: (rows, states), so unlisted successors have their own amounts."""


def resolve_signal_name(
    name: str, signals: Collection[str], column_errors: Mapping[str, str], location: str = ""
) -> str:
    """Return the signal that `name` matches, exactly or else ignoring case.

    A match in `column_errors`, the columns that could not be parsed, raises that column's error.
    """
    columns = [*signals, *column_errors]
    matches = [column for column in columns if column == name] or [
        column for column in columns if column.casefold() == name.strip().casefold()
    ]
    if len(matches) != 1:
        raise unknown("signal", name, signals, location)
    if matches[0] in column_errors:
        raise InputError(column_errors[matches[0]])
    return matches[0]


class Rows:
    """Outcomes in rows, each of a state and an action: what a model shares with its draft."""

    states: Labels
    actions: Labels
    row_state: Any
    row_action: Indices
    row_start: Indices
    successor: Indices

    def over_rows(self, operation: np.ufunc, per_outcome: Any) -> Any:
        """Reduce a number for each outcome to one for each row."""
        return operation.reduceat(per_outcome, self.row_start[:-1].astype(np.intp))

    def per_outcome(self, per_row: Any) -> Any:
        """Repeat a number for each row over that row's outcomes."""
        return np.repeat(per_row, np.diff(self.row_start))

    def row_of(self, outcome: Any) -> Any:
        """The row that owns an outcome, or each of an array of them."""
        return self.row_start.searchsorted(outcome, side="right") - 1

    def outcomes_of(self, rows: Any) -> Any:
        """The outcomes that these rows own, row by row."""
        starts, ends = (self.row_start[at].astype(np.int64) for at in (rows, rows + 1))
        sizes = ends - starts
        return np.arange(sizes.sum()) + np.repeat(ends - sizes.cumsum(), sizes)

    def describe_row(self, row: int) -> str:
        """A row's state and action, for a message."""
        state, action = int(self.row_state[row]), int(self.row_action[row])
        return f"state {self.states[state]!r}, action {self.actions[action]!r}"


@dataclass(frozen=True, eq=False, repr=False)
class Model(Rows):
    """A finite Markov decision process with named signals.

    A row is a state and an action that is allowed there. State `s` owns the rows from
    `state_start[s]` to `state_start[s + 1]`, in order of action, and row `i` owns the outcomes
    from `row_start[i]` to `row_start[i + 1]`. A state with no rows is terminal.
    """

    states: Labels
    actions: Labels
    state_start: Indices
    row_action: Indices
    row_start: Indices
    successor: Indices
    probability: Floats
    """The nominal law; where there is none, some law within the bounds."""
    signals: Mapping[str, Signal]
    initial: Floats | None = None
    low: Floats | None = None
    high: Floats | None = None
    count: Floats | None = None
    """How often each outcome was seen. A row of count zero stands for a state with no data."""
    single_draws: bool = False
    """Whether each amount was seen in one step, as in a log. With counts it may be a mean."""
    has_nominal: bool = True
    scenarios: Mapping[str, Model] = field(default_factory=dict)
    """Whole models with the same rows. The arrays above are then those of the first."""
    inferred_terminals: Indices = field(default_factory=lambda: np.empty(0, np.uint32))
    """The terminal states that the source did not declare."""
    inferred_readings: frozenset[str] = frozenset()
    """The signals whose reading the source did not declare."""
    rectangular_scenarios: bool = False
    """Whether the adversary picks a scenario for each state and action, not one for the model."""
    target_signal: str | None = None
    """The signal that is 1 on entering a target state, if the model was read with a target."""
    errors_if_used: Mapping[str, str] = field(default_factory=dict)
    """By name, the error of each column that could not be parsed as a signal."""
    errors_if_unused: Mapping[str, str] = field(default_factory=dict)
    """By name, the error of each signal that may define the transitions instead, such as a count.
    A problem that uses the signal settles its meaning."""

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        signals: Mapping[str, Any] | None = None,
        initial: Any = None,
        *,
        low: Any = None,
        high: Any = None,
        states: Iterable[Hashable] | None = None,
        actions: Iterable[Hashable] | None = None,
        terminal: Iterable[Hashable] = (),
        counts: bool = False,
    ) -> Model:
        """Build a model from arrays, which are copied.

        `transitions`, `low` and `high` are dense (S, A, S), or sparse (S·A, S) with row `s·A + a`.
        An all-zero row is a barred action. `transitions` may be None if the bounds are given, and
        holds counts if `counts` is set. A signal is (S,), (S, A), (S, A, S) or sparse (S·A, S).
        """
        from surefoot.tabular.from_arrays import model_from_arrays

        model = model_from_arrays(
            transitions,
            {} if signals is None else signals,
            low,
            high,
            states,
            actions,
            terminal,
            counts,
        )
        return model if initial is None else model.starting_from(initial)

    @classmethod
    def from_scenarios(cls, models: Mapping[Any, Model] | Iterable[Model]) -> Model:
        """Join candidate models that have the same states, actions, signals and start."""
        named = dict(models) if isinstance(models, Mapping) else dict(enumerate(models))
        if not named:
            raise InputError("scenarios: there are none.")
        first_name, first = next(iter(named.items()))
        for name, other in named.items():
            difference = first._difference(other)
            if difference:
                raise InputError(f"scenarios {first_name!r} and {name!r}: {difference}.")
        scenarios = {str(name): model for name, model in named.items()}
        return dataclasses.replace(first, scenarios=scenarios, has_nominal=False)

    def _difference(self, other: Model) -> str:
        if not (self.has_nominal and other.has_nominal):
            return "each needs probabilities of its own"
        if (self.states, self.actions) != (other.states, other.actions):
            return "their states or actions differ"
        if set(self.signals) != set(other.signals):
            return "their signals differ"
        if not np.array_equal(np.asarray(self.initial), np.asarray(other.initial)):
            return "their starts differ"
        for key in np.setxor1d(self.row_keys, other.row_keys)[:1].tolist():
            state, action = divmod(key, len(self.actions))
            return f"only one has state {self.states[state]!r}, action {self.actions[action]!r}"
        return ""

    def starting_from(self, initial: Any) -> Model:
        """The same model with another start.

        `initial` is a state, `"uniform"` (over the states that are not terminal), a mapping from
        states to probabilities, or an array with one probability for each state.
        """
        law = np.zeros(len(self.states))
        if isinstance(initial, Mapping):
            positions = [self.states.position(state, "initial") for state in initial]
            np.add.at(law, positions, as_law(list(initial.values()), "initial"))
        elif isinstance(initial, str) and initial.lower() == "uniform":
            law[self.live] = 1 / np.count_nonzero(self.live)
        elif not is_many(initial) or (isinstance(initial, tuple) and initial in self.states):
            law[self.states.position(initial, "initial")] = 1.0
        elif (law := as_law(initial, "initial")).shape != self.live.shape:
            raise InputError(f"initial: the shape is {law.shape}, not {self.live.shape}.")
        return dataclasses.replace(self, initial=law)

    def signal_name(self, name: str) -> str:
        """The model's own spelling of a signal's name. Letter case matters only where it must."""
        return resolve_signal_name(name, self.signals, self.errors_if_used)

    def check_unused_signals(self, used_signals: Collection[str]) -> None:
        """Reject the model if a signal outside `used_signals` may define its transitions."""
        for name, message in self.errors_if_unused.items():
            if name not in used_signals:
                raise InputError(message)

    def get_outcome_amounts(self, name: str) -> Floats:
        """Return a signal's amount for each outcome, whatever its reading."""
        signal = self.signals[name]
        return signal.amount if signal.reading == "transition" else self.per_outcome(signal.amount)

    def has_declared_amounts(self, name: str) -> bool:
        """Whether the source states the signal's amount for unlisted successors too."""
        signal = self.signals[name]
        is_per_action = signal.reading == "action" and name not in self.inferred_readings
        return is_per_action or signal.dense is not None

    @cached_property
    def live(self) -> Flags:
        """Which states are not terminal."""
        return self.state_start[1:] > self.state_start[:-1]

    @property
    def terminals(self) -> list[Any]:
        """The labels of the terminal states."""
        return [self.states[s] for s in np.flatnonzero(~self.live).tolist()]

    @cached_property
    def row_state(self) -> Indices:
        """The state that owns each row."""
        return np.repeat(np.arange(len(self.states), dtype=np.uint32), np.diff(self.state_start))

    @property
    def row_keys(self) -> Any:
        """`s·A + a` for each row, ascending."""
        return self.row_state.astype(np.int64) * len(self.actions) + self.row_action

    @cached_property
    def width(self) -> int:
        """The most outcomes that a row has."""
        return int(np.diff(self.row_start).max())

    @cached_property
    def unobserved(self) -> Any:
        """In a model from counts, the rows that stand for states with no data."""
        if self.count is None:
            return np.empty(0, np.int64)
        return np.flatnonzero(self.over_rows(np.add, self.count) == 0)

    @cached_property
    def noisy_signals(self) -> frozenset[str]:
        """The signals that have different amounts for one state, action and successor."""
        amounts = {name: x.amount for name, x in self.signals.items() if x.reading == "transition"}
        if not amounts:
            return frozenset()
        keys = self.per_outcome(np.arange(len(self.row_action))) * len(self.states) + self.successor
        order = keys.argsort(kind="stable")
        is_repeat = np.diff(keys[order]) == 0
        return frozenset(name for name, x in amounts.items() if np.diff(x[order])[is_repeat].any())

    def per_row(self, per_state: Any) -> Any:
        """Repeat a number for each state over that state's rows."""
        return np.repeat(per_state, np.diff(self.state_start))

    @property
    def notes(self) -> list[str]:
        """What was assumed in reading the model, and should be checked."""
        notes = []
        if len(self.inferred_terminals):
            names = listing(self.states[int(s)] for s in self.inferred_terminals)
            notes.append(f"Taken as terminal because they have no rows: {names}.")
        if len(self.unobserved):
            names = listing(self.states[int(s)] for s in self.row_state[self.unobserved])
            notes.append(f"Given the worst value, having no data and not being terminal: {names}.")
        if self.rectangular_scenarios:
            notes.append(
                "As in CRAAM, the adversary picks an outcome for each state and action. If each "
                "idoutcome is one whole model, rename that column 'scenario'."
            )
        return notes

    @property
    def nbytes(self) -> int:
        """The memory that the arrays take."""
        if self.scenarios:
            return sum(model.nbytes for model in self.scenarios.values())
        owners: list[object] = [self, *self.signals.values()]
        fields = [getattr(x, f.name) for x in owners for f in dataclasses.fields(x)]  # type: ignore[arg-type]
        return sum(array.nbytes for array in fields if isinstance(array, np.ndarray))

    def __repr__(self) -> str:
        return (
            f"Model({len(self.states)} states, {len(self.actions)} actions, "
            f"{len(self.successor)} transitions, signals {list(self.signals)})"
        )
