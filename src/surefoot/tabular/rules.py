"""Between users' policies, which speak in labels, and rules over a model's rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from surefoot.arrays import Floats, Integers
from surefoot.core.labels import Labels
from surefoot.core.policy import Policy, TableRule
from surefoot.core.probability import rounding_allowed
from surefoot.errors import InputError, unknown
from surefoot.tabular.assemble import offsets
from surefoot.tabular.layout import Rule
from surefoot.tabular.model import Model

_SECOND_LOOKS = 1000


def to_table_rule(model: Model, rule: Rule) -> TableRule:
    return TableRule(
        model.states, model.actions, rule.start, model.row_action.take(rule.row), rule.share
    )


def rule_from_shares(model: Model, shares: Floats) -> Rule:
    """The rule that takes each row in proportion to its entry."""
    rows = np.flatnonzero(shares > 0)
    states, size = model.row_state[rows], len(model.states)
    totals = np.bincount(states, shares[rows], size)
    start = offsets(np.bincount(states, minlength=size))
    return Rule(start, rows.astype(np.uint32), shares[rows] / totals[states])


def shares_of(model: Model, rule: Rule) -> Floats:
    """The probability of each row in its own state."""
    shares = np.zeros(len(model.row_action))
    shares[rule.row] = rule.share
    return shares


def _positions(own: Labels, other: Labels) -> Integers:
    """Where each of the other labels stands among our own, or −1."""
    if own == other:
        return np.arange(len(own))
    return np.array([-1 if (at := own.find(x)) is None else at for x in other], np.int64)


def to_rule(model: Model, table: TableRule) -> Rule:
    """Check a user's rule against a model. What it says about terminal states is ignored."""
    owner = np.repeat(np.arange(len(table.states)), np.diff(table.start))
    states = _positions(model.states, table.states)[owner]
    if (states < 0).any():
        raise unknown("state", table.states[int(owner[states.argmin()])], model.states, "policy")
    unobserved = model.row_state[model.unobserved]
    used = model.live[states] & (table.probability > 0) & ~np.isin(states, unobserved)
    states, actions = states[used], table.action[used]
    own_actions, keys = _positions(model.actions, table.actions)[actions], model.row_keys
    wanted = states * len(model.actions) + own_actions
    rows = keys.searchsorted(wanted).clip(max=len(keys) - 1)
    barred = (keys[rows] != wanted) | (own_actions < 0)
    if barred.any():
        at = int(barred.argmax())
        state = int(states[at])
        allowed = model.row_action[model.state_start[state] : model.state_start[state + 1]]
        place = f"policy at state {model.states[state]!r}"
        known = [model.actions[a] for a in allowed.tolist()]
        raise unknown("action", table.actions[int(actions[at])], known, place)
    shares = np.bincount(rows, table.probability[used], len(keys)).astype(np.float64)
    silent = model.live & (np.bincount(states, minlength=len(model.states)) == 0)
    open_choice = silent & (np.diff(model.state_start) > 1)
    if open_choice.any():
        raise InputError(
            f"policy: no action for state {model.states[int(open_choice.argmax())]!r}."
        )
    shares[model.state_start[:-1][silent]] = 1.0
    return rule_from_shares(model, shares)


def as_policy(given: Any, model: Model) -> Policy:
    """A Policy from an array, or a function of the state's label."""
    if callable(given):
        return _from_function(model, given)
    try:
        array = np.asarray(given)
    except ValueError:
        raise InputError("policy: the rows of the array differ in length.") from None
    shape = len(model.states), len(model.actions)
    if array.shape == shape[:1]:
        return Policy([_from_actions(model, array)])
    if array.shape != shape or array.dtype.kind not in "biuf":
        raise InputError(
            "policy: give a Policy, a mapping or function from states to actions, one action for "
            f"each of the {shape[0]} states, or probabilities of shape {shape}."
        )
    laws = np.where(model.live[:, None], array, 0.0)
    whole = np.abs(laws.sum(axis=1) - 1) <= rounding_allowed(shape[1])
    wrong = model.live & ~(whole & (laws >= 0).all(axis=1))
    if wrong.any():
        state = model.states[int(wrong.argmax())]
        raise InputError(f"policy at state {state!r}: these are not probabilities that sum to 1.")
    states, actions = laws.nonzero()
    start = offsets(np.bincount(states, minlength=shape[0]))
    share = laws[states, actions] / laws.sum(axis=1)[states]
    return Policy([TableRule(model.states, model.actions, start, actions.astype(np.uint32), share)])


def tabulated(model: Model, function: Callable[[Any], Any]) -> dict[Any, Any]:
    """What a function answers in each state that is not terminal."""
    live = (model.states[s] for s in np.flatnonzero(model.live).tolist())
    return {state: function(state) for state in live}


def _from_function(model: Model, function: Callable[[Any], Any]) -> Policy:
    """A function that draws, or remembers, is not the table of its first answers."""
    choices = tabulated(model, function)
    policy, states = Policy([choices]), list(choices)
    looks = np.random.default_rng(0).integers(len(states), size=_SECOND_LOOKS if states else 0)
    for at in looks.tolist():
        if (again := function(state := states[at])) != choices[state]:
            raise InputError(
                f"policy at state {state!r}: the function gave {choices[state]!r}, and then "
                f"{again!r}. On a table it must depend on the state alone. For a random choice, "
                "return a mapping from actions to probabilities."
            )
    return policy


def _from_actions(model: Model, actions: Any) -> TableRule:
    labels, codes = np.unique(actions, return_inverse=True)
    start = np.arange(len(codes) + 1, dtype=np.uint32)
    named = Labels("action", labels.tolist())
    return TableRule(model.states, named, start, codes.astype(np.uint32), np.ones(len(codes)))
