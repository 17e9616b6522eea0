"""What a result means, in the words that the terminal and the page share."""

from surefoot.core.frontier import FrontierResult
from surefoot.core.problem import Problem
from surefoot.core.results import Clash, ComponentResult, ConstraintResult, Insight, Result, Status
from surefoot.report.display import (
    Flag,
    Tone,
    against,
    counted,
    exact,
    joined,
    label,
    limit_text,
    number,
    percent,
    rounded_up,
    slack,
)
from surefoot.report.evidence import grounds, unverified_text
from surefoot.uncertainty.base import Nominal, Scenarios
from surefoot.uncertainty.confidence import Confidence

_TONES: dict[Status, Tone] = {"optimal": "good", "feasible": "good", "infeasible": "bad"}
_MOST_CLASHES, _MOST_NOTES, _LONGEST_NOTE = 12, 20, 800
_ROUNDING = 1e-9
_ROUGH = 1e-4
"""The trusting plan's worst cases are computed only to about this share of their size."""


def status_flag(result: Result) -> Flag:
    return Flag(result.status, _TONES.get(result.status, "doubt"))


def standing(limit: ConstraintResult) -> Flag:
    """Whether a limit holds. Within the error bound of it, neither answer is established."""
    if limit.holds:
        return Flag("holds", "good")
    if limit.interval is not None:
        broken = max(slack(end, limit) for end in limit.interval) < 0
    else:
        broken = limit.slack < -limit.error
    if broken:
        return Flag("broken", "bad")
    # On a table, a binding constraint is satisfied only up to rounding.
    min_slack = 0 if limit.interval else limit.error - _ROUNDING * abs(limit.limit)
    return Flag("unverified" if limit.slack >= min_slack else "unclear", "doubt")


def problem_text(problem: Problem) -> str:
    aim = "Maximise" if problem.sign > 0 else "Minimise"
    keeps_support = getattr(problem.uncertainty, "keep_support", False)
    support = ", on the support" if keeps_support and problem.uncertainty != Nominal() else ""
    return (
        f"{aim} {label(problem.objective)} at discount {exact(problem.discount)}, "
        f"with uncertainty {label(problem.uncertainty)}{support}."
    )


def _condition(result: Result) -> str:
    problem, evidence = result.problem, result.evidence
    if evidence is not None:
        where = "" if isinstance(problem.uncertainty, Nominal) else "in the worst case, "
        if evidence.source == "log":
            return f"{where}by the log's estimates"
        return where + (grounds(evidence) if result.holds else "in the simulator")
    if isinstance(problem.uncertainty, Nominal):
        return "if the model is exact"
    if isinstance(problem.uncertainty, Scenarios):
        return "in the worst scenario"
    if isinstance(problem.uncertainty, Confidence):
        return f"in the worst case at {percent(problem.uncertainty.level)} confidence"
    return "in the worst case"


def _all_limits(result: Result) -> str:
    count = len(result.constraints)
    return {1: "the limit", 2: "both limits"}.get(count, f"all {count:,} limits")


def verdict(result: Result) -> str:
    """One sentence that claims what the status does, and no more."""
    condition, limits = _condition(result), _all_limits(result)
    if result.status == "unverified" and result.evidence is not None:
        return unverified_text(result, result.evidence)
    if result.status == "unverified" and any(c.slack < -c.error for c in result.constraints):
        return (
            f"This policy keeps {limits} by the estimates from the counts, but not {condition}. "
            "More data may settle it."
        )
    if result.status == "unverified":
        claim = f"keeps {limits}" if result.constraints else f"reaches {number(result.value)}"
        return (
            f"This policy {claim} {condition} only if no amount is worse than those observed, so "
            "nothing is established."
        )
    if result.holds:
        earns = f"{label(result.problem.objective)} at {number(result.value)}"
        does = f"keeps {limits} {condition}, with {earns}"
        rivals = "policy within the limits"
        if not result.constraints:
            does, rivals = f"puts {earns} {condition}", "policy"
        if result.status == "optimal":
            return f"This policy {does}, and no {rivals} does better."
        return f"This policy {does}{'; a better one may exist' if result.settings else ''}."
    if not result.settings:
        return _evaluation_verdict(result)
    if result.status == "unknown":
        return f"No policy was found that keeps {limits} {condition}, and none was ruled out."
    clashing = [limit_text(result.constraints[clash.constraint]) for clash in result.clashes]
    together = " together" if len(clashing) > 1 else ""
    return f"No policy can keep {joined(clashing) or limits}{together} {condition}."


def _evaluation_verdict(result: Result) -> str:
    condition, missed = _condition(result), [c for c in result.constraints if not c.holds]
    broken = [c for c in missed if standing(c).tone == "bad"]
    if result.evidence is not None and not broken:
        names = joined([limit_text(c) for c in missed if c.slack < 0] or ["the limits"])
        return f"This policy seems to miss {names} {condition}, but the evidence is not firm."
    if result.status == "infeasible" or result.evidence is not None:
        broken = broken or missed
        return f"This policy breaks {joined([*map(limit_text, broken)])} {condition}."
    names = joined([*map(limit_text, missed)])
    return f"This policy is too close to {names} to tell whether it keeps the limits {condition}."


