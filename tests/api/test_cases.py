"""Small models with known answers. What is claimed is checked on the policy as it was saved."""

import csv
import json
from pathlib import Path

import pytest

import surefoot as sf
from surefoot.formats.policy_table import write_policy
from surefoot.uncertainty.text import parse_uncertainty
from tests import reference
from tests.solver_checks import check_bound, check_claims

CASES = Path(__file__).parents[1] / "cases"
SCENARIOS = Path(__file__).parents[2].parent / "shared" / "cases" / "scenarios"


def solve(folder, case, initial):
    problem = sf.Problem(
        maximize=case.get("maximize"),
        minimize=case.get("minimize"),
        constraints=case["constraints"],
        discount=case["discount"],
        uncertainty=parse_uncertainty(case["uncertainty"], case.get("keep_support", False)),
    )
    terminal = ["failed"] if case["model"] in ("fail_state.csv", "signed.csv") else []
    return sf.solve(sf.read_model(folder / case["model"], initial, terminal=terminal), problem)


@pytest.mark.parametrize(
    "case",
    json.loads((CASES / "expected.json").read_text()),
    ids=lambda case: f"{case['model']}-{case['uncertainty']}-{case['expect']}",
)
def test_known_answers(case, tmp_path):
    table = reference.read_table(CASES / case["model"], case["initial"])
    result, expected = solve(CASES, case, case["initial"]), case["value"]
    write_policy(result.policy, tmp_path / "policy.csv")
    check_claims(table, result, *reference.read_policy(tmp_path / "policy.csv", table))
    if case["expect"] == "infeasible":
        assert result.status == "infeasible"
        return
    assert result.holds
    check_bound(table, result, expected - 1e-6)
    if case["expect"] == "equals":
        assert (result.status, result.value) == ("optimal", pytest.approx(expected, rel=1e-6))
    else:
        short = 1e-6 if case["expect"] == "at_least" else 0.005
        assert result.value >= expected - short * max(abs(expected), 1)


@pytest.mark.skipif(not SCENARIOS.is_dir(), reason="the published instances are not at hand")
@pytest.mark.parametrize("index", range(3))
def test_published_scenario_instances(index):
    case = json.loads((SCENARIOS / "expected.json").read_text())[index]
    with (SCENARIOS / case["initial"]).open(newline="") as file:
        initial = {line["state"]: float(line["probability"]) for line in csv.DictReader(file)}
    result = solve(SCENARIOS, case, SCENARIOS / case["initial"])
    check_claims(reference.read_table(SCENARIOS / case["model"], initial), result)
    assert result.holds
    # Both figures are rounded to three places.
    assert result.value <= case["published"] + 5e-4
    assert result.bound <= case["best_known"] + 5e-4
