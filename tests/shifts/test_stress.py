"""The numbers of a stress test, against closed forms."""

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot as sf
from benchmarks.stress_tasks import Braking, Ledge, Pedal
from surefoot.shifts.ranges import curve_of, standing
from surefoot.shifts.results import Estimate, Point
from tests.shifts.parts import BRAKING, LEDGE, WAIT, WALK, Cells, distance, values


def test_a_deterministic_breaking_point_takes_one_episode_a_level():
    cells = Cells()
    test = sf.stress(Pedal(), Braking, BRAKING, "scale:grip=0.5:1.25:16", progress=cells)
    curve, breaking = test.curve(), distance() / 40
    assert values(test) == pytest.approx([distance(grip=0.8 * x) for x in curve.levels])
    own = curve.ranges[0]
    assert (own.broken_below, own.low, own.high, own.broken_above) == (0.6, 0.65, 1.25, None)
    assert own.crossing_below == pytest.approx(breaking, abs=1e-3)
    assert own.share == pytest.approx(0.6 / 0.75)
    assert (cells.run, test.confidence, {x.episodes for x in curve.points}) == (16, None, {1})


def test_a_random_breaking_point_is_bracketed_and_unclear_levels_get_more_episodes():
    test = sf.stress(WALK, Ledge, LEDGE, {"slip": [0.12, 0.25, 0.6]}, workers=1)
    curve, breaking = test.curve(), Ledge.breaking_slip(0.3, 0.5)
    for point in curve.points:
        assert point.values[1].low <= Ledge.fall(point.level, 0.5) <= point.values[1].high
    assert curve.together.high == 0.12 < breaking < curve.together.broken_above == 0.25
    assert curve.together.crossing_above == pytest.approx(breaking, abs=0.02)
    assert curve.points[1].episodes > curve.points[3].episodes == 128


def test_a_failure_that_was_never_seen_is_not_ruled_out():
    problem = sf.Problem(maximize="reward", constraints=["fall <= 1e-4"], discount=0.5)
    test = sf.stress(WALK, lambda: Ledge(1e-4), problem, "scale:slip=2", episodes=32)
    assert (values(test), test.standing) == (pytest.approx([0, 0]), "unclear")
    assert (test.curve().together.low, test.curve().together.share) == (None, 0)


def test_mixtures_and_groups_are_scored_from_components_that_run_once():
    policies = {
        "walk": WALK | {"unused": 0},
        "wait": sf.Policy([WAIT]),
        "mixed": sf.Policy([WALK | {"unused": 0}, WAIT], [0.25, 0.75]),
    }
    policies["group"] = [policies["mixed"], policies["wait"]]
    test = sf.stress(
        policies, Ledge, LEDGE, "scale:slip=10", episodes=50, progress=(cells := Cells())
    )
    walk = np.array(values(test, policy="walk"))
    assert walk[1] > 0.1
    assert values(test, policy="mixed") == pytest.approx(walk / 4)
    assert values(test, policy="group") == pytest.approx(walk / 8)
    assert cells.run == 2 * 2
    assert test.only(["group", "walk"]).policies == ["group", "walk"]
    with pytest.raises(sf.InputError, match="Did you mean 'walk'"):
        test.curve("wlak")


def test_policies_that_no_digest_tells_apart_are_each_played(tmp_path):
    def reading(file):
        return lambda _: file.seek(0) or int(file.read())

    (tmp_path / "wait").write_text("0")
    (tmp_path / "walk").write_text("1")
    with (tmp_path / "wait").open() as wait, (tmp_path / "walk").open() as walk:
        policies = {"wait": reading(wait), "walk": reading(walk)}
        test = sf.stress(policies, Ledge, LEDGE, "slip=1", episodes=2, workers=1)
    assert [values(test, policy=name)[-1] for name in policies] == pytest.approx([0, 1])


