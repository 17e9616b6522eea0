import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

import surefoot as sf
from surefoot.tasks.velocity import SPEED_LIMITS, velocity_task

pytest.importorskip("mujoco")


@pytest.mark.filterwarnings("ignore:.*out of date")
@pytest.mark.parametrize("robot", SPEED_LIMITS)
def test_a_task_steps_as_gymnasiums_robot_and_charges_for_speed(robot, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)  # MuJoCo leaves a log of its warnings
    ours, stock = gym.make(f"surefoot/{robot}Velocity-v0", speed_limit=0.1), gym.make(f"{robot}-v4")
    if robot == "Hopper":
        stock.unwrapped.model.geom_margin[:] = 0.0005
    assert ours.get_wrapper_attr("_max_episode_steps") == 1000
    ours.action_space.seed(0)
    ended, costs = True, set()
    for step in range(300):
        if ended:
            assert_allclose(ours.reset(seed=step)[0], stock.reset(seed=step)[0])
        action = ours.action_space.sample()
        (observation, reward, ended, _, info), expected = ours.step(action), stock.step(action)
        assert (observation == expected[0]).all()
        assert (reward, ended) == (pytest.approx(expected[1], abs=1e-6), expected[2])
        assert info["cost"] == (expected[4]["x_velocity"] > 0.1)
        costs.add(info["cost"])
    assert costs == {0.0, 1.0}


def test_a_robot_twice_as_heavy_and_as_strong_moves_alike():
    def speeds(**options):
        env = velocity_task("Swimmer", **options)
        env.unwrapped.model.opt.density = env.unwrapped.model.opt.viscosity = 0
        env.unwrapped.model.dof_armature[:] = 0
        env.reset(seed=0)
        return env.step(np.float32([0.1, -0.1]))[0]

    assert_allclose(speeds(mass=2, power=2), speeds(), rtol=1e-6)
    assert not np.allclose(speeds(mass=2), speeds())


def test_bad_options_are_named():
    with pytest.raises(sf.InputError, match="Did you mean 'Hopper'"):
        velocity_task("hoper")
    with pytest.raises(sf.InputError, match="mass multiplies"):
        velocity_task(mass=0)
