"""A whole run: train, choose a mixture of checkpoints, and judge it on fresh episodes."""

import dataclasses
import logging
import math
import os
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefoot.core.results import Result, Round
from surefoot.networks.custom import Factory
from surefoot.networks.runtime import choose_device, seeded, threads
from surefoot.online.environments import (
    Probe,
    Shaping,
    describe,
    open_fleets,
    probe,
    shaped,
    spread,
)
from surefoot.online.journal import Journal, as_round
from surefoot.online.rollout import Rollouts
from surefoot.online.settings import Settings
from surefoot.online.trainer import Trainer
from surefoot.optimize.clock import Clock
from surefoot.simulation.examiner import Examiner, episode_seeds
from surefoot.simulation.fleet import Copies
from surefoot.simulation.notes import describe_seed_dependence
from surefoot.simulation.selection import choose_mixture

_TRAINING = 0
"""The purpose of training's episode seeds, which no trial or verdict shares."""
_WIDE_LAYER = 256


@dataclass(frozen=True, kw_only=True)
class Means:
    """The arguments of `train` that are not plain settings."""

    network: Factory | None
    shaping: Shaping
    device: Any
    workers: int | None
    checkpoint: str | os.PathLike[str] | None
    overwrite: bool
    progress: Callable[[Round], None] | None


def run(examiner: Examiner, settings: Settings, means: Means, clock: Clock) -> Result:
    problem = examiner.problem
    recipes = [shaped(fleet.simulator, problem, means.shaping) for fleet in examiner.fleets]
    spec, allowed = describe(examiner.fleets, settings.hidden, means.network is not None)
    small = spec["network"] == "mlp" and max(settings.hidden) < _WIDE_LAYER
    device = choose_device("cpu" if small and means.device is None else means.device)
    with ExitStack() as stack:
        stack.enter_context(seeded(settings.seed % 2**63, device))
        if small:
            stack.enter_context(threads(1))
        trainer = Trainer(
            spec, means.network, examiner.aims, examiner.floors, settings, device, allowed
        )
        probed = probe(examiner.fleets, trainer.rule())
        trainer.estimator.aims = examiner.aims  # as the first steps have shown them
        if (evidence := examiner.probe_seeding(trainer.rule())) and problem.constraints:
            logging.getLogger("surefoot").warning(describe_seed_dependence(evidence))
        may_loop = examiner.horizon is None and any(math.isinf(f.longest) for f in examiner.fleets)
        if may_loop:  # episodes that never end are refused now, and not after the training
            examiner.scores(trainer.rule(), [0])
        journal = Journal(means.checkpoint, problem, _job(examiner, settings, means, spec, probed))
        if (arrays := journal.resume(means.overwrite)) is not None:
            trainer.restore(arrays)
        earlier = journal.seconds
        with ExitStack() as copies:
            fleets = open_fleets(recipes, settings.copies, means.workers, probed, copies)
            _train(trainer, fleets, examiner, settings, journal, clock, means.progress)
        steps = trainer.tally.steps
        stopped = clock.reason if steps < settings.steps else None
        rules = trainer.rules()
        # Without its noise a policy can go round in circles, which only a time limit would end.
        if not may_loop or trainer.estimator.running.timed_out:
            rules += [rule.greedy() for rule in rules]
        examiner.steps = settings.check_budget(steps)
        if probed.digest:  # otherwise the copies may share a stream, which a fork would repeat
            examiner.copies = [  # episodes end one by one, so about half the copies are busy
                spread(fleet, means.workers, probed, stack, fleet.size // 2)
                for fleet in examiner.fleets
            ]
        choice = choose_mixture(examiner, rules, settings.seed)
        result = examiner.certify(choice.policy, settings.seed, choice.prices)
        if steps >= settings.steps and not clock.interrupted:
            journal.save(trainer.saved(), finished=True)
    return dataclasses.replace(
        result,
        history=[as_round(row) for row in journal.rows],
        stopped="interrupted" if clock.interrupted else stopped,
        settings=dataclasses.asdict(settings) | {"check_steps": examiner.steps},
        seconds=earlier + clock.seconds,
    )


def _train(
    trainer: Trainer,
    fleets: list[Copies],
    examiner: Examiner,
    settings: Settings,
    journal: Journal,
    clock: Clock,
    progress: Callable[[Round], None] | None,
) -> None:
    tally, earlier, copies = trainer.tally, journal.seconds, sum(fleet.size for fleet in fleets)
    # No environment can be saved, so a resumed run begins new episodes, from new seeds.
    generator = np.random.default_rng([settings.seed, _TRAINING, tally.steps])
    rollouts = Rollouts(
        fleets,
        trainer.encoder,
        trainer.estimator.carry,
        min(fleet.longest for fleet in examiner.fleets),
        episode_seeds(settings.seed, _TRAINING, tally.updates * copies, copies),
        generator,
    )
    signs = np.array([sign for _, sign in examiner.problem.aims])
    assert settings.batch is not None
    length = math.ceil(settings.batch / copies)
    while tally.steps < settings.steps and not clock.expired():
        left = math.ceil((settings.steps - tally.steps) / copies)
        # A sliver of a last batch would take a full step on noise.
        batch = rollouts.collect(trainer.rule(), left if left < 1.5 * length else length)
        figures = trainer.learn(batch, clock.seconds / clock.time_limit, generator)
        values = signs * trainer.estimator.running.values.min(axis=0) + 0.0
        row = [tally.steps, earlier + clock.seconds, figures["divergence"], *values]
        journal.add([float(x) for x in (*row, *figures["prices"])])
        if journal.due():
            journal.save(trainer.saved())
        if progress is not None:
            progress(as_round(journal.rows[-1]))
    journal.save(trainer.saved())


def _job(
    examiner: Examiner, settings: Settings, means: Means, spec: dict[str, Any], probed: Probe
) -> dict[str, Any]:
    """What must be the same for a checkpoint to be this job's."""
    names = [re.sub(r" at 0x[0-9a-fA-F]+", "", repr(f.simulator)) for f in examiner.fleets]
    return dataclasses.asdict(settings) | {
        "problem": repr(examiner.problem),
        "env": [names, repr(examiner.aims), probed.digest],
        "network": spec,
        "shaping": sorted(means.shaping),
    }
