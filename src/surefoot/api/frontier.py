"""How the answer moves with a limit or the radius."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from surefoot.api.arguments import check_job, policy_argument
from surefoot.api.solution import Solution
from surefoot.core.frontier import BreakEven, FrontierResult
from surefoot.core.options import Options, whole_number
from surefoot.core.problem import Problem, as_number
from surefoot.errors import InputError, unknown
from surefoot.optimize.clock import Clock
from surefoot.tabular import by_radius
from surefoot.tabular.defaults import apply_defaults
from surefoot.tabular.frontier import AlongLimit, along_radius
from surefoot.tabular.model import Model
from surefoot.tabular.setting import Setting
from surefoot.tabular.solver import is_cheap

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

MOST_POINTS = 10_000


@dataclass(frozen=True, repr=False)
class Frontier(FrontierResult):
    """A Solution for each point, with the ways to show them."""

    def to_frame(self) -> pl.DataFrame:
        """One row for each point, with each limit's worst case and price."""
        from surefoot.report.frames import frontier_frame

        return frontier_frame(self)

    def figure(self) -> Figure:
        """A plot of the value against what was varied."""
        from surefoot.report.figures import frontier_figure

        return frontier_figure(self)

    def __repr__(self) -> str:
        from surefoot.report.terminal import frontier_text

        return frontier_text(self)

    def _repr_html_(self) -> str:
        from surefoot.report.html import render_frontier

        return render_frontier(self)


def frontier(
    model: Model,
    problem: Problem,
    vary: str = "radius",
    points: int | Iterable[float] = 20,
    *,
    tolerance: float | None = None,
    deterministic: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Frontier:
    """Solve at many settings of the radius, or of one limit.

    `vary` is `radius` or a limited signal, with its sense (`wear <=`) if it has two limits.
    `points` lists the settings, or says how many to spread: radii from 0 to twice the problem's,
    or limits over the range in which that limit binds. `progress` is told how many points are done,
    and of how many. Ctrl-C keeps those that are. From 10,000 transitions on, the default
    `tolerance` is 1e-4, which a curve cannot show; on smaller models it is that of `solve`.
    """
    check_job(model, problem)
    problem = apply_defaults(model, problem)
    if tolerance is None:
        tolerance = Options.tolerance if is_cheap(model) else 1e-4
    options, clock = Options(tolerance=tolerance, deterministic=deterministic), Clock()
    given = None
    if isinstance(points, Iterable):
        given = [as_number(x, "points: each") for x in islice(points, MOST_POINTS + 1)]
    count = len(given) if given is not None else whole_number(points, "points", 0)
    if not (1 if given else 2) <= count <= MOST_POINTS:
        raise InputError(f"points: give from 2 to {MOST_POINTS:,} of them.")
    index, solved = _limit_named(problem, vary), {}
    with clock.catching_interrupts():
        if index is None:
            axis = by_radius.RadiusAxis(model, problem)
            settings = set(given or axis.spread(count))
            varied, steps = axis.label, along_radius(axis, list(settings), options, clock)
        else:
            along = AlongLimit(Setting(model, problem), index, options, clock)
            settings, limit = set(given or along.spread(count)), problem.constraints[index]
            varied, steps = f"{limit.signal} {limit.sense}", along.results(list(settings))
        for point, result in steps:
            solved[point] = Solution.of(
                result, model if index is not None else axis.model_at(point)
            )
            if progress is not None:
                progress(len(solved), len(settings))
            if clock.expired():
                break
    return Frontier(varied, sorted(solved), [solved[x] for x in sorted(solved)], clock.reason)


def _limit_named(problem: Problem, vary: str) -> int | None:
    def plain(text: object) -> str:
        return "".join(str(text).casefold().split())

    names = [(c.signal, f"{c.signal} {c.sense}", str(c)) for c in problem.constraints]
    matches = [at for at, forms in enumerate(names) if plain(vary) in map(plain, forms)]
    if plain(vary) == "radius":
        return None
    if len(matches) > 1:
        raise InputError(
            f"vary: {vary!r} has several limits. Name one, as in {names[matches[0]][2]!r}."
        )
    if not matches:
        raise unknown("limit", vary, ["radius", *(forms[0] for forms in names)], "vary")
    return matches[0]


def break_even(policy: Any, model: Model, problem: Problem) -> list[BreakEven]:
    """For each limit, the largest radius of the problem's set at which the policy keeps it."""
    check_job(model, problem)
    return by_radius.break_even(model, problem, policy_argument(policy, model))
