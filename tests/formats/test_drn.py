import pytest

from surefoot.errors import InputError
from surefoot.formats import numbered_lines
from surefoot.formats.foreign import read_foreign
from tests.formats.foreign_checks import PUBLIC, needs_public, outcomes, start_value, write
from tests.formats.foreign_samples import COSTS, DRN


@pytest.fixture
def read(tmp_path):
    return lambda text, **options: read_foreign(write(tmp_path, {"m.drn": text}), **options)


def test_state_and_action_rewards_add_up(read, tmp_path):
    model = read(DRN)
    assert outcomes(model, "cost") == COSTS
    assert model.signals["time"].amount.tolist() == [1, 1, 0, 0.5]
    assert {signal.reading for signal in model.signals.values()} == {"action"}
    assert model.initial.tolist() == [1, 0, 0]
    assert read_foreign(tmp_path / "m.drn").label_sizes == {
        "init": 1,
        "goal": 1,
        "all done": 2,
        "trap": 1,
    }


@pytest.mark.parametrize(
    "text",
    [
        DRN.replace("\n", "\r\n"),
        "\ufeff" + DRN.rstrip(),
        DRN.replace("\t", "  ").replace(" : ", ":").replace("\n", " \n\n"),
        DRN.replace("@nr_choices\n4\n", "").replace("@value_type: double\n@parameters\n", ""),
        DRN.replace("[1, 1] init", "init [1, 1]").replace(" [0, 0]", ""),
        DRN.replace("[2, 0]", "[[4/2, 2], 0]"),
        DRN.replace("3/4", "$p").replace("@reward", "@placeholders\n$p : 3/4\n@reward"),
    ],
    ids=["crlf", "bom", "spaces", "few sections", "old order", "point reward", "placeholder"],
)
def test_other_spellings_give_the_same_model(read, text):
    assert outcomes(read(text), "cost") == COSTS


def test_lines_keep_their_numbers_across_blocks(read, monkeypatch):
    monkeypatch.setattr(numbered_lines, "_BLOCK_BYTES", 7)
    assert outcomes(read(DRN), "cost") == COSTS
    with pytest.raises(InputError, match="line 19: 'x' is not"):
        read(DRN.replace("0.25", "x"))
    with pytest.raises(InputError, match="line 23: this is not UTF-8"):
        read(DRN.encode().replace(b"trap", b"tr\xe4p"))


def test_intervals_have_no_nominal_law(read):
    model = read(DRN.replace("3/4", "[1/2, 0.9]").replace("0.25", "[0,0.5]"))
    assert not model.has_nominal
    assert outcomes(model)["0", "risky"] == [("1", (0.5, 0.9)), ("2", (0, 0.5))]
    assert outcomes(model)["0", "safe"] == [("1", (1, 1))]


@pytest.mark.parametrize(
    ("line", "names"), [("cost  ", ["cost", "reward"]), (" time ", ["reward", "time"])]
)
def test_a_reward_with_no_name_keeps_its_place(read, line, names):
    model = read(DRN.replace("cost time", line))
    assert list(model.signals) == names
    assert outcomes(model, names[0]) == COSTS


@pytest.mark.parametrize(
    ("name", "actions"), [("safe", ["0", "1"]), ("__NOLABEL__", ["safe", "1", "stay"])]
)
def test_choices_go_by_index_where_names_fail(read, name, actions):
    assert list(read(DRN.replace("risky", name)).actions) == actions


def test_a_chain_has_one_action(read):
    model = read("@type: DTMC\n@nr_states\n1\n@model\nstate 0\naction 0\n0 : 1")
    assert outcomes(model) == {("0", "0"): [("0", 1)]}
    assert model.initial is None


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MDP", "CTMC", "line 2: the model type is 'CTMC'"),
        ("MDP", "DTMC", "line 13: .* several actions"),
        ("@type: MDP\n", "", "@type and its value must come before"),
        ("@parameters\n", "@parameters\np q", "line 5: the model has parameters"),
        ("@parameters", "@other", "line 4: expected a section"),
        ("@parameters", "@nr_states", "line 8: @nr_states appears twice"),
        ("@model", "", "no @model line"),
        ("\n3\n", "\n999999999999999\n", "line 9: this declares 999,999,999,999,999 states"),
        ("\n4\n", "\n3\n", "line 11: this declares 3 choices, but the file has 4"),
        ("cost time", "cost cost", "line 7: two reward models have the same name"),
        ("cost time", "", "must name the 2 rewards"),
        pytest.param("cost time", "r " * 1001, "line 7: 1,001 reward models", id="many rewards"),
        ("state 1 ", "state 2 ", "line 20: .* out of order"),
        ("state 1 ", "state 1.5 ", "line 20: expected 'state NUMBER"),
        ("2 : 0.25", "3 : 0.25", "line 19: the next state '3' is not a whole number from 0 to 2"),
        ("2 : 0.25", "2 0.25", "line 19: expected a state, an action or"),
        ("0.25", "0.2", "line 18 .*sum to 0.95"),
        ("0.25", "1/0", "line 19: '1/0' is not a finite number"),
        ("0.25", "[0.2, 0.3", "line 19: .* neither a number nor an interval"),
        ("0.25", "[0.3, 0.2]", "line 19 .*the interval is empty"),
        ("[2, 0]", "[2]", "line 15: expected 2 rewards"),
        ("[2, 0]", "[[2, 3], 0]", "line 15: the reward .* is an interval"),
        ("@model\n", "@model\n0 : 1\n", "line 13: expected the first action"),
        ('goal "all done"\n', "goal\n0 : 0\n", "line 20: a transition comes before any action"),
        ("\t\t2 : 1\n", "", "line 24: .* has no transition"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(read, old, new, message):
    with pytest.raises(InputError, match=rf"m\.drn.*{message}"):
        read(DRN.replace(old, new))


def test_a_file_cut_at_any_point_of_its_model_is_refused(read):
    for end in range(DRN.index("@model"), len(DRN) - 1, 3):
        with pytest.raises(InputError):
            read(DRN[:end])


@needs_public
@pytest.mark.parametrize(
    ("name", "values"),
    [("tiny-03", [0.4, 0.6, 0.5, 0.3]), ("tiny-04", [1, 1, 0.42857, 0.42])],
)
def test_storms_published_interval_values(name, values):
    model = read_foreign(PUBLIC / "drn" / f"{name}.drn", target="target")
    games = [(max, min), (max, max), (min, max), (min, min)]
    found = [start_value(model, "target", player=one, nature=other) for one, other in games]
    assert found == pytest.approx(values, abs=1e-5)


@needs_public
def test_storms_published_number_of_coin_flips():
    model = read_foreign(PUBLIC / "drn" / "two_dice.drn", target="done")
    assert start_value(model, "coinflips", player=min) == pytest.approx(22 / 3)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_line_endings_and_a_label_with_an_array_index(tmp_path, newline):
    text = "@type: DTMC\n@reward_models\nr\n@nr_states\n1\n@model\n"
    text += "state 0 [2] x[0]\naction 0\n0 : 1\n"
    model = read_foreign(write(tmp_path, {"m.drn": text.replace("\n", newline)}))
    assert model.label_sizes == {"x[0]": 1}
    assert outcomes(model, "r") == {("0", "0"): [("0", 1, 2)]}
