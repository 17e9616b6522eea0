"""The look that all plots share. A figure belongs to no window and to no pyplot."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from surefoot.arrays import Floats
from surefoot.report.display import Limit, number

BLUE, ORANGE, RED, GREY, INK = "#1f5fa8", "#c9741c", "#b3261e", "#8a94a0", "#2b333d"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""For any text that holds a user's label, in which `$` is a dollar."""

_MOST_MARKERS = 40
# In inches.
_WIDTH, _MARGIN, _TITLE, _UNDER_TICKS, _LINE, _LETTER = 9.0, 0.15, 0.3, 0.28, 0.2, 0.08


def new_panels(count: int, height: float = 2.9, columns: int = 0) -> tuple[Figure, list[Axes]]:
    """Rows of this height, in inches. `laid_out` places the panels once they are filled."""
    columns = columns or (2 if count == 4 else min(count, 3))
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(_WIDTH, height * rows), facecolor="white")
    figure.set_layout_engine("none")  # whatever the user's own settings say
    grid = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(grid[at]) for at in range(count)]
    for axes in panels:
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelcolor=INK, labelsize=9)
        axes.set_axisbelow(True)
        axes.grid(color="#e9ecf0")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
            axis.set_major_formatter(FuncFormatter(lambda tick, _: number(tick, 8)))
    return figure, panels


def laid_out(figure: Figure, foot: float = 0.0) -> Figure:
    """Set margins by the labels' lengths, and add `foot` inches below the panels.

    Matplotlib's layout engines draw everything twice more, which costs more than a small solve.
    """
    rows, columns = figure.axes[0].get_gridspec().get_geometry()  # type: ignore[union-attr]
    gutters = [max(map(_gutter, figure.axes[at::columns])) for at in range(columns)]
    gutters = [gutter * min(1, 0.7 * _WIDTH / sum(gutters)) for gutter in gutters]
    width, pitch = (_WIDTH - sum(gutters)) / columns - _MARGIN, figure.get_figheight() / rows
    figure.set_figheight(height := rows * pitch + foot)
    for at, axes in enumerate(figure.axes):
        row, column = divmod(at, columns)
        left = sum(gutters[: column + 1]) + column * (width + _MARGIN)
        below = _UNDER_TICKS + _LINE * bool(axes.get_xlabel())
        bottom, inner = height - (row + 1) * pitch + below, pitch - below - _TITLE
        axes.set_position((left / _WIDTH, bottom / height, width / _WIDTH, inner / height))
        # Left to itself, each of these labels would measure every tick to find its place.
        axes.xaxis.set_label_coords(0.5, -_UNDER_TICKS / inner)
        axes.yaxis.set_label_coords(0, 0.5)
    return figure


def _gutter(axes: Axes) -> float:
    labels = axes.yaxis.get_major_formatter().format_ticks(list(axes.get_yticks()))
    return _MARGIN + _LETTER * max(map(len, labels), default=0)


def name_panel(axes: Axes, title: str, across: str = "") -> None:
    axes.set_title(title, loc="left", y=1, fontsize=10, fontweight="bold", color=INK, **LITERAL)
    axes.set_xlabel(across, fontsize=9, color=INK, **LITERAL)


def draw_limit(axes: Axes, across: Sequence[float], limit: Limit) -> None:
    """A limit, with a shade over what breaks it."""
    draw_line(axes, [across[0], across[-1]], [limit.limit] * 2, RED, "--")
    low, high = axes.get_ylim()
    axes.axhspan(limit.limit, high if limit.sense == "<=" else low, color=RED, alpha=0.06)
    axes.set_ylim(low, high)


def add_legend(axes: Axes, names: Sequence[str]) -> None:
    """Names are passed in, since Matplotlib would drop one that begins with an underscore."""
    if names:
        legend = axes.legend(axes.lines[: len(names)], names, fontsize=8, edgecolor="none")
        for text in legend.get_texts():
            text.set(**LITERAL)


def with_gaps(values: Iterable[float | None]) -> Floats:
    """With gaps where there is no finite number."""
    return np.array([x if x is not None and math.isfinite(x) else np.nan for x in values])


def draw_line(axes: Axes, x: Any, y: Iterable[float | None], colour: str, style: str = "-") -> None:
    marker = "o" if len(x) <= _MOST_MARKERS and style == "-" else ""
    axes.plot(x, with_gaps(y), style, color=colour, marker=marker, markersize=3.5, linewidth=1.7)
    low, high = axes.dataLim.intervaly
    # Left to itself, the axis would magnify rounding noise into a trend.
    flat = 0 < high - low < 1e-5 * abs(high)
    axes.set_autoscaley_on(not flat)
    if flat:
        axes.set_ylim(low - 0.01 * abs(high), high + 0.01 * abs(high))
