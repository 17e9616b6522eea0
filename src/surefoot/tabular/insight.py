"""What explains a result: the cost of robustness, value against radius, and the harms."""

from typing import Any

from surefoot.core.options import Options
from surefoot.core.results import Harm, Insight, Result
from surefoot.optimize.clock import Clock
from surefoot.tabular.by_radius import RadiusAxis, curve
from surefoot.tabular.judge import Judge
from surefoot.tabular.model import Model
from surefoot.tabular.setting import Setting
from surefoot.tabular.solver import Solver
from surefoot.tabular.verdict import judge_policy, worst_cases
from surefoot.tabular.worst_transitions import harms

_SECONDS_AFTER_A_STOP = 2.0


def explain(model: Model, result: Result) -> Insight:
    """After a stopped search, or at Ctrl-C, the parts that there is no time for are left out."""
    if model.scenarios:
        return Insight()
    setting, found = Setting(model, result.problem), dict[str, Any]()
    judge, accuracy = Judge(setting), 1e-5 * setting.goal(0).sizes
    clock, axis = (
        Clock(_SECONDS_AFTER_A_STOP if result.stopped else None),
        RadiusAxis(model, result.problem),
    )
    with clock.catching_interrupts():
        if setting.nominal is not None and not setting.linear:
            trusting = Solver(setting.nominal, Options(tolerance=1e-5), clock).run()
            if trusting.status == "optimal":
                worst = worst_cases(setting, judge_policy(judge, trusting.policy, accuracy))
                found = {"trusting_value": trusting.value, "trusting_worst_cases": tuple(worst[1:])}
        # A signal that is both the objective and limited in the same direction has one worst case.
        hurt, aims = list[Harm](), sorted({setting.aims.index(aim) for aim in setting.aims})
        if not (setting.linear or clock.expired()):
            mixture = judge_policy(judge, result.policy, accuracy)
            for aim in aims:
                hurt += [] if clock.expired() else harms(judge, mixture, aim)
        points = curve(axis, result.policy, 9 if len(model.successor) < 1e6 else 5, clock)
    return Insight(
        radius_label=axis.label,
        radius=axis.own,
        by_radius=tuple(points),
        harms=tuple(hurt),
        **found,
    )
