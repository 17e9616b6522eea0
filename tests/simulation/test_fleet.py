import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import surefoot as sf
from surefoot.simulation.fleet import Fleet
from tests.simulation.toys import Coin, limited

PROBLEM = sf.Problem(maximize="reward", constraints=["cost <= 9"], discount=0.9)


def always(observation):
    return 1


@pytest.mark.parametrize("mode", [None, *AutoresetMode])
def test_every_autoreset_mode_gives_the_same_real_steps(mode):
    one = limited(3, risk=1.0, ending=0.0)
    env = one if mode is None else lambda: SyncVectorEnv([one] * 2, autoreset_mode=mode)
    simulator = sf.Simulator(env, signals={"from": lambda step: step.observation[0]})
    seen = []
    with Fleet(simulator, ["cost", "from"], 2) as fleet:
        assert fleet.longest == 3
        assert fleet.ranges["cost"] == (0, 1)
        fleet.reset([0, 1])
        while len(seen) < 7:
            before = fleet.observations[0, 0]
            moves = fleet.step([1, 1])
            if moves.real[0]:
                after = moves.next_observations[0, 0]
                seen.append((before, after, *moves.amounts[0], moves.truncated[0]))
    assert seen == [(t % 3, t % 3 + 1, 1, t % 3, t % 3 == 2) for t in range(7)]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_scores_as_its_copies_do(mode):
    vector = lambda: SyncVectorEnv([Coin] * 4, autoreset_mode=mode)  # noqa: E731
    policy = sf.Policy([Constant()])
    one, other = (sf.evaluate(policy, env, PROBLEM, episodes=50) for env in (Coin, vector))
    assert one.constraints == other.constraints


class Constant(sf.Rule):
    deterministic = True

    def act(self, observations, generators):
        return [1] * len(observations)


def test_the_users_own_instance_is_used_as_it_stands():
    env = Coin()
    env.risk = 0.0
    for source in (env, lambda: env):
        assert sf.evaluate(Constant(), source, PROBLEM, episodes=40).constraints[0].worst_case == 0


def test_copies_that_write_into_one_info_keep_their_own_amounts():
    class Thrifty(Coin):
        def step(self, action, info={}):  # noqa: B006
            info["cost"] = action
            return self.clock, 0.0, False, False, info

    with Fleet(sf.Simulator(Thrifty), ["cost"], 2) as fleet:
        fleet.reset([0, 1])
        assert fleet.step([1, 0]).amounts.tolist() == [[1], [0]]


def test_six_values_give_the_cost():
    class Safety(Coin):
        def step(self, action):
            observation, reward, ended, cut, info = super().step(action)
            return observation, reward, info["cost"], ended, cut, {}

    plain, six = (sf.evaluate(always, env, PROBLEM, episodes=20) for env in (Coin, Safety))
    assert six.constraints == plain.constraints


def test_a_function_with_a_memory_sees_one_episode_at_a_time():
    class FirstStepOnly:
        def reset(self):
            self.steps = 0

        def __call__(self, observation):
            self.steps += 1
            return int(self.steps == 1)

    assert sf.evaluate(FirstStepOnly(), Coin, PROBLEM, episodes=40).value == 1


def changed(change):
    class Changed(Coin):
        def step(self, action):
            return change(*super().step(action))

    return Changed


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (changed(lambda o, r, d, t, i: (o, np.nan, d, t, i)), "'reward' must be one finite"),
        (changed(lambda o, r, d, t, i: (o * np.nan, r, d, t, i)), "observation with NaN"),
        (changed(lambda o, r, d, t, i: (o, r, d, t, {"costs": 0})), "Did you mean 'costs'"),
        (changed(lambda o, r, d, t, i: (o, r, d, t, {"cost": [1, 2]})), "'cost' must be one"),
        (changed(lambda o, r, d, t, i: (o, r, d, t, {"cost": 2})), "0 to 1, but one step paid 2"),
        (changed(lambda o, r, d, t, i: (o, r, d, i)), "gave 4 values"),
        (changed(lambda *step: 1 / 0), "step failed with ZeroDivisionError"),
        ("CartPol-v1", "CartPole"),
        (lambda: 3, "not a Gymnasium environment"),
        (3, "give a Gymnasium id"),
        ([Coin, Coin], "set the uncertainty to scenarios"),
        (sf.Simulator(Coin, signals=lambda step: 1.0), "amounts by name"),
        (sf.Simulator(Coin(), risk=0.1), "already made"),
    ],
)
def test_a_bad_environment_is_named(env, message):
    with pytest.raises(sf.InputError, match=message):
        sf.evaluate(always, env, PROBLEM, episodes=3)


@pytest.mark.parametrize("action", [2, -1, 0.5, "left", None])
def test_an_action_outside_the_space_is_refused(action):
    with pytest.raises(sf.InputError, match="whole numbers from 0 to 1"):
        sf.evaluate(lambda observation: action, Coin, PROBLEM, episodes=3)


def test_a_total_needs_an_end(monkeypatch):
    monkeypatch.setattr("surefoot.simulation.episodes.MOST_STEPS", 50)
    with pytest.raises(sf.InputError, match="without ending"):
        sf.evaluate(always, lambda: Coin(ending=0), sf.Problem(maximize="reward", discount=1))


def test_a_native_vector_environment_runs():
    env = lambda: gym.make_vec("CartPole-v1", 8, vectorization_mode="vector_entry_point")  # noqa: E731
    total = sf.Problem(maximize="reward", discount=1)
    native, plain = (sf.evaluate(Constant(), e, total, episodes=200) for e in (env, "CartPole-v1"))
    assert native.value == pytest.approx(plain.value, abs=0.3)
