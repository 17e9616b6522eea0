"""The action column of a log's table."""

import re
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from surefoot.errors import listing
from surefoot.formats.label_columns import lookalikes, read_labels
from surefoot.formats.numbers import read_numbers
from surefoot.formats.table import Table
from surefoot.formats.typos import find_probable_typo

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?|(?i:nan|-?inf)")
_MISSING_VALUES = ("nan", "#n/a")
_MISSING_NUMBERS = (*_MISSING_VALUES, "na", "n/a", "null")


def read_actions(table: Table, name: str, has_labels: bool, notes: list[str]) -> NDArray[Any]:
    """Each row's action: numbers if every cell is written as one, and otherwise text.

    `has_labels` says that `action_labels` was given, against which the actions are checked later.
    """
    column = table.columns[name]
    if (column.dtype.is_numeric() or column.dtype == pl.Boolean) and not column.null_count():
        return column.to_numpy() if column.dtype != pl.Decimal else column.cast(float).to_numpy()
    labels, (codes,) = read_labels(table, "action", name)
    texts = [str(label) for label in labels]
    if not table.typed and all(_NUMBER.fullmatch(text) for text in texts):
        first_rows = np.unique(codes, return_index=True)[1]
        distinct = Table(
            table.source,
            {name: pl.Series(texts)},
            lambda index: table.place(int(first_rows[index])),
            separator=table.separator,
        )
        return np.asarray(read_numbers(distinct, [name])[name][codes])
    if not table.typed and {text.lower() for text in texts} <= {"true", "false"}:
        return np.array([text.lower() == "true" for text in texts])[codes]
    if not has_labels:
        _reject_invalid_labels(table, name, texts, codes)
    if similar := lookalikes(labels):
        notes.append(f"The actions {listing(similar)} look alike, but are kept apart.")
    # References to a few strings take far less memory than a string for each row.
    return np.array(texts, object)[codes]


def _reject_invalid_labels(table: Table, name: str, texts: list[str], codes: NDArray[Any]) -> None:
    """A mistyped label would take its rows, and their costs, away from the intended action."""
    counts = np.bincount(codes)
    words = [index for index, text in enumerate(texts) if not _NUMBER.fullmatch(text)]

    def reject_action(index: int, cause: str) -> None:
        remedy = "If it is a separate action, list every action in action_labels."
        raise table.error(int((codes == index).argmax()), name, f"{cause} {remedy}")

    def is_typo(index: int, neighbor: int) -> bool:
        differs_in_case = texts[index].casefold() == texts[neighbor].casefold()
        return differs_in_case or is_rare(counts[index], counts[neighbor])

    missing_values = _MISSING_NUMBERS if len(words) < len(texts) else _MISSING_VALUES
    for index, text in enumerate(texts):
        if text.lower() in missing_values:
            reject_action(index, f"the action is missing ({text!r}).")
    if words and is_rare(counts[words].sum(), len(codes) - counts[words].sum()):
        reject_action(
            words[0], f"the action {texts[words[0]]!r} is rare, and the others are numbers."
        )
    if typo := find_probable_typo(texts, counts.argsort(kind="stable").tolist(), is_typo):
        index, neighbor = typo
        reject_action(
            index,
            f"the action {texts[index]!r} occurs in {counts[index]:,} of {len(codes):,} rows. "
            f"Did you mean {texts[neighbor]!r}?",
        )


def is_rare(count: Any, other_count: Any) -> bool:
    """Whether a label with `count` rows is rare beside one with `other_count` rows."""
    return bool(other_count >= count * (3 if count <= 2 else 20))
