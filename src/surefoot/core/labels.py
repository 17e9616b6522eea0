"""The user's names for states and actions."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from surefoot.errors import InputError, unknown

_WHOLE = (int, np.integer)


def is_many(given: object) -> bool:
    """Whether this is a collection, and not one label or text."""
    return (
        isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) > 0
    )


def as_list(given: Any) -> list[Any]:
    """A collection, or one item, as a list."""
    return list(given) if is_many(given) else [given]


class Labels(Sequence[Any]):
    """Distinct labels in a fixed order. A label is also found by its text, so `3` finds `"3"`."""

    def __init__(self, kind: str, labels: Sequence[Hashable]) -> None:
        """`kind` is the word for one label in messages. The labels are trusted to be distinct."""
        self.kind = kind
        self._labels = labels

    @classmethod
    def checked(cls, kind: str, labels: Iterable[Hashable] | None, size: int) -> Labels:
        """The user's labels for `size` things, or their numbers from 0."""
        if labels is None:
            return cls(kind, range(size))
        given = cls(kind, [x.item() if isinstance(x, np.generic) else x for x in labels])
        if len(given) != size:
            raise InputError(f"{kind}s: there are {size} {kind}s but {len(given)} labels.")
        if len(given._positions) != size:
            twice = next(x for i, x in enumerate(given) if given.find(x) != i)
            raise InputError(f"{kind}s: the label {twice!r} appears twice.")
        return given

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {str(label): position for position, label in enumerate(self._labels)}

    def find(self, label: object) -> int | None:
        """The position of a label, or None."""
        if isinstance(self._labels, range) and isinstance(label, _WHOLE):
            return self._labels.index(number) if (number := int(label)) in self._labels else None
        return self._positions.get(str(label))

    def position(self, label: object, place: str = "") -> int:
        """The position of a label, or an error that begins with `place`."""
        found = self.find(label)
        if found is None:
            raise unknown(self.kind, label, self._labels, place)
        return found

    @overload
    def __getitem__(self, index: int) -> Any: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Any]: ...
    def __getitem__(self, index: int | slice) -> Any:
        return self._labels[index]

    def __len__(self) -> int:
        return len(self._labels)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._labels)

    def __contains__(self, label: object) -> bool:
        return self.find(label) is not None

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Sequence) and list(self) == list(other))

    def __hash__(self) -> int:
        return len(self)

    def __repr__(self) -> str:
        shown = ", ".join(repr(label) for label in self._labels[:8])
        return f"[{shown}{', ...' if len(self) > 8 else ''}]"
