"""Declared per-step ranges of signals."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from surefoot.errors import unknown

Ranges = Mapping[str, tuple[float, float]]

# Four units in the last place of float32, the type of most simulators' and logs' values.
_RELATIVE_TOLERANCE = 4 * float(np.finfo(np.float32).eps)


def is_out_of_range(values: Any, low: Any, high: Any) -> Any:
    """Flag the values outside `[low, high]` by more than rounding, such as that of `-0.05 * 6`."""
    low_scale, high_scale = (np.where(np.isinf(end), 0.0, np.abs(end)) for end in (low, high))
    tolerance = _RELATIVE_TOLERANCE * np.maximum(low_scale, high_scale)
    return (values < low - tolerance) | (values > high + tolerance)


def merge_ranges(
    sources: Iterable[Ranges], overrides: Ranges | None = None
) -> dict[str, tuple[float, float]]:
    """Merge by signal the ranges of `sources`, such as an environment and a log.

    Where sources disagree, the result covers both. `overrides`, a problem's ranges, replace theirs.
    """
    merged: dict[str, tuple[float, float]] = {}
    for source in sources:
        for signal, (low, high) in source.items():
            merged_low, merged_high = merged.get(signal, (low, high))
            merged[signal] = min(low, merged_low), max(high, merged_high)
    return merged | dict(overrides or {})


def check_range_keys(ranges: Ranges, signals: Collection[str], location: str) -> None:
    """Raise InputError for a key of `ranges` that is not in `signals`."""
    for signal in ranges:
        if signal not in signals:
            raise unknown("signal", signal, signals, location)
