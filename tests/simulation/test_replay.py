"""Episodes count as independent only if each is a function of its seed."""

import datetime
import itertools
import random
from functools import partial
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv

import surefoot as sf
from benchmarks.calibration_tasks import (
    CalendarEnv,
    ConstantRule,
    ConstructorSeededEnv,
    DeterministicEnv,
    FaultEnv,
    GlobalGeneratorEnv,
    RandomDayEnv,
    ResetSeededEnv,
)
from surefoot.simulation.luck import PrivateStreams, get_global_states, list_changed_states
from tests.simulation.toys import evaluate_limit, make_problem

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded")
make_async_env = partial(AsyncVectorEnv, context="fork")


def make_env_drawing_from(make_draw, probability=0.2):
    env = FaultEnv(probability)
    env.draw_uniform = make_draw()
    return env


def assert_is_seed_dependent(result):
    assert (result.holds, result.evidence.approximate) == (False, True)
    assert "not a function of its seed" in result.notes[-1]


def make_closure():
    generators = [(np.random.default_rng(0),)]
    return lambda: generators[0][0].random()


def make_torch_draw():
    torch = pytest.importorskip("torch")
    return partial(torch.rand, (), generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    "make_draw",
    [
        make_closure,
        make_torch_draw,
        lambda: np.random.RandomState(0).random,
        lambda: random.Random(0).random,
        lambda: gym.spaces.Box(0, 1, (), seed=0).sample,
    ],
)
def test_an_unseeded_generator_is_found_although_no_output_shows_it(make_draw):
    assert_is_seed_dependent(evaluate_limit(partial(make_env_drawing_from, make_draw, 1e-9), 0.9))


@pytest.mark.parametrize("vectorize", [SyncVectorEnv, make_async_env])
def test_an_unseeded_generator_is_found_inside_a_vector_environment(vectorize):
    make_env = partial(ConstructorSeededEnv, 0, probability=1e-9)
    assert_is_seed_dependent(evaluate_limit(lambda: vectorize([make_env] * 2), 0.9))
    assert evaluate_limit(lambda: vectorize([partial(ResetSeededEnv, 0)] * 2), 0.9).holds


class RareDrawEnv(ConstructorSeededEnv):
    def draw_uniform(self):
        return super().draw_uniform() if self.np_random.random() < 0.02 else 1.0


class InPlaceSeededEnv(RareDrawEnv):
    def reset(self, *, seed=None, options=None):
        self.generators["fault"].bit_generator.state = np.random.PCG64([seed, 1]).state
        return super().reset(seed=seed)


@pytest.mark.parametrize("seed", range(3))
def test_an_unseeded_generator_is_found_although_few_episodes_draw_from_it(seed):
    def evaluate_type(env_type):
        env = partial(env_type, 0)
        return sf.evaluate(ConstantRule(), env, make_problem(0.5), episodes=400, seed=seed)

    assert_is_seed_dependent(evaluate_type(RareDrawEnv))
    assert evaluate_type(InPlaceSeededEnv).status == "feasible"


class DeterministicCalendarEnv(CalendarEnv):
    is_deterministic = True


def make_env_with_constructor_parameter(sizes=itertools.count(1)):  # noqa: B008
    env = FaultEnv(1.0)
    env.size = 1 / next(sizes)
    return env


@pytest.mark.parametrize(
    "env",
    [
        CalendarEnv,
        CalendarEnv(),
        DeterministicCalendarEnv,
        make_env_with_constructor_parameter,
        lambda: SyncVectorEnv([CalendarEnv] * 3),
        lambda: SyncVectorEnv([DeterministicEnv, partial(DeterministicEnv, 2.0)]),
        partial(make_env_drawing_from, lambda: itertools.cycle([1, 1, 0]).__next__),
    ],
)
def test_state_that_the_seed_does_not_determine_is_found(env):
    assert_is_seed_dependent(evaluate_limit(env, 0.9))


@pytest.mark.parametrize(
    "env",
    [RandomDayEnv, partial(ResetSeededEnv, 0), gym.wrappers.RecordEpisodeStatistics(FaultEnv())],
)
def test_a_seeded_environment_is_certified_under_a_random_policy(env):
    def choose_action(observation):
        return int(random.random() < 0.1)

    assert sf.evaluate(choose_action, env, make_problem(0.9), episodes=70).status == "feasible"


def get_torch_draw():
    return partial(pytest.importorskip("torch").rand, ())


@pytest.mark.parametrize(
    "make_draw", [lambda: np.random.random, lambda: random.random, get_torch_draw]
)
def test_a_global_generator_becomes_a_function_of_the_seed_and_keeps_its_state(make_draw):
    make_env = partial(make_env_drawing_from, make_draw)
    make_env()
    np.random.standard_normal(1 + np.random.get_state()[3])  # noqa: NPY002
    states = get_global_states()
    batched = evaluate_limit(make_env, 0.4, episodes=200)
    assert list_changed_states(states, get_global_states()) == []
    assert batched.status == "feasible"
    assert batched.constraints[0].interval[0] < 0.2 < batched.constraints[0].interval[1]
    for env in (make_env(), SyncVectorEnv([make_env] * 3)):
        assert evaluate_limit(env, 0.4, episodes=200).constraints == batched.constraints


