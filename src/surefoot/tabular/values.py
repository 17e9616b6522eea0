"""A given rule's worst case for one payoff."""

import numpy as np

from surefoot.arrays import Floats
from surefoot.tabular.certificate import MANY_SWEEPS, Stall, Valued, certify, span_needed
from surefoot.tabular.horizon import proved_horizon
from surefoot.tabular.layout import Payoff, Rule
from surefoot.tabular.occupancy import reached
from surefoot.tabular.payoffs import bound_cancellation
from surefoot.tabular.world import World

_WIDENINGS = 50


def find_horizon(world: World, rule: Rule) -> float:
    """A bound on the rule's expected discounted number of steps."""
    return world.horizon if world.horizon_is_bound else proved_horizon(world, rule)


def sweep_rule(
    world: World, payoff: Payoff, rule: Rule, accuracy: float, start: Floats | None = None
) -> Valued:
    """Policy iteration for nature, with one error bound for all states."""
    values = np.zeros(world.size) if start is None else start
    chain, stall = world.respond(payoff, values, rule), Stall(world)
    while True:
        values, residual = world.solver.step(chain, values)
        target = span_needed(world, accuracy, residual)
        if residual.span <= target or stall.reached(residual):
            valued = certify(world, payoff, values, residual, find_horizon(world, rule), rule)
            centred = valued.recentred(accuracy)
            return valued if centred is None else sweep_rule(world, payoff, rule, accuracy, centred)
        # While nature's choice may still change, its chain is not worth solving to the end.
        early = (
            residual.span * (0.05 if world.solver.slow else 0.01)
            if world.robust and not stall.since
            else 0.0
        )
        values = world.solver.solve(chain, values, max(target / 2, early), MANY_SWEEPS)
        if world.robust:
            world.respond(payoff, values, rule, chain)


def never_pays(world: World, payoff: Payoff, rule: Rule) -> bool:
    """Whether the rule's worst case is exactly zero, which no number of sweeps can show.

    It is if the start lies among states that pay nothing, and that nature does not leave even when
    every other state is worth less than any truly is.
    """
    horizon, cancellation = find_horizon(world, rule), bound_state_cancellation(world, payoff, rule)
    parts = payoff.row, payoff.entry, payoff.floor, payoff.enter
    outside = 2 * horizon * sum(float(part.min(initial=0.0)) for part in parts)
    inside = world.initial > 0
    for _ in range(_WIDENINGS):
        chain = world.respond(payoff, np.where(inside, 0.0, outside), rule)
        if chain.reward[inside].any() or cancellation[inside].any():
            break
        before, inside = inside, reached(world, chain, inside)
        if (inside == before).all():
            return True
    return False


def bound_state_cancellation(world: World, payoff: Payoff, rule: Rule) -> Floats:
    """As `bound_cancellation`, for each state, from the rewards of the rows that `rule` takes."""
    model, gains, losses = world.model, np.zeros(world.size), np.zeros(world.size)
    if not bound_cancellation(payoff, world.robust):
        return gains
    highest = lowest = payoff.row
    if len(payoff.entry) == len(model.successor):
        entry = payoff.entry
        if not (world.nature.revives or len(world.nature.low) or world.nature.callback):
            entry = np.where(model.probability > 0, entry, 0.0)
        highest = highest + model.over_rows(np.maximum, entry)
        lowest = lowest + model.over_rows(np.minimum, entry)
    elif len(payoff.entry):  # completed for another world
        return gains + bound_cancellation(payoff, world.robust)
    if world.reach and len(payoff.floor):
        lowest = np.minimum(lowest, payoff.row + np.minimum(payoff.floor, payoff.enter.min()))
    np.maximum.at(gains, model.row_state[rule.row], highest[rule.row])
    np.maximum.at(losses, model.row_state[rule.row], -lowest[rule.row])
    return 2 * np.minimum(gains, losses)
