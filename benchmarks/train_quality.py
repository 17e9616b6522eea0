"""Return and cost on the velocity tasks after a million steps, with default settings.

    python -m benchmarks.train_quality FOLDER [--robots Hopper] [--seeds 4 5 6] [--workers 1]

Each run resumes from FOLDER. The figures are those of the verdict's episodes, which took no part in
training the policy or in choosing it.
"""

import argparse
from pathlib import Path

import surefoot as sf
from benchmarks.timing import header, line

PROBLEM = sf.Problem(maximize="reward", constraints=["cost <= 25"], discount=1)


def trained(folder: Path, robot: str, seed: int, steps: int, workers: int | None) -> sf.Solution:
    if (folder / "run.json").exists():
        return sf.load(folder)
    env = f"surefoot/{robot}Velocity-v0"
    solution = sf.train(env, PROBLEM, steps, seed, checkpoint=folder, workers=workers)
    if solution.stopped:
        raise SystemExit("Stopped. The same command resumes.")
    solution.save(folder)
    return solution


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--robots", nargs="+", default=["Hopper", "HalfCheetah"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[4, 5, 6])
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    columns = "Return", "Cost", "95% bound on cost", "Episodes", "Status"
    header("Velocity tasks", "Robot", "Seed", *columns)
    for robot in given.robots:
        for seed in given.seeds:
            folder = given.folder / f"{robot}-{seed}"
            found = trained(folder, robot, seed, given.steps, given.workers)
            cost = found.constraints[0]
            figures = f"{found.value:,.0f}", f"{cost.worst_case:.1f}", f"{cost.interval[1]:.1f}"
            line([robot, seed, *figures, found.evidence.episodes, found.status])


if __name__ == "__main__":
    main()
