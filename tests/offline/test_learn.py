"""`learn` against closed forms, and against `solve` on the tables that its logs come from."""

import dataclasses
import signal

import numpy as np
import pytest

import surefoot as sf
from benchmarks.learn_tables import BOTH, cliffs, garnet, grid
from tests.offline.known_logs import fast_or_slow, line, on_line, one_state

WEAR = sf.Problem(maximize="profit", constraints=["wear <= 1"], discount=0.5)
COST = sf.Problem(maximize="reward", constraints=["cost <= 1"], discount=0.7)


def test_mixes_two_rules_to_meet_a_limit():
    learned = sf.learn(fast_or_slow(), WEAR)
    assert (learned.status, learned.bound, learned.holds) == ("unverified", None, False)
    assert learned.value == pytest.approx(3)
    assert learned.constraints[0].worst_case == pytest.approx(1)
    assert learned.constraints[0].price == pytest.approx(1)
    assert learned.policy.weights == pytest.approx([0.5, 0.5])
    assert learned.history[-1].l_max == pytest.approx(3)


def test_minimises_under_a_lower_limit():
    problem = sf.Problem(minimize="wear", constraints=["profit >= 3.5"], discount=0.5)
    assert sf.learn(fast_or_slow(), problem).value == pytest.approx(1.5)


def test_a_signal_is_found_in_any_letter_case():
    problem = sf.Problem(maximize="Profit", constraints=["WEAR <= 1"], discount=0.5)
    assert sf.learn(fast_or_slow(), problem).value == pytest.approx(3)


def test_a_limit_out_of_reach_is_unknown_with_the_least_violation():
    problem = sf.Problem(minimize="wear", constraints=["profit >= 5"], discount=0.5)
    learned = sf.learn(fast_or_slow(), problem)
    assert learned.status == "unknown"
    assert learned.constraints[0].worst_case == pytest.approx(4)


def test_algorithm_2_mixes_uniformly_and_brackets_the_value():
    learned = sf.learn(
        fast_or_slow(),
        WEAR,
        method="exponentiated-gradient",
        price_bound=4,
        learning_rate=0.5,
        target_gap=0.25,
        max_rounds=400,
    )
    last = learned.history[-1]
    assert last.l_min - 1e-9 <= 3 <= last.l_max + 1e-9 < last.l_min + 0.25
    assert learned.value == pytest.approx(3, abs=0.25)
    counts = learned.policy.weights * len(learned.history)
    assert counts == pytest.approx(counts.round())


@pytest.mark.parametrize(
    ("task", "discount"), [(garnet(), 0.99), (garnet(noise=0.05), 0.9), (grid(noise=0.05), 0.95)]
)
def test_comes_near_solve_and_keeps_both_kinds_of_limit(task, discount):
    problem = task.problem(discount, BOTH)
    learned = sf.learn(task.log(100_000, seed=0), problem)
    truth = task.truth(learned.policy, problem)
    assert truth.holds
    assert truth.value > 0.97 * sf.solve(task.model(), problem).value
    for estimate, exact in zip(learned.constraints, truth.constraints, strict=True):
        assert estimate.interval[0] < exact.worst_case < estimate.interval[1]


def test_one_long_episode_is_split_into_blocks():
    task = garnet(20)
    task = dataclasses.replace(task, initial=np.eye(20)[0])
    problem, log = task.problem(0.9, "risk<="), task.log(20_000, seed=0, length=20_000)
    assert log.episodes == 1
    learned = sf.learn(log, problem)
    truth = task.truth(learned.policy, problem)
    assert truth.holds
    assert truth.value > 0.95 * sf.solve(task.model(), problem).value


def test_contamination_is_safe_for_costs_and_negative_rewards():
    task = garnet(20)
    task = dataclasses.replace(task, signals=task.signals | {"reward": task.signals["reward"] - 2})
    problem = task.problem(0.9, BOTH, "contamination:0.1")
    learned = sf.learn(task.log(60_000, seed=0), problem)
    truth = task.truth(learned.policy, problem)
    assert truth.holds
    assert truth.value == pytest.approx(sf.solve(task.model(), problem).value, rel=0.03)
    assert learned.value == pytest.approx(truth.value, rel=0.01)
    assert learned.nominal == pytest.approx(truth.nominal, rel=0.01)


def test_episode_totals_at_discount_1():
    task = dataclasses.replace(cliffs(), initial=np.eye(64)[37])
    problem = sf.Problem(maximize="reward", constraints=["effort <= 3"], discount=1)
    learned = sf.learn(task.log(60_000, seed=0, length=15), problem)
    truth = task.truth(learned.policy, problem)
    assert truth.holds
    assert truth.value > 0.95 * sf.solve(task.model(), problem).value


