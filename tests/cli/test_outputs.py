"""No command replaces an input or a user's file. The model is that of conftest.py."""

import os
import shutil
from pathlib import Path

import pytest

import surefoot as sf

FRONTIER = "frontier p.toml --vary wear --at 1"
STRESS = "stress p.toml --uncertainty l1:0 --shift radius=0,0.1 --policy"


def read_tree():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_rejected_before_work(surefoot, line, message):
    before = read_tree()
    outcome = surefoot(line)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert read_tree() == before


@pytest.fixture(autouse=True)
def _skip_reports(monkeypatch):
    for result_type in (sf.Solution, sf.StressTest):
        monkeypatch.setattr(result_type, "report", lambda _: '<main class="surefoot">')


@pytest.mark.parametrize(
    "line",
    [
        f"{FRONTIER} --out m.csv",
        f"{FRONTIER} --out new/../m.csv",
        "convert m.csv symbolic.csv",
        "convert symbolic.csv m.csv",
        "convert p.toml hard.csv",
        "convert m.csv start.csv --initial start.csv",
        "evaluate fast.csv p.toml --worst-transitions ./fast.csv",
        "evaluate run m.csv --worst-transitions start.csv",
        "evaluate run m.csv --worst-transitions run/policy.csv",
        "evaluate run m.csv --out run",
        "evaluate run/policy.csv p.toml --out run",
        "report run --out run/run.json",
        "export run run/labels.json",
    ],
)
def test_overwrite_never_replaces_an_input(surefoot, line):
    Path("start.csv").write_text("state,probability\nup,1\n")
    Path("symbolic.csv").symlink_to("m.csv")
    os.link("m.csv", "hard.csv")
    surefoot("solve p.toml --initial start.csv --out run")
    assert_rejected_before_work(surefoot, f"{line} --overwrite", "is the input")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("solve p.toml --out out", "policy.csv"),
        ("demo --out out", "report.html"),
        ("evaluate fast.csv p.toml --out out", "labels.json"),
        (f"{STRESS} fast.csv --out out", "levels.csv"),
        (f"{FRONTIER} --out out", "frontier.csv"),
        (f"{FRONTIER} --out out/table.csv", "table.png"),
    ],
)
def test_overwrite_never_replaces_a_file_that_the_user_did_not_name(surefoot, line, name):
    Path("out").mkdir()
    Path("out", name).write_text("the user's data")
    assert_rejected_before_work(surefoot, f"{line} --overwrite", name)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate fast.csv p.toml --worst-transitions w.txt", "must end in"),
        ("evaluate fast.csv p.toml --worst-transitions slow.csv/w.csv", "not a directory"),
        ("evaluate fast.csv p.toml --out r --worst-transitions r/policy.csv", "also writes"),
        ("convert m.csv new/../fast.csv", "exists already"),
    ],
)
def test_an_unusable_output_path_is_rejected_before_the_work(surefoot, line, message):
    assert_rejected_before_work(surefoot, line, message)


def test_overwrite_replaces_a_named_file(surefoot):
    assert surefoot("convert m.csv fast.csv --overwrite").code == 0
    assert sf.read_model("fast.csv").signals.keys() == {"profit", "wear"}
    assert surefoot(f"{FRONTIER} --out slow.csv --overwrite").code == 0
    assert Path("slow.csv").read_text().startswith("at,status")


def test_a_run_and_its_stress_test_share_a_directory_that_can_be_copied(surefoot):
    surefoot("solve p.toml --out first")
    surefoot(f"{STRESS} first --out first")
    shutil.copytree("first", "run", copy_function=shutil.copyfile)
    assert surefoot("solve p.toml --discount 0 --out run --overwrite").code == 0
    assert "Saved run" in surefoot(f"{STRESS} run --out run --overwrite").err


def test_report_rewrites_its_page_unless_the_user_edited_it(surefoot, monkeypatch):
    surefoot("solve p.toml --out run")
    monkeypatch.setattr(sf.Solution, "report", lambda _: "second version")
    assert surefoot("report run").code == 0
    Path("run/report.html").write_text("annotated")
    assert_rejected_before_work(surefoot, "report run --overwrite", "report.html")
    assert surefoot("report run --out run/report.html --overwrite").code == 0
    assert surefoot("solve p.toml --out run --overwrite").code == 0


@pytest.mark.parametrize("line", ["solve p.toml", FRONTIER, f"{STRESS} slow.csv"])
def test_an_output_without_a_manifest_is_replaced_only_with_overwrite(surefoot, line):
    surefoot(f"{line} --out out")
    (manifest,) = Path("out").glob(".surefoot-*")
    manifest.unlink()
    assert_rejected_before_work(surefoot, f"{line} --out out", "add --overwrite")
    assert "Saved out" in surefoot(f"{line} --out out --overwrite").err
