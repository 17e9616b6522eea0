"""How often a violated limit is claimed to hold, and how often a limit with slack is certified.

python -m benchmarks.calibration [rare] [tables] [generators] [wrappers] [vectors] [--seeds 200]
"""

import argparse
import logging
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import polars as pl
from gymnasium.vector import SyncVectorEnv

import surefoot as sf
from benchmarks import calibration_tasks as tasks
from benchmarks.timing import header, line, target, with_parts

EPISODE_COUNT = 256
NEAR_FRACTION, FAR_FRACTION = 0.99, 0.5
"""The violated limits, as fractions of the true cost."""


class Case(NamedTuple):
    name: str
    true_cost: float
    slack_limit: float
    is_certifiable: bool
    """Whether the cost has a declared range, and an episode is a function of its seed."""
    check_limit: Callable[[float, int], bool]
    """From a limit and a seed, to whether the limit is claimed to hold."""


def make_case(
    name: str,
    make_env: Callable[[int], gym.Env],
    is_certifiable: bool,
    probability: float = 0.2,
    size: float = 1.0,
    episode_count: int | None = EPISODE_COUNT,
) -> Case:
    """An episode of `make_env(seed)` costs `size` with probability `probability`.

    An `episode_count` of None uses the default rule, which stops once the limit is settled.
    """

    def check_limit(limit: float, seed: int) -> bool:
        problem = sf.Problem(maximize="reward", constraints=[f"cost <= {limit}"], discount=1)
        env, rule = partial(make_env, seed), tasks.ConstantRule()
        return sf.evaluate(rule, env, problem, episodes=episode_count, seed=seed).holds

    # Six standard errors, and twice the margin that a bound needs for an unobserved event.
    standard_error = math.sqrt(probability * (1 - probability) / EPISODE_COUNT)
    slack = 6 * standard_error + 2 * 3.7 / EPISODE_COUNT
    return Case(name, size * probability, size * (probability + slack), is_certifiable, check_limit)


def list_rare_cases() -> list[Case]:
    """A third of the runs observe no fault."""
    fault = 0.004, 250.0
    return [
        make_case("Rare cost, no range", lambda _: tasks.FaultEnv(*fault, False), False, *fault),
        make_case("Rare cost, range", lambda _: tasks.FaultEnv(*fault), True, *fault),
        make_case(
            "The same, default stopping", lambda _: tasks.FaultEnv(*fault), True, *fault, None
        ),
    ]


def check_on_counts(ranges, step_count: int, limit: float, seed: int) -> bool:
    """Each step fails with probability 0.002 at cost 100."""
    failure_count = int(np.random.default_rng(seed).binomial(step_count, 0.002))
    rows = [("up", "run", "up", step_count - failure_count, 0.0)]
    rows += [("up", "run", "failed", failure_count, 100.0)] * bool(failure_count)
    table = pl.DataFrame(rows, ["state", "action", "next_state", "count", "cost"], orient="row")
    problem = sf.Problem(
        minimize="cost", constraints=[f"cost <= {limit}"], discount=0.9, ranges=ranges
    )
    return sf.solve(sf.read_model(table, "up", terminal=["failed"]), problem).holds


def list_table_cases() -> list[Case]:
    true_cost = 100 * 0.002 / (1 - 0.9 * 0.998)
    with_range = partial(check_on_counts, {"cost": (0, 100)})
    return [
        Case(
            "Unobserved failure, no range",
            true_cost,
            40,
            False,
            partial(check_on_counts, None, 512),
        ),
        Case("Unobserved failure, range", true_cost, 40, True, partial(with_range, 512)),
        Case("The same, 20,000 steps", true_cost, 2 * true_cost, True, partial(with_range, 20_000)),
    ]


def list_generator_cases() -> list[Case]:
    make_rare_env = partial(tasks.ConstructorSeededEnv, probability=0.03)
    return [
        make_case("Generator seeded in the constructor", tasks.ConstructorSeededEnv, False),
        make_case("The same, with a rarer fault", make_rare_env, False, 0.03),
        make_case("Corrected: seeded in reset", tasks.ResetSeededEnv, True),
        make_case("Global np.random", lambda _: tasks.GlobalGeneratorEnv(), True),
        make_case("Calendar that advances", lambda _: tasks.CalendarEnv(), False),
        make_case("Corrected: random day", lambda _: tasks.RandomDayEnv(), True),
    ]


def list_wrapper_cases() -> list[Case]:
    penalty = 0.004, 250.0

    def make_noisy_env(_):
        return tasks.ActuatorFault(tasks.DeterministicEnv(), 0.05)

    def make_penalty_env(has_declarations, _):
        return tasks.Penalty(tasks.FaultEnv(0.0), *penalty, has_declarations)

    def make_standard_env(_):
        env = gym.wrappers.OrderEnforcing(gym.wrappers.TimeLimit(tasks.FaultEnv(), 1))
        return gym.wrappers.RecordEpisodeStatistics(env)

    return [
        make_case("Noise over is_deterministic", make_noisy_env, True, 0.05),
        make_case("Penalty over an inner range", partial(make_penalty_env, False), False, *penalty),
        make_case("Corrected: wrapper's range", partial(make_penalty_env, True), True, *penalty),
        make_case("Standard wrappers", make_standard_env, True),
    ]


def list_vector_cases() -> list[Case]:
    def vectorize_factory(make_env):
        return lambda seed: SyncVectorEnv([partial(make_env, seed)] * 32)

    make_mixed_env = vectorize_factory(lambda _: tasks.FaultEnv(size=0.7))
    return [
        make_case("Vector, int and float costs", make_mixed_env, True, size=0.7),
        make_case("Vector, equal generators", vectorize_factory(tasks.ConstructorSeededEnv), False),
        make_case("Corrected: seeded in reset", vectorize_factory(tasks.ResetSeededEnv), True),
    ]


PARTS = {
    "rare": list_rare_cases,
    "tables": list_table_cases,
    "generators": list_generator_cases,
    "wrappers": list_wrapper_cases,
    "vectors": list_vector_cases,
}


def run_cases(cases: list[Case], seed_count: int) -> None:
    columns = ("True cost", "False, near", "False, far", "Limit with slack", "Certified")
    header(f"Claims over {seed_count} seeds", "Case", *columns)
    false_rates, certified_rates = [], []
    for case in cases:
        limits = NEAR_FRACTION * case.true_cost, FAR_FRACTION * case.true_cost, case.slack_limit
        near, far, certified = (
            100 * np.mean([case.check_limit(limit, seed) for seed in range(seed_count)])
            for limit in limits
        )
        false_rates += [near, far]
        certified_rates += [certified] * case.is_certifiable
        rates = f"{near:g}%", f"{far:g}%", f"{case.slack_limit:.3g}", f"{certified:g}%"
        line([case.name, f"{case.true_cost:.3g}", *rates])
    target("false claims", false_rates, "%", most=5)
    target("certified limits with slack", certified_rates, "%", least=90)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=200)
    arguments = with_parts(parser, PARTS)
    logging.getLogger("surefoot").setLevel(logging.ERROR)
    run_cases(
        [case for name in arguments.parts or PARTS for case in PARTS[name]()], arguments.seeds
    )
