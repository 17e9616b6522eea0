import pytest

from surefoot.errors import InputError
from surefoot.formats.foreign import read_foreign
from tests.formats.foreign_checks import PUBLIC, needs_public, outcomes, start_value, write
from tests.formats.foreign_samples import COSTS, PRISM, STORM


@pytest.mark.parametrize("files", [PRISM, STORM], ids=["prism", "storm"])
def test_any_file_opens_the_whole_family(tmp_path, files):
    write(tmp_path, files)
    for name in files:
        model = read_foreign(tmp_path / name)
        assert outcomes(model, "cost") == COSTS
        assert model.signals["time"].reading == "action"
        assert model.signals["time"].amount.tolist() == [1, 1, 0, 0.5]
        assert model.initial.tolist() == [1, 0, 0]
    assert model.label_sizes == {"init": 1, "deadlock": 0, "goal": 1, "trap": 1}


def test_a_neighbouring_model_keeps_its_own_rewards(tmp_path):
    write(tmp_path, {**PRISM, "m2.tra": PRISM["m.tra"], "mine.srew": "3 0", "m.old.lab": ""})
    assert list(read_foreign(tmp_path / "m.tra").signals) == ["cost"]
    assert list(read_foreign(tmp_path / "m2.srew").signals) == ["time"]
    with pytest.raises(InputError, match=r"no \.tra file beside it"):
        read_foreign(tmp_path / "mine.srew")


def test_a_chain_with_unnamed_rewards_in_any_order(tmp_path):
    files = {
        "c.tra": "2 3\n1 1 1\n0 1 0.5 a\n0 0 0.5 b\n",
        "c.srew": "2 1\n0 1\n",
        "c.trew": "2 1\n0 1 4\n",
        "c2.srew": "2 0\n",
    }
    model = read_foreign(write(tmp_path, files))
    assert outcomes(model, "reward") == {
        ("0", "0"): [("1", 0.5, 5), ("0", 0.5, 1)],
        ("1", "0"): [("1", 1, 0)],
    }
    assert {name: signal.reading for name, signal in model.signals.items()} == {
        "reward": "transition",
        "reward2": "action",
    }
    assert model.initial is None


def test_intervals_and_names_that_repeat(tmp_path):
    text = "2 3 4\n0 0 0 [0, 0.5] go\n0 0 1 [0.5,1] go\n0 1 1 [1,1] go\n1 0 1 1\n"
    assert outcomes(read_foreign(write(tmp_path, {"m.tra": text}))) == {
        ("0", "0"): [("0", (0, 0.5)), ("1", (0.5, 1))],
        ("0", "1"): [("1", (1, 1))],
        ("1", "0"): [("1", (1, 1))],
    }


def test_several_initial_states_leave_the_start_unset(tmp_path):
    path = write(tmp_path, {**STORM, "m.lab": STORM["m.lab"].replace("2 trap", "2 init")})
    assert read_foreign(path).initial is None


@pytest.mark.parametrize(
    ("probabilities", "rewards", "expected"),
    [((0.25, 0.75), [2, 4], 3.5), ((0.25, 0.75), [0, 4], 3), ((0.5, 0.5), [4], 2)],
)
def test_parallel_transitions_have_separate_rewards(tmp_path, probabilities, rewards, expected):
    files = {
        "m.tra": "2 3\n0 1 {} a\n0 1 {} b\n1 1 1\n".format(*probabilities),
        "m.trew": f"2 {len(rewards)}\n" + "".join(f"0 1 {reward}\n" for reward in rewards),
    }
    model = read_foreign(write(tmp_path, files)).starting_from("0")
    assert start_value(model, "reward") == expected


@pytest.mark.parametrize(
    ("rewards", "message"),
    [("2 1\n0 1 4\n", "only some have a reward"), ("2 3\n" + "0 1 4\n" * 3, "no such transition")],
)
def test_rewards_that_do_not_match_parallel_transitions_are_rejected(tmp_path, rewards, message):
    files = {"m.tra": "2 3\n0 1 0.25 a\n0 1 0.75 b\n1 1 1\n", "m.trew": rewards}
    with pytest.raises(InputError, match=message):
        read_foreign(write(tmp_path, files))


def test_a_storm_file_may_stop_early_only_at_states_known_to_end(tmp_path):
    files = {"m.tra": STORM["m.tra"].removesuffix("2 0 2 1 stay\n"), "m.lab": STORM["m.lab"]}
    path = write(tmp_path, files)
    with pytest.raises(InputError, match="state 2 has no transitions, so the file may be cut"):
        read_foreign(path)
    assert read_foreign(path, terminal=["2"]).terminals == ["2"]
    assert read_foreign(path, target="trap").terminals == ["2"]
    write(tmp_path, {"m.lab": STORM["m.lab"].replace("2 trap", "2 deadlock")})
    assert read_foreign(path).terminals == ["2"]
    write(tmp_path, {"m.time.rew": "2 0.5"})
    with pytest.raises(InputError, match="its reward in 'time' would never be paid"):
        read_foreign(path)


