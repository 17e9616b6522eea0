"""The operators of Zhang et al., Distributionally Robust Constrained Reinforcement Learning under
Strong Duality, with the prices' sign corrected.

They act on one number for each state, in the order of `model.states`, of which more is better: the
objective plus each limited signal times its price, where a signal that is minimised or held below
a limit counts negatively.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from surefoot.api.arguments import check_job, policy_argument
from surefoot.arrays import Floats
from surefoot.core.options import whole_number
from surefoot.core.policy import Policy
from surefoot.core.problem import Problem, as_number
from surefoot.errors import InputError
from surefoot.tabular.analysis import per_state
from surefoot.tabular.layout import Rule
from surefoot.tabular.model import Model
from surefoot.tabular.operators import Consistency, Equation
from surefoot.tabular.policy_iteration import Iteration, iterate
from surefoot.tabular.rules import to_rule, to_table_rule
from surefoot.tabular.setting import Setting


class Operator:
    """A consistency operator. A policy is stationary, in any form that `evaluate` takes."""

    def __init__(
        self, model: Model, problem: Problem, prices: Iterable[float], equation: Equation
    ) -> None:
        check_job(model, problem)
        self._model, self.equation = model, equation
        self._inner = Consistency(Setting(model, problem), _prices(prices, problem), equation)

    @property
    def modulus(self) -> float:
        """The factor by which it contracts: `γ` for (8), and `γ(1−β)` for (11) and (12)."""
        return self._inner.modulus

    @property
    def exact_greedy(self) -> bool:
        """Whether `greedy` always reaches `best`: under (12), or with no uncertainty."""
        return self._inner.exact_greedy

    def __call__(self, policy: Any, values: ArrayLike) -> Floats:
        """`T^π v`."""
        return self._inner.for_rule(self._rule(policy))(self._values(values))

    def fixed_point(self, policy: Any) -> Floats:
        """The priced sum of the policy's worst-case state values."""
        return self._inner.fixed_point(self._rule(policy))

    def best(self, values: ArrayLike) -> Floats:
        """`T*v`: in each state, the greatest backup by any deterministic policy.

        Unless `exact_greedy`, this tries every policy, so the model must be small.
        """
        return self._inner.best(self._values(values))

    def greedy(self, values: ArrayLike, policy: Any) -> Policy:
        """In each state the best action, with nature's terms frozen at those of `policy`.

        Those terms change with the policy, so unless `exact_greedy` this is a heuristic.
        """
        rule = self._inner.greedy(self._values(values), self._rule(policy))
        return Policy([to_table_rule(self._model, rule)])

    def _values(self, values: ArrayLike) -> Floats:
        return per_state(self._model, values, "values")

    def _rule(self, given: Any) -> Rule:
        policy = policy_argument(given, self._model)
        if not policy.stationary:
            raise InputError(
                f"policy: an operator needs one rule, not a mixture of {len(policy.components)}."
            )
        return to_rule(self._model, policy.tables[0])

    def __repr__(self) -> str:
        return f"Operator(equation={self.equation}, modulus={self.modulus:g})"


def consistency_operator(model: Model, problem: Problem, prices: Iterable[float] = ()) -> Operator:
    """Operator (8), for any set around each row. `prices` has one for each constraint."""
    return Operator(model, problem, prices, 8)


def contamination_operator(
    model: Model, problem: Problem, prices: Iterable[float] = ()
) -> Operator:
    """Operator (11), for contamination and signals of either sign."""
    return Operator(model, problem, prices, 11)


def shortened_operator(model: Model, problem: Problem, prices: Iterable[float] = ()) -> Operator:
    """Operator (12): the plain backup at the discount `γ(1−β)`.

    An error unless that is the worst case: every signal must be at least 0, with more of it better,
    and nature must be able to reach a fail state.
    """
    return Operator(model, problem, prices, 12)


def modified_policy_iteration(
    operator: Operator,
    *,
    m: float,
    rounds: int,
    start: ArrayLike | None = None,
    approximate: Callable[[Floats], ArrayLike] | None = None,
) -> Iteration:
    """Scheme (9): in each round, take the greedy policy and apply its operator `m` times.

    `m=1` is value iteration and `m=math.inf` is policy iteration. The values `start` at zero unless
    given. `approximate` replaces each round's values, as fitting them would.
    """
    if not isinstance(operator, Operator):
        raise InputError(
            f"Expected an Operator, not {type(operator).__name__}. Make one with "
            "consistency_operator."
        )
    inner = operator._inner
    values = np.zeros(inner.world.size) if start is None else per_state(inner.model, start, "start")
    m = m if m == math.inf else whole_number(m, "m", 1)
    return iterate(inner, values, m, whole_number(rounds, "rounds", 1), approximate)


def _prices(given: Iterable[float], problem: Problem) -> Floats:
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    prices = np.array([as_number(price, "prices: each") for price in listed], np.float64)
    if len(prices) != len(problem.constraints):
        raise InputError(
            f"prices: give one for each constraint, which is {len(problem.constraints)}, "
            f"not {len(prices)}."
        )
    if (prices < 0).any():
        limit = problem.constraints[int(prices.argmin())]
        raise InputError(f"prices: that of '{limit}' must be 0 or more, not {prices.min():g}.")
    return prices
