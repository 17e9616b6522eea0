"""Time `read_model` beside Polars' own bare read of the same file.

python -m benchmarks.loading_tables [--rows 10000000] [--repeats 3] [--shuffled]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import surefoot as sf
from benchmarks.timing import duration, header, in_turns, line, target

ACTIONS, SUCCESSORS = 8, 10


def garnet_table(rows: int) -> pl.DataFrame:
    """A random model with text labels and two signals, in order of state and action."""
    generator = np.random.default_rng(0)
    states = rows // (ACTIONS * SUCCESSORS)
    pairs = np.arange(states * ACTIONS)
    labels = pl.Series([f"s{state}" for state in range(states)])
    actions = pl.Series([f"a{action}" for action in range(ACTIONS)])
    return pl.DataFrame(
        {
            "state": labels.gather((pairs // ACTIONS).repeat(SUCCESSORS)),
            "action": actions.gather((pairs % ACTIONS).repeat(SUCCESSORS)),
            "next_state": labels.gather(generator.integers(states, size=len(pairs) * SUCCESSORS)),
            "probability": generator.dirichlet(np.ones(SUCCESSORS), len(pairs)).ravel(),
            "profit": generator.random(len(pairs)).repeat(SUCCESSORS),
            "wear": generator.random(len(pairs)).repeat(SUCCESSORS),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--shuffled", action="store_true", help="put the rows in random order")
    options = parser.parse_args()
    sf.read_model(garnet_table(8000).reverse())  # loads the kernels
    table = garnet_table(options.rows)
    if options.shuffled:
        table = table.sample(fraction=1.0, shuffle=True, seed=0)
    columns = "File", "Polars' bare read", "`read_model`", "Times as long"
    header(f"A table of {table.height:,} rows", *columns)
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        csv, parquet = Path(folder, "model.csv"), Path(folder, "model.parquet")
        table.write_csv(csv)
        table.write_parquet(parquet)
        del table
        for name, path, bare in (("CSV", csv, pl.read_csv), ("Parquet", parquet, pl.read_parquet)):
            readers = partial(bare, path), partial(sf.read_model, path)
            theirs, ours = in_turns(readers, options.repeats)
            ratios.append(ours / theirs)
            line([name, duration(theirs), duration(ours), f"{ratios[-1]:.1f}"])
    target("Time to load a large table, over Polars' bare read", ratios, "×", most=2)


if __name__ == "__main__":
    main()
