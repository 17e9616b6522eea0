"""The tables that describe a result. Each is capped, and its caption says what was left out."""

import math
from collections.abc import Sequence

from surefoot.core.frontier import BreakEven, FrontierResult
from surefoot.core.results import ComponentResult, ConstraintResult, Harm, Insight, Result
from surefoot.report.display import (
    MISSING,
    Flag,
    Table,
    against,
    distinct,
    exact,
    label,
    limit_text,
    number,
    percent,
    rounded_down,
    slack,
)
from surefoot.report.evidence import interval_text
from surefoot.report.sentences import (
    mixture_text,
    standing,
    standing_alone,
    status_flag,
    varied_name,
)
from surefoot.uncertainty.base import Nominal

_MOST_LIMITS, _MOST_COMPONENTS, _MOST_HARMS, _MOST_POINTS = 200, 12, 40, 200
_LIMIT_COLUMNS = 4


def _left_out(shown: int, total: int, what: str) -> str:
    return f" Showing {shown:,} of {total:,} {what}." if shown < total else ""


def pressing_limits(result: Result, most: int) -> list[int]:
    """Positions of at most so many limits, in the order given. Broken and priced ones are kept."""
    limits = result.constraints
    ranked = sorted(range(len(limits)), key=lambda at: (limits[at].holds, not limits[at].price))
    return sorted(ranked[:most])


def heaviest(weights: Sequence[float], most: int) -> list[int]:
    """Positions of at most so many components, in their own order."""
    return sorted(sorted(range(len(weights)), key=lambda at: -weights[at])[:most])


def _plainly_sampled(result: Result) -> bool:
    """With samples and no set, the worst case and the nominal value are one estimate."""
    return result.evidence is not None and isinstance(result.problem.uncertainty, Nominal)


def objective_table(result: Result) -> Table:
    facts = {
        "Worst case": (result.value, 6, ""),
        "Nominal": (result.nominal, 6, "Nominal: if the model is exact. "),
        "Bound": (result.bound, 6, "Bound: no policy within the limits can beat it. "),
        "Gap": (result.gap, 3, "Gap: the most that is left to gain."),
    }
    if _plainly_sampled(result):
        facts = {"Value": (result.value, 6, "")}
    known = {name: fact for name, fact in facts.items() if fact[0] is not None}
    row = [label(result.problem.objective), *(number(x, digits) for x, digits, _ in known.values())]
    caption = "".join(meaning for _, _, meaning in known.values()).strip()
    columns = ["Signal", *known]
    if result.evidence is not None and result.evidence.interval is not None:
        columns.append("Interval")
        row.append(interval_text(result.evidence.interval))
    return Table("Objective", columns, "l" + "r" * (len(row) - 1), [row], caption)


def limits_table(result: Result) -> Table | None:
    if not result.constraints:
        return None
    limits = [result.constraints[at] for at in pressing_limits(result, _MOST_LIMITS)]
    columns: dict[str, Sequence[str | Flag]] = {
        "Limit": [limit_text(c) for c in limits],
        "Nominal": [against(c.nominal, c, c.holds and c.nominal == c.worst_case) for c in limits],
        "Worst case": [against(c.worst_case, c, c.holds) for c in limits],
        "Interval": [interval_text(c.interval) for c in limits],
        "Slack": [_slack_text(c) for c in limits],
        "Price": [number(c.price, 4) for c in limits],
        "Standing": [standing(c) for c in limits],
    }
    columns = {name: cells for name, cells in columns.items() if set(cells) != {MISSING}}
    caption = "Slack: the room left in the worst case."
    if _plainly_sampled(result):
        names = {name: "Value" if name == "Worst case" else name for name in columns}
        columns = {names[name]: cells for name, cells in columns.items() if name != "Nominal"}
        caption = "Slack: the room left."
    if "Interval" in columns and result.evidence is not None and not result.evidence.exact:
        level = percent(result.evidence.confidence)
        kind = "an approximate" if result.evidence.approximate else "a"
        caption += f" Interval: each end is {kind} {level} bound for all limits at once."
    if "Price" in columns:
        objective = label(result.problem.objective)
        gain = "gain" if result.problem.sign > 0 else "saving"
        caption += f" Price: the {gain} in {objective} for each unit by which the limit is relaxed."
    caption += _left_out(len(limits), len(result.constraints), "limits, the most pressing")
    rows = [*zip(*columns.values(), strict=True)]
    return Table("Limits", [*columns], "l" + "r" * (len(columns) - 2) + "l", rows, caption)


