"""Seeds, workers, checkpoints, and what happens when a run is cut short."""

import csv
import math
import multiprocessing
import os
import signal
from contextlib import closing

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import surefoot as sf
from surefoot.online import journal
from surefoot.online.workers import AVAILABLE, SpreadFleet
from surefoot.simulation.fleet import Fleet
from surefoot.storage import read_tensors
from tests.online.toys import Dial, Lever, curve, problem, quick

LIMITED = problem("cost <= 2")
forking = pytest.mark.skipif(not AVAILABLE, reason="workers need Linux")


@pytest.fixture(autouse=True)
def _save_every_update(monkeypatch):
    monkeypatch.setattr(journal, "SAVE_EVERY", 0.0)


def test_a_seed_repeats_and_another_differs():
    first, again, other = (quick(Dial, LIMITED, 800, seed=seed) for seed in (4, 4, 5))
    assert (curve(first), first.value) == (curve(again), again.value)
    assert curve(first) != curve(other)


class Ragged(Dial):
    def step(self, action):
        observation, reward, _, late, info = super().step(action)
        return observation, reward, self.target > 0.5, late, info


SHARED = np.random.default_rng(0)


@forking
def test_workers_do_not_repeat_a_stream_that_they_inherit():
    class Borrowing(Lever):
        def step(self, action):
            return 0, SHARED.random(), False, False, {}

    with (
        Fleet(sf.Simulator(Borrowing), ["reward"], 3) as own,
        closing(SpreadFleet(own, 3)) as fleet,
    ):
        fleet.reset([0, 1, 2])
        assert len(set(fleet.step([0, 0, 0]).amounts[:, 0])) == 3


@forking
def test_the_number_of_workers_changes_nothing():
    asked = problem("cost <= 2", discount=0.8)
    alone, spread = (quick(Ragged, asked, 800, workers=workers) for workers in (1, 3))
    assert curve(alone) == curve(spread)
    assert (alone.value, alone.constraints) == (spread.value, spread.constraints)
    assert not multiprocessing.active_children()


class KilledError(Exception):
    pass


def killing(after):
    def progress(now):
        if now.steps >= after:
            raise KilledError

    return progress


def test_a_killed_run_goes_on_from_its_checkpoint(tmp_path):
    with pytest.raises(KilledError):
        quick(Lever, LIMITED, 1920, checkpoint=tmp_path, progress=killing(960))
    told = []
    resumed = quick(Lever, LIMITED, 1920, checkpoint=tmp_path, progress=told.append)
    assert [now.steps for now in told] == [1152, 1344, 1536, 1728, 1920]
    assert curve(resumed)[:5] == curve(quick(Lever, LIMITED, 1920))[:5]
    with (tmp_path / "metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    costs = [now.worst_cases[0] for now in resumed.history]
    assert [float(row["worst_case 1 (cost <= 2)"]) for row in rows] == costs
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("value")] == list(range(192, 1921, 192))


def test_overwrite_resumes_its_own_job_until_that_is_finished(tmp_path):
    job = {"checkpoint": tmp_path, "overwrite": True}
    with pytest.raises(KilledError):
        quick(Lever, LIMITED, 768, **job, progress=killing(384))
    with pytest.raises(KilledError):  # after the last update, and before the verdict
        quick(Lever, LIMITED, 768, **job, progress=killing(768))
    for steps in ([], [192, 384, 576, 768]):
        told = []
        quick(Lever, LIMITED, 768, **job, progress=told.append)
        assert [now.steps for now in told] == steps


def test_a_disk_that_fills_is_named(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    def fill(now):
        monkeypatch.setattr("surefoot.online.board.RecordWriter.write", full)

    with pytest.raises(sf.InputError, match=r"Cannot write in .*No space left"):
        quick(Lever, LIMITED, 768, checkpoint=tmp_path, progress=fill)


def test_a_checkpoint_holds_the_whole_state(tmp_path):
    first = quick(Dial, LIMITED, 800, checkpoint=tmp_path)
    _, before = read_tensors(tmp_path / journal.CHECKPOINT)
    again = quick(Dial, LIMITED, 800, checkpoint=tmp_path, progress=pytest.fail)
    _, after = read_tensors(tmp_path / journal.CHECKPOINT)
    assert (curve(again), again.value) == (curve(first), first.value)
    assert before.keys() == after.keys()
    assert all((before[name] == after[name]).all() for name in before)


def test_another_job_is_refused_and_overwrites_nothing_unasked(tmp_path):
    def priced(price):
        return lambda: Lever(price=price, ranged=False)

    quick(priced(1.0), LIMITED, 400, checkpoint=tmp_path)
    kept = (tmp_path / journal.CHECKPOINT).read_bytes()
    with pytest.raises(sf.InputError, match="another job, which differs in 'problem'"):
        quick(priced(1.0), problem("cost <= 3"), 400, checkpoint=tmp_path)
    with pytest.raises(sf.InputError, match="differs in 'env'"):
        quick(priced(2.0), LIMITED, 400, checkpoint=tmp_path)
    assert (tmp_path / journal.CHECKPOINT).read_bytes() == kept
    assert len(quick(priced(2.0), LIMITED, 400, checkpoint=tmp_path, overwrite=True).history) == 2


def test_ctrl_c_and_a_time_limit_give_the_best_so_far_under_its_true_status():
    impossible = problem("reward >= 6")
    cut = quick(Lever, impossible, 10**7, progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert (cut.stopped, cut.status, len(cut.history)) == ("interrupted", "unknown", 1)
    late = quick(Lever, problem("cost <= 5.5"), 10**7, time_limit=0)
    assert (late.stopped, late.status) == ("time limit", "feasible")


def failing(fault, in_worker):
    class Failing(Lever):
        count = 0

        def step(self, action):
            self.count += 1
            step = super().step(action)
            there = multiprocessing.parent_process() is not None
            return fault(step) if self.count > 70 and there == in_worker else step

    return Failing


@pytest.mark.parametrize(
    ("fault", "workers", "message"),
    [
        (lambda step: (0, math.nan, *step[2:]), 1, "'reward' must be one finite number"),
        (lambda step: (*step[:4], {}), 1, "unknown signal 'cost'"),
        pytest.param(lambda step: 1 / 0, 2, "failed with ZeroDivisionError", marks=forking),
        pytest.param(lambda step: os._exit(7), 2, "crashed, with exit code 7", marks=forking),
    ],
)
def test_a_fault_is_named_and_the_last_checkpoint_survives(tmp_path, fault, workers, message):
    with pytest.raises(sf.InputError, match=message):
        quick(failing(fault, workers > 1), LIMITED, checkpoint=tmp_path, workers=workers)
    assert read_tensors(tmp_path / journal.CHECKPOINT)[1]["tally.steps"] == 960
    assert not multiprocessing.active_children()
