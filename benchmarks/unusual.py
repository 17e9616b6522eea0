"""Every public function and command, on shapes of input that nothing was tuned to.

    python -m benchmarks.unusual [tables] [blocks] [samples] [commands] [--only TEXT] [--small]

Each limit lies 5% under what the unlimited optimum pays. Kernels are compiled beforehand. A job is
left out at ten times the size if that would take over a minute, going by its time at the usual one.
"""

import argparse
import dataclasses
import re
import tempfile
import traceback
from collections.abc import Callable
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import surefoot as sf
from benchmarks.models import Arrays, garnet
from benchmarks.timing import command, compile_bytecode, duration, header, line, once, with_parts

Jobs = dict[str, Callable[[], Any]]
"""By a name that begins with the function's. A job may read what an earlier one wrote."""
NEEDS = {
    **dict.fromkeys(("load", "read_policy"), "save"),
    **dict.fromkeys(("evaluate", "compare", "stress", "report"), "solve"),
    **dict.fromkeys(("export", "export_onnx"), "train"),
    "read_model": "write_model",
    "read_log": "save the log",
}
SEARCHES = "solve", "learn", "train"
MOST_SECONDS, LEFT_OUT = 60, (np.inf, "left out")
EPISODE = 1000


def chain(states: int) -> Arrays:
    """Drift left for a trickle, or swim right, against the current, to where the reward is."""
    here = np.arange(states)
    left, right = (here - 1).clip(0), (here + 1).clip(max=states - 1)
    rows = np.concatenate((2 * here, *[2 * here + 1] * 3))
    columns = np.concatenate((left, left, here, right))
    chances = np.repeat([1.0, 0.05, 0.35, 0.6], states)
    matrix = sparse.csr_array((chances, (rows, columns)), shape=(2 * states, states))
    reward = np.stack((np.full(states, 0.01), here / states), axis=1)
    signals = {"reward": reward, "risk": np.tile([0.0, 1.0], (states, 1))}
    return Arrays(f"Chain of {states:,}", matrix, signals, np.full(states, 1 / states), 0.99)


def shapes(scale: int) -> list[Arrays]:
    """At scale 1 each has some tens of thousands of transitions."""

    def named(name: str, arrays: Arrays, costs: int = 1, **changes: Any) -> Arrays:
        rng = np.random.default_rng(5)
        more = {f"risk{k or ''}": rng.random(arrays.shape) for k in range(costs)}
        signals = {"reward": arrays.signals["reward"], **more}
        title = f"{name}, {arrays.shape[0]:,} states"
        return dataclasses.replace(arrays, name=title, signals=signals, **changes)

    side = round(100 * scale**0.5)
    return [
        chain(5000 * scale),
        named("Dense rows", garnet(side, 4, side, seed=5)),
        named("300 actions", garnet(30 * scale, 300, 5, seed=5)),
        named("20 limits", garnet(500 * scale, seed=5), costs=20),
        named("Discount 0.999", garnet(500 * scale, seed=5), discount=0.999),
    ]


def job_for(arrays: Arrays, model: sf.Model) -> sf.Problem:
    def stated(limits: dict[str, float]) -> sf.Problem:
        texts = [f"{name} <= {limit:.6g}" for name, limit in limits.items()]
        return sf.Problem(maximize="reward", constraints=texts, discount=arrays.discount)

    loose = stated({name: 1e9 for name in arrays.signals if name != "reward"})
    return stated({c.signal: 0.95 * c.worst_case for c in sf.solve(model, loose).constraints})


class Tilted(sf.CustomSet):
    """Contamination, as a user would write it."""

    def worst_law(self, outcomes: sf.Outcomes) -> np.ndarray:
        law = (1 - outcomes.radius) * outcomes.nominal
        law[outcomes.values.argmin()] += outcomes.radius
        return law