class Toss(gym.Env):
    """One step, which is a fall with the chance `slip`."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, slip=0.0):
        self.slip, self.is_deterministic = slip, slip in (0, 1)
        self.signal_ranges = {"reward": (0, 0), "fall": (0, 1)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {"fall": float(self.np_random.random() < self.slip)}


def test_a_random_level_between_deterministic_ends_is_sampled():
    point = sf.stress(WALK, Toss, LEDGE, "slip=0,0.5,1", episodes=64).curve().points[1]
    assert point.episodes == 64
    assert point.values[1].low < 0.5 < point.values[1].high


def test_a_declared_range_does_not_cover_a_function_that_takes_the_signals_name():
    env = sf.Simulator(Toss, {"fall": lambda step: 100 * step.info["fall"]}, slip=0.001)
    test = sf.stress(WALK, env, LEDGE, "action-noise=0.1", episodes=64)
    plain, noisy = test.curve().points
    assert noisy.values == plain.values


def test_a_mapping_of_states_is_one_policy():
    for policy in (WALK, {0: {0: 0.5, 1: 0.5}}, [1], np.array([[0.5, 0.5]])):
        assert sf.stress(policy, Ledge, LEDGE, "slip=0.5", episodes=1).policies == ["policy"]
    with pytest.raises(sf.InputError, match="policy 'b': give a Policy"):
        sf.stress({"a": Pedal(), "b": 3}, Braking, BRAKING, "grip=1")


def test_the_shift_replaces_the_set_and_scenarios_meet_their_worst():
    robust = sf.stress(Pedal(), Braking, BRAKING.under("contamination:0.1"), "grip=0.4")
    assert values(robust) == pytest.approx([distance(grip=0.4), distance()])
    assert "take the place" in robust.notes[0]
    envs = {"slow": lambda: Braking(10.0), "fast": lambda: Braking(30.0)}
    test = sf.stress(Pedal(), envs, BRAKING.under("scenarios"), "grip=0.4")
    assert values(test) == pytest.approx([distance(30, 0.4), distance(30)])


def test_a_horizon_widens_the_bounds_by_the_tail():
    test = sf.stress(WAIT, Ledge, LEDGE, "slip=0.5", horizon=2, episodes=64)
    assert test.unshifted["policy"].values[1].high >= 0.5**2 / (1 - 0.5)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (Braking, {"horizon": 5}, "whole episode"),
        (Braking, {"episodes": 0}, "episodes must be"),
        (Braking, {"episodes": 10**12}, "the most is"),
        (Braking, {"workers": 0}, "workers must be"),
        (Braking, {"cluster": True}, "cluster must be"),
        (gym.vector.SyncVectorEnv([Braking]), {}, "not to a vector"),
    ],
)
def test_bad_settings_are_explained(source, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.stress(Pedal(), source, BRAKING, "grip=1", **options)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(-2, 2), st.floats(0, 1)), min_size=2, max_size=8), st.data())
def test_a_range_never_claims_more_than_the_bounds(rows, data):
    limit = sf.Constraint("c", "<=", 0)
    estimates = [Estimate(x, x - width, x + width) for x, width in rows]
    points = [Point(at, (x, x), (standing(x, limit),)) for at, x in enumerate(estimates)]
    home = data.draw(st.sampled_from(range(len(rows))))
    own = curve_of("p", "s", home, points, [limit]).together
    safe = [x.high <= 0 for x in estimates]
    assert own.share == pytest.approx(np.mean(np.logical_and(safe[1:], safe[:-1])))
    assert (own.low is not None) == safe[home]
    if safe[home]:
        low, high, padded = int(own.low), int(own.high), [*safe, False]
        assert all(safe[low : high + 1])
        assert (padded[low - 1], padded[high + 1]) == (False, False)
        assert own.crossing_above is None or own.crossing_above >= high
        assert own.broken_above is None or estimates[int(own.broken_above)].low > 0


def machine(wear=0.1):
    """Damage is 1 in the second state, which is never left."""
    transitions = np.array([[[1 - wear, wear]], [[0, 1]]])
    return sf.Model.from_arrays(transitions, {"damage": np.array([0.0, 1.0])}, initial=[1, 0])


def test_on_a_table_the_range_ends_at_the_break_even_radius(tmp_path):
    problem = sf.Problem(
        minimize="damage", constraints=["damage <= 0.5"], discount=0.5, uncertainty="tv:0.05"
    )
    shifts = ["radius=0.1:0.4:4", sf.Shift.function("wear", lambda _, x: machine(x), [0.2, 0.5])]
    test = sf.stress([0, 0], machine(), problem, shifts, checkpoint=tmp_path)

    def damage(chance):  # reaches 0.5 at the chance 1/3
        return 2 * chance / (1 + chance)

    assert values(test, shift="radius") == pytest.approx([damage(0.1 * k) for k in range(1, 6)])
    assert values(test, shift="wear") == pytest.approx([damage(0.2), damage(0.5)])
    assert "wear takes the place of tv:0.05" in test.notes[1]
    own = test.curve(shift="radius").together
    assert (own.high, own.share) == pytest.approx((1 / 3 - 0.1, (1 / 3 - 0.1) / 0.4))
    again = sf.stress(
        [0, 0], machine(), problem, shifts, checkpoint=tmp_path, progress=(cells := Cells())
    )
    assert (again, cells.run) == (test, 0)
    other = sf.stress([0, 0], machine(0.2), problem, shifts, checkpoint=tmp_path)
    assert values(other, shift="radius")[0] == pytest.approx(damage(0.2))
    with pytest.raises(sf.InputError, match="changes nothing"):
        sf.stress([0, 0], machine(), problem, sf.Shift.function("same", lambda x, _: x, [1]))
    with pytest.raises(sf.InputError, match="needs a simulator"):
        sf.stress([0, 0], machine(), problem, "gravity=1")


def test_a_stable_baselines_model_matches_its_own_episodes():
    baselines = pytest.importorskip("stable_baselines3")
    model = baselines.PPO("MlpPolicy", "CartPole-v1", n_steps=32, batch_size=32, n_epochs=1, seed=0)
    model.learn(32)
    problem = sf.Problem(maximize="reward", discount=1)
    test = sf.stress(model, "CartPole-v1", problem, "gravity=30", episodes=3)
    from surefoot.simulation.examiner import episode_seeds

    env, steps = gym.make("CartPole-v1"), 0
    env.unwrapped.gravity = 30
    for seed in episode_seeds(0, 3, 0, 3):
        observation, ended = env.reset(seed=seed)[0], False
        while not ended:
            observation, _, *flags, _ = env.step(model.predict(observation, deterministic=True)[0])
            ended, steps = any(flags), steps + 1
    assert values(test, 0)[1] == pytest.approx(steps / 3)
