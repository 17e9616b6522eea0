"""Stress tests: `python -m benchmarks.stress [breaking] [workers] [overhead] [--small]`."""

import argparse
import tempfile

import numpy as np

import surefoot as sf
from benchmarks.stress_tasks import Braking, Ledge, Pedal
from benchmarks.timing import duration, header, line, once, target, with_parts

WALK = {0: 1}


def breaking(small: bool) -> None:
    header("Known breaking points", "Task", "Derived", "Holds to", "Broken at", "Crosses")
    problem = sf.Problem(maximize="reward", constraints=["distance <= 40"], discount=1)
    own = sf.stress(Pedal(), Braking, problem, "grip=0.3:1:15").curve().together
    derived = 20**2 / (2 * 9.81 * 40)
    line(["Braking", f"{derived:.4f}", own.low, own.broken_below, f"{own.crossing_below:.4f}"])

    problem = sf.Problem(maximize="reward", constraints=["fall <= 0.5"], discount=0.9)
    own = sf.stress(WALK, Ledge, problem, "slip=0.02:0.2:10", workers=1).curve().together
    derived = Ledge.breaking_slip(0.5, 0.9)
    line(["Ledge", f"{derived:.4f}", own.high, own.broken_above, f"{own.crossing_above:.4f}"])

    # Every level lies just past the breaking point, where a false "holds" is most likely.
    problem = sf.Problem(maximize="reward", constraints=["fall <= 0.5"], discount=0.5)
    edge, sweeps = Ledge.breaking_slip(0.5, 0.5), 3 if small else 100
    shift = sf.Shift.attribute("slip", edge * np.linspace(1.001, 1.005, 5))
    false = 0
    for seed in range(sweeps):
        test = sf.stress(WALK, lambda: Ledge(0.9), problem, shift, episodes=128, seed=seed)
        false += test.curve().together.levels_held > 0
    print(f"\nSweeps with a false 'holds' just past the breaking point: {false} of {sweeps}")


def workers(small: bool) -> None:
    problem = sf.Problem(maximize="reward", constraints=["reward >= 70"], discount=0.99)

    def sweep(**where):
        return sf.stress(
            lambda x: int(x[2] + 0.5 * x[3] + 0.02 * x[0] + 0.1 * x[1] > 0),
            "CartPole-v1",
            problem,
            ["scale:length=0.5:2:7", "action-noise=0:0.3:7", "observation-noise=0:0.06:4"],
            episodes=1 if small else 128,
            **where,
        )

    header("CartPole, starts included", "Where", "Time", "Against one worker", "Same numbers")
    places = {
        "One worker": {"workers": 1},
        "Two workers": {"workers": 2},
        "The default": {},
        "Ray, two workers": {"workers": 2, "cluster": "local"},
    }
    found = {}
    for name, where in places.items():
        seconds, test = found[name] = once(lambda where=where: sweep(**where))
        alone, first = found["One worker"]
        line([name, duration(seconds), f"{alone / seconds:.2f}×", "yes" if test == first else "no"])
    gain = alone / found["Two workers"][0]
    target("Speed of a stress test on two workers, over one", [gain], "×", least=1.7)
    if any(test != first for _, test in found.values()):
        raise SystemExit("The numbers depend on where the cells ran.")


def overhead(small: bool) -> None:
    """Episodes of a few steps, so that nearly all of the time is the sweep's own."""
    problem = sf.Problem(maximize="reward", constraints=["distance <= 40"], discount=1)
    count = 10 if small else 250
    policy = sf.Policy([Pedal(x) for x in np.linspace(0.8, 1, count)], [1 / count] * count)
    header(f"{count * 41:,} tiny cells, with a checkpoint", "Run", "Time", "For each cell")
    with tempfile.TemporaryDirectory() as folder:
        for name in ("From nothing", "Resumed when complete"):
            seconds, _ = once(
                lambda: sf.stress(
                    policy, Braking, problem, "scale:grip=1:2:41", workers=1, checkpoint=folder
                )
            )
            line([name, duration(seconds), duration(seconds / count / 41)])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (breaking, workers, overhead)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    given = with_parts(parser, parts)
    for name in given.parts or parts:
        parts[name](given.small)
