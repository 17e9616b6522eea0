from pathlib import Path

import pytest

JOB = (
    "train tests.online.toys:Lever --env-option length=4 --maximize reward --discount 1 "
    "--steps 1e3 --hidden 8 --check-steps 2000 --workers 1 --constraint"
)


def test_train_saves_a_run_that_repeats_and_exports(surefoot):
    first = surefoot(f"{JOB} 'cost <= 3.5' --out run --json")
    assert (first.code, first.json["status"]) == (0, "feasible")
    assert first.json["constraints"][0]["worst_case"] <= 3.5
    names = {path.name for path in Path("run").iterdir()}
    assert {"run.json", "report.html", "metrics.csv", "tensorboard"} <= names
    assert surefoot(f"{JOB} 'cost <= 3.5' --out run --json").json["value"] == first.json["value"]
    other = surefoot(f"{JOB} 'cost <= 3' --out run")
    assert other.code == 2
    assert "another job" in other.err
    assert "--overwrite" in other.err
    onnx = pytest.importorskip("onnx")
    assert surefoot("export run policy.onnx").code == 0
    onnx.checker.check_model("policy.onnx")


def test_a_limit_that_is_not_met_has_its_exit_code(surefoot):
    assert surefoot(f"{JOB} 'reward >= 5'").code == 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train", "Give a simulator"),
        ("train m.csv --maximize profit --discount 0.5", "For a table use solve"),
        ("train Nowhere-v0 --maximize reward --discount 1", "cannot make Nowhere-v0"),
        (f"{JOB} 'cost <= 1' --shaping nothing", "SIGNAL=MODULE:FUNCTION"),
        (f"{JOB.replace('1e3', '0.5')} 'cost <= 1'", "--steps must be a whole number"),
    ],
)
def test_bad_input_is_told_in_a_line(surefoot, line, message):
    outcome = surefoot(line)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err


def test_a_table_policy_is_not_exported(surefoot):
    assert surefoot("solve p.toml --out run").code == 0
    assert "only a policy from train" in surefoot("export run policy.onnx").err
