"""Judging policies in a simulator, on episodes that took no part in making them."""

import math
import time
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any, Self

import numpy as np

from surefoot.core.contamination import Backup, backups, contamination_radius
from surefoot.core.policy import Policy, Rule
from surefoot.core.problem import Problem
from surefoot.core.ranges import Ranges, check_range_keys, merge_ranges
from surefoot.core.results import Result
from surefoot.errors import InputError, unknown
from surefoot.simulation.declarations import RANGES
from surefoot.simulation.episodes import Episodes, run_episodes
from surefoot.simulation.fleet import Copies, Fleet
from surefoot.simulation.notes import MissingAssumptions
from surefoot.simulation.replay import ReplayFleet
from surefoot.simulation.scores import Scores, bounds, score
from surefoot.simulation.signal_functions import check_signal_functions
from surefoot.simulation.simulator import as_simulators
from surefoot.simulation.verdict import sampled_result
from surefoot.uncertainty.base import Scenarios

STEPS = 1_000_000
"""The default for the most steps that one verdict may take."""
MOST_EPISODES = 32_768

_COPIES = 32
_NEGLIGIBLE = 1e-4
"""An episode is cut where the discount has fallen to this. The bounds cover the rest."""
_FIRST_EPISODES, _LEAST_STEPS, _PLENTY = 128, 30_000, 4096
_TRIAL, _FRESH = 2, 3


def episode_seeds(seed: int, purpose: int, first: int, count: int) -> range:
    """Seeds for episodes. Each purpose, from 0 to 3, has a part of the 31-bit numbers to itself."""
    base = (purpose << 29) + int(np.random.SeedSequence(seed).generate_state(1)[0] >> 4) + first
    return range(base, base + count)


def build_backups(problem: Problem, fleet: Fleet, log_ranges: Ranges) -> list[Backup]:
    """One for each aim, from the ranges of every source."""
    declarations = fleet.declarations
    # The log may come from inside the wrapper that dropped a range.
    valid_log_ranges = {
        signal: ends
        for signal, ends in log_ranges.items()
        if signal in declarations.ranges or (RANGES, signal) not in declarations.dropped_by
    }
    ranges = merge_ranges([declarations.ranges, valid_log_ranges])
    if signals := fleet.signal_names:
        check_range_keys(problem.ranges, signals | dict.fromkeys(log_ranges), "ranges")
        # Any other unknown key may name a signal that only some steps report.
        unbounded = [x for x, _ in problem.aims[1:] if x not in ranges | dict(problem.ranges)]
        for key in declarations.ranges:
            if key not in signals and get_close_matches(str(key).lower(), unbounded):
                raise unknown("signal", key, signals, f"signal_ranges of env {fleet.simulator}")
    return backups(problem, ranges, declarations.readings, declarations.time_limit)


