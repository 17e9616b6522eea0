"""One stationary policy on the nominal model: where it goes, and what each state is worth.

The definitions are those of Achiam et al., Constrained Policy Optimization. They need every state
to have a successor, so a terminal state counts as one that loops on itself and pays nothing.
"""

from functools import cached_property
from typing import Any

import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.core.policy import Policy
from surefoot.core.problem import Problem
from surefoot.errors import InputError
from surefoot.tabular.certificate import Valued
from surefoot.tabular.layout import Chain, Payoff, Rule
from surefoot.tabular.model import Model
from surefoot.tabular.occupancy import occupancy, reached
from surefoot.tabular.payoffs import NOTHING, payoff_of, usual_amount
from surefoot.tabular.refinement import evaluate_rule
from surefoot.tabular.rules import to_rule
from surefoot.tabular.setting import Setting
from surefoot.uncertainty.base import Nominal

ACCURACY = 1e-12
"""The error asked of a value, as a share of its signal's usual amount."""


def obstacle(model: Model, problem: Problem, *policies: Policy) -> str | None:
    """Why these policies cannot be analysed, if they cannot."""
    if not model.has_nominal:
        return "the model has no nominal law, only bounds or scenarios"
    if problem.discount == 1:
        return "the discount is 1, and the definitions divide by 1 − discount"
    for policy in policies:
        if not policy.stationary:
            return (
                f"a mixture of {len(policy.components)} components is not a stationary policy "
                "(to_stationary gives one rule in its place, where that loses nothing)"
            )
    return None


def nominal_setting(model: Model, problem: Problem, *policies: Policy) -> Setting:
    if cause := obstacle(model, problem, *policies):
        raise InputError(f"Policy analysis does not apply: {cause}.")
    return Setting(model, problem.under(Nominal()))


def per_state(model: Model, given: Any, place: str) -> Floats:
    """A user's numbers, one for each state in the model's order."""
    try:
        numbers = np.array(given, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(f"{place}: give an array with one number for each state.") from None
    if numbers.shape != (len(model.states),):
        raise InputError(f"{place}: the shape is {numbers.shape}, not {(len(model.states),)}.")
    if not np.isfinite(numbers).all():
        at = int(np.isfinite(numbers).argmin())
        raise InputError(f"{place}: state {model.states[at]!r} has {numbers[at]:g}.")
    return numbers


def absolute(model: Model, valued: Valued) -> Floats:
    """The values themselves, which the solvers know only up to a constant."""
    return np.where(model.live, valued.values + valued.shift, 0.0)


def averaged(model: Model, rule: Rule, per_row: Floats) -> Floats:
    """Each state's mean, under the rule, of a number for each row."""
    weighted = rule.share * per_row[rule.row]
    return np.bincount(model.row_state[rule.row], weighted, len(model.states)).astype(np.float64)


def unpaid(model: Model) -> Payoff:
    """The payoff that leaves only `γ·E[v(s')]` in a backup."""
    zeros = np.zeros(len(model.row_action))
    return Payoff(zeros, zeros, NOTHING, NOTHING, NOTHING)


class Analysis:
    """A stationary policy in a setting with no uncertainty. Results are in the user's signs."""

    def __init__(self, setting: Setting, policy: Policy) -> None:
        self.setting, self.model, self.world = setting, setting.model, setting.stages[0].world
        self.rule = to_rule(self.model, policy.tables[0])
        self._values: dict[str, Floats] = {}

    @cached_property
    def _chain(self) -> Chain:
        return self.world.respond(unpaid(self.model), self.world.initial, self.rule)

    @cached_property
    def reached(self) -> Flags:
        """Where the occupancy is above zero. Rounding and underflow hide that in its numbers."""
        return reached(self.world, self._chain, self.world.initial > 0)

    @cached_property
    def occupancy(self) -> Floats:
        """`d(s) = (1−γ)·Σ γᵗ·P(sₜ = s)`."""
        visits, _ = occupancy(self.world, self._chain, ACCURACY * self.world.horizon)
        # The chain counts a terminal state once, on entry. Staying for ever cancels the 1 − γ.
        scale = np.where(self.model.live, 1 - self.world.discount, 1.0)
        return np.where(self.reached, visits.clip(0) * scale, 0.0)

    def _payoff(self, signal: str) -> tuple[Payoff, float, float]:
        """The signed payoff, its sign, and its largest amount."""
        name, stage = self.model.signal_name(signal), self.setting.stages[0]
        for at, (own, sign) in enumerate(self.setting.aims):
            if own == name:
                return stage.payoffs[at], sign, stage.units[at]
        if len(self.model.unobserved):
            raise InputError(
                f"signal {signal!r}: states with no data get the worst value, so the problem must "
                "say whether more or less of it is better. Make it the objective, or limit it."
            )
        payoff, unit = payoff_of(self.model, name, 1.0, unlisted=False)
        return payoff, 1.0, unit

    def values(self, signal: str) -> Floats:
        """`V(s)`."""
        if signal not in self._values:
            payoff, sign, unit = self._payoff(signal)
            accuracy = ACCURACY * usual_amount(payoff, unit)
            valued = evaluate_rule(self.world, payoff, self.rule, accuracy)
            self._values[signal] = sign * absolute(self.model, valued) + 0.0
        return self._values[signal]

    def backups(self, signal: str, values: Floats) -> Floats:
        """For each row, `E[signal + γ·values(s')]`."""
        payoff, sign, _ = self._payoff(signal)
        return sign * self.world.row_values(payoff, sign * values) + 0.0

    def gains(self, signal: str, baseline: Floats) -> Floats:
        """For each state, the policy's mean of `signal + γ·f(s') − f(s)`, for the baseline `f`."""
        backups = averaged(self.model, self.rule, self.backups(signal, baseline))
        return np.where(self.model.live, backups, self.world.discount * baseline) - baseline
