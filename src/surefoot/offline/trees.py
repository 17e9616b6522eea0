"""Gradient-boosted trees over the observation and the action, one ensemble for each output.

LightGBM finds the splits, in stages. Every backup then boosts again through those splits, which
only recomputes the leaves. The trees are kept as arrays, so a policy acts without LightGBM.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from surefoot.arrays import Floats, Integers
from surefoot.compiled import kernel, parts_for, short_spins
from surefoot.core.options import whole_number
from surefoot.core.problem import as_number
from surefoot.errors import InputError, needing
from surefoot.offline.features import chunks
from surefoot.offline.regressor import Array, Fit, Fitter, Inputs, QFunction, Saved
from surefoot.offline.stages import Staged, standardised
from surefoot.offline.trees_forest import MOST_LEAVES, Forest, action_columns

_SPLITS = ("columns", "cuts", "keeps", "by_action")
_MOST_SPLIT_ROWS = 100_000
"""Splits are chosen on a sample of this many rows. Leaves are always fitted to all of them."""
_POOLED_PASSES, _EXACT_PASSES = 8, 40
"""Pooled targets should be followed closely, so they pass through the trees several times."""
_MOST_TREES = 10_000


@kernel
def _boost(
    leaves: Array, counts: Floats, shares: Array, residuals: Array, sums: Floats, values: Array
) -> None:
    """Tree by tree, each leaf gains its `shares` of the summed residuals of its rows."""
    for tree in range(len(leaves)):
        own, value = leaves[tree], values[tree]
        sums[:] = 0.0
        for row in range(len(own)):
            sums[own[row]] += counts[row] * residuals[row]
        for leaf in range(len(value)):
            sums[leaf] *= shares[tree, leaf]
            value[leaf] += sums[leaf]
        for row in range(len(own)):
            residuals[row] -= sums[own[row]]


@dataclass(frozen=True, eq=False, repr=False)
class TreeQ(QFunction):
    kind: ClassVar[str] = "trees"
    forest: Forest
    values: Array
    """`(outputs, trees, leaves)`, in standardised units."""
    centre: Floats
    spread: Floats

    def __call__(self, observations: Array) -> Array:
        return np.asarray(self.forest.totals(observations, self.values) * self.spread + self.centre)

    def saved(self) -> Saved:
        splits = {name: getattr(self.forest, name) for name in _SPLITS}
        leaves = {"values": self.values, "centre": self.centre, "spread": self.spread}
        return {"width": self.forest.width}, splits | leaves

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        forest = Forest(spec["width"], *(arrays[name] for name in _SPLITS))
        forest.check(arrays["values"])
        return cls(forest, arrays["values"], arrays["centre"], arrays["spread"])


class Trees(Staged):
    """For each output, `trees` trees of at most `leaves` leaves, each leaf on `least_rows` rows.

    Where observations repeat exactly, a leaf may hold a single state and action.
    """

    def __init__(
        self,
        trees: int = 40,
        *,
        leaves: int = 32,
        learning_rate: float = 0.3,
        least_rows: int = 5,
        stages: int | None = None,
        iterations: int | None = None,
    ) -> None:
        super().__init__(stages, iterations)
        self.trees = whole_number(trees, "trees", 1, _MOST_TREES)
        self.leaves = whole_number(leaves, "leaves", 2, MOST_LEAVES)
        self.learning_rate = as_number(learning_rate, "learning_rate")
        if not 0 < self.learning_rate <= 1:
            raise InputError(f"learning_rate must be above 0 and at most 1, not {learning_rate}.")
        self.least_rows = whole_number(least_rows, "least_rows", 1, 10**9)

    def __repr__(self) -> str:
        names = ("trees", "leaves", "learning_rate", "least_rows")
        return self.describe(**{name: getattr(self, name) for name in names})

    def fitter(self, inputs: Inputs) -> Fitter:
        if inputs.log.encoding.is_image:
            raise InputError(
                f"Trees need vectors, and an observation in the log is {inputs.log.encoding}. "
                f"Use regressor='cnn-ridge' or 'cnn'."
            )
        return _TreeFitter(self, inputs)


class _TreeFitter(Fitter):
    def __init__(self, settings: Trees, inputs: Inputs) -> None:
        with needing("learn"), short_spins():
            import lightgbm

        self.settings, self.inputs, self._booster = settings, inputs, lightgbm.Booster
        rows, self.actions = len(inputs.actions), len(inputs.log.action_labels)
        self.counts = np.ones(rows) if inputs.counts is None else inputs.counts
        self._sample = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_SPLIT_ROWS])
        pooled = inputs.counts is not None
        # With leaves to spare, the trees can give each state and action a value of its own.
        self._exact = pooled and 2 * rows <= settings.trees * settings.leaves
        self.passes = _EXACT_PASSES if self._exact else _POOLED_PASSES if pooled else 1
        self._options = {
            "objective": "regression",
            "num_leaves": settings.leaves,
            "learning_rate": settings.learning_rate,
            "min_data_in_leaf": 1 if pooled else settings.least_rows,
            "min_data_in_bin": 1,
            "use_missing": False,
            "deterministic": True,
            "force_col_wise": True,
            "num_threads": parts_for(len(self._sample)),
            "verbosity": -1,
        }
        observations = inputs.log.observe(inputs.observations[self._sample])
        self.width = observations.shape[1]
        self._data = lightgbm.Dataset(
            np.hstack([observations, action_columns(self.actions)[inputs.actions[self._sample]]]),
            label=np.zeros(len(self._sample)),
            weight=None if inputs.counts is None else inputs.counts[self._sample],
            params=self._options,
        ).construct()

    def grow(self, targets: Array) -> Forest:
        """Splits that suit these standardised targets."""
        if self._exact:
            # Noise makes the splits part rows whose targets are alike for now. Otherwise a distant
            # reward could not spread through them in this stage's backups.
            targets = targets + np.random.default_rng(0).standard_normal(targets.shape, np.float32)
        ensembles = []
        for column in targets[self._sample].T:
            booster = self._booster(self._options, self._data.set_label(column.copy()))
            for _ in range(self.settings.trees):
                if booster.update():
                    break
            ensembles.append(booster.dump_model()["tree_info"])
        return Forest.from_lightgbm(ensembles, self.width, self.actions)

    def begin(self, outputs: int, start: QFunction | None, seed: int) -> Fit:
        if isinstance(start, TreeQ):
            return _TreeFit(self, start, renewing=False)
        empty = Forest.from_lightgbm([[]] * outputs, self.width, self.actions)
        values, zeros = np.zeros((outputs, 0, MOST_LEAVES), np.float32), np.zeros(outputs)
        return _TreeFit(self, TreeQ(empty, values, zeros, zeros), renewing=True)


class _TreeFit(Fit):
    def __init__(self, fitter: _TreeFitter, start: TreeQ, renewing: bool) -> None:
        self._fitter, self._q, self._renewing, self._placed = fitter, start, renewing, False

    def renew(self) -> None:
        self._renewing = True

    def update(self, targets: Floats) -> None:
        scaled, centre, spread = standardised(targets)
        forest = self._fitter.grow(scaled) if self._renewing else self._q.forest
        if self._renewing or not self._placed:
            self._place_rows(forest)
        self._renewing, self._placed = False, True
        values, sums = np.zeros(self._shares.shape, np.float32), np.empty(MOST_LEAVES)
        for output, residuals in enumerate(np.array(scaled.T, order="C")):
            parts = self._leaves[output], self._fitter.counts, self._shares[output]
            for _ in range(self._fitter.passes):
                _boost(*parts, residuals, sums, values[output])
        self._q = TreeQ(forest, values, centre, spread)

    def _place_rows(self, forest: Forest) -> None:
        """Find each row's leaf in each tree, and what share of a residual each leaf takes."""
        inputs, counts = self._fitter.inputs, self._fitter.counts
        self._leaves = np.empty((*forest.columns.shape[:2], len(counts)), np.uint8)
        for chunk in chunks(inputs.log, len(counts)):
            observations = inputs.log.observe(inputs.observations[chunk])
            self._leaves[..., chunk] = forest.leaves(observations, inputs.actions[chunk])
        sizes = np.apply_along_axis(np.bincount, 2, self._leaves, counts, MOST_LEAVES)
        self._shares = self._fitter.settings.learning_rate / np.maximum(sizes, 1)

    def predict(self, observations: Integers) -> Array:
        return self._q(self._fitter.inputs.log.observe(observations))

    def frozen(self) -> QFunction:
        return self._q
