"""Workers, Ray and checkpoints change no number."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import surefoot as sf
from benchmarks.stress_tasks import Braking, Ledge, Pedal
from surefoot.shifts.checkpoint import opened
from surefoot.shifts.fingerprint import Fingerprints
from surefoot.shifts.sweep import Runner
from tests.shifts.parts import BRAKING, LEDGE, WALK, Cells, distance, values

gym.register("OnlyKnownHere-v0", Ledge)


def job(**options):
    own = np.random.default_rng()
    policies = {
        "table": sf.Policy([WALK, {0: {0: 0.5, 1: 0.5}}], [0.5, 0.5]),
        "own generator": lambda _: int(own.random() < 0.7),
        "global generator": lambda _: int(np.random.random() < 0.7),  # noqa: NPY002
    }
    problem = sf.Problem(maximize="reward", constraints=["fall <= 0.3"], discount=0.1)
    shifts = ["scale:slip=20", "action-noise=0.3"]
    return sf.stress(policies, "OnlyKnownHere-v0", problem, shifts, episodes=130, **options)


@pytest.fixture(scope="module")
def alone():
    return job(workers=1)


def test_two_workers_give_the_same_numbers(alone):
    assert job(workers=2) == alone


def test_ray_gives_the_same_numbers_from_loopback(alone):
    ray, seen = pytest.importorskip("ray"), set()

    def look(done, _):
        if done:
            node = ray._private.worker._global_node
            seen.add((node.node_ip_address, "dashboard" in node.all_processes))

    assert job(cluster="local", workers=2, progress=look) == alone
    assert seen == {("127.0.0.1", False)}
    assert not ray.is_initialized()


def test_workers_start_only_for_a_job_that_repays_them(monkeypatch):
    monkeypatch.setattr("surefoot.shifts.pool.processors", lambda: 2)
    for seconds, elsewhere in ((1e6, False), (0.0, True)):
        monkeypatch.setattr("surefoot.shifts.pool.start_seconds", lambda s=seconds: s + 1e-9)
        with Runner().opened(lambda _: os.getpid(), None) as run:
            first, *rest = run(range(4))
        assert (first, os.getpid() not in rest) == (os.getpid(), elsewhere)


def test_failures_in_workers_are_explained():
    with pytest.raises(sf.InputError, match="worker process died"):
        sf.sweep(os._exit, [1, 1], workers=2)
    with pytest.raises(ZeroDivisionError):
        sf.sweep(lambda x: 1 / x, [1, 0], workers=2)
    lock = threading.Lock()
    with pytest.raises(sf.InputError, match="cannot be sent"):
        sf.sweep(lambda x: lock, [1, 2], workers=2)


SCRIPT = """
import os, signal, sys
import surefoot as sf
from benchmarks.stress_tasks import Ledge, Pedal

class Own(Ledge):
    kinds = {"a", "b", "c"}

def progress(done, total):
    print(done, flush=True)
    if done == int(sys.argv[1]):
        os.kill(os.getpid(), signal.SIGKILL)

problem = sf.Problem(maximize="reward", constraints=["fall <= 0.3"], discount=0.5)
test = sf.stress(lambda x: 1, Own, problem, "scale:slip=2:10:5", episodes=20, checkpoint="cells",
                 workers=int(sys.argv[2]), progress=progress)
