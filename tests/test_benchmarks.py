"""The runner of the benchmarks, and what they cover. Nothing is timed."""

import inspect
import math
import re
import sys
from pathlib import Path

import surefoot as sf
from benchmarks import __main__ as runner
from benchmarks.timing import ROOT, target, targets_in
from surefoot.cli.app import app


def test_a_target_is_met_only_by_every_cell(capsys):
    target("a", [3, 146.2], "×", least=3)
    target("b", [1, 2.004, 0.5], " s", most=2)
    target("c", [9, math.nan], "×", least=5)
    target("d", [], "×", most=1)
    assert targets_in(capsys.readouterr().out) == [
        ("a", "at least 3×", "3 to 146×", "met"),
        ("b", "at most 2 s", "0.5 to 2 s", "short in 1 of 3"),
        ("c", "at least 5×", "9×", "short in 1 of 2"),
        ("d", "at most 1×", "", "not measured"),
    ]


def test_a_run_passes_a_failure_and_resumes(tmp_path, monkeypatch, capsys):
    (tmp_path / "benchmarks").mkdir()
    (tmp_path / "benchmarks" / "__init__.py").touch()
    (tmp_path / "benchmarks" / "part.py").write_text(
        "import os, sys\n"
        "open('ran', 'a').write(sys.argv[1])\n"
        "print(f'Target: {sys.argv[1]}; at most 2; 1; met')\n"
        "sys.exit(os.path.exists(sys.argv[1]))"
    )
    monkeypatch.setattr(runner, "ROOT", tmp_path)
    monkeypatch.setattr(runner, "PARTS", {"a": "part a", "b": "part b"})

    def run(*names):
        (tmp_path / "ran").write_text("")
        monkeypatch.setattr(sys, "argv", ["benchmarks", *names])
        return runner.main(), (tmp_path / "ran").read_text(), capsys.readouterr().out

    (fault := tmp_path / "a").touch()
    code, ran, printed = run()
    assert (code, ran, printed.splitlines()[-1]) == (1, "ab", "Failed or not run: a.")
    fault.unlink()
    code, ran, printed = run()
    assert (code, ran) == (0, "a")
    assert printed.endswith("--- |\n| a | at most 2 | 1 | met |\n| b | at most 2 | 1 | met |\n")
    assert run("b")[:2] == (0, "b")


def test_every_public_function_and_command_is_timed():
    source = "".join((ROOT / "benchmarks" / x).read_text() for x in ("unusual.py", "car_racing.py"))
    names = re.findall(r" as (\w+)", Path(sf.__file__).with_suffix(".pyi").read_text())
    functions = {name for name in names if name.islower()}
    assert functions <= set(re.findall(r"\bsf\.(\w+)", source))
    commands = {inspect.unwrap(each.callback).__name__ for each in app.registered_commands}
    assert commands <= set(re.findall(r'"(\w+)"', source))
