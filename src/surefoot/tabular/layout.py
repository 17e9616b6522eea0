"""The flat arrays that kernels read and write. In all of them, more is better."""

from typing import NamedTuple

import numpy as np

from surefoot.arrays import Flags, Floats, Indices


class Table(NamedTuple):
    """A model's arrays. `low` and `high` may be empty; `radius` has one entry, or one a row."""

    state_start: Indices
    row_start: Indices
    successor: Indices
    probability: Floats
    low: Floats
    high: Floats
    radius: Floats


class Payoff(NamedTuple):
    """A signal, signed so that more is better. Every field is linear in the signal.

    Outcome `j` of row `i` pays `row[i] + entry[j]`, and an unlisted successor `t` pays
    `row[i] + min(floor[i], enter[t])`. An empty array counts as zeros. `mean` is the nominal
    expectation of a row, and `−inf` there bars the row.
    """

    mean: Floats
    row: Floats
    entry: Floats
    floor: Floats
    enter: Floats
    extremes: Floats = np.empty(0)
    """Bounds on a row's expected gains and on its expected losses, both non-negative: first under
    the nominal distribution, then under any. They limit how much can cancel in a sum of rewards."""


class Outside(NamedTuple):
    """The worst few states by `v`, and by `enter + γ·v`: where unlisted mass can go."""

    by_value: Indices
    by_entry: Indices
    reach: int


class Scratch(NamedTuple):
    """Each thread's workspace, along the first axis."""

    floats: Floats
    indices: Indices
    listed: Flags
    values: Floats
    residual: Floats
    """The least and greatest change that a sweep made, and the largest value that it met."""


class Rule(NamedTuple):
    """A stationary rule: state `s` takes `row[k]` with `share[k]`, for `k` in its `start` range."""

    start: Indices
    row: Indices
    share: Floats


class Greedy(NamedTuple):
    """What a greedy sweep keeps and how it runs."""

    choice: Indices
    """Each state's best row."""
    lead: Floats
    """How far that row was ahead. The others are skipped while the lead exceeds `drift`."""
    drift: float
    """The most by which one row can have gained on another since the last sweep."""
    row_values: Floats
    """Unless empty, it receives every row's backup."""
    held_values: Floats
    """Unless empty, the backup of each state's `choice`, where the caller has it more cheaply."""
    in_place: bool = False
    """Run up and then down the states, each using the newest values."""
    flat: bool = False
    """The values are all equal, so expectations need not be summed."""
    sign: float = 1.0
    """With −1 the rule sides with nature, and takes the lowest row."""


class Chain(NamedTuple):
    """A Markov chain with a reward for each state. `gain` is `1/(1 − γ·P(s, s))`."""

    start: Indices
    successor: Indices
    probability: Floats
    gain: Floats
    reward: Floats
