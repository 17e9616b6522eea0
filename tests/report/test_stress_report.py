"""Showing, saving and opening a stress test."""

import json

import polars as pl
import pytest

import surefoot as sf
from benchmarks.stress_tasks import Braking, Pedal
from tests.report.results import assert_labels_fit
from tests.shifts.parts import distance

ODD = "=<script>[red]$x^$"


@pytest.fixture(scope="module")
def test():
    problem = sf.Problem(
        maximize="reward", constraints=["distance <= 40", "distance >= 15"], discount=1
    )
    return sf.stress({ODD: Pedal(), "soft": Pedal(0.5)}, Braking, problem, "speed=10:30:5")


def test_it_comes_back_from_its_folder_with_names_as_text(test, tmp_path):
    test.save(tmp_path)
    assert sf.load_stress(tmp_path) == test
    page = (tmp_path / "stress.html").read_text()
    assert "<script" not in page
    assert "=&lt;script&gt;[red]$x^$" in page
    assert page.count("data:image/svg+xml") == 2
    assert not pl.read_csv(tmp_path / "levels.csv")["policy"][0].startswith("=")
    with pytest.raises(sf.InputError, match="already holds"):
        test.save(tmp_path)
    (tmp_path / "stress.json").write_text('{"format_version": 1}')
    with pytest.raises(sf.InputError, match="objective is missing"):
        sf.load_stress(tmp_path)


def test_the_tables_and_the_text_agree(test):
    own = test.to_frame().filter(policy=ODD, sense="<=")
    assert own["value"].to_list() == pytest.approx([distance(x) for x in own["level"]])
    assert own["standing"].to_list() == ["holds"] * 4 + ["broken"]
    together = test.to_frame("ranges").filter(pl.col("signal").is_null())
    assert together.select("low", "high", "share").rows() == [(20, 25, 0.25), (None, None, 0)]
    text = " ".join(repr(test).split())
    assert ODD in text
    assert "all limits 20 to 25 25% 15, 30" in text
    assert "all limits broken unshifted 0%" in text
    assert json.loads(json.dumps(test.to_dict(), allow_nan=False))["standing"] == "broken"


def test_the_green_of_a_bar_is_the_range(test):
    (axes,) = test.only(ODD).figures()["bars"].axes
    boxes = [
        path.get_extents()
        for each in axes.collections
        if each.get_facecolor()[0][0] < 0.5
        for path in each.get_paths()
    ]
    assert [(box.x0, box.x1) for box in boxes if box.y0 < 2 < box.y1] == [(20, 25)]


def test_every_label_is_within_its_figure(test):
    for figure in test.figures().values():
        assert_labels_fit(figure)
