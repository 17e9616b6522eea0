from pathlib import Path

import pytest

import surefoot as sf
from surefoot.errors import InputError

STATED = "m.csv --initial up --discount 0.5 --maximize profit"


def test_json_has_the_promised_fields(surefoot):
    done = surefoot(f"solve {STATED} --constraint 'wear <= 1' --json")
    found = done.json
    assert (done.code, found["status"]) == (0, "optimal")
    assert (found["value"], found["bound"]) == pytest.approx((3, 3))
    expected = {"signal": "wear", "sense": "<=", "limit": 1, "worst_case": 1, "nominal": 1}
    assert {key: found["constraints"][0][key] for key in expected} == pytest.approx(expected)
    assert found["constraints"][0]["price"] == pytest.approx(1)
    assert "history" not in found


@pytest.mark.parametrize(
    ("arguments", "value"),
    [
        ("p.toml", 3),
        ("--problem p.toml", 3),
        ("m.csv --problem p.toml --constraint 'wear <= 0.5'", 2.5),
        ("p.toml --minimize profit", 2),
        ("p.toml --discount 0", 2),
        ("p.toml --deterministic", 2),
        ("p.toml --initial down --constraint 'wear <= 9'", 0),
        # Nature leaves `up` with probability 0.5, so the profit is 2 / (1 − 0.25).
        (f"{STATED} --uncertainty contamination:0.5 --terminal down", 8 / 3),
        (f"{STATED} --uncertainty contamination:0.5 --keep-support", 4),
    ],
)
def test_options_and_problem_files(surefoot, arguments, value):
    assert surefoot(f"solve {arguments} --json").json["value"] == pytest.approx(value, abs=1e-5)


def test_infeasible_exits_3(surefoot):
    done = surefoot("solve p.toml --constraint 'wear <= -1'")
    assert done.code == 3
    assert done.words.startswith("infeasible: No policy can keep wear <= -1")


def test_search_options_reach_the_solver_and_the_run(surefoot):
    done = surefoot(
        "solve p.toml --method projected-gradient --price-bound 4 --learning-rate 0.1 --seed 7 "
        "--target-gap 1e-9 --max-rounds 3 --time-limit 500 --tolerance 1e-8 --json --history "
        "--out run"
    )
    assert [played["l_max"] is not None for played in done.json["history"]] == [True] * 3
    run = sf.load("run")
    assert run.value == done.json["value"]
    assert [*run.settings.values()] == ["projected-gradient", 1e-8, 500, 3, False, 7, 4, 0.1, 1e-9]
    assert "Convergence" in Path("run/report.html").read_text()


def test_stationary_reports_the_rule_that_it_returns(surefoot):
    found = surefoot("solve p.toml --stationary --json --out run").json
    (rule,) = sf.load("run").policy.components
    assert rule.probabilities("up") == pytest.approx({"fast": 0.5, "slow": 0.5})
    assert (found["status"], len(found["components"])) == ("optimal", 1)
    assert (found["value"], found["constraints"][0]["price"]) == pytest.approx((3, 1))


def test_stationary_keeps_a_mixture_that_is_better(surefoot, monkeypatch):
    def refuse(*arguments):
        raise InputError("Keep the mixture: one rule would lose.")

    monkeypatch.setattr("surefoot.api.solve.to_stationary", refuse)
    done = surefoot("solve p.toml --stationary --json")
    assert (done.code, len(done.json["components"])) == (0, 2)
    assert done.json["notes"] == ["The mixture was kept: one rule would lose."]


def test_an_occupied_folder_is_refused_before_reading(surefoot):
    surefoot("solve p.toml --discount 0 --out run")
    done = surefoot("solve absent.csv --problem p.toml --out run")
    assert (done.code, done.out) == (2, "")
    assert "--out: run already holds a run" in done.err
    assert surefoot("solve p.toml --out run --overwrite").code == 0
    assert sf.load("run").value == pytest.approx(3)