def table_jobs(arrays: Arrays, folder: Path) -> Jobs:
    model, (states, actions) = arrays.model(), arrays.shape
    plain = job_for(arrays, model)
    robust = plain.under(sf.L1(0.05, keep_support=True))
    found, even = sf.solve(model, plain), np.full(arrays.shape, 1 / actions)
    wary, table, swept = sf.evaluate(even, model, robust), folder / "model.parquet", folder / "test"
    brief = sf.Problem(maximize="reward", discount=0.5)
    sf.stress(even, model, brief, "radius=0.1").save(swept, overwrite=True)
    reward, laws = arrays.signals["reward"], arrays.transitions
    state, action = np.divmod(np.arange(states * actions), actions)
    pair = even, found.policy.components[0]
    analyses = sf.occupancy, sf.state_values, sf.action_values, sf.advantages
    return {
        "solve": partial(sf.solve, model, plain),
        "solve, L1": partial(sf.solve, model, robust),
        "evaluate, L1": partial(sf.evaluate, found, model, robust),
        "frontier of 5": partial(sf.frontier, model, plain, "risk", 5),
        "compare": partial(sf.compare, even, found, model, plain),
        "break_even": partial(sf.break_even, even, model, robust),
        "stress": partial(sf.stress, found, model, robust, "radius=0:0.2:5"),
        "to_stationary": partial(sf.to_stationary, found, model, plain),
        **{each.__name__: partial(each, even, model, plain) for each in analyses},
        "occupancy_shift": partial(sf.occupancy_shift, *pair, model, plain),
        "performance_difference": partial(sf.performance_difference, *pair, model, plain),
        **operator_jobs(arrays, model, robust, even),
        "check_set": partial(sf.check_set, Tilted(0.1, keep_support=True), model),
        "save": partial(wary.save, folder / "run", overwrite=True),
        "load": partial(sf.load, folder / "run"),
        "read_policy": partial(sf.read_policy, folder / "run" / "policy.csv"),
        "load_stress": partial(sf.load_stress, swept),
        "write_model": partial(sf.write_model, model, table, overwrite=True),
        "read_model": partial(sf.read_model, table, "uniform"),
        "Model.from_arrays": arrays.model,
        "from_pymdptoolbox": partial(
            sf.from_pymdptoolbox, [laws[each::actions] for each in range(actions)], reward
        ),
        "from_quantecon": partial(
            sf.from_quantecon, reward.ravel(), laws, s_indices=state, a_indices=action
        ),
    }


def operator_jobs(arrays: Arrays, model: sf.Model, robust: sf.Problem, policy: np.ndarray) -> Jobs:
    """Each operator is made, and its fixed point found."""
    prices, tainted = [0.1] * len(robust.constraints), robust.under("contamination:0.05")
    # The shortened discount needs a fail state, and no costs.
    failing = sf.Model.from_arrays(arrays.transitions, arrays.signals, arrays.initial, terminal=[0])
    free = sf.Problem(maximize="reward", discount=arrays.discount, uncertainty=tainted.uncertainty)
    shortened = partial(sf.shortened_operator, failing, free)
    return {
        "consistency_operator": lambda: sf.consistency_operator(model, robust, prices).fixed_point(
            policy
        ),
        "contamination_operator": lambda: sf.contamination_operator(
            model, tainted, prices
        ).fixed_point(policy),
        "shortened_operator": lambda: shortened().fixed_point(policy),
        "modified_policy_iteration": partial(
            sf.modified_policy_iteration, shortened(), m=10, rounds=10
        ),
    }


