"""How long an undiscounted process can last: what stands in for `1/(1−γ)` in the error bounds.

If `1 + P·h ≤ h + r` with `r < 1` for every allowed row and law, no run lasts longer in expectation
than `max h / (1 − r)`.
"""

import math

import numpy as np

from surefoot.arrays import Flags
from surefoot.errors import InputError
from surefoot.tabular.layout import Greedy, Payoff, Rule
from surefoot.tabular.payoffs import NOTHING
from surefoot.tabular.world import World

LONGEST = 1e11
"""Past this many steps, rounding leaves nothing of an error bound."""
_ROUNDS = 500


def longest_stay(
    world: World, most: float, rule: Rule | None = None, barred: Flags | None = None
) -> tuple[float, int]:
    """A bound on the expected number of steps, and the state where that is largest.

    It covers one `rule`, or all that avoid the `barred` rows. It is infinite if above `most`.
    """
    step = np.full(len(world.model.row_action), -1.0)
    if barred is not None:
        step[barred] = np.inf
    payoff, values = Payoff(step, step, NOTHING, NOTHING, NOTHING), np.zeros(world.size)
    greedy = Greedy(world.first_choice(), values.copy(), math.inf, NOTHING, NOTHING, sign=-1.0)
    for rounds in range(_ROUNDS):
        if rule is None:
            values, _ = world.improve(payoff, values, greedy._replace(in_place=True))
            after, residual = world.improve(payoff, values, greedy)
            chain = world.respond(payoff, after, world.rule(greedy.choice))
        else:
            chain = world.respond(payoff, values, rule)
            after, residual = world.solver.step(chain, values)
        excess, longest = max(-residual.least, 0.0), -float(values.min())
        if excess <= 0.2 and values.max() <= 0:
            return max(longest / (1 - excess), 1.0), int(values.argmin())
        if not longest <= most:
            break
        values = world.solver.solve(chain, after, 0.05, min(20 * (rounds + 1), 2000)).clip(max=0)
    return math.inf, int(values.argmin())


def proved_horizon(world: World, rule: Rule | None = None, barred: Flags | None = None) -> float:
    """As `longest_stay`, but an error where there is no useful bound."""
    steps, state = longest_stay(world, LONGEST, rule, barred)
    if math.isinf(steps):
        raise InputError(
            f"discount 1: from state {world.model.states[state]!r}, a policy that has to be valued "
            f"can run for over {LONGEST:g} steps, which is as good as for ever. Use a discount "
            "below 1."
        )
    return steps