class LateDrawEnv(GlobalGeneratorEnv):
    """Draws only on its last step, which is beyond the probe."""

    max_episode_steps = 20

    def reset(self, *, seed=None, options=None):
        self.step_count = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.step_count += 1
        return super().step(action) if self.step_count == 20 else (0, 0, False, False, {"cost": 0})


def test_a_global_generator_that_is_used_late_is_isolated_too():
    states = get_global_states()
    first, second = (evaluate_limit(LateDrawEnv, 5) for _ in range(2))
    assert (first.status, first.constraints) == ("feasible", second.constraints)
    assert list_changed_states(states, get_global_states()) == []


def test_an_environment_that_seeds_np_random_gets_exactly_that_sequence():
    class FixedNoiseEnv(LateDrawEnv):
        def reset(self, *, seed=None, options=None):
            np.random.seed(7)  # noqa: NPY002
            return super().reset(seed=seed)

        def step(self, action):
            self.step_count += 1
            return 0, np.random.normal(), self.step_count == 5, False, {"cost": 0}  # noqa: NPY002

    result = evaluate_limit(FixedNoiseEnv, 5)
    assert result.status == "unverified"  # every episode repeats that sequence
    assert result.value == pytest.approx(np.random.RandomState(7).normal(size=5).sum())


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("vectorize", [SyncVectorEnv, make_async_env])
def test_a_vector_environment_keeps_amounts_of_mixed_types(vectorize, mode):
    make_env = partial(FaultEnv, 0.5, 0.7)
    expected = evaluate_limit(make_env, 0.6)
    actual = evaluate_limit(lambda: vectorize([make_env] * 3, autoreset_mode=mode), 0.6)
    assert (actual.constraints, actual.status) == (expected.constraints, "feasible")


def test_the_autoreset_attribute_overrides_the_metadata():
    env = SyncVectorEnv([FaultEnv] * 2, autoreset_mode=AutoresetMode.SAME_STEP)
    env.metadata["autoreset_mode"] = AutoresetMode.NEXT_STEP
    assert evaluate_limit(env, 0.6).constraints == evaluate_limit(FaultEnv, 0.6).constraints


def test_an_async_environment_that_discards_seeds_is_refused():
    env = make_async_env([FaultEnv], shared_memory=False)
    with pytest.raises(sf.InputError, match="SAME_STEP"):
        evaluate_limit(env, 0.6)
    env.close()


class SeasonalEnv(FaultEnv):
    """Each reset advances a date that no observation shows. Faults occur from July."""

    def __init__(self):
        super().__init__()
        self.calendar = SimpleNamespace(date=datetime.date(2025, 1, 1))

    def reset(self, *, seed=None, options=None):
        self.calendar.date += datetime.timedelta(days=1)
        return super().reset(seed=seed)

    def draw_uniform(self):
        return float(self.calendar.date.month < 7)


class DeterministicSeasonalEnv(SeasonalEnv):
    is_deterministic = True


class WearEnv(FaultEnv):
    """Faults begin after 300 steps in total."""

    step_count = 0

    def draw_uniform(self):
        self.step_count += 1
        return float(self.step_count < 300)


@pytest.mark.parametrize(
    "make_env",
    [
        SeasonalEnv,
        DeterministicSeasonalEnv,
        WearEnv,
        lambda: SyncVectorEnv([SeasonalEnv] * 2),
        lambda: make_async_env([SeasonalEnv] * 2),
    ],
)
def test_carried_state_is_found_although_it_affects_no_sampled_episode(make_env):
    assert_is_seed_dependent(evaluate_limit(make_env, 0.9))
    if make_env is SeasonalEnv:
        assert_is_seed_dependent(evaluate_limit(make_env(), 0.9))


class HistoryEnv(FaultEnv):
    def __init__(self):
        super().__init__()
        self.seeds = []

    def reset(self, *, seed=None, options=None):
        self.seeds.append(seed)
        return super().reset(seed=seed)


def test_carried_state_without_an_effect_is_accepted():
    assert evaluate_limit(HistoryEnv, 0.9).constraints == evaluate_limit(FaultEnv, 0.9).constraints
    assert evaluate_limit(HistoryEnv, 0.9).status == "feasible"


def test_an_environment_without_carried_state_gets_few_extra_resets():
    reset_counter = itertools.count()

    class RetainingEnv(FaultEnv):
        def reset(self, *, seed=None, options=None):
            next(reset_counter)
            return super().reset(seed=seed)

        def draw_uniform(self):
            self.last_draw = super().draw_uniform()
            return self.last_draw

    assert evaluate_limit(gym.wrappers.RecordEpisodeStatistics(RetainingEnv()), 0.9).holds
    assert next(reset_counter) < 100


def test_the_note_names_a_wrapper_that_updates_its_statistics():
    result = evaluate_limit(lambda: gym.wrappers.NormalizeReward(FaultEnv()), 0.9)
    assert "NormalizeReward" in result.notes[-1]
    assert "update_running_mean = False" in result.notes[-1]


def test_a_private_stream_of_random_equals_a_separate_generator():
    class GaussianEnv(FaultEnv):
        def step(self, action):
            return random.gauss(), random.random()

    env, reference = PrivateStreams(GaussianEnv(), ["random"]), random.Random("episode 5")
    user_reference = random.Random()
    user_reference.setstate(random.getstate())
    env.reset(seed=5)
    for _ in range(400):  # more than one block of 624 words
        assert env.step(0) == (reference.gauss(), reference.random())
        assert random.gauss() == user_reference.gauss()
