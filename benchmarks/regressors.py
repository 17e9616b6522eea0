"""Fitted Q with a neural network, against d3rlpy, on the same log and in the same run.

    python -m benchmarks.regressors [--rows 100000] [--seed 1] [--most-steps 4000]

Both sides use a 2×256 MLP and batches of 256, and the threads that the environment allows. The
tables' states are seen through noise, so no two observations are the same and none are pooled.
"""

import argparse
import json
import math
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

import surefoot as sf
from benchmarks import peer_environments
from benchmarks.learn_tables import Task, garnet, grid
from benchmarks.regressors_judge import DISCOUNT, FEW, MOST_LOSS, WEIGHTS, Judge
from benchmarks.timing import ROOT, duration, header, line, once, target
from surefoot.offline.fitted_q import greedy_in, law_at
from surefoot.offline.neural import MLP
from surefoot.offline.setting import Setting

SIGNALS = ("reward", "risk", "effort")
HIDDEN, MOST_STAGES = (256, 256), 10
# Limits from below leave each signal's sign as it is. Their levels play no part in one solve.
PROBLEM = sf.Problem(maximize="reward", constraints=["risk >= 0", "effort >= 0"], discount=DISCOUNT)

# The error that is good enough: on the grid, neither tool came within 1%. Then d3rlpy's learning
# rates and steps between target updates, and our steps in a stage: the quickest found on seed 0.
TASKS = {
    "Garnet 60": (garnet, 0.01, {"fqi": (3e-3, 20), "fqe": (3e-3, 1)}, 100),
    "Grid 8²": (grid, 0.03, {"fqi": (3e-3, 50), "fqe": (3e-3, 10)}, 400),
}


def judge_of(task: Task, seed: int) -> Judge:
    amounts = np.stack([task.signals[name] for name in SIGNALS], axis=2)
    probes = task.show(np.arange(len(task.initial)).repeat(2048), np.random.default_rng([seed, 1]))
    return Judge(task.transitions, amounts, task.initial, probes)


def peer(log: sf.Log, judge: Judge, task: str, seed: int, **settings):
    with tempfile.TemporaryDirectory() as name:
        folder, amounts = Path(name), np.column_stack([log.signal(own) for own in SIGNALS])
        steps = {"actions": log.actions, "truncated": log.truncated, "amounts": amounts}
        np.savez(folder / "log.npz", seen=log.observe(log.at), **steps)
        np.savez(folder / "judge.npz", **vars(judge))
        command = [peer_environments.python("d3rlpy"), "-m", "benchmarks.regressors_peer"]
        command += [folder, task, str(seed), json.dumps(settings)]
        variables = peer_environments.variables()
        done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True)
        if done.returncode:
            raise SystemExit(done.stderr.decode())
        return json.loads((folder / "answer.json").read_text())


class OneStage(MLP):
    def stages(self, warm: bool) -> int:
        return 1 + warm


class Solver:
    """One solve's loops, as `learn` runs them. Every action is allowed, as it is to the peer."""

    def __init__(self, log: sf.Log, regressor: MLP, seed: int) -> None:
        setting = Setting(log, PROBLEM, regressor)
        fold, self.seed = setting.whole(seed), seed
        self.loops, self.bellman = fold.learner, setting.bellman
        self.allowed = np.ones_like(fold.allowed)
        assert len(self.loops.sample.rows.here) == len(log)

    def iterate(self, start=None):
        self.seed += 1
        return self.loops.iterate(self.bellman, WEIGHTS, self.allowed, start, self.seed)

    def evaluate(self, fit):
        law = law_at(self.loops.sample, greedy_in(fit, WEIGHTS, self.allowed))
        return self.loops.evaluate(self.bellman, law, fit.frozen(), self.seed)


def faults(judge: Judge, iterated, evaluated) -> tuple[float, float]:
    """The policy's loss, and the largest of the signals' errors."""
    choices = (iterated.frozen()(judge.probes) @ WEIGHTS).argmax(axis=1)
    values = evaluated.frozen()(judge.probes[FEW])[np.arange(len(choices[FEW])), choices[FEW]]
    errors = [judge.error(choices, signal, own) for signal, own in enumerate(values.T)]
    return judge.loss(choices[FEW]), max(errors)


