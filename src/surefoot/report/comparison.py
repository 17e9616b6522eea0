"""A comparison in the terminal. Nothing here is read as markup."""

import math

from rich.console import RenderableType
from rich.text import Text

from surefoot.core.comparison import ComparisonResult, Explanation, OccupancyShift
from surefoot.core.results import ConstraintResult
from surefoot.report.display import (
    Flag,
    Table,
    against,
    joined,
    label,
    limit_text,
    number,
    percent,
)
from surefoot.report.sentences import standing
from surefoot.report.terminal import as_text, stacked

_ROUGHLY = 3
"""The digits of numbers that only explain."""


def comparison_view(comparison: ComparisonResult) -> RenderableType:
    """The verdict, the worst cases behind it, and then what explains the change."""
    blocks: list[RenderableType | Table | None] = [_verdict(comparison), _worst_cases(comparison)]
    if (explanation := comparison.explanation) is not None:
        if explanation.shift.mean_tv == 0:
            blocks.append("On the nominal model the policies act alike wherever they go.")
        else:
            blocks += [_changes(explanation), _states(explanation)]
    return stacked([*blocks, "\n".join(comparison.notes)])


def comparison_text(comparison: ComparisonResult) -> str:
    return as_text(comparison_view(comparison))


def _verdict(comparison: ComparisonResult) -> Text:
    new, problem = comparison.new, comparison.new.problem
    missed = joined([limit_text(limit) for limit in new.constraints if not limit.holds])
    if comparison.safe:
        head = ("Safe.", "bold green")
        fact = "keeps every limit" if new.constraints else "has no limit to keep"
    elif new.status == "infeasible":
        head, fact = ("Not safe.", "bold red"), f"does not keep {missed}"
    else:
        head, fact = ("Not shown to be safe.", "bold yellow"), f"may break {missed}"
        fact = fact if missed else "has a value that is not verified"
    moved = f"{comparison.objective} by {number(abs(comparison.change))}"
    if comparison.objective == "same":
        moved = "the same, within the error bounds"
    world = f"Under {problem.uncertainty}"
    if problem.uncertainty.name == "none":
        world = "With the model taken as exact"
    return Text.assemble(
        head,
        f" {world}, the new policy {fact}. "
        f"The worst case of {label(problem.objective)} is {moved}.",
    )


def _signed(change: float, error: float = 0.0) -> str:
    return "0" if abs(change) <= error else f"{'+' if change > 0 else ''}{number(change)}"


def _standing(limit: ConstraintResult) -> Flag:
    shown = against(limit.worst_case, limit, limit.holds)
    if limit.holds:
        return Flag(f"{shown} (kept)", "good")
    flag = standing(limit)
    return Flag(f"{shown} ({'not kept' if flag.tone == 'bad' else flag.text})", flag.tone)


def _worst_cases(comparison: ComparisonResult) -> Table:
    old, new, problem = comparison.old, comparison.new, comparison.new.problem
    aim = f"{'maximize' if problem.sign > 0 else 'minimize'} {label(problem.objective)}"
    rows: list[list[str | Flag]] = [
        [aim, number(old.value), number(new.value), _signed(comparison.change, comparison.error)]
    ]
    for was, now in zip(old.constraints, new.constraints, strict=True):
        change = _signed(now.worst_case - was.worst_case, was.error + now.error)
        rows.append([limit_text(now), _standing(was), _standing(now), change])
    return Table("Worst cases", ["aim", "old", "new", "change"], "lllr", rows)


def _interval(ends: tuple[float, float]) -> str:
    return "no bound" if math.isinf(ends[0]) else " to ".join(number(x, _ROUGHLY) for x in ends)


def _distances(shift: OccupancyShift) -> str:
    distance, bound, tv, kl = (
        number(x, _ROUGHLY) for x in (shift.distance, shift.bound, shift.mean_tv, shift.mean_kl)
    )
    if math.isinf(shift.mean_kl):
        kl = "infinite, as the new policy takes an action where the old one never does"
    return (
        f"The occupancy moves by {distance} in L1, against a bound of {bound}. The mean TV between "
        f"the policies is {tv}, and the mean KL is {kl}."
    )


def _changes(explanation: Explanation) -> Table:
    rows = [
        [
            label(signal.signal),
            _signed(signal.actual),
            _signed(signal.surrogate),
            _interval(signal.tv_interval),
            _interval(signal.kl_interval),
        ]
        for signal in explanation.signals
    ]
    columns = ["signal", "change", "surrogate", "TV bound", "KL bound"]
    return Table("On the nominal model", columns, "lrrrr", rows, _distances(explanation.shift))


def _states(explanation: Explanation) -> Table | None:
    rows = [
        [
            *map(label, ("" if at else signal.signal, x.state, x.old_action, x.new_action)),
            percent(x.moved),
            _signed(x.change),
        ]
        for signal in explanation.signals
        for at, x in enumerate(signal.states)
    ]
    columns = ["signal", "state", "less of", "more of", "moved", "change"]
    return Table("The states that contribute most", columns, "llllrr", rows) if rows else None
