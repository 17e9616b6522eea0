"""The files of a run directory, and whether a run may be saved there."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from surefoot.core.problem import Problem
from surefoot.errors import InputError
from surefoot.formats.files import reading
from surefoot.formats.manifest import opened_manifest
from surefoot.storage import OutputFiles

RUN_FILE, REPORT_FILE = "run.json", "report.html"
POLICY_FILE, LABELS_FILE, RADII_FILE = "policy.csv", "labels.json", "radii.npy"
FITTED_FILE = "policy.safetensors"
DATA_FILES = (POLICY_FILE, LABELS_FILE, RADII_FILE, FITTED_FILE)


def compute_checksum(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_generated_report(path: Path) -> bool:
    """Whether an HTML file has the root element of Surefoot's reports."""
    return os.path.isfile(path) and b'<main class="surefoot">' in path.read_bytes()


def _infer_run_files(directory: Path) -> Iterator[str]:
    try:
        with opened_manifest(directory / RUN_FILE) as run:
            checksums = run.get("sha256", {})
    except InputError:
        return
    yield RUN_FILE
    for name in DATA_FILES:
        with suppress(InputError):
            if name in checksums and compute_checksum(directory / name) == checksums[name]:
                yield name
    if is_generated_report(directory / REPORT_FILE):
        yield REPORT_FILE


def get_run_files(directory: str | os.PathLike[str]) -> OutputFiles:
    return OutputFiles(directory, "run", _infer_run_files)


def check_free(
    directory: str | os.PathLike[str],
    overwrite: bool,
    tabular: bool | None = True,
    problem: Problem | None = None,
) -> None:
    """Raise the error that saving a run of `problem` would raise.

    `tabular` is the kind of its policy, or None if that is not yet known.
    """
    names = [RUN_FILE, REPORT_FILE]
    if tabular is not None:
        names += [POLICY_FILE, LABELS_FILE] if tabular else [FITTED_FILE]
    if problem is not None and np.ndim(getattr(problem.uncertainty, "radius", 0)):
        names.append(RADII_FILE)
    if get_run_files(directory).check_writes(names) and not overwrite:
        raise InputError(
            f"{directory} already holds a run. Choose another output directory, or ask to "
            "overwrite it."
        )
