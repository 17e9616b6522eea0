"""The options that say how to read a log."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from surefoot.cli.options import ModelOptions, collect_entries, option
from surefoot.cli.simulator_options import typed_value
from surefoot.errors import InputError

of_log = functools.partial(option, panel="Log")

_ROLES = "action, episode, terminated, truncated, step, time or start"
_PHRASES = {
    "episode_limit": "--episode-limit",
    "signals=[...]": "--signal-columns",
    "by observation=[...] or": "by",
    "in action_labels": "in --action-labels",
    "option observation": "option --observation",
    "as in action='mode' or ": "as in ",
    "by ends='truncated' or ": "by ",
}


@dataclass(frozen=True)
class LogOptions:
    """How to read the log. A list of names is apart by commas, or the option is repeated."""

    observation: Annotated[
        list[str] | None,
        of_log("--observation", "COLUMNS", "What the policy sees, as in speed,load or 'obs_*'."),
    ] = None
    next_observation: Annotated[
        list[str] | None,
        of_log("--next-observation", "COLUMNS", "Their next values, if not named next_speed."),
    ] = None
    signal_columns: Annotated[
        list[str] | None,
        of_log(
            "--signal-columns", "COLUMNS", "The signals to read. By default, all other numbers."
        ),
    ] = None
    columns: Annotated[
        list[str] | None,
        of_log("--column", "ROLE=NAME", f"Your name for {_ROLES}. Repeatable."),
    ] = None
    ends: Annotated[
        str | None,
        of_log("--ends", "HOW", "terminated or truncated: how an episode with no flag stops."),
    ] = None
    action_labels: Annotated[
        list[str] | None,
        of_log("--action-labels", "ACTIONS", "Every action, where some never occur in the log."),
    ] = None
    episode_limit: Annotated[
        int | None,
        of_log("--episode-limit", "STEPS", "When episodes time out, for D4RL with no timeouts."),
    ] = None

    def keys(self) -> dict[str, Any]:
        """The options that were given, as a problem file would state them."""
        labels = _listed(self.action_labels)
        keys = {
            "observation": _listed(self.observation),
            "next_observation": _listed(self.next_observation),
            "signal_columns": _listed(self.signal_columns),
            "columns": _roles(self.columns) if self.columns else None,
            "ends": self.ends,
            "action_labels": labels and [_label(text, typed_value(text)) for text in labels],
            "episode_limit": self.episode_limit,
        }
        return {key: value for key, value in keys.items() if value is not None}


@dataclass(frozen=True)
class OnlyLogOptions(LogOptions):
    """For a command that takes no model, and so lacks these two among `ModelOptions`."""

    sheet: Annotated[str | None, of_log("--sheet", "NAME", "The sheet of a workbook.")] = None
    readings: Annotated[
        list[str] | None,
        of_log("--reading", "SIGNAL=KIND", "Whether a signal is per action or per transition."),
    ] = None

    @property
    def shared(self) -> ModelOptions:
        return ModelOptions(sheet=self.sheet, readings=self.readings)


@contextmanager
def in_typed_terms() -> Iterator[None]:
    """Reword a reader's errors, which name keyword arguments."""
    try:
        yield
    except InputError as error:
        message = str(error)
        for phrase, typed in _PHRASES.items():
            message = message.replace(phrase, typed)
        raise InputError(message) from None


def _listed(texts: list[str] | None) -> list[str] | None:
    names = [name.strip() for text in texts or () for name in text.split(",")]
    return [name for name in names if name] or None


def _label(text: str, value: Any) -> Any:
    return value if isinstance(value, int | float) and str(value) == text else text


def _roles(texts: list[str]) -> dict[str, Any]:
    from surefoot.formats.log_columns import ROLES

    roles = []
    for text in texts:
        role, _, name = (part.strip() for part in text.partition("="))
        if role not in ROLES or not name:
            raise InputError(f"--column {text!r}: write ROLE=NAME, where ROLE is {_ROLES}.")
        roles.append((role, name))
    return collect_entries("--column", roles)
