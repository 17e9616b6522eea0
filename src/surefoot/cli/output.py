"""Standard output, saved files and exit codes."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefoot.cli.progress import activity, tell
from surefoot.errors import InputError
from surefoot.storage import check_output_file

if TYPE_CHECKING:
    from rich.console import RenderableType

    from surefoot.api.solution import Solution
    from surefoot.api.stress import StressTest
    from surefoot.core.problem import Problem
    from surefoot.core.results import Result

HOLDS, BAD_INPUT, NOT_HELD, UNVERIFIED = 0, 2, 3, 4
INTERRUPTED = "interrupted"


def exit_code(result: Result) -> int:
    return HOLDS if result.holds else UNVERIFIED if result.status == "unverified" else NOT_HELD


def print_text(text: str) -> None:
    """Print, and carry on if the reader has gone: there may be a run to save."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # Otherwise Python would try the same write again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"Cannot write the output: {error.strerror}.") from error


def print_json(data: Mapping[str, Any]) -> None:
    from surefoot.formats.records import to_json

    print_text(json.dumps(to_json(data), indent=2, allow_nan=False))


def print_view(view: RenderableType) -> None:
    from rich.console import Console

    from surefoot.report.terminal import TEXT_WIDTH, as_text

    on_screen = sys.stdout is not None and sys.stdout.isatty()
    print_text(as_text(view, Console(width=None if on_screen else TEXT_WIDTH)))


def print_result(result: Result, as_json: bool, **more: Any) -> None:
    """`more` adds keys to the JSON."""
    if as_json:
        print_json(result.to_dict() | more)
    else:
        from surefoot.report.terminal import result_view

        print_view(result_view(result))


def print_stress(test: StressTest, as_json: bool) -> int:
    """Print a stress test, and give its exit code."""
    if as_json:
        print_json(test.to_dict())
    else:
        from surefoot.report.stress import stress_view

        print_view(stress_view(test))
    return {"holds": HOLDS, "broken": NOT_HELD, "unclear": UNVERIFIED}[test.standing]


@contextmanager
def attribute_errors(option: str) -> Iterator[None]:
    """Prefix the `InputError`s of the block with the option that caused them."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def check_run_folder(
    folder: Path | None, overwrite: bool, tabular: bool | None, problem: Problem | None = None
) -> None:
    """Refuse before the work what saving would refuse after it. See `check_free`."""
    if folder is not None:
        from surefoot.formats.run_files import check_free

        with attribute_errors("--out"):
            check_free(folder, overwrite, tabular, problem)


def check_new_file(option: str, path: Path | None, overwrite: bool) -> None:
    if path is not None:
        with attribute_errors(option):
            check_output_file(path, overwrite)


def check_new_table(option: str, path: Path, overwrite: bool) -> None:
    from surefoot.formats.output import check_table_suffix

    with attribute_errors(option):
        check_output_file(path, overwrite)
        check_table_suffix(path)


def saving(path: Path | str, write: Callable[[], object]) -> None:
    with activity(f"Saving {path}"):
        write()
    tell(f"Saved {path}.")


def save_run(solution: Solution, folder: Path | None, overwrite: bool) -> None:
    """Ctrl-C may mean "that is enough" or "that was a mistake", so it costs neither run."""
    if folder is None:
        return
    from surefoot.formats.run import holds_a_finished_run

    if solution.stopped == INTERRUPTED and overwrite and holds_a_finished_run(folder):
        tell(f"Interrupted, so the earlier run in {folder} is kept.")
        folder /= INTERRUPTED
    saving(folder, partial(solution.save, folder, overwrite=overwrite))
