import dataclasses
import json
import math

import numpy as np
import pytest

from surefoot.core import results
from surefoot.core.labels import Labels
from surefoot.core.policy import Policy, TableRule
from surefoot.core.problem import Problem
from surefoot.errors import InputError
from surefoot.formats.manifest import write_manifest
from surefoot.formats.run import load_run, save_run
from surefoot.formats.run_files import check_free
from surefoot.uncertainty.base import DefaultSet, Nominal
from surefoot.uncertainty.confidence import Confidence
from surefoot.uncertainty.l1 import L1

INSIGHT = results.Insight(
    trusting_value=2.0,
    by_radius=(results.RadiusPoint(0.1, 1.0, (2.5,)),),
    harms=(results.Harm("wear", "nan", "inf", 0.1, "b", 0.2, 0.3),),
)


def a_result(uncertainty="l1:0.2", states=range(4), actions=(7, "7a", -1)):
    """State 1 is terminal, and the second rule uses the actions out of order."""
    labels = Labels("state", states), Labels("action", actions)
    rules = [
        TableRule(*labels, np.uint32([0, 1, 1, 2, 3]), np.uint32([2, 2, 0]), np.ones(3)),
        TableRule(
            *labels,
            np.uint32([0, 3, 3, 4, 5]),
            np.uint32([1, 2, 0, 1, 1]),
            np.array([0.1, 0.2, 0.7, 1, 1]),
        ),
    ]
    problem = Problem(
        minimize="cost",
        constraints=["wear <= 1e-7"],
        discount=0.95,
        uncertainty=uncertainty,
        ranges={"wear": (0, 1)},
    )
    return results.Result(
        problem=problem,
        policy=Policy(rules, [1 / 3, 2 / 3]),
        status="unknown",
        value=np.float64(0.1) + 0.2,
        error=math.inf,
        nominal=None,
        constraints=[results.ConstraintResult("wear", "<=", 1e-7, 2.0, None, 0.5, 0.0, np.False_)],
        components=[results.ComponentResult(1 / 3, 1.0, (2.0,), False)],
        clashes=[results.Clash(0, 1.0, None)],
        history=[results.Round(0.1, None, -math.inf, (0.5,))],
        notes=["nan"],
        settings={"seed": np.int64(3), "time_limit": math.inf},
    )


@pytest.fixture
def folder(tmp_path):
    save_run(tmp_path / "run", a_result(), INSIGHT, "<p>é</p>")
    return tmp_path / "run"


def test_every_field_comes_back_from_strict_json(folder):
    run = json.loads((folder / "run.json").read_text(), parse_constant=pytest.fail)
    assert (run["format_version"], run["seed"], run["problem"]["uncertainty"]) == (1, 3, "l1:0.2")
    loaded, insight = load_run(folder)
    assert loaded == dataclasses.replace(a_result(), policy=loaded.policy)
    assert insight == INSIGHT
    assert (folder / "report.html").read_text("utf-8") == "<p>é</p>"


@pytest.mark.parametrize("states", [range(4), ["=a", "end", "007", ""], [(0, 1), None, 2.5, True]])
def test_a_loaded_policy_acts_identically(tmp_path, states):
    result = a_result(states=states)
    save_run(tmp_path, result, None, "")
    loaded, insight = load_run(tmp_path / "run.json")
    assert insight is None
    assert list(loaded.policy.components[0].states) == list(states)
    visits = [states[0], states[2], states[3]] * 5
    for seed in range(20):
        assert list(map(loaded.policy.draw(seed), visits)) == list(
            map(result.policy.draw(seed), visits)
        )
    with pytest.raises(InputError, match="is terminal"):
        loaded.policy.draw(0)(states[1])


@pytest.mark.parametrize(
    "uncertainty",
    [
        None,
        DefaultSet(True),
        "none",
        "interval",
        Confidence(0.9, True),
        L1(np.eye(4, 3) / 3, keep_support=True),
    ],
)
def test_sets_come_back(tmp_path, uncertainty):
    save_run(tmp_path, a_result(uncertainty), None, "")
    assert load_run(tmp_path)[0].problem == a_result(uncertainty).problem


def test_a_run_without_the_default_set_key_has_the_explicit_nominal_set(tmp_path):
    save_run(tmp_path, a_result(None), None, "")
    run = json.loads((tmp_path / "run.json").read_text())
    del run["problem"]["default_set"], run["checksum"]
    write_manifest(tmp_path / "run.json", run, indent=2)
    assert type(load_run(tmp_path)[0].problem.uncertainty) is Nominal


def test_a_users_own_set_is_recorded_by_its_text(tmp_path):
    class Mine(L1):
        name = "mine"

    save_run(tmp_path, a_result(Mine(0.5)), None, "")
    save_run(tmp_path, load_run(tmp_path)[0], None, "", overwrite=True)
    loaded = load_run(tmp_path)[0].problem.uncertainty
    assert (str(loaded), loaded.recorded) == ("mine:0.5", True)


def test_nothing_is_overwritten_unasked(folder, tmp_path):
    with pytest.raises(InputError, match="already holds a run"):
        save_run(folder, a_result(), None, "")
    assert load_run(folder)[1] == INSIGHT
    (tmp_path / "policy.csv").write_text("mine")
    with pytest.raises(InputError, match=r"already holds policy\.csv"):
        check_free(tmp_path, overwrite=False)
    with pytest.raises(InputError, match="is not a directory"):
        check_free(tmp_path / "policy.csv" / "run", overwrite=True)
    (folder / "notes.txt").write_text("mine")
    save_run(folder, a_result(), None, "", overwrite=True)
    assert load_run(folder)[1] is None
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("run.json", lambda text: text[:200], "cut short"),
        ("run.json", lambda text: "[]", "cannot be"),
        ("run.json", lambda text: text.replace('version": 1', 'version": 2'), "version 2.*Upgrade"),
        ("run.json", lambda text: text.replace('"unknown"', '"fine"'), "status cannot be 'fine'"),
        ("run.json", lambda text: text.replace('"error"', '"e"'), "results.error is missing"),
        ("run.json", lambda text: text.replace('"unknown"', '"optimal"'), "changed after it was"),
        ("run.json", lambda text: text.replace('"checksum"', '"note"'), "changed after it was"),
        ("policy.csv", lambda text: text[: text.rindex("\n1,")], "policy.csv is not the file"),
        ("labels.json", lambda text: text + " ", "labels.json is not the file"),
    ],
)
def test_damage_is_named(folder, name, change, message):
    (folder / name).write_text(change((folder / name).read_text()))
    with pytest.raises(InputError, match=message):
        load_run(folder)


def test_fields_that_a_run_lacks_take_their_defaults(folder):
    run = json.loads((folder / "run.json").read_text())
    del run["results"]["history"], run["checksum"]
    write_manifest(folder / "run.json", run, indent=2)
    assert load_run(folder)[0].history == []


def test_the_layout_of_the_json_is_free(folder):
    run = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(run, indent=4, sort_keys=True), newline="\r\n")
    assert load_run(folder)[1] == INSIGHT


def test_missing_files_are_named(folder):
    with pytest.raises(InputError, match="not a run folder"):
        load_run(folder.parent)
    (folder / "policy.csv").unlink()
    with pytest.raises(InputError, match=r"policy\.csv: there is no such file"):
        load_run(folder)
