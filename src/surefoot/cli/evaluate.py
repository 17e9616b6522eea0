"""`surefoot evaluate`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from surefoot.cli import output
from surefoot.cli.files import check_network_is_used, read_policy_or_run, user_function
from surefoot.cli.log_options import LogOptions
from surefoot.cli.options import (
    AsJson,
    ModelOptions,
    Network,
    Overwrite,
    ProblemOptions,
    RunFolder,
    SourcePath,
    argument,
    of_output,
    option,
)
from surefoot.cli.progress import activity
from surefoot.cli.simulator_options import SimulatorOptions
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.api.solution import Solution


def evaluate(
    *,
    first: Annotated[
        str | None,
        argument("POLICY", "A run folder, policy file or MODULE:FUNCTION, or use --policy."),
    ] = None,
    second: SourcePath = None,
    policy: Annotated[
        str | None,
        option("--policy", "RUN_OR_FILE", "The policy. A run's problem is the default problem."),
    ] = None,
    stated: ProblemOptions,
    reading: ModelOptions,
    log: LogOptions,
    simulator: SimulatorOptions,
    episodes: Annotated[
        int | None,
        option("--episodes", "COUNT", "By default, until the limits are settled.", "Simulator"),
    ] = None,
    regressor: Annotated[
        str | None, option("--regressor", "NAME", "For fitted Q evaluation, as in learn.", "Log")
    ] = None,
    features: Annotated[
        str | None, option("--features", "MODULE:FUNCTION", "Your features, as in learn.", "Log")
    ] = None,
    confidence: Annotated[
        float | None, option("--confidence", "LEVEL", "Of the intervals. By default 0.995.", "Log")
    ] = None,
    horizon: Annotated[
        int | None, option("--horizon", "STEPS", "The length of a total, at discount 1.", "Log")
    ] = None,
    seed: Annotated[
        int | None, option("--seed", "NUMBER", "For a log or simulator. By default 0.")
    ] = None,
    network: Network = None,
    find_radii: Annotated[
        bool, of_output("--break-even", None, "Find the largest radius at which each limit holds.")
    ] = False,
    transitions: Annotated[
        Path | None,
        of_output("--worst-transitions", "FILE", "Save nature's choices, as CSV or Parquet."),
    ] = None,
    out: RunFolder = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> int:
    """Find a given policy's worst cases, and whether it keeps the limits."""
    from surefoot.api.evaluate import evaluate
    from surefoot.cli.job import Request
    from surefoot.cli.sources import opened_source
    from surefoot.tabular.model import Model

    if policy is not None and second is not None:
        raise InputError("--policy names the policy, so give only the source beside it.")
    given, path = (first, second) if policy is None else (policy, first)
    if given is None or (policy is None and path is None and stated.file is None):
        raise InputError("Give a policy and a source: surefoot evaluate SOURCE --policy RUN.")
    request = Request(path, reading, stated, log)
    rules, run = read_policy_or_run(given, network)
    check_network_is_used(network, [rules])
    request.follow(run)
    output.check_run_folder(out, overwrite, tabular=None)
    if transitions is not None:
        _check_transitions_path(transitions, out, overwrite)
    fitting: dict[str, Any] = {"regressor": regressor, "confidence": confidence, "horizon": horizon}
    fitting["features"] = features and user_function("--features", features)
    source = opened_source(request, simulator, logs=True)
    with source as (model, problem), activity("Evaluating") as detail:
        if (find_radii or transitions) and not isinstance(model, Model):
            raise InputError("--break-even and --worst-transitions need a model.")
        if out is not None and callable(rules) and not isinstance(model, Model):
            raise InputError(
                "--out saves the policy too, and a function cannot be saved. Use --json."
            )
        if find_radii and not problem.constraints:
            raise InputError("--break-even needs a limit. Give one with --constraint.")
        is_tabular = isinstance(model, Model) or getattr(rules, "tabular", False)
        output.check_run_folder(out, overwrite, is_tabular, problem)
        solution = evaluate(rules, model, problem, episodes=episodes, seed=seed or 0, **fitting)
        more = {}
        if find_radii:
            from surefoot.api.frontier import break_even
            from surefoot.tabular.by_radius import RadiusAxis

            detail("finding where each limit gives way")
            radii, axis = break_even(rules, model, problem), RadiusAxis(model, problem).label
            more = {"break_even": [each.to_dict() for each in radii], "radius_label": axis}
    output.print_result(solution, as_json, **more)
    if find_radii and not as_json:
        from surefoot.report.tables import break_even_table
        from surefoot.report.terminal import table_view

        output.print_text("")
        output.print_view(table_view(break_even_table(radii, axis)))
    output.save_run(request.recorded(solution), out, overwrite)
    if transitions is not None:
        output.saving(transitions, lambda: _save_transitions(solution, transitions, overwrite))
    return output.exit_code(solution)


def _check_transitions_path(path: Path, out: Path | None, overwrite: bool) -> None:
    from surefoot.formats.run_files import POLICY_FILE

    output.check_new_table("--worst-transitions", path, overwrite)
    run_paths = [] if out is None else [out, out / POLICY_FILE]
    if os.path.realpath(path) in map(os.path.realpath, run_paths):
        raise InputError(f"--worst-transitions: --out also writes {path}. Choose another name.")


def _save_transitions(solution: Solution, path: Path, overwrite: bool) -> None:
    import polars as pl

    from surefoot.formats.output import save_frame

    aims = solution.problem.aims
    parts = [
        solution.worst_transitions(aims.index((signal, sign)), component).select(
            pl.lit(signal).alias("signal"),
            pl.lit("lowest" if sign > 0 else "highest").alias("worst"),
            pl.lit(component).alias("component"),
            pl.all(),
        )
        for signal, sign in dict.fromkeys(aims)
        for component in range(len(solution.components))
    ]
    save_frame(pl.concat(parts, how="vertical_relaxed"), path, overwrite)
