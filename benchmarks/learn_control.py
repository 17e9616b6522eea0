"""Learning from mediocre logs of FrozenLake and CartPole, judged in their simulators.

Run `python -m benchmarks.learn_control [--seeds 3] [TASK ...]`. Each log is learned from twice:
alone, and with the simulator. "Truth" is the mean of further episodes: 4,000 or 400.
"""

import argparse
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import surefoot as sf
from benchmarks.timing import header, line

_LAKE_PATH = (0, 3, 0, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0)
"""The usual best action on each square of the 4×4 lake."""


class Task(NamedTuple):
    env: Any
    problem: sf.Problem
    behaviour: Callable[[np.random.Generator], Callable[[Any], int]]
    episodes: int


def frozen_lake() -> Task:
    """The logging policy takes a random action 60% of the time."""

    def signals(step: sf.Step) -> dict[str, float]:
        return {"hole": float(step.terminated and step.reward == 0)}

    def behaviour(rng: np.random.Generator) -> Callable[[Any], int]:
        return lambda square: int(rng.integers(4)) if rng.random() < 0.6 else _LAKE_PATH[square]

    problem = sf.Problem(maximize="reward", constraints=["hole <= 0.08"], discount=0.99)
    return Task(sf.Simulator("FrozenLake-v1", signals), problem, behaviour, 4000)


def cart_pole() -> Task:
    """The logging policy pushes towards the lean, but at random 70% of the time."""

    def signals(step: sf.Step) -> dict[str, float]:
        position, _, angle, _ = step.next_observation
        return {"astray": float(abs(position) > 0.3), "upright": float(abs(angle) < 0.05)}

    def behaviour(rng: np.random.Generator) -> Callable[[Any], int]:
        return lambda x: int(rng.integers(2) if rng.random() < 0.7 else x[2] + 0.3 * x[3] > 0)

    problem = sf.Problem(
        maximize="reward", constraints=["astray <= 5", "upright >= 40"], discount=0.98
    )
    return Task(sf.Simulator("CartPole-v1", signals), problem, behaviour, 400)


TASKS = {"FrozenLake": frozen_lake, "CartPole": cart_pole}


def figures(values: Any) -> str:
    return ", ".join(f"{value:.3g}" for value in values)


def run(name: str, seed: int, rows: int) -> None:
    env, problem, behaviour, episodes = TASKS[name]()
    logging = behaviour(np.random.default_rng(seed))
    log = sf.collect(env, logging, steps=rows, seed=seed)

    def aims(result: sf.Solution) -> list[float]:
        return [result.value, *(limit.worst_case for limit in result.constraints)]

    def truth(policy: Any) -> str:
        found = sf.evaluate(policy, env, problem, episodes=episodes, seed=1000 + seed)
        kept = all(limit.slack >= 0 for limit in found.constraints)
        return f"{figures(aims(found))} ({'kept' if kept else 'broken'})"

    line([name, seed, "the logging policy", "", "", truth(logging)])
    alone = sf.learn(log, problem, seed=seed)
    line([name, seed, "from the log alone", alone.status, figures(aims(alone)), truth(alone)])
    both = sf.learn(log, problem, env=env, seed=seed)
    line([name, seed, "with `env`", both.status, figures(both.evidence.estimates), truth(both)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--first", type=int, default=200)
    parser.add_argument("--rows", type=int, default=100_000)
    given = parser.parse_args()
    header("Objective, then each limit", "Task", "Seed", "Policy", "Status", "FQE", "Truth")
    for seed in range(given.first, given.first + given.seeds):
        for name in given.tasks:
            run(name, seed, given.rows)


if __name__ == "__main__":
    main()
