import json

import pytest

from surefoot.cli.app import run

COIN = "tests.simulation.toys:Coin"
PROBLEM = ["--maximize", "reward", "--discount", "0.5", "--episodes", "200"]


def evaluate(capsys, *arguments):
    code = run(["evaluate", "tests.simulation.toys:bold", *arguments, *PROBLEM])
    return code, *capsys.readouterr()


@pytest.mark.parametrize(("limit", "code"), [(2.1, 0), (1.01, 4), (0.9, 3)])
def test_the_exit_code_follows_the_evidence(capsys, limit, code):
    options = ["--env-option", "ending=1.0", "--env-option", "risk=1", "--range", "cost=0:5"]
    found, out, _ = evaluate(capsys, COIN, *options, "--constraint", f"cost <= {limit}", "--json")
    answer = json.loads(out)
    assert (found, answer["value"], answer["evidence"]["episodes"]) == (code, 1, 200)


def test_scenarios_are_variants_of_the_arguments(capsys):
    variants = ["--scenario", "ending=1;risk=0", "--scenario", "ending=0;risk=1"]
    stated = ["--uncertainty", "scenarios", "--constraint", "cost <= 3", "--json"]
    answer = json.loads(evaluate(capsys, COIN, *variants, *stated)[1])
    assert (answer["value"], answer["constraints"][0]["worst_case"]) == pytest.approx((1, 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["CartPol-v1"], "CartPole"),
        ([COIN, "--env-option", "risk"], "write NAME=VALUE"),
        ([COIN, "--env-option", "risc=1"], "risc"),
        ([COIN, "--signals", "json:nothing"], "names no function"),
        (["no_such_module:make"], "Cannot import no_such_module"),
        ([COIN, "--initial", "0"], "--initial applies to a model"),
        ([COIN, "--break-even"], "need a model"),
        (["gym:FrozenLake-v1", "--env-option", "a=1"], "need a simulator"),
    ],
)
def test_slips_are_told_in_a_line(capsys, arguments, message):
    code, out, err = evaluate(capsys, *arguments)
    assert (code, out) == (2, "")
    assert message in err
