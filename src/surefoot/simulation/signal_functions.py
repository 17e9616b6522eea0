"""Testing that the functions in `Simulator(signals=...)` draw no random numbers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from surefoot.simulation.declarations import list_layers
from surefoot.simulation.fleet import Fleet
from surefoot.simulation.luck import get_global_states, get_held_states, list_changed_states, seeded
from surefoot.simulation.simulator import Simulator, Step


@contextmanager
def check_signal_functions(fleets: Sequence[Fleet]) -> Iterator[None]:
    """Drop the determinism of each fleet whose functions draw at a step inside this context."""
    # Under a shift, a wrapper calls the functions instead of the fleet.
    callers = [
        (fleet, caller)
        for fleet in fleets
        for caller in [fleet, *list_layers(fleet.envs[0])]
        if fleet.deterministic
        and (caller is fleet or hasattr(type(caller), "_calls_signal_functions"))
    ]
    for _, caller in callers:
        caller.recorded_steps = []
    yield
    for fleet, caller in callers:
        steps, caller.recorded_steps = caller.recorded_steps, None
        if steps and _draws_random_numbers(caller.simulator, steps):
            fleet.deterministic, fleet.has_random_signals = False, True


def _draws_random_numbers(simulator: Simulator, steps: Sequence[Step]) -> bool:
    """The functions are called again, so that the environment's own draws do not count."""

    def get_states() -> dict[Any, Any]:
        return get_held_states(simulator.signals, follow_globals=True) | get_global_states()

    with seeded(0, []):
        states = get_states()
        for step in steps:
            simulator.extra(step)
        return bool(list_changed_states(states, get_states()))
