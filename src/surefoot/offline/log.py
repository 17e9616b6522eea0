"""A log of past decisions, in the one layout that every learner reads."""

import dataclasses
import hashlib
import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Flags, Floats, Integers
from surefoot.core.labels import Labels
from surefoot.core.ranges import is_out_of_range
from surefoot.errors import InputError, unknown
from surefoot.offline.frames import Observations, chunks
from surefoot.offline.log_encoding import Encoding


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Transitions in time order, episode by episode.

    Each observation is stored once. Row `i` leads from observation `at[i]` to observation `to[i]`,
    and episode `e` owns the rows from `episode_start[e]` to `episode_start[e + 1]`. An episode's
    last row is either terminated or truncated, and no other row is either.
    """

    store: Observations
    encoding: Encoding
    at: Integers
    to: Integers
    """Where the source gave no next observation for a terminated row, it is that row's `at`."""
    actions: Integers
    """Positions in `action_labels`."""
    action_labels: Labels
    signals: Mapping[str, Floats]
    terminated: Flags
    """The episode ended, so nothing more can be earned or paid."""
    truncated: Flags
    """The record stops, but the episode could have gone on from `to`."""
    from_start: Flags
    """For each episode, whether its first observation is a draw from the start distribution."""
    readings: Mapping[str, str] = field(default_factory=dict)
    """`"action"` for a signal that is declared not to depend on the next state."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The declared least and greatest amount of a signal in one step."""
    notes: tuple[str, ...] = ()
    """What reading the log assumed or left out."""
    source: str = "the log"
    signal_errors: Mapping[str, str] = field(default_factory=dict)
    """For each column that is not a valid signal, the error to raise when it is used."""

    @classmethod
    def from_arrays(
        cls,
        observations: Any,
        actions: Any,
        next_observations: Any = None,
        terminated: Any = None,
        truncated: Any = None,
        signals: Mapping[str, Any] | None = None,
        *,
        starts: Any = None,
        action_labels: int | Iterable[Hashable] | None = None,
        observation_names: Sequence[str] | None = None,
        readings: Mapping[str, str] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
    ) -> Log:
        """Build a log from one entry for each step, in time order.

        An episode starts at row 0 and after each terminated or truncated row. Without
        `next_observations`, each is the observation of the following row in its episode. `starts`
        flags the rows that are true start states, if not every episode's first row is one.
        `action_labels` lists every action, or counts them, where some never occur. Arrays are
        copied, except images in a memory map or an HDF5 file, which are read where they lie.
        """
        from surefoot.offline.log_arrays import log_from_arrays

        log = log_from_arrays(
            observations,
            actions,
            next_observations,
            terminated,
            truncated,
            signals,
            starts=starts,
            action_labels=action_labels,
            observation_names=observation_names,
        )
        return log.declaring(readings, ranges)

    def __len__(self) -> int:
        return len(self.at)

    def observe(self, indices: Any) -> NDArray[Any]:
        """The observations with these numbers, such as `log.at[rows]`, as regressors see them."""
        return self.encoding.expand(np.asarray(self.store[np.asarray(indices, np.int64)]))

    @property
    def observation_count(self) -> int:
        return len(self.store)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """The shape of one observation from `observe`."""
        return self.encoding.encoded_shape

    @property
    def observation_names(self) -> tuple[str, ...]:
        return self.encoding.names

    @cached_property
    def episode_start(self) -> Integers:
        return np.append(0, np.flatnonzero(self.terminated | self.truncated) + 1)

    @property
    def episodes(self) -> int:
        return len(self.from_start)

    @property
    def episode(self) -> Integers:
        """Each row's episode."""
        return np.repeat(np.arange(self.episodes), np.diff(self.episode_start))

    @property
    def step(self) -> Integers:
        """Each row's position in its episode."""
        return np.arange(len(self)) - self.episode_start[self.episode]

    @property
    def start_rows(self) -> Integers:
        """The rows whose observations are draws from the start distribution."""
        return self.episode_start[:-1][self.from_start]

    @property
    def nbytes(self) -> int:
        """The size of the log, on disk or in memory."""
        return self.store.nbytes + sum(column.nbytes for column in self._columns())

    def _columns(self) -> list[NDArray[Any]]:
        flags = (self.terminated, self.truncated, self.from_start)
        return [self.at, self.to, self.actions, *flags, *self.signals.values()]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all the contents, however they are stored."""
        labels = [str(label) for label in self.action_labels]
        about = [self.encoding.to_json(), labels, list(self.signals), self.readings, self.ranges]
        digest = hashlib.sha256(json.dumps(about, sort_keys=True).encode())
        for column in self._columns():
            digest.update(np.ascontiguousarray(column).data)
        for part in chunks(len(self.store), self.encoding):
            digest.update(np.ascontiguousarray(self.store[part]).data)
        return digest.hexdigest()

    def signal(self, name: str) -> Floats:
        """One signal's amounts, or an error that lists the signals there are."""
        if name not in self.signals:
            for column, message in self.signal_errors.items():
                if column.casefold() == str(name).strip().casefold():
                    raise InputError(message)
            raise unknown("signal", name, self.signals, self.source)
        return self.signals[name]

    def totals(self, name: str, discount: float = 1.0) -> Floats:
        """Each episode's discounted sum of a signal, over the steps that were logged."""
        return np.add.reduceat(self.signal(name) * discount**self.step, self.episode_start[:-1])

    def declaring(
        self,
        readings: Mapping[str, str] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
    ) -> Log:
        """The same log, with more known about its signals. A range must hold what was logged."""
        if not readings and not ranges:
            return self
        checked = dict(self.ranges)
        for name, reading in (readings or {}).items():
            self.signal(name)
            if reading not in ("action", "transition"):
                raise unknown("reading", reading, ("action", "transition"), f"signal {name!r}")
        for name, given in (ranges or {}).items():
            amounts = self.signal(name)
            try:
                low, high = checked[name] = tuple(map(float, given))  # type: ignore[assignment]
            except TypeError, ValueError:
                raise InputError(f"The range of {name!r} is {given!r}, not (low, high).") from None
            if not (low <= high and low < np.inf and high > -np.inf):
                raise InputError(f"The range of {name!r} is {given!r}, which contains no number.")
            if is_out_of_range(np.array([amounts.min(), amounts.max()]), low, high).any():
                raise InputError(
                    f"{self.source}: {name!r} runs from {amounts.min():g} to {amounts.max():g}, "
                    f"outside its declared range of {low:g} to {high:g}. Correct the range."
                )
        readings = {**self.readings, **(readings or {})}
        return dataclasses.replace(self, readings=readings, ranges=checked)

    def save(self, path: Any, *, overwrite: bool = False) -> None:
        """Write the log to a folder, which `read_log` opens without loading its images."""
        from surefoot.offline.log_folder import save_log

        save_log(self, path, overwrite=overwrite)

    def __repr__(self) -> str:
        return (
            f"Log({len(self):,} transitions in {self.episodes:,} episodes, "
            f"actions {self.action_labels!r}, signals {list(self.signals)})"
        )
