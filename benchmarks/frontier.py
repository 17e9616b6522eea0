"""What a 20-point frontier costs, in single solves.

    python -m benchmarks.frontier

The single solve is the mean of cold solves at every fourth point of the same frontier.
"""

from functools import partial

import surefoot as sf
from benchmarks.timing import (
    binding_limits,
    duration,
    families,
    header,
    line,
    once,
    problem,
    target,
)


def main() -> None:
    columns = "Model", "Set", "Limits", "Varied", "Frontier", "One solve", "Ratio", "Most lost"
    header("A frontier of 20 points", *columns)
    l1 = sf.L1(0.1, keep_support=True)
    jobs = [
        (None, 1, "risk"),
        (None, 2, "risk"),
        (l1, 2, "risk"),
        (l1, 2, "radius"),
        (l1, 0, "radius"),
    ]
    ratios = []
    for arrays in families(large=False):
        model = arrays.model()
        for uncertainty, count, vary in jobs:
            limits = dict(list(binding_limits(arrays, model, uncertainty).items())[:count])
            job = problem(arrays, uncertainty, limits)
            sf.frontier(model, job, vary, 3)  # loads the kernels
            seconds, frontier = once(partial(sf.frontier, model, job, vary, 20))
            sample = frontier.results[2::4]
            sf.solve(model, sample[0].problem)  # a solve has searches that a frontier lacks
            cold = [once(partial(sf.solve, model, point.problem)) for point in sample]
            single = sum(time for time, _ in cold) / len(cold)
            lost = max(
                1 - point.value / alone.value if point.holds else 1.0
                for point, (_, alone) in zip(sample, cold, strict=True)
                if alone.holds
            )
            times = duration(seconds), duration(single), f"{seconds / single:.1f}"
            line([arrays.name, job.uncertainty, count, vary, *times, f"{max(lost, 0):.1e}"])
            ratios.append(seconds / single)
    target("Time of a frontier of 20 points, over one solve's", ratios, "×", most=6)


if __name__ == "__main__":
    main()
