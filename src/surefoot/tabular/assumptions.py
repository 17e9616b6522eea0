"""What a result on a table assumes, and which of those assumptions the user has yet to declare."""

import shlex
from collections.abc import Mapping

import numpy as np

from surefoot.core.problem import Problem
from surefoot.core.ranges import is_out_of_range
from surefoot.errors import InputError, listing
from surefoot.tabular.defaults import can_avoid_target
from surefoot.tabular.model import Model
from surefoot.tabular.readings import find_varying_outcome
from surefoot.uncertainty.base import Ball, Nominal
from surefoot.uncertainty.confidence import Confidence


def check_range(model: Model, name: str, low: float, high: float) -> None:
    """Reject a declared range that an amount of the signal `name` contradicts."""
    signal = model.signals[name]
    is_outside = is_out_of_range(signal.amount, low, high)
    is_per_row = signal.reading == "action"
    is_outside[model.unobserved if is_per_row else model.row_start[model.unobserved]] = False
    if is_outside.any():
        index = int(is_outside.argmax())
        row = index if is_per_row else int(model.row_of(index))
        raise InputError(
            f"range of {name!r}: {model.describe_row(row)} pays {signal.amount[index]:g}, which is "
            f"outside {low:g} to {high:g}."
        )


def get_observed_range(model: Model, name: str) -> tuple[float, float]:
    """Return the minimum and maximum amount of a signal in a model of counts."""
    assert model.count is not None
    amounts = model.get_outcome_amounts(name)[model.count > 0]
    return float(amounts.min()), float(amounts.max())


def reaches_unlisted_successors(problem: Problem) -> bool:
    """Whether the adversary can move probability to a successor that a row does not list."""
    uncertainty = problem.uncertainty
    is_empty = isinstance(uncertainty, Ball) and not np.any(uncertainty.radius)
    return bool(uncertainty.reach) and not is_empty


def find_unbounded_signals(
    model: Model, problem: Problem, ranges: Mapping[str, tuple[float, float]]
) -> dict[str, str]:
    """Return the problem's signals whose worst case rests on observed amounts alone, and why.

    In counts or a log, an observed maximum is no bound on an amount that was never observed.
    """
    causes: dict[str, str] = {}
    for name in dict.fromkeys(model.signal_name(name) for name, _ in problem.aims):
        if model.count is None or name in ranges:
            continue
        if len(model.unobserved):
            causes[name] = "a state has no data"
        elif isinstance(problem.uncertainty, Confidence) and name in model.noisy_signals:
            causes[name] = "its amount varies for one state, action and successor"
        elif reaches_unlisted_successors(problem) and not model.has_declared_amounts(name):
            causes[name] = "an outcome that was never observed is possible"
    return causes


def describe_missing_range(model: Model, name: str, cause: str) -> str:
    """Return the note that names the option which bounds a signal."""
    low, high = get_observed_range(model, name)
    return (
        f"The worst case of {name!r} is not verified: {cause}, and the amounts observed, {low:g} "
        f"to {high:g}, bound no others. Declare its minimum and maximum in one step: --range "
        f"{shlex.quote(f'{name}=LOW:HIGH')} (ranges={{{name!r}: (LOW, HIGH)}})."
    )


def list_assumptions(model: Model, problem: Problem) -> list[str]:
    """Return notes on what the uncertainty set and the defaults assume."""
    notes, uncertainty = [], problem.uncertainty
    if model.count is not None and isinstance(uncertainty, Nominal):
        notes.append(
            "The probabilities are estimates from counts, and were taken as exact. The set "
            "confidence:0.95 allows for their error."
        )
    if model.scenarios and (model.count is not None or model.low is not None):
        notes.append(
            "The set 'scenarios' takes each scenario as exact. It allows for neither the table's "
            "bounds nor the error of its counts."
        )
    if isinstance(uncertainty, Confidence):
        notes.append(
            "The confidence assumes that the rows list every successor that is possible."
            if uncertainty.keep_support
            else f"The confidence assumes that these {len(model.states):,} states are all "
            "that there are. Any of them may follow any action. To allow for another state, add "
            "a row of count 0 that leads to it."
        )
    if reaches_unlisted_successors(problem):
        used = dict.fromkeys(model.signal_name(name) for name, _ in problem.aims)
        if ambiguous := [name for name in used if _has_ambiguous_reading(model, name)]:
            notes.append(
                f"The table does not show whether {listing(ambiguous)} depends on the next state, "
                "so the pessimistic reading, transition, applies. If it does not, declare "
                f"--reading {shlex.quote(f'{ambiguous[0]}=action')} "
                f"(readings={{{ambiguous[0]!r}: 'action'}})."
            )
    if can_avoid_target(model, problem):
        notes.append(
            f"Some states never reach the target {model.target_signal!r}, and a discounted cost "
            "does not require reaching it. At discount 1 it is reached with probability 1."
        )
    return notes


def _has_ambiguous_reading(model: Model, name: str) -> bool:
    signal = model.signals[name]
    if name not in model.inferred_readings or signal.reading == "action":
        return False
    return find_varying_outcome(model.row_start, signal.amount) < 0
