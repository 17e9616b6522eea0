"""Time and memory of a default `learn` call as the log grows tenfold.

Run `python -m benchmarks.learn_scaling [--rows 100000]`. Memory is the peak that NumPy and Python
allocate during the first three rounds, beyond the log itself.
"""

import argparse
import tracemalloc

import surefoot as sf
from benchmarks.learn_tables import BOTH, garnet
from benchmarks.timing import duration, header, line, once, target

TASKS = {"States that repeat": 0.0, "States with small noise": 0.1, "Continuous (ridge)": 0.3}
KEPT_FEATURES = {"Continuous (ridge)": 160 * 2**20}
"""The part of the memory that stops growing with the log."""


def peak(log: sf.Log, problem: sf.Problem) -> int:
    tracemalloc.start()
    sf.learn(log, problem, max_rounds=3)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--only", choices=("time", "memory"))
    given = parser.parse_args()
    sizes = given.rows, 10 * given.rows
    columns = "Observations", *(f"{rows:,} rows" for rows in sizes)
    problem = garnet().problem(0.9, BOTH)
    for noise in TASKS.values():  # compile the kernels
        sf.learn(garnet(noise=noise).log(2000, seed=0), problem, max_rounds=1)
    if given.only != "memory":
        header("Time", *columns, "Ratio")
        ratios = []
        for title, noise in TASKS.items():
            logs = (garnet(noise=noise).log(rows, seed=0) for rows in sizes)
            small, large = (once(lambda log=log: sf.learn(log, problem))[0] for log in logs)
            ratios.append(large / small)
            line([title, duration(small), duration(large), f"{ratios[-1]:.1f}"])
        target("Time to learn from a log ten times as large", ratios, "×", most=12)
    if given.only != "time":
        header("Memory, and the log's own size", *columns)
        shares = []
        for title, noise in TASKS.items():
            logs = (garnet(noise=noise).log(rows, seed=0) for rows in sizes)
            found = [(peak(log, problem), log.nbytes) for log in logs]
            line([title, *(f"{most / 1e6:.0f} MB (log {own / 1e6:.0f} MB)" for most, own in found)])
            most, own = found[-1]
            shares.append(1 + max(most - KEPT_FEATURES.get(title, 0), 0) / own)
        target("Memory to learn, with the log, over the log's bytes", shares, "×", most=3)


if __name__ == "__main__":
    main()
