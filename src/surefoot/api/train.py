"""Training in a simulator."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from surefoot.api.arguments import check_problem
from surefoot.api.solution import Solution
from surefoot.core.options import Options, whole_number
from surefoot.core.problem import Problem
from surefoot.core.results import Round
from surefoot.errors import InputError
from surefoot.online.settings import Settings
from surefoot.online.workers import AVAILABLE
from surefoot.optimize.clock import Clock
from surefoot.simulation.examiner import Examiner
from surefoot.simulation.simulator import Step, as_simulators
from surefoot.tabular.model import Model


def train(
    env: Any,
    problem: Problem,
    steps: int = Settings.steps,
    seed: int = 0,
    *,
    time_limit: float | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: Callable[[Round], None] | None = None,
    shaping: Mapping[str, Callable[[Step], float]] | None = None,
    network: Callable[..., Any] | None = None,
    hidden: Sequence[int] = Settings.hidden,
    batch: int | None = None,
    copies: int = Settings.copies,
    radius: float = Settings.radius,
    exploration: float = Settings.exploration,
    check_steps: int | None = None,
    workers: int | None = None,
    device: Any = None,
) -> Solution:
    """A policy that keeps the problem's limits in a simulator, by Constrained Policy Optimization.

    `env` is a Gymnasium id, a factory, an environment or a `Simulator`, or a list or mapping of
    them for scenarios. After `steps` of training, the game's LP mixes a few checkpoints, and fresh
    episodes, of about `check_steps` at most, set the status at 95% confidence.

    Each update takes `batch` steps from `copies` of the environment, and moves the policy by a KL
    divergence of at most `radius`. The limits are left aside for the share `exploration` of the
    steps. `shaping` counts more against a limited signal in training only. `network` is a function
    `(observation_shape, outputs)` that makes a PyTorch module, in place of the `hidden` layers.

    The folder `checkpoint` gets metrics and checkpoints, and the same call resumes from it.
    Another job's checkpoint is an error, unless `overwrite` asks to replace it, or a finished run.
    `progress` is called after each update. Ctrl-C and `time_limit` end the training, and give the
    best policy so far under its true status. `workers` processes step the environment, by default
    as many as help. Their number does not change the result.
    """
    check_problem(problem)
    settings = Settings(
        steps=steps,
        seed=seed,
        batch=batch,
        copies=copies,
        radius=radius,
        exploration=exploration,
        hidden=hidden,
        check_steps=check_steps,
    )
    time_limit = Options(time_limit=time_limit).time_limit
    workers = None if workers is None else whole_number(workers, "workers", 1)
    if workers not in (None, 1) and not AVAILABLE:
        raise InputError("workers: more than one needs Linux. Give an AsyncVectorEnv instead.")
    if progress is not None and not callable(progress):
        raise InputError("progress: give a function, which is called with each Round.")
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise InputError(f"checkpoint: give a folder, not {type(checkpoint).__name__}.")
    if isinstance(env, Model):
        raise InputError("env: this is a table. Use solve, or train on TableEnv(model).")
    simulators = as_simulators(env)

    import surefoot.networks  # noqa: F401
    from surefoot.online.run import Means, run

    means = Means(
        network=network,
        shaping={} if shaping is None else shaping,
        device=device,
        workers=workers,
        checkpoint=checkpoint,
        overwrite=overwrite,
        progress=progress,
    )
    clock = Clock(time_limit)
    examiner = Examiner(simulators, problem, stop=lambda: clock.interrupted)
    with examiner, clock.catching_interrupts():
        return Solution.of(run(examiner, settings, means, clock), None)
