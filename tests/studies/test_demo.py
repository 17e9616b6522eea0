import io
import json

import numpy as np
import pytest
from rich.console import Console
from scipy.special import rel_entr

import surefoot as sf
from surefoot.studies.demo import FASTER, demo_view, run_demo, wearing_faster


@pytest.fixture(scope="module")
def demo():
    return run_demo()


def dense_law(model):
    law = np.zeros((len(model.row_action), len(model.states)))
    law[model.per_outcome(np.arange(len(law))), model.successor] = model.probability
    return law


def value(policy, model, signal):
    """By one dense solve for each component."""
    total, owner = 0.0, np.eye(len(model.states))[:, model.row_state]
    expected_rewards = model.over_rows(
        np.add, model.probability * model.get_outcome_amounts(signal)
    )
    for weight, rule in zip(policy.weights, policy.components, strict=True):
        rows = zip(model.row_state, model.row_action, strict=True)
        takes = owner * [
            rule.probabilities(model.states[s]).get(model.actions[a], 0) for s, a in rows
        ]
        flow = np.eye(len(owner)) - sf.demo_problem().discount * takes @ dense_law(model)
        total += weight * model.initial @ np.linalg.solve(flow, takes @ expected_rewards)
    return total


def test_the_shift_is_a_model_inside_the_set(demo):
    law, shifted = dense_law(demo.model), dense_law(wearing_faster(demo.model, FASTER))
    assert shifted.min() >= 0
    assert shifted.sum(axis=1) == pytest.approx(1)
    assert demo.divergence == pytest.approx(rel_entr(shifted, law).sum(axis=1).max())
    assert 0 < demo.divergence <= sf.demo_problem().uncertainty.radius
    assert demo.inside


def test_the_trusting_plan_breaks_its_limit_and_the_robust_plan_keeps_it(demo):
    model, limit = sf.demo_model(), sf.demo_problem().constraints[0].limit
    shifted, plans = wearing_faster(model, FASTER), (demo.trusting.policy, demo.robust.policy)
    broken, kept = (value(plan, shifted, "outage") for plan in plans)
    assert value(plans[0], model, "outage") <= limit + 1e-9
    assert broken > 1.1 * limit > limit > kept
    assert demo.trusting_trial.shifted.constraints[0].worst_case == pytest.approx(broken)
    assert demo.robust_trial.shifted.constraints[0].worst_case == pytest.approx(kept)
    assert demo.robust.holds
    assert demo.price == pytest.approx(
        value(plans[0], model, "profit") - value(plans[1], model, "profit")
    )
    assert 0 < demo.price_share < 0.1


def test_the_story_fits_one_screen(demo):
    file = io.StringIO()
    Console(file=file, width=80).print(demo_view(demo))
    story = " ".join(file.getvalue().split())
    assert len(file.getvalue().splitlines()) <= 24
    assert "the trusting plan breaks the limit and the robust plan keeps it" in story
    assert f"{demo.price_share:.1%} of the profit" in story


def test_the_dictionary_is_strict_json(demo):
    read = json.loads(json.dumps(demo.to_dict(), allow_nan=False))
    assert (read["status"], read["value"]) == (demo.robust.status, demo.robust.value)
    assert read["trusting"]["shifted"]["status"] == "infeasible"