def test_continuous_observations_find_the_threshold():
    learned = sf.learn(line(), COST)
    reward, cost = on_line(learned.policy)
    assert learned.settings["regressor"].startswith("Ridge")
    assert 0.24 < cost <= 0.3
    assert reward == pytest.approx((1 - (1 - cost) ** 2) / 2, rel=0.02)


def test_a_rare_costly_event_gets_a_margin():
    """About five crashes are seen. At face value the limit would break half the time."""

    def pay(fast, generator):
        return {"profit": 1.0 * fast, "crash": 100.0 * fast * (generator.random(len(fast)) < 0.005)}

    problem = sf.Problem(maximize="profit", constraints=["crash <= 0.2"], discount=0.5)
    shares = [sf.learn(one_state(pay, seed=seed), problem).value / 2 for seed in range(20)]
    assert sum(share <= 0.2 for share in shares) >= 19
    assert np.median(shares) > 0.02


def test_estimates_that_keep_a_limit_only_within_their_noise_are_unknown():
    log = one_state(lambda a, generator: {"profit": a, "wear": generator.normal(size=len(a))})
    learned = sf.learn(log, dataclasses.replace(WEAR, constraints=["wear <= 0.04"]))
    assert learned.constraints[0].worst_case < 0.04 < learned.constraints[0].interval[1]
    assert learned.status == "unknown"


def test_a_limit_of_zero_is_kept_by_the_action_that_never_paid():
    problem = dataclasses.replace(WEAR, constraints=["wear <= 0"], ranges={"wear": (0, 1)})
    learned = sf.learn(fast_or_slow(), problem)
    assert (learned.status, learned.constraints[0].worst_case) == ("unverified", 0)
    assert learned.value == pytest.approx(2)
    assert learned.constraints[0].interval[1] > 0


def test_a_lucky_action_with_few_rows_is_not_taken():
    def pay(actions):
        return {"profit": np.array([1.0, 0.0, 50.0])[actions]}

    log = fast_or_slow()
    taken = np.where(np.arange(2000) % 401 == 0, 2, log.actions)
    log = sf.Log.from_arrays([0] * 2000, taken, [0] * 2000, None, log.truncated, pay(taken))
    learned = sf.learn(log, sf.Problem(maximize="profit", discount=0.5))
    assert learned.value == pytest.approx(2)


def test_support_sets_the_share_that_an_action_needs():
    log, problem = fast_or_slow(chances=[0.9, 0.1]), sf.Problem(maximize="profit", discount=0.5)
    assert sf.learn(log, problem).value == pytest.approx(4)
    assert sf.learn(log, problem, support=0.3).value == pytest.approx(2)


def test_keeps_to_the_actions_logged_near_an_observation():
    log = line()
    seen, following = log.observe(log.at), log.observe(log.to)
    taken = log.actions * (seen[:, 0] < 0.5)
    log = sf.Log.from_arrays(seen, taken, following, log.terminated, log.truncated, {"pay": taken})
    actor = sf.learn(log, sf.Problem(maximize="pay", discount=0.5)).policy.draw(0)
    assert [actor([x]) for x in (-9, 0.1, 0.4, 0.6, 0.9, 1e30)] == [1, 1, 1, 0, 0, 0]


def test_a_simulator_confirms_what_the_log_cannot():
    task = dataclasses.replace(cliffs(), initial=np.eye(64)[37])
    problem = sf.Problem(maximize="reward", constraints=["effort <= 2"], discount=0.8)
    model = task.model()
    log = sf.collect(lambda: sf.TableEnv(model), steps=20_000, horizon=20)
    learned = sf.learn(log, problem, env=lambda: sf.TableEnv(model), check_steps=40_000)
    truth = sf.evaluate(learned, lambda: sf.TableEnv(model), problem, episodes=500, seed=7)
    assert (learned.status, learned.evidence.source) == ("feasible", "simulator")
    assert truth.value > 0.85 * sf.solve(model, problem).value
    expected = truth.value, truth.constraints[0].worst_case
    assert learned.evidence.estimates == pytest.approx(expected, rel=0.15)


def squares(observations):
    return np.column_stack([observations, observations**2])


