"""Keeping a user's text as text in a CSV file.

A spreadsheet runs a cell such as `=cmd()`, and our reader trims spaces. Such text is written
between apostrophes. Whether text needs them never depends on pairs of apostrophes around it,
so adding and removing one pair are exact inverses.
"""

import re

_FRAGILE = re.compile(r"\A(?:[=@\s]|[+-].|\Z)|\s\Z|[\r\n]")
_NUMBER = re.compile(r"[+-](?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")

MAYBE_FRAGILE = r"^['=@+\-\s\x1c-\x1f]|['\s\x1c-\x1f]$|[\r\n]|^$"
"""A Polars pattern that finds all text that this module, or trimming, might change."""


def _fragile(text: str) -> bool:
    core = text.strip("'")
    if core.startswith(("+", "-")) and len(text.rstrip("'")) < len(text.lstrip("'")):
        return True  # an apostrophe is left over at its end, so it is no lone sign and no number
    return bool(_FRAGILE.search(core)) and not _NUMBER.fullmatch(core)


def protected(text: str) -> str:
    """The form in which to write a label or a name."""
    return f"'{text}'" if _fragile(text) else text


def unprotected(cell: str) -> str:
    """The text that a cell stands for."""
    wrapped = len(cell) > 1 and cell[0] == cell[-1] == "'"
    return cell[1:-1] if wrapped and _fragile(cell) else cell
