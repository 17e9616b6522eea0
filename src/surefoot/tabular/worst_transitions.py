"""The transitions that nature picks against a policy, and where they hurt most."""

from typing import Any, NamedTuple

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.results import Harm
from surefoot.optimize.game import Column, Mixture
from surefoot.tabular.assemble import offsets
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule

_HARMS = 8


class WorstLaws(NamedTuple):
    """One entry for each row and successor that has any probability, nominally or at worst."""

    row: Any
    successor: Any
    worst: Floats
    nominal: Floats


def worst_term(judge: Judge, mixture: Mixture[Rule], aim: int) -> int:
    """The term that decides the worst case of the objective (0) or a constraint (from 1)."""
    values = judge.setting.by_signal(mixture.mean(lambda c: c.values))
    return aim * len(judge.setting.stages) + int(values[aim].argmin())


def worst_laws(
    judge: Judge, column: Column[Rule], term: int, accuracy: float, rows: Any = None
) -> WorstLaws:
    """Nature's best response in these rows, or else in each row that the rule uses."""
    world, payoff = judge.setting.terms[term]
    model, size, values = world.model, world.size, judge.valued(column, term, accuracy).values
    rows = np.unique(column.plan.row if rows is None else rows).astype(np.uint32)
    states = model.row_state[rows]
    ranks = np.arange(len(rows)) - states.searchsorted(states)
    keys, worst = [], []
    # A chain merges a state's rows, so take one row of each state at a time.
    for rank in range(int(ranks.max()) + 1):
        own, owners = rows[ranks == rank], states[ranks == rank]
        rule = Rule(offsets(np.bincount(owners, minlength=size)), own, np.ones(len(own)))
        chain = world.respond(payoff, values, rule)
        keys.append(np.repeat(own, np.diff(chain.start)[owners]) * np.int64(size) + chain.successor)
        worst.append(chain.probability)
    outcomes = model.outcomes_of(rows)
    listed = model.row_of(outcomes) * size + model.successor[outcomes]
    given = sum(map(len, keys))
    merged, at = np.unique(np.concatenate([*keys, listed]), return_inverse=True)
    laws = (
        np.bincount(at[:given], np.concatenate(worst), len(merged)).astype(np.float64),
        np.bincount(at[given:], model.probability[outcomes], len(merged)).astype(np.float64),
    )
    kept = (laws[0] > 0) | (laws[1] > 0)
    return WorstLaws(merged[kept] // size, merged[kept] % size, laws[0][kept], laws[1][kept])


def harms(judge: Judge, mixture: Mixture[Rule], aim: int) -> list[Harm]:
    """The rows that do most to part one signal's worst case from its nominal value.

    That distance is the sum over rows of the nominal visits, times what the worst law takes from
    the row's backup of the worst-case values.
    """
    setting, model = judge.setting, judge.setting.model
    if (plain := judge.nominal) is None or setting.linear:
        return []
    accuracy = 1e-5 * setting.units
    world, payoff = setting.terms[aim]
    loss, parts = np.zeros(len(model.row_action)), []
    for weight, column in list(zip(mixture.weights, mixture.columns, strict=True))[:_HARMS]:
        rule, values = column.plan, judge.valued(column, aim, accuracy[aim]).values
        nominal_world, nominal_payoff = plain.setting.terms[aim]
        taken = nominal_world.row_values(nominal_payoff, values) - world.row_values(payoff, values)
        twin = plain.column(rule, np.full(len(accuracy), np.inf))
        visits = plain.visits(twin, aim, values, 1e-5)
        parts.append(np.zeros_like(loss))
        parts[-1][rule.row] = (
            weight * rule.share * visits[model.row_state[rule.row]] * taken[rule.row]
        )
        loss += parts[-1]
    hurt = np.flatnonzero(loss > 1e-9 * setting.units[aim])
    largest = hurt[np.argsort(-loss[hurt], kind="stable")[:_HARMS]]
    blamed = np.argmax([part[largest] for part in parts], axis=0)
    laws = {
        k: worst_laws(judge, mixture.columns[k], aim, accuracy[aim], largest[blamed == k])
        for k in set(blamed.tolist())
    }
    found = []
    for row, k in zip(largest.tolist(), blamed.tolist(), strict=True):
        _, successor, worst, nominal = (x[laws[k].row == row] for x in laws[k])
        at = int(np.argmax(worst - nominal))
        found.append(
            Harm(
                signal=setting.problem.aims[aim][0],
                state=str(model.states[int(model.row_state[row])]),
                action=str(model.actions[int(model.row_action[row])]),
                loss=float(loss[row]),
                next_state=str(world.model.states[int(successor[at])]),
                nominal=float(nominal[at]),
                worst=float(worst[at]),
            )
        )
    return found
