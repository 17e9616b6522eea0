"""`surefoot inspect`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from surefoot.cli import output
from surefoot.cli.files import is_run, is_stress_test, read_run
from surefoot.cli.log_options import LogOptions
from surefoot.cli.options import AsJson, ModelOptions, argument

if TYPE_CHECKING:
    from surefoot.cli.job import Request


def inspect(
    *,
    path: Annotated[
        str,
        argument("SOURCE", "A model, log, simulator, problem file, policy, run or stress test."),
    ],
    reading: ModelOptions,
    log_options: LogOptions,
    as_json: AsJson = False,
) -> int:
    """Show what a source, a policy or a run holds, and how it is read."""
    from surefoot.cli.job import Request

    request = Request(path, reading, log=log_options)
    if is_stress_test(path):
        from surefoot.api.stress import load_stress

        request.check_source_keys("a stress test")
        output.print_stress(load_stress(path), as_json)
    elif is_run(path) and not request.names_a_log:
        request.check_source_keys("a run")
        run = read_run(path)
        output.print_result(run, as_json, settings=run.settings, source=run.source)
    else:
        facts, view = _described(request)
        if as_json:
            output.print_json(facts)
        else:
            output.print_view(view(request.source, facts))
    return 0


def _described(request: Request) -> tuple[dict[str, Any], Callable[..., Any]]:
    """The facts about a source, and the function that lays them out."""
    from surefoot.formats.policy_table import holds_a_policy, read_policy
    from surefoot.formats.problem_file import names_a_simulator

    if names_a_simulator(request.source):
        from surefoot.report.simulator_contents import simulator_contents, simulator_view
        from surefoot.simulation.simulator import Simulator

        request.check_source_keys("a simulator", ["readings"])
        simulator = Simulator(request.source, None, dict(request.job.readings))
        return simulator_contents(simulator), simulator_view
    if request.names_a_log:
        from surefoot.report.log_contents import log_contents, log_contents_view

        return log_contents(request.log()), log_contents_view
    if holds_a_policy(Path(request.source)):
        from surefoot.report.policy_contents import policy_contents, policy_view

        request.check_source_keys("a policy")
        policy = read_policy(request.source)
        return policy_contents(policy), lambda source, _: policy_view(source, policy)
    from surefoot.report.contents import contents, contents_view

    return contents(request.model()), contents_view