class Examiner:
    """A problem in a simulator, or in each of its scenarios.

    `steps` is about the most that one verdict may take. `stop` says when to hurry: sampling then
    ends with what it has, which leaves the bounds valid. `log_ranges` are those of a log of the
    same system.
    """

    def __init__(
        self,
        env: Any,
        problem: Problem,
        steps: int = STEPS,
        stop: Callable[[], bool] = lambda: False,
        log_ranges: Ranges | None = None,
    ) -> None:
        contamination_radius(problem, "a simulator", scenarios=True)
        simulators = as_simulators(env)
        several = isinstance(problem.uncertainty, Scenarios)
        if several and "" in simulators:
            raise InputError("uncertainty: scenarios needs a list or mapping of environments.")
        if len(simulators) > 1 and not several:
            raise InputError(
                f"env: {len(simulators)} environments are given, so set the uncertainty to "
                "scenarios."
            )
        self.problem, self.steps, self.stop = problem, steps, stop
        self._log_ranges = log_ranges or {}
        signals = [signal for signal, _ in problem.aims]
        self.fleets = [ReplayFleet(each, signals, _COPIES) for each in simulators.values()]
        self.copies: Sequence[Copies] = self.fleets
        """What runs the episodes. A caller may spread the fleets over processes."""
        self.floors = np.array([c.sign * c.limit for c in problem.constraints])
        self.horizon: int | None = None
        if problem.discount < 1:
            self.horizon = math.ceil(math.log(_NEGLIGIBLE, max(problem.discount, _NEGLIGIBLE)))
        self._repeats: bool | None = None
        self._trials: dict[tuple[int, int], tuple[Rule, list[Episodes]]] = {}

    @property
    def aims(self) -> list[list[Backup]]:
        """By scenario. Which declared ranges apply is known only after a step."""
        return [build_backups(self.problem, f, self._log_ranges) for f in self.fleets]

    def probe_seeding(self, rule: Rule) -> str | None:
        """The evidence, if a few steps give any, that an episode is not a function of its seed."""
        for fleet in self.fleets:
            fleet.probe_seeding(rule)
        return next((f.seed_dependence for f in self.fleets if f.seed_dependence), None)

    def _run(self, rule: Rule, seeds: Sequence[int]) -> list[Episodes]:
        self.probe_seeding(rule)
        return [run_episodes(copies, rule, seeds, self.horizon) for copies in self.copies]

    def _extended(self, runs: list[Episodes], rule: Rule, seeds: range) -> list[Episodes]:
        more = self._run(rule, seeds) if seeds else runs
        if runs and seeds:
            return [Episodes.joined(pair) for pair in zip(runs, more, strict=True)]
        return more

    def scores(self, rule: Rule, seeds: Sequence[int]) -> Scores:
        """The totals of one episode for each seed."""
        return score(self._run(rule, seeds), self.aims)

    def exact(self, rules: Sequence[Rule]) -> bool:
        """Whether one episode of each rule says everything. A wrapper may have added noise."""
        if not all(x.deterministic for x in self.fleets) or not all(r.deterministic for r in rules):
            return False
        if self._repeats is None:
            with check_signal_functions(self.fleets):
                self._repeats = self.probe_seeding(rules[0]) is None and _alike(
                    self._run(rules[0], [0]), self._run(rules[0], [1])
                )
        return self._repeats and all(fleet.deterministic for fleet in self.fleets)

    def _repeats_its_trial(self, rule: Rule, seed: int) -> bool:
        self.trial(rule, seed, 1)
        tried = [run.first(1) for run in self._trials[id(rule), seed][1]]
        # Only a replay compares the copies of a vector environment, or advances a calendar.
        if any(fleet.vectorised or fleet.has_state_changed() for fleet in self.fleets):
            runs = ReplayFleet.run_checked(self.fleets, lambda: self._run(rule, [0]))
            return self.probe_seeding(rule) is None and _alike(tried, runs)
        return _alike(tried, self._run(rule, [0]))

    def trial(self, rule: Rule, seed: int, count: int) -> Scores:
        """Scores to choose by. All rules meet the same seeds, and no episode is run twice."""
        count = 1 if self.exact([rule]) else count
        _, runs = self._trials.get((id(rule), seed), (rule, []))
        done = len(runs[0].lengths) if runs else 0
        runs = self._extended(runs, rule, episode_seeds(seed, _TRIAL, done, count - done))
        self._trials[id(rule), seed] = rule, runs
        return score([run.first(count) for run in runs], self.aims)

    def certify(
        self,
        policy: Policy,
        seed: int,
        prices: Sequence[float] | None = None,
        episodes: int | None = None,
    ) -> Result:
        """Run fresh episodes until the limits are settled or the steps spent, or run so many."""
        began, rules = time.perf_counter(), policy.components
        self.probe_seeding(rules[0])
        if self.exact(rules):  # noise may reach one rule and not another
            with check_signal_functions(self.fleets):
                self._repeats = all(self._repeats_its_trial(rule, seed) for rule in rules)
        if exact := self.exact(rules):
            parts = [self.trial(rule, seed, 1) for rule in rules]
            whole = Scores.mixed(parts, policy.weights)
        else:
            parts, whole = ReplayFleet.run_checked(
                self.fleets, lambda: self._sample(policy, seed, episodes)
            )
        missing = MissingAssumptions.collect_from(self.fleets, self.aims)
        if not all(rule.deterministic for rule in rules):
            missing.determinism = None
        seconds = time.perf_counter() - began
        return sampled_result(self.problem, policy, parts, whole, exact, missing, prices, seconds)

    def _sample(self, policy: Policy, seed: int, wanted: int | None) -> tuple[list[Scores], Scores]:
        """Each component's scores, and all of them. Each episode draws its component."""
        rules, generator = policy.components, np.random.default_rng([seed, _FRESH])
        runs: list[list[Episodes]] = [[] for _ in rules]
        done, count = 0, wanted or _COPIES
        while count > 0:
            for at, drawn in enumerate(generator.multinomial(count, policy.weights).tolist()):
                seeds = episode_seeds(seed, _FRESH, done, drawn)
                runs[at], done = self._extended(runs[at], rules[at], seeds), done + drawn
            aims = self.aims
            parts = [score(own, aims) if own else None for own in runs]
            whole = Scores.pooled([part for part in parts if part is not None])
            count = 0 if wanted or self.stop() else self._more(whole)
        # A component that was never drawn is run only to be shown.
        spare = episode_seeds(seed, _FRESH, done, 1)
        return [p or self.scores(r, spare) for p, r in zip(parts, rules, strict=True)], whole

    def _more(self, whole: Scores) -> int:
        done = whole.episodes
        room = min(MOST_EPISODES, self.steps * done // whole.steps) - done
        if done >= _FIRST_EPISODES and (whole.steps >= _LEAST_STEPS or done >= _PLENTY):
            found = bounds(whole)
            if found.meets(found.low, self.floors).all() or found.broken(self.floors).any():
                return 0
        return min(max(done // 2, _COPIES), room)

    def close(self) -> None:
        for fleet in self.fleets:
            fleet.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _alike(runs: Sequence[Episodes], others: Sequence[Episodes]) -> bool:
    return all(np.array_equal(a.amounts, b.amounts) for a, b in zip(runs, others, strict=True))
