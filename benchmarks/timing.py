"""What the benchmarks share: timing, limits that bind, and printing tables and targets."""

import argparse
import compileall
import math
import multiprocessing
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any

import surefoot as sf
from benchmarks.models import Arrays, garnet, grid

ROOT = Path(__file__).parents[1]
PATIENCE = 120.0


def families(large: bool = True) -> list[Arrays]:
    small = [garnet(10_000), grid(100)]
    return [small[0], garnet(100_000), small[1], grid(300)] if large else small


def once(job: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = job()
    return time.perf_counter() - start, answer


def best_time(job: Callable[[], Any], seconds: float = 2.0) -> tuple[float, Any]:
    """The best of as many runs as fit in `seconds`, and at least two, so that none is the first."""
    best, runs, began = math.inf, 0, time.perf_counter()
    while runs < 2 or time.perf_counter() - began < seconds:
        taken, answer = once(job)
        best, runs = min(best, taken), runs + 1
    return best, answer


def in_turns(jobs: Iterable[Callable[[], Any]], repeats: int) -> list[float]:
    """Each job's best time. They take turns, so that a slow spell falls on all of them."""
    jobs = list(jobs)
    turns = [[once(job)[0] for job in jobs] for _ in range(repeats)]
    return [min(times) for times in zip(*turns, strict=True)]


def _in_child(pipe: Any, set_up: Callable[..., Callable[[], float]], arguments: Any) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # Storm prints warnings there
    job = set_up(*arguments)
    pipe.send(None)
    pipe.send(once(job))


def time_once(set_up: Callable[..., Callable[[], float]], *arguments: Any) -> tuple[float, float]:
    """Time a job in a new process, without its set-up. It is given up after two minutes."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_in_child, args=(theirs, set_up, arguments))
    child.start()
    theirs.close()
    ours.recv()
    result = ours.recv() if ours.poll(PATIENCE) else (math.inf, math.nan)
    child.kill()
    child.join()
    return result


def peak_memory() -> int:
    """The most bytes that this process has had resident. `getrusage` counts its parent's too."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def compile_bytecode() -> None:
    """As an installation does. Otherwise a timed command may compile each module that it loads."""
    compileall.compile_dir(Path(sf.__file__).parent, quiet=1)


def command(*words: object, folder: Path = ROOT, **variables: str) -> None:
    """Run `surefoot`. Any verdict will do, but a refusal or a crash is an error."""
    program = [Path(sys.executable).with_name("surefoot"), *map(str, words)]
    settings = os.environ | variables
    done = subprocess.run(program, cwd=folder, env=settings, capture_output=True, text=True)
    if done.returncode not in (0, 3, 4):
        raise RuntimeError(f"surefoot {words[0]} ended with {done.returncode}:\n{done.stderr}")


def with_parts(parser: argparse.ArgumentParser, known: Collection[str]) -> argparse.Namespace:
    """The command line, which may name some of a benchmark's `parts`."""
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(known))
    given = parser.parse_args()
    for name in set(given.parts) - set(known):
        parser.error(f"there is no part {name!r}. The parts are {', '.join(known)}.")
    return given


def problem(arrays: Arrays, uncertainty: Any = None, limits: dict | None = None) -> sf.Problem:
    return sf.Problem(
        maximize="reward",
        constraints=[f"{name} <= {limit}" for name, limit in (limits or {}).items()],
        discount=arrays.discount,
        uncertainty=uncertainty,
    )


def binding_limits(arrays: Arrays, model: sf.Model, uncertainty: Any = None) -> dict[str, float]:
    """For each cost, 40% of the way from what the unlimited optimum pays to the least possible."""
    free = sf.solve(model, problem(arrays, uncertainty), tolerance=1e-4)
    limits = {}
    for name in ("risk", "effort"):
        alone = sf.Problem(minimize=name, discount=arrays.discount, uncertainty=uncertainty)
        paid, least = sf.evaluate(free, model, alone), sf.solve(model, alone, tolerance=1e-4)
        limits[name] = round(0.6 * paid.value + 0.4 * least.value, 3)
    return limits


def duration(seconds: float) -> str:
    if math.isinf(seconds):
        return f"over {PATIENCE:.0f} s"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{rounded(seconds)} s"


def rounded(figure: float) -> str:
    return f"{figure:.3g}" if figure < 100 else f"{figure:,.0f}"


def header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    line(columns)
    line(["---"] * len(columns))


def line(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def target(
    figure: str, cells: Iterable[float], unit: str, least: float = -math.inf, most: float = math.inf
) -> None:
    """Print a target with the range of its cells. A cell of NaN has no figure, and falls short."""
    cells = list(cells)
    known = sorted(x for x in cells if not math.isnan(x))
    measured = " to ".join(dict.fromkeys(map(rounded, known[:1] + known[-1:])))
    short = sum(not least <= x <= most for x in cells)
    result = f"short in {short} of {len(cells)}" if short else "met" if cells else "not measured"
    bar = f"at least {least:g}" if math.isinf(most) else f"at most {most:g}"
    print(f"\nTarget: {figure}; {bar}{unit}; {measured and measured + unit}; {result}", flush=True)


def targets_in(output: str) -> list[tuple[str, ...]]:
    return re.findall(r"^Target: (.*); (.*); (.*); (.*)$", output, re.MULTILINE)
