"""A limit is established only under a valid range, time limit and declaration of determinism."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import surefoot as sf
from benchmarks.calibration_tasks import (
    ActuatorFault,
    ConstantRule,
    DeterministicEnv,
    FaultEnv,
    Penalty,
)
from surefoot.core.ranges import merge_ranges
from surefoot.simulation.declarations import read_declarations
from tests.simulation.toys import Coin, evaluate_limit, make_problem


class ConstantCostEnv(gym.Env):
    """Never terminates, and pays `amount` at every step."""

    observation_space, action_space = gym.spaces.Box(0, 1, (2,)), gym.spaces.Discrete(2)
    is_deterministic = True

    def __init__(self, amount=0.5):
        self.amount = amount

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.zeros(2, np.float32), {}

    def step(self, action):
        return np.zeros(2, np.float32), 1.0, False, False, {"cost": self.amount}


def test_a_bound_without_a_range_is_unverified_and_the_note_names_the_option():
    result = evaluate_limit(lambda: FaultEnv(0.5, 3.0, has_range=False), 100)
    assert (result.status, result.constraints[0].holds) == ("unverified", False)
    (note,) = result.notes
    assert 'ranges={"cost": (LOW, HIGH)}' in note
    assert "--range cost=LOW:HIGH" in note
    assert "from 0 to 3." in note


def test_at_discount_1_the_notes_name_the_missing_time_limit():
    unbounded = evaluate_limit(lambda: Coin(ranged=False), 100)
    assert ["time limit" in note for note in unbounded.notes] == [False, True]
    bounded = evaluate_limit(Coin, 100)
    assert bounded.status == "unverified"
    assert ["TimeLimit" in note for note in bounded.notes] == [True]
    assert evaluate_limit(lambda: wrappers.TimeLimit(Coin(), 50), 100).status == "feasible"


def test_a_range_with_an_infinite_end_bounds_only_the_other_side():
    def make_env():
        env = FaultEnv()
        env.signal_ranges = {"cost": (0, np.inf)}
        return env

    assert "--range cost" in evaluate_limit(make_env, 100).notes[0]
    problem = sf.Problem(maximize="reward", constraints=["cost >= 0.05"], discount=0.5)
    assert sf.evaluate(ConstantRule(), make_env, problem, episodes=300).status == "feasible"


def test_a_problem_without_constraints_needs_no_range():
    problem = sf.Problem(maximize="reward", discount=1)
    result = sf.evaluate(ConstantRule(), FaultEnv, problem, episodes=8)
    assert (result.status, result.evidence.approximate) == ("feasible", True)


@pytest.mark.parametrize(
    ("discount", "ranges", "expected_status"),
    [(1, None, "feasible"), (0.5, None, "unverified"), (0.5, {"cost": (0, 1)}, "feasible")],
)
def test_one_episode_is_a_proof_only_without_an_unbounded_tail(discount, ranges, expected_status):
    env = wrappers.TimeLimit(ConstantCostEnv(), 10)
    result = evaluate_limit(env, 6, discount=discount, ranges=ranges)
    assert (result.status, result.evidence.exact) == (expected_status, True)


@pytest.mark.parametrize("amount", [-0.05 * 6, np.float32(-0.05) * 6, np.float32(-0.3)])
def test_an_amount_outside_its_range_by_rounding_is_accepted_and_covered(amount):
    problem = sf.Problem(
        maximize="reward", constraints=["cost >= -1"], discount=0.5, ranges={"cost": (-0.3, 0)}
    )
    env = wrappers.TimeLimit(ConstantCostEnv(amount), 1)
    result = sf.evaluate(ConstantRule(), env, problem)
    assert result.status == "feasible"
    assert result.constraints[0].interval[0] <= 2 * float(amount)
    with pytest.raises(sf.InputError, match="one step paid"):
        sf.evaluate(ConstantRule(), ConstantCostEnv(-0.30001), problem)


def test_sources_merge_by_signal_and_the_problem_overrides_them():
    sources = [{"a": (0, 1), "b": (0, 1)}, {"a": (-1, 0.5), "c": (2, 3)}]
    assert merge_ranges(sources, {"b": (0, 0.5)}) == {"a": (-1, 1), "b": (0, 0.5), "c": (2, 3)}


def test_a_range_key_that_names_no_signal_is_an_error():
    class MisspeltEnv(FaultEnv):
        def __init__(self):
            super().__init__()
            self.signal_ranges = {"csot": (0, 1)}

    log = sf.collect(FaultEnv, steps=20)
    problem = make_problem(1, discount=0.5, ranges={"csot": (0, 1)})
    for source in (FaultEnv, log):
        with pytest.raises(
            sf.InputError, match=r"ranges: unknown signal 'csot'. Did you mean 'cost'"
        ):
            sf.evaluate(ConstantRule(), source, problem)
    with pytest.raises(sf.InputError, match=r"signal_ranges of env .* Did you mean 'cost'"):
        evaluate_limit(MisspeltEnv, 1)


@pytest.mark.parametrize(("has_range", "status"), [(True, "feasible"), (False, "unverified")])
def test_an_environment_may_declare_the_range_of_a_sparse_signal(has_range, status):
    env = FaultEnv()
    env.signal_ranges = {"is_success": (0, 1)} | ({"cost": (0, 1)} if has_range else {})
    assert evaluate_limit(env, 0.9).status == status


def test_the_range_of_a_log_does_not_replace_a_dropped_range():
    def make_env():
        return Penalty(FaultEnv(), 1e-9, 1e12)

    log = sf.collect(FaultEnv, steps=200)
    result = sf.learn(log, make_problem(0.9), env=make_env, check_steps=300)
    assert result.status == "unverified"
    assert any("the wrapper Penalty" in note for note in result.notes)


@pytest.mark.parametrize(
    ("members", "is_exact"),
    [
        ({"step": lambda self, action: FaultEnv.step(self, action)}, False),
        ({"reset": lambda self, **options: FaultEnv.reset(self, **options)}, False),
        ({"draw_uniform": lambda self: float(self.np_random.random() > 1e-9)}, False),
        ({"draw_uniform": lambda self: 0.5, "is_deterministic": True}, True),
        ({"__init__": lambda self: FaultEnv.__init__(self, 0.1), "render": lambda self: 0}, True),
    ],
)
def test_a_subclass_that_overrides_a_method_must_repeat_is_deterministic(members, is_exact):
    result = evaluate_limit(type("DerivedEnv", (DeterministicEnv,), members), 0.9)
    assert (result.status, result.evidence.exact) == ("feasible", is_exact)
    assert any("the subclass DerivedEnv" in note for note in result.notes) != is_exact


MODULE_GENERATOR = np.random.default_rng(0)


class RandomSignal:
    def __call__(self, step):
        return MODULE_GENERATOR.random() < 1e-9


@pytest.mark.parametrize(
    ("function", "is_exact"),
    [
        (lambda step: MODULE_GENERATOR.random() < 1e-9, False),
        (lambda step: np.random.random() < 1e-9, False),  # noqa: NPY002
        (RandomSignal(), False),
        (lambda step: np.abs(step.action), True),
        (lambda step: step.truncated and MODULE_GENERATOR.random(), True),
    ],
)
def test_a_random_function_in_signals_prevents_an_exact_proof(function, is_exact):
    simulator = sf.Simulator(DeterministicEnv, {"cost": function})
    problem = make_problem(1e-6, ranges={"cost": (0, 1)})
    result = sf.evaluate(ConstantRule(), simulator, problem, episodes=40)
    assert (result.holds, result.evidence.exact) == (is_exact, is_exact)
    test = sf.stress(ConstantRule(), simulator, problem, "action-delay=1", episodes=40, workers=1)
    assert test.standing == ("holds" if is_exact else "unclear")


def test_the_range_of_a_log_bounds_the_verdict_in_its_simulator():
    def make_env():
        return FaultEnv(has_range=False)

    log, options = sf.collect(make_env, steps=200), {"env": make_env, "check_steps": 300}
    assert sf.learn(log, make_problem(0.6), **options).status == "unverified"
    declared_log = log.declaring(ranges={"cost": (0, 1)})
    assert sf.learn(declared_log, make_problem(0.6), **options).status == "feasible"


class ScaledObservation(gym.ObservationWrapper):
    def observation(self, observation):
        return observation / 2


class ForwardingWrapper(gym.Wrapper):
    def __getattr__(self, name):
        return getattr(self.env, name)

    def step(self, action):
        return self.env.step(action)


class ModifiedTimeLimit(wrappers.TimeLimit):
    def step(self, action):
        return self.env.step(action)


@pytest.mark.parametrize(
    ("wrap", "expected_ranges", "is_deterministic"),
    [
        (wrappers.RecordEpisodeStatistics, {"reward", "cost"}, True),
        (wrappers.FlattenObservation, {"reward", "cost"}, True),
        (lambda env: wrappers.FrameStackObservation(env, 2), {"reward", "cost"}, True),
        (ScaledObservation, {"reward", "cost"}, False),
        (lambda env: wrappers.StickyAction(env, 0.1), {"reward", "cost"}, False),
        (lambda env: wrappers.ClipReward(env, 2, 3), {"cost"}, True),
        (lambda env: wrappers.TransformReward(env, abs), {"cost"}, False),
        (wrappers.MaxAndSkipObservation, set(), False),
        (ForwardingWrapper, set(), False),
        (lambda env: wrappers.TimeLimit(ForwardingWrapper(env), 5), set(), False),
        (lambda env: ModifiedTimeLimit(env, 5), set(), False),
    ],
)
def test_a_declaration_passes_only_wrappers_that_preserve_it(
    wrap, expected_ranges, is_deterministic
):
    env = ConstantCostEnv()
    env.signal_ranges, env.max_episode_steps = {"reward": (0, 1), "cost": (0, 1)}, 5
    declarations = read_declarations(wrap(env))
    assert set(declarations.ranges) == expected_ranges
    assert declarations.is_deterministic == is_deterministic
    assert declarations.time_limit == 5


def test_the_notes_name_the_wrapper_that_dropped_a_declaration():
    result = evaluate_limit(lambda: Penalty(DeterministicEnv(), 1e-6, 1e7), 1)
    assert (result.status, result.evidence.exact) == ("unverified", False)
    assert ["the wrapper Penalty" in note for note in result.notes] == [True] * 2
    noisy = evaluate_limit(lambda: ActuatorFault(DeterministicEnv(), 1e-3), 1e-4)
    assert (noisy.holds, noisy.evidence.exact) == (False, False)
    repeated = evaluate_limit(lambda: Penalty(FaultEnv(0.0), 0.1, 1.0, has_declarations=True), 1)
    assert repeated.status == "feasible"


def test_a_cost_wrapper_keeps_the_inner_time_limit():
    class DriftCost(gym.Wrapper):
        signal_ranges = {"cost": (0, 1)}  # noqa: RUF012

        def step(self, action):
            observation, *outcome, _ = self.env.step(action)
            return observation, *outcome, {"cost": float(abs(observation[0]) > 2)}

    problem = sf.Problem(maximize="reward", constraints=["cost <= 10"], discount=1)
    result = sf.evaluate(
        lambda _: 0, lambda: DriftCost(gym.make("CartPole-v1", max_episode_steps=20)), problem
    )
    assert result.status == "feasible"


def test_a_reading_does_not_pass_an_unknown_wrapper():
    env = FaultEnv()
    env.signal_readings = {"cost": "action"}
    assert read_declarations(wrappers.OrderEnforcing(env)).readings == {"cost": "action"}
    assert read_declarations(Penalty(env, 0.1, 1.0)).readings == {}


class VectorPenalty(gym.vector.VectorWrapper):
    def step(self, actions):
        return self.env.step(actions)


@pytest.mark.parametrize(
    ("make_env", "expected_status"),
    [
        (
            lambda: wrappers.vector.RecordEpisodeStatistics(SyncVectorEnv([FaultEnv] * 4)),
            "feasible",
        ),
        (lambda: wrappers.vector.DictInfoToList(SyncVectorEnv([FaultEnv] * 4)), "feasible"),
        (lambda: VectorPenalty(SyncVectorEnv([FaultEnv] * 4)), "unverified"),
        (lambda: SyncVectorEnv([FaultEnv, lambda: Penalty(FaultEnv(), 0, 9)]), "unverified"),
        (lambda: AsyncVectorEnv([lambda: Penalty(FaultEnv(), 0, 9)], context="fork"), "unverified"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*multi-threaded")
def test_a_vector_environment_declares_what_every_copy_and_wrapper_does(make_env, expected_status):
    assert evaluate_limit(make_env, 0.6).status == expected_status
