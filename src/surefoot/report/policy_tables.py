"""A policy as tables: its choices state by state, and a summary when there are too many."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.policy import Policy, TableRule
from surefoot.report.display import MISSING, Table, counted, label, percent
from surefoot.report.tables import heaviest

_COLUMNS, _ACTIONS_IN_A_CELL, _MOST_ACTIONS = 4, 3, 12


def acting_states(policy: Policy) -> Any:
    """Positions, among the first component's states, of those that are not terminal."""
    return np.flatnonzero(np.diff(policy.tables[0].start))


def small_choices_table(policy: Policy, most: int) -> Table | None:
    """All the choices, if they are listed and few."""
    small = policy.tabular and len(acting_states(policy)) <= most
    return choices_table(policy, most) if small else None


def choices_table(policy: Policy, most: int) -> Table:
    """At most so many states. Those where the components differ come first, then random ones."""
    first, states = policy.tables[0], acting_states(policy)
    places = [_places(first, rule, states) for rule in policy.tables]
    differs = _differing(policy, places)
    randomised = np.diff(first.start)[states] > 1
    order = np.lexsort((~randomised, ~differs))[:most].tolist()
    shown = heaviest(policy.weights.tolist(), _COLUMNS)
    rows = [
        [
            label(first.states[int(states[at])]),
            *(_choice(policy.tables[k], int(places[k][at])) for k in shown),
        ]
        for at in order
    ]
    names, said = ["Action"], []
    if not policy.stationary:
        names = [f"Component {k} ({percent(float(policy.weights[k]))})" for k in shown]
        count = counted(int(differs.sum()), "state")
        said.append(f"The components differ in {count}{', listed first' if differs.any() else ''}.")
    if len(shown) < len(policy.tables):
        said.append(f"Showing the {len(shown)} heaviest of {len(policy.tables):,} components.")
    if len(order) < len(states):
        said.append(f"Showing {len(order)} of {len(states):,} states; policy.csv has them all.")
    return Table("Policy", ["State", *names], "l" * (1 + len(names)), rows, " ".join(said))


def actions_table(policy: Policy) -> Table:
    """In what share of the states each action is taken."""
    shares: dict[str, float] = defaultdict(float)
    for weight, rule in zip(policy.weights.tolist(), policy.tables, strict=True):
        totals = np.bincount(rule.action, rule.probability) / rule.probability.sum()
        for action in np.flatnonzero(totals).tolist():
            shares[str(rule.actions[action])] += weight * float(totals[action])
    ranked = sorted(shares, key=lambda name: -shares[name])
    rows = [[label(name), percent(shares[name])] for name in ranked[:_MOST_ACTIONS]]
    if rest := ranked[_MOST_ACTIONS:]:
        rows.append([counted(len(rest), "other"), percent(sum(shares[name] for name in rest))])
    caption = f"Each of {len(acting_states(policy)):,} states counts once, however rarely visited."
    return Table("Policy in summary", ["Action", "Share of states"], "lr", rows, caption)


def _places(first: TableRule, rule: TableRule, states: Any) -> Any:
    """Where a rule keeps the first rule's states. One past its last stands for a missing state."""
    if rule.states == first.states:
        return states
    found = (rule.states.find(first.states[state]) for state in states.tolist())
    return np.array([len(rule.states) if at is None else at for at in found], np.int64)


def _differing(policy: Policy, places: list[Any]) -> Any:
    """Compare one random projection of each state's law, which costs a pass over each rule."""
    generator = np.random.default_rng(0)

    @cache
    def code(action: str) -> float:
        return generator.random()

    def projected(rule: TableRule, place: Any) -> Floats:
        codes = np.array([code(str(action)) for action in rule.actions])
        state = np.repeat(np.arange(len(rule.states)), np.diff(rule.start))
        sums = np.bincount(state, codes[rule.action] * rule.probability, len(rule.states) + 1)
        return np.asarray(sums[place], np.float64)

    projections = map(projected, policy.tables, places, strict=True)
    first = next(projections)
    differs = np.zeros(len(first), np.bool_)
    for other in projections:
        differs |= np.abs(other - first) > 1e-13
    return differs


def _choice(rule: TableRule, state: int) -> str:
    entries = range(*rule.start[state : state + 2]) if state < len(rule.states) else range(0)
    if len(entries) < 2:
        return label(rule.actions[int(rule.action[entries[0]])], 40) if entries else MISSING
    likeliest = sorted(entries, key=lambda j: -rule.probability[j])[:_ACTIONS_IN_A_CELL]
    parts = [
        f"{label(rule.actions[int(rule.action[j])], 40)} ({percent(float(rule.probability[j]))})"
        for j in likeliest
    ]
    rest = len(entries) - len(parts)
    return ", ".join(parts) + (f" and {rest:,} more" if rest else "")
