"""Steps a second on the Hopper velocity task, side by side with OmniSafe's CPO.

    python -m benchmarks.train_speed [--updates 2] [--all]

Both take 20,000 steps an update, with two hidden layers of 64. Only whole updates are timed, so
neither pays for starting up. Our first batch fits no policy, and is left out. `--all` tries
OmniSafe at more settings than its best known one.
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import surefoot as sf
from benchmarks.peer_environments import python, variables
from benchmarks.timing import header, line, once, target
from benchmarks.train_quality import PROBLEM
from surefoot.tasks.velocity import SPEED_LIMITS, SpeedLimit, velocity_task

# Copies of the environment, and PyTorch's threads.
BEST, OTHERS = (10, 1), [(1, 1), (4, 1), (10, 2), (20, 1)]

OMNISAFE = """
import json, sys
import omnisafe
if __name__ == "__main__":
    omnisafe.Agent("CPO", "SafetyHopperVelocity-v1", custom_cfgs=json.loads(sys.argv[1])).learn()
"""


def omnisafe_rate(batch: int, updates: int, copies: int, threads: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "train_cfgs": {
                "total_steps": batch * updates,
                "vector_env_nums": copies,
                "torch_threads": threads,
            },
            "algo_cfgs": {"steps_per_epoch": batch},
            "logger_cfgs": {"use_wandb": False, "use_tensorboard": False, "log_dir": folder},
        }
        (script := Path(folder, "run.py")).write_text(OMNISAFE)
        command = [python("omnisafe"), script, json.dumps(settings)]
        subprocess.run(command, env=variables(), cwd=folder, stdout=subprocess.DEVNULL, check=True)
        with next(Path(folder).rglob("progress.csv")).open() as file:
            return max(float(row["Time/FPS"]) for row in csv.DictReader(file))


class EnoughError(Exception):
    pass


def our_rate(env: object, batch: int, updates: int, workers: int | None) -> float:
    ends = []

    def note(now: object) -> None:
        ends.append(time.perf_counter())
        if len(ends) > updates:
            raise EnoughError

    try:
        # With no exploring, every update solves for the cost's gradient too.
        sf.train(env, PROBLEM, batch=batch, exploration=0, workers=workers, progress=note)
    except EnoughError:
        return batch * updates / (ends[-1] - ends[0])
    raise AssertionError("The run ended before it was timed.")


def stock_hopper() -> gym.Env:
    """Gymnasium's robot with none of our tuning, as OmniSafe's task has it."""
    from gymnasium.envs.mujoco.hopper_v4 import HopperEnv

    (robot := HopperEnv()).model.geom_margin[:] = 0.0005
    return SpeedLimit(gym.wrappers.TimeLimit(robot, 1000), SPEED_LIMITS["Hopper"])


def raw_rate(env: gym.Env, steps: int) -> float:
    """A bare loop in one process, with actions like those of a new policy."""
    actions = np.random.default_rng(0).normal(0, 0.6, (steps, 3)).clip(-1, 1).astype(np.float32)
    env.reset(seed=0)

    def play() -> None:
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return steps / once(play)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--updates", type=int, default=2)
    parser.add_argument("--batch", type=int, default=20_000)
    parser.add_argument("--all", action="store_true")
    given = parser.parse_args()
    batch, updates, theirs = given.batch, given.updates, {}
    for setting in [BEST, *OTHERS] if given.all else [BEST]:
        theirs[setting] = omnisafe_rate(batch, updates, *setting)
        print(f"OmniSafe at {setting}: {theirs[setting]:,.0f}", file=sys.stderr)
    (copies, threads), best = max(theirs.items(), key=lambda item: item[1])
    header("Hopper", "", "Steps a second", "Times OmniSafe", "Share of one process's raw rate")
    line([f"OmniSafe, {copies} copies, {threads} thread", f"{best:,.0f}", 1, ""])
    ratios = []
    for name, env, choices in (("our", velocity_task, (1, None)), ("stock", stock_hopper, (1,))):
        raw = raw_rate(env(), 2 * batch)
        line([f"Stepping {name} Hopper alone", f"{raw:,.0f}", "", "100%"])
        for workers in choices:
            rate = our_rate(env, batch, 2 * updates, workers)
            who = f"Surefoot, {name} Hopper, {'one process' if workers else 'default workers'}"
            line([who, f"{rate:,.0f}", f"{rate / best:.1f}", f"{rate / raw:.0%}"])
            ratios.append(rate / best)
    target("Training steps a second, over OmniSafe's", ratios, "×", least=4)


if __name__ == "__main__":
    main()
