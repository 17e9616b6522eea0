"""A log and a problem made ready for fitting: the cells, the backup, the folds and the support."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from statistics import NormalDist
from typing import Any

import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.core.contamination import Backup, backups, contamination_radius
from surefoot.core.options import whole_number
from surefoot.core.problem import Problem, as_number
from surefoot.core.ranges import check_range_keys
from surefoot.errors import InputError
from surefoot.offline.bellman import Bellman, usual_reading
from surefoot.offline.cell_means import CellMeans
from surefoot.offline.cells import ExactCells, find_cells
from surefoot.offline.estimation import Estimate, estimate
from surefoot.offline.fitted_q import Decide, FittedQ, law_at
from surefoot.offline.log import Log
from surefoot.offline.regressor import Array, QFunction, Regressor
from surefoot.offline.sample import Sample, blocks_of, first_part
from surefoot.offline.support import Support, find_support

CONFIDENCE = 0.995
MOST_PAIRS = 5_000_000


def checked_log(log: object, problem: object) -> Log:
    """Refuse a job that no fitting could help, before any is done."""
    if not isinstance(log, Log):
        raise InputError(
            f"Expected a Log, not {type(log).__name__}. Make one with read_log or Log.from_arrays. "
            "For a Model use solve, and for a simulator use train."
        )
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem, not {type(problem).__name__}.")
    contamination_radius(problem, "a log")
    for name, _ in problem.aims:
        log = _spelled(log, name)
        if np.abs(log.signal(name)).max() > 1e30:
            raise InputError(f"{log.source}: {name!r} has amounts past 1e30. Use larger units.")
    log = _apply_problem_ranges(log, problem)
    if len(log) < 2:
        raise InputError(f"{log.source} has one row, which leaves none to judge by.")
    if not len(log.start_rows):
        raise InputError(f"{log.source}: no episode is marked as beginning at a start state.")
    return log


def _apply_problem_ranges(log: Log, problem: Problem) -> Log:
    """Check the problem's ranges, and give the log those whose key spells an aim differently."""
    checked = reduce(_spelled, problem.ranges, log)
    check_range_keys(problem.ranges, checked.signals, "ranges")
    checked.declaring(ranges=problem.ranges)
    respelled = {
        name: ends
        for name, _ in problem.aims
        for key, ends in problem.ranges.items()
        if name not in problem.ranges and checked.signals[key] is checked.signals[name]
        if name.strip().casefold() == key.strip().casefold()
    }
    return log.declaring(ranges=respelled)


def _spelled(log: Log, name: str) -> Log:
    """The log, with a signal under this name too if only the letter case differs."""
    alike = [own for own in log.signals if own.casefold() == name.strip().casefold()]
    if name in log.signals or len(alike) != 1:
        return log
    tables: dict[str, Any] = {
        "signals": log.signals,
        "readings": log.readings,
        "ranges": log.ranges,
    }
    found = {key: {**x, name: x[alike[0]]} for key, x in tables.items() if alike[0] in x}
    return dataclasses.replace(log, **found)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Fold:
    """Rows to fit on, and other rows to judge by."""

    learner: FittedQ
    evaluator: FittedQ
    """Cell means evaluate on the held-out rows themselves, and other regressors on the learner's,
    so that an overfitted regressor cannot hide its residuals."""
    held: Sample
    blocks: Array
    allowed: Flags


