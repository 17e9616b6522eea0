"""Checking the arrays that a user hands over, and storing each observation once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Flags, Floats, Integers
from surefoot.core.labels import Labels, as_list
from surefoot.errors import InputError, listing
from surefoot.offline.frames import InPlace, Observations, Writer, chunks, lies_on_disk
from surefoot.offline.log import Log
from surefoot.offline.log_encoding import MOST_CATEGORIES, Encoding
from surefoot.offline.log_steps import UNKNOWN, Steps, continuous, not_finite

EXACT_WHOLE = 1 << 24
"""Single precision holds every whole number up to here."""


def log_from_arrays(
    observations: Any,
    actions: Any,
    next_observations: Any,
    terminated: Any,
    truncated: Any,
    signals: Mapping[str, Any] | None,
    *,
    starts: Any,
    action_labels: Any,
    observation_names: Sequence[str] | None,
) -> Log:
    """See `Log.from_arrays`."""
    given = {"observations": observations}
    if next_observations is not None:
        given["next_observations"] = next_observations
    encoding, arrays = observation_arrays(given, observation_names)
    columns = StepColumns("the log", len(arrays[0]))
    if signals is not None and not hasattr(signals, "items"):
        raise InputError("signals: give a mapping from names to arrays, as in {'reward': r}.")
    steps = Steps(
        columns.source,
        columns.place,
        columns.actions("actions", actions),
        {str(k): columns.amounts(k, v) for k, v in ({} if signals is None else signals).items()},
        columns.flags("terminated", terminated),
        columns.flags("truncated", truncated),
        None if starts is None else columns.flags("starts", starts),
        action_labels,
    )
    store, at, to = stored(steps, encoding, *arrays)
    return steps.to_log(store, encoding, at, to)


def as_array(name: str, given: Any) -> NDArray[Any]:
    """An array with a row for each step, or an error that names the first ragged row."""
    if isinstance(given, Mapping):
        raise InputError(f"{name} must be one array, and has the parts {listing(given)}.")
    if np.ma.is_masked(given):
        row = int(np.ma.getmaskarray(given).nonzero()[0][0])
        raise InputError(f"{name}, row {row}: the value is masked as missing.")
    try:
        array = np.asarray(given)
        if array.dtype == object:
            array = np.array(array.tolist())
    except ValueError:
        shapes = [np.asarray(row, object).shape for row in given]
        row = next((row for row, shape in enumerate(shapes) if shape != shapes[0]), 0)
        detail = f": row 0 has the shape {shapes[0]}, and row {row} has {shapes[row]}" * (row > 0)
        raise InputError(f"The rows of {name} are ragged{detail}.") from None
    if not array.ndim:
        raise InputError(f"{name} must hold an entry for each step, and is {given!r:.40}.")
    if array.dtype.kind not in "biufUS":
        plain = (str, int, float, np.integer, np.floating, np.bool_)
        odd = (r for r, x in enumerate(array) if not all(isinstance(y, plain) for y in np.ravel(x)))
        row = next(odd, 0)
        raise InputError(f"{name}, row {row}: {array[row : row + 1]!s:.60} is no number or text.")
    return array


class StepColumns:
    """Reads arrays that have one value for each step, as `(N,)` or `(N, 1)`. Each is copied."""

    def __init__(self, source: str, count: int, prefix: str = "") -> None:
        if not count:
            raise InputError(f"{source} is empty: it has no rows.")
        self.source, self._count, self._prefix = source, count, prefix

    def place(self, row: int) -> str:
        return f"{self._prefix}row {row}"

    def _column(self, name: str, given: Any) -> NDArray[Any]:
        array = as_array(f"{self._prefix}{name}", given)
        if len(array) != self._count or array.size != self._count:
            raise InputError(
                f"{self._prefix}{name} has the shape {array.shape}, but needs one value for each "
                f"of the {self._count:,} steps."
            )
        return array.reshape(-1)

    def actions(self, name: str, given: Any) -> NDArray[Any]:
        array = as_array(f"{self._prefix}{name}", given)
        if len(array) == self._count < array.size:
            raise continuous(f"{self._prefix}{name} has the shape {array.shape}")
        array = self._column(name, array)
        if array.dtype.kind not in "US":
            return array
        # Beside text, NumPy turns a missing value into the word.
        if (missing := array.astype(str) == "nan").any():
            raise not_finite(f"{self.place(int(missing.argmax()))}: the action", np.nan)
        return array.astype(str)

    def amounts(self, name: str, given: Any) -> Floats:
        array = self._column(f"the signal {name!r}", given)
        if array.dtype.kind in "US":
            raise InputError(f"{self._prefix}the signal {name!r} holds text, not numbers.")
        return array.astype(np.float64)

    def flags(self, name: str, given: Any) -> Flags:
        if given is None:
            return np.zeros(self._count, np.bool_)
        array = self._column(name, given)
        if array.dtype != np.bool_ and not (valid := np.isin(array, (0, 1))).all():
            row = int(valid.argmin())
            raise InputError(
                f"{self.place(row)}: {name} is {array[row].item()!r}, not true or false, 1 or 0."
            )
        return array.astype(np.bool_)


def observation_arrays(
    given: Mapping[str, Any], names: Sequence[str] | None = None
) -> tuple[Encoding, list[Any]]:
    """The encoding of observations, and each named collection of them as one array of numbers."""
    first = next(iter(given.values()))
    if hasattr(first, "columns"):
        order = list(first.columns)
        names = [str(name) for name in order] if names is None else names
        alike = (key for key, x in given.items() if set(getattr(x, "columns", ())) == set(order))
        given = {**given, **{key: given[key][order] for key in alike}}
    if isinstance(first, list) and first and isinstance(first[0], Mapping):
        given = {name: _by_key(name, rows, list(first[0])) for name, rows in given.items()}
        first = next(iter(given.values()))
    if isinstance(first, Mapping):
        return _joined(given, list(first))
    # Whatever has a shape and a NumPy type may be on disk, and is read only a slice at a time.
    arrays = [x if _is_numeric_array(x) else as_array(name, x) for name, x in given.items()]
    if len({array.shape for array in arrays}) > 1:
        shapes = " and ".join(f"{n} {a.shape}" for n, a in zip(given, arrays, strict=True))
        raise InputError(f"The shapes of {shapes} differ.")
    encoding = Encoding.for_arrays(arrays[0].shape[1:], arrays[0].dtype)
    if not prod(encoding.shape):
        raise InputError(f"observations has the shape {arrays[0].shape}, with nothing in a row.")
    if names is not None:
        if encoding.is_image:
            raise InputError("observation_names apply to vectors, and these are images.")
        labels = Labels.checked("observation name", as_list(names), prod(encoding.shape))
        encoding = replace(encoding, names=tuple(map(str, labels)))
    if any(array.dtype.kind in "US" for array in arrays):
        return _categorical(encoding, arrays)
    return encoding, arrays


def _is_numeric_array(given: Any) -> bool:
    kind = None if np.ma.isMaskedArray(given) else getattr(given, "dtype", None)
    sliced_by_row = isinstance(given, np.ndarray) or hasattr(given, "chunks")
    return sliced_by_row and isinstance(kind, np.dtype) and kind.kind in "biuf" and given.ndim > 0


def _by_key(name: str, rows: Any, keys: list[Any]) -> dict[Any, list[Any]]:
    for row, entries in enumerate(rows):
        if not isinstance(entries, Mapping) or set(entries) != set(keys):
            raise InputError(f"{name}, row {row}: it needs just the keys {listing(keys)}.")
    return {key: [entries[key] for entries in rows] for key in keys}


def _joined(given: Mapping[str, Any], keys: list[Any]) -> tuple[Encoding, list[Any]]:
    """Observations of a Dict space, with the arrays under its keys laid side by side."""
    arrays, layouts = [], set()
    for name, mapping in given.items():
        if not keys or not isinstance(mapping, Mapping) or set(mapping) != set(keys):
            raise InputError(f"{name} must be a mapping with the keys {listing(keys) or 'set'}.")
        parts = [as_array(f"{name}[{key!r}]", mapping[key]) for key in keys]
        layouts.add(tuple((len(part), prod(part.shape[1:])) for part in parts))
        if len(layouts) > 1 or len({len(part) for part in parts}) > 1:
            shapes = ", ".join(f"{k!r} {part.shape}" for k, part in zip(keys, parts, strict=True))
            raise InputError(f"{name} has arrays whose shapes do not match: {shapes}.")
        if any(part.dtype.kind in "US" for part in parts):
            raise _text_error(name)
        alone = Encoding.for_arrays(parts[0].shape[1:], parts[0].dtype)
        is_image = len(parts) == 1 and alone.is_image
        flat = [part.reshape(len(part), prod(part.shape[1:])) for part in parts]
        arrays.append(parts[0] if is_image else np.hstack(flat))
    widths = {str(key): width for key, (_, width) in zip(keys, layouts.pop(), strict=True)}
    if is_image:
        return replace(alone, parts=widths), arrays
    names = tuple(widths) if set(widths.values()) == {1} else ()
    return Encoding(arrays[0].shape[1:], names, parts=widths), arrays


def _text_error(name: str) -> InputError:
    return InputError(f"{name} holds text beside other entries. Give read_log a data frame.")


def _categorical(encoding: Encoding, arrays: list[Any]) -> tuple[Encoding, list[Any]]:
    """Observations that are each one word."""
    if prod(encoding.shape) > 1:
        raise _text_error("observations")
    name = encoding.names[0] if encoding.names else "observation"
    labels, codes = np.unique(np.stack(arrays).astype(str), return_inverse=True)
    if "nan" in labels:
        row = int((codes == labels.searchsorted("nan")).argmax()) % len(arrays[0])
        raise not_finite(f"row {row}: the observation", np.nan)
    refuse_many_categories(len(labels), "observations")
    encoding = replace(encoding, names=(name,), categories={name: tuple(labels.tolist())})
    return encoding, list(codes)


def refuse_many_categories(count: int, place: str) -> None:
    if count > MOST_CATEGORIES:
        raise InputError(
            f"{place}: there are {count:,} different texts, and the most is {MOST_CATEGORIES:,}. "
            "Describe the observation by numbers, or read a log of discrete states by read_model."
        )


def checked_batch(
    encoding: Encoding, batch: Any, place: Callable[[int], str], what: str = "the observation"
) -> NDArray[Any]:
    """A compact batch of finite numbers. A category must already be its number."""
    given = np.asarray(batch)
    compact = replace(encoding, categories={}).compact(given)
    if compact.dtype.kind == "f" and not np.isfinite(compact).all():
        row = int(np.isfinite(compact).reshape(len(compact), -1).all(axis=1).argmin())
        entries = given[row].reshape(-1)
        entry = int((np.abs(entries) <= np.finfo(np.float32).max).argmin())
        name = _entry_name(encoding, entry)
        if np.isfinite(entries[entry]):
            raise InputError(f"{place(row)}: {what}{name} is {entries[entry]:g}, past 3e38.")
        raise not_finite(f"{place(row)}: {what}{name}", entries[entry])
    if not encoding.is_image and max(compact.max(), -compact.min()) >= EXACT_WHOLE:
        for entry, column in enumerate(given.reshape(compact.shape).T):
            if merged := _merged_labels(column):
                row = int((column == merged[0]).argmax())
                raise InputError(
                    f"{place(row)}: {what}{_entry_name(encoding, entry)} is {merged[0]}, which "
                    f"single precision cannot tell from {merged[1]}. Subtract a constant, number "
                    "such labels from 0, or give them as categories."
                )
    return compact


def _entry_name(encoding: Encoding, entry: int) -> str:
    return f" {encoding.names[entry]!r}" if encoding.names else f"'s entry {entry}"


def _merged_labels(column: NDArray[Any]) -> list[int]:
    """Two whole numbers that would be stored as one, in a column that repeats as labels do.

    In a column of measurements, such rounding does no harm.
    """
    distinct = np.unique(column)
    if 2 * len(distinct) > len(column) or (distinct % 1).any():
        return []
    same = np.flatnonzero(np.diff(distinct.astype(np.float32)) == 0)
    return [int(x) for x in distinct[same[0] :][:2]] if len(same) else []


def stored(
    steps: Steps, encoding: Encoding, observations: Any, next_observations: Any = None
) -> tuple[Observations, Integers, Integers]:
    """A store of the observations, and the numbers that each step leads from and to.

    A next observation is stored only if it is not the following row's observation.
    """
    count, ends = len(observations), steps.terminated | steps.truncated
    ends[-1] = True
    sources = [x for x in (observations, next_observations) if x is not None]
    in_place = encoding.is_image and all(map(lies_on_disk, sources))
    writer, origins, size = Writer(encoding), [], 0
    at, to = np.empty(count, np.int64), np.full(count, UNKNOWN, np.int64)

    def read(source: Any, first: int, last: int, what: str) -> NDArray[Any]:
        return checked_batch(encoding, source[first:last], lambda r: steps.place(first + r), what)

    def keep(batch: NDArray[Any], origin: Integers) -> Integers:
        nonlocal size
        if in_place:
            origins.append(origin)
        else:
            writer.add(batch)
        size += len(batch)
        return np.arange(size - len(batch), size)

    for part in chunks(count, encoding):
        rows = np.arange(part.start, part.stop)
        here = read(observations, part.start, min(part.stop + 1, count), "the observation")
        at[part] = keep(here[: len(rows)], rows)
        if next_observations is not None:
            after = read(next_observations, part.start, part.stop, "the next observation")
            own, shared = ends[part].copy(), len(here) - 1
            own[:shared] |= (after[:shared] != here[1:]).any(axis=tuple(range(1, here.ndim)))
            to[rows[own]] = keep(after[own], ~rows[own])
    np.copyto(to[:-1], at[1:], where=(to == UNKNOWN)[:-1] & ~ends[:-1])
    if in_place:
        return InPlace(encoding, observations, next_observations, np.concatenate(origins)), at, to
    return writer.finish(), at, to