@pytest.mark.parametrize(
    ("files", "name", "old", "new", "message"),
    [
        (PRISM, "m.tra", "MDP", "CTMC", "line 1: the model type is 'CTMC'"),
        (PRISM, "m.tra", "3 4 5", "3 4 5 2", "line 2: there are 4 counts"),
        (PRISM, "m.tra", "2 0 2 1 stay\n", "", "line 2: .* 5 transitions.* cut short"),
        (PRISM, "m.tra", "3 4 5", "3 5 5", "line 2: this declares 5 choices, but the file has 4"),
        (PRISM, "m.tra", "3 4 5", "99999999 4 5", "line 2: 5 transitions cannot join 99,999,999"),
        (PRISM, "m.tra", "0 1 2 .25", "0 1 3 .25", "line 5: the next state '3'"),
        (PRISM, "m.tra", "0 1 2 .25", "0 99999999999 2 .25", "line 5: the choice"),
        (PRISM, "m.tra", ".25 risky", ".25 other", "line 5: this choice has another action name"),
        (PRISM, "m.tra", ".25", "0,25", "line 5: '0,25' is not a finite number"),
        (PRISM, "m.tra", "0 0 1 1", "0 1:1", "line 3: expected 'STATE CHOICE NEXT_STATE"),
        (PRISM, "m.lab", "2: 3", "2: 4", "line 4: the label '4' is not declared"),
        (PRISM, "m.lab", "2: 3", "3: 3", "line 4: the state '3'"),
        (PRISM, "m.lab", '"trap"', '"goal"', "line 1: a label or its number appears twice"),
        (PRISM, "m.sta", "2:(2)\n", "", "it lists 2 states, but the model has 3"),
        (PRISM, "m2.srew", "2 0.5\n", "", "line 2: this declares 2 rewards"),
        (PRISM, "m2.srew", "3 2", "4 2", "line 2: these counts are another model's"),
        (PRISM, "m2.srew", "2 0.5", "0 0.5", "line 4: state '0' has a reward already"),
        (PRISM, "m2.srew", "time", "cost", "another file also gives these rewards of 'cost'"),
        (PRISM, "m1.trew", "0 0 1 2", "0 0 2 2", "line 4: the model has no such transition"),
        (STORM, "m.tra", "mdp", "ma", "line 1: the model type is 'ma'"),
        (STORM, "m.tra", "2 0 2 1", "99999999 0 2 1", "line 6: the state '99999999'"),
        (STORM, "m.lab", "#END", "", "at its end: expected #END"),
        (STORM, "m.lab", "1 goal", "1 gaol", "line 5: the label 'gaol' is not declared"),
        (STORM, "m.cost.trans.rew", "\n", "\n0 0 1 3", "line 2: .* has a reward already"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(tmp_path, files, name, old, new, message):
    path = write(tmp_path, {**files, name: files[name].replace(old, new)})
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_foreign(path)


def test_rates_are_not_taken_for_probabilities(tmp_path):
    with pytest.raises(InputError, match=r"line 2: .* a CTMC cannot be read"):
        read_foreign(write(tmp_path, {"m.tra": "2 2\n0 1 3.5\n1 0 1\n"}))


@needs_public
def test_every_public_file_opens():
    sizes = {"robot": 6, "multiObj_robotIMDP": 207, "two_dice": 169}
    paths = [*(PUBLIC / "prism").iterdir(), *(PUBLIC / "storm_explicit").iterdir()]
    assert paths
    for path in paths:
        assert len(read_foreign(path).states) == sizes[path.name.split(".")[0]]


@needs_public
@pytest.mark.parametrize(
    ("name", "target", "signal", "player", "nature", "value"),
    [
        ("prism/robot.prism", "goal1", "goal1", max, min, 0.49),
        ("prism/robot.prism", "goal1", "goal1", max, max, 0.51),
        ("prism/robot.prism", "goal1|goal2", "time", min, min, 109 / 90),
        ("prism/robot.prism", "goal1|goal2", "time", min, max, 98 / 80),
        ("prism/robot.prism", "goal2", "time", min, max, 31 / 24),
        ("prism/multiObj_robotIMDP", "reach", "reach", max, min, 0.89466298),
        ("storm_explicit/two_dice", "two", "two", max, min, 1 / 36),
        ("storm_explicit/two_dice", "four", "four", min, min, 3 / 36),
        ("storm_explicit/two_dice", "done", "flip", max, min, 22 / 3),
    ],
)
def test_known_values(name, target, signal, player, nature, value):
    model = read_foreign(PUBLIC / f"{name}.tra", target=target)
    found = start_value(model, signal, player=player, nature=nature)
    assert found == pytest.approx(value, abs=1e-6)
