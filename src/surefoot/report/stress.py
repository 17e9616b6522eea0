"""A stress test in words and tables, for the terminal and the page alike."""

from collections import Counter
from typing import Any

from rich.console import RenderableType

from surefoot.core.problem import Constraint
from surefoot.report.display import (
    MISSING,
    Flag,
    Table,
    Tone,
    against,
    counted,
    distinct,
    exact,
    joined,
    label,
    limit_text,
    number,
    percent,
)
from surefoot.report.terminal import as_text, headline, stacked
from surefoot.shifts.results import Curve, Estimate, Point, Range, Standing, StressResult, jointly

TONES: dict[Standing, Tone] = {"holds": "good", "broken": "bad", "unclear": "doubt"}
ALL_LIMITS = "all limits"
_MOST_LIMITS, _MOST_RANGES, _MOST_LEVELS = 4, 120, 60
_CURVES_IN_TERMINAL, _CURVES_ON_PAGE = 4, 48


def shown_limits(result: StressResult) -> list[int]:
    """Positions of a few limits, in the order given. Those that fail most often are kept."""
    points = [point for curve in result.curves for point in curve.points]
    failures = Counter(at for x in points for at, own in enumerate(x.standings) if own != "holds")
    ranked = sorted(range(len(result.constraints)), key=lambda at: -failures[at])
    return sorted(ranked[:_MOST_LIMITS])


def _status(result: StressResult) -> Flag:
    if not result.constraints:
        return Flag("no limits", "good")
    return Flag(result.standing, TONES[result.standing])


def _verdict(result: StressResult) -> str:
    points = [point for curve in result.curves for point in curve.points]
    count, limits = Counter(point.standing for point in points), len(result.constraints)
    if not limits:
        return f"{label(result.objective)} under {counted(len(result.shifts), 'shift')}."
    subject = "The limit holds" if limits == 1 else "The limits hold"
    if count["holds"] == len(points):
        return f"{subject} at every level tried."
    tried = "levels tried" + f", over {len(result.policies)} policies" * (len(result.policies) > 1)
    rest = [
        f"{count[x]:,} {'is' if count[x] == 1 else 'are'} {x}"
        for x in ("broken", "unclear")
        if count[x]
    ]
    return f"{subject} at {count['holds']:,} of {len(points):,} {tried}; {joined(rest)}."


def _basis(result: StressResult) -> str:
    aim = f"{'Maximise' if result.maximize else 'Minimise'} {label(result.objective)}"
    counts = [point.episodes for curve in result.curves for point in curve.points]
    least, most = min(counts), max(counts)
    if not most:
        basis = "Values are computed from the table."
    elif result.confidence is None:
        basis = "Nothing is random, so one episode tells all."
    else:
        basis = f"{least:,} to " * (least < most) + (
            f"{counted(most, 'episode')} a level, on the same seeds. The standings of one policy "
            f"under one shift are all right with {'about ' * result.approximate}"
            f"{percent(result.confidence)} confidence."
        )
    return f"{aim} at discount {exact(result.discount)}. {basis}"


def _extent(curve: Curve, at: int | None, own: Range) -> str | Flag:
    if own.low is None or own.high is None:
        home = [x for x in curve.points if curve.unshifted in (None, x.level)]
        standing = jointly([x.standing if at is None else x.standings[at] for x in home])
        text = "at no level" if curve.unshifted is None else f"{standing} unshifted"
        return Flag(text, TONES[standing])
    low, high = distinct([own.low, own.high])
    return f"{low} only" if low == high else f"{low} to {high}"


def _either_side(below: float | None, above: float | None, digits: int) -> str:
    return ", ".join(number(x, digits) for x in (below, above) if x is not None) or MISSING


