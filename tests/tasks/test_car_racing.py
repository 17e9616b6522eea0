"""The Car Racing task, against Gymnasium's own environment."""

import gymnasium as gym
import numpy as np
import pytest

pytest.importorskip("Box2D")

from gymnasium.envs.box2d import car_dynamics
from gymnasium.envs.box2d.car_racing import PLAYFIELD
from gymnasium.utils.env_checker import check_env
from scipy.spatial import KDTree

import surefoot.tasks  # noqa: F401
from surefoot.errors import InputError
from surefoot.studies.car_driver import Style, pursue
from surefoot.tasks.car_pixels import to_grey
from surefoot.tasks.car_racing import ACTIONS, SHIFTS, SKIP, CarRacing
from surefoot.tasks.car_track import HALF_WIDTH, fixed_track, stock_environment

COAST, GAS, HARD_LEFT = (ACTIONS.index(x) for x in [(0, 0, 0), (0, 1, 0), (-1, 1, 0)])
ROUGH = Style(lane=1.0, speed=70, braking=0.2, noise=0.1)


def driven(style, most=1000, seed=0):
    """The actions of one episode."""
    task, generator, actions = CarRacing(), np.random.default_rng(seed), []
    task.reset()
    while len(actions) < most:
        actions.append(pursue(task, style, generator))
        if any(task.step(actions[-1])[2:4]):
            break
    return actions


def replay(task, actions):
    first = task.reset()[0]
    steps = [task.step(action) for action in actions]
    return np.array([first] + [step[0] for step in steps]), [step[1:] for step in steps]


def pose(car):
    return (*car.hull.position, car.hull.angle, *(wheel.omega for wheel in car.wheels))


@pytest.mark.parametrize(
    "shift", [{}, {"power": 1.3}, {"inertia": 0.7}, {"brake": 1.5}, {"brake": 5}, {"steering": 0.6}]
)
def test_the_physics_and_rewards_are_gymnasiums_to_the_bit(shift, monkeypatch):
    actions, task = driven(ROUGH, 120), CarRacing(**shift)
    task.reset()
    ours = [(task.step(action)[1], pose(task.drive.car)) for action in actions]

    for constant, name in [("ENGINE_POWER", "power"), ("WHEEL_MOMENT_OF_INERTIA", "inertia")]:
        shifted = getattr(car_dynamics, constant) * shift.get(name, 1)
        monkeypatch.setattr(car_dynamics, constant, shifted)
    stock = stock_environment()
    monkeypatch.setattr(stock, "_render", lambda mode: None)
    for wheel in stock.car.wheels[:2]:
        wheel.joint.limits = [shift.get("steering", 1) * angle for angle in wheel.joint.limits]
    for action, (reward, place) in zip(actions, ours, strict=True):
        controls = np.array(ACTIONS[action]) * [1, 1, shift.get("brake", 1)]
        steps = [stock.step(controls) for _ in range(SKIP)]
        if steps[-1][2]:
            break
        assert pose(stock.car) == place
        assert sum(step[1] for step in steps) == pytest.approx(reward)


def test_the_fast_pixels_match_the_stock_ones():
    actions = driven(ROUGH, 70) + [HARD_LEFT] * 10
    fast, stock = (replay(CarRacing(pixels=kind), actions)[0] for kind in ("fast", "stock"))
    error = np.abs(fast.astype(int) - stock)[:, -1]
    assert error.mean(axis=(1, 2)).max() < 0.5
    assert (error > 10).mean() < 0.002
    assert error[:, 84:].max() <= 8


def test_stock_pixels_are_those_of_gymnasiums_own_episode():
    actions = [GAS] * 8 + [HARD_LEFT] * 3
    frames, stock = replay(CarRacing(pixels="stock"), actions)[0], stock_environment()
    for action, ours in zip(actions, frames[1:], strict=True):
        theirs = [stock.step(np.array(ACTIONS[action]))[0] for _ in range(SKIP)][-1]
        # A tile fades by up to 5 once touched: by the hull there, by a wheel here.
        assert np.abs(ours[-1].astype(int) - to_grey(theirs)).max() <= 5


