"""Whether a limit survives winds that training never met, after plain and after robust training.

    python -m benchmarks.train_robust [--seeds 3 4 5]

Plain training sees still air. Robust training sees three winds as scenarios. Both policies then fly
in other winds, and with other motors, on fresh episodes.
"""

import argparse

import surefoot as sf
from benchmarks.timing import header, line

PROBLEM = sf.Problem(maximize="reward", constraints=["trespass <= 1"], discount=1)
COURIER = sf.Simulator("surefoot/Courier-v0")
TRAINING_WINDS = (-0.2, -0.1, 0.0)
HELD_OUT = ({"wind": -0.05}, {"wind": -0.15}, {"wind": -0.15, "power": 0.9}, {"wind": 0.1})
STAR = r"\*"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[3, 4, 5])
    parser.add_argument("--steps", type=int, default=200_000)
    given = parser.parse_args()
    winds = [COURIER.with_options(wind=wind) for wind in TRAINING_WINDS]
    jobs = {"robust": (winds, PROBLEM.under("scenarios")), "plain": (COURIER, PROBLEM)}
    shifts = [{}, *HELD_OUT]
    names = [", ".join(f"{k} {v}" for k, v in shift.items()) or "still" for shift in shifts]
    names = [name.capitalize().replace("-", "−") for name in names]
    header("Trespass; * is not shown to hold", "Training", "Seed", "Reward when still", *names)
    for name, (env, problem) in jobs.items():
        for seed in given.seeds:
            trained = sf.train(env, problem, given.steps, seed, workers=1)
            flown = [
                sf.evaluate(trained, COURIER.with_options(**shift), PROBLEM, seed=1000 + seed)
                for shift in shifts
            ]
            costs = [f"{x.constraints[0].worst_case:.2f}{'' if x.holds else STAR}" for x in flown]
            line([name, seed, f"{flown[0].value:.2f}", *costs])


if __name__ == "__main__":
    main()