def test_the_result_is_printed_even_if_saving_fails(surefoot, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    done = surefoot("solve p.toml --out run --json")
    assert (done.code, done.json["status"]) == (2, "optimal")
    assert "No space left" in done.err
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("solve p.toml --discount 2", "--discount must be between 0 and 1"),
        ("solve p.toml --discount nan", "--discount must be a finite number"),
        ("solve p.toml --discount high", "'--discount'"),
        ("solve p.toml --time-limit -1", "--time-limit must"),
        ("solve p.toml --timelimit 1", "--time-limit"),
        ("solve p.toml --max-rounds 0", "--max-rounds must"),
        ("solve p.toml --method best", "--method: unknown"),
        ("solve p.toml --price-bound 1", "--price-bound belongs"),
        ("solve p.toml --constraint 'wear < 1'", "--constraint 'wear < 1'"),
        ("solve p.toml --constraint 'weer <= 1'", "--constraint 'weer <= 1': unknown signal"),
        ("solve p.toml --maximize proft", "--maximize: unknown signal"),
        ("solve p.toml --uncertainty l1", "--uncertainty 'l1'"),
        ("solve p.toml --uncertainty interval", "--uncertainty interval"),
        ("solve p.toml --range wear=1", "--range 'wear=1'"),
        ("solve p.toml --range wear=2:1", "--range of 'wear'"),
        ("solve p.toml --reading wear=often", "--reading 'wear=often'"),
        ("solve p.toml --initial nowhere", "--initial: unknown state"),
        ("solve p.toml --terminal nowhere", "--terminal: unknown state"),
        ("solve p.toml --target goal", "--target: this option does not apply"),
        ("solve p.toml --history", "--json"),
        ("solve p.toml --problem p.toml", "--problem"),
        ("solve m.csv --maximize profit --discount 0.5", "--initial"),
        ("solve m.csv --maximize profit", "--discount"),
        ("solve m.csv --discount 0.5", "--maximize and --minimize"),
        ("solve", "Give the model"),
        ("solv", "'solv'"),
        ("evaluate m.csv", "--policy"),
        ("evaluate fast.csv m.csv --policy slow.csv", "--policy"),
        (
            "evaluate fast.csv p.toml --worst-transitions slow.csv",
            "--worst-transitions: slow.csv ex",
        ),
        ("compare p.toml --old fast.csv", "--new"),
        ("frontier p.toml --points 1", "--points"),
        ("frontier p.toml --points 3 --at 1", "--points or --at"),
        ("frontier p.toml --at 1,x", "--at"),
        ("frontier p.toml --at -1", "--at"),
        ("frontier p.toml --vary weer", "--vary"),
        ("convert m.csv fast.csv", "--overwrite"),
        ("report .", "not a run folder"),
    ],
)
def test_bad_input_is_one_line_that_names_the_option(surefoot, line, named):
    done = surefoot(line)
    assert (done.code, done.out) == (2, "")
    assert named in done.err.splitlines()[-1]
    assert len(done.err.splitlines()) <= 2


@pytest.mark.parametrize(
    ("good", "bad", "named"),
    [("0.5", "7", "discount must"), ("profit", "x", "maximize: unk"), ('"up"', "1", "initial: un")],
)
def test_a_slip_in_the_problem_file_names_the_file(surefoot, good, bad, named):
    Path("p.toml").write_text(Path("p.toml").read_text().replace(good, bad))
    assert f"Error: p.toml: {named}" in surefoot("solve p.toml").err


def test_a_bad_row_is_named_even_in_a_file_called_like_an_option(surefoot):
    Path("seed 1.csv").write_text(Path("m.csv").read_text().replace("up,1,1,0", "up,nan,1,0"))
    done = surefoot("solve 'seed 1.csv' --problem p.toml")
    assert done.err.startswith("Error: seed 1.csv, line 3")
