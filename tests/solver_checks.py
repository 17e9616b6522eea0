"""Between the reference and the product: building the same job in both, and checking claims."""

import dataclasses

import numpy as np
from scipy import sparse

import surefoot as sf
from tests import reference

SETS = {
    "none": sf.Nominal(),
    "contamination": sf.Contamination(0.1),
    "contamination-listed": sf.Contamination(0.2, keep_support=True),
    "l1": sf.L1(0.2),
    "l1-listed": sf.L1(0.4, keep_support=True),
    "tv": sf.TV(0.05),
    "linf": sf.Linf(0.05),
    "linf-listed": sf.Linf(0.1, keep_support=True),
    "interval": sf.Interval(),
    "kl": sf.KL(0.05),
    "chi2": sf.ChiSquare(0.2),
}
BALLS = {kind.name: kind for kind in (sf.Contamination, sf.L1, sf.TV, sf.Linf, sf.KL, sf.ChiSquare)}


def model_of(table):
    if isinstance(table, list):
        return sf.Model.from_scenarios([model_of(part) for part in table])
    states, actions = table.allowed.shape
    starts = np.append(0, table.listed.sum(axis=2).cumsum())

    def matrix(numbers):
        if numbers is None:
            return None
        entries = numbers[table.listed], table.successor[table.listed], starts
        return sparse.csr_array(entries, shape=(states * actions, states))

    signals = {n: matrix(x) if r == "transition" else x for n, (r, x) in table.signals.items()}
    return sf.Model.from_arrays(
        matrix(table.probability),
        signals,
        table.initial,
        low=matrix(table.low),
        high=matrix(table.high),
    )


def problem_of(uncertainty=None, discount=0.9, senses=(">=", "<="), minimize=False):
    """The objective is `f0`, and `f1`, `f2`, ... have limits of 0 in the given senses."""
    return sf.Problem(
        **{"minimize" if minimize else "maximize": "f0"},
        constraints=[f"f{k + 1} {sense} 0" for k, sense in enumerate(senses)],
        discount=discount,
        uncertainty=uncertainty or "none",
    )


def with_floors(problem, floors):
    """The problem with other limits, given with more always better."""
    limits = [
        sf.Constraint(c.signal, c.sense, floor if c.sense == ">=" else -floor)
        for c, floor in zip(problem.constraints, floors, strict=True)
    ]
    return dataclasses.replace(problem, constraints=limits)


def binding(rng, table, problem):
    """The problem with limits that bind, and the signed values of every deterministic rule."""
    values = reference.signed_values(table, problem, reference.deterministic_rules(table))
    return with_floors(problem, reference.binding_floors(rng, values)), values


def reachable(rng, table, problem, rule=None):
    """The problem with limits that one rule, by default a random one, keeps with a little room."""
    rules = reference.random_rules(rng, table) if rule is None else [rule]
    met = reference.signed_values(table, problem, rules)[1:, :, 0].min(axis=1)
    return with_floors(problem, met - 1e-3 * np.abs(met))


def small_job(rng, uncertainty, discount=0.9):
    """A random small table and problem, whose limits bind, and its deterministic rules' values."""
    senses = rng.choice([">=", "<="], rng.integers(1, 3))
    options = {
        "readings": rng.choice(["action", "action", "transition", "dense"], len(senses) + 1),
        "terminals": int(rng.random() < 0.3),
        "signed": rng.random() < 0.5,
        "successors": rng.integers(2, 4),
        "zeros": 0.1,
    }
    states, actions = [(4, 3), (5, 2), (6, 2), (5, 3)][rng.integers(4)]
    if uncertainty.name == "scenarios":
        table = reference.random_scenarios(rng, rng.integers(2, 5), states, actions, **options)
    else:
        table = reference.random_table(rng, states, actions, barred=0.1, **options)
    return table, *binding(
        rng, table, problem_of(uncertainty, discount, senses, rng.random() < 0.3)
    )


def rules_of(policy, table):
    """A policy's components as (S, A) arrays, read through its public interface."""
    first = reference.parts(table)[0]
    rules = np.zeros((len(policy.components), *first.allowed.shape))
    for rule, component in zip(rules, policy.components, strict=True):
        for state in np.flatnonzero(first.live).tolist():
            label = first.states[state] if first.states else state
            for action, chance in component.probabilities(label).items():
                rule[state, first.actions.index(str(action)) if first.actions else action] = chance
    assert not rules[:, ~first.allowed].any(), "a barred action is taken"
    assert np.allclose(rules.sum(axis=2)[:, first.live], 1, rtol=0, atol=1e-12)
    return rules


