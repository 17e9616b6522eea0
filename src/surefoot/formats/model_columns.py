"""The role of each column in a model's table."""

from difflib import get_close_matches

from surefoot.errors import InputError, listing
from surefoot.formats.header import Columns, folded, is_nameless
from surefoot.formats.label_columns import read_labels
from surefoot.formats.table import Table

LAWS = {
    "probability": "probability",
    "count": "count",
    "probability_low": "low",
    "probability_high": "high",
}
"""The columns that define transition distributions, and their names in a `Model`."""
MODEL_COLUMNS = Columns(
    required=("state", "action", "next_state"),
    optional=(*LAWS, "scenario", "terminated"),
    text=("state", "action", "next_state", "scenario", "terminated"),
    aliases={
        "idstatefrom": "state",
        "idaction": "action",
        "idstateto": "next_state",
        "idoutcome": "scenario",
    },
    advice={"next_state": "If it is a log for learn, name its columns with --observation."},
)
READING = ":reading"
"""A column named `wear:reading` says how the signal `wear` is read."""

_LOG_COLUMNS = ("episode", "step", "truncated")
"""Columns of a log or of counts that are not signals."""
TARGET_READING = "target"
"""In a reading column, it marks the signal that is 1 on entering a target state."""


def is_valid_signal_name(name: str, has_counts: bool) -> bool:
    """Whether a column of this name would be read as a signal."""
    is_special = name.endswith(READING) or looks_like_an_end(name)
    return not (is_special or _is_reserved(name, has_counts) or is_nameless(name))


def _is_reserved(name: str, has_counts: bool) -> bool:
    return MODEL_COLUMNS.role(name) is not None or (has_counts and folded(name) in _LOG_COLUMNS)


def looks_like_an_end(name: str) -> bool:
    """Whether a column's name is a common or misspelt name for `terminated`."""
    word = folded(name)
    is_synonym = word in ("done", "dones", "terminal", "terminals", "isterminal", "isdone")
    return is_synonym or bool(get_close_matches(word, ["terminated"], cutoff=0.85))


def list_signal_columns(table: Table, has_counts: bool) -> tuple[list[str], dict[str, str]]:
    """Return the columns that may be signals, and the readings that the table declares."""
    signals, readings = [], {}
    for name in table.columns:
        if _is_reserved(name, has_counts):
            continue
        if name.endswith(READING) and name.removesuffix(READING) in table.columns:
            values, _ = read_labels(table, "reading", name)
            if len(values) > 1:
                raise InputError(f"{table.source}, column {name!r}: it has {listing(values)}.")
            readings[name.removesuffix(READING)] = values[0]
        else:
            signals.append(name)
    return signals, readings
