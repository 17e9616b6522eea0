"""Learning from a log: the game, then the verdict of the held-out rows or of a simulator."""

import dataclasses
from collections.abc import Callable

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.options import METHODS, Options
from surefoot.core.policy import Policy
from surefoot.core.results import Result, Round
from surefoot.offline.estimation import Estimate
from surefoot.offline.oracle import Answer, FittedOracle
from surefoot.offline.player import Exploring
from surefoot.offline.rule import QRule
from surefoot.offline.verdict import diagnose, in_own_signs, log_result
from surefoot.optimize.game import Goal, Ledger, Player, Standing, play
from surefoot.optimize.no_regret import NoRegret, usual_scales
from surefoot.simulation.examiner import Examiner
from surefoot.simulation.selection import choose_mixture

Progress = Callable[[Round], None]

_NO_REGRET_ROUNDS = 100


class Learner:
    def __init__(self, oracle: FittedOracle, options: Options, progress: Progress | None) -> None:
        self._oracle, self._options, self._progress = oracle, options, progress
        self._setting, self._clock = oracle.setting, oracle.clock
        units, floors = self._setting.bellman.units, self._setting.floors
        terms = np.arange(len(units))
        self._goal = Goal(terms[:1], terms[1:], floors, units, options.tolerance)
        self._ledger: Ledger[Answer] = Ledger(self._goal)
        self._history: list[Round] = []

    def run(self) -> Result:
        options, clock, examiner = self._options, self._clock, self._oracle.examiner
        usual = min(20 + 10 * len(self._goal.limited), 100)
        rounds = options.max_rounds or (
            usual if options.method == METHODS[0] else _NO_REGRET_ROUNDS
        )
        standing = play(self._player(), self._oracle, self._ledger, clock, rounds, self._watch)
        result = self._on_log(standing) if examiner is None else self._simulated(standing, examiner)
        notes = list(result.notes)
        if not result.holds and result.status != "unverified" and options.method != METHODS[0]:
            notes.append(
                "The uniform mixture nears the limits only as the rounds grow, however small the "
                "duality gap. The default method keeps them wherever its rules can."
            )
        return dataclasses.replace(
            result, history=self._history, stopped=clock.reason, notes=notes, seconds=clock.seconds
        )

    def _player(self) -> Player[Answer]:
        options, goal = self._options, self._goal
        if options.method == METHODS[0]:
            return Exploring(self._ledger, 2 if self._oracle.examiner is None else 5, options.seed)
        bound, gap = usual_scales(goal, 1 / (1 - self._setting.bellman.discount))
        bound, gap = options.price_bound or bound, options.target_gap or gap
        rate = options.learning_rate
        return NoRegret(self._oracle, self._ledger, options.method, bound, rate, gap)

    def _watch(self, standing: Standing[Answer]) -> None:
        mixture = standing.mixture
        on_log = self._oracle.examiner is None
        values = mixture.mean(lambda c: c.plan.estimate.values if on_log else c.values)
        value, *others = in_own_signs(self._setting, values)
        self._history.append(
            Round(
                seconds=self._clock.seconds,
                value=value if mixture.holds(self._goal) else None,
                bound=None,
                prices=() if standing.prices is None else tuple(standing.prices.tolist()),
                l_max=standing.l_max,
                l_min=standing.l_min,
                worst_cases=tuple(others),
            )
        )
        if self._progress is not None:
            self._progress(self._history[-1])

    def _on_log(self, standing: Standing[Answer]) -> Result:
        oracle, mixture = self._oracle, standing.mixture
        answers = [column.plan for column in mixture.columns]
        shares = mixture.weights / [len(answer.rules) for answer in answers]
        alike: dict[str, list[tuple[float, QRule, Estimate]]] = {}
        nominal: Floats | None = 0 * self._goal.units if self._setting.bellman.radius else None
        for answer, share in zip(answers, shares.tolist(), strict=True):
            own = zip(answer.folds, answer.rules, answer.digests, answer.estimates, strict=False)
            for at, rule, digest, found in own:
                alike.setdefault(digest, []).append((share, rule, found))
                if nominal is not None:
                    nominal += share * oracle.judged_again(rule, at, nominal=True).values
        weights = [sum(share for share, _, _ in same) for same in alike.values()]
        parts = []
        for same in alike.values():
            values = np.average([e.values for _, _, e in same], 0, [w for w, _, _ in same])
            parts.append(dataclasses.replace(same[0][2], values=values))
        return log_result(
            self._setting,
            Policy([same[0][1] for same in alike.values()], weights),
            parts,
            ([answer.estimate for answer in answers], mixture.weights),
            nominal,
            self._setting.judging_episodes(oracle.folds),
            standing.prices,
        )

    def _simulated(self, standing: Standing[Answer], examiner: Examiner) -> Result:
        seed, mixture = self._options.seed, standing.mixture
        if self._options.method == METHODS[0]:
            rules = [column.plan.rules[0] for column in self._ledger.columns.values()]
            policy, prices = choose_mixture(examiner, rules, seed)
        else:
            policy = Policy([column.plan.rules[0] for column in mixture.columns], mixture.weights)
            prices = None if standing.prices is None else standing.prices.tolist()
        result = examiner.certify(policy, seed, prices)
        assert result.evidence is not None
        rules = [rule for rule in policy.components if isinstance(rule, QRule)]
        found = [self._oracle.judged_again(rule, 0, nominal=False) for rule in rules]
        diagnostics, notes = diagnose(self._setting, found, policy.weights)
        estimates = in_own_signs(
            self._setting, policy.weights @ np.array([e.values for e in found])
        )
        evidence = dataclasses.replace(
            result.evidence, estimates=tuple(estimates), diagnostics=diagnostics
        )
        own = [f"On the log's own estimates, which decide nothing here: {note}" for note in notes]
        return dataclasses.replace(
            result, evidence=evidence, notes=self._setting.notes + result.notes + own
        )
