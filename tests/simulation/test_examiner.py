import numpy as np
import pytest

import surefoot as sf
from surefoot.simulation.examiner import Examiner
from surefoot.simulation.selection import choose_mixture
from tests.simulation.toys import Coin, limited


class Takes(sf.Rule):
    deterministic = True

    def __init__(self, action):
        self.action = action

    def act(self, observations, generators):
        return [self.action] * len(observations)


BOLD, IDLE = Takes(1), Takes(0)


def problem(limit, discount=0.9, **more):
    return sf.Problem(maximize="reward", constraints=[limit], discount=discount, **more)


@pytest.mark.parametrize(
    ("limit", "status"), [("cost <= 2.2", "feasible"), ("cost <= 1.5", "unknown")]
)
def test_intervals_hold_the_closed_form(limit, status):
    found = sf.evaluate(BOLD, Coin, problem(limit))
    reward, cost = 1 / (1 - 0.9 * 0.8), found.constraints[0]
    assert found.evidence.interval[0] < reward < found.evidence.interval[1]
    assert cost.interval[0] < reward / 2 < cost.interval[1] < cost.interval[0] + 0.25
    assert (found.status, found.bound, found.evidence.approximate) == (status, None, False)
    assert ("breaks cost" in repr(found)) == (status == "unknown")


@pytest.mark.parametrize("ranged", [True, False])
def test_a_rare_event_that_was_not_seen_establishes_nothing(ranged):
    env = sf.Simulator(Coin, risk=1e-5, ending=1.0, ranged=ranged)
    found = sf.evaluate(BOLD, env, problem("cost <= 1e-6"), episodes=500)
    assert (found.constraints[0].worst_case, found.status) == (0, "unverified")
    assert found.evidence.approximate != ranged


@pytest.mark.parametrize("ranged", [True, False])
def test_the_tail_after_a_time_out_counts(ranged):
    env = limited(20, risk=1.0, ending=0.0, ranged=ranged)
    found = sf.evaluate(BOLD, env, problem("cost <= 9.5"), episodes=200)
    assert found.constraints[0].worst_case == pytest.approx(10)
    assert found.status == "unknown"


@pytest.mark.parametrize("ranged", [True, False])
def test_a_short_time_limit_hides_too_much(ranged):
    env = limited(5, ending=0.0, ranged=ranged)
    assert sf.evaluate(IDLE, env, problem("cost <= 3"), episodes=300).status == "unverified"


def test_a_time_out_ends_an_episode_total():
    env = limited(20, risk=1.0, ending=0.0)
    found = sf.evaluate(BOLD, env, problem("cost <= 20.5", discount=1), episodes=40)
    assert (found.constraints[0].worst_case, found.status) == (20, "feasible")


@pytest.mark.parametrize("reading", ["action", "transition"])
@pytest.mark.parametrize("limit", ["cost <= 99", "cost >= 0"])
def test_contamination_agrees_with_a_table_that_has_the_worst_states(reading, limit):
    # Working, then a trap that pays the cost for ever, then an end.
    moves = np.array([[[0.8, 0, 0.2]], [[0, 1, 0]], [[0, 0, 0]]])
    signals = {"reward": np.array([[1.0], [0], [0]]), "cost": np.array([[0.5], [1], [0]])}
    if reading == "transition":
        signals = {
            "reward": np.array([[[1.0, 0, 1]], [[0, 0, 0]], [[0, 0, 0]]]),
            "cost": np.array([[[0.625, 1, 0]], [[0, 1, 0]], [[0, 0, 0]]]),
        }
    model = sf.Model.from_arrays(moves, signals=signals, initial=np.array([1.0, 0, 0]))
    stated = problem(limit, uncertainty="contamination:0.1")
    truth = sf.evaluate([0, 0, 0], model, stated)
    env = sf.Simulator(Coin, readings=dict.fromkeys(signals, reading))
    found = sf.evaluate(BOLD, env, stated, episodes=4000)
    assert found.value == pytest.approx(truth.value, rel=0.03)
    assert found.nominal == pytest.approx(truth.nominal, rel=0.03)
    own, exact = found.constraints[0], truth.constraints[0]
    assert own.worst_case == pytest.approx(exact.worst_case, rel=0.03)


def test_an_estimated_worst_state_caps_the_status():
    env = sf.Simulator(Coin, ranged=False)
    found = sf.evaluate(BOLD, env, problem("cost <= 50", uncertainty="contamination:0.1"))
    assert found.status == "unverified"
    assert found.constraints[0].nominal < found.constraints[0].worst_case < 10
    assert found.value < found.nominal


def test_other_sets_say_what_is_supported():
    with pytest.raises(sf.InputError, match="none, contamination and scenarios"):
        sf.evaluate(BOLD, Coin, problem("cost <= 1", uncertainty="l1:0.1"))


