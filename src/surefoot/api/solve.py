"""Solving a table."""

from typing import Any

from surefoot.api.arguments import check_job, policy_argument
from surefoot.api.solution import Solution
from surefoot.core.options import Options
from surefoot.core.policy import Policy
from surefoot.core.problem import Problem
from surefoot.optimize.clock import Clock
from surefoot.tabular.model import Model
from surefoot.tabular.setting import Setting
from surefoot.tabular.solver import Progress, Solver
from surefoot.tabular.stationary import as_stationary


def solve(
    model: Model,
    problem: Problem,
    *,
    method: str = Options.method,
    tolerance: float = Options.tolerance,
    time_limit: float | None = None,
    max_rounds: int | None = None,
    deterministic: bool = False,
    seed: int = 0,
    price_bound: float | None = None,
    learning_rate: float | None = None,
    target_gap: float | None = None,
    progress: Progress | None = None,
) -> Solution:
    """The best policy that keeps the problem's limits in the worst case.

    `tolerance` is the gap to the bound that counts as optimal, as a share of the value or of the
    objective's largest amount, outlying penalties aside. `time_limit`, in seconds, ends the search,
    and also lets it go on past its default effort. `deterministic` asks for one plain rule. `seed`
    drives the restarts that a time limit allows.

    `method` may name a no-regret player: `exponentiated-gradient`, `projected-gradient` or
    `follow-the-regularised-leader`. Those take `price_bound` (B), `learning_rate` (η) and
    `target_gap` (ω).

    `progress` is called after each round. Ctrl-C, `time_limit` and `max_rounds` each give the best
    policy so far under its true status, with the reason in `stopped`.
    """
    check_job(model, problem)
    options = Options(
        method=method,
        tolerance=tolerance,
        time_limit=time_limit,
        max_rounds=max_rounds,
        deterministic=deterministic,
        seed=seed,
        price_bound=price_bound,
        learning_rate=learning_rate,
        target_gap=target_gap,
    )
    clock = Clock(options.time_limit)
    with clock.catching_interrupts():
        return Solution.of(Solver(Setting(model, problem), options, clock, progress).run(), model)


def to_stationary(policy: Any, model: Model, problem: Problem) -> Policy:
    """One randomised rule in place of a mixture. An error if any worst case would suffer."""
    check_job(model, problem)
    return as_stationary(Setting(model, problem), policy_argument(policy, model))
