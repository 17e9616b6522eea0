"""Gymnasium's v4 robots on current MuJoCo. Importing this needs MuJoCo."""

from typing import Any

import mujoco
import numpy as np
from gymnasium.envs.mujoco.half_cheetah_v4 import HalfCheetahEnv
from gymnasium.envs.mujoco.hopper_v4 import HopperEnv
from gymnasium.envs.mujoco.swimmer_v4 import SwimmerEnv
from gymnasium.envs.mujoco.walker2d_v4 import Walker2dEnv

HOPPER_MARGIN = 0.0005
"""The contact margin at which the Hopper moves as it did on the MuJoCo of the published results."""


class Hopper(HopperEnv):
    """The same robot. NumPy calls on a dozen numbers took as long as its physics."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)  # type: ignore[no-untyped-call]
        self.model.geom_margin[:] = HOPPER_MARGIN

    @property
    def is_healthy(self) -> bool:
        _, height, *state = self.data.qpos.tolist() + self.data.qvel.tolist()
        low, high = self._healthy_state_range
        return bool(
            self._healthy_z_range[0] < height < self._healthy_z_range[1]
            and self._healthy_angle_range[0] < state[0] < self._healthy_angle_range[1]
            and low < min(state)
            and max(state) < high
        )

    def control_cost(self, action: Any) -> Any:
        return self._ctrl_cost_weight * float(np.dot(action, action))

    def _get_obs(self) -> Any:
        position = self.data.qpos.tolist()[self._exclude_current_positions_from_observation :]
        speeds = [10.0 if v > 10 else -10.0 if v < -10 else v for v in self.data.qvel.tolist()]
        return np.array(position + speeds)


_ROBOTS: dict[str, Any] = {
    "Hopper": Hopper,
    "HalfCheetah": HalfCheetahEnv,
    "Swimmer": SwimmerEnv,
    "Walker2d": Walker2dEnv,
}


def make_robot(name: str, **options: Any) -> Any:
    """Without MuJoCo's warnings about Gymnasium's model files, which every copy would repeat."""
    handler = mujoco.get_mju_user_warning()
    mujoco.set_mju_user_warning(lambda message: None)
    try:
        return _ROBOTS[name](**options)
    finally:
        mujoco.set_mju_user_warning(handler)
