"""Scaling the mass, friction or gear of a MuJoCo robot."""

from typing import Any

from surefoot.errors import InputError, needing, unknown
from surefoot.shifts.wrappers import Env

PARTS = {"mass": "body", "friction": "geom", "gear": "actuator"}


def is_mujoco(env: Env) -> bool:
    return type(getattr(env.unwrapped, "model", None)).__name__ == "MjModel"


def scale(env: Env, quantity: str, part: str | None, factor: float) -> Env:
    """Of one named part, or of all. A reset clears the simulation's data and keeps its model."""
    if not is_mujoco(env):
        raise InputError(f"{type(env.unwrapped).__name__} is not a MuJoCo environment.")
    with needing("mujoco"):
        import mujoco

    model: Any = vars(env.unwrapped)["model"]
    rows: Any = slice(None)
    if part is not None:
        count = {"mass": model.nbody, "friction": model.ngeom, "gear": model.nu}[quantity]
        names = [getattr(model, PARTS[quantity])(at).name for at in range(count)]
        if quantity == "gear":  # Gymnasium's actuators mostly go by the name of their joint
            names = [
                x or model.joint(model.actuator_trnid[at, 0]).name for at, x in enumerate(names)
            ]
        if part not in names:
            raise unknown(PARTS[quantity], part, filter(None, names))
        rows = names.index(part)
    if quantity == "mass":
        model.body_mass[rows] *= factor
        model.body_inertia[rows] *= factor
    elif quantity == "gear":
        model.actuator_gear[rows] *= factor
    else:
        model.geom_friction[rows] *= factor
        listed = (
            slice(None) if part is None else (model.pair_geom1 == rows) | (model.pair_geom2 == rows)
        )
        model.pair_friction[listed] *= factor
    # The solver keeps constants that it derived from the masses and gears.
    mujoco.mj_setConst(model, mujoco.MjData(model))
    return env
