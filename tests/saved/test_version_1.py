"""What was saved in format version 1 still loads, and acts as it did before it was saved."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf

SAVED = Path(__file__).parent / "1"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_run_takes_the_same_actions(name):
    run, expected = sf.load(SAVED / name), EXPECTED["runs"][name]
    assert (run.status, run.value) == (expected["status"], expected["value"])
    seen = [np.array(x) if isinstance(x, list) else x for x in expected["observations"]]
    for seed, actions in enumerate(expected["actions"]):
        taken = np.array(list(map(run.policy.draw(seed), seen)))
        if name == "box":
            np.testing.assert_allclose(taken, actions, atol=1e-5)
        else:
            assert taken.tolist() == actions


@pytest.mark.parametrize("name", EXPECTED["logs"])
def test_a_log_holds_the_same_steps(name):
    log, expected = sf.read_log(SAVED / name), EXPECTED["logs"][name]
    assert log.actions.tolist() == expected["actions"]
    assert log.totals("reward").tolist() == expected["totals"]
    np.testing.assert_allclose(log.observe(log.at[:1]), expected["first"], rtol=1e-6)


def test_a_stress_test_gives_the_same_range():
    found = sf.load_stress(SAVED / "stress").to_dict()["curves"][0]["together"]
    assert json.loads(json.dumps(found)) == EXPECTED["stress"]


LOADERS = {"ridge": sf.load, "stress": sf.load_stress, "vector-log": sf.read_log}


@pytest.mark.parametrize(
    "file", ["ridge/run.json", "stress/stress.json", "vector-log/log.json"], ids=str
)
def test_a_later_version_is_refused(file, tmp_path):
    name = Path(file).parent.name
    shutil.copytree(SAVED / name, tmp_path / name)
    text = (tmp_path / file).read_text()
    (tmp_path / file).write_text(text.replace('": 1,', '": 2,', 1))
    with pytest.raises(sf.InputError, match=r"format version 2.*Upgrade Surefoot"):
        LOADERS[name](tmp_path / name)


@pytest.mark.parametrize("name", LOADERS)
@pytest.mark.parametrize("share", [0, 0.1, 0.9])
def test_each_file_that_is_cut_short_is_noticed(name, share, tmp_path):
    folder = shutil.copytree(SAVED / name, tmp_path / name)
    for path in (x for x in folder.iterdir() if x.suffix != ".csv"):
        whole = path.read_bytes()
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(sf.InputError, match=r"cut short|damaged"):
            LOADERS[name](folder)
        path.write_bytes(whole)
