"""Random tables that provoke rounding, and their worst cases in rational arithmetic."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

import surefoot as sf

KINDS = ["plain", "offset", "row_cancellation", "state_cancellation"]
RADIUS = 0.125
SETS = {
    "none": sf.Nominal(),
    "tv": sf.TV(RADIUS, keep_support=True),
    "tv_unlisted": sf.TV(RADIUS),
    "contamination": sf.Contamination(RADIUS, keep_support=True),
}


@dataclass
class Case:
    """`transitions` and `net` have the shape (state, action, next state). The start is state 0."""

    transitions: np.ndarray
    net: np.ndarray
    gain: np.ndarray
    discount: float
    set_name: str

    def build_model(self):
        return sf.Model.from_arrays(self.transitions, {"gain": self.gain, "net": self.net}, 0)

    def build_problem(self, *constraints):
        options = {"discount": self.discount, "uncertainty": SETS[self.set_name]}
        return sf.Problem(maximize="gain", constraints=constraints, **options)

    @property
    def horizon(self):
        """A bound on the expected number of steps."""
        return 1 / (1 - self.discount) if self.discount < 1 else 8.0


def generate_case(generator, kind, discount, set_name, state_count=4):
    """Each row sums to 1 within rounding. At discount 1, the last state is terminal."""
    shape = (state_count, 2, state_count)
    transitions = generator.dirichlet(np.ones(state_count), shape[:2])
    net, large = generator.random(shape), 10.0 ** generator.integers(6, 14)
    if discount == 1:
        transitions *= 0.75
        transitions[..., -1] += 0.25
    if kind == "offset":
        net += large * generator.choice([-1, 1])
    elif kind != "plain":
        transitions[..., 1:3] = transitions[..., 1:3].mean(axis=2, keepdims=True)
        if kind == "row_cancellation":
            net[..., 1:3] = large, -large
        else:
            transitions[2], net[1], net[2] = transitions[1], large, -large
    if discount == 1:
        transitions[-1] = 0
    return Case(transitions, net, generator.random(shape[:2]), discount, set_name)


def solve_linear_system(rows):
    """Gauss-Jordan elimination of an augmented matrix that needs no pivoting."""
    for index in range(len(rows)):
        rows[index] = rows[index] / rows[index][index]
        for other in set(range(len(rows))) - {index}:
            rows[other] = rows[other] - rows[other][index] * rows[index]
    return rows[:, -1]


def find_worst_distribution(set_name, nominal, values):
    """The distribution with the highest mean. Every successor has a positive probability."""
    radius, distribution, order = Fraction(RADIUS), nominal.copy(), np.argsort(values)
    if set_name == "none" or not nominal.any():
        return distribution
    if set_name == "contamination":
        distribution *= 1 - radius
        distribution[order[-1]] += radius
        return distribution
    for index in order[:-1]:
        moved = min(radius, distribution[index])
        distribution[index] -= moved
        distribution[order[-1]] += moved
        radius -= moved
    return distribution


to_fractions = np.vectorize(Fraction, otypes=[object])


def compute_rule_value(case, shares):
    """The highest total of `net` under action probabilities `shares`, by policy iteration."""
    transitions, net, shares = map(to_fractions, (case.transitions, case.net, shares))
    discount, size = Fraction(case.discount), len(shares)
    values = to_fractions(np.zeros(size))
    while True:
        system = to_fractions(np.eye(size, size + 1))
        for state, action in zip(*np.nonzero(shares), strict=True):
            rewards, nominal = net[state, action], transitions[state, action]
            worst = find_worst_distribution(case.set_name, nominal, rewards + discount * values)
            system[state, :-1] -= shares[state, action] * discount * worst
            system[state, -1] += shares[state, action] * (worst @ rewards)
        previous, values = values, solve_linear_system(system)
        if (previous == values).all():
            return values[0]


def compute_component_values(case, policy):
    values = []
    for rule in policy.tables:
        shares = np.zeros(case.gain.shape)
        states = np.repeat(np.arange(len(shares)), np.diff(rule.start))
        shares[states, rule.action] = rule.probability
        values.append(compute_rule_value(case, shares))
    return np.array(values)


def compute_policy_value(case, policy):
    weights = to_fractions(policy.weights)
    return weights @ compute_component_values(case, policy) / weights.sum()
