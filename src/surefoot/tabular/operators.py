"""The consistency operators of Zhang et al., Distributionally Robust Constrained Reinforcement
Learning under Strong Duality.

Each has the fixed point `Σ w_k·V_k`: every signal's own worst case under the policy, signed so that
more is better, with weight 1 for the objective and its price for each limit. Each has the form

    (T v)(s) = Σ_a π(a|s)·[ offset(s, a) + γ·kept(s, a)·E°[v(s')] ].

`kept` is 1 in (8), and `1 − β` in (11) and (12). In (8) and (11) the offset is what is left of the
worst-case backups, `Σ w_k·(Q_k − γ·kept·E°[V_k])`, so it depends on the whole policy. In (12) it
does not. A terminal state counts as one that loops on itself and pays nothing.
"""

import itertools
import math
from collections.abc import Callable
from functools import cached_property
from typing import Literal

import numpy as np

from surefoot.arrays import Floats
from surefoot.errors import InputError
from surefoot.tabular.analysis import ACCURACY, absolute, averaged, unpaid
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.setting import Setting
from surefoot.tabular.shortening import check_shortening
from surefoot.tabular.slopes import best_rows
from surefoot.tabular.world import Nature, World
from surefoot.uncertainty.base import Nominal
from surefoot.uncertainty.contamination import Contamination

Equation = Literal[8, 11, 12]

MOST_RULES = 1024
"""Up to this many deterministic rules, the best backup is found by trying them all."""


class Consistency:
    """One of the operators, at fixed prices."""

    def __init__(self, setting: Setting, prices: Floats, equation: Equation) -> None:
        _check(setting, equation)
        self.world, self._setting = setting.stages[0].world, setting
        self.model, self._judge = self.world.model, Judge(setting)
        self._plain = World(self.model, self.world.discount, Nature())
        self._unpaid, self._weights = unpaid(self.model), np.append(1.0, prices)
        lost = self.world.nature.radius if equation != 8 else np.zeros(1)
        self._kept: Floats = np.broadcast_to(1 - lost, len(self.model.row_action))
        self.modulus = self.world.discount * float(self._kept.max())
        self.exact_greedy = equation == 12 or setting.linear
        """Whether the offsets are the same for every policy, so that the greedy step is exact."""
        if equation == 12 and not setting.linear:
            check_shortening(setting, self._plain)

    def _later(self, values: Floats) -> Floats:
        """`γ·kept·E°[v]` for each row."""
        return self._kept * self._plain.row_values(self._unpaid, values)

    def _at_end(self, values: Floats) -> Floats:
        return np.where(self.model.live, 0.0, self.modulus * values)

    def _worst_values(self, rule: Rule) -> dict[int, Floats]:
        """The state values of each term that has any weight."""
        judge, units = self._judge, self._setting.units
        column = judge.column(rule, np.full(len(units), np.inf))
        return {
            term: absolute(self.model, judge.valued(column, term, ACCURACY * units[term]))
            for term in np.flatnonzero(self._weights).tolist()
        }

    def fixed_point(self, rule: Rule) -> Floats:
        total = np.zeros(self.world.size)
        for term, values in self._worst_values(rule).items():
            total += self._weights[term] * values
        return total

    def offsets(self, rule: Rule) -> Floats:
        """For every row, whether the rule takes it or not."""
        payoffs, total = self._setting.stages[0].payoffs, np.zeros(len(self._kept))
        if self.exact_greedy:
            # An amount that depends on the next state is lost with the mass that nature takes.
            for weight, payoff in zip(self._weights, payoffs, strict=True):
                total += weight * (payoff.row + self._kept * (payoff.mean - payoff.row))
            return total
        for term, values in self._worst_values(rule).items():
            left = self.world.row_values(payoffs[term], values) - self._later(values)
            total += self._weights[term] * left
        return total

    def for_rule(self, rule: Rule) -> Callable[[Floats], Floats]:
        """`T^π`. Applying it again costs one pass over the rule's own rows."""
        thinned = rule._replace(share=rule.share * self._kept[rule.row])
        chain = self._plain.respond(self._unpaid, self.world.initial, thinned)
        chain = chain._replace(reward=averaged(self.model, rule, self.offsets(rule)))
        return lambda values: self._plain.solver.step(chain, values)[0] + self._at_end(values)

    def greedy(self, values: Floats, held: Rule) -> Rule:
        """Each state's best row, with the offsets frozen at those of the rule `held`."""
        choice = self.world.first_choice()
        choice[self.model.live], _ = best_rows(self.model, self.offsets(held) + self._later(values))
        return self.world.rule(choice)

    @cached_property
    def knows_best(self) -> bool:
        """Whether `best` can be computed."""
        choices = np.diff(self.model.state_start)[self.model.live]
        return self.exact_greedy or float(np.log2(choices).sum()) <= math.log2(MOST_RULES)

    @cached_property
    def _best_offsets(self) -> Floats:
        """For each row, its greatest offset under any deterministic rule that takes it."""
        choice, counts = self.world.first_choice(), np.diff(self.model.state_start)
        if self.exact_greedy:
            return self.offsets(self.world.rule(choice))
        best, open_states = np.full(len(self._kept), -np.inf), np.flatnonzero(counts > 1)
        spans = [range(choice[s], choice[s] + counts[s]) for s in open_states]
        for rows in itertools.product(*spans):
            choice[open_states] = rows
            rule = self.world.rule(choice)
            best[rule.row] = np.maximum(best[rule.row], self.offsets(rule)[rule.row])
        return best

    def best(self, values: Floats) -> Floats:
        """`T*v`: in each state, the greatest backup by any deterministic rule."""
        if not self.knows_best:
            raise InputError(
                "Under this operator the best backup is found only by trying every deterministic "
                f"policy, and the model has more than {MOST_RULES:,}."
            )
        best = self._at_end(values)
        _, best[self.model.live] = best_rows(self.model, self._best_offsets + self._later(values))
        return best


def _check(setting: Setting, equation: Equation) -> None:
    problem, place = setting.problem, f"operator ({equation})"
    if problem.discount == 1:
        raise InputError(f"{place}: the discount must be below 1, or it is no contraction.")
    if setting.model.scenarios:
        raise InputError(
            f"{place}: it needs a set around each row, and scenarios are whole models."
        )
    if equation != 8 and not isinstance(problem.uncertainty, Contamination | Nominal):
        raise InputError(
            f"{place}: it is for contamination, not {problem.uncertainty}. Use "
            "consistency_operator, which is (8)."
        )
