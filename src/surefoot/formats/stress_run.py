"""A stress test's folder: `stress.json`, its two tables and its report."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

from surefoot.errors import InputError
from surefoot.formats.manifest import opened_manifest, write_manifest
from surefoot.formats.records import record_from_json, to_json
from surefoot.formats.run_files import is_generated_report
from surefoot.shifts.results import StressResult
from surefoot.storage import OutputFiles, finish_save, protect_inputs

RESULTS, REPORT = "stress.json", "stress.html"
_TABLES = ("levels", "ranges")


def _render_tables(result: StressResult) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each CSV file."""
    from surefoot.formats.output import write_frame
    from surefoot.formats.stress_tables import stress_frame

    for table in _TABLES:
        buffer = io.BytesIO()
        write_frame(stress_frame(result, table), buffer, ".csv")
        yield f"{table}.csv", buffer.getvalue()


def _infer_stress_files(directory: Path) -> Iterator[str]:
    try:
        result = _read_result(directory / RESULTS)
    except InputError:
        return
    yield RESULTS
    for name, contents in _render_tables(result):
        if os.path.isfile(directory / name) and (directory / name).read_bytes() == contents:
            yield name
    if is_generated_report(directory / REPORT):
        yield REPORT


def get_stress_files(directory: str | os.PathLike[str]) -> OutputFiles:
    return OutputFiles(directory, "stress", _infer_stress_files)


def check_stress_folder(folder: str | os.PathLike[str], overwrite: bool) -> None:
    """No name is a run's, so a policy's own run folder will do."""
    names = (RESULTS, REPORT, *(f"{table}.csv" for table in _TABLES))
    get_stress_files(folder).check_writes(names, overwrite)


def save_stress(
    folder: str | os.PathLike[str], result: StressResult, report_html: str, overwrite: bool
) -> None:
    """Write the folder, whole or not at all."""
    check_stress_folder(folder, overwrite)
    with get_stress_files(folder).replace_all(last=RESULTS) as draft:
        for name, contents in _render_tables(result):
            (draft / name).write_bytes(contents)
        (draft / REPORT).write_text(report_html, encoding="utf-8")
        write_manifest(draft / RESULTS, to_json(result), indent=1)


def read_stress(folder: str | os.PathLike[str]) -> StressResult:
    """Given the folder or its `stress.json`."""
    path = Path(folder) / RESULTS if os.path.isdir(folder) else Path(folder)
    finish_save(path.parent)
    if not os.path.isfile(path):
        raise InputError(f"{folder} holds no stress test: there is no {path}.")
    protect_inputs(path)
    return _read_result(path)


def _read_result(path: Path) -> StressResult:
    with opened_manifest(path) as saved:
        return record_from_json(StressResult, saved, str(path))
