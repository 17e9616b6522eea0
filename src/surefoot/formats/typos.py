"""Detection of labels that are probably mistyped forms of other labels."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import polars as pl

_MIN_WORD_LENGTH = 3
"""Shorter words are codes, such as the `n` and `s` of `move_n` and `move_s`."""
_MAX_LABEL_LENGTH = 100
_MAX_NEIGHBOR_COUNT = 2
"""A label with more neighbours belongs to a systematic family, such as `HHT`, `HTH` and `THH`."""
_STRAY_CHARACTERS = " \0.,;:!?*_'\"\u200b"
_WORD = re.compile(r"[A-Z]?[a-z]+|[^\W\d_]+")


def find_probable_typo(
    labels: Sequence[Any],
    candidates: Iterable[int],
    is_rare: Callable[[int, int], bool] = lambda candidate, neighbor: True,
) -> tuple[int, int] | None:
    """Return the indices of the first candidate within one edit of another label, and that label.

    `is_rare(candidate, neighbor)` confirms a pair. Letter case, Unicode form and punctuation at the
    ends count as one edit. A change of digits is no typo, since it distinguishes numbered labels.
    """
    candidate_indices = [index for index in candidates if isinstance(labels[index], str)]
    if not candidate_indices:
        return None
    texts = pl.Series([str(label) for label in labels])
    digits = texts.str.replace_all(r"\D+", "")
    is_comparable = digits.is_in(digits.gather(candidate_indices).implode())
    is_comparable &= digits.is_duplicated()
    is_comparable &= texts.str.len_chars() <= _MAX_LABEL_LENGTH
    indices_by_key: dict[str, list[int]] = defaultdict(list)
    for index in is_comparable.arg_true():
        for key in _build_deletion_keys(texts[index]):
            indices_by_key[key].append(index)
    for candidate in filter(is_comparable.item, candidate_indices):
        label = texts[candidate]
        similar = {i for key in _build_deletion_keys(label) for i in indices_by_key[key]}
        neighbors = [i for i in sorted(similar - {candidate}) if _is_one_edit(label, texts[i])]
        for neighbor in neighbors if len(neighbors) <= _MAX_NEIGHBOR_COUNT else ():
            if is_rare(candidate, neighbor):
                return candidate, neighbor
    return None


def _normalize_label(label: str) -> str:
    return unicodedata.normalize("NFKC", label).casefold().strip(_STRAY_CHARACTERS)


def _build_deletion_keys(label: str) -> set[str]:
    """Two labels within one edit of each other share a key."""
    text = _normalize_label(label)
    return {text[:i] + text[i + 1 :] for i in range(len(text)) if not text[i].isdigit()} | {text}


def _get_common_prefix_length(left: str, right: str) -> int:
    mismatches = (i for i, (a, b) in enumerate(zip(left, right, strict=False)) if a != b)
    return next(mismatches, min(len(left), len(right)))


def _is_one_edit(first: str, second: str) -> bool:
    """Whether one insertion, deletion, substitution or transposition in a word separates them."""
    shorter, longer = sorted((first, second), key=len)
    left, right = _normalize_label(shorter), _normalize_label(longer)
    if left == right:
        return len(left) > 1
    start = _get_common_prefix_length(left, right)
    suffix_length = _get_common_prefix_length(left[start:][::-1], right[start:][::-1])
    removed, added = (text[start : len(text) - suffix_length] for text in (left, right))
    is_transposition = len(removed) == 2 and removed == added[::-1]
    if max(len(removed), len(added)) > 1 and not is_transposition:
        return False
    if re.search(r"\d", removed + added):
        return False
    if not (removed + added).strip(" _-"):
        return start > 0  # a leading hyphen is a sign
    word = next((m[0] for m in _WORD.finditer(longer) if m.start() <= start < m.end()), "")
    is_short_word = word == longer and len(shorter) == 2 and word.islower()  # as `go` or `up`
    return len(word) >= (2 if is_transposition or is_short_word else _MIN_WORD_LENGTH)
