"""The velocity tasks of Ji et al., "Safety-Gymnasium", on Gymnasium's own v4 robots.

A robot is paid for running forwards, and each step above its speed limit has a cost of 1.
"""

from typing import Any, SupportsFloat

import gymnasium

from surefoot.core.problem import as_number
from surefoot.errors import InputError, needing, unknown

EPISODE_STEPS = 1000

SPEED_LIMITS = {"Hopper": 0.7402, "HalfCheetah": 3.2096, "Swimmer": 0.2282, "Walker2d": 2.3415}


class SpeedLimit(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Adds `info["cost"]`: 1 when `info["x_velocity"]` is above the limit, and otherwise 0."""

    def __init__(self, env: gymnasium.Env[Any, Any], limit: float) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self, limit=limit)
        super().__init__(env)
        self.speed_limit = as_number(limit, "speed_limit")
        self.signal_ranges = {"cost": (0.0, 1.0)}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        step = self.env.step(action)
        info = step[4]
        info["cost"] = float(info["x_velocity"] > self.speed_limit)
        return step


def velocity_task(
    robot: str = "Hopper",
    *,
    speed_limit: float | None = None,
    mass: float = 1.0,
    friction: float = 1.0,
    power: float = 1.0,
    **options: Any,
) -> gymnasium.Env[Any, Any]:
    """A robot with its speed limit. `mass`, `friction` and `power` multiply the robot's own.

    Other options go to Gymnasium's robot.
    """
    if robot not in SPEED_LIMITS:
        raise unknown("robot", robot, SPEED_LIMITS)
    with needing("mujoco"):
        import mujoco

        from surefoot.tasks.robots import make_robot

    env = make_robot(robot, **options)
    model = env.model
    model.geom_friction[:, 0] *= _factor("friction", friction)
    model.actuator_gear[:] *= _factor("power", power)
    if (heavier := _factor("mass", mass)) != 1:
        model.body_mass[:] *= heavier
        model.body_inertia[:] *= heavier
        mujoco.mj_setConst(model, env.data)
    limit = SPEED_LIMITS[robot] if speed_limit is None else speed_limit
    return SpeedLimit(gymnasium.wrappers.TimeLimit(env, EPISODE_STEPS), limit)


def _factor(name: str, given: float) -> float:
    factor = as_number(given, name)
    if factor <= 0:
        raise InputError(f"{name} multiplies the robot's own, so it must be above 0, not {given}.")
    return factor
