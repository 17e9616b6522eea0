"""BiCGSTAB for the fixed point of a sweep.

A sweep is so cheap that NumPy's separate passes over the vectors would add half to its cost.
"""

import math
from collections.abc import Callable

import numpy as np

from surefoot.arrays import Floats
from surefoot.compiled import kernel, summing


@summing
def _subtract_from(vector: Floats, mapped: Floats, other: Floats) -> tuple[float, float]:
    """`mapped = vector − mapped`. Gives its products with `other` and with itself."""
    cross, square = 0.0, 0.0
    for s in range(len(vector)):
        mapped[s] = left = vector[s] - mapped[s]
        cross += left * other[s]
        square += left * left
    return cross, square


@summing
def _move(
    x: Floats, residual: Floats, step: float, along: Floats, image: Floats, shadow: Floats
) -> float:
    """Step `x` along a vector and the residual against its image. Gives `shadow · residual`."""
    rho = 0.0
    for s in range(len(x)):
        x[s] += step * along[s]
        residual[s] -= step * image[s]
        rho += shadow[s] * residual[s]
    return rho


@kernel
def _turn(direction: Floats, residual: Floats, beta: float, omega: float, image: Floats) -> None:
    for s in range(len(direction)):
        direction[s] = residual[s] + beta * (direction[s] - omega * image[s])


def bicgstab(
    linear: Callable[[Floats], Floats],
    norm: Callable[[Floats], float],
    x: Floats,
    residual: Floats,
    target: float,
    most: int,
) -> tuple[Floats, int]:
    """Seek the fixed point of a map with this `linear` part, which moves `x` by `residual`.

    Gives the best iterate that it met, so a breakdown costs only time, and how often it applied
    `linear`, which is about `most` times at most.
    """
    best, smallest, used, since = x, norm(residual), 0, 0
    x, shadow, direction, residual = x.copy(), residual, residual.copy(), residual.copy()
    rho = float(np.einsum("i,i", shadow, shadow))
    while used < most and smallest > target and since < 20 + used // 4:
        image = linear(direction)
        along, _ = _subtract_from(direction, image, shadow)
        if along == 0 or rho == 0:
            break
        alpha, previous = rho / along, rho
        _move(x, residual, alpha, direction, image, shadow)
        echo = linear(residual)
        cross, energy = _subtract_from(residual, echo, residual)
        omega = cross / energy if energy > 0 else 0.0
        rho = _move(x, residual, omega, residual.copy(), echo, shadow)
        size, used, since = norm(residual), used + 2, since + 1
        if size < smallest:
            best, smallest, since = x.copy(), size, 0
        if omega == 0 or not math.isfinite(size) or size > 1e8 * smallest:
            break
        _turn(direction, residual, rho / previous * alpha / omega, omega, image)
    return best, used
