"""Results as Polars frames, at full precision. An empty table still has its columns."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any

import polars as pl

from surefoot.core.frontier import FrontierResult
from surefoot.core.results import Insight, Result
from surefoot.errors import unknown
from surefoot.fork_guard import require_polars_threads
from surefoot.formats.policy_table import policy_frame

_TYPES: dict[str, Any] = {
    **dict.fromkeys(("signal", "sense", "state", "action", "next_state", "status"), pl.String),
    "holds": pl.Boolean,
}


def result_frame(result: Result, table: str, insight_getter: Callable[[], Insight]) -> pl.DataFrame:
    """One of a result's tables. The insight is costly, so it is asked for only where needed."""
    require_polars_threads()
    makers: dict[str, Callable[[], pl.DataFrame]] = {
        "constraints": lambda: _constraints(result),
        "components": lambda: _numbered(
            _with_worst_cases(result, result.components, "weight value holds"), "component", 0
        ),
        "policy": lambda: policy_frame(result.policy),
        "history": lambda: _history(result),
        "by_radius": lambda: _with_worst_cases(result, insight_getter().by_radius, "radius value"),
        "harms": lambda: _frame(
            insight_getter().harms, "signal state action loss next_state nominal worst"
        ),
    }
    if table not in makers:
        raise unknown("table", table, makers)
    return makers[table]()


def frontier_frame(frontier: FrontierResult) -> pl.DataFrame:
    """One row for each point, with each limit's worst case and price."""
    require_polars_threads()
    results = frontier.results
    frame = _frame(results, "status holds value bound gap nominal")
    for field in ("worst_case", "price") if results else ():
        rows = [[getattr(limit, field) for limit in result.constraints] for result in results]
        frame = frame.with_columns(_by_limit(results[0], field, rows))
    return frame.insert_column(0, pl.Series("at", frontier.points, pl.Float64))


def _frame(records: Sequence[Any], fields: str) -> pl.DataFrame:
    return pl.DataFrame(
        [
            pl.Series(name, [*map(attrgetter(name), records)], _TYPES.get(name, pl.Float64))
            for name in fields.split()
        ]
    )


def _constraints(result: Result) -> pl.DataFrame:
    fields = "signal sense limit worst_case nominal slack price error holds"
    frame = _frame(result.constraints, fields)
    if result.evidence is None:
        return frame
    intervals = [limit.interval or (None, None) for limit in result.constraints]
    return frame.with_columns(
        pl.Series(name, [ends[at] for ends in intervals], pl.Float64)
        for at, name in enumerate(("low", "high"))
    )


def _numbered(frame: pl.DataFrame, name: str, first: int) -> pl.DataFrame:
    return frame.insert_column(0, pl.Series(name, range(first, first + len(frame)), pl.Int64))


def _by_limit(result: Result, field: str, rows: Iterable[Sequence[Any]]) -> list[pl.Series]:
    """A column `field:signal` for each limit, or `field:position:signal` if a signal repeats."""
    names, listed = [limit.signal for limit in result.constraints], list(rows)
    if len(set(names)) < len(names):
        names = [f"{at}:{name}" for at, name in enumerate(names)]
    return [
        pl.Series(f"{field}:{name}", [row[at] if row else None for row in listed], pl.Float64)
        for at, name in enumerate(names)
    ]


def _with_worst_cases(result: Result, records: Sequence[Any], fields: str) -> pl.DataFrame:
    columns = _by_limit(result, "worst_case", (record.worst_cases for record in records))
    return _frame(records, fields).with_columns(columns)


def _history(result: Result) -> pl.DataFrame:
    prices = _by_limit(result, "price", (played.prices for played in result.history))
    frame = _frame(result.history, "seconds value bound l_max l_min").with_columns(prices)
    if result.evidence is not None:
        steps = pl.Series("steps", [played.steps for played in result.history], pl.Int64)
        estimates = _by_limit(result, "worst_case", (x.worst_cases for x in result.history))
        frame = frame.with_columns(steps, *estimates)
    return _numbered(frame, "round", 1)
