"""What only a real process shows: signals, pipes, encodings and imports."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import surefoot as sf

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and pipes")

PROGRAM = [sys.executable, "-m", "surefoot"]


def started(line, **streams):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([*PROGRAM, *line.split()], text=True, **streams)


def imported(line):
    script = (
        "import sys; from surefoot.__main__ import main; code = main();"
        "print(*sys.modules, file=sys.stderr); sys.exit(code)"
    )
    command = [sys.executable, "-c", script, *line.split()]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


@pytest.mark.parametrize("line", ["--version", "solve --help"])
def test_help_imports_no_numerical_library(line):
    assert not {"numba", "numpy", "polars"} & imported(line)


def test_a_small_solve_and_its_report_import_only_what_they_need(surefoot):
    surefoot("solve p.toml")  # compiling would import more
    heavy = {"matplotlib", "jinja2", "scipy.sparse", "scipy.optimize", "scipy.linalg", "gymnasium"}
    assert not heavy & imported("solve p.toml")
    surefoot("solve p.toml --out run")
    assert heavy & imported("report run") == {"jinja2", "matplotlib"}


def test_ctrl_c_in_a_solve_prints_and_saves_the_best_so_far():
    endless = "--method exponentiated-gradient --target-gap 1e-12 --max-rounds 1000000000"
    with started(f"solve p.toml {endless} --json --out run") as process:
        next(line for line in process.stderr if "round" in line)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=120)
    found, run = json.loads(out), sf.load("run")
    assert (found["stopped"], found["status"]) == ("interrupted", run.status)
    assert process.returncode == (0 if run.holds else 3)
    assert "Traceback" not in err


@pytest.mark.parametrize(
    "interrupt",
    [
        "signal.raise_signal(signal.SIGINT)",
        "raise SystemError from KeyboardInterrupt()",
        "type('T', (), {'__del__': lambda self: signal.raise_signal(signal.SIGINT)})()",
    ],
)
def test_ctrl_c_at_other_times_exits_130(interrupt):
    script = f"""
import signal, sys
from surefoot.__main__ import main
from surefoot.cli import output
def check(*arguments):
    {interrupt}
output.check_new_file = check
sys.exit(main())
"""
    done = subprocess.run([sys.executable, "-c", script, "report", "run"], capture_output=True)
    assert (done.returncode, done.stderr.strip()) == (130, b"")


@pytest.mark.parametrize(
    "moment", ["matplotlib.figure.Figure.savefig", "polars.DataFrame.write_csv"]
)
def test_a_frontier_killed_while_overwriting_leaves_the_earlier_one(surefoot, moment):
    surefoot("frontier p.toml --vary wear --at 2 --out sweep")
    earlier = [Path("sweep/frontier.csv"), Path("sweep/frontier.png")]
    contents = [path.read_bytes() for path in earlier]
    script = (
        "import os, matplotlib.figure, polars; from surefoot.__main__ import main;"
        f"{moment} = lambda *_, **__: os.kill(os.getpid(), 9); main()"
    )
    line = "frontier p.toml --at 0 --out sweep --overwrite"
    done = subprocess.run([sys.executable, "-c", script, *line.split()], capture_output=True)
    assert done.returncode == -signal.SIGKILL
    assert [path.read_bytes() for path in earlier] == contents


def test_a_closed_pipe_loses_neither_the_run_nor_the_exit_code():
    reader, writer = os.pipe()
    os.close(reader)
    with started("solve p.toml --constraint wear<=-1 --out run", stdout=writer) as process:
        os.close(writer)
        _, err = process.communicate(timeout=120)
    assert process.returncode == 3
    assert "Error" not in err
    assert sf.load("run").status == "infeasible"


def test_labels_that_the_terminal_cannot_encode_are_spelt_out():
    Path("m.csv").write_text(Path("m.csv").read_text().replace("down", "故障"), encoding="utf-8")
    with started("inspect m.csv", env=os.environ | {"PYTHONIOENCODING": "ascii"}) as process:
        out, _ = process.communicate(timeout=120)
    assert process.returncode == 0
    assert "\\u6545\\u969c" in out
