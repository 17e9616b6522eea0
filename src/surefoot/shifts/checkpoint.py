"""Finished cells on disk. Each is filed under a digest of all that it depends on."""

import json
import os
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.errors import InputError

FILE = "cells.sqlite"


class Checkpoint:
    """Results as JSON in one SQLite file, which a kill at any moment leaves whole."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path

    def find(self, keys: list[str]) -> dict[int, Any]:
        """The results that are there and undamaged, by their key's position."""
        query = "select cast(result as blob) from cells where key = ?"
        with _explained(self._path):
            rows = [self._database.execute(query, (key,)).fetchone() for key in keys]
        found = {}
        for at, row in enumerate(rows):
            text, _, checksum = (row[0] if row else b"").partition(b"\n")
            if text and checksum == b"%d" % zlib.crc32(text):
                found[at] = json.loads(text)
        return found

    def keep(self, key: str, result: Any) -> Any:
        """Store a result, and give it back as `find` will."""
        text = json.dumps(result, default=_plain)
        checked = f"{text}\n{zlib.crc32(text.encode())}"
        with _explained(self._path):
            self._database.execute("replace into cells values (?, ?)", (key, checked))
        return json.loads(text)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise InputError(
        f"checkpoint: a result holds a {type(value).__name__}. Only numbers, text, lists and "
        "dictionaries can be kept; save anything else to a file, and return its name."
    )


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
        cause = "another sweep is using it" if busy else getattr(error, "strerror", None) or error
        raise InputError(f"checkpoint: cannot use {path}: {cause}.") from error


@contextmanager
def opened(folder: str | os.PathLike[str]) -> Iterator[Checkpoint]:
    path = Path(folder) / FILE
    with _explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(path, timeout=1, isolation_level=None)
    with closing(database):
        with _explained(path):
            tables = database.execute("select name from sqlite_master where type = 'table'")
            if tables.fetchall() not in ([], [("cells",)]):
                raise InputError(
                    f"checkpoint: {path} is a database that Surefoot did not write. Move it, or "
                    "choose another directory."
                )
            # A cell costs one append, with no wait for the disk.
            database.executescript(
                "pragma locking_mode = exclusive; pragma journal_mode = wal;"
                "pragma synchronous = normal;"
                "create table if not exists cells (key text primary key, result text not null);"
            )
        yield Checkpoint(database, path)
