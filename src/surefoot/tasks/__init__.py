"""Constrained tasks. Importing this package registers them with Gymnasium as `surefoot/...`."""

import gymnasium

gymnasium.register("surefoot/Courier-v0", "surefoot.tasks.courier:Courier")
gymnasium.register("surefoot/CarRacing-v0", "surefoot.tasks.car_racing:CarRacing")
for _robot in ("Hopper", "HalfCheetah", "Swimmer", "Walker2d"):
    gymnasium.register(
        f"surefoot/{_robot}Velocity-v0",
        "surefoot.tasks.velocity:velocity_task",
        kwargs={"robot": _robot},
    )
