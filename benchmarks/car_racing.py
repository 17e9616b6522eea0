"""Car Racing: the task beside Gymnasium's on the same actions, and the quick study from nothing.

python -m benchmarks.car_racing [frames] [study]
"""

import argparse
import os
import tempfile
from functools import partial

import numpy as np

from benchmarks.timing import best_time, command, header, line, once, target, with_parts
from surefoot.studies.car_driver import Style, pursue
from surefoot.tasks.car_racing import ACTIONS, SKIP, CarRacing
from surefoot.tasks.car_track import stock_environment

DECISIONS = 150


def frames() -> None:
    task, generator, actions = CarRacing(), np.random.default_rng(0), []
    task.reset()
    for _ in range(DECISIONS):
        actions.append(pursue(task, Style(lane=0.5, braking=0.1), generator))
        task.step(actions[-1])

    def ours(env: CarRacing) -> np.ndarray:
        env.reset()
        return np.array([env.step(action)[0][-1] for action in actions])

    def theirs() -> None:
        env = stock_environment()
        for action in np.repeat(actions, SKIP):
            env.step(np.array(ACTIONS[action]))

    slow = CarRacing(pixels="stock")
    stock_seconds = best_time(theirs)[0]
    slow_seconds, stock_frames = best_time(lambda: ours(slow))
    seconds, own_frames = best_time(lambda: ours(task))
    title = f"One episode of {DECISIONS} decisions, with its reset"
    header(title, "Environment", "Frames a second", "Decisions a second", "Speed-up")
    for name, taken in [
        ("Gymnasium's CarRacing", stock_seconds),
        ('The task, `pixels="stock"`', slow_seconds),
        ("The task", seconds),
    ]:
        rate = DECISIONS / taken
        line([name, f"{SKIP * rate:,.0f}", f"{rate:,.0f}", f"{stock_seconds / taken:.1f}×"])
    error = np.abs(own_frames.astype(int) - stock_frames).mean()
    print(f"\nMean pixel error against the stock drawing: {error:.2f} of 255")
    target("Car Racing's frames a second, over the stock", [stock_seconds / seconds], "×", least=25)


def study() -> None:
    header("The study", "From nothing, with two workers", "CPU minutes", "Minutes")
    with tempfile.TemporaryDirectory() as folder:
        words = "reproduce", "car-racing", "--quick"
        seconds, _ = once(partial(command, *words, "--workers", 2, "--out", f"{folder}/study"))
    used = os.times().children_user + os.times().children_system
    line([f"`surefoot {' '.join(words)}`", f"{used / 60:.1f}", f"{seconds / 60:.1f}"])
    target("Time of the quick Car Racing study", [seconds / 60], " minutes", most=10)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (frames, study)}
    for name in with_parts(argparse.ArgumentParser(description=__doc__), parts).parts or parts:
        parts[name]()
