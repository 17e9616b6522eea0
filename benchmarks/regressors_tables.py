"""Each regressor at its default settings, on logs of known tables.

    python -m benchmarks.regressors_tables [--seeds 2] [--first 100] [CASE ...]

The learned policy is evaluated exactly on the table, as in `benchmarks.learn_tables`.
"""

import argparse
import time

import numpy as np

import surefoot as sf
from benchmarks.learn_tables import Task, cliffs, garnet
from benchmarks.timing import header, line
from surefoot.networks import torch


class Pictures(Task):
    """A table whose `features` are an image for each state."""

    def show(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.features[states]


def pictured(task: Task, shape: tuple[int, ...] = (1, 24, 24)) -> Task:
    frames = np.random.default_rng(0).integers(256, size=(len(task.initial), *shape), dtype="u1")
    return Pictures(task.transitions, task.signals, task.initial, frames)


def own(shape: tuple[int, ...], outputs: int) -> torch.nn.Module:
    nn = torch.nn
    return nn.Sequential(nn.Linear(*shape, 64), nn.SiLU(), nn.Linear(64, outputs), nn.SiLU())


BOTH = "risk<= effort>="
CASES = {
    "garnet": ("Garnet 60, exact", garnet, BOTH, ("cells", "mlp", "trees", own)),
    "cliffs": ("Grid 8² with holes, exact", cliffs, "risk<=", ("cells", "mlp", "trees")),
    "images": ("Garnet 60, as images", lambda: pictured(garnet()), BOTH, ("cnn", "cnn-ridge")),
    "noisy": ("Garnet 60, noise 0.1", lambda: garnet(noise=0.1), BOTH, ("mlp", "trees")),
}


def run(case: str, seeds: range) -> None:
    title, make, limits, regressors = CASES[case]
    task = make()
    problem = task.problem(0.95, limits)
    best = sf.solve(task.model(), problem).value
    for regressor in regressors:
        truths, start = [], time.process_time()
        for seed in seeds:
            learned = sf.learn(task.log(100_000, seed), problem, seed=seed, regressor=regressor)
            truths.append(task.truth(learned.policy, problem))
        seconds = (time.process_time() - start) / len(seeds)
        losses = ", ".join(f"{1 - truth.value / best:.1%}" for truth in truths)
        kept = f"{sum(truth.holds for truth in truths)} of {len(seeds)}"
        line([title, getattr(regressor, "__name__", regressor), losses, kept, f"{seconds:.0f} s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--first", type=int, default=100)
    given = parser.parse_args()
    header("Regressors on known tables", "Table", "Regressor", "Loss", "Limits kept", "CPU time")
    for case in given.cases:
        run(case, range(given.first, given.first + given.seeds))


if __name__ == "__main__":
    main()
