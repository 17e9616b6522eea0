"""Arrays in `.npy` and safetensors files, and the format version."""

import json
import os
import zlib
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from surefoot.errors import InputError
from surefoot.storage.atomic import atomic_file

FORMAT_VERSION = 1
"""Of everything that Surefoot saves."""

_HEADER_PREFIX_SIZE = 4096


def check_version(version: object, place: object) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"{place} has format version {version!r:.20}, and this Surefoot reads version "
            f"{FORMAT_VERSION}. Upgrade Surefoot to load it."
        )


def write_array(path: Path, array: Any) -> None:
    """Write a `.npy` file within a draft."""
    import numpy as np

    with path.open("wb") as file:
        # Given a real file, NumPy writes past Python, and then hides why a write failed.
        writer: Any = SimpleNamespace(write=file.write)
        np.save(writer, array, allow_pickle=False)


def _checksum(about: str, arrays: Mapping[str, Any]) -> str:
    total = zlib.crc32(about.encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(array, total)
    return f"{total:08x}"


def write_tensors(path: Path, meta: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write NumPy arrays, and plain data about them, as one safetensors file.

    An existing file is replaced only if this function wrote it, with the same keys in `meta`.
    """
    import numpy as np
    from safetensors.numpy import save

    if os.path.lexists(path) and read_tensor_metadata(path).keys() != meta.keys():
        raise InputError(f"{path} exists and has contents of another kind. Choose another name.")

    # The library copies an array's memory as it lies, whatever its strides.
    packed = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    about = json.dumps(meta)
    header = {"format_version": str(FORMAT_VERSION), "crc32": _checksum(about, packed)}
    with atomic_file(path) as draft:
        draft.write_bytes(save(packed, header | {"surefoot": about}))


def read_tensors(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """What `write_tensors` was given."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            header, names = file.metadata() or {}, file.keys()
            version = int(header.get("format_version", FORMAT_VERSION))
            check_version(version, path)
            about, arrays = header["surefoot"], {name: file.get_tensor(name) for name in names}
        if header.get("crc32") != _checksum(about, arrays):
            raise ValueError("its checksum differs")
        return json.loads(about), arrays
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except KeyError as error:
        raise InputError(f"{path} was not saved by Surefoot.") from error
    except (SafetensorError, TypeError, ValueError) as error:
        raise InputError(f"{path} is cut short or damaged: {error}.") from error


def read_tensor_metadata(path: Path) -> dict[str, Any]:
    """The `meta` of an intact file from `write_tensors`. Empty for any other path."""
    try:
        return read_tensors(path)[0]
    except InputError:
        return {}


def is_corrupt_tensor_file(path: Path) -> bool:
    """Whether a file has the header that `write_tensors` writes, and is truncated or corrupt."""
    if path.suffix != ".safetensors":
        return False
    with path.open("rb") as file:
        has_signature = b'"surefoot":"{' in file.read(_HEADER_PREFIX_SIZE)
    return has_signature and not read_tensor_metadata(path)
