"""From the columns that any source has to a `Log`: actions, signals and episodes."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Flags, Floats, Integers
from surefoot.core.labels import Labels, as_list
from surefoot.errors import InputError, listing, unknown
from surefoot.offline.frames import Observations, chunks
from surefoot.offline.log import Log
from surefoot.offline.log_encoding import Encoding

MOST_ACTIONS = 1_000
UNKNOWN = -1
"""In `to`: the source does not say what was observed next."""


@dataclass
class Steps:
    """One entry for each step, in time order. The log takes these arrays over."""

    source: str
    place: Callable[[int], str]
    actions: NDArray[Any]
    """Labels, as the user wrote them."""
    signals: Mapping[str, Floats]
    terminated: Flags
    truncated: Flags
    starts: Flags | None = None
    """The rows that are true start states. By default, the first of each episode."""
    action_labels: Any = None
    notes: list[str] = field(default_factory=list)
    signal_errors: Mapping[str, str] = field(default_factory=dict)

    def note(self, rows: Flags, text: str, *, warn: bool = False) -> None:
        """Record what holds for some rows, if it holds for any."""
        if rows.any():
            count, first = int(rows.sum()), self.place(int(rows.argmax()))
            where = f"1 row ({first})" if count == 1 else f"{count:,} rows (the first is {first})"
            self.remark(f"{text}: {where}.", warn=warn)

    def remark(self, text: str, *, warn: bool = False) -> None:
        self.notes.append(text)
        if warn:
            logging.getLogger("surefoot").warning("%s", text)

    def close(self, last: Flags) -> None:
        """Make each of these rows the last of an episode."""
        unflagged = last & ~self.terminated & ~self.truncated
        self.note(unflagged, "An episode that stops with no flag is taken as truncated")
        self.truncated = self.truncated | unflagged

    def to_log(self, store: Observations, encoding: Encoding, at: Integers, to: Integers) -> Log:
        """The log in which step `i` leads from observation `at[i]` to observation `to[i]`."""
        labels, actions = self._numbered_actions()
        self._check_signals()
        self._settle_ends()
        ends = self.terminated | self.truncated
        starts = self._start_flags(np.roll(ends, 1))
        self.note(
            ~ends & (to != np.roll(at, -1)),
            "A next observation that differs from the following row's observation is kept as given",
        )
        np.copyto(to, at, where=self.terminated & (to == UNKNOWN))
        kept = self._rows_with_a_successor(to)
        terminated, truncated = self.terminated[kept], self.truncated[kept]
        from_start = starts[kept][np.roll(terminated | truncated, 1)]
        if not from_start.any():
            raise InputError(f"{self.source}: no episode begins at a start state. Flag some.")
        return Log(
            store,
            replace(encoding, whole=_is_whole(store, encoding)),
            at[kept],
            to[kept],
            actions[kept],
            labels,
            {name: amounts[kept] for name, amounts in self.signals.items()},
            terminated,
            truncated,
            from_start,
            notes=tuple(self.notes),
            source=self.source,
            signal_errors=self.signal_errors,
        )

    def _check_signals(self) -> None:
        if not self.signals:
            raise InputError(f"{self.source} has no signal. It needs one, such as a reward.")
        for name, amounts in self.signals.items():
            if not (finite := np.isfinite(amounts)).all():
                row = int(finite.argmin())
                raise not_finite(f"{self.place(row)}: the signal {name!r}", amounts[row])

    def _settle_ends(self) -> None:
        if not (self.terminated.any() or self.truncated.any()):
            raise InputError(
                f"{self.source} has no episode boundary: no row is terminated or truncated. Flag "
                "each episode's last row. If the log is one unbroken run, flag its last row as "
                "truncated."
            )
        self.note(
            self.terminated & self.truncated,
            "A row that is both terminated and truncated is taken as terminated",
        )
        self.truncated = self.truncated & ~self.terminated
        last = np.zeros_like(self.terminated)
        last[-1] = True
        self.close(last)

    def _start_flags(self, first: Flags) -> Flags:
        if self.starts is None:
            return first
        if (inside := self.starts & ~first).any():
            raise InputError(
                f"{self.place(int(inside.argmax()))} is flagged as a start, but the row before it "
                "is neither terminated nor truncated."
            )
        self.note(first & ~self.starts, "An episode's first row is not counted as a start state")
        return self.starts

    def _rows_with_a_successor(self, to: Integers) -> Flags | slice:
        lost: Flags = to == UNKNOWN
        if not lost.any():
            return slice(None)
        if lost.all():
            raise InputError(f"{self.source}: no row has a next observation, or is terminated.")
        self.note(
            lost,
            "A truncated row with no next observation serves only as the next observation of the "
            "row before, and its action and signals are left out",
            warn=True,
        )
        self.truncated = self.truncated | (np.roll(lost, -1) & ~self.terminated)
        return ~lost

    def _numbered_actions(self) -> tuple[Labels, Integers]:
        """The labels of the actions, and each step's position among them."""
        actions = self.actions
        if actions.dtype.kind == "f":
            if not (finite := np.isfinite(actions)).all():
                row = int(finite.argmin())
                raise not_finite(f"{self.place(row)}: the action", actions[row])
            whole = (actions == np.rint(actions)) & (np.abs(actions) < 2.0**53)
            if whole.all():
                actions = actions.astype(np.int64)
            elif self.action_labels is None:
                row = int(whole.argmin())
                raise continuous(f"{self.place(row)}: the action {actions[row]:g} is not whole")
        # Sorting a million Python strings is slow, and there are few distinct ones.
        seen = np.unique(
            np.array(list(set(actions)), object) if actions.dtype == object else actions
        )
        if len(seen) > MOST_ACTIONS:
            raise continuous(f"{self.source} has {len(seen):,} distinct actions")
        if actions.dtype == object:
            rank = {label: position for position, label in enumerate(seen.tolist())}
            ranks = np.fromiter(map(rank.__getitem__, actions), np.int64, len(actions))
        else:
            ranks = np.searchsorted(seen, actions)
        labels = self._labels(seen)
        positions = [_find(labels, label) for label in seen]
        if set(positions) == {None} and seen.dtype.kind in "iu":
            positions = [x if 0 <= x < len(labels) else None for x in seen.tolist()]
        if None in positions:
            stranger = positions.index(None)
            labels.position(seen.tolist()[stranger], self.place(int((ranks == stranger).argmax())))
        numbers = np.array(positions, np.int64)
        return labels, np.take(numbers, ranks, out=ranks, mode="clip")

    def _labels(self, seen: NDArray[Any]) -> Labels:
        given = self.action_labels
        if given is None:
            # Numbers such as 0, 50 and 100 are names, and do not count a hundred actions.
            counts = seen.dtype.kind in "iu" and seen[0] >= 0 and seen[-1] <= 2 * len(seen) + 2
            return Labels("action", range(int(seen[-1]) + 1) if counts else seen.tolist())
        given = range(given) if isinstance(given, int | np.integer) else given
        given = given if isinstance(given, range) else as_list(given)
        if len(given) > MOST_ACTIONS:
            raise continuous(f"action_labels names {len(given):,} actions")
        labels = Labels.checked("action", given, len(given))
        if odd := [x for x in labels if not isinstance(x, str | int | float)]:
            raise InputError(f"action_labels: a label is a number or text, not {listing(odd, 1)}.")
        return labels


