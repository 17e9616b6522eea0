import pytest

from surefoot.core.problem import Problem
from surefoot.errors import InputError
from surefoot.formats.problem_file import read_job, read_problem
from surefoot.uncertainty.base import DefaultSet
from surefoot.uncertainty.l1 import L1, TV
from tests.formats.table_samples import saved

TEXT = """\ufeff
model = "data/fleet.csv"
initial = "start.csv"
terminal = "failed"
maximize = "profit"
constraints = ["wear <= 3"]
discount = 0.95
uncertainty = "l1:0.2"
keep_support = true

[ranges]
wear = [0, 2]
"""
SHARED = {"constraints": ["wear <= 3"], "discount": 0.95, "ranges": {"wear": (0, 2)}}


def test_a_file_states_the_same_problem_as_the_options(tmp_path):
    expected = Problem(maximize="profit", uncertainty=L1(0.2, keep_support=True), **SHARED)
    assert read_problem(saved(tmp_path, TEXT, "job.toml")) == expected


def test_paths_are_relative_to_the_file_and_options_override_it(tmp_path):
    start = saved(tmp_path, "", "start.csv")
    job = read_job(saved(tmp_path, TEXT, "job.toml"))
    assert (job.model, job.initial) == (str(tmp_path / "data" / "fleet.csv"), str(start))
    assert job.terminal == ("failed",)
    expected = Problem(minimize="cost", uncertainty=TV(0.1, keep_support=True), **SHARED)
    assert job.problem(minimize="cost", uncertainty="tv:0.1", discount=None) == expected


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("maximize", "maximise", "unknown key 'maximise'. Did you mean 'maximize'"),
        ("0.95", '"0.95"', "discount must be a number"),
        ("0.95", "0,95", "not valid TOML.*line 7"),
        ("0.95", "95", "discount must be between 0 and 1"),
        ("discount = 0.95", "", "Give the discount"),
        ("true", "1", "keep_support must be true or false"),
        ('"wear <= 3"', "3", "constraints must be a list.*holds 3"),
        ("[0, 2]", "[0, 2]\ndiscount = 1", r"Move discount above the first \[heading\]"),
    ],
)
def test_faults_name_the_key(tmp_path, old, new, message):
    with pytest.raises(InputError, match=rf"job\.toml.*{message}"):
        read_problem(saved(tmp_path, TEXT.replace(old, new), "job.toml"))


def test_keep_support_without_a_set_applies_to_the_default_set(tmp_path):
    path = saved(tmp_path, TEXT.replace('uncertainty = "l1:0.2"', ""), "job.toml")
    assert read_problem(path).uncertainty == DefaultSet(keep_support=True)
