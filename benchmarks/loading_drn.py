"""Time Surefoot and stormpy as they load the same DRN files.

    python -m benchmarks.loading_drn [--transitions 5000000] [--repeats 2]

Needs the `bench` extra. Each time is the best of the repeats, with imports and compilation done.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import stormpy

import surefoot as sf
from benchmarks.timing import duration, header, in_turns, line, target

# Name, actions for each state, successors for each action, and whether it has intervals.
SHAPES = [
    ("8 actions, 10 successors", 8, 10, False),
    ("The same, with intervals", 8, 10, True),
    ("2 actions, 2 successors", 2, 2, False),
]


def write_drn(path: Path, size: int, actions: int, successors: int, intervals: bool) -> None:
    """A random model with one reward, written as Storm writes it."""
    random = np.random.default_rng(0)
    value_type = "double-interval" if intervals else "double"
    with path.open("w") as file:
        file.write(
            f"@type: MDP\n@value_type: {value_type}\n@parameters\n\n@reward_models\ncost \n"
            f"@nr_states\n{size}\n@nr_choices\n{size * actions}\n@model\n"
        )
        for state in range(size):
            file.write(f"state {state} [0]{'' if state else ' init'}\n")
            laws = random.dirichlet(np.ones(successors), actions).tolist()
            steps = random.integers(1, size // successors, (actions, successors))
            targets = steps.cumsum(axis=1).tolist()
            for action, reward in enumerate(random.random(actions).tolist()):
                file.write(f"\taction {action} [{reward:.10g}]\n")
                for after, p in zip(targets[action], laws[action], strict=True):
                    value = (
                        f"[{0.8 * p:.10g}, {min(1.2 * p, 1):.10g}]" if intervals else f"{p:.10g}"
                    )
                    file.write(f"\t\t{after} : {value}\n")


def load_with_surefoot(path: Path, counts: set[int]) -> None:
    counts.add(len(sf.read_model(path).successor))


def load_with_stormpy(path: Path, counts: set[int], intervals: bool) -> None:
    model = stormpy.build_model_from_drn[stormpy.Interval if intervals else float](str(path))
    counts.add(int(model.nr_transitions))


def times(path: Path, intervals: bool, repeats: int) -> list[float]:
    """Storm's and ours."""
    counts: set[int] = set()
    theirs = partial(load_with_stormpy, path, counts, intervals)
    found = in_turns([theirs, partial(load_with_surefoot, path, counts)], repeats)
    if len(counts) > 1:
        raise SystemExit(f"The tools disagree on the number of transitions: {counts}.")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--transitions", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    columns = "DRN file", "Storm", "`read_model`", "Times as long"
    header(f"Files of {options.transitions:,} transitions", *columns)
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.drn"
        for name, actions, successors, intervals in SHAPES:
            write_drn(path, 100, actions, successors, intervals)
            times(path, intervals, 1)
            size = options.transitions // (actions * successors)
            write_drn(path, size, actions, successors, intervals)
            theirs, ours = times(path, intervals, options.repeats)
            ratios.append(ours / theirs)
            line([name, duration(theirs), duration(ours), f"{ratios[-1]:.2f}"])
    target("Time to load a DRN file, over Storm's", ratios, "×", most=1)


if __name__ == "__main__":
    main()
