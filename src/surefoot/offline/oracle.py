"""Fitted Q iteration as the game's oracle. Held-out rows or a simulator value its answers."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.offline.cells import NearestCells
from surefoot.offline.checkpoint import Checkpoint, Entry
from surefoot.offline.estimation import Estimate
from surefoot.offline.fitted_q import greedy_in, law_at
from surefoot.offline.own_worst_cases import improved
from surefoot.offline.regressor import QFunction
from surefoot.offline.ridge import RidgeQ
from surefoot.offline.rule import QRule
from surefoot.offline.setting import Fold, Setting
from surefoot.offline.verdict import is_sound, rounding
from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Column, Query, Response
from surefoot.simulation.examiner import Examiner

_TRIAL_SHARE, _FEWEST_TRIALS, _MOST_TRIALS = 1 / 100, 8, 1024
_SIGMAS = 3.0


@dataclass(frozen=True, eq=False)
class Answer:
    """Rules to be drawn with equal chances: usually one for each fold."""

    rules: list[QRule]
    digests: list[str]
    """Of each rule's actions on the log. Rules that agree there count as the same."""
    estimates: list[Estimate]
    """By the fold's held-out rows. Empty where a simulator judges."""
    folds: Sequence[int] = (0, 1)

    @property
    def estimate(self) -> Estimate:
        return Estimate.across(self.estimates)


