"""A model and a problem, turned into terms: each signal against its own adversary."""

import copy
import dataclasses
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.problem import Problem
from surefoot.errors import InputError
from surefoot.optimize.game import Goal
from surefoot.tabular import assumptions
from surefoot.tabular.completion import Completion
from surefoot.tabular.defaults import apply_defaults
from surefoot.tabular.layout import Payoff
from surefoot.tabular.model import Model, Signal
from surefoot.tabular.payoffs import payoff_of, usual_amount
from surefoot.tabular.world import Nature, World
from surefoot.uncertainty.base import Ball, Nominal, OpenBall, Reach, Scenarios, Uncertainty
from surefoot.uncertainty.confidence import Confidence
from surefoot.uncertainty.custom import CustomSet
from surefoot.uncertainty.interval import Interval


@dataclass(frozen=True)
class Stage:
    """One world, with a payoff and its largest amount for the objective and each constraint."""

    world: World
    payoffs: list[Payoff]
    units: list[float]


class Setting:
    """One stage for a per-row set, or one for each scenario.

    Terms are numbered by signal, and within a signal by stage.
    """

    def __init__(self, model: Model, problem: Problem) -> None:
        if model.initial is None:
            raise InputError(
                "initial: the model names no start. Give a state, 'uniform', or a table of states "
                "and probabilities."
            )
        problem = apply_defaults(model, problem)
        self.model, self.problem = model, problem
        self.aims = [(model.signal_name(name), sign) for name, sign in problem.aims]
        self.ranges = {model.signal_name(name): ends for name, ends in problem.ranges.items()}
        model.check_unused_signals({*dict(self.aims), *self.ranges})
        _check_fit(model, problem.uncertainty)
        for name, (low, high) in self.ranges.items():
            for scenario in model.scenarios.values() or [model]:
                assumptions.check_range(scenario, name, low, high)
        self.unbounded_signals = assumptions.find_unbounded_signals(model, problem, self.ranges)
        """The signals that need a declared range before their worst case is verified, and why."""
        if model.rectangular_scenarios:
            from surefoot.tabular.rectangular import merge_scenarios

            self.stages = [self._stage(*merge_scenarios(model))]
        else:
            parts = [part.starting_from(model.initial) for part in model.scenarios.values()]
            self.stages = [self._stage(part) for part in parts or [model]]
        self.terms = [(s.world, s.payoffs[k]) for k in range(len(self.aims)) for s in self.stages]
        units = [[usual_amount(s.payoffs[0], s.units[0]), *s.units[1:]] for s in self.stages]
        self.units = np.repeat(np.max(units, axis=0), len(self.stages))
        """Each term's largest amount; for the objective, with outlying ones set aside."""

    def _stage(self, model: Model, nature: Nature | None = None) -> Stage:
        uncertainty, discount = self.problem.uncertainty, self.problem.discount
        if isinstance(uncertainty, Confidence):
            from surefoot.tabular.confidence import fit_confidence

            model, nature, made = fit_confidence(model, uncertainty, self.aims, self.ranges)
        else:
            nature = nature or _nature(model, uncertainty)
            made = [
                _build_payoff(model, name, sign, bool(nature.reach), self.ranges.get(name))
                for name, sign in self.aims
            ]
        payoffs, units = [payoff for payoff, _ in made], [unit for _, unit in made]
        dense = [(model.signals[name].dense, sign) for name, sign in self.aims]
        own_amounts = any(array is not None for array, _ in dense) and not len(nature.low)
        if nature.reach and (own_amounts or nature.callback is not None):
            completion = Completion(model)
            model, nature = completion.model, nature._replace(reach=Reach.LISTED)
            for k, (array, sign) in enumerate(dense):
                payoffs[k] = completion.payoff(payoffs[k], None if array is None else sign * array)
        if discount == 1:
            from surefoot.tabular.undiscounted import undiscounted_world

            return Stage(undiscounted_world(model, nature, payoffs), payoffs, units)
        return Stage(World(model, discount, nature), payoffs, units)

    @property
    def notes(self) -> list[str]:
        """What a result in this setting takes for granted."""
        missing_ranges = [
            assumptions.describe_missing_range(self.model, name, cause)
            for name, cause in self.unbounded_signals.items()
        ]
        return (
            missing_ranges
            + self.model.notes
            + assumptions.list_assumptions(self.model, self.problem)
        )

    @property
    def linear(self) -> bool:
        """Whether there is no uncertainty, so that the problem is a linear program."""
        return len(self.stages) == 1 and not self.stages[0].world.robust

    @cached_property
    def nominal(self) -> Setting | None:
        """The same with no uncertainty, if the model has a nominal law."""
        if not self.model.has_nominal:
            return None
        if self.linear:
            return self
        problem, (stage,) = self.problem.under(Nominal()), self.stages
        if problem.discount == 1 or isinstance(self.problem.uncertainty, Confidence):
            return Setting(self.model, problem)
        # Here the nominal payoffs are the same arrays, and a large model has no room for copies.
        plain, world = copy.copy(self), World(self.model, problem.discount, Nature())
        plain.problem, plain.stages = problem, [dataclasses.replace(stage, world=world)]
        plain.unbounded_signals = assumptions.find_unbounded_signals(
            self.model, problem, self.ranges
        )
        plain.terms = [(world, payoff) for payoff in stage.payoffs]
        return plain

    def with_limit(self, index: int, limit: float) -> Setting:
        """The same terms, with one constraint's limit moved."""
        moved, constraints = copy.copy(self), list(self.problem.constraints)
        constraints[index] = dataclasses.replace(constraints[index], limit=limit)
        moved.problem = dataclasses.replace(self.problem, constraints=tuple(constraints))
        return moved

    def goal(self, tolerance: float) -> Goal:
        stages = len(self.stages)
        floors = np.repeat([c.sign * c.limit for c in self.problem.constraints], stages)
        terms = np.arange(len(self.terms))
        return Goal(terms[:stages], terms[stages:], floors, self.units, tolerance)

    def by_signal(self, per_term: Floats) -> Floats:
        """One row for each signal, and one column for each stage."""
        return per_term.reshape(-1, len(self.stages))


