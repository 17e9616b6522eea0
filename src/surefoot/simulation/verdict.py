"""The result that simulated episodes support."""

from collections.abc import Sequence

import numpy as np

from surefoot.core.policy import Policy
from surefoot.core.problem import Problem
from surefoot.core.results import ComponentResult, ConstraintResult, Evidence, Result, Status
from surefoot.simulation.notes import MissingAssumptions
from surefoot.simulation.scores import RISK, Scores, bounds
from surefoot.uncertainty.base import Scenarios


def sampled_result(
    problem: Problem,
    policy: Policy,
    parts: Sequence[Scores],
    whole: Scores,
    exact: bool,
    missing: MissingAssumptions,
    prices: Sequence[float] | None,
    seconds: float,
) -> Result:
    """`whole` has the episodes of the mixture, and `parts` those of each component."""
    found, signs = bounds(whole, exact), np.array([sign for _, sign in problem.aims])
    floors = signs[1:] * [c.limit for c in problem.constraints]
    is_independent = missing.seed_dependence is None
    holds, values = found.holds(floors) & is_independent, (signs * found.estimate + 0.0).tolist()
    errors = (found.estimate - found.low).clip(0).tolist()
    ends = np.sort(signs * [found.low, found.high] + 0.0, axis=0).T.tolist()
    nominals = (signs * found.nominal + 0.0).tolist()
    if isinstance(problem.uncertainty, Scenarios):
        nominals = [None] * len(signs)
    status: Status = "unverified" if found.meets(found.estimate, floors).all() else "unknown"
    if holds.all() and (len(holds) or not found.guessed[0]):
        status = "feasible"
    is_limited = np.arange(len(signs)) >= bool(problem.constraints)
    is_approximate = found.approximate & is_limited
    notes = missing.write_notes(
        whole.get_observed_ranges(problem.aims, is_approximate | found.guessed)
    )
    is_proved = is_independent and not is_approximate.any()
    if status == "unverified" and is_proved:
        notes.append(
            "The estimates keep the limits, but their bounds do not. More episodes may settle it, "
            "or a longer time limit if episodes are cut while the discount is still large."
        )

    def component(weight: float, scores: Scores) -> ComponentResult:
        own = scores.estimate.mean(-1).min(0)
        value, *others = (signs * own + 0.0).tolist()
        return ComponentResult(weight, value, tuple(others), bool(found.meets(own, floors).all()))

    return Result(
        problem=problem,
        policy=policy,
        status=status,
        value=values[0],
        error=errors[0],
        nominal=nominals[0],
        constraints=[
            ConstraintResult(
                *(c.signal, c.sense, c.limit),
                *(values[k], nominals[k]),
                None if prices is None else float(prices[k - 1]),
                errors[k],
                bool(holds[k - 1]),
                tuple(ends[k]),
            )
            for k, c in enumerate(problem.constraints, 1)
        ],
        components=[*map(component, policy.weights.tolist(), parts, strict=True)],
        evidence=Evidence(
            source="simulator",
            episodes=len(parts) if exact else whole.episodes,
            confidence=1 - RISK,
            approximate=not is_proved,
            exact=exact,
            interval=tuple(ends[0]),
        ),
        notes=notes,
        seconds=seconds,
    )
