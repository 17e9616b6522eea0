"""The Car Racing study, at a size far too small to learn anything."""

import dataclasses
import json
import shutil
import sys

import numpy as np
import pytest

pytest.importorskip("Box2D")
pytest.importorskip("torch")

import surefoot as sf
from surefoot.cli.app import run
from surefoot.offline.neural import CNN
from surefoot.studies import car_study
from surefoot.studies.car_driver import Driven, Style, pursue
from surefoot.studies.car_findings import judge_claim
from surefoot.studies.car_plan import EFFECTIVE_DISCOUNTS, Plan, Run, problem
from surefoot.studies.car_study import run_study
from surefoot.tasks.car_racing import CarRacing

TINY = Plan("quick", (7,), transitions=400, trunk_steps=10, rounds=2, levels=3)


def totals(env, act, discount=0.95, seed=None):
    """One episode's discounted reward, brake and edge, by a plain loop."""
    observation, total = env.reset(seed=seed)[0], np.zeros(3)
    for step in range(180):
        observation, reward, ended, cut, info = env.step(act(observation))
        total += discount**step * np.array([reward, info["brake"], info["edge"]])
        if ended or cut:
            break
    return total


def replayed(solution, discount=0.95, **options):
    env, generator = CarRacing(**options), np.random.default_rng(0)
    rules = solution.policy.components
    return solution.policy.weights @ [totals(env, x.actor(generator), discount) for x in rules]


@pytest.fixture(scope="module", autouse=True)
def _no_pages_for_the_parts():
    """Drawing them would take half of the time, and they have tests of their own."""
    with pytest.MonkeyPatch.context() as patch:
        for kind in (sf.Solution, sf.StressTest):
            patch.setattr(kind, "report", lambda self: "")
        yield


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    return folder, run_study(TINY, folder, workers=1)


def test_the_limits_bind_and_the_drivers_cover_them():
    task, generator = CarRacing(), np.random.default_rng(0)
    reward, brake, edge = totals(task, lambda _: pursue(task, Style(), generator))
    assert reward > 40
    assert brake < 2
    assert edge < 4
    env = Driven(80)
    episodes = np.array([totals(env, env.advice, seed=seed) for seed in range(30)])
    assert (episodes >= [30, 2, 4]).all(axis=1).any()
    assert (totals(env, env.advice, seed=3) == episodes[3]).all()


def test_each_problem_has_its_effective_discount_and_the_same_limits():
    for effective in EFFECTIVE_DISCOUNTS[1:]:
        own = problem(effective)
        assert own.discount == 0.95
        assert own.discount * (1 - own.uncertainty.radius) == pytest.approx(effective)
        assert own.constraints == problem().constraints


@pytest.mark.parametrize(
    ("shares", "claim"),
    [
        ([[0.2, 0.5, 0.5], [1, 1, 1]], "held"),
        ([[0.2, 0.5, 0.9], [1, 0.9, 0.9]], "held on average"),
        ([[0.2, 0.9, 0.5], [1, 1, 1]], "did not hold"),
        ([[0.5, 0.6, 0.6], [0.6, 0.5, 0.5]], "did not hold"),
        ([[0.3, 0.1 + 0.2, 0.3], [1, 1, 1]], "no difference"),
    ],
)
def test_the_claim_is_judged_by_a_fixed_rule(shares, claim):
    assert judge_claim(shares) == claim


def test_the_numbers_are_those_of_replaying_the_policies(study):
    findings, own = study[1], Run(7, "default", 0.9)
    solution = findings.solutions[own]
    worst = [limit.worst_case for limit in solution.constraints]
    assert worst == pytest.approx(replayed(solution, discount=0.9)[1:], abs=0.02)
    assert findings.unshifted(own.name) == pytest.approx(replayed(solution), abs=0.02)
    assert findings.stock[own] == pytest.approx(replayed(solution, pixels="stock"), abs=0.02)
    weak = findings.test.curve(own.name, "engine power").points[0]
    assert [x.value for x in weak.values] == pytest.approx(replayed(solution, power=0.5), abs=0.02)


def test_the_published_method_starts_from_the_papers_prices_and_mixes_uniformly(study):
    solution = study[1].solutions[Run(7, "published", 0.95)]
    first, second = solution.history
    assert first.prices == (10, 10)
    shares = np.exp(-0.01 * np.append(np.subtract(first.worst_cases, [2, 4]), 0))
    assert second.prices == pytest.approx(30 * shares[:2] / shares.sum())
    assert set(solution.policy.weights) <= {0.5, 1.0}


def test_the_command_resumes_and_reports(study, tmp_path, monkeypatch, capsys):
    folder, lost = tmp_path / "copy", Run(7, "published", 0.925)
    shutil.copytree(study[0], folder)
    shutil.rmtree(folder / "runs" / lost.folder)
    shutil.rmtree(folder / "work" / lost.folder)
    monkeypatch.setattr(Plan, "of", lambda size, seed: TINY)
    arguments = ["reproduce", "car-racing", "--out", str(folder), "--workers", "1", "--json"]
    assert run(arguments) == (0 if study[1].holds else 3)
    printed, before = json.loads(capsys.readouterr().out), study[1].to_dict()
    assert printed["runs"] == before["runs"]
    assert [cost["stage"] for cost in printed["costs"][4:]] == ["Learning"]
    assert json.loads((folder / "results.json").read_text()) == printed
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert f"Algorithm 2 as published: {printed['claim']['published']}." in page
    assert page.count("<img") == len(list(folder.glob("*.png"))) == 4


def test_the_full_study_trains_the_papers_network(tmp_path, monkeypatch):
    plan = dataclasses.replace(TINY, size="full", transitions=100, trunk_steps=None, rounds=1)
    small = {"stages": 2, "steps": 1}
    monkeypatch.setattr(car_study, "CNN", lambda name, **given: CNN(name, **given | small))
    own = Run(7, "default", 0.95)
    car_study._prepare(plan, tmp_path, 7)
    car_study._learn(plan, tmp_path, own)
    solution = sf.load(tmp_path / "runs" / own.folder)
    assert solution.settings["regressor"].startswith("CNN('pooled'")
    assert solution.value == pytest.approx(replayed(solution)[0], abs=0.02)


def test_a_folder_that_holds_something_else_is_left_alone(study, tmp_path):
    with pytest.raises(sf.InputError, match="another study: the quick one, from seed 7"):
        run_study(Plan.of("default"), study[0])
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(sf.InputError, match="folder of its own"):
        run_study(TINY, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["carracing"], "Did you mean 'car-racing'"),
        (["car-racing", "--quick", "--full"], "one of --quick and --full"),
        (["car-racing", "--workers", "0"], "--workers must be"),
        (["car-racing", "--seed", "-1"], "--seed must be"),
    ],
)
def test_bad_options_are_refused_before_any_work(arguments, message, tmp_path, capsys):
    assert run(["reproduce", *arguments, "--out", str(tmp_path / "new")]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "new").exists()


def test_a_missing_library_names_the_extra_that_brings_them_all(tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "surefoot.tasks.car_racing")
    for library in ("Box2D", "torch"):
        monkeypatch.setitem(sys.modules, library, None)
    assert run(["reproduce", "car-racing", "--out", str(tmp_path / "new")]) == 2
    assert "extra 'car'" in capsys.readouterr().err
