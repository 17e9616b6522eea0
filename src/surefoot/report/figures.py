"""The report's plots."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from surefoot.core.frontier import FrontierResult
from surefoot.core.results import Insight, Result, Round
from surefoot.report.canvas import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    RED,
    add_legend,
    draw_limit,
    draw_line,
    laid_out,
    name_panel,
    new_panels,
    with_gaps,
)
from surefoot.report.display import label, limit_text, number
from surefoot.report.sentences import varied_name
from surefoot.report.tables import pressing_limits

_SERIES = (BLUE, ORANGE, "#2e8b6a", "#7b52ab", GREY)
_MOST_LIMITS, _MOST_ROUNDS = 5, 300


def result_figures(result: Result, insight: Insight) -> dict[str, Figure]:
    """`robustness`, `by_radius`, `convergence` and `learning`, each where there are data for it."""
    figures = {}
    if insight.trusting_value is not None and result.nominal is not None:
        figures["robustness"] = _robustness(result, [insight.trusting_value, result.nominal])
    if len(insight.by_radius) > 1:
        figures["by_radius"] = _by_radius(result, insight)
    if result.evidence is not None:
        if len(result.history) > 1:
            figures["learning"] = _learning(result)
    elif sum(x.value is not None or x.bound is not None for x in result.history) > 1:
        figures["convergence"] = _convergence(result)
    return figures


def _robustness(result: Result, nominals: list[float]) -> Figure:
    figure, (axes,) = new_panels(1, height=1.8)
    values = [*nominals, result.value]
    names = ["Trusting plan, model exact", "This policy, model exact", "This policy, worst case"]
    bars = axes.barh(range(3), with_gaps(values), 0.62, color=[GREY, "#7fa8d6", BLUE])
    axes.bar_label(bars, [number(value) for value in values], padding=4, fontsize=9, color=INK)
    axes.set_yticks(range(3), names)
    axes.invert_yaxis()
    axes.margins(x=0.14)
    axes.grid(False, axis="y")
    name_panel(axes, _aim(result))
    return laid_out(figure)


def _aim(result: Result, most: int = 40) -> str:
    better = "higher" if result.problem.sign > 0 else "lower"
    return f"{label(result.problem.objective, most)} ({better} is better)"


def _by_radius(result: Result, insight: Insight) -> Figure:
    limits, points = pressing_limits(result, _MOST_LIMITS), insight.by_radius
    figure, panels = new_panels(1 + len(limits))
    radii = [point.radius for point in points]
    draw_line(panels[0], radii, (point.value for point in points), BLUE)
    name_panel(panels[0], label(result.problem.objective, 24), insight.radius_label)
    for axes, at in zip(panels[1:], limits, strict=True):
        limit = result.constraints[at]
        draw_line(axes, radii, (point.worst_cases[at] for point in points), BLUE)
        draw_limit(axes, radii, limit)
        name_panel(axes, limit_text(limit, 18), insight.radius_label)
        add_legend(axes, ["worst case", "limit"])
    if insight.radius is not None:
        for axes in panels:
            axes.axvline(insight.radius, color=INK, linestyle=":", linewidth=1)
    return laid_out(figure)


def _convergence(result: Result) -> Figure:
    count = len(result.history)
    long = count > _MOST_ROUNDS
    spread = np.geomspace(1, count, _MOST_ROUNDS).round() if long else np.arange(1, count + 1)
    numbers = np.unique(spread).astype(int)
    rounds = [result.history[at - 1] for at in numbers]
    no_regret = any(x.l_max is not None for x in rounds)
    limits = pressing_limits(result, _MOST_LIMITS) if no_regret else []
    figure, panels = new_panels(1 + no_regret + bool(limits))
    draw_line(panels[0], numbers, (x.value for x in rounds), BLUE)
    draw_line(panels[0], numbers, (x.bound for x in rounds), ORANGE, "--")
    name_panel(panels[0], label(result.problem.objective, 24), "round")
    add_legend(panels[0], ["value, where the limits hold", "bound"])
    if no_regret:
        _gap_ends(panels[1], numbers, rounds)
    if limits:
        for at, colour in zip(limits, _SERIES, strict=False):
            draw_line(
                panels[2], numbers, (x.prices[at] if x.prices else None for x in rounds), colour
            )
        name_panel(panels[2], "Prices", "round")
        add_legend(panels[2], [limit_text(result.constraints[at], 18) for at in limits])
    for axes in panels:
        if long:
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.xaxis.set_minor_locator(NullLocator())
        else:
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    return laid_out(figure)


def _learning(result: Result) -> Figure:
    kept = np.unique(np.linspace(0, len(result.history) - 1, _MOST_ROUNDS).astype(int)).tolist()
    rounds = [result.history[at] for at in kept]
    by_steps = rounds[0].steps is not None
    across = [x.steps for x in rounds] if by_steps else [at + 1 for at in kept]
    limits = pressing_limits(result, _MOST_LIMITS) if any(x.worst_cases for x in rounds) else []
    gaps = any(x.l_max is not None for x in rounds)
    figure, panels = new_panels(1 + len(limits) + gaps)
    unit = "steps" if by_steps else "round"
    draw_line(panels[0], across, (x.value for x in rounds), BLUE)
    name_panel(panels[0], label(result.problem.objective, 24), unit)
    for axes, at in zip(panels[1:], limits, strict=False):
        limit = result.constraints[at]
        draw_line(
            axes, across, (x.worst_cases[at] if x.worst_cases else None for x in rounds), BLUE
        )
        axes.axhline(limit.limit, color=RED, linestyle="--")
        name_panel(axes, limit_text(limit, 18), unit)
    if gaps:
        _gap_ends(panels[-1], across, rounds)
    return laid_out(figure)


def _gap_ends(axes: Axes, across: Any, rounds: Sequence[Round]) -> None:
    draw_line(axes, across, (x.l_max for x in rounds), ORANGE)
    draw_line(axes, across, (x.l_min for x in rounds), BLUE)
    name_panel(axes, "Ends of the duality gap", "round")
    add_legend(axes, ["L max", "L min"])


def frontier_figure(frontier: FrontierResult) -> Figure:
    """The value and its bound at each point, with a cross where the limits do not hold."""
    figure, (axes,) = new_panels(1, height=4.0)
    points, results = frontier.points, frontier.results
    values = (None if x.status in ("infeasible", "unknown") else x.value for x in results)
    draw_line(axes, points, values, BLUE)
    draw_line(axes, points, (x.bound for x in results), ORANGE, "--")
    names = ["worst case", "bound"]
    for status, colour in (("infeasible", RED), ("unknown", GREY)):
        if missed := [at for at, x in zip(points, results, strict=True) if x.status == status]:
            floor = axes.get_xaxis_transform()
            axes.plot(missed, [0.03] * len(missed), "x", color=colour, transform=floor)
            names.append(status)
    name_panel(axes, _aim(results[0]) if results else "", varied_name(frontier))
    add_legend(axes, names)
    return laid_out(figure)
