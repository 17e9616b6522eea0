"""The Car Racing study in tables and figures, for the terminal and the page alike."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure
from rich.console import RenderableType

from surefoot import __version__
from surefoot.formats.run_files import is_generated_report
from surefoot.report.display import MISSING, Flag, Table, counted
from surefoot.report.html import image_address, render
from surefoot.report.sentences import status_flag
from surefoot.report.terminal import stacked
from surefoot.storage import OutputFiles
from surefoot.studies.car_findings import Findings, estimates, worst_cases
from surefoot.studies.car_plan import DISCOUNT, EFFECTIVE_DISCOUNTS, LIMITS, METHODS

_TITLES = {"published": "Algorithm 2 as published", "default": "Surefoot's default"}
_SIGNALS = ("Reward", "Brake", "Edge")
Row = list[str | Flag]


def _spread(values: Iterable[float | None], form: str) -> str:
    """The least and the most, once if they read the same."""
    known = [value for value in values if value is not None]
    ends = dict.fromkeys(format(end(known), form) for end in (min, max) if known)
    return " to ".join(ends) or MISSING


def _three(values: Sequence[float]) -> list[str]:
    return [f"{value:.2f}" for value in values]


def verdicts(findings: Findings) -> list[str]:
    seeds = findings.plan.seeds
    return [
        f"{_TITLES[method]}: {findings.claim(method)}."
        + f" By seed: {'; '.join(findings.claim(method, seed) for seed in seeds)}."
        * (len(seeds) > 1)
        for method in METHODS
    ]


def shifts_table(findings: Findings, method: str) -> Table:
    rows: list[Row] = []
    for shift in findings.test.shifts:
        for discount in EFFECTIVE_DISCOUNTS:
            runs = findings.runs(method, discount)
            rows.append(
                [
                    shift if discount == DISCOUNT else "",
                    f"{discount:g}",
                    f"{findings.share(runs[0].group, shift):.0%}",
                    _spread((findings.share(run.name, shift) for run in runs), ".0%"),
                    f"{findings.reward(runs[0].group, shift):.1f}",
                    _spread(map(findings.gap, runs), ".1f"),
                ]
            )
    columns = ["Shift", "Discount", "Limits hold", "By seed", "Reward", "Duality gap"]
    caption = (
        "Limits hold: the share of the range from 0.5 to 1.5 in which the mean over seeds keeps "
        f"both limits. Reward: its mean over that range. All values are at discount {DISCOUNT}."
    )
    return Table(f"{_TITLES[method]}, under shifts", columns, "llrrrr", rows, caption)


def runs_table(findings: Findings) -> Table:
    rows: list[Row] = []
    for run, solution in sorted(findings.solutions.items(), key=lambda x: x[0].group, reverse=True):
        values = _three([*findings.unshifted(run.name), *worst_cases(solution)[1:]])
        rows.append([run.name, status_flag(solution), str(len(solution.history)), *values])
    columns = ["Run", "Status", "Rounds", *_SIGNALS, "Worst brake", "Worst edge"]
    caption = (
        "The status says whether the worst cases, under the run's own contamination, keep the "
        "limits. Where the default cannot keep them it returns the mixture that violates least."
    )
    return Table("In the unshifted simulator", columns, "ll" + "r" * 6, rows, caption)


def stock_table(findings: Findings) -> Table:
    rows: list[Row] = [
        [run.name, *_three(values), f"{values[0] / findings.unshifted(run.name)[0] - 1:+.1%}"]
        for run, values in sorted(findings.stock.items(), key=lambda x: -x[0].effective_discount)
    ]
    caption = "Gymnasium draws the frames. The change is from the reward on the fast pixels."
    return Table("On stock pixels", ["Run", *_SIGNALS, "Change"], "lrrrr", rows, caption)


def estimates_table(findings: Findings) -> Table:
    rows: list[Row] = []
    for method in METHODS:
        for discount in EFFECTIVE_DISCOUNTS:
            runs = findings.runs(method, discount)
            pairs = [
                (estimates(x), worst_cases(x)) for x in map(findings.solutions.__getitem__, runs)
            ]
            row: Row = [runs[0].group]
            for at in range(len(_SIGNALS)):
                errors = [fitted[at] - true[at] for fitted, true in pairs]
                row += [f"{fmean(true[at] for _, true in pairs):.1f}", _spread(errors, "+.1f")]
            rows.append(row)
    columns = ["Runs", *(name for signal in _SIGNALS for name in (signal, "Error"))]
    caption = "The simulator's worst case, as a mean over seeds, and each estimate less the truth."
    return Table("Fitted Q evaluation against the simulator", columns, "lrrrrrr", rows, caption)


def costs_table(findings: Findings) -> Table:
    rows: list[Row] = []
    for stage in [*dict.fromkeys(cost.stage for cost in findings.costs), "All"]:
        own = [cost for cost in findings.costs if stage in (cost.stage, "All")]
        minutes = sum(x.seconds for x in own) / 60, sum(x.cpu_seconds for x in own) / 60
        rows.append([stage, *(f"{each:.1f}" for each in minutes)])
    return Table("Time", ["Stage", "Minutes", "CPU minutes"], "lrr", rows)


def _question(findings: Findings) -> str:
    plan = findings.plan
    return (
        f"Maximise reward with {' and '.join(LIMITS)}. The {plan.size} study: "
        f"{counted(len(plan.seeds), 'seed')}, logs of {plan.transitions:,} transitions, at most "
        f"{plan.rounds} rounds, and {plan.levels} levels of each shift."
    )


def _details(findings: Findings) -> list[Table]:
    return [each(findings) for each in (runs_table, stock_table, estimates_table, costs_table)]


_CLAIM = "The paper's claim: a shorter horizon keeps the limits over more shifts."


def study_view(findings: Findings) -> RenderableType:
    shifts = [shifts_table(findings, method) for method in METHODS]
    claim = "\n".join([_CLAIM, *verdicts(findings)])
    return stacked([_question(findings), *shifts, *_details(findings), claim])


def study_figures(findings: Findings) -> dict[str, Figure]:
    """The paper's Figures 1 and 4, for each method."""
    return {
        f"{method}-{name}": figure
        for method in METHODS
        for name, figure in findings.test.only(findings.groups(method)).figures().items()
    }


