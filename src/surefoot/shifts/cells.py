"""A cell is one rule in one world on a block of seeds. It is what is run and kept."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.policy import Rule, TableRule
from surefoot.core.problem import Problem
from surefoot.shifts.changes import Change
from surefoot.shifts.components import contents, generators_of
from surefoot.shifts.fingerprint import Fingerprints
from surefoot.shifts.probe import Probe
from surefoot.shifts.shift import blaming
from surefoot.shifts.worlds import UNSHIFTED, World
from surefoot.simulation.declarations import list_layers
from surefoot.simulation.episodes import Episodes, run_episodes
from surefoot.simulation.examiner import build_backups
from surefoot.simulation.luck import seeded
from surefoot.simulation.notes import MissingAssumptions
from surefoot.simulation.replay import ReplayFleet
from surefoot.simulation.scores import Scores, score
from surefoot.simulation.signal_functions import check_signal_functions
from surefoot.simulation.simulator import Simulator

_COPIES = 32


class Cell(NamedTuple):
    world: World
    rule: int
    seeds: range


@dataclass(frozen=True)
class Player:
    """Plays cells. Each gets fresh environments, so none can depend on what ran before it."""

    bases: list[Simulator]
    changes: list[list[Change]]
    """By shift and scenario."""
    rules: list[Rule]
    problem: Problem
    horizon: int | None
    _generators: dict[int, list[Any]] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        """A worker finds the generators again, since it imports a module's own afresh."""
        return vars(self) | {"_generators": {}}

    def _get_simulators(self, world: World) -> tuple[list[Simulator], AbstractContextManager[Any]]:
        """The simulator of each scenario, and a context that adds the shift to error messages."""
        if world.shift is None or world.level is None:
            return self.bases, nullcontext()
        changes = self.changes[world.shift]
        return [x.at(world.level) for x in changes], blaming(changes[0].shift, world.level)

    def __call__(self, cell: Cell) -> dict[str, Any]:
        rule, signals = self.rules[cell.rule], [signal for signal, _ in self.problem.aims]
        if cell.rule not in self._generators:
            self._generators[cell.rule] = generators_of(rule)
        simulators, error_context = self._get_simulators(cell.world)
        size = min(len(cell.seeds), _COPIES) if rule.batched else 1
        with (
            error_context,
            seeded(cell.seeds[0], self._generators[cell.rule]),
            ExitStack() as stack,
        ):
            fleets = [stack.enter_context(ReplayFleet(x, signals, size)) for x in simulators]
            if not rule.deterministic:  # a constructor may have reseeded a generator that it uses
                stack.enter_context(seeded(cell.seeds[0], self._generators[cell.rule]))

            def run_scenarios() -> list[Episodes]:
                return [run_episodes(fleet, rule, cell.seeds, self.horizon) for fleet in fleets]

            # A replay would double the cost of each one-episode cell, so only one level has it.
            with check_signal_functions(fleets if len(cell.seeds) == 1 else []):
                if len(cell.seeds) > 1 or cell.world == UNSHIFTED:
                    for fleet in fleets:
                        fleet.probe_seeding(rule)
                    runs = ReplayFleet.run_checked(fleets, run_scenarios)
                else:
                    runs = run_scenarios()
            backups = [build_backups(self.problem, fleet, {}) for fleet in fleets]
            missing = MissingAssumptions.collect_from(fleets, backups)
            return {"scores": vars(score(runs, backups)), "missing": vars(missing)}

    def keys(self, probes: Sequence[Probe], digest: Fingerprints) -> Callable[[Cell], str]:
        """The limits' numbers are left out, so moving one costs no episode.

        A key includes the digests of whole episodes. They are replayed at each call, so a stored
        cell is reused only if they are unchanged.
        """
        problem = self.problem
        sources = [_describe_source(*pair, digest) for pair in zip(self.bases, probes, strict=True)]
        job = digest(Player, Scores, problem.aims, problem.discount, problem.ranges, self.horizon)
        job = digest(job, sources)
        shifts = {
            at: digest([(x.shift.kind, x.shift.target, x.shift.change) for x in changes])
            for at, changes in enumerate(self.changes)
        }
        rules = [digest(contents(rule)) for rule in self.rules]
        for at, rule in enumerate(self.rules):
            if not isinstance(rule, TableRule):
                rules[at] = digest(rules[at], probes[0].behaviour(rule))

        @cache
        def replay_episodes(world: World, rule_index: int | None) -> str:
            rule = None if rule_index is None else self.rules[rule_index]
            simulators, error_context = self._get_simulators(world)
            with error_context:
                pairs = zip(probes, simulators, strict=True)
                return digest(
                    [probe.replay_episode(x, rule, 0, self.horizon) for probe, x in pairs]
                )

        def key(cell: Cell) -> str:
            shift, level = cell.world
            own = None if shift is None else shifts[shift]
            episodes = replay_episodes(UNSHIFTED, cell.rule), replay_episodes(cell.world, None)
            return digest(job, own, level, rules[cell.rule], cell.seeds, *episodes)

        return key


def _describe_source(base: Simulator, probe: Probe, digest: Fingerprints) -> list[Any]:
    """The recipe, the code and state of each layer that it constructs, and a short trial run."""
    digest_state = Fingerprints(skip_transient_state=True)
    with seeded(0, []), closing(base.make()) as env:
        # `vars` and not the layer itself, whose pickle may hold only the constructor's arguments.
        state = digest_state([(type(x), _get_layer_state(x)) for x in list_layers(env)])
        # `reset` may read parameters too. What differs between two resets, such as a timestamp,
        # is left out.
        first, second = (_digest_attributes_after_reset(env) for _ in range(2))
    digest.unreadable |= digest_state.unreadable
    return [base, state, [entry for entry in first if entry in second], probe.short]


def _digest_attributes_after_reset(env: Any) -> list[tuple[str, str]]:
    with seeded(0, []):
        env.reset(seed=0)
    layers, digest = list_layers(env), Fingerprints(skip_transient_state=True)
    return [
        (name, digest(value))
        for layer in layers
        for name, value in vars(layer).items()
        if not any(value is other for other in layers)
    ]


def _get_layer_state(layer: Any) -> Any:
    """The instance's `__dict__`, and its slots if it has any."""
    return object.__getstate__(layer)


def scores_of(played: dict[str, Any]) -> Scores:
    """From what a Player gave, or the same after a checkpoint has made lists of it."""
    fields: dict[str, Any] = {name: np.asarray(x) for name, x in played["scores"].items()}
    return Scores(**fields | {"steps": played["scores"]["steps"]})


def repeated(scores: Scores, count: int) -> Scores:
    """Where nothing is random, one episode stands for any number."""
    totals = ("nominal", "estimate", "low", "high")
    return dataclasses.replace(scores, **{x: getattr(scores, x).repeat(count, -1) for x in totals})
