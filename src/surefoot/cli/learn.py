"""`surefoot learn`."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from surefoot.cli import output
from surefoot.cli.files import user_function
from surefoot.cli.log_options import OnlyLogOptions
from surefoot.cli.options import (
    AsJson,
    Network,
    Overwrite,
    ProblemOptions,
    RunFolder,
    argument,
    given,
    of_output,
    of_search,
    option,
)
from surefoot.cli.progress import activity
from surefoot.cli.simulator_options import SimulatorOptions, open_simulator
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.cli.job import Request
    from surefoot.core.problem import Problem
    from surefoot.core.results import Round

of_fit = functools.partial(option, panel="Fitting")


@dataclass(frozen=True)
class LearnOptions:
    """The keyword arguments of `sf.learn`. None leaves one at its default."""

    regressor: Annotated[
        str | None,
        of_fit(
            "--regressor", "NAME", "cells, ridge, trees, mlp, cnn or cnn-ridge; or by the data."
        ),
    ] = None
    features: Annotated[
        str | None,
        of_fit("--features", "MODULE:FUNCTION", "Your features of a batch, for the ridge."),
    ] = None
    support: Annotated[
        float | None,
        of_fit("--support", "SHARE", "An action needs this share of the commonest one's rows."),
    ] = None
    confidence: Annotated[
        float | None,
        of_fit("--confidence", "LEVEL", "Of the margins on the log. By default 0.995."),
    ] = None
    horizon: Annotated[
        int | None, of_fit("--horizon", "STEPS", "The length of a total, at discount 1.")
    ] = None
    check_steps: Annotated[
        int | None, option("--check-steps", "COUNT", "The most steps for a verdict.", "Simulator")
    ] = None
    method: Annotated[
        str | None,
        of_search("--method", "NAME", "As for solve. exponentiated-gradient is Algorithm 2."),
    ] = None
    max_rounds: Annotated[
        int | None, of_search("--max-rounds", "COUNT", "The most rounds of the game.")
    ] = None
    time_limit: Annotated[
        float | None, of_search("--time-limit", "SECONDS", "Judge the best so far after this long.")
    ] = None
    seed: Annotated[
        int | None, of_search("--seed", "NUMBER", "The seed of the split, fits and episodes.")
    ] = None
    price_bound: Annotated[
        float | None, of_search("--price-bound", "B", "Algorithm 2: the bound on the prices.")
    ] = None
    learning_rate: Annotated[
        float | None, of_search("--learning-rate", "ETA", "Algorithm 2: the prices' step size.")
    ] = None
    target_gap: Annotated[
        float | None, of_search("--target-gap", "OMEGA", "Algorithm 2: the gap that ends it.")
    ] = None


def learn(
    *,
    path: Annotated[
        str | None, argument("LOG", "A log, or a .toml problem file that names one.")
    ] = None,
    stated: ProblemOptions,
    reading: OnlyLogOptions,
    chosen: LearnOptions,
    network: Network = None,
    env: Annotated[
        str | None,
        option("--env", "ENV", "Judge in this Gymnasium id or MODULE:FACTORY.", "Simulator"),
    ] = None,
    simulated: SimulatorOptions,
    out: RunFolder = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    history: Annotated[bool, of_output("--history", None, "List the rounds in --json.")] = False,
) -> int:
    """Learn a policy from a log. With --out, the same command resumes after a kill."""
    from surefoot.api.learn import learn
    from surefoot.cli.job import Request
    from surefoot.offline.checkpoint import Checkpoint

    if path is None and stated.file is None:
        raise InputError("Give the log: a file, or a problem file that names one.")
    if history and not as_json:
        raise InputError("--history is part of the JSON, so give --json too.")
    if env is None and (chosen.check_steps is not None or any(vars(simulated).values())):
        raise InputError("--check-steps, --env-option and --signals need --env.")
    request = Request(path, reading.shared, stated, reading)
    with request.blaming_the_file():
        problem = request.problem()
    replacing = overwrite or _has_resumable_run(out, request, problem, chosen.seed or 0)
    output.check_run_folder(out, replacing, tabular=False)
    settings, log = _settings(chosen, network), request.log()
    if env is not None:
        settings["env"] = open_simulator(env, simulated, dict(log.readings))
    with activity("Learning") as detail:
        settings |= {"checkpoint": out, "overwrite": overwrite}
        solution = learn(log, problem, progress=_telling(detail), **settings)
    output.print_result(solution, as_json, **({"history": solution.history} if history else {}))
    output.save_run(request.recorded(solution), out, replacing)
    if out is not None and solution.stopped is None:
        Checkpoint.discard(out)
    return output.exit_code(solution)


def _has_resumable_run(out: Path | None, request: Request, problem: Problem, seed: int) -> bool:
    """Whether `out` holds this job's unfinished run. Its checkpoint compares the log's contents."""
    from surefoot.formats.records import to_json
    from surefoot.formats.run import read_run_summary
    from surefoot.offline.checkpoint import Checkpoint

    if out is None or not Checkpoint.is_in(out) or not (run := read_run_summary(out)):
        return False
    return bool(
        run["results"].get("stopped")
        and "regressor" in run["settings"]
        and run["seed"] == seed
        and run["results"].get("source") == to_json(request.source_record)
        and all(
            getattr(run["problem"], name) == getattr(problem, name)
            for name in ("aims", "constraints", "discount")
        )
    )


def _settings(chosen: LearnOptions, network: str | None) -> dict[str, Any]:
    settings = given(chosen)
    if chosen.features is not None:
        settings["features"] = user_function("--features", chosen.features)
    if network is not None:
        if chosen.regressor is not None:
            raise InputError("--network is itself the regressor, so leave out --regressor.")
        settings["regressor"] = user_function("--network", network)
    return settings


def _telling(detail: Callable[[str], None]) -> Callable[[Round], None]:
    from surefoot.report.display import number

    rounds = itertools.count(1)

    def tell(now: Round) -> None:
        best = "no mixture keeps the limits yet" if now.value is None else number(now.value)
        detail(f"after round {next(rounds)}, {best}")

    return tell