def test_an_episode_owes_nothing_to_earlier_ones_or_to_other_instances():
    actions, task = driven(ROUGH, 100), CarRacing()
    frames, steps = replay(task, actions)
    assert (frames[1:, :-1] == frames[:-1, 1:]).all()
    for name in SHIFTS:
        setattr(task, name, 0.6)
        assert replay(task, actions)[1] != steps
        assert replay(CarRacing(), actions)[1] == steps
        setattr(task, name, 1.0)
    again = replay(task, actions)
    assert again[1] == steps
    assert (again[0] == frames).all()


def test_a_lap_ends_at_95_percent_of_280_tiles():
    actions = driven(Style(speed=70))
    steps = replay(CarRacing(), actions)[1]
    assert len(fixed_track().tiles) == 280
    assert steps[-1][1:3] == (True, False)
    assert steps[-1][3]["lap_finished"]
    tiles = (sum(step[0] for step in steps) + 0.3 * len(steps)) * 280 / 1000
    assert round(tiles) in (266, 267)


def test_thirteen_decisions_without_a_tile_fail_and_a_slow_lap_is_cut_off():
    steps = replay(CarRacing(), [COAST] * 14)[1]
    assert [step[1] for step in steps] == [False] * 13 + [True]
    assert not steps[-1][3]["lap_finished"]
    slow = replay(CarRacing(), driven(Style(speed=30)))[1]
    assert (len(slow), *slow[-1][1:3]) == (334, False, True)


def test_the_signals_are_those_of_the_state_and_action():
    task, centre = CarRacing(), fixed_track().centre
    share = np.linspace(0, 1, 200)[:, None, None]
    line = (share * centre + (1 - share) * np.roll(centre, 1, axis=0)).reshape(-1, 2)
    task.reset()
    for action in driven(Style(lane=-2, braking=0.3), 40):
        distance = np.linalg.norm(line - tuple(task.drive.car.hull.position), axis=1).min()
        info = task.step(action)[4]
        assert info["edge"] == pytest.approx(10 * distance / 66.667, abs=2e-3)
        assert info["brake"] == (ACTIONS[action][2] > 0)
    assert info["edge"] > 1


def test_the_declared_reward_range_follows_from_the_track():
    """Box2D moves a body at most 2 units a frame, and no wheel reaches 2.8 from the hull."""
    track, reach = fixed_track(), 2 * SKIP / 2 + 2.8
    assert np.abs(track.shapes).max() + 2 * 2.8 + 2 * SKIP * 14 < PLAYFIELD
    tiles = track.shapes[list(track.tiles)]
    share = np.linspace(0, 1, 30)[:, None, None, None]
    rims = (share * tiles + (1 - share) * np.roll(tiles, 1, axis=1)).transpose(1, 0, 2, 3)
    tree = KDTree(rims.reshape(-1, 2))
    offsets = np.random.default_rng(0).uniform(-2, 2, (30, 1, 2)) * HALF_WIDTH
    near = tree.query_ball_point((track.centre + offsets).reshape(-1, 2), reach + 1)
    most = max(len({point // 120 for point in points}) for points in near)
    assert 3 < most <= CarRacing().signal_ranges["reward"][1] / (1000 / 280)


def test_it_is_a_registered_gymnasium_environment():
    check_env(gym.make("surefoot/CarRacing-v0", render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize(
    "given", [{"power": -1}, {"inertia": 0}, {"brake": np.nan}, {"steering": "1"}, {"pixels": "x"}]
)
def test_bad_settings_are_named(given):
    with pytest.raises(InputError, match=next(iter(given))):
        CarRacing(**given)


@pytest.mark.parametrize("action", [12, -1, 0.5, "left", np.array([0.0, 1.0, 0.0])])
def test_a_bad_action_is_refused(action):
    task = CarRacing()
    task.reset()
    with pytest.raises(InputError, match="0 to 11"):
        task.step(action)
