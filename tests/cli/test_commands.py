import csv
import json
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

import surefoot as sf


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


@pytest.mark.parametrize(
    "arguments",
    ["p.toml --policy fast.csv", "fast.csv p.toml", "fast.csv --problem p.toml"],
)
def test_evaluate_takes_either_order(surefoot, arguments):
    done = surefoot(f"evaluate {arguments} --json")
    assert (done.code, done.json["status"]) == (3, "infeasible")
    assert done.json["constraints"][0]["worst_case"] == pytest.approx(2)


def test_a_run_gives_the_default_problem(surefoot):
    surefoot("solve p.toml --uncertainty contamination:0.5 --keep-support --out run")

    def value(options):
        return surefoot(f"evaluate run m.csv --initial up {options} --json").json["value"]

    assert value("") == pytest.approx(3)
    assert value("--discount 0") == pytest.approx(1.5)
    assert value("--uncertainty l1:1") == pytest.approx(3)
    assert value("--any-support --terminal down") == pytest.approx(1.5 / 0.75)
    assert value("--problem p.toml --uncertainty tv:1 --terminal down") == pytest.approx(1.5)


def test_break_even_and_worst_transitions(surefoot):
    # Wear is 1 a step in `down`, and nature keeps it there: β/(1 − 0.5(1 − β)) = 0.5 at β = 1/3.
    job = "evaluate slow.csv p.toml --uncertainty contamination:0.1 --constraint 'wear <= 0.5'"
    job += " --reading wear=action"
    done = surefoot(f"{job} --break-even --worst-transitions w.csv --out run --json")
    assert done.json["break_even"][0]["radius"] == pytest.approx(1 / 3)
    pushed = [x for x in rows("w.csv") if (x["state"], x["next_state"]) == ("up", "down")]
    assert [(x["signal"], x["worst"]) for x in pushed] == [
        ("profit", "lowest"),
        ("wear", "highest"),
    ]
    assert [float(x["probability"]) for x in pushed] == pytest.approx([0.1, 0.1])
    assert sf.load("run").value == done.json["value"]
    assert "wear <= 0.5 0.3333 The largest contamination" in surefoot(f"{job} --break-even").words


def test_compare_exits_by_safety(surefoot):
    safe = surefoot("compare p.toml --old fast.csv --new slow.csv --json")
    assert (safe.code, safe.json["safe"]) == (0, True)
    unsafe = surefoot("compare p.toml --old slow.csv --new fast.csv")
    assert unsafe.code == 3
    assert "wear <= 1" in unsafe.words


def test_frontier_prints_and_saves(surefoot):
    done = surefoot("frontier p.toml --vary wear --at -1,0.5 --at 2 --out sweep")
    assert done.code == 0
    assert "0.5 optimal 2.5" in done.words
    assert [x["status"] for x in rows("sweep/frontier.csv")] == ["infeasible", "optimal", "optimal"]
    assert Path("sweep/frontier.png").read_bytes().startswith(b"\x89PNG")
    assert surefoot("frontier p.toml --out sweep/frontier.csv").code == 2
    assert surefoot("frontier p.toml --vary wear --at -1").code == 3
    points = surefoot("frontier p.toml --vary wear --points 3 --json").json["points"]
    assert [point["value"] for point in points] == pytest.approx([2, 3, 4], abs=1e-3)


def test_ctrl_c_does_not_replace_finished_work(surefoot, monkeypatch):
    surefoot("solve p.toml --out run")
    sweep = "frontier p.toml --vary wear --at 0.5,1,2 --out sweep --overwrite"
    surefoot(sweep)

    @contextmanager
    def interrupted_at_first_news(name):
        yield lambda text: signal.raise_signal(signal.SIGINT)

    for command in ("solve", "frontier"):
        monkeypatch.setattr(f"surefoot.cli.{command}.activity", interrupted_at_first_news)
    slow = "solve p.toml --method exponentiated-gradient --overwrite --out"
    assert "earlier run in run is kept" in surefoot(f"{slow} run").err
    assert [sf.load(x).stopped for x in ("run", "run/interrupted")] == [None, "interrupted"]
    assert "is kept" not in surefoot(f"{slow} run/interrupted").err
    surefoot(sweep)
    assert [len(rows(f"sweep/frontier{x}.csv")) for x in ("", "-interrupted")] == [3, 1]


def test_inspect_needs_no_option(surefoot):
    facts = surefoot("inspect m.csv --json").json
    assert [facts[key] for key in ("states", "actions", "transitions", "start")] == [2, 3, 3, None]
    assert [(x["name"], x["low"], x["high"]) for x in facts["signals"]] == [
        ("profit", 0, 2),
        ("wear", 0, 1),
    ]
    text = surefoot("inspect p.toml --reading wear=action --terminal down").words
    assert "Terminal states 1: down Start up" in text
    assert "wear action 0 1" in text


@pytest.mark.parametrize(
    ("table", "said"),
    [
        ("probability\na,[b],\x1b[2J,1", "Actions 1: [b]"),
        ("probability\na,x,b,1", "no signals"),
        ("count,r\na,x,a,7,1", "Counts 7 seen"),
        ("probability_low,probability_high\na,x,a,0.5,1", "Nominal law none Bounds yes"),
        ("probability,r,scenario\na,x,a,1,1,dry\na,x,a,1,5,wet", "Scenarios 2: dry, wet"),
    ],
)
def test_inspect_describes_each_kind_of_table(surefoot, table, said):
    Path("t.csv").write_text(f"state,action,next_state,{table}\n")
    next_state = table.splitlines()[1].split(",")[2]
    terminal = json.dumps([] if next_state == "a" else [next_state])
    Path("p.toml").write_text(f'model = "t.csv"\nterminal = {terminal}')
    words = surefoot("inspect p.toml").words
    assert said in words
    assert words.isprintable()


def test_a_labelled_model_is_inspected_and_converted(surefoot):
    Path("m.tra").write_text("2 2 2\n0 0 1 1\n1 0 1 1\n")
    Path("m.lab").write_text('0="init" 1="goal"\n0: 0\n1: 1\n')
    assert surefoot("inspect m.tra --json").json["labels"] == {"init": 1, "goal": 1}
    done = surefoot("convert m.tra goal.parquet --target goal")
    assert "--initial" in done.err
    solved = surefoot("solve goal.parquet --initial 0 --discount 0.5 --maximize goal --json")
    assert solved.json["value"] == pytest.approx(1)


def test_a_saved_run_is_shown_and_reported_again(surefoot):
    shown = surefoot("solve p.toml --out run").out
    page = Path("run/report.html")
    page.unlink()
    again = surefoot("report run")
    assert (again.code, again.out) == (0, shown)
    assert "keeps the limit" in page.read_text()
    assert surefoot("inspect run/run.json").out == shown


def test_the_demo(surefoot):
    done = surefoot("demo --out run")
    assert done.code == 0
    assert "robust plan" in done.words
    assert surefoot("demo --json").json["value"] == pytest.approx(sf.load("run").value)


def test_help_and_version(surefoot):
    assert surefoot("--version")[:2] == (0, f"surefoot {sf.__version__}\n")
    assert "frontier" in surefoot("").out
    assert surefoot("solve --help").code == 0
