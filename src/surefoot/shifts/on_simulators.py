"""Stress tests in a simulator.

Every rule meets the same seeds in every world. A mixture's score on a seed is the weighted sum of
its components' scores on it, so a rule is played once however many policies use it. The bounds are
the examiner's, which hold at any stopping time: so levels that are unclear get more episodes.
"""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from surefoot.core.policy import Policy
from surefoot.core.problem import Problem
from surefoot.core.ranges import merge_ranges
from surefoot.errors import InputError
from surefoot.shifts.cells import Cell, Player, repeated, scores_of
from surefoot.shifts.components import distinct_rules
from surefoot.shifts.ranges import curve_of
from surefoot.shifts.results import Curve, Estimate, Point, Standing, StressResult
from surefoot.shifts.shift import Shift
from surefoot.shifts.sweep import Runner
from surefoot.shifts.worlds import UNSHIFTED, Axis, World, Worlds, no_effect
from surefoot.simulation.declarations import RANDOM_SIGNALS
from surefoot.simulation.episodes import MOST_STEPS as MOST_HORIZON
from surefoot.simulation.examiner import Examiner, episode_seeds
from surefoot.simulation.notes import MissingAssumptions
from surefoot.simulation.scores import RISK, Scores, bounds
from surefoot.simulation.simulator import as_simulators
from surefoot.uncertainty.base import Nominal, Scenarios

BLOCK, MOST_EPISODES, MOST_STEPS = 128, 2048, 500_000
"""A level begins with one block of episodes. Unasked, it gets no more than these."""
MOST_CELLS = 500_000

_GROWTH, _FRESH = 4, 3
_NOISE_WRAPPERS = ("the wrapper ActionNoise", "the wrapper ObservationNoise")
Spot = tuple[str, World, int]
"""A policy, a world, and the number of levels that share the risk with it."""


