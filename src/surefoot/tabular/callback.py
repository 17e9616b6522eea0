"""Calling a user's worst-case law from inside the compiled sweeps."""

import ctypes

import numpy as np

from surefoot.tabular.layout import Scratch
from surefoot.tabular.model import Model
from surefoot.uncertainty.custom import CustomSet, CustomTag, Outcomes
from surefoot.uncertainty.law import Row

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_double)


class UserLaw:
    """An exception cannot cross a kernel, so it waits here until the sweep has ended."""

    def __init__(self, model: Model, uncertainty: CustomSet) -> None:
        self._model, self._set = model, uncertainty
        self._tag = CustomTag(_SIGNATURE(self._call))
        self._error: BaseException | None = None

    def bind(self, scratch: Scratch) -> CustomTag:
        self._row = Row(*scratch.floats[0], *scratch.indices[0])
        return self._tag

    def _call(self, size: int, radius: float) -> None:
        row, model = self._row, self._model
        row.law[:size] = row.nominal[:size]
        if self._error is not None:
            return
        try:
            index = int(row.order[0])
            outcomes = Outcomes(
                state=int(model.row_state[index]),
                action=int(model.row_action[index]),
                successors=row.successor[:size].astype(np.int64),
                nominal=row.nominal[:size].copy(),
                values=row.value[:size].copy(),
                radius=radius,
            )
            row.law[:size] = self._set.checked_law(outcomes, model.describe_row(index))
        except BaseException as error:
            self._error = error

    def raise_any_error(self) -> None:
        error, self._error = self._error, None
        if error is not None:
            raise error
