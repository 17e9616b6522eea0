"""Tables, logs and simulators are named, remembered and refused in the same ways."""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import surefoot as sf

PROBLEM = "--maximize profit --constraint 'wear <= 1' --discount 0.5"
COLUMNS = "--observation load --column action=mode --column episode=day --ends truncated"


def write_log(path, seed=0):
    """The model of `conftest`, in the state `up`, under an analyst's own column names."""
    rng = np.random.default_rng(seed)
    fast = rng.random(1200) < 0.5
    columns = {
        "day": np.arange(1200) // 10,
        "load": rng.integers(0, 2, 1200).astype(float),
        "mode": np.where(fast, "fast", "slow"),
        "profit": 1.0 + fast,
        "wear": 1.0 * fast,
    }
    pl.DataFrame(columns).write_parquet(path)


def test_a_run_remembers_how_its_model_was_read(surefoot):
    assert surefoot(f"solve m.csv {PROBLEM} --initial up --terminal down --out run").code == 0
    saved = {"model": "m.csv", "initial": "up", "terminal": ["down"]}
    assert surefoot("inspect run --json").json["source"] == saved
    again = surefoot("evaluate m.csv --policy run --json")
    assert again.json["value"] == pytest.approx(3)
    assert "options of the run: initial, terminal" in again.err
    assert surefoot("compare m.csv --old slow.csv --new run --json").json[
        "change"
    ] == pytest.approx(1)
    swept = "stress m.csv --policy run --uncertainty l1:0 --keep-support --shift radius=0,0.1"
    assert surefoot(swept).code == 0


def test_options_overrule_what_a_run_remembers(surefoot):
    surefoot(f"solve m.csv {PROBLEM} --initial up --out run")
    assert surefoot("evaluate m.csv --policy run --initial down --json").json["value"] == 0


def test_another_model_does_not_inherit_a_start_or_terminal_states(surefoot):
    surefoot(f"solve m.csv {PROBLEM} --initial up --out run")
    shutil.copy("m.csv", "other.csv")
    outcome = surefoot("evaluate other.csv --policy run")
    assert (outcome.code, "names no start" in outcome.err) == (2, True)


def test_a_log_s_columns_pass_from_a_problem_file_to_the_run_and_the_next_log(surefoot):
    write_log("may.parquet")
    write_log("june.parquet", seed=1)
    Path("log.toml").write_text(
        'model = "may.parquet"\nmaximize = "profit"\nconstraints = ["wear <= 1"]\ndiscount = 0.5\n'
        'observation = ["load"]\nends = "truncated"\n[columns]\naction = "mode"\nepisode = "day"\n'
    )
    learned = surefoot("learn log.toml --out run")
    assert learned.code == 4
    assert "holds" not in learned.out
    assert learned.out.count("breaks a limit") == 2  # `fast` alone, in its row and in the caption
    assert "Nominal" not in learned.out
    remembered = surefoot("evaluate june.parquet --policy run --json").json
    typed = surefoot(
        f"evaluate june.parquet --policy run/policy.safetensors {PROBLEM} {COLUMNS} --json"
    )
    assert remembered["constraints"] == typed.json["constraints"]
    # Each unit of wear buys one of profit, above the 2 that `slow` earns.
    wear = remembered["constraints"][0]["worst_case"]
    assert remembered["value"] == pytest.approx(2 + wear, abs=0.01)
    looser = surefoot("evaluate june.parquet --policy run --confidence 0.9 --json").json
    assert looser["evidence"]["confidence"] == 0.9
    kinds = surefoot("inspect run/policy.safetensors --json").json["components"]
    assert {own["kind"] for own in kinds} == {"q"}
    run = sf.load("run")
    assert run.to_frame().select("low", "high").row(0) == run.constraints[0].interval


@pytest.mark.parametrize(
    ("ends", "steps", "ended"), [("terminated", 1200, 120), ("truncated", 1080, 0)]
)
def test_ends_says_how_unflagged_episodes_stop(ends, steps, ended):
    write_log("may.parquet")
    log = sf.read_log("may.parquet", "load", action="mode", episode="day", ends=ends)
    assert (len(log), log.episodes, log.terminated.sum()) == (steps, 120, ended)


def test_inspect_opens_a_policy_file(surefoot):
    assert "up fast" in surefoot("inspect fast.csv").words
    (only,) = surefoot("inspect fast.csv --json").json["components"]
    assert only == {"weight": 1, "kind": "table", "deterministic": True}


def test_inspect_opens_a_stress_test(surefoot):
    surefoot("stress p.toml --policy slow.csv --uncertainty l1:0 --shift radius=0,0.1 --out swept")
    assert surefoot("inspect swept --json").json == json.loads(surefoot("report swept --json").out)
    with pytest.raises(sf.InputError, match="Use load_stress"):
        sf.load("swept")


def test_inspect_opens_a_simulator_that_a_problem_file_in_another_folder_names(surefoot):
    Path("jobs").mkdir()
    Path("jobs/courier.toml").write_text('model = "surefoot/Courier-v0"')
    facts = surefoot("inspect jobs/courier.toml --json").json
    signals = {own["name"]: own["range"] for own in facts["signals"]}
    assert (facts["time_limit"], signals["trespass"]) == (50, [0, 1])
    assert "Time limit 500 steps" in surefoot("inspect CartPole-v1").words


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("inspect may.parquet", "If it is a log for learn, name its columns with --observation"),
        ("inspect may.parquet --observation load", "as in --column action=mode"),
        (f"inspect may.parquet {COLUMNS.removesuffix(' --ends truncated')}", "by --ends truncated"),
        (
            f"inspect may.parquet {COLUMNS.replace('truncated', 'done')}",
            "--ends must be terminated or truncated",
        ),
        (
            "inspect may.parquet --observation load --column action=mode --ends truncated",
            "episodes",
        ),
        (f"learn m.csv {PROBLEM}", "is a model's table, not a log"),
        (f"solve CartPole-v1 {PROBLEM}", "names a simulator"),
        (f"train plant.py {PROBLEM}", "as in plant:make_env"),
        (f"train envs/plant.py:Plant {PROBLEM}", "as in plant:Plant"),
        ("evaluate p.toml --policy slow.csv --horizon 5", "--horizon applies only to a log"),
    ],
)
def test_a_source_in_the_wrong_place_is_told_where_to_go(surefoot, line, said):
    write_log("may.parquet")
    outcome = surefoot(line)
    assert outcome.code == 2
    assert said in outcome.err


def test_a_file_s_name_is_not_taken_for_a_simulator():
    with pytest.raises(sf.InputError, match=r"m\.csv is a file, not a simulator"):
        sf.evaluate("slow.csv", "m.csv", sf.read_problem("p.toml"))
