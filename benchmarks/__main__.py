"""Run every timing benchmark, and list each target beside its figure.

    python -m benchmarks [PART ...] [--out FOLDER]

Each part runs in a process of its own, and its Markdown is kept in the folder. With no names, the
parts that have not finished there are run, so a run that was cut off resumes. Named parts are run
again. Needs the `dev` and `bench` extras, and a machine with nothing else to do.
"""

import argparse
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.timing import ROOT, duration, header, line, once, targets_in, with_parts

PARTS = {
    "plain": "speed plain",
    "robust": "speed robust",
    "constrained": "speed constrained",
    "huge": "speed huge",
    "start": "speed start",
    "price_players": "price_players",
    "frontier": "frontier",
    "loading_tables": "loading_tables",
    "loading_drn": "loading_drn",
    "loading_logs": "loading_logs",
    "learn_scaling": "learn_scaling",
    "regressors": "regressors",
    "train_speed": "train_speed",
    "stress": "stress workers overhead",
    "car_racing": "car_racing",
    # The longest comes after the other targets, and the parts that have none come last.
    "general_sets": "general_sets",
    "tables": "unusual tables blocks",
    "commands": "unusual commands",
    "samples": "unusual samples",
}


def run(command: list[str], finished: Path) -> None:
    """The output gets its final name only if the command succeeds."""
    draft = finished.with_suffix(".unfinished")
    finished.unlink(missing_ok=True)
    with (
        draft.open("w", encoding="utf-8", buffering=1) as kept,
        subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8") as child,
    ):
        for text in child.stdout:
            kept.write(text)
            print(text, end="", flush=True)
    if child.returncode:
        print(f"\n{finished.stem} failed with exit code {child.returncode}.", flush=True)
    else:
        draft.replace(finished)


def summary(folder: Path) -> list[str]:
    """Print the targets that have been measured, and give the parts that have not finished."""
    header("Targets", "Figure", "Target", "Measured", "Result")
    for name in PARTS:
        for output in folder.glob(f"{name}.*"):
            for cells in targets_in(output.read_text(encoding="utf-8")):
                line(cells)
    return [name for name in PARTS if not (folder / f"{name}.md").exists()]


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, default=ROOT / "benchmark-results", metavar="FOLDER")
    given = with_parts(parser, PARTS)
    given.out.mkdir(parents=True, exist_ok=True)
    for name in given.parts or PARTS:
        finished = given.out / f"{name}.md"
        if finished.exists() and not given.parts:
            print(f"\n# {name}: kept from an earlier run, in {finished}", flush=True)
            continue
        print(f"\n# {name}", flush=True)
        command = [sys.executable, "-u", "-m", *f"benchmarks.{PARTS[name]}".split()]
        seconds, _ = once(partial(run, command, finished))
        print(f"\n{name} took {duration(seconds)}.", flush=True)
    if left := summary(given.out):
        print(f"\nFailed or not run: {', '.join(left)}.")
    return int(any(name in left for name in given.parts or PARTS))


if __name__ == "__main__":
    sys.exit(main())
