"""The demo: when to overhaul a pump, if it may wear faster than its model says."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from surefoot.api.evaluate import evaluate
from surefoot.api.solution import Solution
from surefoot.api.solve import solve
from surefoot.core.policy import Policy
from surefoot.core.problem import Problem
from surefoot.formats.problem_file import read_job
from surefoot.formats.read import read_model
from surefoot.report.display import Flag, Table
from surefoot.tabular.model import Model
from surefoot.uncertainty.base import Nominal
from surefoot.uncertainty.kl import KL

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.text import Text

PROBLEM_FILE = Path(__file__).with_name("data") / "pumps.toml"
FASTER = 0.2
"""In the shifted world, each chance of wear or breakdown in a running week is this much higher."""

_RUNNING = ("run", "run gently")
_SELDOM = 0.005
"""An action that is less likely than this would print as 0%."""


def demo_model() -> Model:
    """A pump that wears week by week, with the signals `profit` and `outage`."""
    job = read_job(PROBLEM_FILE)
    return read_model(job.model, initial=job.initial)


def demo_problem() -> Problem:
    """The most profit from the demo's pump, within a limit on outage."""
    return read_job(PROBLEM_FILE).problem()


def wearing_faster(model: Model, share: float) -> Model:
    """The model in which a running pump is `share` more likely to leave its condition."""
    codes = [model.actions.position(action) for action in _RUNNING]
    running = model.per_outcome(np.isin(model.row_action, codes))
    stays, law = model.successor == model.per_outcome(model.row_state), model.probability
    faster = np.where(stays, 1 - (1 + share) * (1 - law), (1 + share) * law)
    return dataclasses.replace(model, probability=np.where(running, faster, law))


@dataclass(frozen=True)
class Trial:
    """One plan, evaluated in three worlds."""

    modelled: Solution
    shifted: Solution
    worst: Solution

    def to_dict(self) -> dict[str, Any]:
        return {world: result.to_dict() for world, result in vars(self).items()}


@dataclass(frozen=True)
class Demo:
    """The plan that trusts the model, the plan that does not, and how each fares."""

    model: Model
    trusting: Solution
    robust: Solution
    trusting_trial: Trial
    robust_trial: Trial
    divergence: float
    """The largest KL divergence of a shifted row from the model's."""

    @property
    def radius(self) -> float:
        uncertainty = self.robust.problem.uncertainty
        assert isinstance(uncertainty, KL)
        return float(np.asarray(uncertainty.radius).max())

    @property
    def inside(self) -> bool:
        """Whether the shifted world lies in the problem's set."""
        return self.divergence <= self.radius

    @property
    def price(self) -> float:
        """The profit that the robust plan gives up if the model is right."""
        return self.trusting_trial.modelled.value - self.robust_trial.modelled.value

    @property
    def price_share(self) -> float:
        return self.price / self.trusting_trial.modelled.value

    def to_dict(self) -> dict[str, Any]:
        """The numbers, as `--json` prints them. The robust plan's are at the top level."""
        shift = {"divergence": self.divergence, "radius": self.radius, "inside": self.inside}
        return self.robust.to_dict() | {
            "shift": {"faster_wear": FASTER, **shift},
            "trusting": self.trusting_trial.to_dict(),
            "robust": self.robust_trial.to_dict(),
            "price_of_robustness": self.price,
        }


def run_demo() -> Demo:
    """Solve with and without the uncertainty, and try both plans on a pump that wears faster."""
    model, problem = demo_model(), demo_problem()
    shifted, exact = wearing_faster(model, FASTER), problem.under(Nominal())

    def trial(plan: Solution) -> Trial:
        worlds = (model, exact), (shifted, exact), (model, problem)
        return Trial(*(evaluate(plan, *world) for world in worlds))

    trusting, robust = solve(model, exact), solve(model, problem)
    terms = shifted.probability * np.log(shifted.probability / model.probability)
    divergence = float(model.over_rows(np.add, terms).max())
    return Demo(model, trusting, robust, trial(trusting), trial(robust), divergence)


def demo_view(demo: Demo) -> RenderableType:
    """The story, on one screen."""
    from rich.text import Text

    from surefoot.report.terminal import stacked

    problem = demo.robust.problem
    limit = problem.constraints[0].limit
    question = Text.assemble(
        ("When should a pump be overhauled?", "bold"),
        f" Earn the most, and lose at most {limit:g} week{'' if limit == 1 else 's'} to breakdowns "
        f"(expected, at a weekly discount of {problem.discount:g}). The wear rates are estimates: "
        f"one plan trusts them, the other allows for an error of {problem.uncertainty}.",
    )
    return stacked([question, _plans(demo), _outcomes(demo), _moral(demo)])


def _advice(policy: Policy, state: str) -> str:
    chances: dict[str, float] = {}
    for weight, rule in zip(policy.weights.tolist(), policy.tables, strict=True):
        for action, chance in rule.probabilities(state).items():
            chances[action] = chances.get(action, 0.0) + weight * chance
    likely = sorted((a for a in chances if chances[a] >= _SELDOM), key=lambda a: -chances[a])
    return likely[0] if len(likely) == 1 else ", ".join(f"{a} {chances[a]:.0%}" for a in likely)


def _plans(demo: Demo) -> Table:
    model, plans = demo.model, (demo.trusting.policy, demo.robust.policy)
    states = [model.states[s] for s in np.flatnonzero(np.diff(model.state_start) > 1).tolist()]
    rows = [[state, *(_advice(plan, state) for plan in plans)] for state in states]
    return Table("What each plan does", ["condition", "trusting plan", "robust plan"], "lll", rows)


def _figures(result: Solution) -> list[str | Flag]:
    shown = f"{result.constraints[0].worst_case:.2f}"
    outage = Flag(f"{shown} kept", "good") if result.holds else Flag(f"{shown} broken", "bad")
    return [f"{result.value:.1f}", outage]


def _outcomes(demo: Demo) -> Table:
    trusting, robust = demo.trusting_trial, demo.robust_trial
    worlds = {
        "as modelled": (trusting.modelled, robust.modelled),
        f"{FASTER:.0%} faster wear": (trusting.shifted, robust.shifted),
        "worst in the set": (trusting.worst, robust.worst),
    }
    rows = [[name, *_figures(one), *_figures(other)] for name, (one, other) in worlds.items()]
    columns = ["world", "trusting: profit", "outage", "robust: profit", "outage"]
    return Table("How each plan fares", columns, "lrlrl", rows)


def _moral(demo: Demo) -> Text:
    from rich.text import Text

    def fate(trial: Trial) -> str:
        return "keeps" if trial.shifted.holds else "breaks"

    return Text.assemble(
        f"Wear that is {FASTER:.0%} faster lies {'inside' if demo.inside else 'outside'} the set: "
        f"its largest KL divergence is {demo.divergence:.4f}, against a radius of {demo.radius:g}. "
        f"There the trusting plan {fate(demo.trusting_trial)} the limit and the robust plan "
        f"{fate(demo.robust_trial)} it. ",
        (f"The price is {demo.price_share:.1%} of the profit", "bold"),
        f" ({demo.price:.1f} thousand) if the model was right after all.",
    )