def chosen_signals(
    steps: Steps, main: Mapping[str, Any], infos: Mapping[str, Any], wanted: list[str] | None
) -> dict[str, Any]:
    """The signals that were asked for, or else the main ones and each info that is finite."""
    known = {**main, **{name: info for name, info in infos.items() if name not in main}}
    if wanted is not None:
        for name in wanted:
            if name not in known:
                raise unknown("signal", name, known, steps.source)
        return {name: known[name] for name in wanted}
    needed = {*main, "cost"}
    if odd := [name for name in known if name not in needed and not np.isfinite(known[name]).all()]:
        steps.remark(
            f"These infos lack a finite number at some step, and are left out: {listing(odd)}."
        )
    return {name: amounts for name, amounts in known.items() if name not in odd}


def _find(labels: Labels, label: Any) -> int | None:
    """By text, so that a single-precision 0.1 finds 0.1, or else by value, so that 1.0 finds 1."""
    found = labels.find(label)
    equal = (position for position, own in enumerate(labels) if own == label)
    return next(equal, None) if found is None else found


def _is_whole(store: Observations, encoding: Encoding) -> bool:
    parts = (store[part] for part in chunks(len(store), encoding))
    return not encoding.is_image and all((part == np.rint(part)).all() for part in parts)


def not_finite(what: str, value: float) -> InputError:
    return InputError(
        f"{what} is {'NaN' if np.isnan(value) else f'{value:g}'}, and must be a finite number."
    )


def continuous(cause: str) -> InputError:
    return InputError(
        f"{cause}. Learning from a log needs discrete actions: one whole number or name a step, of "
        f"at most {MOST_ACTIONS:,}. Round continuous actions to a few levels, and list any levels "
        "that are fractions in action_labels; or use train with a simulator."
    )
