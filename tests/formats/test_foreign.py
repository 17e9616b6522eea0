import subprocess
import sys
from pathlib import Path

import gymnasium
import polars as pl
import pytest

from surefoot.errors import InputError
from surefoot.formats.foreign import is_foreign, read_foreign


def test_sources_are_told_from_tables():
    foreign = ["a.DRN", Path("a.b.trans.rew"), "a.npz", "gym:X", gymnasium.make("FrozenLake-v1")]
    assert all(map(is_foreign, foreign))
    assert not any(map(is_foreign, ["a.csv", "drn", pl.DataFrame({"unwrapped": [1]}), None]))


def test_importing_loads_no_reader():
    code = "import sys, surefoot.formats.foreign; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "surefoot.formats.foreign" in loaded.split()
    assert not {"polars", "gymnasium", "surefoot.formats.labelled"} & set(loaded.split())


@pytest.mark.parametrize(
    ("source", "option"),
    [
        ("a.drn", {"layout": "pymdptoolbox"}),
        ("a.npz", {"target": "goal"}),
        ("a.npz", {"readings": {"cost": "action"}}),
        ("gym:FrozenLake-v1", {"target": "goal"}),
        ("gym:FrozenLake-v1", {"layout": "surefoot"}),
    ],
)
def test_an_option_that_does_not_apply_is_an_error(source, option):
    with pytest.raises(InputError, match=f"{next(iter(option))}: this option does not apply"):
        read_foreign(source, **option)


@pytest.mark.parametrize("name", ["a.drn", "a.tra", "a.npz"])
def test_missing_files_and_folders(tmp_path, name):
    with pytest.raises(InputError, match="no such file"):
        read_foreign(tmp_path / name)
    (tmp_path / name).mkdir()
    with pytest.raises(InputError, match="it is a folder"):
        read_foreign(tmp_path / name)