class Setting:
    def __init__(
        self,
        log: Log,
        problem: Problem,
        regressor: Regressor,
        *,
        confidence: float = CONFIDENCE,
        horizon: int | None = None,
        declared: list[Backup] | None = None,
    ) -> None:
        """`declared` has what a simulator says about the signals."""
        self.log, self.problem, self.regressor = log, problem, regressor
        self.confidence = as_number(confidence, "confidence")
        if not 0.5 <= self.confidence < 1:
            raise InputError(f"confidence must be 0.5 or more and below 1, not {confidence:g}.")
        self.z = NormalDist().inv_cdf(1 - (1 - self.confidence) / max(len(problem.constraints), 1))
        self.floors = np.array([c.sign * c.limit for c in problem.constraints])
        self.cells = find_cells(log, regressor.embedding())
        if self.cells.count * len(log.action_labels) > MOST_PAIRS:
            raise InputError(
                f"{log.source}: {self.cells.count - 1:,} states with {len(log.action_labels):,} "
                f"actions make more than {MOST_PAIRS:,} pairs, which is the most."
            )
        self.tabular = isinstance(regressor, CellMeans)
        self.by_cell = self.tabular or (
            regressor.pools and isinstance(self.cells.locate, ExactCells)
        )
        """Whether all observations in a cell are alike to the regressor."""
        self._most = len(log) if self.by_cell else regressor.most_rows(log)
        self.notes = list(log.notes)
        self.horizon = self._horizon(horizon, declared[0].longest if declared else math.inf)
        self.backups = declared or backups(problem, log.ranges, self._readings(), self.horizon)
        self.bellman = Bellman.of(log, self.cells, self.backups, self._planning_discount())

    def _readings(self) -> dict[str, str]:
        contaminated = contamination_radius(self.problem, "a log") > 0
        names = [name for name, _ in self.problem.aims if contaminated]
        return {
            n: self.log.readings.get(n) or usual_reading(self.log, self.cells, n) for n in names
        }

    def _horizon(self, given: int | None, time_limit: float) -> float:
        """Where undiscounted totals stop. A time-out in the log is otherwise never an end."""
        if self.problem.discount < 1:
            if given is not None:
                raise InputError("horizon is for episode totals, where the discount is 1.")
            return math.inf
        if given is not None:
            return whole_number(given, "horizon", 1)
        if math.isfinite(time_limit) or self.log.terminated.any():
            return time_limit
        self.notes.append(
            f"No logged episode ends by itself, so totals run for {self._longest:,} steps, as the "
            "longest one does. The option horizon sets another length."
        )
        return self._longest

    @cached_property
    def _longest(self) -> int:
        return int(np.diff(self.log.episode_start).max())

    def _planning_discount(self) -> float:
        """Backups need a discount below 1. Estimates are corrected to the problem's own."""
        if self.problem.discount < 1:
            return self.problem.discount
        steps = max(1000, 10 * self._longest) if self.tabular else 200
        return 1 - 1 / max(min(steps, self.horizon), 2)

    def _find_support(self, share: float | None) -> Support:
        """`share` is None when a given policy is evaluated, which no action mask restricts."""
        return (Support.from_cells if share is None else find_support)(self.log, self.cells)

    def _sample(self, rows: Flags, support: Support) -> Sample:
        return Sample.of(self.log, rows, self.cells, self.problem.aims, self.by_cell, support)

    def _fitted(self, sample: Sample, covered: Flags) -> FittedQ:
        known = covered[sample.cells].max(axis=1)
        return FittedQ(sample, self.regressor, self.regressor.bind(sample.inputs), known)

    def whole(self, seed: int, share: float | None = None) -> Fold:
        """Fit and judge on the same rows: all of them, if the regressor takes so many."""
        log, blocks = self.log, blocks_of(self.log)
        if self._most < len(log):
            return self.folds(seed, share)[0]
        sample = self._sample(np.ones(len(log), bool), self._find_support(share))
        fitted = self._fitted(sample, sample.tally > 0)
        allowed = sample.support.compute_mask(sample.tally, sample.tally > 0, share)
        return Fold(fitted, fitted, sample, blocks, allowed)

    def folds(self, seed: int, share: float | None = None) -> list[Fold]:
        """Two halves. Where fitting is cheap each judges the other, which halves the variance."""
        log, blocks, most = self.log, blocks_of(self.log), self._most
        crossed = self.regressor.tolerance > 0 and self.cells.discrete and most >= len(log)
        first = first_part(blocks, len(log) / 2 if len(log) <= 1.25 * most else most, seed)
        if len(log) > 1.25 * most:
            self.notes.append(
                f"The regressor was fitted to {first.sum():,} rows, which is as many as it keeps "
                "in memory. All the others were held out."
            )
        masks, support = (first, ~first), self._find_support(share)
        samples = [self._sample(rows, support) for rows in masks]
        covered = (samples[0].tally > 0) & (samples[1].tally > 0)
        allowed = support.compute_mask(samples[0].tally + samples[1].tally, covered, share)
        both = crossed or self.tabular
        fitted = [self._fitted(sample, covered) for sample in samples[: 1 + both]]
        return [
            Fold(
                own,
                fitted[held] if self.tabular else own,
                samples[held],
                blocks[masks[held]],
                allowed,
            )
            for own, held in zip(fitted, (1, 0), strict=False)
        ]

    def judge(
        self,
        fold: Fold,
        decide: Decide,
        start: QFunction | None,
        seed: int,
        nominal: bool = False,
        law: Array | None = None,
    ) -> Estimate:
        """A rule's values, or with `nominal` those if nothing is contaminated.

        `law` is what `decide` gives at the evaluator's places, if that is known already.
        """
        bellman = dataclasses.replace(self.bellman, radius=0.0) if nominal else self.bellman
        law = law_at(fold.evaluator.sample, decide) if law is None else law
        fit = fold.evaluator.evaluate(bellman, law, start, seed)
        exact = dataclasses.replace(bellman, discount=self.problem.discount)
        return estimate(fold.held, fold.blocks, exact, fit, decide, self.horizon)

    def margin(self, found: Estimate) -> Floats:
        return found.margin(self.z, self.cells.discrete)

    def judging_episodes(self, folds: Sequence[Fold]) -> int:
        """About how many episodes the held-out rows amount to."""
        rows = sum(len(fold.blocks) for fold in folds)
        return max(round(self.log.episodes * rows / len(self.log)), 1)
