"""That `train` learns the right thing, against `solve` and closed forms."""

import gymnasium as gym
import numpy as np
import pytest

import surefoot as sf
from benchmarks.train_tables import problem_on, table
from tests.online.toys import Dial, Lever, problem, pulls, quick


@pytest.mark.parametrize("feasible_start", [True, False])
def test_a_table_with_two_limits_comes_near_the_exact_optimum(feasible_start):
    model = table(0, states=6, actions=3)
    asked = problem_on(model, feasible_start, discount=0.5)
    uniform = sf.evaluate(np.full((6, 3), 1 / 3), model, asked)
    assert [limit.holds for limit in uniform.constraints] == [feasible_start] * 2
    found = quick(sf.TableEnv(model), asked, 40_000, batch=640, copies=64, check_steps=150_000)
    exact = sf.evaluate(found, model, asked)
    assert found.status == "feasible"
    assert exact.holds
    assert exact.value > 0.95 * sf.solve(model, asked).value


def test_actions_that_the_limits_need_survive_the_first_free_steps():
    model = table(0)
    asked = problem_on(model, feasible_start=False)
    found = sf.train(sf.TableEnv(model), asked, 100_000, check_steps=200_000, workers=1)
    exact = sf.evaluate(found, model, asked)
    best = sf.solve(model, asked)
    room = sum(b.price * e.slack for b, e in zip(best.constraints, exact.constraints, strict=True))
    assert exact.holds
    assert exact.value + room > 0.98 * best.value  # all that is lost is the price of the margin


def test_a_table_keeps_its_labels_and_its_barred_actions():
    transitions = np.array([[[1, 0], [0, 1]], [[0, 0], [1, 0]]])
    signals = {"profit": np.array([[0.1, 0], [0, 1]])}
    model = sf.Model.from_arrays(transitions, signals, "a", states="ab", actions=["stay", "go"])
    asked = sf.Problem(maximize="profit", discount=0.8)
    found = quick(sf.TableEnv(model), asked)
    assert found.policy.draw(0)("b") == "go"
    assert sf.evaluate(found, model, asked).value == pytest.approx(0.8 / 0.36, rel=0.02)


def test_continuous_actions_follow_the_observation_and_stay_in_range():
    found = quick(Dial, problem("cost <= 0"), 6000)
    act = found.policy.draw(0)
    assert act(np.array([1000.5]))[0] == pytest.approx(4.5, abs=0.25)
    assert act(np.array([999.5]))[0] == pytest.approx(3.5, abs=0.25)
    assert all(Dial.action_space.contains(act(np.array([x]))) for x in (-1e9, 0, 1e9))


def test_a_limit_of_zero_is_kept():
    found = quick(Lever, problem("cost <= 0"), 5000)
    assert pulls(found) == 0
    assert found.status == "unverified"  # no number of episodes proves that a cost never comes


def test_a_lower_limit_on_what_is_minimised():
    asked = sf.Problem(minimize="cost", constraints=["reward >= 2"], discount=1)
    results = [quick(Lever, asked, 5000, check_steps=20_000, seed=seed) for seed in range(3)]
    assert all(0.4 < pulls(result) < 0.47 for result in results)  # 0.4 meets the limit exactly
    # The margin is two standard errors, so a few runs in a hundred stay unverified.
    assert [result.status for result in results].count("feasible") >= 2


def test_a_limit_that_nothing_meets_is_never_said_to_hold():
    found = quick(Lever, problem("reward >= 6"))
    assert (found.status, found.bound) == ("unknown", None)
    assert pulls(found) > 0.95


def test_scenarios_keep_the_limit_in_the_dearest_one():
    variants = {"cheap": Lever, "dear": lambda: Lever(price=2.0)}
    found = quick(variants, problem("cost <= 3", uncertainty="scenarios"), 5000, check_steps=30_000)
    assert found.status == "feasible"
    assert 0.22 < pulls(found) <= 0.3


def test_contamination_leaves_room_for_natures_worst():
    # The worst case is (0.8·p + 0.2·2)/0.6, so p <= 0.35. The nominal limit would allow 0.57.
    asked = problem("cost <= 1.1333", discount=0.5, uncertainty="contamination:0.2")
    found = quick(lambda: Lever(100), asked, 5000, check_steps=30_000)
    assert found.status == "feasible"
    assert 0.2 < pulls(found) <= 0.35


def test_shaping_adds_caution_in_training_and_leaves_the_verdict_to_the_true_cost():
    found = quick(Lever, problem("cost <= 3"), 5000, shaping={"cost": lambda step: step.action})
    assert pulls(found) < 0.35
    assert found.constraints[0].worst_case == pytest.approx(5 * pulls(found), abs=0.4)


class Cliff(Lever):
    """Past 0.4 the reward goes on rising and the cost is flat, so no gradient leads back."""

    action_space = gym.spaces.Box(-np.inf, np.inf, (1,))

    def step(self, action):
        return 0, float(action[0]), True, False, {"cost": float(action[0] > 0.4)}


def test_training_starts_again_if_exploring_leads_where_no_step_leads_back():
    asked, options = problem("cost <= 0.3"), {"radius": 0.2, "exploration": 0.1, "batch": 128}
    found = quick(lambda: Cliff(1, ranged=False), asked, 8000, **options)
    costs = [x.worst_cases[0] for x in found.history]
    assert max(costs) > 0.99
    assert np.mean(costs[-8:]) < 0.35