def remarks(result: Result) -> list[str]:
    """What a reader must know beside the verdict."""
    said = [_stopped(result.stopped)] if result.stopped else []
    if result.settings and result.status in ("infeasible", "unknown"):
        said.append("The numbers are those of the policy returned, which misses the limits.")
    said += [_give(result, clash) for clash in result.clashes[:_MOST_CLASHES]]
    if len(result.clashes) > _MOST_CLASHES:
        said.append(f"The clash involves {len(result.clashes) - _MOST_CLASHES:,} more limits.")
    if result.cost_of_determinism is not None:
        cost = number(result.cost_of_determinism, 4) if result.cost_of_determinism else "nothing"
        said.append(
            f"Using one deterministic rule costs {cost} in {label(result.problem.objective)}, "
            "against the best mixture found."
        )
    return said + notes(result)


def notes(result: Result) -> list[str]:
    return [label(note, _LONGEST_NOTE) for note in result.notes[:_MOST_NOTES]]


def _stopped(reason: str) -> str:
    cause = "was interrupted" if reason == "interrupted" else f"stopped at its {label(reason)}"
    return f"The search {cause}; this is the best that it had found."


def _give(result: Result, clash: Clash) -> str:
    limit = result.constraints[clash.constraint]
    alone = "If only that limit gives, no amount was found to be enough."
    if clash.give_alone is not None:
        alone = f"If only that limit gives, {rounded_up(clash.give_alone)} is enough."
    if not clash.give:
        return f"{limit_text(limit)} is part of the clash, though this policy keeps it. {alone}"
    return f"This policy misses {limit_text(limit)} by {number(clash.give, 4)}. {alone}"


def standing_alone(result: Result, component: ComponentResult) -> Flag:
    """Samples give a component estimates and no bound, so they cannot show that it holds."""
    if result.status == "unverified" or (result.evidence is not None and not result.evidence.exact):
        if all(
            slack(*pair) >= 0
            for pair in zip(component.worst_cases, result.constraints, strict=True)
        ):
            return Flag("unverified", "doubt")
    elif component.holds:
        return Flag("holds", "good")
    return Flag("breaks a limit", "bad")


def mixture_text(result: Result) -> str:
    """How a mixture is used, and which of its components would not do alone."""
    said = "One component is drawn at the start of each episode, by weight."
    tones = [standing_alone(result, component).tone for component in result.components]
    unsafe = [str(at) for at, tone in enumerate(tones) if tone == "bad"]
    if unsafe:
        who = "Component {} breaks" if len(unsafe) == 1 else "Components {} each break"
        said += f" {who.format(joined(unsafe))} a limit if used alone"
        said += ": the limits hold on average over the draw." if result.holds else "."
    return said


def robustness(result: Result, insight: Insight) -> list[str]:
    """What is given up against a plan that trusts the model, and what that plan risks."""
    trusting, problem = insight.trusting_value, result.problem
    if trusting is None or result.nominal is None:
        return []
    cost = problem.sign * (trusting - result.nominal)
    share = f" ({percent(abs(cost / trusting))})" if trusting else ""
    compared = f"{number(abs(cost), 4)}{share} {'worse' if cost > 0 else 'better'}"
    if abs(cost) <= _ROUGH * abs(trusting):
        compared = "about the same"
    said = [
        f"If the model is exact, the best plan that trusts it puts {label(problem.objective)} at "
        f"{number(trusting)}. This policy then reaches {number(result.nominal)}, which is "
        f"{compared}, and {number(result.value)} in the worst case."
    ]
    risks = [*zip(insight.trusting_worst_cases, problem.constraints, strict=False)]
    rooms = [slack(x, c) / (max(abs(x), abs(c.limit)) or 1.0) for x, c in risks]
    broken = [
        f"{limit_text(c)} (at {against(x, c)})"
        for (x, c), room in zip(risks, rooms, strict=True)
        if room < -_ROUGH
    ]
    if broken:
        said.append(f"In the worst case the trusting plan would break {joined(broken)}.")
    elif rooms and min(rooms) < _ROUGH:
        said.append("In the worst case the trusting plan would be at the very edge of a limit.")
    elif rooms:
        said.append(f"In the worst case the trusting plan would keep {_all_limits(result)}.")
    return said


def varied_name(frontier: FrontierResult) -> str:
    signal, _, sense = frontier.varied.rpartition(" ")
    if sense in ("<=", ">="):
        return f"{'upper' if sense == '<=' else 'lower'} limit on {label(signal, 40)}"
    return label(frontier.varied)


def frontier_verdict(frontier: FrontierResult) -> str:
    held, points = sum(result.holds for result in frontier.results), len(frontier.points)
    early = f" The sweep ended early: {label(frontier.stopped)}." if frontier.stopped else ""
    said = f"Solved at {counted(points, 'setting')} of the {varied_name(frontier)}"
    if any(result.constraints for result in frontier.results):
        said += f"; the limits hold at {'all' if held == points else held or 'none'} of them"
    return f"{said}.{early}"