@pytest.mark.parametrize("options", [{}, {"features": squares}, {"regressor": "cells"}])
def test_outputs_do_not_change_after_reloading(options, tmp_path):
    learned = sf.learn(line(1500), COST, **options)
    learned.save(tmp_path / "run")
    loaded = sf.load(tmp_path / "run", network=options.get("features"))
    places = np.linspace(-1, 2, 301)[:, None]
    assert loaded.to_dict() == learned.to_dict()
    for ours, theirs in zip(learned.policy.components, loaded.policy.components, strict=True):
        assert ours.act(places, []) == theirs.act(places, [])
        assert ours.q(places).tolist() == theirs.q(places).tolist()


def test_own_features_must_be_given_again_to_act(tmp_path):
    sf.learn(line(600), COST, features=squares).save(tmp_path)
    with pytest.raises(sf.InputError, match="your own features"):
        sf.load(tmp_path).policy.draw(0)([0.5])


class KilledError(Exception):
    pass


@pytest.mark.parametrize("method", ["column-generation", "exponentiated-gradient"])
def test_a_killed_run_resumes_to_the_same_policy(method, tmp_path):
    options, rounds = {"method": method, "max_rounds": 6}, []

    def kill(now):
        rounds.append(now)
        if len(rounds) == 3:
            raise KilledError

    with pytest.raises(KilledError):
        sf.learn(line(1500), COST, checkpoint=tmp_path, progress=kill, **options)
    kept = {path: path.stat().st_ino for path in tmp_path.glob("*/answer-*")}
    resumed = sf.learn(line(1500), COST, checkpoint=tmp_path, **options)
    whole = sf.learn(line(1500), COST, **options)
    assert len(kept) >= 3
    assert kept == {path: path.stat().st_ino for path in kept}
    assert resumed.policy.weights.tolist() == whole.policy.weights.tolist()
    for ours, theirs in zip(resumed.policy.components, whole.policy.components, strict=True):
        assert ours.q.coefficients.tolist() == theirs.q.coefficients.tolist()
    with pytest.raises(sf.InputError, match="another job"):
        sf.learn(line(1500, seed=1), COST, checkpoint=tmp_path, **options)


def test_stopping_early_gives_the_best_so_far_under_its_true_status():
    stopped = sf.learn(fast_or_slow(), WEAR, progress=lambda _: signal.raise_signal(signal.SIGINT))
    assert (stopped.stopped, stopped.status, stopped.value) == ("interrupted", "unknown", 4)
    assert sf.learn(fast_or_slow(), WEAR, max_rounds=1).stopped == "round limit"
    assert sf.learn(fast_or_slow(), WEAR, time_limit=0).stopped == "time limit"


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"maximize": "proft"}, {}, "Did you mean 'profit'"),
        ({"uncertainty": "l1:0.1"}, {}, "none and contamination.*read_model"),
        ({"ranges": {"wear": (0, 0.5)}}, {}, "outside its declared range"),
        ({}, {"regressor": "forest"}, "unknown regressor"),
        ({}, {"features": lambda x: x[:, 0]}, "must give an array of shape"),
        ({}, {"features": lambda x: x * np.nan}, "NaN"),
        ({}, {"features": squares, "regressor": "mlp"}, "for the ridge"),
        ({}, {"support": 2}, "support"),
        ({}, {"confidence": 95}, "confidence"),
        ({}, {"horizon": 10}, "discount is 1"),
        ({}, {"price_bound": 3}, "no-regret"),
        ({"maximize": "profit"}, {"env": "CartPole-v1"}, "does not match the log"),
    ],
)
def test_bad_input_is_named(changes, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.learn(fast_or_slow(), dataclasses.replace(WEAR, **changes), **options)


def test_a_rule_that_only_just_keeps_a_limit_in_its_trial_does_not_end_the_search():
    """Action 1 crashes with a chance of 0.3, which a limit of 0.32 allows but cannot confirm."""
    transitions, crash = np.zeros((2, 3, 2, 3))
    transitions[0], crash[0, 1, 2] = [[0, 1, 0], [0, 0.7, 0.3]], 1
    signals = {"profit": np.array([[0, 1], [0, 0], [0, 0]]), "crash": crash}
    model = sf.Model.from_arrays(transitions, signals, np.eye(3)[0])
    problem = sf.Problem(maximize="profit", constraints=["crash <= 0.32"], discount=0.5)
    log = sf.collect(lambda: sf.TableEnv(model), steps=500)
    for seed in range(4):
        learned = sf.learn(
            log, problem, env=lambda: sf.TableEnv(model), check_steps=2000, seed=seed
        )
        assert len(learned.components) == 2
