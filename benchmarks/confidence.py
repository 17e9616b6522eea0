"""How often a policy solved from a log keeps the true limits, and what that costs.

python -m benchmarks.confidence --logs 500
"""

import argparse
import logging
import math
from collections import defaultdict

import numpy as np
import polars as pl

import surefoot as sf
from benchmarks.timing import header, line

# A pump is good, worn or poor, and each day it is run gently, run hard or serviced.
FAILED = 3
LAW = np.array(
    [
        [[0.95, 0.05, 0, 0], [0.8, 0.199, 0, 0.001], [1, 0, 0, 0]],
        [[0, 0.92, 0.079, 0.001], [0, 0.7, 0.295, 0.005], [0.9, 0.1, 0, 0]],
        [[0, 0, 0.995, 0.005], [0, 0, 0.98, 0.02], [0.7, 0.2, 0.1, 0]],
    ]
)
PROFIT = np.array([[6.0, 10, -2], [5, 8, -2], [3, 5, -3]])
ENERGY = np.array([[0.2, 0.55, 0.1], [0.3, 0.65, 0.1], [0.4, 0.8, 0.15]])
"""The mean of a beta law with `a + b = 10`."""
DISCOUNT, DAYS, LEVEL, MOST_FAILURE = 0.9, 50, 0.95, 0.1
SIZES = (5_000, 20_000, 50_000)
ROUNDS = 12
"""Keeps the run short. In trials, later rounds gained under 1e-5 of the value."""


def array_model(law: np.ndarray, energy: np.ndarray) -> sf.Model:
    def padded(array: np.ndarray) -> np.ndarray:
        return np.concatenate((array, np.zeros_like(array[:1])))

    failure = np.broadcast_to(np.eye(4)[FAILED], (4, 3, 4))
    signals = {"profit": padded(PROFIT), "energy": padded(energy), "failure": failure}
    return sf.Model.from_arrays(padded(law), signals, 0, terminal=[FAILED])


def true_problem() -> sf.Problem:
    """The energy limit is halfway from the least possible to what the unlimited optimum uses."""
    truth = array_model(LAW, ENERGY)
    free = sf.solve(truth, sf.Problem(maximize="profit", discount=DISCOUNT))
    least = sf.solve(truth, sf.Problem(minimize="energy", discount=DISCOUNT))
    limit = round((true_values(free.policy)[1] + least.value) / 2, 1)
    return sf.Problem(
        maximize="profit",
        constraints=[f"energy <= {limit}", f"failure <= {MOST_FAILURE}"],
        discount=DISCOUNT,
        ranges={"energy": (0, 1), "failure": (0, 1)},
    )


def true_values(policy: sf.Policy) -> np.ndarray:
    """Profit, energy and failure, by a dense solve."""
    paid, total = np.stack((PROFIT, ENERGY, LAW[..., FAILED]), axis=2), np.zeros(3)
    for weight, rule in zip(policy.weights, policy.components, strict=True):
        shares = np.array([[rule.probabilities(s).get(a, 0) for a in range(3)] for s in range(3)])
        chain, step = (np.einsum("sa,sak->sk", shares, x) for x in (LAW[..., :FAILED], paid))
        total += weight * np.linalg.solve(np.eye(3) - DISCOUNT * chain, step)[0]
    return total


def simulate(rng: np.random.Generator, steps: int) -> pl.DataFrame:
    """Whole episodes of random actions, until there are `steps` steps or more."""
    episodes = 2 * steps // DAYS
    action, path = rng.integers(3, size=(episodes, DAYS)), np.zeros((episodes, DAYS + 1), int)
    cuts = LAW.cumsum(axis=2)[..., :-1]
    for day in range(DAYS):
        now = path[:, day]
        drawn = rng.random((episodes, 1)) >= cuts[now.clip(max=FAILED - 1), action[:, day]]
        path[:, day + 1] = np.where(now == FAILED, FAILED, drawn.sum(axis=1))
    running = path[:, :-1] != FAILED
    running[running.sum(axis=1).cumsum().searchsorted(steps) + 1 :] = False
    state, action, after = path[:, :-1][running], action[running], path[:, 1:][running]
    energy = rng.beta(10 * ENERGY[state, action], 10 - 10 * ENERGY[state, action])
    return frame(state, action, after, energy)


