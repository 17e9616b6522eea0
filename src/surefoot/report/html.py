"""The report, and the fragments that notebooks show. They load nothing and run nothing."""

import base64
import io
import warnings
from functools import cache
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from surefoot import __version__
from surefoot.core.frontier import FrontierResult
from surefoot.core.results import Insight, Result
from surefoot.report import sentences, tables
from surefoot.report.display import counted, label, number
from surefoot.report.evidence import estimates_table
from surefoot.report.policy_tables import (
    acting_states,
    actions_table,
    choices_table,
    small_choices_table,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_STATES, _MOST_STATES_OF_MANY, _SMALL_POLICY = 100, 25, 12


def render_report(result: Result, insight: Insight) -> str:
    """A self-contained page. Every part of it is capped, so it stays small for any model."""
    from surefoot.report.figures import result_figures

    listed = result.policy.tabular
    many = listed and len(acting_states(result.policy)) > _MOST_STATES
    shown = _MOST_STATES_OF_MANY if many else _MOST_STATES
    return render(
        "report.html",
        **_summary(result),
        figures={name: image_address(x) for name, x in result_figures(result, insight).items()},
        robustness=sentences.robustness(result, insight),
        radius=None if insight.radius is None else number(insight.radius),
        radius_label=label(insight.radius_label),
        harms=tables.harms_table(insight),
        actions=actions_table(result.policy) if many else None,
        choices=choices_table(result.policy, shown) if listed else None,
        estimates=estimates_table(result),
        effort=_effort(result),
        version=__version__,
    )


def render_summary(result: Result) -> str:
    """A fragment whose styles reach nothing outside it."""
    choices = small_choices_table(result.policy, _SMALL_POLICY)
    return render("summary.html", **_summary(result), choices=choices)


def render_frontier(frontier: FrontierResult) -> str:
    """A fragment with the frontier's plot and table."""
    from surefoot.report.figures import frontier_figure

    return render(
        "frontier.html",
        verdict=sentences.frontier_verdict(frontier),
        figure=image_address(frontier_figure(frontier)),
        points=tables.frontier_table(frontier),
    )


def _summary(result: Result) -> dict[str, Any]:
    return {
        "status": sentences.status_flag(result),
        "verdict": sentences.verdict(result),
        "problem": sentences.problem_text(result.problem),
        "remarks": sentences.remarks(result),
        "objective": tables.objective_table(result),
        "limits": tables.limits_table(result),
        "components": tables.components_table(result),
    }


def _effort(result: Result) -> str:
    took = f"{number(result.seconds, 2)} s"
    if not result.settings:
        return f"A given policy, evaluated in {took}"
    if result.evidence is not None and "method" not in result.settings:
        return f"Trained by CPO in {counted(len(result.history), 'update')} and {took}"
    method = label(result.settings.get("method", "search")).replace("-", " ")
    done = "Solved" if result.evidence is None else "Found"
    return f"{done} by {method} in {counted(len(result.history), 'round')} and {took}"


def render(template: str, **parts: Any) -> str:
    return _environment().get_template(template).render(parts)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("surefoot.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def image_address(figure: Figure) -> str:
    """A data address. As an image, an SVG can neither clash with the page nor act on it."""
    from matplotlib import rc_context

    drawing = io.BytesIO()
    # Text stays text, so the browser's fonts draw the scripts that Matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(drawing, format="svg", metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(drawing.getvalue()).decode()
