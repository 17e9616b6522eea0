"""`surefoot report`."""

import os
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from surefoot.cli import output
from surefoot.cli.files import is_stress_test, read_run
from surefoot.cli.options import AsJson, Overwrite, argument, of_output
from surefoot.storage import check_not_input, open_output_file

if TYPE_CHECKING:
    from surefoot.api.solution import Solution


def report(
    *,
    folder: Annotated[str, argument("RUN", "The folder of a run or a stress test.")],
    out: Annotated[
        Path | None, of_output("--out", "FILE", "Write the page here, not into the run folder.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> int:
    """Show a saved run, and write its report again."""
    from surefoot.formats.run_files import REPORT_FILE, get_run_files

    output.check_new_file("--out", out, overwrite)
    home = Path(folder) if os.path.isdir(folder) else Path(folder).parent
    if is_stress_test(folder):
        from surefoot.api.stress import load_stress
        from surefoot.formats.stress_run import REPORT, get_stress_files

        test = load_stress(home)
        files, name, render = get_stress_files(home), REPORT, test.report
        print_saved = partial(output.print_stress, test)
    else:
        run = read_run(folder)
        files, name, render = get_run_files(home), REPORT_FILE, run.report
        print_saved = partial(_print_run, run)
    if out is None:
        files.check_replaceable(name)
    else:
        check_not_input(out)
    code = print_saved(as_json)
    page = out or home / name
    is_default_path = page.name == name and page.parent.resolve() == home.resolve()

    def write() -> None:
        with (
            files.write_file(name, replace_any=out is not None and overwrite)
            if is_default_path
            else open_output_file(page, overwrite)
        ) as temporary_path:
            temporary_path.write_text(render(), encoding="utf-8")

    output.saving(page, write)
    return code


def _print_run(run: Solution, as_json: bool) -> int:
    output.print_result(run, as_json)
    return output.exit_code(run)
