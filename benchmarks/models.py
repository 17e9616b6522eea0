"""The model families that the benchmarks use, as arrays that every tool can take."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

import surefoot as sf


@dataclass(frozen=True)
class Arrays:
    name: str
    transitions: sparse.csr_array
    signals: dict[str, np.ndarray]
    initial: np.ndarray
    discount: float
    """The discount of the robust and the constrained jobs."""

    @property
    def shape(self) -> tuple[int, int]:
        return self.signals["reward"].shape

    def scaled(self, factor: float) -> sparse.csr_array:
        matrix = self.transitions.copy()
        matrix.data = np.minimum(matrix.data * factor, 1.0)
        return matrix

    def model(self, intervals: bool = False) -> sf.Model:
        bounds = {"low": self.scaled(0.8), "high": self.scaled(1.2)} if intervals else {}
        return sf.Model.from_arrays(self.transitions, self.signals, self.initial, **bounds)


def garnet(states: int, actions: int = 8, successors: int = 10, seed: int = 0) -> Arrays:
    """Each row has distinct random successors with random weights; signals are uniform."""
    rng = np.random.default_rng(seed)
    rows = states * actions
    columns = rng.integers(states - successors + 1, size=(rows, successors), dtype=np.int32)
    columns.sort(axis=1)
    columns += np.arange(successors, dtype=np.int32)
    weights = rng.standard_exponential((rows, successors))
    weights /= weights.sum(axis=1, keepdims=True)
    starts = np.arange(rows + 1, dtype=np.int32) * successors
    matrix = sparse.csr_array((weights.ravel(), columns.ravel(), starts), shape=(rows, states))
    signals = {name: rng.random((states, actions)) for name in ("reward", "risk", "effort")}
    return Arrays(f"Garnet {states:,}", matrix, signals, np.full(states, 1 / states), 0.95)


def grid(side: int, reward: str = "slope", seed: int = 0) -> Arrays:
    """Four moves; with probability 0.2 a random one happens. The start is one corner.

    The reward rises towards the far corner (`slope`), is paid only there (`goal`), or is `random`.
    Risk is paid on scattered cells, and effort for each move at a random rate.
    """
    rng = np.random.default_rng(seed)
    states = side * side
    y, x = np.divmod(np.arange(states), side)
    moves = [(0, 1), (1, 0), (0, -1), (-1, 0)]
    to = [np.clip(y + dy, 0, side - 1) * side + np.clip(x + dx, 0, side - 1) for dy, dx in moves]
    columns = np.repeat(np.stack(to, axis=1), 4, axis=0).ravel()
    weights = np.tile((0.05 + 0.8 * np.eye(4)).ravel(), states)
    rows = np.repeat(np.arange(4 * states), 4)
    matrix = sparse.csr_array((weights, (rows, columns)), shape=(4 * states, states))
    paid = {
        "slope": ((x + y) / (2 * side - 2)) ** 2,
        "goal": (x + y == 2 * side - 2).astype(float),
        "random": rng.random(states),
    }[reward]
    signals = {
        "reward": np.repeat(paid[:, None], 4, axis=1),
        "risk": np.repeat((rng.random(states) < 0.25)[:, None], 4, axis=1).astype(float),
        "effort": rng.random((states, 4)),
    }
    initial = np.zeros(states)
    initial[0] = 1.0
    return Arrays(f"Grid {side}²", matrix, signals, initial, 0.99)
