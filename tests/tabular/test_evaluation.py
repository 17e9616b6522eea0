"""`evaluate` against the reference, and against values worked out by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surefoot as sf
from tests import reference
from tests.solver_checks import (
    BALLS,
    SETS,
    check_claims,
    model_of,
    policy_of,
    problem_of,
    with_floors,
)

READINGS = ("action", "transition", "dense")
SHAPES = {
    "plain": {},
    "by transition": {"readings": ["transition"] * 3, "signed": True, "terminals": 1},
    "all readings": {"readings": READINGS, "signed": True, "zeros": 0.3, "barred": 0.3},
    "ties": {"readings": READINGS, "coarse": True, "terminals": 2},
    "repeats": {"readings": ["transition", "transition", "dense"], "repeats": True},
    "repeats, sparse": {"readings": ["transition", "action", "transition"], "repeats": True},
    "one successor": {"readings": ["transition", "action", "action"], "successors": 1},
    "every successor": {"readings": READINGS, "successors": 7},
}


def check_evaluation(table, problem, rules, weights=(1.0,)):
    result = sf.evaluate(policy_of(rules, weights), model_of(table), problem)
    truth = check_claims(table, result, rules, weights)
    return result, truth


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", SETS)
def test_a_mixture_of_plain_and_randomised_rules(name, shape):
    rng = np.random.default_rng(list(SHAPES).index(shape))
    table = reference.random_table(rng, 7, 3, **SHAPES[shape])
    problem, rules = problem_of(SETS[name]), reference.random_rules(rng, table, 3)
    rules[0] = np.eye(3)[rules[0].argmax(axis=1)] * table.allowed
    weights = [0.5, 0.3, 0.2]
    result, _ = check_evaluation(table, problem, rules, weights)
    assert max(result.error, *(c.error for c in result.constraints)) < 1e-8
    nominal = reference.worst_cases(table, problem.under("none"), rules, weights)
    assert [result.nominal, *(c.nominal for c in result.constraints)] == pytest.approx(
        nominal, abs=1e-8
    )
    for component, rule, weight in zip(result.components, rules, weights, strict=True):
        alone = reference.worst_cases(table, problem, [rule])
        assert component.weight == weight
        assert [component.value, *component.worst_cases] == pytest.approx(alone, abs=1e-8)


@pytest.mark.parametrize("discount", [0, 1e-9, 0.5, 0.9999])
@pytest.mark.parametrize("name", SETS)
def test_extreme_discounts_and_scales(name, discount):
    rng = np.random.default_rng(3)
    table = reference.random_table(rng, 6, readings=["transition", "action", "transition"])
    rules = reference.random_rules(rng, table)
    result, truth = check_evaluation(
        table.scaled(f0=1e9, f1=1e-6), problem_of(SETS[name], discount), rules
    )
    assert result.error <= 1e-7 * abs(truth[0])
    assert result.constraints[0].error <= 1e-7 * abs(truth[1])


@pytest.mark.parametrize("keep_support", [False, True])
@pytest.mark.parametrize("kind", BALLS)
def test_radii_that_differ_by_row(kind, keep_support):
    rng = np.random.default_rng(4)
    table = reference.random_table(
        rng, 6, 3, readings=["action", "transition", "action"], barred=0.3, terminals=1
    )
    radii = rng.choice([0, 0.01, 0.3, 1], (6, 3))
    problem = problem_of(BALLS[kind](radii, keep_support))
    check_evaluation(table, problem, reference.random_rules(rng, table))


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 10**6),
    kind=st.sampled_from(sorted(BALLS)),
    radii=st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted),
)
def test_a_larger_set_is_never_kinder(seed, kind, radii):
    rng = np.random.default_rng(seed)
    table = reference.random_table(rng, readings=rng.choice(READINGS, 3), signed=True, zeros=0.2)
    rules = reference.random_rules(rng, table)
    near, far = (check_evaluation(table, problem_of(BALLS[kind](r)), rules)[0] for r in radii)
    assert far.value <= near.value + 1e-8 <= near.nominal + 2e-8
    assert far.constraints[1].worst_case >= near.constraints[1].worst_case - 1e-8


@pytest.mark.parametrize("name", SETS)
def test_a_limit_just_met_holds_and_one_just_missed_does_not(name):
    rng = np.random.default_rng(5)
    table, problem = reference.random_table(rng), problem_of(SETS[name])
    rules = reference.random_rules(rng, table)
    met = reference.signed_values(table, problem, rules)[1:, 0, 0]
    assert check_evaluation(table, with_floors(problem, met), rules)[0].status == "feasible"
    result, _ = check_evaluation(table, with_floors(problem, met + np.array([0, 1e-10])), rules)
    assert result.status == "infeasible"
    assert [c.holds for c in result.constraints] == [True, False]


def read(folder, *lines):
    path = folder / "model.csv"
    path.write_text("\n".join(("state,action,next_state,probability,cost", *lines)))
    sources, _, successors, *_ = zip(*(line.split(",") for line in lines), strict=True)
    return sf.read_model(path, initial="path", terminal=set(successors) - set(sources))


def worst_cost(model, uncertainty, discount=0.9):
    problem = sf.Problem(minimize="cost", discount=discount, uncertainty=uncertainty)
    return sf.evaluate(lambda state: "go", model, problem).value


def test_a_cost_is_paid_on_entering_a_terminal_state(tmp_path):
    model = read(tmp_path, "path,go,path,0.9,0", "path,go,hole,0.1,1")
    assert worst_cost(model, "none") == pytest.approx(0.1 / (1 - 0.9 * 0.9))
    assert worst_cost(model, "l1:0.2") == pytest.approx(0.2 / (1 - 0.9 * 0.8))


@pytest.mark.parametrize("uncertainty", ["contamination:0.1", "l1:0.2", "tv:0.1", "linf:0.1"])
def test_a_push_into_a_hole_off_the_support_costs_what_the_hole_costs(tmp_path, uncertainty):
    model = read(tmp_path, "path,go,path,1,0", "edge,go,path,0.9,0", "edge,go,hole,0.1,1")
    assert worst_cost(model, uncertainty) == pytest.approx(0.1 / (1 - 0.9 * 0.9))


def test_keep_support_reaches_successors_listed_at_zero_and_no_others(tmp_path):
    lines = "path,go,path,1,0", "path,go,ditch,0,1", "edge,go,hole,1,50"
    cost = worst_cost(read(tmp_path, *lines), sf.TV(0.1, keep_support=True))
    assert cost == pytest.approx(0.1 / (1 - 0.9 * 0.9))


def test_nature_favours_the_bad_one_of_two_outcomes_with_one_successor(tmp_path):
    model = read(tmp_path, "path,go,end,0.5,0", "path,go,end,0.5,2")
    assert worst_cost(model, sf.TV(0.25, keep_support=True)) == pytest.approx(1.5)


def test_repeats_with_the_same_amounts_are_one_outcome(tmp_path):
    model = read(tmp_path, "path,go,a,0.25,1", "path,go,a,0.25,1", *["path,go,b,0.25,0"] * 2)
    assert worst_cost(model, sf.Linf(0.1, keep_support=True)) == pytest.approx(0.6)


def test_nature_can_leave_a_loop_but_not_a_terminal_state(tmp_path):
    assert worst_cost(read(tmp_path, "path,go,end,1,1"), "tv:0.5") == pytest.approx(1 / 0.55)
    looping = read(tmp_path, "path,go,end,1,1", "end,go,end,1,0")
    assert worst_cost(looping, "tv:0.5") > 5


def test_contamination_is_a_shorter_discount_only_for_gains_with_a_fail_state():
    rng = np.random.default_rng(6)
    table = reference.random_table(rng, 12, terminals=1)
    model, rule = model_of(table), reference.random_rules(rng, table)[0]
    robust = sf.evaluate(rule, model, problem_of("contamination:0.1", 0.95))
    shortened = sf.evaluate(rule, model, problem_of(None, 0.95 * 0.9))
    assert robust.value == pytest.approx(shortened.value, abs=1e-8)
    cost = robust.constraints[1]
    assert shortened.constraints[1].worst_case < cost.nominal < cost.worst_case

    losses = model_of(table.scaled(f0=-1))
    robust = sf.evaluate(rule, losses, problem_of("contamination:0.1", 0.95))
    assert robust.value < robust.nominal < -shortened.value


@pytest.fixture
def labelled():
    table = reference.random_table(np.random.default_rng(7), 4, terminals=1)
    table.states, table.actions = ["a", "b", "c", "end"], ["left", "right"]
    transitions = table.dense(table.probability)
    transitions[2, 0] = 0
    signals = {name: amounts for name, (_, amounts) in table.signals.items()}
    labels = {"states": table.states, "actions": table.actions}
    return table, sf.Model.from_arrays(transitions, signals, table.initial, **labels)


PLAIN = {"a": "right", "b": "left", "c": "right"}
MIXED = {"c": "right", "b": {"right": 0.75, "left": 0.25}, "a": {"left": 0, "right": 1}}
PLAIN_ARRAY = np.eye(2)[[1, 0, 1, 0]]
MIXED_ARRAY = np.array([[0, 1], [0.25, 0.75], [0, 1], [0, 0]])


@pytest.mark.parametrize(
    ("policy", "rule"),
    [
        (PLAIN, PLAIN_ARRAY),
        (PLAIN.get, PLAIN_ARRAY),
        (sf.Policy(PLAIN), PLAIN_ARRAY),
        (PLAIN | {"end": "left"}, PLAIN_ARRAY),
        ({"a": "right", "b": "left"}, PLAIN_ARRAY),
        (["right", "left", "right", "left"], PLAIN_ARRAY),
        (PLAIN_ARRAY.astype(bool), PLAIN_ARRAY),
        (MIXED, MIXED_ARRAY),
        (MIXED.get, MIXED_ARRAY),
        (MIXED_ARRAY, MIXED_ARRAY),
        (sf.Policy([MIXED, PLAIN], [1, 0]), MIXED_ARRAY),
    ],
)
def test_every_form_of_policy(labelled, policy, rule):
    table, model = labelled
    check_claims(table, sf.evaluate(policy, model, problem_of("l1:0.2")), [rule], [1.0])


def test_a_solution_and_its_saved_forms_are_policies(labelled, tmp_path):
    table, model = labelled
    problem = problem_of("l1:0.2")
    first = sf.evaluate(sf.Policy([PLAIN, MIXED], [1 / 3, 2 / 3]), model, problem)
    first.save(tmp_path / "run")
    file = tmp_path / "run" / "policy.csv"
    check_claims(table, first, *reference.read_policy(file, table))
    for policy in (first, tmp_path / "run", str(file), sf.load(tmp_path / "run")):
        assert sf.evaluate(policy, model, problem).value == first.value


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"a": "right", "c": "right"}, "no action for state 'b'"),
        (PLAIN | {"c": "left"}, "state 'c'.*'left'"),
        (PLAIN | {"a": "rihgt"}, "Did you mean 'right'"),
        (PLAIN | {"d": "left"}, "unknown state 'd'"),
        (PLAIN | {"b": {"left": 0.5}}, "state 'b'"),
        (PLAIN | {"b": {"left": 1.5, "right": -0.5}}, "state 'b'"),
        (np.full((4, 2), 0.4), "state 'a'"),
        (np.full((4, 2), np.nan), "state 'a'"),
        (np.ones((3, 2)) / 2, "policy"),
        (None, "policy"),
        ([[1, 0], [1]], "policy"),
        (PLAIN | {"b": [0.5, 0.5]}, "state 'b'"),
        (["right", "left", "right", None, "left"], "policy"),
    ],
)
def test_bad_policies_are_refused(labelled, policy, message):
    with pytest.raises(sf.InputError, match=message):
        sf.evaluate(policy, labelled[1], problem_of())


def test_a_function_that_draws_its_actions_is_not_taken_for_its_first_answer():
    model = sf.Model.from_arrays(np.ones((1, 2, 1)), {"harm": [[0, 1]]}, 0)
    problem = sf.Problem(minimize="harm", constraints="harm <= 0", discount=0.5)
    rng = np.random.default_rng(0)
    with pytest.raises(sf.InputError, match="state 0: the function gave 0, and then 1"):
        sf.evaluate(lambda state: int(rng.random() < 0.05), model, problem)
    stated = sf.evaluate(lambda state: {0: 0.95, 1: 0.05}, model, problem)
    assert (stated.status, stated.value) == ("infeasible", pytest.approx(0.1))
