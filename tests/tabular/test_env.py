from pathlib import Path

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import surefoot as sf
from surefoot.simulation.fleet import Fleet

CASES = Path(__file__).parents[1] / "cases"


@pytest.mark.parametrize("name", ["signed.csv", "fail_state.csv"])
def test_simulated_values_bracket_the_exact_ones(name):
    model = sf.read_model(CASES / name, initial="s0", terminal="failed")
    for signal in model.signals:
        problem = sf.Problem(maximize=signal, discount=0.6)
        exact = sf.solve(model, problem)
        sampled = sf.evaluate(exact, sf.TableEnv(model), problem, episodes=400)
        assert not sampled.evidence.approximate
        assert abs(sampled.value - exact.value) <= 2 * sampled.error < 0.5


def chain():
    transitions = np.array([[[0, 1], [0, 0]], [[0, 0], [0, 0]]])
    return sf.Model.from_arrays(transitions, {"pay": np.array([[3.0, 0], [0, 0]])}, 0)


def test_a_terminal_state_ends_the_episode_and_a_barred_action_is_refused():
    env = sf.TableEnv(chain(), reward="pay")
    assert env.allowed_actions.tolist() == [[True, False], [True, True]]
    assert env.reset(seed=0) == (0, {})
    with pytest.raises(sf.InputError, match="state 0: unknown action 1"):
        env.step(1)
    assert env.step(0) == (1, 3.0, True, False, {"pay": 3.0})


def test_it_is_a_proper_environment_with_a_time_limit():
    model = sf.Model.from_arrays(np.full((2, 2, 2), 0.5), {"reward": np.eye(2)}, "uniform")
    env = sf.TableEnv(model, max_episode_steps=2)
    check_env(env, skip_render_check=True)
    env.reset()
    assert [env.step(0)[3] for _ in range(2)] == [False, True]


def test_an_instance_is_copied_with_its_changes_and_left_alone():
    env = sf.TableEnv(sf.Model.from_arrays(np.ones((1, 1, 1)), {"reward": np.ones((1, 1))}, 0))
    env.max_episode_steps = 3
    with Fleet(sf.Simulator(env), [], 4) as fleet:
        assert fleet.size == 4
    assert sf.evaluate([0], env, sf.Problem(maximize="reward", discount=1), episodes=5).value == 3
    assert env._np_random is None


def test_each_allowed_action_draws_from_its_own_row():
    transitions = np.zeros((3, 4, 3))
    transitions[:, 1], transitions[:, 3] = [0.2, 0, 0.8], [0.5, 0.4, 0.1]
    model = sf.Model.from_arrays(transitions, {"to": np.ones((3, 4, 1)) * np.arange(3)}, 2)
    log = sf.collect(sf.TableEnv(model), steps=6000, horizon=100)
    reached = log.observe(log.to)[:, 0].astype(int)
    assert np.array_equal(log.signals["to"], reached)
    assert np.bincount(log.actions) / 6000 == pytest.approx([0, 0.5, 0, 0.5], abs=0.03)
    for action in (1, 3):
        seen = np.bincount(reached[log.actions == action])
        assert seen / seen.sum() == pytest.approx(transitions[0, action], abs=0.03)


def test_a_start_that_is_terminal_pays_nothing_and_is_within_the_range():
    env = sf.TableEnv(chain().starting_from([0.5, 0.5]))
    found = sf.evaluate(lambda _: 0, env, sf.Problem(maximize="pay", discount=0.5), episodes=400)
    assert found.value == pytest.approx(1.5, abs=0.3)


def test_a_model_that_cannot_be_sampled_is_refused():
    with pytest.raises(sf.InputError, match="no start"):
        sf.TableEnv(sf.Model.from_arrays(np.ones((1, 1, 1))))
    with pytest.raises(sf.InputError, match="one environment for each"):
        sf.TableEnv(sf.Model.from_scenarios([chain(), chain()]))
