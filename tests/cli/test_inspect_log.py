"""`surefoot inspect` on logs."""

from pathlib import Path

import pytest

import surefoot as sf

LOG = """episode,speed,next_speed,load,move,profit,done
a,1,2,5,[red]run,2,0
a,2,3,5,fix,-1,1
b,1,4,5,fix,5,0
"""
READ = "inspect log.csv --column action=move --column terminated=done"


@pytest.fixture(autouse=True)
def _log(_files):
    Path("log.csv").write_text(LOG)


def test_inspect_describes_a_log(surefoot):
    facts = surefoot(f"{READ} --signal-columns profit --json").json
    assert [facts[key] for key in ("transitions", "terminated", "truncated")] == [3, 1, 1]
    assert facts["signals"] == [
        {"name": "profit", "low": -1, "high": 5, "mean": 2, "per_episode": 3}
    ]
    shown = surefoot(f"{READ} --action-labels fix,[red]run,idle").words
    assert "[red]run 1 33.3%" in shown
    assert "idle 0 0%" in shown
    assert "taken as truncated" in shown


def test_a_log_is_known_by_its_header_or_folder(surefoot):
    Path("log.csv").write_text(LOG.replace("move", "action").replace("done", "terminated"))
    sf.read_log("log.csv").save("saved")
    assert surefoot("inspect saved --json").json == surefoot("inspect log.csv --json").json
    assert surefoot("inspect m.csv --json").json["states"] == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--observation speed,load", "no 'next_load'"),
        ("--column reward=profit", "ROLE=NAME"),
        ("--initial a", "--initial applies to a model"),
        ("--episode-limit 5", "--episode-limit does not apply"),
        ("--reading profit=state", "write SIGNAL=action or SIGNAL=transition"),
    ],
)
def test_bad_options_are_told_in_the_commands_terms(surefoot, options, message):
    outcome = surefoot(f"{READ} {options}")
    assert outcome.code == 2
    assert message in " ".join(outcome.err.split())
