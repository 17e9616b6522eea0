import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import surefoot as sf
from surefoot.tasks.courier import Courier

PROBLEM = sf.Problem(maximize="reward", constraints=["trespass <= 1", "energy <= 18"], discount=1)


def straight(position):
    way = np.array([1, 0]) - position
    return way / np.linalg.norm(way)


def test_it_is_a_proper_environment():
    check_env(gym.make("surefoot/Courier-v0").unwrapped)


def test_flying_straight_pays_what_geometry_says():
    found = sf.evaluate(straight, Courier, PROBLEM, episodes=200)
    trespass, energy = (limit.worst_case for limit in found.constraints)
    assert energy == pytest.approx(19, abs=0.05)  # 1.85 to the door, at 0.1 a step
    assert found.value == pytest.approx(10 * 1.9 - 0.5 * 19, abs=0.1)
    assert trespass == pytest.approx(20 * np.sqrt(0.6**2 - 0.45**2), abs=0.3)


def test_wind_and_power_move_the_drone():
    env = Courier(wind=-0.5, power=2)
    start = env.reset(seed=0)[0]
    assert env.step(np.float32([1, 0]))[0] - start == pytest.approx([0.2, -0.05], abs=0.03)
