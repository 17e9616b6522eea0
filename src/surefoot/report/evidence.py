"""What a result from samples claims, in words."""

from surefoot.core.results import Evidence, Result
from surefoot.report.display import Table, counted, label, number, percent


def grounds(evidence: Evidence) -> str:
    """How far the limits are established, as the end of a sentence."""
    if evidence.exact:
        return "in the deterministic simulator"
    about = "about " * evidence.approximate
    episodes = counted(evidence.episodes, "fresh episode")
    return f"at {about}{percent(evidence.confidence)} confidence on {episodes}"


def unverified_text(result: Result, evidence: Evidence) -> str:
    keeps = {0: "is valued", 1: "keeps the limit"}.get(len(result.constraints), "keeps the limits")
    if evidence.source == "log":
        return f"This policy {keeps} on estimates from the log only, so nothing is established."
    return (
        f"This policy {keeps} on average over {counted(evidence.episodes, 'episode')}, "
        "but that is not established."
    )


def interval_text(interval: tuple[float, float] | None) -> str:
    return "-" if interval is None else " to ".join(number(end, 4) for end in interval)


def estimates_table(result: Result) -> Table | None:
    """The log's estimates beside the simulator's values."""
    if result.evidence is None or not result.evidence.estimates:
        return None
    values = [result.value, *(limit.worst_case for limit in result.constraints)]
    listed = zip(result.problem.aims, result.evidence.estimates, values, strict=True)
    rows = [[label(name), number(guess, 4), number(seen, 4)] for (name, _), guess, seen in listed]
    caption = "Fitted Q evaluation on the log played no part in the status."
    columns = ["Signal", "Log's estimate", "Simulator"]
    return Table("How far the log was off", columns, "lrr", rows[:20], caption)
