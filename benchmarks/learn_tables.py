"""How close `learn` comes to `solve`, from logs of known tables, and whether it keeps the limits.

Run `python -m benchmarks.learn_tables [--seeds 20] [--first 100] [CASE ...]`. Each seed draws a
new log of 100,000 transitions under uniformly random actions. The learned policy is then evaluated
exactly on the table.
"""

import argparse
from dataclasses import dataclass
from typing import Any

import numpy as np

import surefoot as sf
from benchmarks import models
from benchmarks.timing import header, line

_PROBES = 256
"""Noisy observations of a state, from which a rule's action probabilities there are taken."""


@dataclass(frozen=True)
class Task:
    """A table whose states show themselves as `features`, plus noise. A state with no rows ends."""

    transitions: np.ndarray
    signals: dict[str, np.ndarray]
    initial: np.ndarray
    features: np.ndarray
    noise: float = 0.0

    def model(self) -> sf.Model:
        return sf.Model.from_arrays(self.transitions, self.signals, self.initial)

    def show(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        seen = self.features[states]
        return (seen + self.noise * rng.standard_normal(seen.shape)).astype(np.float32)

    def log(self, rows: int, seed: int, length: int = 100) -> sf.Log:
        """Episodes of uniformly random actions, cut after `length` steps."""
        rng, streams = np.random.default_rng(seed), max(rows // max(length, 1000), 1)
        totals, ends = self.transitions.cumsum(axis=2), ~self.transitions.any(axis=(1, 2))
        state, age = rng.choice(len(ends), streams, p=self.initial), np.zeros(streams, int)
        steps = []
        for _ in range(rows // streams):
            action = rng.integers(totals.shape[1], size=streams)
            reached = (totals[state, action] > rng.random((streams, 1)) * (1 - 1e-12)).argmax(1)
            over = ends[reached] | (age + 1 == length)
            steps.append((state, action, reached, over))
            state = np.where(over, rng.choice(len(ends), streams, p=self.initial), reached)
            age = np.where(over, 0, age + 1)
        steps[-1][3][:] = True
        state, action, reached, over = (np.stack(x, 1).ravel() for x in zip(*steps, strict=True))
        seen, following = self.show(state, rng), self.show(reached, rng)
        following[:-1][~over[:-1]] = seen[1:][~over[:-1]]
        paid = {
            name: x[state, action, reached] if x.ndim == 3 else x[state, action]
            for name, x in self.signals.items()
        }
        return sf.Log.from_arrays(
            seen, action, following, ends[reached], over & ~ends[reached], paid
        )

    def truth(self, policy: sf.Policy, problem: sf.Problem) -> sf.Solution:
        """The policy's exact worst cases."""
        rng, model = np.random.default_rng(0), self.model()
        states = np.flatnonzero(self.transitions.any(axis=(1, 2)))
        probes, tables = states.repeat(_PROBES if self.noise else 1), []
        for rule in policy.components:
            taken = np.reshape(
                rule.act(self.show(probes, rng), [rng] * len(probes)), (len(states), -1)
            )
            laws = (np.bincount(own) / len(own) for own in taken)
            tables.append(
                {int(s): dict(enumerate(law)) for s, law in zip(states, laws, strict=True)}
            )
        return sf.evaluate(sf.Policy(tables, policy.weights), model, problem)

    def problem(self, discount: float, limits: str, uncertainty: str = "none") -> sf.Problem:
        """Each limit, such as `risk<=`, lies 40% of the way from the free optimum to its best."""
        model, common = self.model(), {"discount": discount, "uncertainty": uncertainty}
        free, stated = sf.solve(model, sf.Problem(maximize="reward", **common)), []
        for limit in limits.split():
            aim = {"minimize" if limit.endswith("<=") else "maximize": limit[:-2]}
            alone = sf.Problem(**aim, **common)
            paid, best = sf.evaluate(free, model, alone).value, sf.solve(model, alone).value
            stated.append(f"{limit}{0.6 * paid + 0.4 * best:.4g}")
        return sf.Problem(maximize="reward", constraints=stated, **common)


def garnet(states: int = 60, noise: float = 0.0, width: int = 8, seed: int = 0) -> Task:
    """Four actions and five successors. A state shows itself as a random dense vector."""
    arrays = models.garnet(states, 4, 5, seed)
    features = np.random.default_rng(seed).standard_normal((states, width))
    transitions = arrays.transitions.toarray().reshape(states, 4, states)
    return Task(transitions, arrays.signals, arrays.initial, features, noise)


def grid(side: int = 8, noise: float = 0.0, seed: int = 0) -> Task:
    """The slippery grid of the other benchmarks, seen as (x, y)."""
    arrays = models.grid(side, seed=seed)
    transitions = arrays.transitions.toarray().reshape(side * side, 4, -1)
    features = np.column_stack(np.divmod(np.arange(side * side), side)).astype(float)
    return Task(transitions, arrays.signals, arrays.initial, features, noise)


def cliffs(noise: float = 0.0, anywhere: bool = False) -> Task:
    """That grid with a goal and holes, which end the episode. Risk is paid on falling in."""
    plain = grid(8, noise)
    holes, goal = [10, 13, 27, 28, 42, 45], 54
    transitions, entered = plain.transitions.copy(), np.zeros((2, 64, 4, 64))
    transitions[[*holes, goal]] = 0
    entered[0, :, :, goal], entered[1, :, :, holes] = 1, 1
    signals = {"reward": entered[0], "risk": entered[1], "effort": plain.signals["effort"]}
    live = transitions.any(axis=(1, 2))
    initial = live / live.sum() if anywhere else plain.initial
    return Task(transitions, signals, initial, plain.features, noise)


def mishaps() -> Task:
    """A Garnet whose risk is paid on outcomes rarer than 1%, in rows that pay more reward."""
    plain = garnet()
    rare = (plain.transitions > 0) & (plain.transitions < 0.01)
    signals = {"reward": plain.signals["reward"] + 0.5 * rare.any(axis=2), "risk": 1.0 * rare}
    return Task(plain.transitions, signals, plain.initial, plain.features)


BOTH = "risk<= effort>="
CASES: dict[str, tuple[Any, ...]] = {
    "garnet": ("Garnet 60, exact", garnet, 0.9, BOTH),
    "garnet-long": ("Garnet 60, exact", garnet, 0.99, BOTH),
    "garnet-200": ("Garnet 200, exact", lambda: garnet(200), 0.95, BOTH),
    "garnet-noisy": ("Garnet 60, noise 0.1", lambda: garnet(noise=0.1), 0.95, BOTH),
    "garnet-blurred": ("Garnet 60, noise 0.3", lambda: garnet(noise=0.3), 0.9, BOTH),
    "garnet-robust": ("Garnet 60, contamination 0.1", garnet, 0.9, BOTH, "contamination:0.1"),
    "grid": ("Grid 8², exact", grid, 0.95, BOTH),
    "grid-noisy": ("Grid 8², noise 0.1", lambda: grid(noise=0.1), 0.95, BOTH),
    "holes": ("Grid 8² with holes, any start", lambda: cliffs(anywhere=True), 0.95, "risk<="),
    "corner": ("Grid 8² with holes, corner start", cliffs, 0.95, "risk<="),
    "mishaps": ("Garnet 60 with rare mishaps", mishaps, 0.95, "risk<="),
}


def run(case: str, seeds: range, rows: int, regressor: str | None) -> None:
    title, make, *stated = CASES[case]
    task = make()
    problem = task.problem(*stated)
    best = sf.solve(task.model(), problem).value
    losses, kept, claimed, wrong = [], 0, 0, 0
    for seed in seeds:
        learned = sf.learn(task.log(rows, seed), problem, seed=seed, regressor=regressor)
        truth = task.truth(learned.policy, problem)
        losses.append((best - truth.value) / abs(best))
        kept, claimed = kept + truth.holds, claimed + (learned.status == "unverified")
        wrong += learned.status == "unverified" and not truth.holds
    close = sum(loss <= 0.03 for loss in losses)
    shares = (f"{count} of {len(seeds)}" for count in (close, kept, claimed))
    line([title, problem.discount, f"{np.mean(losses):.1%}", f"{max(losses):.1%}", *shares, wrong])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=100)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--regressor")
    given = parser.parse_args()
    columns = (
        "Mean loss",
        "Worst loss",
        "Within 3%",
        "Limits kept",
        "Unverified",
        "Of those, broken",
    )
    header("Learning from logs of known tables", "Table and features", "Discount", *columns)
    for case in given.cases:
        run(case, range(given.first, given.first + given.seeds), given.rows, given.regressor)


if __name__ == "__main__":
    main()
