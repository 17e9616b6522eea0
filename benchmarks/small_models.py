"""Check `solve` against enumeration on fresh random small models whose limits bind.

python -m benchmarks.small_models --models 200 --seed 0
"""

import argparse
import sys
from collections import defaultdict
from functools import partial

import numpy as np

import surefoot as sf
from benchmarks.timing import duration, header, line, once
from tests import reference
from tests import solver_checks as checks

CHECKS = ("reached", "bound sound", "claims true")


def passes(check, *arguments) -> bool:
    try:
        check(*arguments)
    except AssertionError:
        return False
    return True


def trial(rng: np.random.Generator, uncertainty) -> dict[str, float]:
    table, problem, values = checks.small_job(rng, uncertainty, rng.choice([0.8, 0.9, 0.95]))
    seconds, result = once(partial(sf.solve, checks.model_of(table), problem))
    best = reference.best_mixture(values, reference.floors(problem))
    earned = checks.best_randomised(rng, table, problem, values)
    free = reference.best_mixture(values[:1], np.empty(0))
    allowed = checks.gap_allowed(table, problem, best)
    return {
        "binding": free - best > allowed,
        "reached": passes(checks.check_reaches, table, result, best),
        "beaten": result.holds and problem.sign * result.value - best > allowed,
        "bound sound": passes(checks.check_bound, table, result, earned),
        "claims true": passes(checks.check_claims, table, result),
        "seconds": seconds,
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", type=int, default=200, help="with per-row sets")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sets = checks.SETS | {"scenarios": sf.Scenarios()}
    names = [list(checks.SETS)[k % len(checks.SETS)] for k in range(arguments.models)]
    names += ["scenarios"] * (arguments.models // 4)
    for name in set(names):  # Loading the kernels is not part of a solve.
        trial(np.random.default_rng(0), sets[name])

    trials, failed = defaultdict(list), False
    for index, name in enumerate(names):
        outcome = trial(np.random.default_rng([arguments.seed, index]), sets[name])
        trials[name].append(outcome)
        if wrong := [check for check in CHECKS if not outcome[check]]:
            failed = True
            print(f"Model {index} ({name}) fails: {', '.join(wrong)}")
    trials["all"] = [outcome for group in trials.values() for outcome in group]

    counted = ("binding", "reached", "beaten", "bound sound", "claims true")
    title = "Reached and beaten: the best mixture of deterministic rules, found by enumeration"
    header(title, "Set", "Models", *map(str.capitalize, counted), "Median", "Longest")
    for name, group in trials.items():
        times = [outcome["seconds"] for outcome in group]
        counts = [sum(outcome[key] for outcome in group) for key in counted]
        line([name, len(group), *counts, duration(np.median(times)), duration(max(times))])
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
