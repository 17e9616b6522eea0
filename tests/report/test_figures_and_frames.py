import math

import matplotlib
import numpy as np
import pytest

from surefoot.core.frontier import FrontierResult
from surefoot.core.results import Insight, Round
from surefoot.errors import InputError
from surefoot.report.figures import frontier_figure, result_figures
from surefoot.report.frames import frontier_frame, result_frame
from surefoot.report.html import render_report
from tests.report.results import assert_labels_fit, insight, limit, no_regret_rounds, result

FRONTIER = FrontierResult(
    "wear <=", [1.0, 3.0], [result("infeasible", [limit(worst=9.0)], bound=None), result()]
)


def test_figures_plot_the_insight_and_the_history():
    of = result(history=[Round(0.1, None, math.inf, ()), *no_regret_rounds(5000)])
    figures = result_figures(of, insight(of))
    assert [bar.get_width() for bar in figures["robustness"].axes[0].patches] == [15, 12, 10.5]
    value, wear = figures["by_radius"].axes
    assert list(value.lines[0].get_ydata()) == [12, 11.8, 11.6]
    assert list(wear.lines[1].get_ydata()) == [3, 3]
    rounds = figures["convergence"].axes[1].lines[0].get_xdata()
    assert (rounds[0], rounds[-1]) == (1, 5001)
    assert len(rounds) <= 300


def test_long_numbers_fit_the_margins():
    of = result(limits=[limit(at=-1.25e8), limit("cost", at=3e-9)], history=no_regret_rounds(9, 2))
    for figure in result_figures(of, insight(of)).values():
        assert_labels_fit(figure)


def test_drawing_leaves_no_global_state():
    before = matplotlib.rcParams["svg.fonttype"]
    render_report(result(), insight(result()))
    assert matplotlib.rcParams["svg.fonttype"] == before
    assert frontier_figure(FRONTIER).canvas.manager is None


def test_the_frontier_has_a_gap_where_the_limits_fail():
    value, _, crosses = frontier_figure(FRONTIER).axes[0].lines
    np.testing.assert_array_equal(value.get_ydata(), [np.nan, 10.5])
    assert list(crosses.get_xdata()) == [1.0]


def test_frames_hold_the_numbers():
    of = result(history=[Round(0.1, None, None, ()), *no_regret_rounds(1)])

    def rows(table):
        return result_frame(of, table, lambda: insight(of)).rows()

    assert rows("constraints") == [("wear", "<=", 3, 2.5, 2, 0.5, 0.25, 0, True)]
    assert rows("components") == [(0, 1, 10.5, True, 2.5)]
    assert rows("policy")[1] == (0, 1, "worn", "repair", 1)
    assert rows("history") == [(1, 0.1, *[None] * 5), (2, 0.1, 10, 11, 12, 9, 1)]
    assert rows("by_radius")[1] == (0.2, 11.8, 2.2)
    assert rows("harms")[1] == ("wear", "worn", "worn", 0.5, "worn", 0.1, 0.2)
    assert frontier_frame(FRONTIER)["at", "holds", "worst_case:wear"].rows() == [
        (1, False, 9),
        (3, True, 2.5),
    ]


@pytest.mark.parametrize("table", ["constraints", "history", "by_radius", "harms"])
def test_an_empty_frame_has_the_usual_columns(table):
    full = result(history=no_regret_rounds(1))
    usual = result_frame(full, table, lambda: insight(full)).schema
    empty = result_frame(result(limits=[]), table, Insight)
    assert empty.is_empty()
    assert empty.schema == {name: kind for name, kind in usual.items() if ":" not in name}


def test_two_limits_on_one_signal_get_two_columns_and_need_no_insight():
    of = result(limits=[limit(), limit(sense=">=", at=1.0)])
    columns = result_frame(of, "components", pytest.fail).columns
    assert columns[-2:] == ["worst_case:0:wear", "worst_case:1:wear"]


def test_an_unknown_table():
    with pytest.raises(InputError, match="Did you mean 'harms'"):
        result_frame(result(), "harm", Insight)
