"""Modified policy iteration on a consistency operator, and the bound on its loss.

These are equation (9) and Theorem 3.5 of Zhang et al., Distributionally Robust Constrained
Reinforcement Learning under Strong Duality. Round `k` takes a greedy rule for `v`, and then applies
that rule's operator `m` times.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import Floats
from surefoot.core.options import whole_number
from surefoot.core.policy import Policy
from surefoot.core.problem import as_number
from surefoot.errors import InputError
from surefoot.tabular.analysis import per_state
from surefoot.tabular.operators import Consistency
from surefoot.tabular.rules import to_table_rule


@dataclass(frozen=True)
class Iteration:
    """Where modified policy iteration ended."""

    policy: Policy
    values: Floats
    """The last iterate. The policy's own values are the operator's `fixed_point`."""
    residuals: tuple[float, ...]
    """For each round, the most by which the new policy's backup moved a value."""
    evaluation_error: float
    """The most by which `approximate` moved a value."""
    improvement_error: float | None
    """The most by which a greedy step fell short of the best backup. None where that is unknown."""
    loss_bound: float | None
    """No deterministic policy's fixed point exceeds this policy's by more, in any state."""


def loss_bound(
    discount: float,
    rounds: int,
    start_error: float,
    evaluation_error: float = 0.0,
    improvement_error: float = 0.0,
) -> float:
    """Theorem 3.5: the most that the policy of round `k` can lose, in any state.

    It is `2γᵏ·e₀/(1−γ) + (2ε(γ − γᵏ) + ε'(1 − γᵏ))/(1−γ)²`. `start_error`, `e₀`, is the largest
    size of `T^π¹v⁰ − v⁰`; the largest distance of `v⁰` from the best policy's values also serves.
    `evaluation_error`, `ε`, bounds the size of the error in each round's values, and
    `improvement_error`, `ε'`, how far each greedy step falls short of the best backup.
    """
    discount = as_number(discount, "discount")
    if not 0 <= discount < 1:
        raise InputError(f"discount must be at least 0 and below 1, not {discount:g}.")
    start, evaluation, improvement = (
        _size(start_error, "start_error"),
        _size(evaluation_error, "evaluation_error"),
        _size(improvement_error, "improvement_error"),
    )
    faded, horizon = discount ** whole_number(rounds, "rounds", 1), 1 / (1 - discount)
    errors = 2 * evaluation * (discount - faded) + improvement * (1 - faded)
    return 2 * faded * start * horizon + errors * horizon**2


def _size(given: float, place: str) -> float:
    if (number := as_number(given, place)) < 0:
        raise InputError(f"{place} must be 0 or more, not {number:g}.")
    return number


def iterate(
    operator: Consistency,
    values: Floats,
    m: float,
    rounds: int,
    approximate: Callable[[Floats], ArrayLike] | None,
) -> Iteration:
    """Run exactly `rounds` rounds from `values`. An infinite `m` gives policy iteration."""
    model, world = operator.model, operator.world
    rule, residuals = world.rule(world.first_choice()), []
    evaluation = improvement = 0.0
    for _ in range(rounds):
        rule = operator.greedy(values, rule)
        apply = operator.for_rule(rule)
        exact = apply(values)
        residuals.append(float(np.abs(exact - values).max()))
        if operator.knows_best and not operator.exact_greedy:
            improvement = max(improvement, float((operator.best(values) - exact).max()))
        if math.isinf(m):
            exact = operator.fixed_point(rule)
        else:
            for _ in range(int(m) - 1):
                exact = apply(exact)
        values = exact
        if approximate is not None:
            values = per_state(model, approximate(exact.copy()), "approximate")
            evaluation = max(evaluation, float(np.abs(values - exact).max()))
    bound = loss_bound(operator.modulus, rounds, residuals[0], evaluation, improvement)
    known = (improvement, bound) if operator.knows_best else (None, None)
    policy = Policy([to_table_rule(model, rule)])
    return Iteration(policy, values, tuple(residuals), evaluation, *known)
