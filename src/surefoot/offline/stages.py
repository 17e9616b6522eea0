"""What networks and trees share: they are refitted in stages.

Changing a network's hidden layers or a tree's splits is slow. Refitting only the last layer or the
leaves is quick, exact and linear in the targets. So a stage does the first once, and then repeats
the second until the backups settle.
"""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.options import whole_number
from surefoot.offline.regressor import Array, Fitter, Inputs, Regressor

_COLD_STAGES, _WARM_STAGES = 5, 2


class Staged(Regressor):
    """`stages` fixes the stages in a solve, and `iterations` the most backups in a stage.

    The first stage after a warm start keeps the start's hidden layers or splits.
    """

    pools: ClassVar[bool] = True
    tolerance: ClassVar[float] = 1e-2

    def __init__(self, stages: int | None, iterations: int | None) -> None:
        self._stages = None if stages is None else whole_number(stages, "stages", 1)
        self.ends_early = stages is None
        self._backups = None if iterations is None else whole_number(iterations, "iterations", 1)

    def describe(self, *positional: str, **settings: object) -> str:
        """A `repr`, without the settings that were left to be chosen."""
        settings |= {"stages": self._stages, "iterations": self._backups}
        given = (f"{name}={value}" for name, value in settings.items() if value is not None)
        return f"{type(self).__name__}({', '.join([*positional, *given])})"

    def stages(self, warm: bool) -> int:
        return self._stages or (_WARM_STAGES if warm else _COLD_STAGES)

    def backups(self, discount: float, warm: bool) -> int:
        return self._backups or int(np.clip(1 / (1 - discount), 12, 60))

    def bind(self, inputs: Inputs) -> Fitter:
        # With weights in proportion to the counts, the fit would neglect the rare states, and
        # greedy actions would seek out its errors there.
        weights = None if inputs.counts is None else np.sqrt(inputs.counts)
        return self.fitter(replace(inputs, counts=weights))

    @abstractmethod
    def fitter(self, inputs: Inputs) -> Fitter:
        """Inputs with `counts`, which are weights, have one row for each state and action.

        Their targets are means, with no noise from row to row, and should be followed closely.
        """


def standardised(targets: Floats) -> tuple[Array, Floats, Floats]:
    """Columns with mean 0 and variance 1 in single precision, their means and their deviations.

    A constant column becomes zeros and has the deviation 0, so whatever is fitted restores it.
    """
    columns = np.array(targets.T, order="C")
    size = np.abs(columns).max(axis=1, keepdims=True)
    columns /= np.where(size > 0, size, 1)
    centre = columns.mean(axis=1, keepdims=True)
    columns -= centre
    spread = np.sqrt(np.square(columns).mean(axis=1, keepdims=True))
    columns /= np.where(spread > 0, spread, 1)
    return columns.T.astype(np.float32, order="C"), (centre * size)[:, 0], (spread * size)[:, 0]
