"""A policy's values, judged on held-out rows, with their sampling errors.

The estimate is doubly robust, after Kallus and Uehara's double reinforcement learning:

    mean of v(start) + Σ_i w_i·(target_i − Q(s_i, a_i)),

where Q comes from fitted Q evaluation and `w_i` is the policy's occupancy of row `i`'s cell and
action, shared among the held-out rows there. The occupancy is that of the chain which those rows
make between cells, so it is never negative and cannot diverge. If cells are states, the estimate
is the value in the held-out rows' own model, whatever Q is. The terms of the sum give its variance.
"""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.offline.bellman import Bellman
from surefoot.offline.clustering import group_sums
from surefoot.offline.features import chunks
from surefoot.offline.fitted_q import Decide, expected
from surefoot.offline.kernels import add_surprises
from surefoot.offline.occupancy import MOST_STEPS, occupancy
from surefoot.offline.regressor import Array, Fit
from surefoot.offline.sample import Sample

_RULE_OF_THREE, _SURPRISES = 3.0, 0.5
"""How many of the rows with the most weight might have paid the end of a declared range, or have
been as bad a surprise as any that their action gave."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """Each array has one entry for each aim, signed so that more is better."""

    values: Floats
    variance: Floats
    """From the sampling of transitions."""
    start_variance: Floats
    """From the sampling of start states."""
    skew: Floats
    """The sum of the cubes of the terms that lower the estimate."""
    unseen: Floats
    """An allowance for a bad outcome that some cell and action has not shown yet."""
    correction: Floats
    """What the held-out rows added to fitted Q evaluation."""
    blind: float
    """The discounted chance of coming to a cell and action that no held-out row covers."""
    rows: float
    """The effective number of rows behind the estimate."""
    diverged: bool
    endless: bool
    """At discount 1: whether a total keeps growing, since the episode may never end."""

    @classmethod
    def across(cls, folds: Sequence[Estimate]) -> Estimate:
        """For an even mixture of rules, each judged on rows of its own."""
        count = len(folds)

        def stacked(name: str) -> Array:
            return np.array([getattr(fold, name) for fold in folds])

        return cls(
            stacked("values").mean(axis=0),
            stacked("variance").mean(axis=0) / count,
            stacked("start_variance").mean(axis=0),
            stacked("skew").mean(axis=0) / count**2,
            stacked("unseen").max(axis=0) / count,
            stacked("correction").mean(axis=0),
            float(stacked("blind").mean()),
            float(stacked("rows").sum()),
            bool(stacked("diverged").any()),
            bool(stacked("endless").any()),
        )

    def or_worse(self, fitted: Estimate) -> Estimate:
        """This held-out estimate, made no better than the rule's own training rows show it."""
        return dataclasses.replace(
            self,
            values=np.minimum(self.values, (self.values + fitted.values) / 2),
            variance=np.maximum(self.variance, fitted.variance),
            skew=np.maximum(self.skew, fitted.skew),
            unseen=np.maximum(self.unseen, fitted.unseen),
        )

    def margin(self, z: float, discrete: bool) -> Floats:
        """Wilson's score bound, which stays wide for an event that was seldom seen.

        Where cells are not states the correction is itself inexact, so half of it is doubted.
        """
        half = z * z / 2 * self.skew / self.variance.clip(1e-300)
        spread = z * z * (self.variance + self.start_variance) + half**2 + self.unseen**2
        sampling = half + np.sqrt(spread)
        return np.asarray(sampling if discrete else sampling + np.abs(self.correction) / 2)

    def to_json(self) -> dict[str, object]:
        return {name: np.asarray(x).tolist() for name, x in dataclasses.asdict(self).items()}

    @classmethod
    def from_json(cls, saved: dict[str, object]) -> Estimate:
        return cls(*(np.array(x) if isinstance(x, list) else x for x in saved.values()))  # type: ignore[arg-type]


def _read(fit: Fit, sample: Sample, decide: Decide) -> tuple[Array, Floats, Floats]:
    """In one pass: each place's law and covered actions' part of the value, each fitted row's Q."""
    covered, rows, order = sample.tally > 0, sample.fitted, sample.by_place
    laws, values = [], np.empty((len(sample.places), rows.amounts.shape[1]))
    taken, here = np.empty(rows.amounts.shape), rows.here[order]
    for chunk in chunks(sample.log, len(values)):
        laws.append(law := decide(sample, chunk))
        q = fit.predict(sample.places[chunk])
        own = order[slice(*here.searchsorted(np.array([chunk.start, chunk.stop], here.dtype)))]
        taken[own] = q[rows.here[own] - chunk.start, rows.pair[own] % q.shape[1]]
        values[chunk] = expected(q, law * covered.take(sample.cells[chunk], axis=0))
    return np.concatenate(laws), values, taken


