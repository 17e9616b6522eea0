"""Errors that are meant for users: each names the place and the cause."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice

_MAX_COMPARED_NAMES = 2000
_WITHOUT_3_15_BUILD = ("h5py", "ray")


class InputError(ValueError):
    """The input is wrong. The command line prints the message and exits with code 2."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the import of an optional library: if it is absent, say which extra brings it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if error.name in _WITHOUT_3_15_BUILD and sys.version_info >= (3, 15):
            raise InputError(
                f"This needs {error.name}, which had no build for Python 3.15 at this release. "
                f"Install it with pip if it has one, or use Python 3.14 and the extra {extra!r}."
            ) from error
        raise InputError(
            f"This needs {error.name}, which comes with Surefoot's extra {extra!r}. Install it "
            f'from a clone with: pip install ".[{extra}]"'
        ) from error


def listing(names: Iterable[object], most: int = 8) -> str:
    """Quote the first few names, for a message."""
    head = [repr(name) for name in islice(names, most + 1)]
    return ", ".join(head[:most]) + (", ..." if len(head) > most else "")


def suggest_nearest_name(name: object, known: Iterable[object]) -> str:
    """Return a sentence that suggests the known name nearest to `name`, or the empty string."""
    folded = {str(other).casefold(): other for other in islice(known, _MAX_COMPARED_NAMES)}
    nearest = get_close_matches(str(name).casefold(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""


def unknown(kind: str, name: object, known: Iterable[object], place: str = "") -> InputError:
    """The error for a name that is not among the known ones, suggesting the nearest."""
    sample = list(islice(known, _MAX_COMPARED_NAMES))
    hint = suggest_nearest_name(name, sample)
    prefix = f"{place}: " if place else ""
    return InputError(
        f"{prefix}unknown {kind} {name!r}.{hint} Known: {listing(sample, 12) or 'none'}."
    )
