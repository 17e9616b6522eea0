"""`surefoot compare`."""

from typing import Annotated

from surefoot.cli import output
from surefoot.cli.files import read_policy_or_run
from surefoot.cli.options import AsJson, ModelOptions, ModelPath, ProblemOptions, option
from surefoot.cli.progress import activity


def compare(
    *,
    path: ModelPath = None,
    old: Annotated[str, option("--old", "RUN_OR_FILE", "The policy in use.")],
    new: Annotated[
        str, option("--new", "RUN_OR_FILE", "The candidate. A run's problem is the default one.")
    ],
    stated: ProblemOptions,
    reading: ModelOptions,
    as_json: AsJson = False,
) -> int:
    """Tell whether a new policy is safe to put in place of the old one."""
    from surefoot.api.compare import compare
    from surefoot.cli.job import Request

    request = Request(path, reading, stated)
    (before, old_run), (after, new_run) = map(read_policy_or_run, (old, new))
    request.follow(new_run, old_run)
    with request.opened() as (model, problem), activity("Comparing"):
        comparison = compare(before, after, model, problem)
    if as_json:
        output.print_json(comparison.to_dict())
    else:
        from surefoot.report.comparison import comparison_view

        output.print_view(comparison_view(comparison))
    return output.HOLDS if comparison.safe else output.NOT_HELD
