"""Two limits under L1 and KL on large models: the default, and a search ten times as long.

    python -m benchmarks.general_sets [--small] [--times-only]

Storm's time is for the same model's interval problem without limits. Needs the `bench` extra.
"""

import argparse
import math

import surefoot as sf
from benchmarks import peers
from benchmarks.timing import (
    binding_limits,
    duration,
    families,
    header,
    line,
    problem,
    target,
    time_once,
)

SETS = sf.L1(0.2, keep_support=True), sf.KL(0.05)


def solved(name: str, model: sf.Model, job: sf.Problem, **options: float) -> sf.Solution:
    solution = sf.solve(model, job, **options)
    if not solution.holds:
        raise SystemExit(f"{name}, {job.uncertainty}: the limits were not kept")
    return solution


def times(large: bool) -> list[tuple[str, sf.Model, sf.Solution]]:
    header("Two limits under general sets", "Model", "Set", "Value", "Bound", "Time", "Storm")
    found, ratios = [], []
    for arrays in families(large):
        model, storm = arrays.model(), time_once(peers.storm_intervals, arrays)[0]
        for uncertainty in SETS:
            job = problem(arrays, uncertainty, binding_limits(arrays, model, uncertainty))
            # This loads the kernels. A family's small model comes first, and reaches them all.
            sf.solve(model, job, max_rounds=None if len(model.states) <= 10_000 else 1)
            default = solved(arrays.name, model, job)
            values = f"{default.value:.4f}", f"{default.bound:.4f}"
            line([arrays.name, uncertainty, *values, duration(default.seconds), duration(storm)])
            found.append((arrays.name, model, default))
            ratios += [default.seconds / storm] * math.isfinite(storm)
    target("Time with two limits under L1 or KL, over Storm's with none", ratios, "×", most=1)
    return found


def longer(found: list[tuple[str, sf.Model, sf.Solution]]) -> None:
    header("A search ten times as long", "Model", "Set", "Value in 10× the time", "Short by")
    shares = []
    for name, model, default in found:
        best = solved(name, model, default.problem, time_limit=10 * default.seconds).value
        shares.append(100 * (1 - default.value / best))
        line([name, default.problem.uncertainty, f"{best:.4f}", f"{shares[-1]:.2f}%"])
    target("Value that the default loses to a search ten times as long", shares, "%", most=0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--times-only", action="store_true")
    given = parser.parse_args()
    found = times(large=not given.small)
    if not given.times_only:
        longer(found)


if __name__ == "__main__":
    main()