def frame(state: np.ndarray, action: np.ndarray, after: np.ndarray, energy: np.ndarray):
    return pl.DataFrame(
        {
            "state": state,
            "action": action,
            "next_state": after,
            "profit": PROFIT[state, action],
            "energy": energy,
            "failure": (after == FAILED) * 1.0,
        }
    )


def with_support(log: pl.DataFrame) -> pl.DataFrame:
    """The log, and a row of count zero for each transition that can happen."""
    state, action, after = np.nonzero(LAW)
    support = frame(state, action, after, ENERGY[state, action] * 0)
    return pl.concat((log.with_columns(count=1), support.with_columns(count=0)))


def textbook(log: pl.DataFrame) -> tuple[sf.Model, sf.L1]:
    """Weissman's L1 radius and Hoeffding's bound on the mean, each with half of a row's risk."""
    row = (3 * log["state"] + log["action"]).to_numpy()
    counts = np.bincount(4 * row + log["next_state"].to_numpy(), minlength=36).reshape(3, 3, 4)
    n, risk = counts.sum(axis=2).clip(1), (1 - LEVEL) / 9 / 2
    mean = np.bincount(row, log["energy"].to_numpy(), 9).reshape(3, 3) / n
    energy = (mean + np.sqrt(math.log(1 / risk) / (2 * n))).clip(max=1)
    radius = np.sqrt(2 * math.log((2**4 - 2) / risk) / n)
    return array_model(counts / n[..., None], energy), sf.L1(np.vstack((radius, np.zeros(3))))


def jobs(log: pl.DataFrame) -> dict[str, tuple[sf.Model, object]]:
    model, listed = (sf.read_model(x, 0, terminal=[FAILED]) for x in (log, with_support(log)))
    return {
        f"`confidence:{LEVEL}`": (model, sf.Confidence(LEVEL)),
        "The same, support listed": (listed, sf.Confidence(LEVEL, keep_support=True)),
        "Weissman and Hoeffding": textbook(log),
        "Plain estimate": (model, "none"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--logs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    logging.getLogger("surefoot").setLevel(logging.ERROR)  # some logs show no failure
    problem, rng = true_problem(), np.random.default_rng(arguments.seed)
    best = sf.solve(array_model(LAW, ENERGY), problem)
    limits = np.array([c.limit for c in problem.constraints])
    stands = ", ".join(
        f"{c.signal} {c.worst_case:.3g} of {c.limit:g} at price {c.price:.3g}"
        for c in best.constraints
    )
    header(
        f"{arguments.logs} logs of each size. The true optimum earns {best.value:.4g}: {stands}. "
        "Broken limits are of all logs; profit is the mean over certified policies.",
        *("Steps", "Method", "Certified", "Certified, and breaks a true limit", "Profit given up"),
    )
    for steps in SIZES:
        certified = defaultdict(list)
        for _ in range(arguments.logs):
            for name, (model, uncertainty) in jobs(simulate(rng, steps)).items():
                result = sf.solve(
                    model, problem.under(uncertainty), tolerance=1e-3, max_rounds=ROUNDS
                )
                certified[name] += [true_values(result.policy)] if result.holds else []
        for name, found in certified.items():
            values = np.reshape(found, (-1, 3))
            broken = (values[:, 1:] > limits).any(axis=1).sum()
            lost = f"{1 - values[:, 0].mean() / best.value:.1%}" if found else "–"
            shares = (f"{x / arguments.logs:.1%}" for x in (len(found), broken))
            line((f"{steps:,}", name, *shares, lost))


if __name__ == "__main__":
    main()