_FIGURE_FILES = [f"{method}-{name}.png" for method in METHODS for name in ("bars", "curves")]
_REPORT_FILES = ["report.html", "results.json", *_FIGURE_FILES]


def _infer_report_files(directory: Path) -> list[str]:
    """The files are saved atomically, so the report implies the others."""
    return _REPORT_FILES if is_generated_report(directory / "report.html") else []


def _get_report_files(directory: Path) -> OutputFiles:
    return OutputFiles(directory, "study-report", _infer_report_files)


def check_report_files(directory: Path) -> None:
    """Raise the error that `save_report` would raise."""
    _get_report_files(directory).check_writes(_REPORT_FILES)


def save_report(findings: Findings, folder: Path) -> None:
    """Write `report.html`, `results.json` and the figures."""
    figures = study_figures(findings)
    page = render(
        "car_study.html",
        claim=_CLAIM,
        question=_question(findings),
        verdicts=verdicts(findings),
        shifts={method: shifts_table(findings, method) for method in METHODS},
        figures={name: image_address(figure) for name, figure in figures.items()},
        details=_details(findings),
        version=__version__,
    )
    with _get_report_files(folder).replace_all(last="report.html") as draft:
        for name, figure in figures.items():
            figure.savefig(draft / f"{name}.png", dpi=100)
        (draft / "results.json").write_text(json.dumps(findings.to_dict(), indent=1), "utf-8")
        (draft / "report.html").write_text(page, encoding="utf-8")
