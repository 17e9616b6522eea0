"""A level holds only under valid declarations, and a stored cell is reused only if unchanged."""

import abc
import dataclasses
import enum
import json
import random
import time
from functools import partial
from typing import NamedTuple, Protocol

import gymnasium as gym
import numpy as np
import pytest

import surefoot as sf
from benchmarks import calibration_tasks as tasks
from surefoot.shifts.fingerprint import Fingerprints
from tests.shifts.parts import Cells
from tests.simulation.test_replay import SeasonalEnv
from tests.simulation.toys import make_problem


def run_stress(env, shifts="action-delay=0,1", limit=0.9, **options):
    options = {"episodes": 40, "workers": 1} | options
    return sf.stress(tasks.ConstantRule(), env, make_problem(limit), shifts, **options)


def list_standings(test):
    return [point.standing for point in test.curve().points]


def test_a_level_without_a_range_is_unclear():
    test = run_stress(partial(tasks.FaultEnv, has_range=False), limit=50, episodes=None)
    assert (list_standings(test), test.approximate) == (["unclear"] * 2, True)
    assert "from 0 to 1." in test.notes[0]
    assert "--range cost=LOW:HIGH" in test.notes[0]
    assert test.unshifted["policy"].episodes == 128


@pytest.mark.parametrize(
    "shift", ["action-delay=1", "action-noise=0.1", "observation-noise=0.1", "probability=0.3"]
)
@pytest.mark.parametrize("env", [tasks.FaultEnv, tasks.GlobalGeneratorEnv])
def test_built_in_shifts_preserve_ranges_and_seeding(env, shift):
    test = run_stress(env, shift)
    assert (test.standing, test.notes) == ("holds", [])


def test_the_wrapper_of_a_shift_drops_the_inner_declarations():
    shift = sf.Shift.function("penalty", lambda env, level: tasks.Penalty(env, level, 0.1), [0.5])
    test = run_stress(tasks.DeterministicEnv, shift)
    assert (test.unshifted["policy"].standing, list_standings(test)) == ("holds", ["unclear"])
    assert "the wrapper Penalty" in test.notes[0]


@pytest.mark.parametrize("env", [tasks.CalendarEnv, partial(tasks.ConstructorSeededEnv, 0)])
def test_no_level_holds_if_an_episode_is_not_a_function_of_its_seed(env):
    test = run_stress(env)
    assert list_standings(test) == ["unclear"] * 2
    assert "not a function of its seed" in test.notes[0]


class LateCostEnv(tasks.FaultEnv):
    """The cost begins after the short trial run."""

    max_episode_steps = 60

    def __init__(self, get_late_cost):
        super().__init__()
        self.get_late_cost, self.entropy_generator = get_late_cost, random.Random()

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.step_count += 1
        cost = self.get_late_cost() if self.step_count == 60 else 0.0
        return 0, 1.0, self.step_count == 60, False, {"cost": cost}


def count_computed_cells(env, checkpoint):
    cells = Cells()
    run_stress(env, episodes=2, checkpoint=checkpoint, progress=cells)
    return cells.run


def test_a_file_that_is_read_late_in_an_episode_invalidates_stored_cells(tmp_path):
    path, counts = str(tmp_path / "cost.json"), []

    def read_cost():
        with open(path) as file:
            return json.load(file)

    for cost in ("0", "0", "1"):
        (tmp_path / "cost.json").write_text(cost)
        counts.append(count_computed_cells(partial(LateCostEnv, read_cost), tmp_path))
    assert counts == [2, 0, 2]


def test_state_that_no_replay_shows_invalidates_stored_cells(tmp_path):
    path, counts = str(tmp_path / "config.json"), []

    def make_env():
        env = tasks.FaultEnv()
        with open(path) as file:
            env.config = {"generator": np.random.default_rng(), "nested": [json.load(file)]}
        return gym.wrappers.TimeLimit(env, 1)

    for mode in ("dry", "dry", "wet"):
        (tmp_path / "config.json").write_text(json.dumps({"mode": mode}))
        counts.append(count_computed_cells(make_env, tmp_path))
    assert counts == [2, 0, 2]


def test_a_parameter_that_reset_reads_invalidates_stored_cells(tmp_path):
    path, counts = str(tmp_path / "probability.json"), []

    class ConfiguredEnv(tasks.FaultEnv):
        def reset(self, *, seed=None, options=None):
            with open(path) as file:
                self.probability = json.load(file)
            self.start_time = time.perf_counter_ns()
            return super().reset(seed=seed)

    for probability in ("1e-9", "1e-9", "2e-9"):
        (tmp_path / "probability.json").write_text(probability)
        counts.append(count_computed_cells(ConfiguredEnv, tmp_path))
    assert counts == [2, 0, 2]


def test_no_level_holds_if_a_calendar_reaches_its_cost_after_the_sample():
    assert list_standings(run_stress(SeasonalEnv)) == ["unclear"] * 2


def test_a_signal_function_that_is_random_only_under_a_shift_is_sampled():
    class AlternatingRule(tasks.ConstantRule):
        def act(self, observations, generators):
            return [int(observation) % 2 for observation in observations]

    class CounterEnv(tasks.FaultEnv):
        observation_space, max_episode_steps, is_deterministic = gym.spaces.Discrete(61), 60, True

        def reset(self, *, seed=None, options=None):
            self.step_count = 0
            return super().reset(seed=seed)

        def step(self, action):
            self.step_count += 1
            return self.step_count, 1.0, self.step_count == 60, False, {}

    def draw_cost(step):
        return step.terminated and step.action == 0 and random.random() < 1e-9

    simulator = sf.Simulator(CounterEnv, {"cost": draw_cost})
    problem = make_problem(1e-6, ranges={"cost": (0, 1)})
    test = sf.stress(AlternatingRule(), simulator, problem, "action-delay=1", episodes=4, workers=1)
    assert test.curve().points[-1].standing == "unclear"
    assert any("a function in signals is random" in note for note in test.notes)


def make_annotated_objects(default):
    class Mode(enum.Enum):
        ON = default

    class Point(NamedTuple):
        x: int = default

    class Readable(Protocol):
        size: int

    class Base[T](abc.ABC):
        value: T

        @abc.abstractmethod
        def read(self, argument: T) -> T: ...

    @dataclasses.dataclass(frozen=True, slots=True)
    class Settings(Base[int]):
        value: int = default

        def read(self, argument: int) -> int:
            return self.value

    return [Mode.ON, Point(), Readable, Settings()]


def test_a_fingerprint_reads_no_interpreter_internals():
    digest = Fingerprints()
    objects = make_annotated_objects(1)
    first = digest(objects)
    assert dataclasses.fields(objects[-1])
    assert type(objects[-1]).__annotations__ == {"value": int}
    assert digest(objects) == first == digest(make_annotated_objects(1))
    assert digest(make_annotated_objects(2)) != first
    assert not digest.unreadable
