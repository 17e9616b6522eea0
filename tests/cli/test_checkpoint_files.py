"""The checkpoints of `learn` and `train` replace and delete only the files that they wrote."""

from pathlib import Path

import pytest

import surefoot as sf
from tests.cli.test_outputs import assert_rejected_before_work

LEARN = "learn log.csv --observation load --maximize profit --constraint 'wear <= 1' --discount 0.5"
TRAIN = (
    "train tests.online.toys:Lever --env-option length=4 --maximize reward --discount 1 "
    "--steps 200 --hidden 8 --check-steps 200 --workers 1"
)


@pytest.fixture(autouse=True)
def _write_log(_files, monkeypatch):
    monkeypatch.setattr(sf.Solution, "report", lambda _: '<main class="surefoot">')
    steps = ("fast,2,1,0", "slow,1,0,0", "slow,1,0,0", "fast,2,1,1")
    rows = [f"{episode},0.5,{step}\n" for episode in range(120) for step in steps]
    Path("log.csv").write_text("episode,load,action,profit,wear,truncated\n" + "".join(rows))


@pytest.mark.parametrize("names", [[], ["notes.txt", "weights.safetensors"]])
def test_learn_keeps_an_existing_learning_directory(surefoot, names):
    Path("run/learning").mkdir(parents=True)
    for name in names:
        Path("run/learning", name).write_text("the user's data")
    assert surefoot(f"{LEARN} --out run").code == 4
    assert sorted(path.name for path in Path("run/learning").iterdir()) == names


def test_learn_keeps_a_file_that_was_added_to_its_checkpoint_directory(surefoot):
    surefoot(f"{LEARN} --max-rounds 1 --out run")
    Path("run/learning/notes.txt").write_text("the user's data")
    assert surefoot(f"{LEARN} --seed 1 --out run --overwrite").code == 4
    assert [path.name for path in Path("run/learning").iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (LEARN, "learning"),
        (LEARN, "learning/answer-1.safetensors"),
        (LEARN, "policy.safetensors"),
        (TRAIN, "checkpoint.safetensors"),
        (TRAIN, "metrics.csv"),
        (TRAIN, "tensorboard"),
    ],
)
def test_a_users_file_with_a_reserved_name_is_preserved(surefoot, line, name):
    Path("run", name).parent.mkdir(parents=True)
    Path("run", name).write_text("the user's data")
    assert_rejected_before_work(surefoot, f"{line} --out run --overwrite", Path(name).name)


@pytest.mark.parametrize("line", [f"{LEARN} --max-rounds 1", TRAIN])
@pytest.mark.parametrize(
    "other_line", ["solve p.toml", "solve p.toml --max-rounds 1", f"{LEARN} --seed 2"]
)
def test_a_checkpoint_is_no_permission_to_replace_another_run(surefoot, line, other_line):
    surefoot(f"{line} --out run")
    surefoot(f"{other_line} --out other")
    sf.load("other").save("run", overwrite=True)
    assert_rejected_before_work(surefoot, f"{line} --out run", "already holds a run")


@pytest.mark.parametrize("has_manifest", [False, True])
@pytest.mark.parametrize("line", [f"{LEARN} --max-rounds 1", TRAIN])
def test_the_same_job_repeats_beside_a_users_policy(surefoot, line, has_manifest):
    expected = surefoot(f"{line} --out run --json").json["value"]
    for manifest in [] if has_manifest else Path("run").rglob(".surefoot-*"):
        manifest.unlink()
    Path("run/policy.csv").write_text("the user's data")
    for _ in range(2):
        assert surefoot(f"{line} --out run --json").json["value"] == expected
    assert Path("run/policy.csv").read_text() == "the user's data"


def test_train_preserves_edited_metrics_and_replaces_a_truncated_checkpoint(surefoot):
    surefoot(f"{TRAIN} --out run")
    checkpoint = Path("run/checkpoint.safetensors")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])
    assert surefoot(f"{TRAIN} --out run --overwrite").code == 0
    Path("run/metrics.csv").write_text(Path("run/metrics.csv").read_text() + "1,2,3,4\n")
    assert_rejected_before_work(surefoot, f"{TRAIN} --out run", "metrics.csv")