def policy_of(rules, weights):
    return sf.Policy(
        [{s: dict(enumerate(law)) for s, law in enumerate(rule) if law.any()} for rule in rules],
        weights,
    )


def units(table, problem):
    """Each signal's largest amount."""
    return np.array(
        [
            max(np.abs(t.paid(name)[t.listed]).max() for t in reference.parts(table))
            for name, _ in reference.signs(problem)
        ]
    )


def gap_allowed(table, problem, value):
    return 1e-6 * max(abs(value), units(table, problem)[0] or 1.0)


def check_claims(table, result, rules=None, weights=None):
    """Assert that all that a result says of its policy is so. Gives the true worst cases."""
    problem, horizon = result.problem, 1 / (1 - result.problem.discount)
    if rules is None:
        rules, weights = rules_of(result.policy, table), result.policy.weights
    signs = np.array([sign for _, sign in reference.signs(problem)])
    values = reference.signed_values(table, problem, rules)
    truth = (values @ weights).min(axis=1)
    told = signs * [result.value, *(c.worst_case for c in result.constraints)]
    errors = np.array([result.error, *(c.error for c in result.constraints)])
    # The reference has rounding errors of its own.
    noise = 1e-14 * horizon * np.maximum(units(table, problem), np.abs(values).max(axis=(1, 2)))
    assert (np.abs(told - truth) <= errors + noise).all(), (told, truth - told, errors)

    slack = truth[1:] - reference.floors(problem)
    rounding = 1e-12 * np.abs(truth[1:]) + 3 * horizon * noise[1:]
    held = np.array([c.holds for c in result.constraints], bool)
    assert (slack >= -rounding)[held].all(), f"a limit is said to hold, but the slacks are {slack}"
    assert (result.status in ("optimal", "feasible")) == held.all(), (result.status, held)
    if result.holds and result.bound is not None:
        gap = signs[0] * result.bound - truth[0]
        assert gap >= -result.error - noise[0], f"the policy beats the bound by {-gap}"
        tolerance = result.settings["tolerance"] / 1e-6 * gap_allowed(table, problem, truth[0])
        assert result.status != "optimal" or gap <= 1.001 * tolerance + noise[0], gap
    return signs * truth


def check_bound(table, result, earned):
    """Assert that a result leaves room for a signed value that a policy earns within the limits."""
    assert result.status != "infeasible", "a policy keeps the limits"
    sign = reference.signs(result.problem)[0][1]
    rounding = 1e-3 * gap_allowed(table, result.problem, earned)
    assert result.bound is None or sign * result.bound >= earned - rounding, (result.bound, earned)


def check_reaches(table, result, best):
    """Assert that a result keeps the limits and is as good as the signed value `best`."""
    assert result.holds, (result.status, result.constraints)
    short = best - reference.signs(result.problem)[0][1] * result.value
    assert short <= gap_allowed(table, result.problem, best), f"{short} short of {best}"


def best_randomised(rng, table, problem, values, count=200):
    """The best mixture of the deterministic rules and of some random stationary ones."""
    more = reference.signed_values(table, problem, reference.random_rules(rng, table, count))
    return reference.best_mixture(np.concatenate((values, more), 2), reference.floors(problem))


def check_against_enumeration(rng, table, problem, values, **options):
    result = sf.solve(model_of(table), problem, **options)
    check_claims(table, result)
    check_bound(table, result, best_randomised(rng, table, problem, values, 40))
    check_reaches(table, result, reference.best_mixture(values, reference.floors(problem)))
    passed = [problem.sign * played.value for played in result.history if played.value is not None]
    check_reaches(table, result, max(passed, default=-np.inf))
    assert result.stopped is None
    return result


def check_against_occupancy(table, problem, **options):
    result = sf.solve(model_of(table), problem, **options)
    check_claims(table, result)
    best = reference.signs(problem)[0][1] * reference.occupancy_optimum(table, problem)[0]
    check_bound(table, result, best)
    check_reaches(table, result, best)
    assert result.status == "optimal", (result.value, result.bound)
    assert result.stopped is None
    return result