def ranges_table(result: StressResult) -> Table | None:
    if not result.constraints:
        return None
    limits, several = shown_limits(result), len(result.policies) > 1
    rows: list[list[str | Flag]] = []
    for curve in sorted(result.curves, key=lambda curve: result.shifts.index(curve.shift)):
        named: list[tuple[str, int | None, Range]] = [
            (limit_text(result.constraints[at], 24), at, curve.ranges[at]) for at in limits
        ]
        named += [(ALL_LIMITS, None, curve.together)] * (len(result.constraints) > 1)
        head = [label(curve.shift, 30), *[label(curve.policy, 30)] * several]
        for name, at, own in named:
            broken = _either_side(own.broken_below, own.broken_above, 6)
            crossing = _either_side(own.crossing_below, own.crossing_above, 4)
            rows.append(
                [*head, name, _extent(curve, at, own), percent(own.share), broken, crossing]
            )
            head = [""] * len(head)
    caption = (
        "Holds: at every level tried in this range around the unshifted one. Share: of the swept "
        "range. Crosses: where the estimate meets the limit, by interpolation."
    )
    if any(curve.unshifted is None for curve in result.curves):
        caption += " Where no level is the unshifted one, the longest run is given."
    if len(rows) > _MOST_RANGES or len(limits) < len(result.constraints):
        caption += " Some rows are left out; the saved tables have them all."
    columns = ["Shift", *["Policy"] * several, "Limit", "Holds", "Share", "Broken at", "Crosses"]
    return Table(
        "Where the limits hold", columns, "l" * (3 + several) + "rrr", rows[:_MOST_RANGES], caption
    )


def _estimate(own: Estimate, limit: Constraint | None = None, holds: bool = False) -> str:
    if own.high - own.low <= 1e-6 * max(abs(own.value), 1e-6):
        return number(own.value) if limit is None else against(own.value, limit, holds)
    return f"{number(own.value, 4)} ({number(own.low, 4)} to {number(own.high, 4)})"


def _points_table(
    result: StressResult, title: str, first: str, named: list[tuple[str, Point]]
) -> Table:
    limits = shown_limits(result)
    rows = []
    for name, point in named[:: -(-len(named) // _MOST_LEVELS)]:
        row: list[str | Flag] = [name, _estimate(point.values[0])]
        for at in limits:
            own = point.standings[at]
            text = _estimate(point.values[at + 1], result.constraints[at], own == "holds")
            row += [text, Flag(own, TONES[own])]
        rows.append(row)
    columns = [first, label(result.objective, 24)]
    columns += [name for at in limits for name in (limit_text(result.constraints[at], 24), "")]
    caption = f"Showing {len(rows)} of {len(named):,} rows." if len(rows) < len(named) else ""
    return Table(title, columns, "lr" + "rl" * len(limits), rows, caption)


def unshifted_table(result: StressResult) -> Table:
    named = [(label(name, 30), point) for name, point in result.unshifted.items()]
    return _points_table(result, "Unshifted", "Policy", named)


def levels_table(result: StressResult, curve: Curve) -> Table:
    names = [
        text + " (unshifted)" * (level == curve.unshifted)
        for text, level in zip(distinct(curve.levels), curve.levels, strict=True)
    ]
    title = label(curve.shift) + f": {label(curve.policy)}" * (len(result.policies) > 1)
    return _points_table(result, title, "Level", [*zip(names, curve.points, strict=True)])


def stress_view(result: StressResult) -> RenderableType:
    few = len(result.curves) <= _CURVES_IN_TERMINAL or not result.constraints
    details = [levels_table(result, curve) for curve in result.curves[:_CURVES_ON_PAGE] if few]
    return stacked(
        [
            headline(_status(result), _verdict(result), _basis(result)),
            ranges_table(result),
            *(details or [unshifted_table(result)]),
            "\n".join(label(note, 1000) for note in result.notes),
        ]
    )


def stress_text(result: StressResult) -> str:
    return as_text(stress_view(result))


def render_stress(result: StressResult, whole_page: bool = True) -> str:
    """A self-contained page, or a fragment for a notebook."""
    from surefoot import __version__
    from surefoot.report.html import image_address, render
    from surefoot.report.stress_figures import stress_figures

    parts: dict[str, Any] = {
        "status": _status(result),
        "verdict": _verdict(result),
        "basis": _basis(result),
        "notes": result.notes,
        "figures": {name: image_address(x) for name, x in stress_figures(result).items()},
        "ranges": ranges_table(result),
        "unshifted": unshifted_table(result),
        "levels": [levels_table(result, curve) for curve in result.curves[:_CURVES_ON_PAGE]],
    }
    return render("stress.html", whole_page=whole_page, version=__version__, **parts)
