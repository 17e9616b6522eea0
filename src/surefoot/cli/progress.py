"""Standard error: warnings, and signs of life during long work."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

LIVE_AFTER, LIVE_EVERY = 1.0, 0.2
PLAIN_AFTER, PLAIN_EVERY = 2.0, 10.0
_LONGEST_MESSAGE = 2000


class _Stream:
    """Standard error, whose last line may be a live one that the next write replaces."""

    def __init__(self) -> None:
        self._lock, self._live_width = threading.Lock(), 0

    def write(self, text: str, live: bool = False) -> None:
        # Nobody may be listening, and that is no reason to lose the work.
        with self._lock, suppress(OSError):
            erase = f"\r{' ' * self._live_width}\r" if self._live_width else ""
            self._live_width = len(text) if live else 0
            if sys.stderr is not None:
                sys.stderr.write(erase + text + ("" if live else "\n"))
                sys.stderr.flush()


_stream = _Stream()


def _printable(text: str, most: int) -> str:
    from surefoot.report.display import label

    return label(text, most)


def tell(message: str) -> None:
    """One line on standard error."""
    _stream.write(_printable(message, _LONGEST_MESSAGE))


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


@contextmanager
def warnings_told() -> Iterator[None]:
    """Send the library's warnings to standard error, clear of any live line."""
    logger, handler = logging.getLogger("surefoot"), _Teller(logging.WARNING)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _terminal_width() -> int | None:
    try:
        return os.get_terminal_size(sys.stderr.fileno()).columns or 80
    except AttributeError, OSError, ValueError:
        return None


@contextmanager
def activity(name: str) -> Iterator[Callable[[str], None]]:
    """Say what is going on if the block takes long. It gives a function that adds a detail.

    A thread does the talking, so a long read or a single long round is covered too.
    """
    began, done, details = time.perf_counter(), threading.Event(), [""]
    live = _terminal_width() is not None

    def talk() -> None:
        pause = LIVE_AFTER if live else PLAIN_AFTER
        while not done.wait(pause):
            line = f"{name} ({time.perf_counter() - began:.0f} s){details[0]}"
            width = max(_terminal_width() or _LONGEST_MESSAGE, 10) - 1
            _stream.write(_printable(line, width), live)
            pause = LIVE_EVERY if live else PLAIN_EVERY

    def detail(text: str) -> None:
        details[0] = f": {text}"

    talker = threading.Thread(target=talk, daemon=True)
    talker.start()
    try:
        yield detail
    finally:
        done.set()
        talker.join()
        _stream.write("", live=True)
