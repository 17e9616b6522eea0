"""The policies that `cpo_update` searches over."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.arrays import Floats, Integers
from surefoot.core.options import whole_number
from surefoot.errors import InputError
from surefoot.optimize.trust_region import checked_array


class PolicyFamily(Protocol):
    """Twice differentiable policies over finitely many actions, all with the same support."""

    def log_probabilities(self, parameters: Floats, states: NDArray[Any]) -> Floats:
        """log π(a|s), of shape (states, actions); −inf for an action outside the support."""

    def scores(self, parameters: Floats, states: NDArray[Any]) -> Floats:
        """∇ log π(a|s), of shape (states, actions, parameters); finite outside the support too."""

    def contains(self, parameters: Floats) -> bool:
        """Whether the parameters lie in the family's domain."""


@dataclass(frozen=True)
class TabularSoftmax:
    """A softmax over the actions in each state, both numbered from zero.

    Action 0 has its logit pinned at zero, because adding a constant to a state's logits changes
    nothing and would make H singular. The parameters are the other logits, state by state.
    """

    states: int
    actions: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "states", whole_number(self.states, "states", 1))
        object.__setattr__(self, "actions", whole_number(self.actions, "actions", 2))

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.states * (self.actions - 1)

    def uniform(self) -> Floats:
        """The parameters of the policy that takes every action equally often."""
        return np.zeros(self.size)

    def probabilities(self, parameters: ArrayLike) -> Floats:
        """The whole policy, of shape (states, actions)."""
        return np.exp(self.log_probabilities(parameters, np.arange(self.states)))

    def log_probabilities(self, parameters: ArrayLike, states: ArrayLike) -> Floats:
        """log π(a|s) for each of the states."""
        free = checked_array("parameters", parameters, (self.size,), "states × (actions − 1)")
        rows = free.reshape(self.states, -1)[checked_indices("states", states, self.states)]
        logits = np.pad(rows, ((0, 0), (1, 0)))
        logits -= logits.max(axis=1, keepdims=True)
        result: Floats = logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)
        return result

    def scores(self, parameters: ArrayLike, states: ArrayLike) -> Floats:
        """∇ log π(a|s) for each of the states."""
        rows = checked_indices("states", states, self.states)
        law = np.exp(self.log_probabilities(parameters, rows))
        scores = np.zeros((len(rows), self.actions, self.states, self.actions - 1))
        scores[np.arange(len(rows)), :, rows] = np.eye(self.actions)[:, 1:] - law[:, None, 1:]
        return scores.reshape(len(rows), self.actions, self.size)

    def contains(self, parameters: Floats) -> bool:
        """Every finite vector of logits is a policy."""
        return bool(np.isfinite(parameters).all())


def checked_indices(name: str, value: ArrayLike, size: float = 2**53) -> Integers:
    numbers = checked_array(name, value, (None,))
    for number in numbers[(numbers < 0) | (numbers >= size) | (numbers % 1 != 0)][:1]:
        span = f"from 0 to {size - 1}" if number >= size else "that is not negative"
        raise InputError(f"{name} holds {number:g}, but each must be a whole number {span}.")
    return numbers.astype(np.int64)
