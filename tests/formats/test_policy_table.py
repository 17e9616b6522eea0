import csv

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from surefoot.core.policy import Policy
from surefoot.errors import InputError
from surefoot.formats.policy_table import read_policy, write_policy
from tests.formats.table_samples import saved


def test_the_file_has_the_users_labels_at_full_precision(tmp_path):
    policy = Policy([{"007": {-3: 1 / 3, 2: 2 / 3}}, {"007": 2, "NA": -3}], [0.1, 0.9])
    write_policy(policy, tmp_path / "policy.csv")
    assert (tmp_path / "policy.csv").read_text().splitlines() == [
        "component,weight,state,action,probability",
        "0,0.1,007,-3,0.3333333333333333",
        "0,0.1,007,2,0.6666666666666666",
        "1,0.9,007,2,1.0",
        "1,0.9,NA,-3,1.0",
    ]
    loaded = read_policy(tmp_path / "policy.csv")
    assert loaded.weights.tolist() == [0.1, 0.9]
    assert loaded.components[0].probabilities("007") == {"-3": 1 / 3, "2": 2 / 3}
    assert loaded.components[1].probabilities("NA") == {"-3": 1.0}


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    labels=st.lists(
        st.text("'=@+-\" ,\t\r\n\x1f\xa0\ufeff3e.a", max_size=4), min_size=1, unique=True
    )
)
@example(labels=["-'", "-1'", "'-1''", "'-'"])
def test_any_label_is_inert_and_reads_back(tmp_path_factory, labels):
    path = tmp_path_factory.getbasetemp() / "labels.csv"
    write_policy(Policy([{label: label for label in labels}]), path, overwrite=True)
    rule = read_policy(path).components[0]
    assert list(rule.states) == list(rule.actions) == labels
    with path.open(newline="", encoding="utf-8") as file:
        cells = [row[2] for row in csv.reader(file)]
    for cell in cells:
        assert cell[0] not in "=@\t\r"
        if cell[0] in "+-" and len(cell) > 1:
            assert abs(float(cell)) > 0


def test_hand_made_policies(tmp_path):
    plain = read_policy(saved(tmp_path, "State;Action\nnew;run\nworn;repair\n"))
    assert plain.draw(0)("worn") == "repair"
    mixed = read_policy(
        saved(tmp_path, "state,action,probability\na,x,25%\nb,x,1\na,y,.75\nb,y,0\n")
    )
    assert mixed.components[0].probabilities("a") == {"x": 0.25, "y": 0.75}
    assert mixed.components[0].probabilities("b") == {"x": 1.0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action\na,x\na,y\n", r"line 2 \(state 'a'\): it has 2 rows"),
        ("state,action,probability\nb,x,1\na,x,0.5\n", r"line 3 \(state 'a'\).*sum to 0.5"),
        ("state,action,probability\na,x,0.5\na,x,0.5\n", "line 3.*an earlier row"),
        ("state,action,probability\na,x,-1\n", "line 2.*not between 0 and 1"),
        ("state,action,probabilty\na,x,1\n", "Did you mean 'probability'"),
        ("component,state,action\n0,a,x\n1,a,x\n", "need a column 'weight'"),
        ("component,weight,state,action\n0,1,a,x\n0,0.5,b,x\n", "line 3, column 'weight'"),
        ("component,weight,state,action\n0,0.4,a,x\n1,0.5,a,x\n", "weights.*sum to 0.9"),
    ],
)
def test_faults(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_policy(saved(tmp_path, text))


def test_overwrite_never_replaces_the_file_that_was_read(tmp_path):
    path = tmp_path / "policy.csv"
    path.write_text("state,action,note\nworn,repair,keep this\n")
    with pytest.raises(InputError, match="an input is never replaced"):
        write_policy(read_policy(path), path, overwrite=True)
    assert "keep this" in path.read_text()
