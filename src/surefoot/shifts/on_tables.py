"""Stress tests on a table, where every value is computed and none is sampled."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from surefoot.core.policy import Policy
from surefoot.core.problem import Problem
from surefoot.errors import InputError
from surefoot.shifts.components import contents
from surefoot.shifts.fingerprint import Fingerprints
from surefoot.shifts.ranges import curve_of, standing
from surefoot.shifts.results import Curve, Estimate, Point, Range, Standing, StressResult
from surefoot.shifts.shift import Shift, blaming
from surefoot.shifts.sweep import Runner
from surefoot.tabular.by_radius import RadiusAxis, break_even, list_missing_ranges
from surefoot.tabular.defaults import apply_defaults
from surefoot.tabular.evaluation import evaluate_policy
from surefoot.tabular.model import Model
from surefoot.tabular.setting import Setting
from surefoot.uncertainty.base import DefaultSet, Nominal
from surefoot.uncertainty.confidence import Confidence

_BREAK_EVEN = "break-even"
Cell = tuple[str, int | None, Any]
"""A policy, a shift's position and a level; no shift for the model as it is."""


@dataclass(frozen=True)
class _Work:
    policies: Mapping[str, Policy]
    model: Model
    problem: Problem
    shifts: list[Shift]
    has_default_set: bool

    def __call__(self, cell: Cell) -> list[Any]:
        policy, level = self.policies[cell[0]], cell[2]
        if level == _BREAK_EVEN:
            if list_missing_ranges(self.model, self.problem):
                return []
            return [each.radius for each in break_even(self.model, self.problem, policy)]
        if cell[1] is None:
            result = evaluate_policy(self._trusting(self.model), policy)
        else:
            with blaming(shift := self.shifts[cell[1]], level):
                result = evaluate_policy(self._setting(shift, level), policy)
        # A shifted model may imply a constraint that the problem lacks.
        constraints = result.constraints[: len(self.problem.constraints)]
        limits = [[c.worst_case, c.error, c.holds] for c in constraints]
        return [[result.value, result.error, True], *limits]

    def _setting(self, shift: Shift, level: float) -> Setting:
        if shift.change is None:
            return RadiusAxis(self.model, self.problem).at(level)
        return self._trusting(_changed(self.model, shift, level))

    def _trusting(self, model: Model) -> Setting:
        return Setting(
            model, self.problem.under("none") if self.replaces_set(model) else self.problem
        )

    def replaces_set(self, model: Model) -> bool:
        """Whether a shift replaces the set. It cannot replace the sampling error of counts, nor
        bounds that apply because the user named no set."""
        uncertainty = self.problem.uncertainty
        if isinstance(uncertainty, Confidence) and model.count is not None:
            return False
        return _has_one_law(model) and not (self.has_default_set and model.low is not None)


def _has_one_law(model: Model) -> bool:
    return model.has_nominal and not model.scenarios


def _changed(model: Model, shift: Shift, level: float) -> Model:
    assert shift.change is not None
    changed = shift.change(model, level)
    if not isinstance(changed, Model):
        raise InputError(f"on a table the function returns a Model, not {type(changed).__name__}.")
    return changed


def _checked(shift: Shift, model: Model, problem: Problem) -> Shift:
    with blaming(shift):
        if shift.kind == "radius" or (shift.kind, shift.target) == ("named", "radius"):
            RadiusAxis(model, problem)
            shift = dataclasses.replace(shift, kind="radius", unshifted=0)
        elif shift.kind != "function":
            raise InputError(
                "that needs a simulator. On a table, shift 'radius' or use a function."
            )
        else:
            own = _contents(model)
            if all(_contents(_changed(model, shift, x)) == own for x in reversed(shift.levels)):
                raise InputError("it changes nothing: the model is the same at every level.")
        return dataclasses.replace(shift, levels=tuple(shift.levels_with(shift.unshifted)))


def _contents(model: Model) -> str:
    """Without what the model has cached."""
    fields = [getattr(model, x.name) for x in dataclasses.fields(model) if x.name != "scenarios"]
    return Fingerprints()(fields, {name: _contents(x) for name, x in model.scenarios.items()})


def stress_table(
    policies: Mapping[str, Policy],
    model: Model,
    problem: Problem,
    given: list[Shift],
    runner: Runner,
) -> StressResult:
    has_default_set = isinstance(problem.uncertainty, DefaultSet)
    problem = apply_defaults(model, problem)
    shifts = [_checked(shift, model, problem) for shift in given]
    work = _Work(policies, model, problem, shifts, has_default_set)
    cells: list[Cell] = [(name, None, None) for name in policies]
    for at, shift in enumerate(shifts):
        levels = [*shift.levels, *[_BREAK_EVEN] * (shift.kind == "radius")]
        cells += [(name, at, level) for name in policies for level in levels]

    def keys(digest: Fingerprints) -> Callable[[Cell], str]:
        job = digest(_Work, _contents(model), problem, has_default_set)
        changes: dict[int | None, str] = {at: digest(x.change) for at, x in enumerate(shifts)}
        own = {
            name: digest([*map(contents, x.components)], x.weights) for name, x in policies.items()
        }
        return lambda cell: digest(job, own[cell[0]], changes.get(cell[1]), cell[2])

    with runner.opened(work, keys) as run:
        found = dict(zip(cells, run(cells), strict=True))
    curves, notes = [], [] if model.scenarios else list_missing_ranges(model, problem)
    for at, shift in enumerate(shifts):
        for name in policies:
            points = [_point(level, found[name, at, level], problem) for level in shift.levels]
            curve = curve_of(name, shift.name, shift.unshifted, points, problem.constraints)
            radii = found.get((name, at, _BREAK_EVEN))
            curves.append(_with_break_even(curve, radii) if radii else curve)
        if shift.kind == "radius":
            notes.append(
                f"The levels of {shift.name} are the {RadiusAxis(model, problem).label}, and the "
                "values are worst cases. Its ranges end where a search found the limit to give way."
            )
        elif work.replaces_set(model) and not isinstance(problem.uncertainty, Nominal):
            notes.append(f"The shift {shift.name} takes the place of {problem.uncertainty}.")
    return StressResult(
        objective=problem.objective,
        maximize=problem.sign > 0,
        constraints=problem.constraints,
        discount=problem.discount,
        curves=tuple(curves),
        unshifted={name: _point(None, found[name, None, None], problem) for name in policies},
        confidence=None,
        notes=notes,
    )


def _point(level: float | None, rows: list[Any], problem: Problem) -> Point:
    values = tuple(Estimate(value, value - error, value + error) for value, error, _ in rows)
    # The evaluation's own verdict allows for rounding, as `evaluate` does.
    standings: tuple[Standing, ...] = tuple(
        "holds" if row[2] else "broken" if standing(own, limit) == "broken" else "unclear"
        for row, own, limit in zip(rows[1:], values[1:], problem.constraints, strict=True)
    )
    return Point(level, values, standings)


def _with_break_even(curve: Curve, radii: list[float | None]) -> Curve:
    """A larger set holds every smaller one, so a limit holds all the way up to its break-even."""
    end = curve.levels[-1]

    def reaching(own: Range, radius: float | None) -> Range:
        if radius is None or own.high is None:
            return own
        reach, crossing = max(min(radius, end), own.high), radius if radius < math.inf else None
        return dataclasses.replace(own, high=reach, share=reach / end, crossing_above=crossing)

    least = None if None in radii else min(x for x in radii if x is not None)
    ranges = tuple(map(reaching, curve.ranges, radii, strict=True))
    return dataclasses.replace(curve, ranges=ranges, together=reaching(curve.together, least))
