"""The JSON file at the head of a saved folder, with its format version and its own checksum."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surefoot.errors import InputError
from surefoot.formats.files import reading
from surefoot.formats.records import from_json
from surefoot.storage import FORMAT_VERSION, check_version


def write_json(path: Path, data: Any, indent: int | None) -> None:
    path.write_text(json.dumps(data, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> dict[str, Any]:
    with reading(path):
        try:
            data = json.loads(path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is cut short or damaged: {error}.") from error
    return dict(from_json(dict, data, str(path)))


def _checksum(contents: dict[str, Any]) -> str:
    """Of the data and not of its layout, so that other line ends or indents do no harm."""
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def write_manifest(path: Path, contents: dict[str, Any], indent: int) -> None:
    contents = {"format_version": FORMAT_VERSION} | contents
    write_json(path, contents | {"checksum": _checksum(contents)}, indent)


@contextmanager
def opened_manifest(path: Path) -> Iterator[dict[str, Any]]:
    """Give the contents. The checksum is judged last, since a field's own error says more."""
    contents = read_json(path)
    version = from_json(int, contents.get("format_version"), f"{path}: format_version")
    check_version(version, path)
    intact = contents.pop("checksum", None) == _checksum(contents)
    yield contents
    if not intact:
        raise InputError(
            f"{path} was changed after it was saved, so its numbers cannot be trusted."
        )
