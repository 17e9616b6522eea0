"""The commands, and how their outcomes become exit codes.

Commands import the library when they run, so that `--help` starts at once.
"""

from collections.abc import Sequence
from typing import Annotated

import typer

from surefoot import __version__
from surefoot.cli import (
    compare,
    convert,
    demo,
    evaluate,
    export,
    frontier,
    inspect,
    learn,
    report,
    reproduce,
    solve,
    stress,
    train,
)
from surefoot.cli.messages import as_typed, memory_message, usage_message
from surefoot.cli.options import StrictCommand, with_groups
from surefoot.cli.output import BAD_INPUT, print_text
from surefoot.cli.progress import tell, warnings_told
from surefoot.errors import InputError
from surefoot.storage import input_scope

app = typer.Typer(add_completion=False, context_settings={"help_option_names": ["-h", "--help"]})

for command in (
    demo.demo,
    solve.solve,
    learn.learn,
    train.train,
    evaluate.evaluate,
    compare.compare,
    frontier.frontier,
    stress.stress,
    inspect.inspect,
    report.report,
    convert.convert,
    export.export,
    reproduce.reproduce,
):
    app.command(cls=StrictCommand)(with_groups(command))


def _show_version(asked: bool) -> None:
    if asked:
        print_text(f"surefoot {__version__}")
        raise typer.Exit


@app.callback()
def _surefoot(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Policies that keep their limits when the world differs from the model.

    Exit codes: 0 the limits hold, 2 bad input, 3 infeasible or unknown, 4 unverified.
    """


def run(arguments: Sequence[str]) -> int:
    """Run one command, and give its exit code."""
    program = typer.main.get_command(app)
    try:
        with warnings_told(), input_scope():
            code = program.main([*arguments] or ["--help"], "surefoot", standalone_mode=False)
    except InputError as error:
        message = as_typed(str(error), arguments)
    except Exception as error:
        if (known := memory_message(error) or usage_message(error)) is None:
            raise
        message = known
    else:
        return int(code or 0)
    tell(f"Error: {message}")
    return BAD_INPUT
