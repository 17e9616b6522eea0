"""`surefoot train`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from surefoot.cli import output
from surefoot.cli.files import user_function
from surefoot.cli.options import (
    AsJson,
    ModelOptions,
    Network,
    Overwrite,
    ProblemOptions,
    argument,
    collect_entries,
    given,
    of_output,
    option,
)
from surefoot.cli.progress import activity
from surefoot.cli.simulator_options import SimulatorOptions, open_simulator, typed_value
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.core.problem import Problem
    from surefoot.core.results import Round

_of = functools.partial(option, panel="Training")


@dataclass(frozen=True)
class TrainingOptions:
    """The plain keyword arguments of `sf.train`. None leaves one at its default."""

    steps: Annotated[float | None, _of("--steps", "COUNT", "Train for this many. Default 1e6.")] = (
        None
    )
    seed: Annotated[int | None, _of("--seed", "NUMBER", "The same seed repeats a run.")] = None
    time_limit: Annotated[
        float | None, _of("--time-limit", "SECONDS", "Train this long at most, then check.")
    ] = None
    batch: Annotated[int | None, _of("--batch", "COUNT", "Steps in each update.")] = None
    copies: Annotated[int | None, _of("--copies", "COUNT", "Copies of the environment.")] = None
    radius: Annotated[
        float | None, _of("--radius", "KL", "The most that one update moves the policy.")
    ] = None
    exploration: Annotated[
        float | None, _of("--exploration", "SHARE", "The share of steps before the limits apply.")
    ] = None
    check_steps: Annotated[
        float | None, _of("--check-steps", "COUNT", "The most steps for the final check.")
    ] = None
    workers: Annotated[
        int | None, _of("--workers", "COUNT", "Processes that step the environment.")
    ] = None
    device: Annotated[str | None, _of("--device", "NAME", "cpu, cuda, cuda:1 and so on.")] = None


def train(
    *,
    env: Annotated[
        str | None, argument("ENV", "A Gymnasium id, MODULE:FACTORY, or a .toml problem file.")
    ] = None,
    stated: ProblemOptions,
    simulator: SimulatorOptions,
    training: TrainingOptions,
    hidden: Annotated[str | None, _of("--hidden", "64,64", "The hidden layers' widths.")] = None,
    shaping: Annotated[
        list[str] | None,
        _of("--shaping", "SIGNAL=MODULE:FUNCTION", "Count more against a limit in training."),
    ] = None,
    readings: Annotated[
        list[str] | None,
        option("--reading", "SIGNAL=action", "It ignores the next state.", "Simulator"),
    ] = None,
    network: Network = None,
    out: Annotated[
        Path | None,
        of_output("--out", "DIR", "Save the run, with metrics. A killed run resumes from here."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
    history: Annotated[bool, of_output("--history", None, "Add the updates to --json.")] = False,
) -> int:
    """Train a policy that keeps the limits in a simulator, by CPO."""
    from surefoot.api.train import train
    from surefoot.cli.job import Request
    from surefoot.cli.sources import is_simulator

    if env is None and stated.file is None:
        raise InputError("Give a simulator, as in: surefoot train surefoot/Courier-v0 ...")
    if history and not as_json:
        raise InputError("--history adds the updates to the JSON, so give --json too.")
    if hidden is not None and network is not None:
        raise InputError("--network replaces the hidden layers, so remove --hidden.")
    request = Request(env, ModelOptions(readings=readings), stated)
    if not is_simulator(request.source):
        raise InputError(
            f"{request.source} is not a Gymnasium id or MODULE:FACTORY. For a table use solve, "
            "and for a log use learn."
        )
    request.check_source_keys("a simulator", ["readings"])
    with request.blaming_the_file():
        problem = request.problem()
    settings = given(training)
    if hidden is not None:
        settings["hidden"] = [typed_value(width.strip()) for width in hidden.split(",")]
    settings["shaping"] = collect_entries("--shaping", map(_shaping, shaping or ()))
    settings["network"] = network and user_function("--network", network)
    may_replace = overwrite or _has_resumable_run(out)
    output.check_run_folder(out, may_replace, tabular=False)
    world = open_simulator(request.source, simulator, dict(request.job.readings))
    with activity("Training") as detail:
        tell = _telling(detail, problem, training.steps)
        solution = train(
            world, problem, checkpoint=out, overwrite=overwrite, progress=tell, **settings
        )
    output.print_result(solution, as_json, **({"history": solution.history} if history else {}))
    output.save_run(solution, out, may_replace)
    return output.exit_code(solution)


def _has_resumable_run(out: Path | None) -> bool:
    """Whether the run in `out` came from the checkpoint there, which rejects any other job."""
    from surefoot.formats.run import read_run_summary
    from surefoot.online.journal import is_checkpoint_of

    return out is not None and is_checkpoint_of(out, read_run_summary(out))


def _shaping(text: str) -> tuple[str, Any]:
    signal, _, function = (part.strip() for part in text.rpartition("="))
    if not signal:
        raise InputError(f"--shaping {text!r}: write SIGNAL=MODULE:FUNCTION.")
    return signal, user_function("--shaping", function)


def _telling(
    detail: Callable[[str], None], problem: Problem, steps: float | None
) -> Callable[[Round], None]:
    from surefoot.online.settings import Settings
    from surefoot.report.display import number

    def tell(now: Round) -> None:
        pairs = zip(problem.aims, (now.value, *now.worst_cases), strict=True)
        found = ", ".join(f"{signal} {number(value, 4)}" for (signal, _), value in pairs)
        done = (now.steps or 0) >= (steps or Settings.steps)
        detail("checking on fresh episodes" if done else f"{now.steps:,} steps, {found}")

    return tell
