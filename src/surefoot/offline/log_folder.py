"""A log as a folder of `.npy` files, whose observations are mapped and not loaded."""

import json
import os
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.core.labels import Labels
from surefoot.errors import InputError
from surefoot.offline.frames import InPlace, Stacks, Writer, chunks
from surefoot.offline.log import Log
from surefoot.offline.log_encoding import Encoding
from surefoot.storage import (
    FORMAT_VERSION,
    OutputFiles,
    check_version,
    finish_save,
    write_array,
)

LOG_FILE = "log.json"
_FLAGS = dict.fromkeys(("terminated", "truncated", "from_start"), "bool")
_COLUMNS = dict.fromkeys(("at", "to", "actions"), "int64") | _FLAGS
_COMMON_FILES = (LOG_FILE, "signals.npy", *(f"{name}.npy" for name in _COLUMNS))


def is_saved_log(folder: Path) -> bool:
    finish_save(folder)
    return os.path.isfile(folder / LOG_FILE)


def _list_file_names(log: Log) -> list[str]:
    stores = ["observations.npy"] if log.encoding.pixels is None else ["frames.npy", "members.npy"]
    return [*_COMMON_FILES, *stores]


def _infer_log_files(directory: Path) -> list[str]:
    try:
        return _list_file_names(open_saved_log(directory))
    except InputError:
        return []


def _get_log_files(directory: Path) -> OutputFiles:
    return OutputFiles(directory, "log", _infer_log_files)


def check_target(path: Any, overwrite: bool) -> Path:
    """The folder to save to, if saving there would lose nothing unasked."""
    folder = Path(path)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a log is saved as a folder.")
    if is_saved_log(folder):
        if not overwrite:
            raise InputError(f"{folder} already holds a log. Pass overwrite=True to replace it.")
    elif folder.is_dir() and any(not own.name.startswith(".") for own in folder.iterdir()):
        raise InputError(f"{folder} holds other files. Save the log to a folder of its own.")
    _get_log_files(folder).check_writes(
        [*_COMMON_FILES, "observations.npy", "frames.npy", "members.npy"]
    )
    return folder


def save_log(log: Log, path: Any, *, overwrite: bool = False) -> None:
    """See `Log.save`."""
    with _get_log_files(check_target(path, overwrite)).replace_all(last=LOG_FILE) as draft:
        store = log.store
        if isinstance(store, InPlace):
            writer = Writer(log.encoding, draft.parent)
            for part in chunks(len(store), log.encoding):
                writer.add(store[part])
            store = writer.finish()
        arrays = {name: getattr(log, name) for name in _COLUMNS}
        arrays["signals"] = np.stack(list(log.signals.values()))
        arrays |= vars(store) if isinstance(store, Stacks) else {"observations": store}
        for name, array in arrays.items():
            write_array(draft / f"{name}.npy", array)
        about = {
            "format": FORMAT_VERSION,
            "fingerprint": log.fingerprint,
            "encoding": log.encoding.to_json(),
            "actions": list(log.action_labels),
            "signals": list(log.signals),
            "readings": dict(log.readings),
            # As text, since JSON has no number for an open end.
            "ranges": {name: list(map(repr, ends)) for name, ends in log.ranges.items()},
            "notes": log.notes,
        }
        (draft / LOG_FILE).write_text(json.dumps(about, indent=1), encoding="utf-8")


def open_saved_log(folder: Path) -> Log:
    """The log that `save_log` wrote."""
    try:
        about = json.loads((folder / LOG_FILE).read_text(encoding="utf-8"))
        version = about["format"]
        if version == FORMAT_VERSION:
            log = _restored(folder, about)
            intact = log.fingerprint == about["fingerprint"]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, EOFError) as error:
        raise InputError(f"The log in {folder} is damaged: {error}.") from error
    check_version(version, folder / LOG_FILE)
    if not intact:
        raise InputError(
            f"The log in {folder} is damaged: its files are not those that were saved."
        )
    return log


def _restored(folder: Path, about: dict[str, Any]) -> Log:
    def mapped(name: str, dtype: str) -> Any:
        """Mapping checks the size that a file claims before any memory is taken."""
        try:
            array = np.lib.format.open_memmap(folder / f"{name}.npy", "r")
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{name}.npy is cut short, or is no array") from error
        # The fingerprint covers an array's bytes, and not how they are read.
        if array.dtype != dtype:
            raise ValueError(f"{name}.npy has the type {array.dtype}")
        return array

    encoding = Encoding.from_json(about["encoding"])
    if encoding.pixels is None:
        store, shape = mapped("observations", "float32"), [prod(encoding.shape)]
    else:
        store = Stacks(mapped("frames", encoding.pixels), np.array(mapped("members", "uint32")))
        shape = list(encoding.encoded_shape)
    if list(store[:1].shape[1:]) != shape:
        raise ValueError(f"its observations have the shape {store[:1].shape[1:]}")
    columns: dict[str, Any] = {
        name: np.array(mapped(name, dtype)) for name, dtype in _COLUMNS.items()
    }
    return Log(
        store=store,
        encoding=encoding,
        action_labels=Labels("action", about["actions"]),
        signals=dict(zip(about["signals"], np.array(mapped("signals", "float64")), strict=True)),
        readings=about["readings"],
        ranges={name: (float(low), float(high)) for name, (low, high) in about["ranges"].items()},
        notes=tuple(about["notes"]),
        source=str(folder),
        **columns,
    )
