"""The step that CPO proposes, for an explicit curvature matrix.

Achiam et al., Constrained Policy Optimization, section 6:

    maximise gᵀx  subject to  q_i + u_iᵀx <= 0  and  ½xᵀHx <= δ.

Ties go to the lexicographically least maximiser, so the step is a function of its inputs.
"""

import math
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import EPSILON, Floats
from surefoot.errors import InputError
from surefoot.optimize.span_step import BallProgram

# Summing a Hessian over a batch rounds its two triangles differently, by many times ε.
_ASYMMETRY = math.pow(EPSILON, 0.75)


class StepCase(StrEnum):
    """The branch that was taken. Only the first two give a step."""

    OPTIMAL = "optimal"
    RECOVERY = "recovery"
    NOT_SYMMETRIC = "not_symmetric"
    NOT_POSITIVE_DEFINITE = "not_positive_definite"
    ZERO_RECOVERY_GRADIENT = "zero_recovery_gradient"
    INFEASIBLE = "infeasible"


@dataclass(frozen=True, eq=False)
class TrustRegionStep:
    """The proposed change of parameters, or None for no step, and the branch that gave it."""

    step: Floats | None
    case: StepCase


def trust_region_step(
    gradient: ArrayLike,
    cost_gradients: ArrayLike,
    violations: ArrayLike,
    curvature: ArrayLike,
    radius: float,
) -> TrustRegionStep:
    """Solve CPO's local program, or take its recovery step if one cost cannot be met.

    Args:
        gradient: g, of shape (d,).
        cost_gradients: u, of shape (m, d), one row for each cost; `[]` for none.
        violations: q, of shape (m,): each cost minus its limit.
        curvature: H, of shape (d, d). There is no step unless it is symmetric positive definite.
        radius: δ > 0.
    """
    g = checked_array("gradient", gradient, (None,), "one entry for each parameter")
    if len(g) == 0:
        raise InputError("gradient is empty: there must be at least one parameter.")
    u = checked_array(
        "cost_gradients", cost_gradients, (None, len(g)), "one row like gradient for each cost"
    )
    q = checked_array("violations", violations, (len(u),), "one for each row of cost_gradients")
    h = checked_array("curvature", curvature, (len(g), len(g)), "square, and as wide as gradient")
    reach = math.sqrt(2) * math.sqrt(checked_radius(radius))

    if not _is_symmetric(h):
        return TrustRegionStep(None, StepCase.NOT_SYMMETRIC)
    whitening = _whiten(h)
    if whitening is None:
        return TrustRegionStep(None, StepCase.NOT_POSITIVE_DEFINITE)
    to_step, tolerance = whitening
    rows, lengths = _unit_rows(np.vstack([g, u]) @ to_step)
    program = BallProgram.from_unit_rows(rows[1:], lengths[1:] * reach, q, tolerance)

    point, case = _least_maximizer(program, rows[0], to_step), StepCase.OPTIMAL
    if point is None:
        if len(q) > 1:
            return TrustRegionStep(None, StepCase.INFEASIBLE)
        point, case = program.recover(), StepCase.RECOVERY
    if point is None:
        return TrustRegionStep(None, StepCase.ZERO_RECOVERY_GRADIENT)
    step = reach * (to_step @ point)
    step.flags.writeable = False
    return TrustRegionStep(step, case)


def _is_symmetric(matrix: Floats) -> bool:
    scale = np.sqrt(np.abs(matrix.diagonal()))
    rounding = _ASYMMETRY * np.maximum(np.outer(scale, scale), np.abs(matrix))
    return bool((np.abs(matrix - matrix.T) <= rounding).all())


def _whiten(curvature: Floats) -> tuple[Floats, float] | None:
    """T with TᵀHT = I and the error of directions mapped by it; None unless H is definite."""
    if curvature.diagonal().min() <= 0:
        return None
    # A unit diagonal makes the verdict independent of each parameter's units.
    scale = np.sqrt(curvature.diagonal())[:, None]
    if (np.abs(curvature) / 2 > scale * scale.T).any():
        return None  # Plainly indefinite, and scaling it could overflow.
    scaled = curvature / scale / scale.T
    # Cholesky's success is no test: rounding often lets a singular matrix through.
    values, vectors = np.linalg.eigh((scaled + scaled.T) / 2)
    if values[0] <= 2 * len(values) * EPSILON * values[-1]:
        return None
    tolerance = 32 * EPSILON * math.sqrt(len(values) * values[-1] / values[0])
    return vectors / np.sqrt(values) / scale, tolerance


def _unit_rows(rows: Floats) -> tuple[Floats, Floats]:
    # Unlike a sum of squares, hypot neither overflows nor underflows.
    lengths = np.hypot.reduce(np.abs(rows), axis=1)
    return rows / np.where(lengths > 0, lengths, 1.0)[:, None], lengths


def _least_maximizer(program: BallProgram, objective: Floats, to_step: Floats) -> Floats | None:
    """Maximise the objective, then minimise each coordinate in turn over the maximisers."""
    best = program.maximize(objective)
    if best is None:
        return None
    for coordinate in to_step:
        if best.unique:
            break
        downward = _unit_rows(-coordinate[None])[0][0]
        # If rounding leaves nothing of the set, it was the single point already found.
        best = program.maximize(downward, best.binding) or best
    return best.point


def checked_array(
    name: str, value: ArrayLike, shape: tuple[int | None, ...], meaning: str = ""
) -> Floats:
    """An argument as finite floats of a given shape, in which None stands for any length."""
    try:
        given = np.asarray(value)
        if value is None or given.dtype.kind not in "biufO":
            raise TypeError
        array = given.astype(np.float64)
    except TypeError, ValueError, OverflowError:
        kind = "real numbers, in rows of equal length" if shape else "a real number"
        raise InputError(f"{name} must be {kind}.") from None
    if array.shape == (0,) and len(shape) == 2 and not shape[0]:
        array = array.reshape(0, shape[1] or 0)
    if array.ndim != len(shape) or any(
        wanted not in (None, found) for wanted, found in zip(shape, array.shape, strict=True)
    ):
        needed = f"have shape {shape}".replace("None", "any") if shape else "be a single number"
        reason = f": {meaning}" if meaning else ""
        raise InputError(f"{name} has shape {array.shape} but must {needed}{reason}.")
    if not np.isfinite(array).all():
        index = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(f"{name}{index or ''} is {array[tuple(index)]} but must be finite.")
    return array


def checked_radius(radius: float) -> float:
    """The trust radius as a positive float."""
    value = float(checked_array("radius", radius, ()))
    if value <= 0:
        raise InputError(f"radius is {value:g} but must be positive.")
    return value
