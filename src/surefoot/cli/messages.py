"""Errors in the terms of the command line. The library names its own keyword arguments."""

import re
from collections.abc import Sequence

_KEYWORDS = (
    "batch|check_steps|copies|device|exploration|hidden|shaping|"
    "cluster|constraints?|deterministic|discount|distinct|ends|episodes|features|horizon|initial|layout|"
    "keep_support|learning_rate|max_rounds|method|points|price_bound|ranges?|readings?|"
    "regressor|seed|sheet|steps|target_gap|target|terminal|time_limit|tolerance|uncertainty|vary|workers"
)
_LEADING = re.compile(rf"(?:The option )?({_KEYWORDS})(?=[: ])")
_SINGULAR = {"constraints": "constraint", "ranges": "range", "readings": "reading"}
_PHRASES = {
    "ask to overwrite it": "add --overwrite",
    "choose one with method": "choose one with --method",
    "unknown method": "--method: unknown method",
    "Give the discount": "Give --discount",
    "Give the layout": "Give --layout",
    "one of maximize and minimize": "one of --maximize and --minimize",
}


def _option(keyword: str) -> str:
    return "--" + _SINGULAR.get(keyword, keyword).replace("_", "-")


def is_about(message: str, keyword: str) -> bool:
    """Whether a library message blames this keyword argument."""
    match = _LEADING.match(message)
    return match is not None and _option(match[1]) == _option(keyword)


def as_typed(message: str, arguments: Sequence[str]) -> str:
    """The message, with `--time-limit` where it said `time_limit`."""
    match = _LEADING.match(message)
    # A message may also begin with a file's name, such as "seed 1.csv".
    if match and not any(len(x) > match.end() and message.startswith(x) for x in arguments):
        message = _option(match[1]) + message[match.end() :]
    for phrase, typed in _PHRASES.items():
        message = message.replace(phrase, typed)
    return message


def memory_message(error: Exception) -> str | None:
    """One line for a lack of memory, and None for any other error. PyTorch has its own forms."""
    on_device = type(error).__name__ == "OutOfMemoryError"
    if isinstance(error, MemoryError) or on_device or "DefaultCPUAllocator" in str(error):
        return f"there is not enough memory{' on the device' * on_device} for this job."
    return None


def usage_message(error: Exception) -> str | None:
    """One line for an error of the argument parser, and None for any other.

    Its errors are known by their method, since their class moves between versions of Typer.
    """
    if not hasattr(error, "format_message"):
        return None
    command = getattr(getattr(error, "ctx", None), "command_path", "surefoot")
    cause = " ".join(error.format_message().split())
    return f"{cause}{'' if cause.endswith(('.', '?')) else '.'} See '{command} --help'."