print([point.values[1].value for point in test.curve().points])
"""


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
def test_a_killed_script_without_a_main_guard_resumes(tmp_path):
    (tmp_path / "job.py").write_text(SCRIPT)
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def run(*arguments):
        # The pipes close only once every worker has ended.
        command = [sys.executable, "job.py", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300
        )

    assert run("3", "2").returncode == -signal.SIGKILL
    first, *_, last = run("-1", "1").stdout.splitlines()
    whole = sf.stress(WALK, Ledge, LEDGE, "scale:slip=2:10:5", episodes=20)
    assert (first, last) == ("3", str(values(whole)))


def test_a_checkpoint_serves_only_cells_that_are_still_true(tmp_path):
    def run(policy=None, env=Braking, problem=BRAKING, shift="scale:grip=0.5", **options):
        options |= {"checkpoint": tmp_path, "progress": (cells := Cells())}
        test = sf.stress(policy or Pedal(), env, problem, shift, **options)
        return cells.run, values(test)[-1]

    plain = pytest.approx(distance())
    assert (run(), run()) == ((2, plain), (0, plain))
    assert run(shift="scale:grip=0.5,0.7") == (1, plain)
    other_limit = sf.Problem(maximize="reward", constraints=["distance <= 9"], discount=1)
    assert run(problem=other_limit) == (0, plain)
    assert run(seed=1) == (2, plain)
    assert run(Pedal(0.5)) == (2, pytest.approx(distance(pedal=0.5)))
    assert run(env=sf.Simulator(Braking, speed=5.0)) == (2, pytest.approx(distance(5)))
    discounted = sf.Problem(maximize="reward", constraints=["distance <= 40"], discount=0.5)
    assert run(problem=discounted)[0] == 2
    file = tmp_path / "number.txt"
    for speed in (10, 11):
        file.write_text(str(speed))
        assert run(env=lambda: Braking(float(file.read_text())))[1] == pytest.approx(
            distance(speed)
        )
    for pedal in (0.5, 0.6):
        file.write_text(str(pedal))
        found = run(lambda _: [float(file.read_text())], episodes=1)[1]
        assert found == pytest.approx(distance(pedal=pedal))


def test_fingerprints_follow_code_globals_and_modules(tmp_path, monkeypatch):
    def digest(rate="1", body="x * settings.RATE"):
        for name, text in {
            "settings": f"RATE = {rate}",
            "task": f"import settings\ndef inner(x): return {body}\n"
            "class Task:\n  def step(self): return [inner(x) for x in (1, 2)]",
        }.items():
            (tmp_path / f"{name}.py").write_text(text)
            monkeypatch.delitem(sys.modules, name, raising=False)
        return Fingerprints()(__import__("task").Task())

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    first, again, *others = digest(), digest(), digest("2"), digest(body="x + settings.RATE")
    assert first == again
    assert len({first, *others}) == 3


def test_fingerprints_tell_apart_what_shares_a_name(tmp_path, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    (folder / "installed_rules.py").write_text(
        "def made(k):\n  class Rule:\n    action = k\n  return Rule\n"
        "ALL = [lambda x: 0, lambda x: 1, *(lambda x, k=k: k for k in (0, 1)), made(0), made(1)]"
    )
    monkeypatch.syspath_prepend(folder)

    def labelled(action):
        def rule(_):
            return rule.action

        rule.action = action
        return rule

    things = [*__import__("installed_rules").ALL, labelled(0), labelled(1)]
    assert len(set(map(Fingerprints(), things))) == 8


def test_what_cannot_be_read_is_never_reused(tmp_path, caplog):
    stream = (x for x in range(9))
    for expected in (0, 1):
        assert sf.sweep(lambda _: next(stream), [0], checkpoint=tmp_path) == [expected]
    assert "'generator' cannot be resumed" in caplog.text


def test_faults_of_a_checkpoint_are_explained(tmp_path):
    with pytest.raises(sf.InputError, match="holds a set"):
        sf.sweep(lambda x: {x}, [1], checkpoint=tmp_path)
    with opened(tmp_path), pytest.raises(sf.InputError, match="another sweep is using it"):
        sf.sweep(abs, [1], checkpoint=tmp_path)
    (tmp_path / "cells.sqlite").write_text("not a database" * 100)
    with pytest.raises(sf.InputError, match="not a database"):
        sf.sweep(abs, [1], checkpoint=tmp_path)


def test_a_damaged_result_is_computed_again(tmp_path):
    sf.sweep(abs, [-123454321], workers=1, checkpoint=tmp_path)
    whole = (tmp_path / "cells.sqlite").read_bytes()
    assert b"123454321" in whole
    (tmp_path / "cells.sqlite").write_bytes(whole.replace(b"123454321", b"123404321"))
    assert sf.sweep(abs, [-123454321], workers=1, checkpoint=tmp_path) == [123454321]
    with closing(sqlite3.connect(tmp_path / "cells.sqlite", isolation_level=None)) as database:
        database.execute("update cells set result = substr(result, 1, 4)")
    assert sf.sweep(abs, [-123454321], workers=1, checkpoint=tmp_path) == [123454321]
