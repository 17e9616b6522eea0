"""The options that name a simulator, and the simulator that they name."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from surefoot.cli.files import user_function
from surefoot.cli.options import collect_entries, option
from surefoot.errors import InputError

if TYPE_CHECKING:
    from surefoot.simulation.simulator import Simulator


@dataclass(frozen=True)
class SimulatorOptions:
    """How to make the environment."""

    env_options: Annotated[
        list[str] | None,
        option(
            "--env-option", "NAME=VALUE", "An argument of the environment. Repeatable.", "Simulator"
        ),
    ] = None
    signal_function: Annotated[
        str | None,
        option(
            "--signals",
            "MODULE:FUNCTION",
            "Your function from a step to more signals.",
            "Simulator",
        ),
    ] = None
    scenarios: Annotated[
        list[str] | None,
        option(
            "--scenario",
            "NAME=VALUE;...",
            "A variant with these arguments, for --uncertainty scenarios. Repeatable.",
            "Simulator",
        ),
    ] = None


def open_simulator(
    env: str, options: SimulatorOptions, readings: dict[str, str] | None = None
) -> Simulator | dict[str, Simulator]:
    """`env` is a Gymnasium id or `module:factory`. With scenarios, there is one for each."""
    from surefoot.simulation.simulator import Simulator

    named = options.signal_function
    signals = None if named is None else user_function("--signals", named)
    base = Simulator(env, signals, readings, **_arguments("--env-option", options.env_options))
    variants = {
        text: base.with_options(**_arguments("--scenario", text.split(";")))
        for text in options.scenarios or ()
    }
    return variants or base


def _arguments(flag: str, texts: list[str] | None) -> dict[str, Any]:
    pairs = []
    for text in texts or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (equals and name.isidentifier()):
            raise InputError(f"{flag} {text!r}: write NAME=VALUE, as in is_slippery=false.")
        pairs.append((name, typed_value(value)))
    return collect_entries(flag, pairs)


def typed_value(text: str) -> Any:
    """A number, truth value or list as JSON or Python spells it. Anything else stays text."""
    words = {"true": True, "false": False, "none": None}
    if text.lower() in words:
        return words[text.lower()]
    for read in (json.loads, float):
        try:
            return read(text)
        except ValueError, RecursionError:
            continue
    return text
