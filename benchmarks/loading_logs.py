"""Time and memory to load a log, at two sizes: `python -m benchmarks.loading_logs [ROWS]`."""

import sys
import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

import surefoot as sf
from benchmarks.timing import best_time, duration, header, line, peak_memory, target, time_once

NAMES = [f"x{column}" for column in range(8)]
FILES = {"DSRL HDF5": "log.hdf5"} if find_spec("h5py") else {}
FILES |= {"Parquet": "log.parquet", "CSV": "log.csv"}


def read(folder: Path, form: str) -> sf.Log:
    return sf.read_log(folder / FILES[form], None if form == "DSRL HDF5" else NAMES)


def loaders(rows: int, folder: Path) -> dict[str, Callable[[], sf.Log]]:
    """A log of 8 numbers an observation, 3 signals and 100 steps an episode, in each form."""
    random = np.random.default_rng(0)
    path, actions = random.random((rows + 1, 8), np.float32), random.integers(4, size=rows)
    episode, step = np.divmod(np.arange(rows), 100)
    ended, timed_out = (step == 99) & (episode % 2 == 0), (step == 99) & (episode % 2 == 1)
    signals = {name: random.random(rows) for name in ("reward", "cost", "wear")}
    table = pl.DataFrame(
        {"episode": episode, "step": step, "action": actions}
        | dict(zip(NAMES, path[:-1].T, strict=True))
        | {f"next_{name}": column for name, column in zip(NAMES, path[1:].T, strict=True)}
        | {"terminated": ended, "truncated": timed_out, **signals}
    )
    table.write_parquet(folder / "log.parquet")
    table.write_csv(folder / "log.csv")
    if "DSRL HDF5" in FILES:
        import h5py

        with h5py.File(folder / "log.hdf5", "w") as file:
            file.update(observations=path[:-1], next_observations=path[1:], actions=actions)
            file.update(terminals=ended, timeouts=timed_out, rewards=signals["reward"])
            file.update({"costs": signals["cost"], "infos/wear": signals["wear"]})
    return {
        "Arrays": lambda: sf.Log.from_arrays(
            path[:-1], actions, path[1:], ended, timed_out, signals
        ),
        "Data frame": lambda: sf.read_log(table, NAMES),
        **{form: partial(read, folder, form) for form in FILES},
    }


def peak_share(load: Callable[[], sf.Log]) -> float:
    """The most that NumPy and Python held, over the log's bytes. Polars' own table is not seen."""
    tracemalloc.start()
    log = load()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / log.nbytes


def resident_share(small: Path, large: Path, form: str) -> Callable[[], float]:
    """How much higher a process peaks on the large log, over how much larger that log is."""
    few = read(small, form).nbytes
    before = peak_memory()

    def growth() -> float:
        many = read(large, form).nbytes
        return (peak_memory() - before) / (many - few)

    return growth


def main(rows: int = 1_000_000) -> None:
    sizes = f"{rows // 10:,} rows", f"{rows:,} rows"
    header("Loading a log", "Source", *sizes, "Ratio", "Memory", "Resident memory")
    ratios, shares = [], {}
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        few, many = loaders(rows // 10, Path(small)), loaders(rows, Path(large))
        for name, load in many.items():
            short, long = best_time(few[name], 0.5)[0], best_time(load, 0.5)[0]
            ratios.append(long / short)
            if name in FILES:
                shares[name] = time_once(resident_share, Path(small), Path(large), name)[1]
            times = duration(short), duration(long), f"{ratios[-1]:.1f}"
            resident = f"{shares[name]:.2f}×" if name in FILES else ""
            line([name, *times, f"{peak_share(load):.2f}×", resident])
    target("Time to load a log ten times as large", ratios, "×", most=12)
    target("Memory to load a log's file, over the log's bytes", shares.values(), "×", most=3)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
