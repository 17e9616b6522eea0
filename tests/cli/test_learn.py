"""`surefoot learn`, on a log of the model in conftest.py."""

from pathlib import Path

import pytest

import surefoot as sf

JOB = "learn log.csv --observation load --maximize profit --constraint 'wear <= 1' --discount 0.5"


@pytest.fixture(autouse=True)
def _log(_files):
    moves = ("fast,2,1,0", "slow,1,0,0", "slow,1,0,0", "fast,2,1,1")
    rows = [f"{episode},0.5,{move}\n" for episode in range(120) for move in moves]
    Path("log.csv").write_text("episode,load,action,profit,wear,truncated\n" + "".join(rows))


def test_learns_saves_and_exits_unverified(surefoot):
    done = surefoot(f"{JOB} --json --out run")
    assert (done.code, done.json["status"], done.json["bound"]) == (4, "unverified", None)
    assert done.json["value"] == pytest.approx(3)
    policy = sf.load("run").policy
    assert {policy.draw(seed)({"load": 0.5}) for seed in range(20)} == {"fast", "slow"}
    assert "unverified" in Path("run/report.html").read_text()
    assert not Path("run/learning").exists()
    assert surefoot(f"{JOB} --out run").code == 2


def test_resumes_its_own_job_and_replaces_another_only_when_asked(surefoot):
    problem = sf.Problem(maximize="profit", constraints=["wear <= 1"], discount=0.5)
    for folder in ("same", "other"):
        sf.learn(sf.read_log("log.csv", ["load"]), problem, max_rounds=1, checkpoint=folder)
    assert surefoot(f"{JOB} --json --out same").json["value"] == pytest.approx(3)
    refused = surefoot(f"{JOB} --seed 1 --out other")
    assert refused.code == 2
    assert "another job" in refused.err
    assert surefoot(f"{JOB} --seed 1 --out other --overwrite").code == 4


def test_a_run_that_was_cut_short_goes_on_even_from_a_damaged_checkpoint(surefoot):
    surefoot(f"{JOB} --max-rounds 1 --out run")
    assert surefoot(f"{JOB} --seed 1 --out run").code == 2
    assert surefoot(f"{JOB} --max-rounds 1 --out run").code != 2
    Path("run/learning/answer-0.safetensors").write_bytes(b"")
    assert "add --overwrite" in surefoot(f"{JOB} --out run").err
    assert surefoot(f"{JOB} --json --out run --overwrite").json["value"] == pytest.approx(3)


def test_answers_left_by_another_job_are_not_replayed(surefoot):
    other = sf.Problem(minimize="profit", constraints=["wear <= 9"], discount=0.9)
    sf.learn(sf.read_log("log.csv", ["load"]), other, checkpoint="run")
    Path("run/learning/job.safetensors").unlink()
    assert surefoot(f"{JOB} --json --out run").json["value"] == pytest.approx(3)


def test_a_limit_out_of_reach_exits_3(surefoot):
    assert surefoot(f"{JOB} --constraint 'profit >= 9'").code == 3


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("--uncertainty l1:0.1", "contamination"),
        ("--check-steps 5", "--env"),
        ("--regressor x", "ridge"),
    ],
)
def test_bad_input_exits_2(surefoot, more, words):
    done = surefoot(f"{JOB} {more}")
    assert (done.code, done.out) == (2, "")
    assert words in done.err
