"""Iterative refinement of a rule's values, for when rounding decides whether a limit holds.

With no uncertainty the residuals are exact to about 32 digits, and the value to its last place.
Under an uncertainty set the worst-case distributions are themselves rounded, so each state keeps
the rounding error of its own backup.
"""

import dataclasses

import numpy as np

from surefoot.arrays import EPSILON, Floats
from surefoot.tabular import residual_kernels
from surefoot.tabular.certificate import MANY_SWEEPS, Valued
from surefoot.tabular.layout import Chain, Payoff, Rule
from surefoot.tabular.payoffs import NOTHING, bound_cancellation
from surefoot.tabular.values import bound_state_cancellation, find_horizon, sweep_rule
from surefoot.tabular.world import World

_MAX_REFINEMENT_COUNT = 4
_MAX_RESIDUAL_REDUCTION = 1e-9
"""One correction reduces the residual by at most this factor."""
_INPUT_ULPS = 3
"""The rounding of the rewards, of the limit and of the value itself, in units of `EPSILON`."""
_MAX_CANCELLATION = 16
"""Values up to this many times the start's count as being of its size."""


def evaluate_rule(
    world: World, payoff: Payoff, rule: Rule, accuracy: float, start: Floats | None = None
) -> Valued:
    """The rule's worst case, to `accuracy` or as near as rounding allows.

    It is refined only if `accuracy` asks for its last place, or if much larger values round in it.
    """
    valued = sweep_rule(world, payoff, rule, accuracy, start)
    if valued.error <= accuracy:
        return valued
    ulp, largest = EPSILON * abs(valued.value), np.abs(valued.values + valued.shift).max()
    if accuracy > ulp and largest + bound_cancellation(
        payoff, world.robust
    ) <= _MAX_CANCELLATION * abs(valued.value):
        return dataclasses.replace(valued, improvable_below=ulp)
    refined = _Refinement(world, payoff, rule, valued.values + valued.shift).certify_value()
    best = min(refined, valued, key=lambda each: each.error - each.tolerance)
    return dataclasses.replace(best, improvable_below=0.0)


def bound_total(world: World, rule: Rule, rewards: Floats, accuracy: float) -> tuple[float, float]:
    """Lower and upper bounds on the largest expected total of non-negative state `rewards`."""
    amounts = -world.model.per_row(rewards)
    total = sweep_rule(world, Payoff(amounts, amounts, NOTHING, NOTHING, NOTHING), rule, accuracy)
    return max(-total.value - total.error, 0.0), total.error - total.value


class _Refinement:
    """State values as sums of two floats, with their residuals."""

    def __init__(self, world: World, payoff: Payoff, rule: Rule, values: Floats) -> None:
        self._world, self._payoff, self._rule = world, payoff, rule
        self._horizon = find_horizon(world, rule)
        self._high, self._low = np.where(world.model.live, values, 0.0), np.zeros(world.size)
        self._residual, self._magnitude, self._error = np.empty((3, world.size))
        # A payoff that was completed for an uncertainty set does not match the nominal outcomes.
        self._is_exact = not world.robust and len(payoff.entry) in (0, len(world.model.successor))
        self._cancellation = (
            0.0 if self._is_exact else bound_state_cancellation(world, payoff, rule)
        )
        self._chain = world.respond(payoff, self._high, rule)

    def _update_residuals(self) -> None:
        world, payoff, chain = self._world, self._payoff, self._chain
        model, outputs = world.model, (self._residual, self._magnitude, self._error)
        if self._is_exact:
            rule, rewards = self._rule, (payoff.row, payoff.entry)
            rows = model.row_start, model.successor, model.probability
        else:
            states = np.arange(world.size + 1, dtype=np.uint32)
            rule, rewards = Rule(states, states[:-1], np.ones(world.size)), (chain.reward, NOTHING)
            rows = chain.start, chain.successor, chain.probability
        residual_kernels.compute_residuals(
            rule, *rows, *rewards, world.discount, self._high, self._low, *outputs
        )
        if not self._is_exact:
            self._error += world.bound_rounding(self._rule) * (self._magnitude + self._cancellation)

    def _solve_correction(self, chain: Chain, target: float) -> Floats:
        world, solver = self._world, self._world.solver
        target = max(target, _MAX_RESIDUAL_REDUCTION * float(np.abs(chain.reward).max()))
        solved = solver.solve(chain, np.zeros(world.size), target, MANY_SWEEPS)
        correction, change = solver.step(chain, solved)
        if not world.ends:  # the solver controls the residual's span, and leaves a constant offset
            correction += (self._horizon - 1) * (change.least + change.most) / 2
        return correction

    def _refine_values(self) -> tuple[float, float]:
        """Correct the values until the residuals are negligible. Gives `sum_products` of them."""
        world, count = self._world, 0
        while True:
            self._update_residuals()
            start = residual_kernels.sum_products(world.initial, self._high, self._low)
            target, size = EPSILON * abs(start[0]) / self._horizon / 4, np.abs(self._residual)
            # Under a set, one correction brings the actual error well below its bound.
            is_converged = (size <= np.maximum(self._error if count else 0.0, target)).all()
            if is_converged or count == _MAX_REFINEMENT_COUNT:
                return start
            chain = self._chain._replace(reward=self._residual)
            correction = self._solve_correction(chain, target / 4)
            residual_kernels.add_correction(self._high, self._low, correction)
            if world.robust:
                world.respond(self._payoff, self._high, self._rule, self._chain)
            count += 1

    def certify_value(self) -> Valued:
        """The value, its error bound, and the tolerance with which it may meet a limit.

        The error at the start is at most the total of the states' residual bounds, so huge values
        in rarely visited states do not spoil it.
        """
        world, rule = self._world, self._rule
        value, sum_error = self._refine_values()
        ulp, bounds = EPSILON * abs(value), (1 + EPSILON) * np.abs(self._residual) + self._error
        if (error := self._horizon * float(bounds.max())) > ulp:
            error = bound_total(world, rule, bounds, ulp / 4)[1]
        error += sum_error + ulp / 2
        # Rounding the discount and the probabilities moves the value by up to ε·Σ occupancy·|v|.
        # The cap keeps values that cancel from loosening a limit.
        size = max(abs(value) - error, 0.0)
        sensitivity = size * self._horizon
        if size:
            sensitivity = min(
                sensitivity, bound_total(world, rule, np.abs(self._high), size)[0] + size
            )
        tolerance = EPSILON * (_INPUT_ULPS * size + sensitivity)
        if not self._is_exact:
            max_error = _MAX_CANCELLATION * world.bound_rounding(rule) * self._horizon * size
            tolerance = 2 * tolerance + min(error, max_error)
        elif error > ulp:
            # The value cancels to the last of the 32 digits, as an exact zero does.
            tolerance += 5 * (bound_total(world, rule, self._error, ulp)[0] + sum_error)
        return Valued(self._high, 0.0, value, error, error, tolerance)
