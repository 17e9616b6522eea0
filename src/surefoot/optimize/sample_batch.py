"""The sampled decisions that `cpo_update` estimates from, and the shaping of their costs."""

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import Floats
from surefoot.errors import InputError
from surefoot.optimize.policy_family import checked_indices
from surefoot.optimize.trust_region import checked_array


class SampleBatch:
    """N decisions of the current policy, with estimates for the reward and for m costs.

    Args:
        states: one entry or row for each decision, in whatever form the family takes.
        actions: the number of each action taken.
        reward_advantages: of shape (N,).
        discount: γ, in [0, 1).
        cost_advantages: of shape (N, m), or (N,) for one cost.
        baseline_costs: the current policy's estimated discounted costs, of shape (m,).
        weights: non-negative, and scaled here to sum to one. Equal by default.
    """

    def __init__(
        self,
        states: ArrayLike,
        actions: ArrayLike,
        reward_advantages: ArrayLike,
        *,
        discount: float,
        cost_advantages: ArrayLike | None = None,
        baseline_costs: ArrayLike = (),
        weights: ArrayLike | None = None,
    ) -> None:
        self.actions = checked_indices("actions", actions)
        rows = len(self.actions)
        if rows == 0:
            raise InputError("actions is empty: a batch needs at least one decision.")
        try:
            self.states = np.array(states)
        except ValueError:
            raise InputError("states must have rows of equal length.") from None
        if self.states.shape[:1] != (rows,):
            raise InputError(f"states has shape {self.states.shape} but there are {rows} actions.")
        self.reward_advantages = _per_decision("reward_advantages", reward_advantages, rows)
        if cost_advantages is None:
            cost_advantages = np.zeros((rows, 0))
        self.cost_advantages = _cost_columns("cost_advantages", cost_advantages, rows)
        self.baseline_costs = per_cost("baseline_costs", baseline_costs, self.cost_advantages)
        self.discount = _discount(discount)
        mass = np.ones(rows) if weights is None else _per_decision("weights", weights, rows)
        if mass.min() < 0 or mass.max() == 0:
            raise InputError("weights must be non-negative, and not all zero.")
        self.weights = mass / mass.sum()

    @classmethod
    def from_episodes(
        cls,
        states: ArrayLike,
        actions: ArrayLike,
        rewards: ArrayLike,
        *,
        lengths: ArrayLike,
        discount: float,
        costs: ArrayLike | None = None,
    ) -> SampleBatch:
        """Monte Carlo estimates from whole episodes of the given lengths, laid end to end.

        Step t has weight γᵗ, and its advantage comes from the discounted sum that follows it.
        """
        gamma, rows = _discount(discount), len(checked_indices("actions", actions))
        sizes = checked_indices("lengths", lengths)
        if sizes.sum() != rows or rows == 0 or sizes.min() == 0:
            raise InputError(f"lengths must be positive and add up to the {rows} actions.")
        starts = np.cumsum(sizes) - sizes
        times = np.arange(rows) - np.repeat(starts, sizes)
        paid = np.zeros((rows, 0)) if costs is None else _cost_columns("costs", costs, rows)
        sums = np.column_stack([_per_decision("rewards", rewards, rows), paid])
        for row in np.flatnonzero(times)[::-1]:
            sums[row - 1] += gamma * sums[row]
        weights = gamma**times
        # The update takes an episode's weights to total 1/(1 − γ). One that ends has less, and
        # without this share the gradient of a cost would be in other units than its violation.
        share = (1 - gamma) * weights.sum() / len(sizes)
        advantages = share * (sums - np.average(sums, axis=0, weights=weights))
        return cls(
            states,
            actions,
            advantages[:, 0],
            discount=gamma,
            cost_advantages=advantages[:, 1:],
            baseline_costs=sums[starts, 1:].mean(axis=0),
            weights=weights,
        )


def shape_costs(costs: ArrayLike, shaping: ArrayLike, bounds: ArrayLike) -> Floats:
    """The shaped costs c_i + Δ_i of each transition, after checking that 0 <= Δ_i <= bounds_i.

    Estimate both the cost advantages and the baseline costs from the result. A shaped cost is
    never below the true one, so a limit that holds for the first holds for the second.
    """
    plain = _cost_columns("costs", costs, None)
    extra = _cost_columns("shaping", shaping, len(plain))
    if extra.shape != plain.shape:
        raise InputError(f"shaping has shape {extra.shape} but costs has shape {plain.shape}.")
    most = per_cost("bounds", bounds, plain)
    for row, cost in np.argwhere((extra < 0) | (extra > most))[:1]:
        raise InputError(
            f"shaping is {extra[row, cost]:g} at row {row} for cost {cost}, "
            f"but must lie between 0 and its bound, {most[cost]:g}."
        )
    return (plain + extra).reshape(np.shape(costs))


def _discount(value: float) -> float:
    discount = float(checked_array("discount", value, ()))
    if not 0 <= discount < 1:
        raise InputError(f"discount is {discount:g} but must be at least 0 and below 1.")
    return discount


def _per_decision(name: str, value: ArrayLike, rows: int) -> Floats:
    return checked_array(name, value, (rows,), "one for each action")


def per_cost(name: str, value: ArrayLike, columns: Floats) -> Floats:
    if _rank(value) == 0 and columns.shape[1] == 1:
        return checked_array(name, value, ()).reshape(1)
    return checked_array(name, value, columns.shape[1:], "one for each cost")


def _cost_columns(name: str, value: ArrayLike, rows: int | None) -> Floats:
    if _rank(value) == 1:
        return checked_array(name, value, (rows,), "one for each decision")[:, None]
    return checked_array(name, value, (rows, None), "decisions × costs")


def _rank(value: ArrayLike) -> int:
    # As objects, so that ragged rows reach the check that explains them.
    return value.ndim if isinstance(value, np.ndarray) else np.array(value, dtype=object).ndim
