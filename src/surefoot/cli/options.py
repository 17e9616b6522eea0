"""The options that several commands share, each declared once."""

import dataclasses
import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from surefoot.errors import InputError


def option(names: str, metavar: str | None, meaning: str, panel: str | None = None) -> Any:
    return typer.Option(
        names, metavar=metavar, help=meaning, rich_help_panel=panel, show_default=False
    )


def argument(metavar: str, meaning: str) -> Any:
    return typer.Argument(metavar=metavar, help=meaning, show_default=False)


of_model = functools.partial(option, panel="Model")
of_problem = functools.partial(option, panel="Problem")
of_search = functools.partial(option, panel="Search")
of_output = functools.partial(option, panel="Output")

ModelPath = Annotated[
    str | None, argument("MODEL", "A model file, gym:ID, or a .toml problem file that names one.")
]
SourcePath = Annotated[
    str | None,
    argument("SOURCE", "A model, a log, a Gymnasium id, MODULE:FACTORY, or a .toml problem file."),
]
Network = Annotated[
    str | None, option("--network", "MODULE:FACTORY", "Your own PyTorch module, if one is used.")
]
AsJson = Annotated[bool, of_output("--json", None, "Print one JSON object and nothing else.")]
RunFolder = Annotated[
    Path | None, of_output("--out", "DIR", "Save the run: results, policy and report.")
]
Overwrite = Annotated[
    bool, of_output("--overwrite", None, "Replace Surefoot's earlier output, never an input.")
]
Tolerance = Annotated[
    float | None,
    of_search("--tolerance", "SHARE", "The gap that counts as optimal. By default 1e-6."),
]
Deterministic = Annotated[
    bool, of_search("--deterministic", None, "Use one plain rule, with no randomness.")
]


@dataclass(frozen=True)
class ModelOptions:
    """How to read the model."""

    initial: Annotated[
        str | None,
        of_model("--initial", "START", "A state, 'uniform', or a state,probability file."),
    ] = None
    terminal: Annotated[
        list[str] | None, of_model("--terminal", "STATE", "Declare a state terminal. Repeatable.")
    ] = None
    distinct: Annotated[
        list[str] | None,
        of_model(
            "--distinct",
            "LABEL",
            "Declare a label correct although it resembles another. Repeatable.",
        ),
    ] = None
    target: Annotated[
        list[str] | None,
        of_model(
            "--target",
            "LABEL",
            "A PRISM or Storm label; reaching it ends and pays 1. Repeat it for a union.",
        ),
    ] = None
    readings: Annotated[
        list[str] | None,
        of_model("--reading", "SIGNAL=KIND", "Whether a signal is per action or per transition."),
    ] = None
    sheet: Annotated[str | None, of_model("--sheet", "NAME", "The sheet of a workbook.")] = None
    layout: Annotated[
        str | None,
        of_model(
            "--layout",
            "LAYOUT",
            "The order of an .npz file's axes, or 'log' if each row of a table is one "
            "observed step.",
        ),
    ] = None


@dataclass(frozen=True)
class ProblemOptions:
    """What to optimise, which limits to keep, and how wrong the model may be."""

    maximize: Annotated[
        str | None, of_problem("--maximize", "SIGNAL", "The signal to make large.")
    ] = None
    minimize: Annotated[
        str | None, of_problem("--minimize", "SIGNAL", "The signal to make small.")
    ] = None
    constraints: Annotated[
        list[str] | None,
        of_problem("--constraint", "LIMIT", "A limit such as 'wear <= 3'. Repeatable."),
    ] = None
    discount: Annotated[
        float | None, of_problem("--discount", "NUMBER", "From 0 to 1; 1 means episode totals.")
    ] = None
    uncertainty: Annotated[
        str | None,
        of_problem(
            "--uncertainty",
            "SET",
            "none, interval, scenarios, or one of contamination, l1, tv, linf, kl, chi2 and "
            "confidence with a size, as in l1:0.2. By default confidence:0.95 for a table of "
            "counts, interval for bounds, scenarios for scenarios, and otherwise none.",
        ),
    ] = None
    keep_support: Annotated[
        bool | None,
        of_problem("--keep-support/--any-support", None, "Move mass only to listed successors."),
    ] = None
    ranges: Annotated[
        list[str] | None,
        of_problem("--range", "SIGNAL=LOW:HIGH", "What a signal can pay in one step. Repeatable."),
    ] = None
    file: Annotated[
        Path | None,
        of_problem(
            "--problem",
            "FILE",
            "A TOML problem file. Options add to its lists and override its other keys.",
        ),
    ] = None


def given(group: object) -> dict[str, Any]:
    """The options of a group that the user typed."""
    return {name: value for name, value in vars(group).items() if value not in (None, [])}


def collect_entries[Value](option: str, pairs: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    """The NAME=VALUE arguments of a repeatable option. A name may have only one value."""
    entries: dict[str, Value] = {}
    for name, value in pairs:
        if name in entries and entries[name] != value:
            raise InputError(f"{option} sets {name!r} more than once. Give it one value.")
        entries[name] = value
    return entries


class StrictCommand(TyperCommand):
    """A command that rejects a repeated scalar option, of which Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, occurrences = self.make_parser(ctx).parse_args(list(args))
        for parameter, count in Counter(occurrences).items():
            if count > 1 and not parameter.multiple:
                name = " or ".join([max(parameter.opts, key=len), *parameter.secondary_opts])
                raise InputError(f"Option {name} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


def with_groups(command: Callable[..., int]) -> Callable[..., int]:
    """Show Typer the fields of each dataclass that a command takes, and hand the command one."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, own in inspect.signature(command).parameters.items():
        if isinstance(own.annotation, type) and dataclasses.is_dataclass(own.annotation):
            groups[name] = own.annotation
            parameters += inspect.signature(own.annotation).parameters.values()
        else:
            parameters.append(own)

    def flat(**values: Any) -> int:
        for name, group in groups.items():
            fields = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            values[name] = group(**fields)
        return command(**values)

    flat.__name__, flat.__doc__ = command.__name__, command.__doc__
    flat.__annotations__ = {own.name: own.annotation for own in parameters}
    signature = inspect.Signature([own.replace(kind=own.KEYWORD_ONLY) for own in parameters])
    vars(flat)["__signature__"] = signature
    return flat
