"""`surefoot stress`. The model is that of conftest.py."""

from pathlib import Path

import pytest

LEDGE = (
    "stress benchmarks.stress_tasks:Ledge --maximize reward --constraint 'fall <= 0.5' "
    "--discount 0.3 --episodes 64 "
)


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    monkeypatch.setattr("surefoot.api.stress.StressTest.report", lambda _: "page")


def test_a_simulator_with_several_policies(surefoot):
    Path("walk.csv").write_text("state,action\n0,1\n")
    line = (
        LEDGE + "--policy walk.csv --policy wait=operator:abs --shift slip=0.9 --out swept --json"
    )
    first = surefoot(line)
    standings = {x["policy"]: x["points"][1]["standings"] for x in first.json["curves"]}
    assert (first.code, standings) == (3, {"walk.csv": ["broken"], "wait": ["holds"]})
    assert Path("swept/cells.sqlite").exists()
    assert "add --overwrite" in surefoot(line).err
    assert surefoot(line + " --overwrite").json == first.json


def test_exit_codes(surefoot):
    assert surefoot(LEDGE + "--policy operator:abs --shift slip=0.9").code == 0
    two_episodes = LEDGE.replace("--episodes 64", "--episodes 2")
    assert surefoot(two_episodes + "--policy operator:abs --shift slip=0.9").code == 4
    wrong = surefoot(LEDGE + "--policy operator:abs --shift slipp=0.9")
    assert (wrong.code, "Did you mean 'slip'" in wrong.err) == (2, True)


def test_a_radius_on_a_table(surefoot):
    # Being sent down pays 1 and then 2γ, so wear is 4β/(1+β), which reaches 0.5 at β = 1/7.
    found = surefoot(
        "stress p.toml --policy slow.csv --constraint 'wear <= 0.5' "
        "--uncertainty contamination:0.1 --shift radius=0.5 --json"
    )
    assert found.code == 3
    assert found.json["curves"][0]["together"]["high"] == pytest.approx(1 / 7)
