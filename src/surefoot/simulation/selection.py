"""Choosing a mixture of candidate rules that fresh episodes are likely to confirm.

The game's LP mixes the candidates by their mean scores. Each limit is tightened by what the final
bound will need, and by the noise in both sets of episodes. Only candidates that could enter the
mixture get more episodes.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.policy import Policy, Rule
from surefoot.optimize.game import Column, Goal
from surefoot.optimize.master import Master, solve_master
from surefoot.simulation.betting import betting_floor
from surefoot.simulation.examiner import MOST_EPISODES, Examiner
from surefoot.simulation.scores import Scores, risks

_FIRST, _MOST_CONTENDERS = 8, 4
_SIGMAS, _LEAST_WEIGHT = 2.0, 1e-5


class Choice(NamedTuple):
    policy: Policy
    prices: list[float] | None
    """One for each constraint, where the tightened limits could be met."""


def choose_mixture(examiner: Examiner, rules: Sequence[Rule], seed: int) -> Choice:
    """The best mixture, from trials that take about half as many steps as a verdict may."""
    trials = [examiner.trial(rule, seed, _FIRST) for rule in rules]
    exact = examiner.exact(rules)
    while not exact and len(rules) > 1:
        contenders = _contenders(_mix(examiner, trials, exact, final=False), trials)
        contenders = [at for at in contenders if not examiner.exact([rules[at]])]
        fewest = min((trials[at].episodes for at in contenders), default=MOST_EPISODES)
        behind = [at for at in contenders if trials[at].episodes == fewest]
        spent = sum(trial.steps for trial in trials) + sum(trials[at].steps for at in behind)
        if spent > examiner.steps / 2 or fewest >= MOST_EPISODES // 4 or examiner.stop():
            break
        for at in behind:
            trials[at] = examiner.trial(rules[at], seed, 2 * fewest)
    master = _mix(examiner, trials, exact, final=True)
    mixed = zip(master.mixture.columns, master.mixture.weights.tolist(), strict=True)
    kept: dict[int, float] = defaultdict(float)
    for column, weight in mixed:
        if exact or weight > _LEAST_WEIGHT:
            kept[_steadiest(examiner, rules, trials, column.plan, seed)] += weight
    policy = Policy([rules[at] for at in kept], np.array([*kept.values()]) / sum(kept.values()))
    prices = master.weights.reshape(trials[0].least.shape).sum(axis=0)[1:].tolist()
    return Choice(policy, prices if master.feasible else None)


def _steadiest(
    examiner: Examiner, rules: Sequence[Rule], trials: Sequence[Scores], at: int, seed: int
) -> int:
    """This rule, or a deterministic one that scores the same in every one of its trials.

    Noise that the trials never saw act has gained nothing, and may yet break a limit.
    """
    own = trials[at].low
    for other, rule in () if rules[at].deterministic else enumerate(rules):
        count = min(trials[other].episodes, trials[at].episodes)
        alike = rule.deterministic and (trials[other].low[..., :count] == own[..., :count]).all()
        if alike and (examiner.trial(rule, seed, trials[at].episodes).low == own).all():
            return other
    return at


def _errors(trial: Scores) -> Floats:
    """Standard errors. One made-up step keeps an unseen rare event from counting as none."""
    count = trial.episodes
    return np.asarray(np.sqrt((trial.low.var(-1) + trial.step**2 / count) / count))


def _contenders(master: Master[int], trials: Sequence[Scores]) -> list[int]:
    """The mixture's components, and the few others that noise may have kept out."""
    used = [column.plan for column in master.mixture.columns]
    level = master.weights @ master.mixture.mean(lambda c: c.values)
    hopes = np.array([master.weights @ (t.low.mean(-1) + _errors(t)).ravel() for t in trials])
    hopeful = [at for at in np.argsort(-hopes).tolist() if hopes[at] > level and at not in used]
    return used + hopeful[:_MOST_CONTENDERS]


def _mix(
    examiner: Examiner,
    trials: Sequence[Scores],
    exact: bool,
    final: bool,
) -> Master[int]:
    """Only the `final` mixture allows for the trials' noise, lest a little-tried rule stay so."""
    shape, most = trials[0].least.shape, max(trial.episodes for trial in trials)
    terms = np.arange(math.prod(shape)).reshape(shape)
    limited, columns = terms[:, 1:].ravel(), []
    for at, trial in enumerate(trials):
        values = trial.low.mean(-1)
        values[:, 0] = trial.estimate[:, 0].mean(-1)
        doubt = _SIGMAS * _errors(trial) * (1 - math.sqrt(trial.episodes / most)) * final
        columns.append(Column(at, at, values.ravel(), doubt.ravel(), 1e-13 * abs(values.ravel())))
    units = np.max([abs(column.values) for column in columns], axis=0)
    floors = np.tile(examiner.floors, shape[0])

    def solved(wanted: Floats) -> Master[int]:
        goal = Goal(terms[:, 0], limited, wanted, np.where(units > 0, units, 1.0), 1e-6)
        return solve_master(goal, columns)

    # The margin depends on the mixture, and the mixture on the margin.
    margins = 1e-9 * np.abs(floors)
    master = solved(floors + margins)
    for step in () if exact else (1, 0.5, 0.5, 0.5, None) if final else (1,):
        needed = _margins(examiner, master, trials, final).ravel()[limited]
        margins = margins + step * (needed - margins) if step else np.maximum(margins, needed)
        master = solved(floors + margins)
    if master.feasible:
        return master
    # Among the mixtures that come nearest to the tightened limits, take the best.
    nearest = master.mixture.mean(lambda c: c.sure)[limited]
    best = solved(np.minimum(floors + margins, nearest - 1e-9 * np.abs(nearest)))
    return Master(best.mixture, False, master.weights, master.level)


def _margins(
    examiner: Examiner, master: Master[int], trials: Sequence[Scores], noisy: bool
) -> Floats:
    weights, parts = master.mixture.weights, [trials[c.plan] for c in master.mixture.columns]
    whole, sizes = Scores.pooled(parts), np.array([part.episodes for part in parts])
    length = weights @ [part.steps / part.episodes for part in parts]
    count = min(max(examiner.steps / length, 1.0), MOST_EPISODES)
    shares = (weights / sizes).repeat(sizes)
    noise = np.stack([_errors(part) for part in parts], -1) @ weights * noisy
    margins, risk = np.zeros_like(noise), risks(*noise.shape)
    for scenario, aim in np.ndindex(noise.shape):
        totals, least = whole.floor_of(at := (scenario, aim))
        mean = shares @ totals
        width = mean - betting_floor(totals, least, risk[aim], count * shares)
        margins[at] = width + _SIGMAS * math.sqrt(
            noise[at] ** 2 + shares @ (totals - mean) ** 2 / count
        )
    return margins