def _slack_text(limit: ConstraintResult) -> str:
    binds = limit.holds and against(limit.worst_case, limit, True) == exact(limit.limit)
    return "0" if binds else number(limit.slack, 4)


def components_table(result: Result) -> Table | None:
    components = result.components
    if len(components) < 2:
        return None
    limits = pressing_limits(result, _LIMIT_COLUMNS)
    shown = heaviest([c.weight for c in components], _MOST_COMPONENTS)

    def row(at: int, own: ComponentResult) -> list[str | Flag]:
        cells: list[str | Flag] = [str(at), percent(own.weight), number(own.value)]
        for worst, limit in ((own.worst_cases[k], result.constraints[k]) for k in limits):
            text = against(worst, limit, own.holds)
            cells.append(text if own.holds or slack(worst, limit) >= 0 else Flag(text, "bad"))
        return [*cells, standing_alone(result, own)] if limits else cells

    names = [result.problem.objective, *(result.constraints[k].signal for k in limits)]
    return Table(
        "Each component's own worst cases",
        ["Component", "Weight", *(label(name, 24) for name in names), *["Alone"] * bool(limits)],
        "lr" + "r" * len(names) + "l" * bool(limits),
        [row(at, components[at]) for at in shown],
        mixture_text(result)
        + _left_out(len(shown), len(components), "components, the heaviest")
        + _left_out(len(limits), len(result.constraints), "limits"),
    )


def harms_table(insight: Insight) -> Table | None:
    by_signal: dict[str, list[Harm]] = {}
    for harm in insight.harms:
        by_signal.setdefault(harm.signal, []).append(harm)
    if not by_signal:
        return None
    each = max(1, min(5, _MOST_HARMS // len(by_signal)))
    shown = [harm for harms in by_signal.values() for harm in harms[:each]][:_MOST_HARMS]
    rows = [
        [
            *(label(name, 40) for name in (h.signal, h.state, h.action, h.next_state)),
            *(percent(h.nominal), percent(h.worst), number(h.loss, 3)),
        ]
        for h in shown
    ]
    return Table(
        "Where nature hurts most",
        ["Signal", "State", "Action", "Pushed towards", "Nominal chance", "Worst chance", "Harm"],
        "llllrrr",
        rows,
        "Harm is this state and action's part of the distance between the signal's nominal value "
        "and its worst case. Better data on these transitions would help most.",
    )


def break_even_table(found: Sequence[BreakEven], axis: str) -> Table:
    def reach(radius: float | None) -> str | Flag:
        if radius is None:
            return Flag("broken even at 0", "bad")
        return Flag("any", "good") if math.isinf(radius) else rounded_down(radius)

    rows = [[limit_text(each), reach(each.radius)] for each in found]
    caption = f"The largest {axis} at which this policy keeps each limit."
    return Table("Break-even", ["Limit", "Holds up to"], "lr", rows, caption)


def frontier_table(frontier: FrontierResult) -> Table | None:
    if not frontier.results:
        return None
    first, total = frontier.results[0], len(frontier.results)
    limits = pressing_limits(first, _LIMIT_COLUMNS)
    shown = sorted({k * (total - 1) // (_MOST_POINTS - 1) for k in range(_MOST_POINTS)})
    rows: list[list[str | Flag]] = []
    for at, point in zip(shown, distinct([frontier.points[at] for at in shown]), strict=True):
        result = frontier.results[at]
        value = number(result.value if result.status not in ("infeasible", "unknown") else None)
        prices = [number(result.constraints[k].price, 4) for k in limits]
        rows.append([point, status_flag(result), value, number(result.bound), *prices])
    names = [f"Price of {label(first.constraints[k].signal, 24)}" for k in limits]
    return Table(
        "Frontier",
        [varied_name(frontier), "Status", label(first.problem.objective, 24), "Bound", *names],
        "rlrr" + "r" * len(limits),
        rows,
        _left_out(len(shown), total, "points").strip(),
    )
