"""Making a log in a simulator."""

import math
from collections.abc import Mapping
from typing import Any

from surefoot.api.arguments import any_policy
from surefoot.core.labels import as_list
from surefoot.core.options import whole_number
from surefoot.errors import InputError
from surefoot.offline.collect import Extent, collect_log
from surefoot.offline.log import Log
from surefoot.offline.log_folder import check_target, open_saved_log
from surefoot.simulation.simulator import Simulator

MOST_COLLECTED = 100_000_000


def collect(
    env: Any,
    policy: Any = None,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    horizon: int | None = None,
    signals: Any = None,
    seed: int = 0,
    out: Any = None,
    overwrite: bool = False,
) -> Log:
    """A log of exactly `steps` steps, or of `episodes` episodes, each cut at `horizon` steps.

    `env` is anything that `train` takes, with discrete actions. An instance, unless it is a
    `TableEnv`, is itself stepped, one episode after another. `policy` is anything that `evaluate`
    takes, and by default picks uniformly among the allowed actions. The signals are `reward` and
    each number that is in every step's `info`; `signals` lists the ones to keep, or gives functions
    for more, as a `Simulator` takes them. With `out`, the log is saved in that folder, and its
    images are read from there.
    """
    if (steps is None) == (episodes is None):
        raise InputError("Say how much to collect, by one of steps and episodes.")
    limits = {"steps": steps, "episodes": episodes, "horizon": horizon}.items()
    extent = Extent._make(
        math.inf if given is None else whole_number(given, name, 1, MOST_COLLECTED)
        for name, given in limits
    )
    seed, acting = whole_number(seed, "seed", 0), None if policy is None else any_policy(policy)
    folder = None if out is None else check_target(out, overwrite)
    log = collect_log(*_simulator(env, signals), acting, extent, seed, folder)
    if folder is None:
        return log
    log.save(folder, overwrite=overwrite)
    return open_saved_log(folder)


def _simulator(env: Any, signals: Any) -> tuple[Simulator, list[str] | None]:
    """The simulator, and the names of the signals if the user lists them."""
    is_function = callable(signals) or isinstance(signals, Mapping)
    if not isinstance(env, Simulator):
        env = Simulator(env, signals if is_function else None)
    elif is_function:
        raise InputError("signals: give the functions to the Simulator, and only names here.")
    return env, None if is_function or signals is None else [str(x) for x in as_list(signals)]