def block_jobs(scale: int) -> Jobs:
    """The functions that take no model: 200 parameters, 20 costs and 10,000 rows at scale 1."""
    rng, family, rows = np.random.default_rng(5), sf.TabularSoftmax(50 * scale, 5), 10_000 * scale
    size, costs = family.size, rng.random((rows, 20))
    root = rng.normal(size=(size, size))
    program = rng.normal(size=size), rng.normal(size=(20, size)), np.full(20, -0.01)
    batch = sf.SampleBatch(
        states=rng.integers(50 * scale, size=rows),
        actions=rng.integers(5, size=rows),
        reward_advantages=rng.normal(size=rows),
        cost_advantages=costs - 0.5,
        baseline_costs=[5.0] * 20,
        discount=0.9,
    )
    curvature = root @ root.T / size + np.eye(size)
    return {
        "trust_region_step": partial(sf.trust_region_step, *program, curvature, 0.01),
        "cpo_update": partial(sf.cpo_update, family, np.zeros(size), batch, [5.01] * 20),
        "shape_costs": partial(sf.shape_costs, costs, costs, [1.0] * 20),
        "loss_bound": partial(sf.loss_bound, 0.999, rows, 1.0),
        "sweep of `abs`": partial(sf.sweep, abs, range(rows // 10)),
        "read_problem": partial(sf.read_problem, files("surefoot.studies") / "data" / "pumps.toml"),
        "demo_model": sf.demo_model,
        "demo_problem": sf.demo_problem,
    }


def drawn_log(arrays: Arrays, steps: int) -> Callable[[], sf.Log]:
    """What makes a log of random actions, as `collect` would but with all episodes at once."""
    rng, laws, (states, actions) = np.random.default_rng(5), arrays.transitions, arrays.shape
    action = rng.integers(actions, size=(steps // EPISODE, EPISODE))
    path = np.empty((len(action), EPISODE + 1), int)
    path[:, 0], cuts = rng.choice(states, len(path), p=arrays.initial), laws.data.cumsum()
    for step in range(EPISODE):
        row = path[:, step] * actions + action[:, step]  # its chances add up from `row` to one more
        entry = cuts.searchsorted(row + rng.random(len(row)))
        path[:, step + 1] = laws.indices[entry.clip(laws.indptr[row], laws.indptr[row + 1] - 1)]
    state, action, after = path[:, :-1].ravel(), action.ravel(), path[:, 1:].ravel()
    late = np.arange(len(state)) % EPISODE == EPISODE - 1
    return partial(
        sf.Log.from_arrays,
        *(state, action, after, np.zeros_like(late), late),
        {name: paid[state, action] for name, paid in arrays.signals.items()},
        action_labels=actions,
        readings=dict.fromkeys(arrays.signals, "action"),
        ranges={name: (paid.min(), paid.max()) for name, paid in arrays.signals.items()},
    )


def sample_jobs(arrays: Arrays, folder: Path, steps: int) -> Jobs:
    model, make_log = arrays.model(), drawn_log(arrays, steps)
    job, env = job_for(arrays, model), partial(sf.TableEnv, model, max_episode_steps=EPISODE)
    log, found, trained = make_log(), sf.solve(model, job), []
    episodes = max(32 * steps // 100_000, 2)

    def train() -> sf.Solution:
        trained.append(sf.train(env, job, steps // 2, check_steps=steps // 2))
        return trained[-1]

    return {
        "Log.from_arrays": make_log,
        "save the log": partial(log.save, folder / "log", overwrite=True),
        "read_log": partial(sf.read_log, folder / "log"),
        "learn": partial(sf.learn, log, job),
        "evaluate on the log": partial(sf.evaluate, found, log, job),
        "train_trunk": partial(sf.train_trunk, log, discount=arrays.discount, steps=steps // 500),
        "collect": partial(sf.collect, env, steps=steps),
        "evaluate in a simulator": partial(sf.evaluate, found, env, job, episodes=episodes),
        "stress in a simulator": partial(
            sf.stress, found, env, job, "action-noise=0.1", episodes=episodes // 8 or 1
        ),
        "train": train,
        "export_onnx": lambda: sf.export_onnx(trained[-1], folder / "policy.onnx", overwrite=True),
    }


def command_jobs(states: int, steps: int, folder: Path) -> Jobs:
    arrays = garnet(states, seed=5)
    model = arrays.model()
    sf.write_model(model, folder / "model.csv")
    drawn_log(arrays, steps)().save(folder / "log")
    limit = job_for(arrays, model).constraints[0]
    stated = f"--maximize reward --discount 0.95 --constraint {str(limit).replace(' ', '')}"
    table, courier = "model.csv --initial uniform", "surefoot/Courier-v0"
    flying = f"{courier} --maximize reward --discount 1 --constraint trespass<=1"
    lines = {
        "demo": "--out demo",
        "inspect": "model.csv",
        "solve": f"{table} {stated} --uncertainty l1:0.05 --out run",
        "evaluate": f"run {table}",
        "compare": f"{table} --old run --new run",
        "frontier": f"{table} {stated} --vary risk --points 5",
        "stress": f"{table} --policy run --shift radius=0:0.2:5",
        "report": "run",
        "convert": "model.csv model.parquet",
        "learn": f"log {stated}",
        "train": f"{flying} --steps {steps // 10} --check-steps {steps // 10} --out flown",
        "export": "flown policy.onnx",
    }
    return {
        name: partial(command, name, *words.split(), folder=folder) for name, words in lines.items()
    }


class Timer:
    """Prints tables with a row for each job and a column for each input."""

    def __init__(self, scratch: Path, only: str, small: bool) -> None:
        self._scratch, self._only, self.scales = scratch, only, (1,) if small else (1, 10)
        self.failures = 0

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    def _wanted(self, jobs: Jobs) -> list[str]:
        named = [name for name in jobs if self._only in name]
        return [name for name in jobs if name in named or name in map(NEEDS.get, named)]

    def warm_up(self, jobs: Jobs) -> None:
        for name in self._wanted(jobs):
            self._timed(name, jobs[name])

    def table(self, title: str, inputs: dict[str, Jobs], usual: dict | None = None) -> dict:
        """Gives each job's seconds. `usual` is that for inputs of a tenth of the size."""
        header(title, "Job", *inputs)
        seconds = {}
        for name in self._wanted(next(iter(inputs.values()))):
            before = usual[name] if usual else [0] * len(inputs)
            if usual and name in NEEDS:
                before = np.maximum(before, usual[NEEDS[name]])
            found = [
                self._timed(name, jobs[name]) if 10 * earlier <= MOST_SECONDS else LEFT_OUT
                for jobs, earlier in zip(inputs.values(), before, strict=True)
            ]
            seconds[name], cells = zip(*found, strict=True)
            line([re.sub(r"^[\w.]+", r"`\g<0>`", name), *cells])
        return seconds

    def _timed(self, name: str, job: Callable[[], Any]) -> tuple[float, str]:
        try:
            seconds, answer = once(job)
        except Exception:  # one broken job should not cost the others their figures
            traceback.print_exc()
            self.failures += 1
            return np.inf, "failed"
        status = getattr(answer, "status", None) if name.startswith(SEARCHES) else None
        return seconds, duration(seconds) + f", {status}" * (status in ("infeasible", "unknown"))


def tables(timer: Timer) -> None:
    timer.warm_up(table_jobs(garnet(2500, seed=5), timer.folder()))
    timer.warm_up(table_jobs(chain(2500), timer.folder()))
    usual = None
    for scale in timer.scales:
        inputs = {each.name: table_jobs(each, timer.folder()) for each in shapes(scale)}
        usual = timer.table(f"Tables at scale {scale}", inputs, usual)


def blocks(timer: Timer) -> None:
    timer.warm_up(block_jobs(1))
    inputs = {f"{10_000 * scale:,} rows": block_jobs(scale) for scale in timer.scales}
    timer.table("Functions that take no model", inputs)


def samples(timer: Timer) -> None:
    timer.warm_up(sample_jobs(garnet(20, seed=5), timer.folder(), 4000))
    usual = None
    for steps in (100_000 * scale for scale in timer.scales):
        inputs = {each.name: sample_jobs(each, timer.folder(), steps) for each in shapes(1)}
        usual = timer.table(f"Logs and simulators at {steps:,} steps", inputs, usual)


def commands(timer: Timer) -> None:
    compile_bytecode()
    timer.warm_up(command_jobs(20, 2000, timer.folder()))
    inputs = {
        f"{states:,} states, {steps:,} steps": command_jobs(states, steps, timer.folder())
        for states, steps in ((50, 10_000), (20_000, 1_000_000))[: len(timer.scales)]
    }
    timer.table("Commands, with their start", inputs)


def main() -> None:
    parts = {part.__name__: part for part in (tables, blocks, samples, commands)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the jobs with this in their name")
    parser.add_argument("--small", action="store_true", help="only the usual size")
    given = with_parts(parser, parts)
    with tempfile.TemporaryDirectory() as scratch:
        timer = Timer(Path(scratch), given.only, given.small)
        for name in given.parts or parts:
            parts[name](timer)
    if timer.failures:
        raise SystemExit(f"{timer.failures} jobs failed.")


if __name__ == "__main__":
    main()
