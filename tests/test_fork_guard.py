"""A forked child gets a result or an InputError from every function that uses Polars."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="requires os.fork")

SCRIPT_HEADER = """
import os, signal
from pathlib import Path
Path("model.csv").write_text("state,action,next_state,probability,gain\\na,go,a,1,1\\n")

def run_in_child(*functions):
    if os.fork():
        os.wait()
        return
    signal.alarm(60)
    import surefoot as sf
    for function in functions:
        try:
            function(sf)
            print("result", flush=True)
        except sf.InputError as error:
            print(error, flush=True)
    os._exit(0)
"""


def run_script(directory, script):
    command = [sys.executable, "-c", SCRIPT_HEADER + script]
    return subprocess.check_output(command, cwd=directory, text=True).splitlines()


def test_every_reader_and_writer_names_the_start_method(tmp_path):
    script = """
import surefoot as sf
from surefoot import fork_guard
fork_guard.PROBE_TIMEOUT_SECONDS = 0.1
model = sf.read_model("model.csv", "a")
solution = sf.solve(model, sf.Problem(maximize="gain", discount=0.5))
Path("model.drn").write_text("@type: DTMC\\n@nr_states\\n1\\n@model\\n")
run_in_child(
    lambda sf: sf.read_model("model.csv"),
    lambda sf: sf.read_model("model.drn"),
    lambda sf: sf.read_log("model.csv"),
    lambda sf: sf.read_policy("model.csv"),
    lambda sf: sf.write_model(model, "copy.parquet"),
    lambda sf: solution.save("run"),
    lambda sf: solution.to_frame(),
    lambda sf: solution.worst_transitions(),
)
"""
    lines = run_script(tmp_path, script)
    assert len(lines) == 8
    assert all("start method 'spawn'" in line for line in lines)
    assert not (tmp_path / "run").exists()


def test_child_reads_until_the_parent_runs_a_polars_query(tmp_path):
    script = """
import polars as pl
run_in_child(lambda sf: sf.read_model("model.csv"))
pl.Series([2, 1]).sort()
def read_with_short_timeout(sf):
    sf.fork_guard.PROBE_TIMEOUT_SECONDS = 0.1
    sf.read_model("model.csv")
run_in_child(read_with_short_timeout)
"""
    after_import, after_query = run_script(tmp_path, script)
    assert after_import == "result"
    assert "start method 'spawn'" in after_query
