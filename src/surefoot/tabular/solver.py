"""Solving a problem on a table: the game, then the status that its outcome supports."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from surefoot.core.options import METHODS, Options
from surefoot.core.results import Clash, Result, Round, Status
from surefoot.errors import InputError
from surefoot.optimize.clock import Clock
from surefoot.optimize.column_generation import ColumnGeneration
from surefoot.optimize.game import Ledger, Mixture, Player, Standing, play
from surefoot.optimize.no_regret import NoRegret, usual_scales
from surefoot.tabular.deterministic import PlainRule
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.model import Model
from surefoot.tabular.oracle import TableOracle
from surefoot.tabular.setting import Setting
from surefoot.tabular.verdict import mark_unverified, measured, policy_of

Progress = Callable[[Round], None]

_NO_REGRET_ROUNDS = 5000


def is_cheap(model: Model) -> bool:
    """Whether a round takes so little time that there is no reason to save any."""
    return len(model.successor) < 10_000


class Solver:
    """One solve. `oracle` may come from an earlier one with other limits."""

    def __init__(
        self,
        setting: Setting,
        options: Options,
        clock: Clock,
        progress: Progress | None = None,
        oracle: TableOracle | None = None,
    ) -> None:
        self._setting, self._options, self._clock, self._progress = (
            setting,
            options,
            clock,
            progress,
        )
        self.goal = setting.goal(options.tolerance)
        # On a small model the last few rounds cost nothing, and they make the prices exact.
        finer = options.tolerance * (1e-3 if is_cheap(setting.model) else 1)
        self.ledger: Ledger[Rule] = Ledger(setting.goal(finer))
        self.oracle = oracle or TableOracle(
            Judge(setting), clock, options.seed, randomised=not options.deterministic
        )
        self._history: list[Round] = []
        self._notes = setting.notes

    def run(self, began: float = 0.0) -> Result:
        """`began` is when this solve started, on a clock that others have used too."""
        options, goal, ledger = self._options, self.goal, self.ledger
        default_rounds = math.inf if options.method == METHODS[0] else _NO_REGRET_ROUNDS
        rounds = options.max_rounds or default_rounds
        standing = play(self._player(), self.oracle, ledger, self._clock, rounds, self._watch)
        self.mixture, prices, cost = standing.mixture, standing.prices, None
        if options.deterministic:
            prices, cost = None, self._choose_plain_rule(standing)
        mixture, sign = self.mixture, self._setting.problem.sign
        holds, value = mixture.holds(goal), mixture.value(goal)
        earned = float(mixture.mean(lambda c: c.values)[goal.objective].min())
        bound = max(ledger.bound, earned) if holds else ledger.bound
        status: Status = "infeasible" if ledger.refutation is not None else "unknown"
        if holds:
            status = "optimal" if bound - value <= goal.gap_allowed(earned) else "feasible"
        stopped = (
            None if status == "optimal" and not self._clock.interrupted else self._clock.reason
        )
        if status == "unknown" and options.method != METHODS[0]:
            self._notes.append(
                "A small duality gap does not mean that the limits hold, and this mixture breaks "
                "one. The default method keeps limits exactly."
            )
        result = Result(
            policy=policy_of(self._setting, mixture),
            status=status,
            bound=None if status == "infeasible" or math.isinf(bound) else sign * bound + 0.0,
            clashes=self._clashes() if status == "infeasible" else [],
            history=self._history,
            stopped=stopped,
            notes=self._notes,
            settings=dataclasses.asdict(options),
            cost_of_determinism=cost,
            **measured(
                self.oracle.judge, self._setting, goal, mixture, prices, goal.final_accuracy
            ),
            seconds=self._clock.seconds - began,
        )
        return mark_unverified(self._setting, result)

    def _player(self) -> Player[Rule]:
        options, goal = self._options, self.goal
        if options.method == METHODS[0]:
            return ColumnGeneration(self.oracle, self.ledger, self.oracle.negligible)
        if len(goal.objective) > 1:
            raise InputError(f"method {options.method} is for per-row sets, not for scenarios.")
        bound, gap = usual_scales(goal, self._setting.stages[0].world.horizon)
        bound, gap = options.price_bound or bound, options.target_gap or gap
        return NoRegret(self.oracle, self.ledger, options.method, bound, options.learning_rate, gap)

    def _watch(self, standing: Standing[Rule]) -> None:
        goal, mixture, sign = self.goal, standing.mixture, self._setting.problem.sign
        prices = () if standing.prices is None else self._setting.by_signal(standing.prices).sum(1)
        self._history.append(
            Round(
                seconds=self._clock.seconds,
                value=sign * mixture.value(goal) if mixture.holds(goal) else None,
                bound=sign * self.ledger.bound if math.isfinite(self.ledger.bound) else None,
                prices=tuple(float(price) for price in prices),
                l_max=standing.l_max,
                l_min=standing.l_min,
            )
        )
        if self._progress is not None:
            self._progress(self._history[-1])

    def _choose_plain_rule(self, mixed: Standing[Rule]) -> float | None:
        """Replace the mixture by one rule. Gives what that costs, if the rule keeps the limits."""
        search = PlainRule(self.oracle.judge, self.goal, self._clock)
        self.mixture = Mixture.of(search.search(self.oracle, self.ledger, mixed))
        if not self.mixture.holds(self.goal):
            if mixed.prices is not None:
                found = "No deterministic rule keeps" if search.exact else "No rule found keeps"
                self._notes.append(f"{found} the limits, but a mixture of rules does.")
            return None
        if search.exact:
            self._notes.append("No deterministic rule that keeps the limits does better.")
        cost = max(mixed.mixture.value(self.goal) - self.mixture.value(self.goal), 0.0)
        return cost if mixed.prices is not None else 0.0

    def shortfall(self, index: int, others: bool) -> float | None:
        """How far a limit's signal falls short at best, alone or within the other limits."""
        goal, stages = self.goal, len(self._setting.stages)
        own = np.arange(len(goal.limited)) // stages == index
        kept = ~own & others
        turned = dataclasses.replace(
            goal, objective=goal.limited[own], limited=goal.limited[kept], floors=goal.floors[kept]
        )
        ledger: Ledger[Rule] = Ledger(turned)
        ledger.inherit(self.ledger)
        player = ColumnGeneration(self.oracle, ledger, self.oracle.negligible)
        best = play(player, self.oracle, ledger, self._clock).mixture
        self.ledger.columns.update(ledger.columns)
        reached = best.value(turned) if others else ledger.bound
        return float(goal.floors[own][0]) - reached if best.holds(turned) else None

    def _clashes(self) -> list[Clash]:
        """The limits that cannot be kept even alone, or else those that the proof uses."""
        goal, setting = self.goal, self._setting
        assert self.ledger.refutation is not None
        short = setting.by_signal(-self.mixture.slack(goal)).max(axis=1)
        broken = np.flatnonzero(short > 0).tolist()
        clashing = [index for index in broken if (self.shortfall(index, others=False) or 0) > 0]
        proof = np.flatnonzero(setting.by_signal(self.ledger.refutation).any(axis=1)).tolist()
        return [
            Clash(index, max(float(short[index]), 0.0), self.shortfall(index, others=True))
            for index in clashing or proof
        ]
