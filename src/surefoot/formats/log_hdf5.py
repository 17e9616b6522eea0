"""Opening HDF5 files, and checks on the arrays of a dataset."""

from pathlib import Path
from typing import Any

from surefoot.errors import InputError, needing

MOST_EXPANSION, _HARMLESS_BYTES = 2000, 1 << 26
"""Deflate packs at most 1,032 bytes into one, so an array past this was mostly never written."""


def open_hdf5(path: Path) -> Any:
    with needing("learn"):
        import h5py
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an HDF5 file.")
    return h5py.File(path, "r")


def backed(node: Any) -> Any:
    """An HDF5 array, unless it claims far more than its file holds. Anything else, as it is."""
    if hasattr(node, "is_virtual") and node.nbytes > _HARMLESS_BYTES:
        held = node.file.id.get_filesize()
        if node.nbytes > MOST_EXPANSION * held and not (node.is_virtual or node.external):
            raise InputError(
                f"{node.file.filename}: {node.name} claims the shape {node.shape}, which a file "
                f"of {held:,} bytes cannot hold. It may have been made and never filled."
            )
    return node


def is_amounts(info: Any, *lengths: int) -> bool:
    """Whether an entry of `infos` is an array with one number for each step."""
    shapes = [shape for length in lengths for shape in ((length,), (length, 1))]
    return getattr(info, "shape", None) in shapes and info.dtype.kind in "biuf"
