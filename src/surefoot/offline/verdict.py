"""The result that estimates from a log support. At best it is `unverified`."""

from collections.abc import Sequence

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.policy import Policy
from surefoot.core.results import ComponentResult, ConstraintResult, Evidence, Result
from surefoot.errors import listing
from surefoot.offline.estimation import Estimate
from surefoot.offline.setting import Setting

_BLIND_NOTED, _BLIND_REFUSED = 0.01, 0.25


def is_sound(found: Estimate) -> bool:
    """Whether an estimate can count towards keeping a limit."""
    return not (found.diverged or found.endless) and found.blind <= _BLIND_REFUSED


def rounding(setting: Setting, values: Floats) -> Floats:
    return np.asarray(1e-9 * np.maximum(np.abs(values), 1e-3 * setting.bellman.units))


def in_own_signs(setting: Setting, values: Floats) -> list[float]:
    return [
        sign * float(x) + 0.0 for x, (_, sign) in zip(values, setting.problem.aims, strict=True)
    ]


def diagnose(
    setting: Setting, found: Sequence[Estimate], weights: Floats
) -> tuple[dict[str, float], list[str]]:
    """Figures on how far a mixture's estimates can be trusted, and notes where they cannot."""
    blind = float(weights @ [each.blind for each in found])
    values, corrections, variances = (
        weights @ np.array([getattr(each, name) for each in found])
        for name in ("values", "correction", "variance")
    )
    bellman = setting.bellman
    drift = np.abs(corrections) / np.maximum(
        np.abs(values), 0.1 * (bellman.high - bellman.low)
    ).clip(1e-300)
    drift *= corrections**2 > 9 * variances
    drift *= setting.problem.discount < 1  # at 1 the correction also undoes the planning discount
    diagnostics = {
        "cells": float(setting.cells.count - 1),
        "effective_rows": float(weights @ [each.rows for each in found]),
        "uncovered": blind,
        "drift": float(drift.max()),
        "diverged": float(weights @ [each.diverged for each in found]),
    }
    notes = []
    if diagnostics["diverged"]:
        notes.append(
            "Fitted Q evaluation diverged: it gave values that no policy can have, so its "
            "estimates count for nothing. Try another regressor, or other features."
        )
    elif drift.max() > 0.2:
        names = dict.fromkeys(setting.problem.aims[k][0] for k in np.flatnonzero(drift > 0.2))
        notes.append(
            f"Fitted Q evaluation drifted: the judging rows moved its estimate of {listing(names)} "
            f"by up to {drift.max():.0%}. The margins allow for half of that; a regressor that "
            "fits better would narrow them."
        )
    if any(each.endless for each in found):
        notes.append(
            "The policy may never end its episode, so a total has no limit. Give a horizon, or a "
            "discount below 1."
        )
    if blind > _BLIND_NOTED:
        notes.append(
            f"Poor coverage: with a chance of {blind:.0%} the policy comes to an observation and "
            "action that the judging rows do not cover. That counts as the worst that could follow"
            + (", and is too much to trust the estimates." if blind > _BLIND_REFUSED else ".")
        )
    return diagnostics, notes


def log_result(
    setting: Setting,
    policy: Policy,
    parts: Sequence[Estimate],
    groups: tuple[Sequence[Estimate], Floats],
    nominal: Floats | None,
    episodes: int,
    prices: Floats | None = None,
) -> Result:
    """`parts` has an estimate for each component. `groups` has those that the margins come from,
    with their weights: components that were judged on different rows share one."""
    problem, (found, weights) = setting.problem, groups
    values = weights @ np.array([each.values for each in found])
    margins = weights @ np.array([setting.margin(each) for each in found])
    sound = all(map(is_sound, found))
    meets = (values + rounding(setting, values))[1:] >= setting.floors
    # A signal that never varied under the policy has only an allowance for what was never seen.
    # No log can bring that to zero, so it is reported, and does not decide the status.
    variances = weights @ np.array([each.variance + each.start_variance for each in found])
    varied = variances > (1e-9 * margins) ** 2
    holds = (values - margins * varied + rounding(setting, values))[1:] >= setting.floors
    worst = in_own_signs(setting, values)
    plain = worst if nominal is None else in_own_signs(setting, nominal)
    intervals = [
        (x - margin, x + margin) for x, margin in zip(worst, margins.tolist(), strict=True)
    ]
    diagnostics, notes = diagnose(setting, found, weights)
    if sound and meets.all() and not holds.all():
        notes.append(
            "The estimates keep the limits, but not by their margins of error. A larger log, or a "
            "simulator, may settle it."
        )
    if guessed := [b.signal for b in setting.backups if b.worst is None]:
        notes.append(
            f"Contamination's worst state for {listing(dict.fromkeys(guessed))} is the worst in "
            "the log. Declare a range to cover states that were never logged."
        )

    def component(weight: float, own: Estimate) -> ComponentResult:
        value, *others = in_own_signs(setting, own.values)
        return ComponentResult(weight, value, tuple(others), holds=False)

    return Result(
        problem=problem,
        policy=policy,
        status="unverified" if holds.all() and sound else "unknown",
        value=worst[0],
        error=float(margins[0]),
        nominal=plain[0],
        constraints=[
            ConstraintResult(
                *(c.signal, c.sense, c.limit, worst[k], plain[k]),
                price=None if prices is None else float(prices[k - 1]),
                error=float(margins[k]),
                holds=False,
                interval=intervals[k],
            )
            for k, c in enumerate(problem.constraints, 1)
        ],
        components=[*map(component, policy.weights.tolist(), parts, strict=True)],
        evidence=Evidence(
            source="log",
            episodes=episodes,
            confidence=setting.confidence,
            approximate=True,
            interval=intervals[0],
            diagnostics=diagnostics,
        ),
        notes=setting.notes + notes,
    )
