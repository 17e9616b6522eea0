"""Preparing the user's environments for training: what they declare, and their copies."""

import hashlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from surefoot.core.problem import Problem, as_number
from surefoot.errors import InputError, unknown
from surefoot.online.actions import DiscreteActions, actions_of
from surefoot.online.observations import Encoder
from surefoot.online.rule import NetworkRule
from surefoot.online.workers import SpreadFleet, useful_processes
from surefoot.simulation.fleet import Copies, Fleet
from surefoot.simulation.simulator import Simulator, Step

Shaping = Mapping[str, Callable[[Step], float]]

_PROBE_STEPS = 32
_LEAST_COPIES = 4


def describe(
    fleets: Sequence[Fleet], hidden: Sequence[int], own: bool
) -> tuple[dict[str, Any], Any]:
    """The spec of a `NetworkRule` that suits every scenario, and a table's allowed actions."""
    spaces = [(Encoder.of(f.observation_space), actions_of(f.action_space)) for f in fleets]
    encoder, actions = spaces[0]
    if any((e.spec, a.spec) != (encoder.spec, actions.spec) for e, a in spaces):
        raise InputError("env: the scenarios must have the same observation and action spaces.")
    allowed = None
    if encoder.is_table and isinstance(actions, DiscreteActions):
        masks = [mask for f in fleets if (mask := f.declared("allowed_actions")) is not None]
        allowed = np.all(masks, axis=0) if masks and not np.all(masks) else None
        if allowed is not None and allowed.shape != (encoder.width, actions.size):
            raise InputError("env: allowed_actions must have a flag for each state and action.")
    spec = {
        "observations": encoder.spec,
        "actions": actions.spec,
        "network": "own" if own else "cnn" if encoder.is_image else "mlp",
        "hidden": list(hidden),
        "barred": allowed is not None,
        "greedy": False,
    }
    return spec, allowed


class Probe(NamedTuple):
    digest: str | None
    """Of a few steps in each scenario. None if a seed does not repeat them."""
    seconds_per_step: float


def probe(fleets: Sequence[Fleet], rule: NetworkRule) -> Probe:
    """What tells one environment from another, whatever code made it, and how slow it is."""
    digests, times = [], []
    for _ in range(2):
        digest = hashlib.sha256()
        for fleet in fleets:
            fleet.reset([0])
            generators = [np.random.default_rng(0)]
            for _ in range(_PROBE_STEPS):
                actions, began = rule.act(fleet.observations, generators), time.perf_counter()
                ((_, reached, paid, *_),) = fleet.advance(actions)
                times.append(time.perf_counter() - began)
                seen = rule.encoder.encode([reached]).sum(dtype=np.float64)
                amounts = [fleet.amount(name, paid) for name in fleet.signals] if paid else []
                # Few digits, because the run may go on where rounding differs.
                digest.update(" ".join(f"{x:.3g}" for x in [seen, *amounts]).encode())
        digests.append(digest.hexdigest())
    # A lone copy steps with cold caches, and a busy machine adds to that.
    seconds = float(np.quantile(times, 0.25))
    return Probe(digests[0] if digests[0] == digests[1] else None, seconds)


def shaped(simulator: Simulator, problem: Problem, shaping: Shaping) -> tuple[Simulator, list[str]]:
    """The simulator that training steps, and its signals: the aims', then any shaping for each."""
    signals = [signal for signal, _ in problem.aims]
    if not isinstance(shaping, Mapping) or not all(map(callable, shaping.values())):
        raise InputError("shaping: give a function of the step for each limited signal to shape.")
    for name in shaping:
        if name not in signals[1:]:
            raise unknown("limited signal", name, dict.fromkeys(signals[1:]), "shaping")
    if not shaping:
        return simulator, signals
    names = [f"shaping {at}" for at in range(len(signals))]

    def extra(step: Step) -> dict[str, Any]:
        added = {name: _shaping(name, function(step)) for name, function in shaping.items()}
        amounts = [0.0, *(added.get(signal, 0.0) for signal in signals[1:])]
        return {**simulator.extra(step), **dict(zip(names, amounts, strict=True))}

    changed = copy(simulator)
    changed.signals = extra
    return changed, signals + names


def _shaping(name: str, given: Any) -> float:
    amount = as_number(float(given) if isinstance(given, bool) else given, f"shaping of {name!r}")
    if amount < 0:
        raise InputError(
            f"shaping of {name!r} is {amount:g}, but it may only add caution: 0 or more."
        )
    return amount


def open_fleets(
    recipes: Sequence[tuple[Simulator, list[str]]],
    copies: int,
    workers: int | None,
    probed: Probe,
    stack: ExitStack,
) -> list[Copies]:
    """A fleet for each scenario, with about `copies` in all. `stack` closes them."""
    each = max(math.ceil(copies / len(recipes)), min(copies, _LEAST_COPIES))
    fleets = (stack.enter_context(Fleet(*recipe, each)) for recipe in recipes)
    return [spread(fleet, workers, probed, stack, each) for fleet in fleets]


def spread(fleet: Fleet, workers: int | None, probed: Probe, stack: ExitStack, busy: int) -> Copies:
    """The fleet over so many processes, which `stack` ends.

    By default there are as many as help when `busy` of the copies step together.
    """
    if workers is None:
        # If the seed does not repeat an episode, the number of processes would change the result.
        workers = useful_processes(probed.seconds_per_step, busy) if probed.digest else 1
    if (processes := min(workers, fleet.size)) == 1 or fleet.vectorised:
        return fleet
    return stack.enter_context(closing(SpreadFleet(fleet, processes)))
