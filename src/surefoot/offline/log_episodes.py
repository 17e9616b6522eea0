"""A log from whole episodes, each with one more observation than it has steps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.errors import InputError
from surefoot.offline.frames import Writer, chunks
from surefoot.offline.log import Log
from surefoot.offline.log_arrays import StepColumns, checked_batch, observation_arrays
from surefoot.offline.log_encoding import Encoding
from surefoot.offline.log_steps import UNKNOWN, Steps


class Episodes:
    """Takes episodes one by one, holding no more than one episode's images in their full form."""

    def __init__(self, source: str, scratch: Path | None = None) -> None:
        self._source, self._scratch = source, scratch
        self._encoding = Encoding(())
        self._writer = Writer(self._encoding)
        self._names: list[object] = []
        self._first_rows = [0]
        self._columns: dict[str, list[NDArray[Any]]] = defaultdict(list)
        self._signals: dict[str, list[tuple[int, NDArray[Any]]]] = defaultdict(list)

    def add(
        self,
        name: object,
        observations: Any,
        actions: Any,
        terminated: Any,
        truncated: Any,
        signals: Mapping[str, Any],
    ) -> None:
        """`observations` may lack the last one. A tuple or mapping holds an array for each part."""
        place, count = f"{self._source}, episode {name}", len(terminated)
        columns = StepColumns(place, count, f"{place}, ")
        numbers = self._observed(place, observations, count)
        last = np.arange(count) == count - 1
        own = {
            "actions": columns.actions("actions", actions),
            "terminated": columns.flags("terminations", terminated),
            "truncated": columns.flags("truncations", truncated),
            "at": numbers[:count],
            "to": np.append(numbers[1:], UNKNOWN)[:count],
            "last": last,
        }
        if (early := (own["terminated"] | own["truncated"]) & ~last).any():
            raise InputError(f"{place} is flagged as over at row {early.argmax()}, but goes on.")
        for key, column in own.items():
            self._columns[key].append(column)
        for key, amounts in signals.items():
            self._signals[key].append((self._first_rows[-1], columns.amounts(key, amounts)))
        self._names.append(name)
        self._first_rows.append(self._first_rows[-1] + count)

    def _observed(self, place: str, observations: Any, count: int) -> NDArray[np.int64]:
        if isinstance(observations, tuple):
            observations = {str(position): part for position, part in enumerate(observations)}
        encoding, (array,) = observation_arrays({f"{place}, observations": observations})
        if encoding.categories:
            raise InputError(f"{place}: the observations are text, and need to be numbers.")
        if len(array) not in (count, count + 1):
            raise InputError(f"{place} has {count} steps but {len(array)} observations.")
        if not self._names:
            self._encoding, self._writer = encoding, Writer(encoding, self._scratch)
        elif encoding != self._encoding:
            raise InputError(
                f"{place}: an observation is {encoding}, and in earlier episodes {self._encoding}."
            )

        def kept(part: slice) -> NDArray[np.int64]:
            batch = checked_batch(encoding, array[part], lambda r: f"{place}, row {part.start + r}")
            return self._writer.add(batch)

        return np.concatenate([kept(part) for part in chunks(len(array), encoding)])

    def steps(self, action_labels: Any = None) -> Steps:
        """All the steps. A signal is NaN in the episodes that lacked it."""
        if not self._names:
            raise InputError(f"{self._source} is empty: it has no episodes.")
        signals = {name: np.full(self._first_rows[-1], np.nan) for name in self._signals}
        for name, amounts in signals.items():
            for first, part in self._signals.pop(name):
                amounts[first : first + len(part)] = part
        columns = [self._joined(key) for key in ("actions", "terminated", "truncated")]
        steps = Steps(self._source, self._place, columns[0], signals, columns[1], columns[2])
        steps.action_labels = action_labels
        steps.close(self._joined("last"))
        return steps

    def to_log(self, steps: Steps) -> Log:
        store = self._writer.finish()
        return steps.to_log(store, self._encoding, self._joined("at"), self._joined("to"))

    def _joined(self, key: str) -> NDArray[Any]:
        return np.concatenate(self._columns.pop(key))

    def _place(self, row: int) -> str:
        episode = bisect_right(self._first_rows, row) - 1
        step = row - self._first_rows[episode]
        return f"{self._source}, episode {self._names[episode]}, row {step}"
