"""`surefoot demo`."""

from surefoot.cli import output
from surefoot.cli.options import AsJson, Overwrite, RunFolder
from surefoot.cli.progress import activity


def demo(*, out: RunFolder = None, overwrite: Overwrite = False, as_json: AsJson = False) -> int:
    """See a plan that trusts its model break a limit, and a robust plan keep it."""
    from surefoot.studies.demo import demo_view, run_demo

    output.check_run_folder(out, overwrite, tabular=True)
    with activity("Running the demo"):
        story = run_demo()
    if as_json:
        output.print_json(story.to_dict())
    else:
        output.print_view(demo_view(story))
    output.save_run(story.robust, out, overwrite)
    return output.exit_code(story.robust)
