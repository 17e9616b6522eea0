"""Exact values on a known table, for both sides of `benchmarks.regressors`. NumPy only."""

from dataclasses import dataclass

import numpy as np

DISCOUNT = 0.95
WEIGHTS = np.array([1.0, -0.3, 0.0])
"""Of reward, risk and effort in what fitted Q iteration maximises."""
MOST_LOSS = 0.01
"""A policy is good enough when it misses no more of the best value."""
FEW = slice(None, None, 32)
"""The probes that suffice for a frequent check."""


@dataclass(frozen=True)
class Judge:
    transitions: np.ndarray
    amounts: np.ndarray
    """(states, actions, signals), each between 0 and 1."""
    initial: np.ndarray
    probes: np.ndarray
    """Fresh observations, equally many of each state in turn."""

    def values(self, choices: np.ndarray) -> np.ndarray:
        """(states, signals), of the policy that takes these actions at the probes."""
        states, actions, _ = self.amounts.shape
        law = np.eye(actions)[choices].reshape(states, -1, actions).mean(axis=1)
        moves = np.einsum("sa,sat->st", law, self.transitions)
        paid = np.einsum("sa,sak->sk", law, self.amounts)
        return np.linalg.solve(np.eye(states) - DISCOUNT * moves, paid)

    def loss(self, choices: np.ndarray) -> float:
        """The share of the best weighted value that the policy misses."""
        best = np.zeros(len(self.initial))
        for _ in range(400):
            best = (self.amounts @ WEIGHTS + DISCOUNT * self.transitions @ best).max(axis=1)
        return float(1 - self.initial @ self.values(choices) @ WEIGHTS / (self.initial @ best))

    def error(self, choices: np.ndarray, signal: int, estimates: np.ndarray) -> float:
        """The mean error over states of a signal's estimated values, as a share of their range."""
        by_state = estimates.reshape(len(self.initial), -1).mean(axis=1)
        return float(np.abs(by_state - self.values(choices)[:, signal]).mean() * (1 - DISCOUNT))
