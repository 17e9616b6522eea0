"""`surefoot frontier`."""

from pathlib import Path
from typing import Annotated, Any

from surefoot.cli import output
from surefoot.cli.options import (
    AsJson,
    Deterministic,
    ModelOptions,
    ModelPath,
    Overwrite,
    ProblemOptions,
    Tolerance,
    of_output,
    option,
)
from surefoot.cli.progress import activity, tell
from surefoot.errors import InputError


def frontier(
    *,
    path: ModelPath = None,
    vary: Annotated[
        str, option("--vary", "WHAT", "'radius' (the default), or a limited signal.")
    ] = "radius",
    points: Annotated[
        int | None, option("--points", "COUNT", "How many settings to spread. By default 20.")
    ] = None,
    at: Annotated[
        list[str] | None, option("--at", "VALUES", "The settings, as in 0,0.1,0.2. Repeatable.")
    ] = None,
    stated: ProblemOptions,
    reading: ModelOptions,
    tolerance: Tolerance = None,
    deterministic: Deterministic = False,
    out: Annotated[
        Path | None,
        of_output("--out", "PATH", "A folder, or a .csv name, for the table and the plot."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> int:
    """Show how the best value moves with the radius, or with one limit."""
    from surefoot.api.frontier import frontier
    from surefoot.cli.job import Request
    from surefoot.core.problem import as_number
    from surefoot.formats.frontier_files import FrontierFiles

    if at and points is not None:
        raise InputError("Give --points or --at, not both.")
    words = [word for text in at or () for word in text.replace(",", " ").split()]
    spread = [as_number(word, "--at: each value") for word in words] if at else points
    if spread == []:
        raise InputError("--at: give at least one value.")
    if vary == "radius" and any(float(word) < 0 for word in words):
        raise InputError("--at: a radius cannot be negative.")
    given: dict[str, Any] = {"points": spread, "tolerance": tolerance}
    settings = {name: value for name, value in given.items() if value is not None}
    request = Request(path, reading, stated)
    files = None if out is None else FrontierFiles.from_path(out)
    if files is not None:
        with output.attribute_errors("--out"):
            files.check_writes(overwrite)
    with request.opened() as (model, problem), activity("Solving") as detail:
        found = frontier(
            model,
            problem,
            vary,
            deterministic=deterministic,
            progress=lambda done, total: detail(f"{done} of {total} points done"),
            **settings,
        )
    if as_json:
        output.print_json(found.to_dict())
    else:
        from surefoot.report.terminal import frontier_view

        output.print_view(frontier_view(found))
    if files is not None:
        if found.stopped == output.INTERRUPTED and files.table.exists():
            tell(f"Interrupted, so the earlier {files.table} is kept.")
            table = files.table.with_stem(f"{files.table.stem}-{output.INTERRUPTED}")
            files = FrontierFiles(table, is_named=False)
        output.saving(
            f"{files.table} and {files.plot}",
            lambda: files.save(found.to_frame(), found.figure(), overwrite),
        )
    return min(map(output.exit_code, found.results), default=output.NOT_HELD)
