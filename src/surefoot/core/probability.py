"""When numbers count as a probability law."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import EPSILON, Floats
from surefoot.errors import InputError


def rounding_allowed(size: Any) -> Any:
    """How far from 1 a sum of `size` probabilities may be, if each was rounded to six places.

    Anything looser could hide a missing row for a rare failure.
    """
    return np.minimum(5.01e-7 * np.maximum(size, 2), 1e-4)


def as_law(numbers: ArrayLike, place: str) -> Floats:
    """The numbers as a law, or an error that begins with `place`."""
    try:
        law = np.array(numbers, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(f"{place}: the probabilities must be numbers.") from None
    wrong = ~(np.isfinite(law) & (law >= 0))
    if wrong.any():
        raise InputError(f"{place}: {law[wrong][0]:g} is not a probability.")
    total = float(law.sum())
    if abs(total - 1) > rounding_allowed(law.size):
        raise InputError(f"{place}: the probabilities sum to {total:.9g}, not 1.")
    # Leaving a sum that is 1 to rounding alone lets saved numbers load bit for bit.
    return law if abs(total - 1) <= 8 * EPSILON else law / total