def until_good(log: sf.Log, judge: Judge, seed: int, steps: int, most_error: float):
    """As for the peer, stop at the first check that the exact judge passes. Each solve trains once,
    and every evaluation on the way is counted."""
    solver, seconds, fit = Solver(log, OneStage(HIDDEN, steps=steps), seed), 0.0, None
    for _ in range(MOST_STAGES):
        taken, fit = once(lambda fit=fit: solver.iterate(fit and fit.frozen()))
        more, evaluated = once(lambda fit=fit: solver.evaluate(fit))
        seconds, found = seconds + taken + more, faults(judge, fit, evaluated)
        if found[0] <= MOST_LOSS and found[1] <= most_error:
            break
    return seconds, *found


def by_default(log: sf.Log, judge: Judge, seed: int) -> tuple[float, float, float]:
    solver = Solver(log, MLP(HIDDEN), seed)
    taken, fit = once(solver.iterate)
    more, evaluated = once(lambda: solver.evaluate(fit))
    return taken + more, *faults(judge, fit, evaluated)


def step_rates(log: sf.Log, judge: Judge, seed: int) -> None:
    theirs = peer(log, judge, "rates", seed, steps=300)
    header("Gradient steps a second", "Tool", "Steps a second", "Ratio to the peer's fastest")
    for name, rate in theirs.items():
        line([f"d3rlpy {name}", f"{rate:.0f}", ""])
    ratios = []
    for title, steps, iterations in (
        ("1,000 steps between target updates", 1000, 1),
        ("400 steps between target updates", 400, 1),
        ("400 steps, then backups until they settle (the default)", 400, None),
    ):
        solver = Solver(log, MLP(HIDDEN, steps=steps, stages=3, iterations=iterations), seed)
        rate = 3 * steps / once(solver.iterate)[0]
        ratios.append(rate / max(theirs.values()))
        line([f"Surefoot, {title}", f"{rate:.0f}", f"{ratios[-1]:.1f}×"])
    target("Gradient steps a second, over d3rlpy's", ratios, "×", least=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--most-steps", type=int, default=4000, help="of each of the peer's fits")
    given = parser.parse_args()
    seed, tasks = given.seed, {name: make(noise=0.1) for name, (make, *_) in TASKS.items()}
    cases = {name: (t.log(given.rows, seed), judge_of(t, seed)) for name, t in tasks.items()}
    first = cases["Garnet 60"]
    by_default(tasks["Garnet 60"].log(2_000, seed), first[1], seed)  # loads the compiled kernels
    step_rates(*first, seed)
    header("FQI, and FQE of three signals", "Table", "Tool", "Time", "Loss", "Error", "Ratio")
    ratios = defaultdict(list)
    for name, case in cases.items():
        _, most_error, tuned, steps = TASKS[name]
        fits = peer(*case, "job", seed, **tuned, most_error=most_error, most_steps=given.most_steps)
        spent = sum(fit["seconds"] for fit in fits)
        rows = {
            "d3rlpy": (spent, fits[0]["fault"], max(fit["fault"] for fit in fits[1:])),
            "Surefoot": until_good(*case, seed, steps, most_error),
            "Surefoot, default schedule": by_default(*case, seed),
        }
        for tool, (seconds, loss, error) in rows.items():
            missed = "" if loss <= MOST_LOSS and error <= most_error else " (missed the bar)"
            cells = duration(seconds) + missed, f"{loss:.2%}", f"{error:.2%}"
            line([name, tool, *cells, "" if missed else f"{spent / seconds:.1f}×"])
            ratios[tool].append(math.nan if missed else spent / seconds)
    for how, tool in (("both tuned", "Surefoot"), ("ours untuned", "Surefoot, default schedule")):
        target(f"Speed of FQI and FQE, over d3rlpy's, {how}", ratios[tool], "×", least=5)


if __name__ == "__main__":
    main()