def test_each_signal_meets_its_own_worst_scenario():
    envs = {"risky": lambda: Coin(risk=1.0), "brief": lambda: Coin(risk=0.0, ending=1.0)}
    found = sf.evaluate(BOLD, envs, problem("cost <= 3", uncertainty="scenarios"), episodes=2000)
    assert (found.value, found.status, found.nominal) == (1, "unknown", None)
    assert found.constraints[0].worst_case == pytest.approx(1 / 0.28, rel=0.05)


def test_a_deterministic_task_is_judged_exactly_unless_it_is_not():
    class Declared(Coin):
        is_deterministic = True

    mixed = sf.Policy([BOLD, IDLE], [0.25, 0.75])
    found = sf.evaluate(mixed, lambda: Declared(1.0, 0.0), problem("cost <= 2.501"))
    assert (found.status, found.evidence.exact) == ("feasible", True)
    assert [c.value for c in found.components] == pytest.approx([10, 0])
    noisy = sf.evaluate(mixed, lambda: Declared(0.5, 0.0), problem("cost <= 9"), episodes=9)
    assert not noisy.evidence.exact


def test_noise_that_reaches_only_one_component_is_not_taken_for_none():
    class Declared(Coin):
        is_deterministic = True

    mixed = sf.Policy([IDLE, BOLD], [0.5, 0.5])
    found = sf.evaluate(mixed, lambda: Declared(0.5, 0.0), problem("cost <= 9"), episodes=9)
    assert not found.evidence.exact


def test_a_generator_that_the_user_shares_out_is_not_seeded():
    given, twin = np.random.default_rng(5), np.random.default_rng(5)

    def make():
        env = Coin()
        env.spare = given
        return env

    sf.evaluate(BOLD, make, problem("cost <= 9"), episodes=3)
    assert given.random() == twin.random()


def test_what_is_declared_of_a_signal_does_not_cover_a_function_that_takes_its_name():
    # Nature can make the idle policy pay 100 a step, where the environment's own cost is 1 at most.
    dearer = sf.Simulator(Coin, signals=lambda step: {"cost": 100 * step.info["cost"]})
    stated = problem("cost <= 9", uncertainty="contamination:0.1")
    assert sf.evaluate(IDLE, Coin, stated, episodes=200).status == "feasible"
    assert sf.evaluate(IDLE, dearer, stated, episodes=200).status == "unverified"


def test_a_time_limit_that_the_episodes_pass_is_refused():
    class Lax(Coin):
        max_episode_steps = 2

    with pytest.raises(sf.InputError, match="max_episode_steps is 2, but an episode ran for"):
        sf.evaluate(BOLD, Lax, problem("cost <= 2.1", discount=1))


def test_of_two_rules_that_tie_in_every_trial_the_one_without_noise_is_chosen():
    class Slips(sf.Rule):
        deterministic = False

        def act(self, observations, generators):
            return [int(own.random() < 1e-6) for own in generators]

    with Examiner(limited(4), problem("cost <= 0", discount=1), 1000) as examiner:
        for rules in ([Slips(), IDLE], [IDLE, Slips()]):
            assert choose_mixture(examiner, rules, 0).policy.components == (IDLE,)


def test_a_false_feasible_is_rare_just_past_the_limit():
    stated = problem("cost <= 0.299", discount=1)
    with Examiner(limited(1, risk=0.3), stated, steps=300) as examiner:
        held = [examiner.certify(sf.Policy([BOLD]), seed).holds for seed in range(60)]
    assert sum(held) <= 3


def test_the_chosen_mixture_is_confirmed_and_near_the_best():
    with Examiner(limited(4, ending=0.0), problem("cost <= 1", discount=1), 40_000) as examiner:
        choice = choose_mixture(examiner, [IDLE, BOLD], 0)
        found = examiner.certify(choice.policy, 0, choice.prices)
    bold = choice.policy.weights[choice.policy.components.index(BOLD)]
    assert 0.43 < bold < 0.5
    assert found.status == "feasible"
    assert found.constraints[0].price == pytest.approx(2, rel=0.1)


def test_with_no_room_for_a_margin_the_best_of_the_safest_is_chosen():
    with Examiner(limited(4, risk=0.0), problem("cost <= 0", discount=1), 2000) as examiner:
        assert choose_mixture(examiner, [IDLE, BOLD], 0).policy.components == (BOLD,)


def test_a_table_policy_in_its_simulator_agrees_with_the_table(tmp_path):
    stated = sf.Problem(maximize="reward", discount=0.9)
    solved = sf.solve(sf.read_model("gym:FrozenLake-v1"), stated)
    found = sf.evaluate(solved, "FrozenLake-v1", stated, episodes=1000)
    assert found.evidence.interval[0] < solved.value < found.evidence.interval[1]
    found.save(tmp_path / "run")
    assert sf.load(tmp_path / "run").evidence == found.evidence


def test_a_noisy_rule_is_tried_until_its_margin_is_small():
    with Examiner(limited(1, risk=0.13), problem("cost <= 0.08", discount=1), 20_000) as examiner:
        policy = choose_mixture(examiner, [IDLE, BOLD], 0).policy
    assert 0.75 < policy.weights[policy.components.index(BOLD)] * 0.13 / 0.08 < 1
