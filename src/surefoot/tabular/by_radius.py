"""One policy under sets of different sizes: its curve, and where each limit gives way."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.frontier import BreakEven
from surefoot.core.policy import Policy
from surefoot.core.problem import Problem
from surefoot.core.results import RadiusPoint
from surefoot.errors import InputError
from surefoot.optimize.clock import Clock
from surefoot.tabular.assumptions import describe_missing_range
from surefoot.tabular.defaults import apply_defaults
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.model import Model
from surefoot.tabular.setting import Setting
from surefoot.tabular.verdict import rules_of, worst_cases
from surefoot.uncertainty.base import Ball
from surefoot.uncertainty.confidence import Confidence
from surefoot.uncertainty.interval import Interval
from surefoot.uncertainty.l1 import L1

_MIN_RADIUS = 1e-12


class RadiusAxis:
    """A problem's set as one of a family that grows with a number."""

    def __init__(self, model: Model, problem: Problem) -> None:
        problem = apply_defaults(model, problem)
        self.model, self._problem, own = model, problem, problem.uncertainty
        self._last: Judge | None = None
        self.own: float
        if isinstance(own, Ball) and np.ndim(own.radius):
            radii = np.asarray(own.radius)
            least = radii[radii > 0].min(initial=own.everything)
            self.label, self.own, self.most = "multiple of the radii", 1.0, own.everything / least
        elif isinstance(own, Ball):
            radius = float(np.asarray(own.radius))
            self.label, self.own, self.most = f"{own.name} radius", radius, own.everything
        elif isinstance(own, Confidence):
            self.label, self.own, self.most = "confidence", own.level, 1 - 1e-12
        elif isinstance(own, Interval):
            self.label, self.own, self.most = "multiple of the intervals' widths", 1.0, 1e6
        elif model.scenarios:
            raise InputError("uncertainty scenarios: this set has no radius.")
        else:
            self.label, self.own, self.most = "l1 radius, on the support", 0.0, L1.everything

    def at(self, radius: float) -> Setting:
        model, problem, own = self.model, self._problem, self._problem.uncertainty
        if isinstance(own, Ball) and np.ndim(own.radius):
            grown = own.with_radius(np.minimum(np.asarray(own.radius) * radius, own.largest))
            return Setting(model, problem.under(grown))
        if isinstance(own, Ball):
            return Setting(model, problem.under(own.with_radius(radius)))
        if isinstance(own, Confidence):
            level = dataclasses.replace(own, level=max(radius, 1e-12))
            return Setting(model, problem.under(level))
        if isinstance(own, Interval):
            return Setting(self.model_at(radius), problem)
        return Setting(model, problem.under(L1(radius, keep_support=True)))

    def judge_at(self, radius: float) -> Judge:
        """A judge that starts from the values at the radius that was judged last."""
        judge = Judge(self.at(radius))
        if self._last is not None:
            judge.start_like(self._last)
        self._last = judge
        return judge

    def model_at(self, radius: float) -> Model:
        """The model, whose own bounds are what grows under the set `interval`."""
        model, law = self.model, self.model.probability
        if self._problem.uncertainty != Interval() or model.low is None or model.high is None:
            return model
        if radius < 0:
            raise InputError(f"The {self.label} must be 0 or more, not {radius:g}.")
        low, high = ((law + radius * (x - law)).clip(0, 1) for x in (model.low, model.high))
        return dataclasses.replace(model, low=low, high=high)

    def spread(self, points: int) -> list[float]:
        """Radii from 0 to twice the problem's own."""
        if isinstance(self._problem.uncertainty, Confidence):
            return sorted({0.5, 0.8, 0.9, 0.95, 0.99, 0.999, self.own})
        end = max(min(2 * self.own or 0.2 * min(self.most, 1.0), self.most), self.own)
        return [float(f"{x:.12g}") for x in np.linspace(0, end, points)]


def curve(axis: RadiusAxis, policy: Policy, points: int, clock: Clock) -> list[RadiusPoint]:
    found, rules = [], rules_of(axis.model, policy)
    for radius in axis.spread(points):
        if clock.expired():
            break
        try:
            judge = axis.judge_at(radius)
        except InputError:  # at discount 1, a larger set may let the process run for ever
            break
        mixture = judge.mixture(rules, policy.weights, 1e-4 * judge.setting.goal(0).sizes)
        value, *rest = worst_cases(judge.setting, mixture)
        found.append(RadiusPoint(radius, value, tuple(rest)))
    return found


def list_missing_ranges(model: Model, problem: Problem) -> list[str]:
    """Return a message for each constraint that no positive radius can verify without a range."""
    axis = RadiusAxis(model, problem)
    if model.count is None:
        return []
    setting = axis.at(axis.own or _MIN_RADIUS)
    return [
        describe_missing_range(model, name, setting.unbounded_signals[name])
        for name, _ in setting.aims[1:]
        if name in setting.unbounded_signals
    ]


def break_even(model: Model, problem: Problem, policy: Policy) -> list[BreakEven]:
    """Each radius given is one at which the limit was shown to hold."""
    problem = apply_defaults(model, problem)
    found, rules = [], rules_of(model, policy)
    if missing_ranges := list_missing_ranges(model, problem):
        raise InputError(missing_ranges[0])
    model.check_unused_signals(
        {model.signal_name(x) for x in (*dict(problem.aims), *problem.ranges)}
    )
    model = dataclasses.replace(model, errors_if_unused={})  # each search uses one signal
    # A confidence set shares its risk among all the problem's signals, so there they all stay.
    whole = isinstance(problem.uncertainty, Confidence)
    for index, limit in enumerate(problem.constraints):
        axis = RadiusAxis(model, problem if whole else problem.optimising(limit, keeping=[limit]))
        slack = partial(_slack, rules, policy.weights, index if whole else 0)
        found.append(BreakEven(limit.signal, limit.sense, limit.limit, _last_radius(axis, slack)))
    return found


def _slack(rules: Sequence[Rule], weights: Floats, index: int, judge: Judge) -> float:
    """One limit's sure slack, to two digits or as rounding allows. No other term is valued."""
    goal = judge.setting.goal(0)
    term, accuracy = goal.limited[index], np.full(len(goal.units), np.inf)
    for share in (1e-3, 1e-6, 1e-10, 0.0):
        accuracy[term] = share * goal.sizes[term]
        mixture = judge.mixture(rules, weights, accuracy)
        slack = float(mixture.mean(lambda c: (c.sure + c.rounding)[term] - goal.floors[index]))
        if mixture.mean(lambda c: c.errors[term]) <= 0.01 * abs(slack):
            break
    return slack


def _last_radius(axis: RadiusAxis, slack_under: Callable[[Judge], float]) -> float | None:
    from scipy.optimize import brentq

    held = [0.0]

    @cache
    def slack(radius: float) -> float:
        try:
            room = slack_under(axis.judge_at(radius))
        except InputError:
            if not radius:
                raise
            return -1e100  # at discount 1, a set this large lets the process run for ever
        if room >= 0:
            held.append(radius)
        return room or 1e-300  # a stretch of no slack at all is not where the limit gives way

    if slack(0.0) < 0:
        return None
    above = min(axis.own or 0.1, axis.most)
    while slack(above) >= 0:
        if above >= axis.most:
            return math.inf
        above = min(4 * above, axis.most)
    brentq(slack, max(held), above, xtol=1e-11 * above, rtol=1e-7, maxiter=300, disp=False)
    return max(held)