def _check_fit(model: Model, uncertainty: Uncertainty) -> None:
    place = f"uncertainty {uncertainty}"
    if getattr(uncertainty, "recorded", False):
        raise InputError(f"{place}: a run keeps only this set's name. Pass the set itself.")
    if isinstance(uncertainty, Scenarios) != bool(model.scenarios):
        if model.scenarios:
            raise InputError(
                f"{place}: the model lists scenarios, so use the set 'scenarios'. It takes each "
                "scenario as exact, and allows for neither bounds nor the error of counts."
            )
        raise InputError(f"{place}: the model has no scenario column.")
    if isinstance(uncertainty, Interval):
        if model.low is None:
            raise InputError(f"{place}: the model has no probability_low and probability_high.")
    elif isinstance(uncertainty, Confidence):
        if model.count is None:
            raise InputError(f"{place}: the model has no counts. Give a count column, or a log.")
    elif not model.has_nominal and not model.scenarios:
        raise InputError(f"{place}: the model has only bounds, so use the set 'interval'.")


def _build_payoff(
    model: Model, name: str, sign: float, unlisted: bool, ends: tuple[float, float] | None
) -> tuple[Payoff, float]:
    """As `payoff_of`, but in counts an unobserved outcome pays the worst end of the range."""
    if not unlisted or ends is None or model.count is None or model.has_declared_amounts(name):
        return payoff_of(model, name, sign, unlisted, ends)
    signals = {name: Signal("transition", model.get_outcome_amounts(name))}
    payoff, unit = payoff_of(dataclasses.replace(model, signals=signals), name, sign, True, ends)
    worst = min(sign * end for end in ends)
    return payoff._replace(floor=np.minimum(payoff.floor, worst)), max(unit, abs(worst))


def _nature(model: Model, uncertainty: Uncertainty) -> Nature:
    if isinstance(uncertainty, Interval):
        assert model.low is not None
        assert model.high is not None
        return Nature(uncertainty.tag, low=model.low, high=model.high)
    if not isinstance(uncertainty, Ball):
        return Nature()
    radius, shape = np.asarray(uncertainty.radius), (len(model.states), len(model.actions))
    if radius.ndim and radius.shape != shape:
        raise InputError(
            f"uncertainty {uncertainty.name}: the radii have shape {radius.shape}, but the model "
            f"has {shape[0]} states and {shape[1]} actions."
        )
    per_row = radius[model.row_state, model.row_action] if radius.ndim else radius.reshape(1)
    if not per_row.any():
        return Nature()
    nature = Nature(
        uncertainty.tag,
        uncertainty.reach,
        per_row.astype(np.float64),
        roughness=uncertainty.roughness,
        revives=isinstance(uncertainty, OpenBall),
    )
    if isinstance(uncertainty, CustomSet):
        from surefoot.tabular.callback import UserLaw

        return nature._replace(callback=UserLaw(model, uncertainty))
    return nature
