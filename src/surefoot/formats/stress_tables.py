"""A stress test as Polars frames, at full precision."""

from typing import Any

import polars as pl

from surefoot.errors import unknown
from surefoot.fork_guard import require_polars_threads
from surefoot.shifts.results import Range, StressResult

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("policy", "shift", "signal", "sense", "standing"), pl.String),
    **dict.fromkeys(("episodes", "levels_held"), pl.Int64),
    "unshifted": pl.Boolean,
}


def stress_frame(result: StressResult, table: str) -> pl.DataFrame:
    require_polars_threads()
    makers = {"levels": _levels, "ranges": _ranges}
    if table not in makers:
        raise unknown("table", table, makers)
    names, rows = makers[table](result)
    return pl.DataFrame(rows, {x: _TYPES.get(x, pl.Float64) for x in names.split()}, orient="row")


def _levels(result: StressResult) -> tuple[str, list[tuple[Any, ...]]]:
    """The objective's rows have no sense, limit or standing."""
    aims = [
        (result.objective, None, None),
        *((c.signal, c.sense, c.limit) for c in result.constraints),
    ]
    rows = [
        (
            *(curve.policy, curve.shift, point.level, point.level == curve.unshifted, *aim),
            *(own.value, own.low, own.high, standing, point.episodes),
        )
        for curve in result.curves
        for point in curve.points
        for aim, own, standing in zip(aims, point.values, (None, *point.standings), strict=True)
    ]
    return "policy shift level unshifted signal sense limit value low high standing episodes", rows


def _ranges(result: StressResult) -> tuple[str, list[tuple[Any, ...]]]:
    """The row for all the limits together has no signal."""
    limits = [*((c.signal, c.sense, c.limit) for c in result.constraints), (None, None, None)]
    rows = [
        (curve.policy, curve.shift, *limit, *vars(own).values())
        for curve in result.curves
        for limit, own in zip(limits, (*curve.ranges, curve.together), strict=True)
    ]
    return " ".join(["policy shift signal sense limit", *Range.__dataclass_fields__]), rows
