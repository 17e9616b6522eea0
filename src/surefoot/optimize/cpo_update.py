"""One sample-based update of Achiam et al., Constrained Policy Optimization, sections 5.3 and 6.

From a batch with weights ω, drawn under the policy π with parameters θ, it forms

    L(θ') = Σ_j ω_j (π'(a_j|s_j) / π(a_j|s_j) − 1) A_j      for the reward and for each cost,
    K(θ') = Σ_j ω_j KL(π'(·|s_j) ‖ π(·|s_j)),

takes the trust-region step x for g = ∇L_r, u_i = ∇L_i / (1 − γ), H = ∇²K and q_i = J_i − b_i, and
accepts the first θ + βʲx, j = 0, ..., L, that keeps K and every estimated cost within its limit.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import EPSILON, Floats
from surefoot.core.options import whole_number
from surefoot.errors import InputError
from surefoot.optimize.policy_family import PolicyFamily, checked_indices
from surefoot.optimize.sample_batch import SampleBatch, per_cost
from surefoot.optimize.trust_region import (
    TrustRegionStep,
    checked_array,
    checked_radius,
    trust_region_step,
)

# Probabilities that were computed in single precision sum to one only this closely.
_SUM_TOLERANCE = 16 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True, eq=False)
class CpoUpdate:
    """The outcome of an update, and the local program behind it.

    `parameters` is None for no step, as are the four fields after it. Then either `proposal` has
    no step and its case says why, or no candidate passed the line search.
    """

    proposal: TrustRegionStep
    gradient: Floats
    cost_gradients: Floats
    violations: Floats
    curvature: Floats
    parameters: Floats | None = None
    backtracks: int | None = None
    kl: float | None = None
    reward_surrogate: float | None = None
    costs: Floats | None = None

    @property
    def accepted(self) -> bool:
        """Whether a candidate passed."""
        return self.parameters is not None


def cpo_update(
    family: PolicyFamily,
    parameters: ArrayLike,
    batch: SampleBatch,
    limits: ArrayLike = (),
    *,
    radius: float = 0.01,
    backtrack_factor: float = 0.8,
    max_backtracks: int = 10,
) -> CpoUpdate:
    """Propose CPO's step from a batch, and accept the first candidate that passes its checks.

    Args:
        family: the policies, such as a `TabularSoftmax`.
        parameters: those of the policy that drew the batch.
        batch: the decisions and their estimates.
        limits: b, an upper limit on each discounted cost.
        radius: δ, the limit on the batch's mean KL divergence of the new policy from the old.
        backtrack_factor: β, in (0, 1).
        max_backtracks: L; at most L + 1 candidates are tried.
    """
    start = checked_array("parameters", parameters, (None,))
    if not isinstance(batch, SampleBatch):
        raise InputError(f"batch is a {type(batch).__name__} but must be a SampleBatch.")
    ceilings = per_cost("limits", limits, batch.cost_advantages)
    radius, budget = checked_radius(radius), whole_number(max_backtracks, "max_backtracks", 0)
    factor = float(checked_array("backtrack_factor", backtrack_factor, ()))
    if not 0 < factor < 1:
        raise InputError(f"backtrack_factor is {factor:g} but must lie strictly between 0 and 1.")
    if not family.contains(start):
        raise InputError("parameters lie outside the family's domain.")

    surrogates = _Surrogates(family, start, batch)
    g, u, h = surrogates.derivatives()
    q = batch.baseline_costs - ceilings
    no_step = CpoUpdate(trust_region_step(g, u, q, h, radius), g, u, q, h)
    if no_step.proposal.step is None:
        return no_step
    for backtracks in range(budget + 1):
        candidate = start + factor**backtracks * no_step.proposal.step
        if not family.contains(candidate):
            continue
        kl, reward, costs = surrogates.at(candidate)
        if kl <= radius and (costs <= ceilings).all():
            return replace(
                no_step,
                parameters=candidate,
                backtracks=backtracks,
                kl=kl,
                reward_surrogate=reward,
                costs=costs,
            )
    return no_step


class _Surrogates:
    """A batch's estimates as functions of the parameters, with its rows summed by state."""

    def __init__(self, family: PolicyFamily, start: Floats, batch: SampleBatch) -> None:
        self.family, self.start, self.baseline_costs = family, start, batch.baseline_costs
        if batch.states.dtype == object:
            self.states, rows = batch.states, np.arange(len(batch.states))
        else:
            self.states, rows = np.unique(batch.states, axis=0, return_inverse=True)
            rows = rows.reshape(-1)
        self.old = self._log_probabilities(start)
        checked_indices("actions", batch.actions, self.old.shape[1])
        for row in np.flatnonzero(np.isneginf(self.old[rows, batch.actions]))[:1]:
            raise InputError(
                f"actions[{row}] is {batch.actions[row]}, which the current policy never takes in "
                "that state. The batch must come from the current policy."
            )
        self.state_weights = np.bincount(rows, batch.weights)
        signals = np.column_stack(
            [batch.reward_advantages, batch.cost_advantages / (1 - batch.discount)]
        )
        self.advantages = np.zeros((*self.old.shape, signals.shape[1]))
        np.add.at(self.advantages, (rows, batch.actions), batch.weights[:, None] * signals)

    def derivatives(self) -> tuple[Floats, Floats, Floats]:
        """g, u and H at the current parameters."""
        scores = checked_array(
            "family.scores(...)",
            self.family.scores(self.start, self.states),
            (*self.old.shape, len(self.start)),
            "states × actions × parameters",
        ).reshape(self.old.size, -1)
        advantages = self.advantages.reshape(self.old.size, -1).T
        gradients = advantages @ scores
        # Scores cancel where an advantage does not depend on the action. The step ignores a
        # gradient's size, so what rounding leaves of a zero one would be followed all the way.
        rounding = self.old.shape[1] * EPSILON * (np.abs(advantages) @ np.abs(scores))
        gradients[np.abs(gradients) <= rounding] = 0.0
        # With a fixed support the Hessian of K at its minimum is exactly the Fisher information.
        scaled = scores * np.sqrt(self.state_weights[:, None] * np.exp(self.old)).reshape(-1, 1)
        return gradients[0], gradients[1:], scaled.T @ scaled

    def at(self, parameters: Floats) -> tuple[float, float, Floats]:
        """K, the reward's surrogate and the estimated costs."""
        new = self._log_probabilities(parameters)
        possible = np.isfinite(new) & (self.state_weights > 0)[:, None]
        log_ratio = np.subtract(new, self.old, out=np.full_like(new, -np.inf), where=possible)
        kl = self.state_weights @ (np.exp(new) * np.where(possible, log_ratio, 0.0)).sum(axis=1)
        sampled = self.advantages.any(axis=2)
        # A ratio that overflows gives an estimate that fails its check, as it should.
        with np.errstate(over="ignore", invalid="ignore"):
            changes = np.expm1(log_ratio[sampled]) @ self.advantages[sampled]
        return float(kl), float(changes[0]), self.baseline_costs + changes[1:]

    def _log_probabilities(self, parameters: Floats) -> Floats:
        name = "family.log_probabilities(...)"
        logs = np.asarray(self.family.log_probabilities(parameters, self.states), np.float64)
        if logs.ndim != 2 or len(logs) != len(self.states):
            raise InputError(
                f"{name} has shape {logs.shape} but must have shape ({len(self.states)}, actions)."
            )
        totals = np.exp(logs).sum(axis=1)
        for row in np.flatnonzero(~(np.abs(totals - 1) <= _SUM_TOLERANCE))[:1]:
            raise InputError(
                f"{name} gives probabilities that sum to {totals[row]:g} in state "
                f"{self.states[row]}."
            )
        return logs
