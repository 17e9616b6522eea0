"""`surefoot solve`."""

import dataclasses
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from surefoot.cli import output
from surefoot.cli.options import (
    AsJson,
    Deterministic,
    ModelOptions,
    ModelPath,
    Overwrite,
    ProblemOptions,
    RunFolder,
    Tolerance,
    given,
    of_output,
    of_search,
)
from surefoot.cli.progress import activity
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.api.solution import Solution
    from surefoot.core.results import Round
    from surefoot.tabular.model import Model


@dataclass(frozen=True)
class SearchOptions:
    """The keyword arguments of `sf.solve`. None leaves one at its default."""

    tolerance: Tolerance = None
    time_limit: Annotated[
        float | None,
        of_search("--time-limit", "SECONDS", "Search this long at most, and harder than usual."),
    ] = None
    max_rounds: Annotated[
        int | None, of_search("--max-rounds", "COUNT", "Stop after this many rounds.")
    ] = None
    deterministic: Deterministic = False
    seed: Annotated[int | None, of_search("--seed", "NUMBER", "The seed of the restarts.")] = None
    method: Annotated[
        str | None,
        of_search(
            "--method",
            "NAME",
            "column-generation (the default), or a no-regret player: exponentiated-gradient, "
            "projected-gradient or follow-the-regularised-leader.",
        ),
    ] = None
    price_bound: Annotated[
        float | None, of_search("--price-bound", "B", "No-regret: the most that prices sum to.")
    ] = None
    learning_rate: Annotated[
        float | None, of_search("--learning-rate", "ETA", "No-regret: a fixed step size.")
    ] = None
    target_gap: Annotated[
        float | None, of_search("--target-gap", "OMEGA", "No-regret: the duality gap to stop at.")
    ] = None


def solve(
    *,
    path: ModelPath = None,
    stated: ProblemOptions,
    reading: ModelOptions,
    search: SearchOptions,
    stationary: Annotated[
        bool,
        of_search("--stationary", None, "Replace the mixture by one rule, if that loses nothing."),
    ] = False,
    out: RunFolder = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    history: Annotated[bool, of_output("--history", None, "Add the rounds to --json.")] = False,
) -> int:
    """Find the best policy that keeps the limits in the worst case."""
    from surefoot.api.solve import solve
    from surefoot.cli.job import Request
    from surefoot.core.options import Options

    if history and not as_json:
        raise InputError("--history adds the rounds to the JSON, so give --json too.")
    settings = given(search)
    Options(**settings)  # a slip is refused before a long read
    request = Request(path, reading, stated)
    output.check_run_folder(out, overwrite, tabular=True)
    with request.opened() as (model, problem), activity("Solving") as detail:
        solution = solve(model, problem, progress=_telling(detail), **settings)
        if stationary and not solution.policy.stationary:
            detail("turning the mixture into one rule")
            solution = _as_one_rule(solution, model)
    output.print_result(solution, as_json, **({"history": solution.history} if history else {}))
    output.save_run(request.recorded(solution), out, overwrite)
    return output.exit_code(solution)


def _telling(detail: Callable[[str], None]) -> Callable[[Round], None]:
    from surefoot.report.display import number

    numbers = itertools.count(1)

    def tell(now: Round) -> None:
        found = "limits not yet kept" if now.value is None else f"value {number(now.value)}"
        detail(f"round {next(numbers)}, {found}, bound {number(now.bound)}")

    return tell


def _as_one_rule(mixed: Solution, model: Model) -> Solution:
    """The rule's own numbers, with the search's bound and prices, which belong to the problem."""
    from surefoot.api.evaluate import evaluate
    from surefoot.api.solve import to_stationary

    try:
        rule = to_stationary(mixed, model, mixed.problem)
    except InputError as error:
        cause = str(error).removeprefix("Keep the mixture: ")
        return dataclasses.replace(mixed, notes=[*mixed.notes, f"The mixture was kept: {cause}"])
    single = evaluate(rule, model, mixed.problem)
    if mixed.holds and not single.holds:
        note = "The mixture was kept: one stationary rule could not be shown to keep the limits."
        return dataclasses.replace(mixed, notes=[*mixed.notes, note])
    limits = zip(single.constraints, mixed.constraints, strict=True)
    outermost = max if mixed.problem.sign > 0 else min
    beaten = single.holds and mixed.bound is not None
    return dataclasses.replace(
        mixed,
        policy=rule,
        status=single.status if single.holds and not mixed.holds else mixed.status,
        value=single.value,
        error=single.error,
        nominal=single.nominal,
        bound=outermost(mixed.bound or 0.0, single.value) if beaten else mixed.bound,
        constraints=[dataclasses.replace(own, price=old.price) for own, old in limits],
        components=single.components,
        clashes=[
            dataclasses.replace(clash, give=max(-single.constraints[clash.constraint].slack, 0.0))
            for clash in mixed.clashes
        ],
        notes=[*mixed.notes, "The mixture was replaced by one stationary rule, at no loss."],
    )