@dataclass
class FittedOracle:
    setting: Setting
    folds: Sequence[Fold]
    seed: int
    clock: Clock
    checkpoint: Checkpoint
    examiner: Examiner | None = None
    efforts: int = 1
    answers: list[Answer] = field(default_factory=list)
    columns: dict[str, Column[Answer]] = field(default_factory=dict)

    def respond(self, query: Query[Answer]) -> Response[Answer]:
        sizes = query.weights * self.setting.bellman.units
        answer = self._answer(query.weights / sizes.sum())
        self.answers.append(answer)
        found = [answer]
        if query.effort and len(set(answer.digests)) > 1:
            found += [self._alone(answer, at) for at in answer.folds]
        return Response([self._column(each) for each in found])

    def _column(self, answer: Answer) -> Column[Answer]:
        key = f"{answer.folds} {answer.digests}"
        if key not in self.columns:
            if self.examiner is None:
                values, errors = self._on_log(answer), 0 * self.setting.bellman.units
            else:
                values, errors = self._simulated(answer)
            forgiven = rounding(self.setting, values)
            self.columns[key] = Column(answer, key, values, errors, forgiven)
        return self.columns[key]

    def _alone(self, answer: Answer, at: int) -> Answer:
        """One fold's rule by itself. No price deters the other if it never saw a rare harm."""
        rule = answer.rules[at]
        found = answer.estimates[at].or_worse(self.judged_again(rule, 1 - at, nominal=False))
        return Answer([rule], [answer.digests[at]], [found], [at])

    def refine(self, column: Column[Answer], accuracy: Floats) -> bool:
        return False

    def _on_log(self, answer: Answer) -> Floats:
        """The objective's estimate, and each limited signal's less its margin."""
        found, bellman = answer.estimate, self.setting.bellman
        if not is_sound(found):
            # Below every floor and every sound column, in the same order among themselves.
            top = np.minimum(bellman.low, np.append(np.inf, self.setting.floors)) - bellman.units
            return np.asarray(top + bellman.clipped(found.values) - bellman.high)
        return np.asarray(found.values - np.append(0.0, self.setting.margin(found)[1:]))

    def _simulated(self, answer: Answer) -> tuple[Floats, Floats]:
        """Mean scores, and their errors: a rule that was lucky must not end the search."""
        assert self.examiner is not None
        examiner, (rule,) = self.examiner, answer.rules
        first = examiner.trial(rule, self.seed, _FEWEST_TRIALS)
        affordable = _TRIAL_SHARE * examiner.steps * first.episodes / first.steps
        count = 2 ** int(math.log2(np.clip(affordable, _FEWEST_TRIALS, _MOST_TRIALS)))
        scores = examiner.trial(rule, self.seed, count)
        limited = scores.low[0, 1:]
        errors = _SIGMAS * limited.std(axis=-1) / math.sqrt(scores.episodes)
        return np.append(scores.estimate[0, 0].mean(), limited.mean(-1)), np.append(0.0, errors)

    def _answer(self, weights: Floats) -> Answer:
        name = f"answer-{len(self.answers)}"
        kept = self.checkpoint.read(name)
        # A checkpoint of version 0.1.0 has no mask rows for repeated observations.
        if kept is not None and kept.arrays["allowed-0"].shape != self.folds[0].allowed.shape:
            kept = None
        if kept is not None and kept.data["weights"] == weights.tolist():
            rules = [
                self._rule(q, kept.arrays[f"allowed-{at}"], weights)
                for at, q in enumerate(kept.functions)
            ]
            return Answer(
                rules, kept.data["digests"], [*map(Estimate.from_json, kept.data["found"])]
            )
        solved = [self._solve(at, weights) for at in range(len(self.folds))]
        rules, digests, found = ([*column] for column in zip(*solved, strict=True))
        answer = Answer(rules, digests, found if self.examiner is None else [])
        # A solve that was cut short is not what a resumed run should build on.
        if self.clock.reason is None:
            data: dict[str, Any] = {"weights": weights.tolist(), "digests": digests}
            data["found"] = [each.to_json() for each in answer.estimates]
            arrays = {f"allowed-{at}": rule.allowed for at, rule in enumerate(rules)}
            self.checkpoint.write(name, Entry(data, [rule.q for rule in rules], arrays))
        return answer

    def _solve(self, at: int, weights: Floats) -> tuple[QRule, str, Estimate | None]:
        setting, fold, units = self.setting, self.folds[at], self.setting.bellman.units
        nearest = min(
            (answer.rules[at] for answer in reversed(self.answers)),
            key=lambda rule: float(np.abs(rule.weights - weights) @ units),
            default=None,
        )
        seed = int(np.random.default_rng([self.seed, len(self.answers), at]).integers(1 << 31))
        start = None if nearest is None else nearest.q
        fit = fold.learner.iterate(
            setting.bellman, weights, fold.allowed, start, seed, self.clock.expired
        )
        allowed, bellman = fold.allowed, setting.bellman
        if setting.tabular and bellman.estimated.any() and np.count_nonzero(weights) > 1:
            allowed = improved(fold.learner, bellman, weights, allowed, fit)
        rule = self._rule(fit.frozen(), allowed, weights)
        decide = greedy_in(fit, weights, allowed)
        law = law_at(fold.evaluator.sample, decide)
        digest = hashlib.sha256(law.tobytes()).hexdigest()
        if self.examiner is not None:
            return rule, digest, None
        for answer in self.answers:
            if answer.digests[at] == digest:
                return answer.rules[at], digest, answer.estimates[at]
        return rule, digest, setting.judge(fold, decide, rule.q, seed, law=law)

    def _rule(self, q: QFunction, allowed: Flags, weights: Floats) -> QRule:
        setting, locate = self.setting, self.setting.cells.locate
        shared = isinstance(q, RidgeQ) and isinstance(locate, NearestCells)
        shared = shared and getattr(locate, "embedding", None) is setting.regressor.embedding()
        log, index = setting.log, self.folds[0].held.support.index
        return QRule(q, weights, locate, allowed, log.encoding, log.action_labels, shared, index)

    def judged_again(self, rule: QRule, at: int, nominal: bool) -> Estimate:
        """Evaluate a rule of one fold, perhaps without the uncertainty."""
        fold = self.folds[at]
        fit = fold.learner.fitter.begin(len(rule.weights), rule.q, self.seed)
        decide = greedy_in(fit, rule.weights, rule.allowed)
        return self.setting.judge(fold, decide, rule.q, self.seed, nominal)
