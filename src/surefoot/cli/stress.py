"""`surefoot stress`."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from surefoot.cli import output
from surefoot.cli.files import check_network_is_used, read_policy_or_run
from surefoot.cli.options import (
    AsJson,
    ModelOptions,
    Network,
    Overwrite,
    ProblemOptions,
    argument,
    of_output,
    option,
)
from surefoot.cli.progress import activity
from surefoot.cli.simulator_options import SimulatorOptions
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.api.solution import Solution


_of_sweep = functools.partial(option, panel="Sweep")


def stress(
    *,
    source: Annotated[
        str | None,
        argument(
            "SOURCE", "A Gymnasium id, MODULE:FACTORY, a model file, or a .toml problem file."
        ),
    ] = None,
    policies: Annotated[
        list[str],
        option(
            "--policy",
            "[NAME=]POLICY",
            "A run folder, policy file or MODULE:FUNCTION. Repeatable; those of one name are "
            "averaged. The first run's problem is the default one.",
        ),
    ],
    shifts: Annotated[
        list[str],
        option(
            "--shift",
            "NAME=LEVELS",
            "As in gravity=8,9.8,12, scale:length=0.5:2:7, action-noise=0,0.1 or, on a table, "
            "radius=0:0.4:9. Repeatable.",
        ),
    ],
    stated: ProblemOptions,
    simulator: SimulatorOptions,
    reading: ModelOptions,
    network: Network = None,
    episodes: Annotated[
        int | None,
        _of_sweep("--episodes", "COUNT", "For each level. By default 128, and more if unclear."),
    ] = None,
    horizon: Annotated[
        int | None, _of_sweep("--horizon", "STEPS", "Cut discounted episodes after so many.")
    ] = None,
    seed: Annotated[
        int | None, _of_sweep("--seed", "NUMBER", "Fixes the episodes. By default 0.")
    ] = None,
    workers: Annotated[
        int | None, _of_sweep("--workers", "COUNT", "Processes. By default, all for a long job.")
    ] = None,
    cluster: Annotated[
        str | None, _of_sweep("--cluster", "ADDRESS", "Run on Ray: local, auto or an address.")
    ] = None,
    out: Annotated[
        Path | None,
        of_output("--out", "DIR", "Save tables and a report. A killed sweep resumes from here."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> int:
    """Shift the world, and find the range over which each limit holds."""
    from surefoot.api.stress import stress
    from surefoot.cli.job import Request
    from surefoot.cli.sources import opened_source
    from surefoot.formats.stress_run import check_stress_folder
    from surefoot.shifts.text import as_shifts

    listed = as_shifts(shifts)
    if source is None and stated.file is None:
        raise InputError("Give a simulator or a model, as in: surefoot stress CartPole-v1 ...")
    request = Request(source, reading, stated)
    named, runs = _read_policies(policies, network)
    check_network_is_used(network, [policy for group in named.values() for policy in group])
    request.follow(*runs)
    if out is not None:
        with output.attribute_errors("--out"):
            check_stress_folder(out, overwrite)
    with (
        opened_source(request, simulator) as (world, problem),
        activity("Sweeping") as detail,
    ):
        test = stress(
            *(named, world, problem, listed),
            episodes=episodes,
            horizon=horizon,
            seed=seed or 0,
            workers=workers,
            cluster=cluster,
            checkpoint=out,
            progress=lambda done, total: detail(f"{done:,} of {total:,} cells done"),
        )
    code = output.print_stress(test, as_json)
    if out is not None:
        output.saving(out, lambda: test.save(out, overwrite=overwrite))
    return code


def _read_policies(
    texts: list[str], network: str | None
) -> tuple[dict[str, list[Any]], list[Solution | None]]:
    """The policies of each name, and the run of each policy that has one."""
    named: dict[str, list[Any]] = {}
    runs = []
    for text in texts:
        name, equals, given = text.partition("=")
        if not equals or os.path.exists(text):
            name = given = text
        policy, run = read_policy_or_run(given, network)
        runs.append(run)
        named.setdefault(name, []).append(policy)
    return named, runs
