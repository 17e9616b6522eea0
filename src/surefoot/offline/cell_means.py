"""The regressor for observations that repeat: one mean for each cell and action."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from surefoot.arrays import Floats, Integers
from surefoot.offline.cells import ExactCells, NearestCells, find_cells
from surefoot.offline.kernels import tabulate
from surefoot.offline.regressor import Array, Fit, Fitter, Inputs, QFunction, Regressor, Saved
from surefoot.offline.saving import nest, part


@dataclass(frozen=True, eq=False, repr=False)
class CellQ(QFunction):
    kind: ClassVar[str] = "cell-values"
    locate: NearestCells | ExactCells
    table: Floats

    def __call__(self, observations: Array) -> Array:
        return np.asarray(self.table[self.locate(observations)])

    def saved(self) -> Saved:
        return nest({}, {"table": self.table}, locate=self.locate)

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        return cls(part("locate", spec, arrays, network), arrays["table"])


@dataclass(frozen=True)
class CellMeans(Regressor):
    """Least squares on indicators. A backup costs the distinct transitions, not the rows."""

    pools: ClassVar[bool] = True
    tolerance: ClassVar[float] = 1e-7

    def backups(self, discount: float, warm: bool) -> int:
        return int(min(20 / (1 - discount) + 20, 10_000))

    def bind(self, inputs: Inputs) -> Fitter:
        return _CellFitter(inputs)


class _CellFitter(Fitter):
    def __init__(self, inputs: Inputs) -> None:
        self.cells = find_cells(inputs.log)
        self.shape = self.cells.count, len(inputs.log.action_labels)
        self.row = np.full(self.shape, -1)
        self.row[self.cells.of[inputs.observations], inputs.actions] = range(len(inputs.actions))

    def begin(self, outputs: int, start: QFunction | None, seed: int) -> Fit:
        empty = np.zeros((*self.shape, outputs))
        return _CellFit(self, start.table if isinstance(start, CellQ) else empty)


class _CellFit(Fit):
    def __init__(self, fitter: _CellFitter, table: Floats) -> None:
        self._fitter, self._table = fitter, table

    def update(self, targets: Floats) -> None:
        # More of each output is better, so what was never tried is worth the least.
        self._table, outputs = np.empty(self._table.shape), targets.shape[1]
        table = self._table.reshape(-1, outputs)
        tabulate(targets, self._fitter.row.ravel(), np.empty(outputs), table)

    def predict(self, observations: Integers) -> Array:
        return self._table.take(self._fitter.cells.of[observations], axis=0)

    def frozen(self) -> QFunction:
        return CellQ(self._fitter.cells.locate, self._table)
