"""Learning from a log."""

import dataclasses
import os
from contextlib import ExitStack
from typing import Any

from surefoot.api.solution import Solution
from surefoot.core.options import Options, whole_number
from surefoot.core.problem import Problem, as_number
from surefoot.core.ranges import merge_ranges
from surefoot.errors import InputError
from surefoot.offline.cells import are_states
from surefoot.offline.checkpoint import Checkpoint
from surefoot.offline.defaults import choose_regressor, described, own_code
from surefoot.offline.learner import Learner, Progress
from surefoot.offline.log import Log
from surefoot.offline.oracle import FittedOracle
from surefoot.offline.setting import CONFIDENCE, Setting, checked_log
from surefoot.optimize.clock import Clock
from surefoot.simulation.examiner import STEPS, Examiner


def learn(
    log: Log,
    problem: Problem,
    *,
    env: Any = None,
    regressor: Any = None,
    features: Any = None,
    support: float | None = None,
    confidence: float = CONFIDENCE,
    horizon: int | None = None,
    check_steps: int = STEPS,
    method: str = Options.method,
    time_limit: float | None = None,
    max_rounds: int | None = None,
    seed: int = 0,
    price_bound: float | None = None,
    learning_rate: float | None = None,
    target_gap: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Solution:
    """A policy that keeps the problem's limits, from logged decisions, by fitted Q iteration.

    From the log alone, held-out episodes judge the limits with a margin that covers them all at
    `confidence`, and the status is `unverified` at best. With `env`, a simulator judges them, using
    up to `check_steps` steps to confirm them, and the status can be `feasible`.

    `regressor` is `cells`, `ridge`, `trees`, `mlp`, `cnn`, `cnn-ridge` or a function that makes a
    PyTorch module. By default it is chosen from the data. `features`, a function of a batch of
    observations, gives the ridge its inputs. The policy takes an action only where the log has a
    few rows of it nearby, and at least the share `support` of the commonest action's: by default
    0.1 for images and otherwise 0. `horizon` is the length of a total, where the discount is 1.

    A run that is given a `checkpoint` folder keeps its work there, and resumes from it. Another
    job's work there is an error, unless `overwrite` asks to start anew. The other options are those
    of `solve`; the method `exponentiated-gradient` is Algorithm 2 of Zhang et al.
    """
    log = checked_log(log, problem)
    options = Options(
        method=method,
        time_limit=time_limit,
        max_rounds=max_rounds,
        seed=seed,
        price_bound=price_bound,
        learning_rate=learning_rate,
        target_gap=target_gap,
    )
    if support is None:
        # A network's features let Q stray far on an action that has few rows.
        support = 0.1 if log.encoding.is_image and not are_states(log) else 0.0
    if not 0 <= (support := as_number(support, "support")) <= 1:
        raise InputError(f"support must be between 0 and 1, not {support:g}.")
    own = {"support": support, "confidence": confidence, "horizon": horizon}
    steps = whole_number(check_steps, "check_steps", 1)
    own["check_steps"] = None if env is None else steps
    settings = dataclasses.asdict(options) | own
    del settings["tolerance"], settings["deterministic"]
    clock = Clock(options.time_limit)
    with ExitStack() as stack:
        examiner = None
        if env is not None:
            # `checked_log` has checked the problem's keys, which may name signals of the log only.
            log_ranges = merge_ranges([log.ranges], problem.ranges)
            examiner = stack.enter_context(
                Examiner(env, problem, steps, lambda: clock.interrupted, log_ranges)
            )
            _check_fit(log, examiner)
        # Limits on time and rounds may change between runs: the answers do not depend on them.
        job = settings | {"time_limit": None, "max_rounds": None}
        job |= {"log": checkpoint is not None and log.fingerprint, "problem": repr(problem)}
        job["regressor"] = described(log, regressor, features)
        job["env"] = examiner and repr(examiner.aims)
        kept = Checkpoint(checkpoint, job, own_code(regressor, features), overwrite)
        chosen = choose_regressor(
            log,
            regressor,
            features,
            problem.discount,
            seed,
            holds_out=env is None,
            keep=kept.features,
        )
        declared = None if examiner is None else examiner.aims[0]
        setting = Setting(
            log, problem, chosen, confidence=confidence, horizon=horizon, declared=declared
        )
        folds = setting.folds(seed, support) if env is None else [setting.whole(seed, support)]
        oracle = FittedOracle(setting, folds, options.seed, clock, kept, examiner)
        with clock.catching_interrupts():
            result = Learner(oracle, options, progress).run()
    settings["regressor"] = repr(chosen)
    return Solution.of(dataclasses.replace(result, settings=settings), None)


def _check_fit(log: Log, examiner: Examiner) -> None:
    """The simulator must show what the log shows."""
    fleet = examiner.fleets[0]
    try:
        log.encoding.encode(fleet.reset([0]))
    except InputError as error:
        raise InputError(f"env does not match the log. {error}") from None