def stress_simulator(
    policies: Mapping[str, Policy],
    source: Any,
    problem: Problem,
    shifts: list[Shift],
    runner: Runner,
    episodes: int | None,
    horizon: int | None,
    seed: int,
) -> StressResult:
    notes = []
    if not isinstance(problem.uncertainty, Nominal | Scenarios):
        notes.append(f"The shifts take the place of the uncertainty {problem.uncertainty}.")
        problem = problem.under("none")
    if horizon is not None and problem.discount == 1:
        raise InputError("horizon: at discount 1 a total needs the whole episode.")
    if horizon is not None and horizon > MOST_HORIZON:
        raise InputError(f"horizon is {horizon:,}; the most is {MOST_HORIZON:,}.")
    rules, weights = distinct_rules(policies)
    size = len(rules) * sum(len(x.levels) for x in shifts) * -(-(episodes or 1) // BLOCK)
    if size > MOST_CELLS:
        raise InputError(f"This sweep has {size:,} cells, and the most is {MOST_CELLS:,}.")
    with Examiner(source, problem) as examiner:
        horizon = horizon or examiner.horizon
    worlds = Worlds(as_simulators(source), shifts, [name for name, _ in problem.aims], rules)
    player = Player(worlds.bases, [axis.changes for axis in worlds.axes], rules, problem, horizon)
    with runner.opened(player, partial(player.keys, worlds.probes)) as run:
        sample = _Sample(player, worlds, weights, run, seed)
        for axis in worlds.axes:
            if not axis.seen and not sample.differs_along(axis, episodes or BLOCK):
                raise no_effect(axis)
        spots = [(name, UNSHIFTED, 1) for name in policies]
        for axis in worlds.axes:
            spots += [
                (name, x, len(axis.worlds)) for x in axis.worlds.values() for name in policies
            ]
        points = sample.settled(list(dict.fromkeys(spots)), episodes)

    def curve(name: str, axis: Axis) -> Curve:
        own = (points[name, world, len(axis.worlds)] for world in axis.worlds.values())
        placed = [dataclasses.replace(x, level=at) for x, at in zip(own, axis.worlds, strict=True)]
        return curve_of(name, axis.shift.name, axis.unshifted, placed, problem.constraints)

    if sample.missing.seed_dependence is None and not all(x.repeats for x in worlds.probes):
        notes.append(
            "The environment does not repeat an episode from its seed, so levels do not share "
            "their random numbers and another run will differ."
        )
    return StressResult(
        objective=problem.objective,
        maximize=problem.sign > 0,
        constraints=problem.constraints,
        discount=problem.discount,
        curves=tuple(curve(name, axis) for axis in worlds.axes for name in policies),
        unshifted={name: points[name, UNSHIFTED, 1] for name in policies},
        confidence=1 - RISK if sample.sampled else None,
        approximate=bool(sample.observed_ranges or sample.missing.seed_dependence),
        seed=seed,
        notes=notes + sample.missing.write_notes(sample.observed_ranges),
    )


class _Sample:
    """The cells that have been played, and what they show."""

    def __init__(
        self,
        player: Player,
        worlds: Worlds,
        weights: Mapping[str, Mapping[int, float]],
        run: Callable[[Sequence[Cell]], list[Any]],
        seed: int,
    ) -> None:
        self._problem, self._weights, self._run = player.problem, weights, run
        self._fixed, self._plain = worlds.fixed, [rule.deterministic for rule in player.rules]
        self._first = episode_seeds(seed, _FRESH, 0, 1)[0]
        self._played: dict[Cell, Scores] = {}
        self.sampled = False
        self.observed_ranges: dict[str, tuple[float, float]] = {}
        """The extremes of the amounts of each limited signal whose bound is approximate."""
        self.missing = MissingAssumptions()

    def _exact(self, world: World, rule: int) -> bool:
        return world in self._fixed and self._plain[rule]

    def _cells(self, world: World, rule: int, count: int) -> list[Cell]:
        seeds = range(self._first, self._first + (1 if self._exact(world, rule) else count))
        return [Cell(world, rule, seeds[at : at + BLOCK]) for at in range(0, len(seeds), BLOCK)]

    def _play(self, pairs: Iterable[tuple[World, int]], count: int) -> None:
        pairs, has_random_signals = dict.fromkeys(pairs), False
        cells = (cell for pair in pairs for cell in self._cells(*pair, count))
        new = [cell for cell in cells if cell not in self._played]
        for cell, result in zip(new, self._run(new), strict=True):
            self._played[cell], missing = scores_of(result), MissingAssumptions(**result["missing"])
            if not self._plain[cell.rule] or missing.determinism in _NOISE_WRAPPERS:
                missing.determinism = None
            has_random_signals |= missing.determinism == RANDOM_SIGNALS
            self.missing.merge_from(missing)
        if has_random_signals:
            self._fixed = set()
            self._play(pairs, count)

    def _scores(self, world: World, rule: int, count: int) -> Scores:
        parts = [self._played[cell] for cell in self._cells(world, rule, count)]
        whole = parts[0] if len(parts) == 1 else Scores.pooled(parts)
        return whole if whole.episodes == count else repeated(whole, count)

    def differs_along(self, axis: Axis, count: int) -> bool:
        """A rare effect can escape the trial runs, and still show in the sweep's own episodes."""
        ends = [axis.worlds[min(axis.worlds)], axis.worlds[max(axis.worlds)]]
        pairs = [(world, rule) for world in ends for rule in range(len(self._plain))]
        self._play([*pairs, *((UNSHIFTED, rule) for _, rule in pairs)], count)
        return not all(
            np.array_equal(
                self._scores(world, rule, count).estimate,
                self._scores(UNSHIFTED, rule, count).estimate,
            )
            for world, rule in pairs
        )

    def settled(self, spots: list[Spot], episodes: int | None) -> dict[Spot, Point]:
        points, count = {}, episodes or BLOCK
        while spots:
            self._play(((x, rule) for name, x, _ in spots for rule in self._weights[name]), count)
            doubtful = []
            for spot in spots:
                points[spot], may_settle = self._point(*spot, count)
                doubtful += [spot] * may_settle
            count *= _GROWTH
            spots = doubtful if episodes is None and count <= MOST_EPISODES else []
        if self.missing.seed_dependence is None:
            return points
        # The levels share one environment, so dependence at one invalidates the bounds at all.
        return {spot: _withdraw_holds(point) for spot, point in points.items()}

    def _point(self, name: str, world: World, levels: int, count: int) -> tuple[Point, bool]:
        """The point, and whether more episodes are worth playing for it."""
        problem, weights = self._problem, self._weights[name]
        exact = all(self._exact(world, rule) for rule in weights)
        parts = [self._scores(world, rule, 1 if exact else count) for rule in weights]
        whole = Scores.mixed(parts, np.array([*weights.values()]))
        # A standing can be wrong in only one direction, so each side has the level's whole share.
        found = bounds(whole, exact, RISK / max(levels, 2))
        self.sampled |= not exact
        signs = np.array([sign for _, sign in problem.aims])
        floors = signs[1:] * [c.limit for c in problem.constraints]
        is_broken = found.broken(floors)
        standings: list[Standing] = [
            "holds" if holds else "broken" if broken else "unclear"
            for holds, broken in zip(found.holds(floors), is_broken, strict=True)
        ]
        if found.approximate[1:].any():
            observed = whole.get_observed_ranges(
                problem.aims, np.append(False, found.approximate[1:])
            )
            self.observed_ranges = merge_ranges([self.observed_ranges, observed])
        ends = np.sort(signs * [found.low, found.high] + 0.0, axis=0).tolist()
        values = tuple(map(Estimate, (signs * found.estimate + 0.0).tolist(), *ends, strict=True))
        # More episodes cannot settle a limit that an approximate bound already meets.
        unclear = ~found.meets(found.low, floors) & ~is_broken & ~found.guessed[1:]
        affordable = _GROWTH * whole.steps / len(parts) <= MOST_STEPS
        point = Point(None, values, tuple(standings), whole.episodes)
        return point, not exact and affordable and bool(unclear.any())


def _withdraw_holds(point: Point) -> Point:
    standings = tuple("unclear" if x == "holds" else x for x in point.standings)
    return dataclasses.replace(point, standings=standings)
