"""No supplied option is discarded. The model is that of conftest.py."""

from pathlib import Path

import pytest
import typer

import surefoot as sf
from surefoot.cli.app import app
from surefoot.uncertainty.base import DefaultSet

COIN = "tests.simulation.toys:Coin --maximize reward --discount 0.5"
CHAIN = """@type: DTMC
@reward_models
cost
@nr_states
3
@model
state 0 [2] init
 action 0
  1 : 1
state 1 [5] home
 action 0
  2 : 1
state 2 depot
 action 0
  2 : 1
"""


@pytest.fixture(autouse=True)
def _skip_reports(monkeypatch):
    monkeypatch.setattr(sf.Solution, "report", lambda _: "page")


def get_constraints(outcome):
    return {(x["signal"], x["sense"], x["limit"]) for x in outcome.json["constraints"]}


@pytest.mark.parametrize(
    "command", typer.main.get_command(app).commands.items(), ids=lambda x: x[0]
)
def test_every_repeated_scalar_option_is_an_error(command):
    name, parser = command
    options = [x for x in parser.params if x.opts[0].startswith("--") and not x.multiple]
    assert options
    for option in options:
        text = option.opts[0] + ("" if option.is_flag else "=1")
        with pytest.raises(sf.InputError, match=f"{option.opts[0]}.* is given 2 times"):
            parser.make_context(name, [text, text])


def test_constraints_and_ranges_accumulate_across_all_layers(surefoot):
    surefoot("solve p.toml --range wear=0:1 --uncertainty l1:0.1 --keep-support --out run")
    Path("q.toml").write_text(
        'minimize = "wear"\nconstraints = ["profit >= 1"]\n[ranges]\nprofit = [0, 2]'
    )
    outcome = surefoot(
        "evaluate run m.csv --problem q.toml --constraint 'wear >= 0' --out r --json"
    )
    assert get_constraints(outcome) == {("wear", "<=", 1), ("profit", ">=", 1), ("wear", ">=", 0)}
    problem = sf.load("r").problem
    assert problem.ranges == {"wear": (0, 1), "profit": (0, 2)}
    assert (problem.minimize, problem.uncertainty) == ("wear", sf.L1(0.1, keep_support=True))
    assert "replaced" not in outcome.err


def test_a_further_constraint_does_not_relax_the_problem_file(surefoot):
    assert surefoot("solve p.toml --constraint 'profit >= 0' --json").json[
        "value"
    ] == pytest.approx(3)


@pytest.mark.parametrize(
    ("line", "origin", "limit"),
    [("solve p.toml", "p.toml", 0.5), ("evaluate run m.csv", "the run", 5)],
)
def test_a_replaced_entry_is_reported(surefoot, line, origin, limit):
    Path("p.toml").write_text(Path("p.toml").read_text() + "[ranges]\nwear = [0, 1]")
    surefoot("solve p.toml --out run")
    outcome = surefoot(f"{line} --constraint 'wear <= {limit}' --range wear=0:3 --json")
    assert get_constraints(outcome) == {("wear", "<=", limit)}
    assert f"'wear <= 1' from {origin} is replaced by 'wear <= {limit}'" in outcome.err
    assert "ranges.wear" in outcome.err
    assert "replaced" not in surefoot(f"{line} --constraint 'wear <= 1' --range wear=0:1").err


def test_a_looser_option_keeps_the_constraint_of_the_problem_file(surefoot):
    outcome = surefoot("solve p.toml --constraint 'wear <= 5' --json")
    assert get_constraints(outcome) == {("wear", "<=", 1), ("wear", "<=", 5)}


def test_the_constraint_of_a_second_run_is_reported(surefoot):
    surefoot("solve p.toml --constraint 'profit >= 1' --out old")
    surefoot("solve p.toml --out new")
    assert "'profit >= 1' is not checked" in surefoot("compare m.csv --old old --new new").err


