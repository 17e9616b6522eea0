"""Time `solve` beside the fastest other tool for each job, and check that the answers agree.

    python -m benchmarks.speed [huge] [plain] [robust] [constrained] [start]

Needs the `bench` extra. With no names, all parts run. Building the model is timed for no tool.
"""

import argparse
import math
import subprocess
import sys
import tempfile
from functools import partial
from importlib.resources import files

import surefoot as sf
from benchmarks import peers
from benchmarks.models import garnet, grid
from benchmarks.timing import (
    best_time,
    binding_limits,
    command,
    compile_bytecode,
    duration,
    families,
    header,
    line,
    once,
    peak_memory,
    problem,
    target,
    time_once,
    with_parts,
)

COLUMNS = ("Surefoot", "Peer", "Ratio", "Relative difference of answers")


def side_by_side(
    name: str, model: sf.Model, job: sf.Problem, peer: tuple[float, float]
) -> list[float]:
    """Print a row, and give its ratio. There is none if the peer was given up."""
    ours, solution = best_time(partial(sf.solve, model, job))
    difference = abs(solution.value / peer[1] - 1)
    if solution.status != "optimal" or difference > 1e-4:
        raise SystemExit(f"{name}: {solution.status} {solution.value}, but the peer has {peer[1]}")
    if math.isinf(peer[0]):
        line([name, duration(ours), duration(peer[0]), "", ""])
        return []
    line([name, duration(ours), duration(peer[0]), f"{peer[0] / ours:.1f}×", f"{difference:.0e}"])
    return [peer[0] / ours]


def plain() -> None:
    header("No limits or uncertainty, discount 0.99, against QuantEcon", "Model", *COLUMNS)
    job, ratios = sf.Problem(maximize="reward", discount=0.99), []
    for arrays in families():
        peer = best_time(peers.quantecon(arrays, 0.99))
        ratios += side_by_side(arrays.name, arrays.model(), job, peer)
    target("Speed with no limits or uncertainty, over QuantEcon's", ratios, "×", least=3)


def robust() -> None:
    header("Intervals of ±20%, against Storm", "Model", *COLUMNS)
    ratios = []
    for arrays in families():
        peer = time_once(peers.storm_intervals, arrays)
        ratios += side_by_side(arrays.name, arrays.model(True), problem(arrays, "interval"), peer)
    target("Speed with intervals, over Storm's", ratios, "×", least=20)
    sets = {
        "l1:0.2, support kept": sf.L1(0.2, keep_support=True),
        "l1:0.2": sf.L1(0.2),
        "contamination:0.05": sf.Contamination(0.05),
        "kl:0.05": sf.KL(0.05),
        "chi2:0.1": sf.ChiSquare(0.1),
    }
    header("Other sets, as a multiple of Surefoot's own time for intervals", "Model", *sets)
    linear, curved = [], []
    for arrays in families():
        model = arrays.model(True)
        base, *times = (
            best_time(partial(sf.solve, model, problem(arrays, each)), 1.0)[0]
            for each in ("interval", *sets.values())
        )
        multiples = [each / base for each in times]
        line([arrays.name, *(f"{each:.2f}×" for each in multiples)])
        linear += multiples[:3]
        curved += multiples[3:]
    target("Time with L1 or contamination, over that with intervals", linear, "×", most=2)
    target("Time with KL or chi-square, over that with intervals", curved, "×", most=6)


def constrained() -> None:
    header("Two limits, against the faster of Storm's sound and plain modes", "Model", *COLUMNS)
    ratios = []
    for arrays in families():
        limits = binding_limits(arrays, model := arrays.model())
        peer = time_once(peers.storm_multi, arrays, limits, False)
        if peer[0] < 20:
            peer = min(peer, time_once(peers.storm_multi, arrays, limits, True))
        ratios += side_by_side(arrays.name, model, problem(arrays, None, limits), peer)
    target("Speed with two limits, over Storm's", ratios, "×", least=10)
    header("Two limits, against the occupancy LP on HiGHS", "Model and method", *COLUMNS)
    ratios = []
    for arrays in (garnet(1000), grid(32)):
        limits = binding_limits(arrays, model := arrays.model())
        job = problem(arrays, None, limits)
        for method in ("highs", "highs-ipm"):
            peer = time_once(peers.occupancy_lp, arrays, limits, method)
            ratios += side_by_side(f"{arrays.name}, {method}", model, job, peer)
    target("Speed with two limits at 1,000 states, over HiGHS's", ratios, "×", least=100)


def huge() -> None:
    """The peak is that of the whole process, so this part goes first."""
    arrays, sample, set_ = garnet(1_000_000), garnet(10_000), sf.Contamination(0.05)
    job = problem(sample, set_, binding_limits(sample, sample.model(), set_))
    model = arrays.model()
    solution = sf.solve(model, job)
    if not solution.holds:
        raise SystemExit(f"{arrays.name}: the status is {solution.status}")
    peak, allowed = peak_memory(), 2 * model.nbytes + 1e9
    columns = "Status", "Value", "Bound", "Time", "Model", "Peak memory", "2 × model + 1 GB"
    header("1e6 states, 8e7 transitions, two limits, contamination:0.05", *columns)
    sizes = (f"{size / 1e9:.2f} GB" for size in (model.nbytes, peak, allowed))
    values = f"{solution.value:.4f}", f"{solution.bound:.4f}"
    line([solution.status, *values, duration(solution.seconds), *sizes])
    target("Memory to solve 1e6 states", [peak / 1e9], " GB", most=round(allowed / 1e9, 3))


def start() -> None:
    compile_bytecode()
    solve = partial(command, "solve", files("surefoot.studies") / "data" / "pumps.toml")
    importing = [sys.executable, "-c", "import numba, scipy.sparse"]
    header("The command line, on the demo's model", "Command", "Time", "Ratio to the import")
    imported, ratios = best_time(partial(subprocess.run, importing, check=True), 5)[0], []
    line(["`import numba, scipy.sparse`", duration(imported), ""])
    for name, extra in (("no uncertainty", ["--uncertainty", "none"]), ("KL", [])):
        solve(*extra)  # compiling would use up the time for repeats
        cached = best_time(partial(solve, *extra), 8)[0]
        ratios.append(cached / imported)
        line([f"`surefoot solve`, {name}", duration(cached), f"{ratios[-1]:.2f}×"])
    with tempfile.TemporaryDirectory() as cache:
        first = once(partial(solve, NUMBA_CACHE_DIR=cache))[0]
    line(["The first run, KL, compiling", duration(first), ""])
    target("Time of a small `surefoot solve`, over importing Numba", ratios, "×", most=2.5)
    target("Time of the first run, compiling", [first], " s", most=30)


def main() -> None:
    parts = {part.__name__: part for part in (huge, plain, robust, constrained, start)}
    named = with_parts(argparse.ArgumentParser(description=__doc__), parts).parts
    for name, part in parts.items():
        if name in named or not named:
            part()


if __name__ == "__main__":
    main()
