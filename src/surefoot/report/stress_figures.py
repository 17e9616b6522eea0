"""A stress test's plots, after Figures 1 and 4 of Zhang et al."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from surefoot.report.canvas import (
    INK,
    LITERAL,
    RED,
    draw_limit,
    draw_line,
    laid_out,
    name_panel,
    new_panels,
    with_gaps,
)
from surefoot.report.display import label, limit_text
from surefoot.report.stress import ALL_LIMITS, shown_limits
from surefoot.shifts.results import Curve, Standing, StressResult

_MOST_SHIFTS, _MOST_POLICIES = 12, 10
_COLOURS = (
    *("#1f5fa8", "#c9741c", "#2e8b6a", "#7b52ab", "#2b333d"),
    *("#5fb0d9", "#c2569b", "#8c6d31", "#9aa832", "#8a94a0"),
)
_FILLS: dict[Standing, dict[str, Any]] = {
    "holds": {"facecolor": "#3f9d6b"},
    "unclear": {"facecolor": "#f3dc9b"},
    "broken": {"facecolor": "#e8a19b", "hatch": "////"},
}


def stress_figures(result: StressResult) -> dict[str, Figure]:
    """`bars`, if there are limits, and `curves`."""
    bars = {"bars": _bars(result)} if result.constraints else {}
    return bars | {"curves": _curves(result)}


def _by_shift(result: StressResult) -> list[list[Curve]]:
    policies = result.policies[:_MOST_POLICIES]
    return [[result.curve(x, shift) for x in policies] for shift in result.shifts[:_MOST_SHIFTS]]


def _mark_unshifted(axes: Axes, curve: Curve) -> None:
    if curve.unshifted is not None:
        axes.axvline(curve.unshifted, color=INK, linestyle=":", linewidth=1.2)


def _key(
    figure: Figure, result: StressResult, handles: list[Patch] | list[Line2D], names: list[str]
) -> None:
    columns = min(len(names), 5, 115 // (max(map(len, names)) + 8))  # in letters
    legend = figure.legend(
        handles, names, loc="lower center", ncols=columns, fontsize=9, frameon=False
    )
    lines = -(-len(names) // columns)
    for text in legend.get_texts():
        text.set(**LITERAL)
    if len(result.shifts) > _MOST_SHIFTS or len(result.policies) > _MOST_POLICIES:
        left_out = f"Only the first {_MOST_SHIFTS} shifts and {_MOST_POLICIES} policies are drawn."
        legend.set_title(left_out)
        lines += 1
    laid_out(figure, foot=0.15 + 0.2 * lines)


def _bar(axes: Axes, row: float, levels: Sequence[float], standings: Sequence[Standing]) -> None:
    """A stretch has a standing only if both its ends do, so green claims no more than the table."""
    between = [a if a == b else "unclear" for a, b in pairwise(standings)]
    for own, fill in _FILLS.items():
        ends = zip(pairwise(levels), between, strict=True)
        if stretches := [(low, high - low) for (low, high), x in ends if x == own]:
            axes.broken_barh(
                stretches, (row - 0.36, 0.72), edgecolor="white", linewidth=0, snap=True, **fill
            )
    for own, marker, colour in (("holds", "o", "#14532d"), ("broken", "x", RED)):
        tried = [level for level, x in zip(levels, standings, strict=True) if x == own]
        if len(levels) <= 40 or len(tried) < 5:
            axes.plot(tried, [row] * len(tried), marker, color=colour, markersize=3.5)


def _bars(result: StressResult) -> Figure:
    groups, limits = _by_shift(result), shown_limits(result)
    shown: list[int | None] = [*limits, *[None] * (len(result.constraints) > 1)]
    names = [ALL_LIMITS if at is None else limit_text(result.constraints[at], 18) for at in shown]
    columns, several = min(len(groups), 2), len(result.policies) > 1
    height = 0.95 + 0.24 * len(groups[0]) * (len(shown) + 0.5)
    figure, panels = new_panels(len(groups), height, columns)
    for position, (axes, curves) in enumerate(zip(panels, groups, strict=True)):
        ticks = {}
        for group, (at, name) in enumerate(zip(shown, names, strict=True)):
            for member, curve in enumerate(curves):
                row = group * (len(curves) + 0.5 * several) + member
                standings = [x.standing if at is None else x.standings[at] for x in curve.points]
                _bar(axes, row, curve.levels, standings)
                ticks[row] = f"{label(curve.policy, 24)}: {name}" if several else name
        first = position % columns == 0
        axes.set_yticks([*ticks], [name * first for name in ticks.values()], **LITERAL)
        axes.set_ylim(max(ticks) + 0.6, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.grid(False)
        _mark_unshifted(axes, curves[0])
        name_panel(axes, label(curves[0].shift, 36))
    patches = [Patch(edgecolor="white", linewidth=0, **fill) for fill in _FILLS.values()]
    _key(figure, result, patches, ["holds", "unclear, or changes in between", "broken"])
    return figure


def _curves(result: StressResult) -> Figure:
    groups, aims = _by_shift(result), [*(at + 1 for at in shown_limits(result)), 0]
    figure, panels = new_panels(len(groups) * len(aims), 2.5, len(aims))
    for position, axes in enumerate(panels):
        curves, aim = groups[position // len(aims)], aims[position % len(aims)]
        for curve, colour in zip(curves, _COLOURS, strict=False):
            values = [point.values[aim] for point in curve.points]
            draw_line(axes, curve.levels, (x.value for x in values), colour)
            ends = with_gaps(x.low for x in values), with_gaps(x.high for x in values)
            axes.fill_between(curve.levels, *ends, color=colour, alpha=0.15, linewidth=0)
        title = label(result.objective, 24)
        if aim:
            limit = result.constraints[aim - 1]
            title = limit_text(limit, 18)
            draw_limit(axes, curves[0].levels, limit)
        _mark_unshifted(axes, curves[0])
        name_panel(axes, title, label(curves[0].shift, 30))
    lines = [Line2D([], [], color=colour, linewidth=2) for colour in _COLOURS[: len(groups[0])]]
    _key(figure, result, lines, [label(curve.policy, 24) for curve in groups[0]])
    return figure
