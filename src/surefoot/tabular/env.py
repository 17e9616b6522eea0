"""A transition table as a Gymnasium environment."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable
from typing import Any, Self
from weakref import WeakKeyDictionary

import gymnasium
import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.core.labels import Labels
from surefoot.core.options import whole_number
from surefoot.errors import InputError, unknown
from surefoot.tabular.model import Model


class LabelSpace(gymnasium.Space[Any]):
    """Finitely many things that go by name."""

    def __init__(self, kind: str, labels: Iterable[Hashable]) -> None:
        super().__init__()
        self.labels = Labels(kind, list(labels))

    @property
    def plain_labels(self) -> list[Any]:
        """The labels as JSON can hold them. A label is also found by its text."""
        return [x if isinstance(x, str | int | float) else str(x) for x in self.labels]

    @property
    def is_np_flattenable(self) -> bool:
        return False

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return self.labels[int(self.np_random.integers(len(self.labels)))]

    def contains(self, x: Any) -> bool:
        return x in self.labels

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LabelSpace) and self.labels == other.labels

    def __repr__(self) -> str:
        return f"LabelSpace({self.labels!r})"


class _Sampling:
    """What is worked out once for a model, and shared by all its environments."""

    def __init__(self, model: Model) -> None:
        assert model.initial is not None
        # Taking each row's sum off again keeps the running total near 1, where it rounds least.
        terms = model.probability.copy()
        terms[model.row_start[1:-1]] -= model.over_rows(np.add, model.probability)[:-1]
        self.cumulative: Floats = terms.cumsum()
        self.starts = np.flatnonzero(model.initial)
        self.start_law: Floats = model.initial[self.starts].cumsum()
        self.ranges = {}
        for name, signal in model.signals.items():
            paid = signal.amount if signal.dense is None else signal.dense
            ends = [float(paid.min()), float(paid.max())]
            ends += [] if model.live[self.starts].all() else [0.0]
            self.ranges[name] = min(ends), max(ends)
        self.numbered = _is_numbered(model.states), _is_numbered(model.actions)


_SAMPLINGS: WeakKeyDictionary[Model, _Sampling] = WeakKeyDictionary()


class TableEnv(gymnasium.Env[Any, Any]):
    """Samples a model's nominal law, in the model's own labels, so one policy suits both.

    The spaces are Discrete where the labels are 0, 1, 2 and so on. Every signal is a key of `info`.
    The reward is the signal named by `reward`: by default the one called "reward", or else zero.
    An episode ends in a terminal state, and is cut after `max_episode_steps` if that is given.
    """

    def __init__(
        self, model: Model, reward: str | None = None, max_episode_steps: int | None = None
    ) -> None:
        _check(model)
        if max_episode_steps is not None:
            max_episode_steps = whole_number(max_episode_steps, "max_episode_steps", 1)
        self.model, self.max_episode_steps = model, max_episode_steps
        self._sampling = _SAMPLINGS.get(model) or _SAMPLINGS.setdefault(model, _Sampling(model))
        self.observation_space, self.action_space = (
            gymnasium.spaces.Discrete(len(labels)) if numbered else LabelSpace(labels.kind, labels)
            for labels, numbered in zip(
                (model.states, model.actions), self._sampling.numbered, strict=True
            )
        )
        self._states = range(len(model.states)) if self._sampling.numbered[0] else model.states
        self._reward = "reward" if reward is None else model.signal_name(reward)
        if self._reward != "reward" and "reward" in model.signals:
            raise InputError(f"reward: the model has a signal named 'reward' besides {reward!r}.")
        self.signal_readings = {name: signal.reading for name, signal in model.signals.items()}
        self.signal_ranges = dict(self._sampling.ranges)
        if self._reward in model.signals:
            self.signal_ranges["reward"] = self.signal_ranges[self._reward]
            self.signal_readings["reward"] = self.signal_readings[self._reward]
        self._signals = [(n, s.amount, s.reading == "action") for n, s in model.signals.items()]
        self._state, self._steps = 0, 0

    def __copy__(self) -> Self:
        """Another environment on the same table, with any changes that were made to this one."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _np_random=None)
        twin.signal_ranges = dict(self.signal_ranges)
        twin.signal_readings = dict(self.signal_readings)
        return twin

    @property
    def allowed_actions(self) -> Flags:
        """Which actions each state allows, by position. A terminal state bars none."""
        allowed = np.zeros((len(self.model.states), len(self.model.actions)), bool)
        allowed[self.model.row_state, self.model.row_action] = allowed[~self.model.live] = True
        return allowed

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        law = self._sampling.start_law
        self._state, self._steps = self._sampling.starts.item(self._draw(law, 0, len(law))), 0
        return self._states[self._state], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        model = self.model
        self._steps += 1
        late = self.max_episode_steps is not None and self._steps >= self.max_episode_steps
        if not model.live.item(self._state):  # only a start can be both terminal and stepped from
            return self._states[self._state], 0.0, True, late, dict.fromkeys(model.signals, 0.0)
        row, starts = self._row(action), model.row_start
        entry = self._draw(self._sampling.cumulative, starts.item(row), starts.item(row + 1))
        self._state = state = model.successor.item(entry)
        paid = {name: x.item(row if by_row else entry) for name, x, by_row in self._signals}
        ended = not model.live.item(state)
        return self._states[state], paid.get(self._reward, 0.0), ended, late, paid

    def _draw(self, cumulative: Floats, first: int, end: int) -> int:
        mark = self.np_random.random() * cumulative.item(end - 1)
        return bisect_right(cumulative.data, mark, first, end - 1)

    def _row(self, action: Any) -> int:
        model, taken = self.model, self.model.row_action
        action = action.item() if isinstance(action, np.ndarray) else action
        first, end = model.state_start.item(self._state), model.state_start.item(self._state + 1)
        if (position := model.actions.find(action)) is not None:
            row = first + position
            if row >= end or taken.item(row) != position:  # some actions are barred
                row = bisect_left(taken.data, position, first, end - 1)
            if taken.item(row) == position:
                return int(row)
        known = [model.actions[each] for each in taken[first:end].tolist()]
        raise unknown("action", action, known, f"state {model.states[self._state]!r}")


def _check(model: object) -> None:
    if not isinstance(model, Model):
        raise InputError(f"TableEnv takes a Model, not {type(model).__name__}.")
    if model.scenarios:
        raise InputError(
            "TableEnv: the model has scenarios. Make one environment for each of model.scenarios."
        )
    if not model.has_nominal:
        raise InputError("TableEnv: the model has only bounds, and no probabilities to sample.")
    if len(model.unobserved):
        state = model.states[int(model.row_state[model.unobserved[0]])]
        raise InputError(f"TableEnv: state {state!r} has no data, so it cannot be simulated.")
    if model.initial is None:
        raise InputError("TableEnv: the model has no start. Give one with model.starting_from.")


def _is_numbered(labels: Labels) -> bool:
    return all(str(label) == str(position) for position, label in enumerate(labels))