def test_terminal_states_and_distinct_labels_accumulate(surefoot):
    Path("m.csv").write_text(
        Path("m.csv").read_text() + "up,sell,sold,1,0,0\nidle,wait,idle,1,0,0\n"
    )
    Path("p.toml").write_text(Path("p.toml").read_text() + 'terminal = "sold"\ndistinct = ["sold"]')
    surefoot("solve p.toml --terminal down --distinct sell --out run")
    surefoot("evaluate run m.csv --terminal idle --terminal down --out again")
    source = sf.load("again").source
    assert (source["terminal"], source["distinct"]) == (["sold", "down", "idle"], ["sold", "sell"])


@pytest.mark.parametrize(
    ("file_keys", "options", "expected_cost"),
    [
        ("", "--target home --target depot", 2),
        ("", "--target depot --target depot", 7),
        ('target = "home"', "--target depot", 2),
        ('target = ["depot", "home"]', "", 2),
    ],
)
def test_targets_form_a_union(surefoot, file_keys, options, expected_cost):
    Path("m.drn").write_text(CHAIN)
    Path("p.toml").write_text(f'model = "m.drn"\nminimize = "cost"\ndiscount = 1\n{file_keys}')
    surefoot(f"solve p.toml {options} --out run")
    assert surefoot("evaluate run m.drn --json").json["value"] == pytest.approx(expected_cost)


def test_the_default_set_is_saved_and_resolved_by_the_next_table(surefoot):
    surefoot("solve p.toml --range wear=0:1 --range profit=0:2 --out run")
    assert sf.load("run").problem.uncertainty == DefaultSet()
    Path("m.csv").write_text(Path("m.csv").read_text().replace("probability", "count"))
    for option, keep_support in (("", False), ("--keep-support", True)):
        surefoot(f"evaluate run m.csv {option} --out counted --overwrite")
        assert sf.load("counted").problem.uncertainty == sf.Confidence(0.95, keep_support)


def test_a_problem_file_for_another_kind_of_source_reports_its_unused_keys(surefoot):
    Path("q.toml").write_text('model = "m.csv"\ninitial = "up"')
    outcome = surefoot(f"evaluate tests.simulation.toys:bold {COIN} --problem q.toml --episodes 2")
    assert "q.toml: initial applies to a model" in outcome.err
    assert outcome.code != 2


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("solve p.toml --keep-support --any-support", "--keep-support or --any-support"),
        ("solve p.toml --uncertainty interval --any-support", "--any-support: the set"),
        ("solve p.toml --range wear=0:1 --range wear=0:2", "--range sets 'wear' more"),
        ("solve p.toml --range wear=0:1 --range Wear=0:2", "sets 'wear' more"),
        ("solve p.toml --reading wear=action --reading wear=transition", "--reading sets"),
        ("inspect m.csv --column action=a --column action=b", "--column sets 'action'"),
        (f"train {COIN} --env-option p=1 --env-option p=2", "--env-option sets 'p'"),
        (f"train {COIN} --scenario 'p=1;p=2'", "--scenario sets 'p'"),
        (f"train {COIN} --shaping c=math:sin --shaping c=math:cos", "--shaping sets 'c'"),
        (f"evaluate operator:abs {COIN} --observation x", "--observation applies to a log"),
        (f"train {COIN} --hidden 8 --network math:sin", "remove --hidden"),
        ("solve log.toml", "log.toml: ends applies to a log"),
        ("inspect fast.csv --terminal up", "--terminal applies to a model"),
        ("inspect CartPole-v1 --distinct up", "--distinct applies to a model"),
        ("evaluate fast.csv p.toml --network math:sin", "--network applies only"),
    ],
)
def test_an_option_that_would_be_ignored_is_an_error(surefoot, line, message):
    Path("log.toml").write_text(Path("p.toml").read_text() + 'ends = "truncated"')
    outcome = surefoot(line)
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