def estimate(
    sample: Sample, blocks: Array, bellman: Bellman, fit: Fit, decide: Decide, horizon: float
) -> Estimate:
    """`fit` is the Q of the policy that `decide` gives. `horizon` ends undiscounted totals."""
    law, values, taken = _read(fit, sample, decide)
    sizes, seen = sample.tally.ravel().clip(1), sample.tally.ravel() > 0
    blind = (law * (sample.tally == 0)[sample.cells]).sum(axis=1, dtype=np.float32)
    known = blind == 0
    diverged = _has_strayed(values if known.all() else values[known], bellman)
    values, taken = bellman.clipped(values), bellman.clipped(taken)
    # What no row covers pays the worst amount for ever. A total has no such bound.
    worst, jumps = bellman.low, np.full(values.shape[1], -1)
    if bellman.estimated.any() or bellman.discount == 1:
        after, outcome, jumps = bellman.worst(sample, values, known)
        worst = worst if bellman.discount < 1 else np.fmin(outcome, bellman.least + after)
    values[~known] += blind[~known, None] * worst

    starts, by_cell = values[sample.starts], sample.by_cell
    mean_q = group_sums(sample.fitted.pair, taken, len(sizes)) if by_cell else sample.means(taken)
    targets = bellman.targets(sample, sample.rows, values, known)
    if not by_cell:
        # Q differs among a pair's rows, and what it foresaw is no surprise.
        targets -= taken
    del values, taken  # each may be as large as the log's signals
    centres = sample.means(targets)
    visits, left = occupancy(sample, bellman, law, jumps, horizon)
    corrections, endless = np.einsum("pk,pk->k", visits, centres - mean_q * by_cell), False
    if bellman.discount == 1:
        corrections -= np.einsum("pk,pk->k", left, mean_q)
        growth = MOST_STEPS * np.einsum("pk,pk->k", left, np.abs(sample.amounts))
        endless = math.isinf(horizon) and bool((growth > 0.01 * bellman.units).any())
    weights = visits * (seen / sizes)[:, None]
    variances, skews, nastiest = _spread(sample, blocks, targets, centres, weights)
    possible = _RULE_OF_THREE * (sample.amounts - bellman.least) * bellman.ranged
    feared = np.maximum(np.tile(-_SURPRISES * nastiest, (len(sample.tally), 1)), possible)
    own = visits[:, 0] * seen
    corrected = starts.mean(axis=0) + corrections
    corrected[np.abs(corrected) < 1e-13 * bellman.units] = 0.0
    return Estimate(
        bellman.clipped(corrected) if bellman.discount < 1 else corrected,
        variances,
        starts.var(axis=0) / max(len(starts) - 1, 1),
        skews,
        (weights * feared).max(axis=0),
        corrections,
        float(visits[~seen].sum(axis=0).max()),
        float(own.sum() ** 2 / (own**2 / sizes).sum()) if own.any() else 0.0,
        diverged,
        endless,
    )


def _spread(
    sample: Sample, blocks: Array, residuals: Floats, centres: Floats, weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """The variance and skew of the residuals' weighted sum, and each action's worst surprise."""
    sizes, aims = sample.tally.reshape(-1, 1).clip(1), residuals.shape[1]
    unbiased = weights * np.sqrt(sizes / (sizes - 1).clip(1))
    nastiest, clustered = np.zeros((sample.tally.shape[1], aims)), np.zeros((blocks[-1] + 1, aims))
    squares, cubes = np.zeros((2, aims))
    sums, weighed = (nastiest, clustered, squares, cubes), weights.sum(axis=1) > 0
    add_surprises(residuals, sample.rows.pair, blocks, centres, unbiased, weighed, sums)
    return np.maximum(squares, np.einsum("bk,bk->k", clustered, clustered)), cubes, nastiest


def _has_strayed(values: Floats, bellman: Bellman) -> bool:
    """Whether a fit has left the values that are possible, by far and in many places."""
    room = 0.25 * np.maximum(bellman.high - bellman.low, bellman.units)
    inside: Flags = (values >= bellman.low - room) & (values <= bellman.high + room)
    return not inside.all() and bool(not np.isfinite(values).all() or inside.mean(0).min() < 0.95)
