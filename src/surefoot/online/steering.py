"""What each update is asked to do about the limits, as training goes on.

A policy that keeps its limits from the first step often never learns to move: the Hopper stands
still. So the limits are first left aside, and then drawn in from where the policy has got to.
They end a little inside the true ones, by what the final check will need. If the policy cannot
find its way back to them, it starts again under the full limits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.contamination import Backup
from surefoot.online.estimates import Estimator
from surefoot.online.settings import Settings
from surefoot.simulation.examiner import MOST_EPISODES
from surefoot.simulation.scores import risks

_TIGHTENING = 7.0
"""Drawing the limits in takes this many times as long as exploring."""
_CAUTION_FROM, _LAST_CAUTION = 0.85, 2.5
"""The last steps widen the margin, so that there are safer policies to mix with."""
_LAST_RADIUS = 0.15
_QUIETER_FROM, _QUIETER_BY = 0.15, 2.0
_EFFORT_RATE = 15.0
_STUCK = 0.65
"""A policy is stuck if, at full effort, it lags this share of the whole way behind a limit."""


@dataclass(eq=False)
class Pressure:
    """What lasts from update to update. The arrays are by scenario and constraint."""

    gaps: Floats
    """How far each limit was missed when exploring ended, for each unit of an episode's weight.

    So a policy gains no room by ending its episodes sooner, and loses none by surviving.
    """
    effort: Floats
    tightness: float = 0.0
    restarted: bool = False


class Steering:
    def __init__(self, floors: Floats, estimator: Estimator, settings: Settings) -> None:
        self._floors, self._estimator, self._settings = floors, estimator, settings
        self.pressure = Pressure(*np.zeros((2, len(estimator.aims), len(floors))))

    def radius(self, progress: float) -> float:
        """Smaller in the second half, where noise in the steps is what keeps a policy back."""
        share = min(1.0, _LAST_RADIUS + 2 * (1 - _LAST_RADIUS) * (1 - progress))
        return self._settings.radius * share

    def quieting(self, progress: float) -> float:
        """How far the log spread of continuous actions must have fallen by now.

        Noise in the actions breaks limits, and makes the mean stay well clear of them. The
        gradient alone lowers it too slowly.
        """
        return _QUIETER_BY * (progress - _QUIETER_FROM) / (1 - _QUIETER_FROM)

    def violations(self, progress: float, hurry: float) -> Floats | None:
        """How far each limit's present aim is missed, or None while exploring.

        `hurry` is the share of a time limit that has gone, which can only bring the limits forward.
        """
        pressure, free = self.pressure, self._settings.exploration
        caution = 1 + (_LAST_CAUTION - 1) * max(progress - _CAUTION_FROM, 0) / (1 - _CAUTION_FROM)
        missed = self._floors + self._margins(caution) - self._estimator.running.values[:, 1:]
        due = (max(progress, 2 * hurry - 0.5) - free) / (_TIGHTENING * free) if free else 1.0
        pressure.tightness = min(max(pressure.tightness, due), 1.0)
        if not pressure.tightness:
            pressure.gaps = np.maximum(missed, 0.0) / self._estimator.spans[:, None]
            return None
        return np.asarray(missed - self._allowance * self._estimator.spans[:, None])

    @property
    def _allowance(self) -> Floats:
        """What each limit forgives for now, in each step. The last part is the hardest to shed."""
        return (1 - self.pressure.tightness) ** 2 * self.pressure.gaps

    def _margins(self, caution: float) -> Floats:
        """About what the check's bound will lie from its mean, with room for unlucky episodes."""
        estimator, running = self._estimator, self._estimator.running
        scenarios, aims = running.values.shape
        # The check follows an episode until the discount is negligible.
        lengths = estimator.spans * (1 if estimator.discount == 1 else 9)
        budget = self._settings.check_budget(self._settings.steps)
        episodes = np.clip(budget / lengths.sum(), 1, MOST_EPISODES)
        own = zip(estimator.aims, estimator.spans, running.least, running.most, strict=True)
        least, most = np.array([_extremes(*each) for each in own]).transpose(2, 0, 1)[..., 1:]
        unseen = np.maximum(self._floors - least, 0.0) * -np.log(risks(scenarios, aims)[1:])
        margins = 5 * np.sqrt(running.variances[:, 1:] / episodes) + 1.5 * unseen / episodes
        return np.asarray(np.minimum(caution * margins, np.maximum(most - self._floors, 0.0) / 2))

    def learn(self, violations: Floats, reach: Floats, share: float) -> None:
        """Ask more of the costs that stay too high, after an update over `share` of the budget.

        A noisy gradient overstates what a step does for its cost, so CPO alone settles outside its
        limits. This integral of the violation removes that offset.
        """
        scaled = np.divide(violations, reach, out=np.sign(violations), where=reach > 0)
        rate = min(max(_EFFORT_RATE * share, 0.01), 0.1)
        self.pressure.effort = (self.pressure.effort + rate * scaled.clip(-1, 1)).clip(0, 1)

    def give_up_exploring(self, violations: Floats) -> bool:
        """Whether exploring has led where no step leads back. That is said only once."""
        pressure = self.pressure
        gaps = pressure.gaps * self._estimator.spans[:, None]
        lagging = (gaps > 0) & (violations > _STUCK * gaps)
        if not (lagging & (pressure.effort == 1)).any():
            return False
        self.pressure = Pressure(
            0 * pressure.gaps, 0 * pressure.effort, tightness=1.0, restarted=True
        )
        return True

    def scenario_weights(self) -> Floats:
        """A soft minimum: the objective's gradient comes mostly from its worst scenarios."""
        running = self._estimator.running
        lead = running.values[:, 0] - running.values[:, 0].min()
        width = (math.sqrt(running.variances[:, 0].mean()) + lead.max()) / 4
        weights = np.exp(-lead / (width or 1.0))
        return np.asarray(weights / weights.sum())


def _extremes(
    aims: Sequence[Backup], span: float, least: Floats, most: Floats
) -> list[tuple[float, float]]:
    """Each aim's least and greatest total. With no range, the least is one bad step's."""
    found = []
    for aim, low, high in zip(aims, least, most, strict=True):
        horizon = aim.horizon if math.isfinite(aim.horizon) else span
        if aim.ends is None:
            found.append((low, math.inf if high > 0 else 0.0))
        else:
            found.append((min(aim.ends[0], 0.0) * horizon, max(aim.ends[1], 0.0) * horizon))
    return found
