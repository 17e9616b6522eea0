"""Each kind of shift does what it says, and one that does nothing is refused."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.classic_control import CartPoleEnv

import surefoot as sf
from benchmarks.stress_tasks import Braking, Ledge, Pedal
from surefoot.shifts.changes import change_of, portable
from surefoot.shifts.text import as_shifts
from tests.shifts.parts import BRAKING, LEDGE, WAIT, WALK, distance, values

BALANCE = sf.Problem(maximize="reward", discount=0.5)


def shifted(env, shift, level):
    (shift,) = as_shifts(shift)
    return change_of(portable(sf.Simulator(env)), shift).at(level).make()


def balance(shifts, env="CartPole-v1"):
    return sf.stress(lambda x: int(x[2] + x[3] > 0), env, BALANCE, shifts, episodes=2)


def test_the_text_and_plain_forms_give_the_same_shifts():
    texts = ["scale:length=0.5:2:4", "argument:n=2:6:3", "action-noise=0.2, 0.1", "mass:torso=2"]
    expected = [
        sf.Shift.scale("length", [0.5, 1, 1.5, 2]),
        sf.Shift.argument("n", np.array([2, 4, 6])),
        sf.Shift.action_noise([0.1, 0.2]),
        sf.Shift.mass([2], "torso"),
    ]
    assert as_shifts(texts) == expected
    assert as_shifts(dict(text.split("=") for text in texts)) == expected
    assert [type(x) for x in as_shifts("n=2:6:3")[0].levels] == [int] * 3
    assert as_shifts("slippery=true,false")[0].levels == (False, True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "at least one"),
        (3, "expected a shift"),
        ("gravity", "write a name, ="),
        ("gravity=", "from 1 to 1,000 levels"),
        ("gravity=1,x", "finite number, not 'x'"),
        ("gravity=1:2", "FROM:TO:COUNT"),
        ("gravity=1:2:1e9", "FROM:TO:COUNT"),
        ({"gravity": [float("nan")]}, "finite number"),
        ({"gravity": range(10**12)}, "from 1 to 1,000 levels"),
        ("scael:x=1", "Did you mean 'scale'"),
        ("action-delay=0.5", "whole number"),
        ("action-noise=-1", "negative"),
        ("function:math:nothing=1", "no such function"),
        (["g=1", "g=2"], "2 are called 'g'"),
    ],
)
def test_bad_shifts_are_explained(given, message):
    with pytest.raises(sf.InputError, match=message):
        as_shifts(given)


@pytest.mark.parametrize(
    "env", ["CartPole-v1", CartPoleEnv, CartPoleEnv(), gym.make("CartPole-v1")]
)
def test_what_the_constructor_derives_follows_the_attribute(env):
    before = dict(vars(CartPoleEnv))
    pole = shifted(env, "masspole=0.5", 0.5).unwrapped
    assert (pole.masspole, pole.total_mass, pole.polemass_length) == (0.5, 1.5, 0.25)
    pole = shifted(env, "scale:length=3", 3).unwrapped
    assert (pole.length, pole.polemass_length) == pytest.approx((1.5, 0.15))
    assert {
        k: x for k, x in vars(CartPoleEnv).items() if k != "__slotnames__"
    }.items() <= before.items()
    assert not isinstance(env, gym.Env) or env.unwrapped.total_mass == 1.1


def test_a_class_constant_is_shifted_for_one_copy_alone():
    env = shifted("Acrobot-v1", "scale:LINK_MASS_1=2", 2)
    for seed in range(3):
        env.reset(seed=seed)
        assert (env.unwrapped.LINK_MASS_1, type(env.unwrapped).LINK_MASS_1) == (2, 1)


class Weather(Braking):
    """Each reset draws the grip."""

    is_deterministic = False

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.grip = self.np_random.uniform(0.5, 1)
        self.deceleration = self.grip * 9.81
        return start


def test_an_attribute_holds_through_resets_that_assign_it():
    shifts = [sf.Shift.attribute("grip", [0.2, 0.4]), sf.Shift.scale("grip", [0.5])]
    test = sf.stress(Pedal(), Weather, BRAKING, shifts, episodes=40)
    assert values(test, shift="grip") == pytest.approx([distance(grip=x) for x in (0.2, 0.4)])
    assert test.curve(shift="grip").unshifted is None
    halved, plain = values(test, shift="grip factor")
    assert halved == pytest.approx(2 * plain)


def test_a_draw_that_equals_the_last_shifted_value_is_still_scaled():
    class Loads(Braking):
        def reset(self, *, seed=None, options=None):
            self.speed = [20, 40, 80][seed % 3]
            return super().reset(seed=seed)

    env = shifted(Loads, "scale:speed=2", 2)
    assert [env.reset(seed=seed)[0][0] for seed in (1, 2, 0, 1)] == [80, 160, 40, 80]


def test_the_users_own_environment_is_left_alone():
    env = Braking(speed=10.0)
    before = dict(vars(env))
    for given in (env, lambda: env):
        test = sf.stress(Pedal(), given, BRAKING, {"speed": [5], "action_noise": [0.1]}, episodes=2)
        assert values(test, shift="speed") == pytest.approx([distance(5), distance(10)])
        assert vars(env) == before


class Configured(Braking):
    def __init__(self, settings=None, **ignored):
        super().__init__()
        self.settings, self.paint = settings or {"speeds": [20.0, 1.0]}, 3

    def reset(self, *, seed=None, options=None):
        self.speed = self.settings["speeds"][0]
        return super().reset(seed=seed)


def test_a_path_reaches_into_objects_unless_copies_share_them():
    test = sf.stress(Pedal(), Configured, BRAKING, "scale:settings.speeds[0]=0.5,2")
    assert values(test) == pytest.approx([distance(x) for x in (10, 20, 40)])
    shared = {"speeds": [20.0]}
    with pytest.raises(sf.InputError, match="would leak"):
        sf.stress(Pedal(), lambda: Configured(shared), BRAKING, "settings.speeds[0]=5")
    assert shared == {"speeds": [20.0]}


@pytest.mark.parametrize(
    ("shift", "message"),
    [
        ({"girp": [1]}, "Did you mean 'grip'"),
        ("attribute:sped=1", "Did you mean 'speed'"),
        ("paint=1,2", "changes nothing.*no use of it"),
        ("argument:sped=1,2", "changes nothing.*misspelt"),
        ("grip=0.8", "0.8 is the unshifted level"),
        ("attribute:settings=1", "holds a dict"),
        ("mass:torso=2", "not a MuJoCo"),
        (sf.Shift.radius([0.1]), "only on a table"),
        (sf.Shift.function("f", lambda env, x: setattr(env, "grip", x), [1]), "env.unwrapped"),
        (sf.Shift.function("f", lambda env, x: gym.Wrapper(env), [1]), "changes nothing"),
        (sf.Shift.function("f", lambda env, x: x, [1]), "must return an environment"),
    ],
)
def test_a_shift_that_changes_nothing_is_an_error(shift, message, monkeypatch):
    monkeypatch.setattr("surefoot.shifts.probe._LONG", 50)
    with pytest.raises(sf.InputError, match=message):
        sf.stress(Pedal(), Configured, BRAKING, shift, episodes=2)


def test_a_real_shift_need_not_move_the_signals():
    assert values(sf.stress(WAIT, Ledge, LEDGE, "slip=0.5", episodes=2)) == [0, 0]
    # No episode comes near either end of the track.
    assert balance("x_threshold=3").curve().levels == [2.4, 3]
    with pytest.raises(sf.InputError, match=r"unknown argument 'suton_barto_reward'\. Did you"):
        balance("argument:suton_barto_reward=true")


def test_a_function_that_alters_a_class_is_refused():
    class Own(Braking):
        factor = 1.0

        def step(self, action):
            return super().step(action * self.factor)

    leaky = sf.Shift.function("worn", lambda env, x: setattr(Own, "factor", x), [0.5])
    with pytest.raises(sf.InputError, match="would leak"):
        sf.stress(Pedal(), Own, BRAKING, leaky)


def test_a_users_wrapper_is_not_taken_to_be_deterministic():
    def worn(env, share):
        return gym.wrappers.TransformAction(env, lambda action: action * share, None)

    shift = sf.Shift.function("worn", worn, [0.5], unshifted=1)
    test = sf.stress(Pedal(), Braking, BRAKING, shift, episodes=3)
    assert values(test) == pytest.approx([distance(pedal=0.5), distance()])
    assert [point.episodes for point in test.curve().points] == [3, 3]
    with pytest.raises(sf.InputError, match=r"0\.9 is not unshifted"):
        sf.stress(Pedal(), Braking, BRAKING, sf.Shift.function("w", worn, [0.5], unshifted=0.9))


class Echo(gym.Env):
    observation_space = action_space = gym.spaces.Box(-100, 100, (1,), np.float64)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.zeros(1), {}

    def step(self, action):
        self.time += 1
        return np.array([float(self.time)]), float(action[0]), self.time == 4, False, {}


def test_delay_and_noise_have_their_closed_forms():
    def square(step):
        return {"square": (step.action[0] - step.observation[0]) ** 2}

    env = sf.Simulator(Echo, square)
    problem = sf.Problem(maximize="reward", constraints=["square <= 1"], discount=1)
    late = sf.stress(lambda x: x, env, problem, "action-delay=1,2", episodes=1)
    assert values(late, 0) == [0 + 1 + 2 + 3, 0 + 0 + 1 + 2, 0 + 0 + 0 + 1]
    for noise in ("action-noise=1,2", "observation-noise=1,2"):
        none, one, two = values(sf.stress(lambda x: x, env, problem, noise, episodes=128))
        # The signal is of the true state and the applied action, and the levels share their luck.
        assert (none, one, two) == (0, pytest.approx(4, rel=0.2), pytest.approx(4 * one))


def test_noise_on_discrete_actions_is_a_chance():
    test = sf.stress(WALK, lambda: Ledge(0), LEDGE, "action-noise=0.5", episodes=256)
    assert values(test, 0) == pytest.approx([2, 2 * 0.75], abs=0.1)
    with pytest.raises(sf.InputError, match="at 2: on discrete actions the level is a probability"):
        sf.stress(WALK, Ledge, LEDGE, "action-noise=2", episodes=1)


def test_mujoco_shifts_match_a_model_compiled_that_way():
    mujoco = pytest.importorskip("mujoco")
    plain = gym.make("Hopper-v5").unwrapped
    spec = mujoco.MjSpec.from_file(plain.fullpath)
    for geom in spec.geoms:
        geom.density *= 1.5
    dense, heavy = spec.compile(), shifted("Hopper-v5", "mass=1.5", 1.5).unwrapped.model
    for name in ("body_mass", "body_inertia", "dof_invweight0", "body_subtreemass"):
        assert getattr(heavy, name) == pytest.approx(getattr(dense, name))
    icy = shifted("Hopper-v5", "friction=0.5", 0.5).unwrapped.model
    assert icy.geom_friction == pytest.approx(0.5 * plain.model.geom_friction)
    weak = shifted("Hopper-v5", "gear:leg_joint=0.5", 0.5).unwrapped.model
    assert weak.actuator_gear[:, 0].tolist() == [200, 100, 200]

    def hop(env, shifts):
        return sf.stress(lambda x: np.ones(3), env, BALANCE, shifts, episodes=1)

    test = hop("Hopper-v5", ["model.opt.gravity[2]=-3", "mass:torso=2"])
    assert test.curve(shift="model.opt.gravity[2]").unshifted == -9.81
    assert len({x.values[0].value for curve in test.curves for x in curve.points}) == 3
    with pytest.raises(sf.InputError, match="Did you mean 'torso'"):
        hop("Hopper-v5", "mass:torzo=2")
    plain.model.body_mass[:] *= 2
    with pytest.raises(sf.InputError, match="loses the changes"):
        hop(plain, "gear=2")
