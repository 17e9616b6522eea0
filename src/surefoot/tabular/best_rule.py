"""The best rule for one payoff against one adversary, by modified policy iteration.

Where chains mix fast, a state's other rows are skipped for as long as its best row provably leads.
Where they do not, the greedy sweeps run in place, so that news crosses the model in one of them.
"""

import math

import numpy as np

from surefoot.arrays import Floats, Indices
from surefoot.optimize.clock import Clock
from surefoot.tabular.certificate import MANY_SWEEPS, Stall, Valued, certify, span_needed
from surefoot.tabular.chain import Residual
from surefoot.tabular.horizon import proved_horizon
from surefoot.tabular.layout import Greedy, Payoff
from surefoot.tabular.payoffs import NOTHING
from surefoot.tabular.values import sweep_rule
from surefoot.tabular.world import World

_CUT = 0.03
"""Each rule is evaluated until the residual has fallen to this share."""
_FIRST_SWEEPS, _MORE_SWEEPS = 4, 1.2
"""The most Gauss–Seidel sweeps that the first rule gets, and the factor for each later one."""


def best_rule(
    world: World,
    payoff: Payoff,
    accuracy: float,
    clock: Clock,
    start: tuple[Floats, Indices] | None = None,
) -> tuple[Indices, Valued]:
    """Both the rule's worst case and the best of any policy lie within the value's error."""
    values, choice = _pessimistic(world, payoff) if start is None else (start[0], start[1].copy())
    flat = start is None and not (world.ends and values.any())
    greedy = Greedy(choice, np.zeros(world.size), math.inf, NOTHING, NOTHING, flat=flat)
    stall, rounds, chain, held, span = Stall(world), 0, None, choice.copy(), math.inf
    nearly = start is not None
    while True:
        in_place = world.solver.slow and not nearly
        if in_place:
            greedy = greedy._replace(drift=math.inf)
        swept = values
        values, residual = world.improve(payoff, values, greedy._replace(in_place=in_place))
        target = span_needed(world, accuracy, residual)
        done = residual.span <= target or stall.reached(residual) or (rounds and clock.expired())
        if done and not in_place:
            horizon = _horizon_of_best(world, payoff, swept, residual)
            valued = certify(world, payoff, values, residual, horizon)
            if (centred := valued.recentred(accuracy)) is None:
                return choice, valued
            return best_rule(world, payoff, accuracy, clock, (centred, choice))
        # Only an ordinary sweep gives a certificate, so one follows whenever the end seems near.
        nearly = in_place and (done or residual.span * min(residual.span / span, 1) < 10 * target)
        rounds, span, stale = rounds + 1, residual.span, held != choice
        held, rule = choice.copy(), world.rule(choice)
        # The longer the residual fails to fall, the closer this comes to exact policy iteration,
        # which cannot cycle.
        if world.robust or stale.any():
            target = max(target, stall.smallest * _CUT ** (1 + stall.since // 4))
        sweeps = min(MANY_SWEEPS, int(_FIRST_SWEEPS * _MORE_SWEEPS ** min(rounds, 100)))
        chain = world.respond(payoff, values, rule, chain, stale)
        values = world.solver.solve(chain, values, target / 2, sweeps)
        if world.robust and stall.since:
            values = sweep_rule(world, payoff, rule, target * world.horizon, values).values
        moved = math.inf if world.solver.slow else float(np.ptp(values - swept))
        exact = not (world.robust or world.solver.slow)
        held_values = world.solver.step(chain, values)[0] if exact else NOTHING
        greedy = greedy._replace(drift=world.discount * moved, held_values=held_values, flat=False)


def _pessimistic(world: World, payoff: Payoff) -> tuple[Floats, Indices]:
    """A start from below, from which good news crosses the whole model in one sweep in place."""
    least = float(payoff.mean.min())
    least = min(least, 0.0) if math.isfinite(least) else 0.0
    return np.where(world.model.live, least * world.horizon, 0.0), world.first_choice()


def _horizon_of_best(world: World, payoff: Payoff, values: Floats, residual: Residual) -> float:
    """A horizon for the best rule. A row that loses more than the whole error cannot add to it."""
    if world.horizon_is_bound:
        return world.horizon
    loss = world.model.per_row(values) - world.row_values(payoff, values)
    each_step = abs(residual.least) + abs(residual.most) + world.rounding * residual.largest
    assumed = 1e3
    while (steps := proved_horizon(world, barred=loss > 2 * each_step * assumed)) > assumed:
        assumed = 10 * steps
    return steps
