"""Ridge regression on features, with one set of coefficients for each action.

Each action's coefficients are drawn towards those fitted to all actions together, not towards zero,
so that thin data makes the actions alike and does not invent a difference between them. The Gram
matrices are inverted once; a backup is then two passes over the kept features.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from surefoot.arrays import Floats, Integers
from surefoot.core.options import whole_number
from surefoot.core.problem import as_number
from surefoot.errors import InputError
from surefoot.offline.features import FeatureTable, OwnFeatures, Radial, chunks
from surefoot.offline.kernels import accumulate, products
from surefoot.offline.log import Log
from surefoot.offline.regressor import (
    Array,
    FeatureMap,
    Fit,
    Fitter,
    Inputs,
    QFunction,
    Regressor,
    Saved,
)
from surefoot.offline.saving import nest, part

MOST_FEATURES = 4096


@dataclass(frozen=True, eq=False, repr=False)
class RidgeQ(QFunction):
    kind: ClassVar[str] = "ridge"
    features: FeatureMap
    coefficients: Floats
    """`(actions, outputs, features + 1)`; the last is the intercept."""

    def __call__(self, observations: Array) -> Array:
        return self.on(self.features(observations))

    def on(self, features: Array) -> Array:
        flat = self.coefficients.reshape(-1, self.coefficients.shape[2])
        values = features @ flat[:, :-1].T + flat[:, -1]
        return np.asarray(values.reshape(len(features), *self.coefficients.shape[:2]))

    def saved(self) -> Saved:
        return nest({}, {"coefficients": self.coefficients}, features=self.features)

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        return cls(part("features", spec, arrays, network), arrays["coefficients"])


class Ridge(Regressor):
    """`features` is a feature map or a function of a batch of observations.

    `penalty` is in rows: each feature's prior counts as that many for every feature there is. By
    default it is 0.005, and 0.1 for a network's features, which fit noise more readily.
    `iterations` fixes the most backups in a solve.
    """

    pools: ClassVar[bool] = True
    tolerance: ClassVar[float] = 1e-2

    def __init__(
        self, features: Any, *, penalty: float | None = None, iterations: int | None = None
    ) -> None:
        if not callable(features):
            raise InputError(
                f"features must be a function of a batch of observations, not {features!r:.60}."
            )
        self.features = features if isinstance(features, FeatureMap) else OwnFeatures(features)
        usual = 0.005 if self.embedding() is None else 0.1
        self.penalty = usual if penalty is None else as_number(penalty, "penalty")
        if self.penalty <= 0:
            raise InputError(f"penalty must be above 0, not {self.penalty:g}.")
        self.iterations = None if iterations is None else whole_number(iterations, "iterations", 1)

    def __repr__(self) -> str:
        return f"Ridge({self.features.kind}, penalty={self.penalty}, iterations={self.iterations})"

    def most_rows(self, log: Log) -> int:
        capacity = FeatureTable.of(self.features, log).capacity
        return int(0.95 * capacity * len(log) / log.observation_count)

    def backups(self, discount: float, warm: bool) -> int:
        usual = np.clip(1 / (1 - discount), 10, 40) * (1 if warm else 2.5)
        return self.iterations or int(usual)

    def embedding(self) -> FeatureMap | None:
        return None if isinstance(self.features, Radial | OwnFeatures) else self.features

    def bind(self, inputs: Inputs) -> Fitter:
        return _RidgeFitter(self.features, inputs, self.penalty)


class _RidgeFitter(Fitter):
    def __init__(self, features: FeatureMap, inputs: Inputs, penalty: float) -> None:
        self.features, self.inputs = features, inputs
        self.table = FeatureTable.of(features, inputs.log)
        width = self.table.width
        if width > MOST_FEATURES:
            raise InputError(f"features: there are {width:,}, and the most is {MOST_FEATURES:,}.")
        grams = np.zeros((len(inputs.log.action_labels), width + 1, width + 1))
        for action, gram in enumerate(grams):
            own = np.flatnonzero(inputs.actions == action)
            for chunk in chunks(inputs.log, len(own)):
                block = np.ones((chunk.stop - chunk.start, width + 1))
                block[:, :-1] = self.table[inputs.observations[own[chunk]]]
                if inputs.counts is not None:
                    block *= np.sqrt(inputs.counts[own[chunk], None])
                gram += block.T @ block
        whole = grams.sum(axis=0)
        mean, energy = whole[-1] / whole[-1, -1], whole.diagonal() / whole[-1, -1]
        variance = np.maximum(energy - mean**2, 1e-8 * energy)
        # The prior is on centred features, so that it is the same in any units.
        prior = np.diag(width * np.append(np.where(variance > 0, variance, 1.0)[:-1], 0.0))
        self.prior = penalty * (prior + np.outer(mean, mean))
        self.shared = np.linalg.inv(whole + 0.1 * penalty * prior)
        self.own = np.linalg.inv(grams + self.prior)

    def begin(self, outputs: int, start: QFunction | None, seed: int) -> Fit:
        empty = np.zeros((len(self.own), outputs, self.table.width + 1))
        return _RidgeFit(self, start.coefficients if isinstance(start, RidgeQ) else empty)


class _RidgeFit(Fit):
    def __init__(self, fitter: _RidgeFitter, coefficients: Floats) -> None:
        self._fitter = fitter
        self._take(coefficients)

    def _take(self, coefficients: Floats) -> None:
        flat = coefficients.reshape(-1, coefficients.shape[2])
        self._coefficients = coefficients
        self._terms = flat[:, :-1].astype(np.float32), flat[:, -1].copy()

    def update(self, targets: Floats) -> None:
        fitter, sums = self._fitter, np.zeros_like(self._coefficients)
        inputs = fitter.inputs
        if inputs.counts is not None:
            targets = targets * inputs.counts[:, None]
        for chunk in chunks(inputs.log, len(targets)):
            matrix, rows = fitter.table.rows(inputs.observations[chunk])
            accumulate(matrix, rows, inputs.actions[chunk], targets[chunk], sums)
        shared = sums.sum(axis=0) @ fitter.shared
        self._take((sums + shared @ fitter.prior) @ fitter.own)

    def predict(self, observations: Integers) -> Array:
        values = np.empty((len(observations), *self._coefficients.shape[:2]))
        matrix, rows = self._fitter.table.rows(observations)
        products(matrix, rows, *self._terms, values.reshape(len(values), -1))
        return values

    def frozen(self) -> QFunction:
        return RidgeQ(self._fitter.features, self._coefficients)
