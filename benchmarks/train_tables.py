"""How near `train` comes to `solve` on a table with two limits that bind.

    python -m benchmarks.train_tables [--seeds 0 1 2] [--steps 400000] [--check-steps N]

The returned policy is evaluated exactly, on the table. Training starts from the uniform policy,
which keeps both limits in one problem and breaks both in the other.
"""

import argparse

import numpy as np

import surefoot as sf
from benchmarks.models import garnet
from benchmarks.timing import header, line

COSTS = ("risk", "effort")


def table(seed: int, states: int = 20, actions: int = 4) -> sf.Model:
    """Costs rise with the reward, so the best policy without limits pays more than most."""
    arrays = garnet(states, actions, 4, seed)
    reward = arrays.signals["reward"] ** 2
    signals = {name: 0.4 * reward + 0.6 * arrays.signals[name] for name in COSTS}
    return sf.Model.from_arrays(arrays.transitions, {"reward": reward, **signals}, arrays.initial)


def problem_on(model: sf.Model, feasible_start: bool, discount: float = 0.9) -> sf.Problem:
    """Each limit lies between the uniform policy's cost and the free optimum's, or below both."""
    uniform = np.full((len(model.states), len(model.actions)), 1 / len(model.actions))
    free, limits = sf.solve(model, sf.Problem(maximize="reward", discount=discount)), []
    for name in COSTS:
        alone = sf.Problem(minimize=name, discount=discount)
        start = sf.evaluate(uniform, model, alone).value
        end = sf.evaluate(free, model, alone) if feasible_start else sf.solve(model, alone)
        limits.append(f"{name} <= {0.75 * start + 0.25 * end.value:.3f}")
    return sf.Problem(maximize="reward", constraints=limits, discount=discount)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=400_000)
    parser.add_argument("--check-steps", type=int)
    given = parser.parse_args()
    columns = "Optimum", "Limits that bind", "Trained", "Short by", "Status", "Limits hold exactly"
    header("Tables", "Seed", "Start", *columns)
    for seed in given.seeds:
        for start in ("feasible", "infeasible"):
            model = table(seed)
            problem = problem_on(model, start == "feasible")
            best = sf.solve(model, problem)
            env, check = sf.TableEnv(model), given.check_steps
            found = sf.train(env, problem, given.steps, seed, check_steps=check, workers=1)
            exact = sf.evaluate(found, model, problem)
            binding = sum(limit.price > 1e-6 for limit in best.constraints)
            figures = f"{best.value:.3f}", binding, f"{exact.value:.3f}"
            short = f"{1 - exact.value / best.value:.1%}"
            line([seed, start, *figures, short, found.status, "yes" if exact.holds else "no"])


if __name__ == "__main__":
    main()
