"""Fitted Q iteration (Ernst, Geurts and Wehenkel) and evaluation (Le, Voloshin and Yue).

Both repeat one step: regress the Bellman targets of every aim, then value each place by the action
taken there. Iteration takes the supported action with the best weighted sum, which is operator (8)
of Zhang et al.; evaluation takes the given policy's.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import Flags, Floats, Integers
from surefoot.offline.bellman import Bellman
from surefoot.offline.features import chunks
from surefoot.offline.kernels import average
from surefoot.offline.regressor import Array, Fit, Fitter, QFunction, Regressor
from surefoot.offline.rule import greedy
from surefoot.offline.sample import Sample

_MEMORY = 6

Decide = Callable[[Sample, slice], Array]
"""A policy: its actions' probabilities at some of a sample's places. Flags stand for 0 and 1."""


def expected(q: Array, law: Array) -> Floats:
    """Each place's value, where `law` gives its actions' probabilities."""
    values = np.zeros(q.shape[::2])
    average(np.ascontiguousarray(q, np.float64), law, values)
    return values


def _taken(q: Array, choices: Integers) -> Floats:
    rows = np.arange(len(q)) * q.shape[1] + choices
    return np.asarray(q.reshape(-1, q.shape[2]).take(rows, axis=0), np.float64)


def _mean_square(values: Floats, weights: Floats | None) -> Floats:
    """Of each aim, or of their weighted sum: only that settles where actions tie."""
    own = values if weights is None else values @ weights
    return np.asarray(np.einsum("i...,i...->...", own, own) / len(own))


@dataclass(frozen=True, eq=False)
class FittedQ:
    """A regressor bound to a sample."""

    sample: Sample
    regressor: Regressor
    fitter: Fitter
    known: Flags
    """The places whose values rest on data."""

    def iterate(
        self,
        bellman: Bellman,
        weights: Floats,
        allowed: Flags,
        start: QFunction | None,
        seed: int,
        stop: Callable[[], bool] = lambda: False,
    ) -> Fit:
        """Q of the best rule for the weighted aims. `allowed` is by support class and action."""

        def value(q: Array, chunk: slice) -> Array:
            return _taken(q, greedy(q, weights, allowed, self.sample.support_classes[chunk]))

        return self._solve(bellman, value, weights, start, seed, stop)

    def evaluate(self, bellman: Bellman, law: Array, start: QFunction | None, seed: int) -> Fit:
        """Q of the policy that takes each action with the probability `law` at each place."""
        return self._solve(bellman, lambda q, chunk: expected(q, law[chunk]), None, start, seed)

    def _solve(
        self,
        bellman: Bellman,
        value: Callable[[Array, slice], Array],
        weights: Floats | None,
        start: QFunction | None,
        seed: int,
        stop: Callable[[], bool] = lambda: False,
    ) -> Fit:
        sample, regressor, warm = self.sample, self.regressor, start is not None
        fit = self.fitter.begin(len(bellman.units), start, seed)

        def read() -> Floats:
            parts = chunks(sample.log, len(sample.places))
            found = [value(fit.predict(sample.places[chunk]), chunk) for chunk in parts]
            return bellman.clipped(np.concatenate(found))

        stages, backups = regressor.stages(warm), regressor.backups(bellman.carry, warm)
        if regressor.tolerance and weights is None and warm:
            # The start is the rule's own Q, and the estimate corrects what is left.
            stages, backups = 1, backups // 4 + 1
        values = np.zeros((len(sample.places), len(bellman.units)))
        for stage in range(stages):
            before, values = values, read() if warm or stage else values
            if (
                stage > 1
                and regressor.ends_early
                and self._stalled(fit, bellman, before, values, weights)
            ):
                break
            if stage:
                fit.renew()
            self._settle(fit, bellman, values, read, weights, backups, stop)
            if stop():
                break
        return fit

    def _stalled(
        self, fit: Fit, bellman: Bellman, before: Floats, values: Floats, weights: Floats | None
    ) -> bool:
        """Whether a stage moved the values by less than the tolerance, and than a row's noise.

        A constant added to the amounts would pass the first test alone, and loud noise the second.
        """
        sample, change = self.sample, _mean_square(values - before, weights)
        if (change > self.regressor.tolerance**2 * _mean_square(values, weights)).any():
            return False
        rows, residuals = sample.inputs, bellman.targets(sample, sample.fitted, values, self.known)
        for chunk in chunks(sample.log, len(residuals)):
            residuals[chunk] -= _taken(fit.predict(rows.observations[chunk]), rows.actions[chunk])
        return bool((change <= _mean_square(residuals, weights)).all())

    def _settle(
        self,
        fit: Fit,
        bellman: Bellman,
        values: Floats,
        read: Callable[[], Floats],
        weights: Floats | None,
        backups: int,
        stop: Callable[[], bool],
    ) -> None:
        tolerance = self.regressor.tolerance * (1 - bellman.discount)
        mixing = _Anderson(bellman.units, len(values) if tolerance else 0)
        least = (1e-6 * (bellman.units if weights is None else bellman.units @ weights)) ** 2
        least /= len(values)
        sample, carry = self.sample, bellman.carry
        for remaining in reversed(range(backups)):
            fit.update(bellman.targets(sample, sample.fitted, values, self.known))
            if not remaining or stop():
                return
            fresh = read()
            if tolerance:
                step = fresh - values
                change, size = _mean_square(step, weights), _mean_square(fresh, weights)
                if (change <= tolerance**2 * (size + least)).all():
                    return
                if sample.endless:
                    # MacQueen's shift removes the constant error, which fades slowest of all.
                    fresh += np.full(len(step), carry / (1 - carry) / len(step)) @ step
                fresh = bellman.clipped(mixing.step(values, fresh))
            values = fresh


class _Anderson:
    """Anderson's extrapolation of a fixed-point iteration. It forgets its past when it misleads."""

    def __init__(self, units: Floats, places: int) -> None:
        self._scale = np.tile(1 / units, places)
        self._images, self._residuals = np.zeros((2, _MEMORY, len(self._scale)))
        self._gram, self._steps, self._last = np.zeros((_MEMORY, _MEMORY)), 0, np.inf

    def step(self, point: Floats, image: Floats) -> Floats:
        residual = (image - point).ravel() * self._scale
        size = float(residual @ residual)
        if size > 1.5 * self._last:
            self._steps = 0
        slot, self._steps, self._last = self._steps % _MEMORY, self._steps + 1, size
        kept = min(self._steps, _MEMORY)
        self._images[slot], self._residuals[slot] = image.ravel(), residual
        self._gram[slot, :kept] = self._gram[:kept, slot] = self._residuals[:kept] @ residual
        if kept == 1 or not size:
            return image
        gram = self._gram[:kept, :kept] / self._gram[:kept, :kept].trace()
        shares = np.linalg.solve(gram + 1e-10 * np.eye(kept), np.ones(kept))
        return np.asarray(shares / shares.sum() @ self._images[:kept]).reshape(image.shape)


def greedy_in(fit: Fit, weights: Floats, allowed: Flags) -> Decide:
    """The rule that takes the allowed action with the best weighted Q."""
    certain = np.eye(allowed.shape[1], dtype=bool)

    def decide(sample: Sample, chunk: slice) -> Array:
        q = fit.predict(sample.places[chunk])
        return certain.take(greedy(q, weights, allowed, sample.support_classes[chunk]), axis=0)

    return decide


def law_at(sample: Sample, decide: Decide) -> Array:
    """A policy's probabilities at all of a sample's places."""
    return np.concatenate([decide(sample, part) for part in chunks(sample.log, len(sample.places))])
