"""`surefoot reproduce`."""

from importlib import import_module
from pathlib import Path
from typing import Annotated

from surefoot.cli import output
from surefoot.cli.options import AsJson, argument, of_output, option
from surefoot.cli.progress import activity
from surefoot.errors import InputError, unknown

_STUDIES = ("car-racing",)


def reproduce(
    study: Annotated[str, argument("STUDY", "The experiment: car-racing.")],
    *,
    quick: Annotated[bool, option("--quick", None, "A small version, in a few minutes.")] = False,
    full: Annotated[bool, option("--full", None, "Train a CNN each round. Needs a GPU.")] = False,
    seed: Annotated[int, option("--seed", "NUMBER", "The first seed. By default 0.")] = 0,
    workers: Annotated[
        int | None, option("--workers", "COUNT", "Processes. By default, one for each processor.")
    ] = None,
    out: Annotated[
        Path | None,
        of_output("--out", "DIR", "Keeps the work and the report. By default car-racing-SIZE."),
    ] = None,
    as_json: AsJson = False,
) -> int:
    """Run the paper's experiment. The same command resumes it."""
    if study not in _STUDIES:
        raise unknown("study", study, _STUDIES)
    if quick and full:
        raise InputError("Choose one of --quick and --full.")
    from surefoot.core.options import whole_number
    from surefoot.studies.car_plan import Plan, Size

    size: Size = "quick" if quick else "full" if full else "default"
    plan = Plan.of(size, whole_number(seed, "--seed", 0))
    if workers is not None:
        whole_number(workers, "--workers", 1)
    # The task comes first, since its extra brings the learner's too.
    import_module("surefoot.tasks.car_racing")
    folder = out or Path(f"{study}-{size}")
    with activity("Reproducing Car Racing") as detail:
        from surefoot.studies.car_report import save_report, study_view
        from surefoot.studies.car_study import run_study

        findings = run_study(
            plan,
            folder,
            workers,
            lambda stage, done, total: detail(f"{stage}, {done:,} of {total:,}"),
        )
    if as_json:
        output.print_json(findings.to_dict())
    else:
        output.print_view(study_view(findings))
    output.saving(folder / "report.html", lambda: save_report(findings, folder))
    return output.HOLDS if findings.holds else output.NOT_HELD
