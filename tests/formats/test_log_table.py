"""Logs in tables, as people keep them."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import surefoot as sf

TEXT = """episode,step,speed,mode,action,profit,terminated,truncated
a,0,1.5,eco,0,1,0,0
a,1,2.5,sport,1,2,1,0
b,0,10.5,eco,1,3,0,0
b,1,11.5,eco,0,4,0,0
b,2,12.5,sport,1,5,0,1
c,0,20.5,eco,0,6,1,0
"""
SEEN = ["speed", "mode"]


def frame():
    return pl.read_csv(io.StringIO(TEXT))


def transitions(log):
    """Each step's speed, action, profit and next speed, which is None after an end."""
    now, after = (log.observe(rows)[:, 0].tolist() for rows in (log.at, log.to))
    after = np.where(log.terminated, None, after)
    actions = [log.action_labels[a] for a in log.actions.tolist()]
    return sorted(zip(now, actions, log.signals["profit"].tolist(), after, strict=True))


def starts(log):
    return sorted(log.observe(log.at[log.start_rows])[:, 0].tolist())


EXPECTED = [(1.5, 0, 1, 2.5), (2.5, 1, 2, None), (10.5, 1, 3, 11.5), (11.5, 0, 4, 12.5)]
EXPECTED += [(20.5, 0, 6, None)]
TIMED_OUT = (12.5, 1, 5, 13.5)


@pytest.fixture
def read(tmp_path):
    def from_text(text, observation=SEEN, **options):
        (tmp_path / "log.csv").write_text(text)
        return sf.read_log(tmp_path / "log.csv", observation, **options)

    return from_text


def test_the_next_observation_is_the_following_row_of_the_same_episode(read):
    log = read(TEXT)
    assert transitions(log) == EXPECTED
    assert starts(log) == [1.5, 10.5, 20.5]
    assert list(log.signals) == ["profit"]
    assert "left out: 1 row" in log.notes[0]
    assert "log.csv, line 6" in log.notes[0]
    assert log.encoding.encode([{"mode": "sport", "speed": 2.5}]).tolist() == [[2.5, 0, 1]]
    assert log.observe(log.at[[1]]).tolist() == [[2.5, 0, 1]]


def test_every_kind_of_table_gives_the_same_log(read, tmp_path):
    frame().write_parquet(tmp_path / "log.parquet")
    frame().write_excel(tmp_path / "log.xlsx")
    sources = [tmp_path / "log.parquet", tmp_path / "log.xlsx", frame(), frame().lazy()]
    sources.append(pd.read_csv(io.StringIO(TEXT)).set_index("episode").astype({"mode": "category"}))
    texts = [
        "Fleet log\n\n" + TEXT.replace(",", ";").replace(".", ","),
        TEXT.replace("episode,", "Episode ID, ").replace("speed", "Speed").replace(",", ", "),
        TEXT.replace("terminated,truncated", "terminals,timeouts").replace(",0\n", ",\n"),
    ]
    logs = [*(sf.read_log(source, SEEN) for source in sources), *map(read, texts)]
    assert {log.fingerprint for log in logs} == {read(TEXT).fingerprint}


@pytest.mark.parametrize("seed", range(4))
def test_shuffled_rows_are_put_in_order_by_step_or_time(seed):
    shuffled = frame().sample(fraction=1, shuffle=True, seed=seed)
    dated = shuffled.with_columns(step=pl.format("2024-01-0{} 12:00:00", pl.col("step") * 3 + 1))
    for log in sf.read_log(shuffled, SEEN), sf.read_log(dated, SEEN, time="step"):
        assert (transitions(log), starts(log)) == (EXPECTED, [1.5, 10.5, 20.5])


def test_interleaved_episodes_need_no_step_and_ordered_rows_no_episode():
    interleaved = frame().sort("step", maintain_order=True).drop("step")
    for table in interleaved, frame().drop("episode", "step"):
        assert transitions(sf.read_log(table, SEEN)) == EXPECTED


def test_next_columns_keep_the_row_that_timed_out():
    table = frame().drop("mode").with_columns(next_speed=pl.col("speed") + 1)
    blanked = table.with_columns(next_speed=pl.when(terminated=0).then("next_speed"))
    renamed = table.rename({"next_speed": "later", "action": "move", "terminated": "done"})
    for log in (
        sf.read_log(table),
        sf.read_log(table, "sp*"),
        sf.read_log(blanked, ["speed"]),
        sf.read_log(renamed, "speed", next_observation="later", action="move", terminated="done"),
    ):
        assert transitions(log) == sorted([*EXPECTED, TIMED_OUT])
        assert (log.notes, list(log.signals)) == ((), ["profit"])


@pytest.mark.parametrize("flag_on_last", [False, True])
@pytest.mark.parametrize("episodes", [False, True])
def test_a_row_with_no_action_gives_an_episodes_last_observation(read, flag_on_last, episodes):
    ending = "5,0,0\nb,3,13.5,eco,,,0,1" if flag_on_last else "5,0,1\nb,3,13.5,eco,,,,"
    text = TEXT.replace("5,0,1", ending)
    log = read(text if episodes else "\n".join(x.partition(",")[2] for x in text.split()))
    assert transitions(log) == sorted([*EXPECTED, TIMED_OUT])
    assert (starts(log), log.notes) == ([1.5, 10.5, 20.5], ())


def test_missing_steps_are_not_jumped_over_and_do_not_make_a_start(read):
    log = read(TEXT.replace("b,2,12.5,sport,1,5,0,1", "b,5,15.5,eco,1,5,1,0"))
    assert transitions(log) == sorted([*EXPECTED[:3], (15.5, 1, 5, None), EXPECTED[4]])
    assert starts(log) == [1.5, 10.5, 20.5]


def test_an_episode_joined_midway_is_no_start(read):
    assert starts(read(TEXT.replace("b,0,10.5,eco,1,3,0,0\n", ""))) == [1.5, 20.5]
    counting_on = frame().with_columns(step=pl.int_range(6))
    assert starts(sf.read_log(counting_on, SEEN)) == [1.5, 10.5, 20.5]
    flagged = frame().with_columns(is_first=pl.col("speed") == 10.5)
    assert starts(sf.read_log(flagged, SEEN)) == [10.5]


def test_an_episode_that_just_stops_is_truncated():
    log = sf.read_log(frame().drop("truncated"), SEEN)
    assert transitions(log) == EXPECTED
    assert "taken as truncated" in log.notes[0]


def test_remarks_are_left_out_with_a_note_and_signals_can_be_picked():
    table = frame().with_columns(truck=pl.lit("truck 7"), day=pl.lit("2024-01-31"), wear=0.5)
    log = sf.read_log(table, SEEN)
    assert list(log.signals) == ["profit", "wear"]
    assert "'truck', 'day'" in log.notes[0]
    assert list(sf.read_log(table, SEEN, signals=["wear"]).signals) == ["wear"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("eco,1,3", "eco,1,NaN", "line 4: the signal 'profit' is NaN"),
        ("eco,1,3", "eco,1,", "line 4, column 'profit'"),
        ("eco,1,3", "eco,0.37,3", "line 4: the action 0.37 .* discrete"),
        ("eco,1,3", "eco,,3", "line 4, column 'action': the cell is empty"),
        ("eco,1,3", "eco,NA,3", "line 4, column 'action'"),
        ("10.5", "nan", "line 4: the observation 'speed' is NaN"),
        ("10.5", "n/a", "line 4, column 'speed': 'n/a' is not a number"),
        ("10.5,eco", "10.5,", "line 4, column 'mode'"),
        ("speed", "sped", "no column 'speed'"),
        ("terminated", "done", "does column 'done' flag the end"),
        ("terminated,truncated", "x,y", "no episode boundary"),
        ("3,0,0", "3,1,0", "line 4 ends its episode, which goes on at .* line 5"),
        ("b,1", "b,0", "line 5, column 'step': the same episode has the same step"),
        ("b,1", "b,", "line 5, column 'step'"),
        ("step", "next_speed", "no 'next_mode'"),
        ("5,0,1", "5,0,maybe", "line 6, column 'truncated'"),
    ],
)
def test_a_bad_table_is_refused_with_its_place_and_cause(read, old, new, message):
    with pytest.raises(sf.InputError, match=message):
        read(TEXT.replace(old, new))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"observation": None}, "say which columns .* 'speed', 'mode', 'profit'"),
        ({"signals": ["cost"]}, "no column 'cost'"),
        ({"observation": "x*"}, r"unknown column 'x\*'"),
        ({"episode_limit": 5}, "does not apply to a table"),
    ],
)
def test_bad_options_are_refused(read, options, message):
    with pytest.raises(sf.InputError, match=message):
        read(TEXT, **options)


def test_odd_labels_stay_as_written_and_lookalikes_are_noted(read):
    log = read(TEXT.replace("eco,1,3", "Eco,1\0,3"), action_labels=["0", "1", "1\0"])
    assert list(log.action_labels) == ["0", "1", "1\0"]
    assert any("look alike" in note for note in log.notes)


def test_a_nan_reward_in_pandas_is_refused():
    with pytest.raises(sf.InputError, match=r"row 3, column 'profit': .* NaN"):
        sf.read_log(pd.read_csv(io.StringIO(TEXT.replace("eco,1,3", "eco,1,NaN"))), SEEN)


def test_one_episode_with_no_flag_has_no_boundary():
    with pytest.raises(sf.InputError, match="no episode boundary"):
        sf.read_log(frame().slice(2, 2), SEEN)


def test_a_date_that_reads_two_ways_is_refused():
    dates = pl.Series(["01/02/2024", "02/01/2024", *["03/03/2024"] * 4])
    table = frame().drop("step").with_columns(timestamp=dates)
    with pytest.raises(sf.InputError, match=r"row 2, column 'timestamp'.* day or the month"):
        sf.read_log(table, SEEN)


@pytest.mark.parametrize("block", [1, 9])
@pytest.mark.parametrize("actions", [("0", "1"), ("1", "01x"), ("0.5", "1.5")])
def test_a_file_read_in_blocks_gives_what_its_data_frame_gives(
    tmp_path, monkeypatch, block, actions
):
    """The later rows need wider types than the first, and a remark spans lines."""
    monkeypatch.setattr("surefoot.formats.delimited._BLOCK_BYTES_A_COLUMN", block)
    rows = np.arange(12)
    table = pl.DataFrame(
        {
            "episode": np.repeat(["7", "07", "300", "b"], 3),
            "x": 0.1 * 10.0**rows,
            "y": 0.1 + rows,
            "action": np.repeat(actions, 6),
            "next_action": 0.1 + rows,
            "terminated": ["0", None, "true"] * 3 + ["no", "", "yes"],
            "remark": ['one,\n\n"two"', "three"] * 6,
        }
    )
    table.write_csv(tmp_path / "log.csv")
    table.write_parquet(tmp_path / "log.parquet")
    options = {"signals": ["y", "next_action"], "action_labels": actions}
    for source in (table, tmp_path / "log.parquet", tmp_path / "log.csv"):
        log = sf.read_log(source, ["x", "y"], **options)
        assert log.episode_start.tolist() == [0, 3, 6, 9, 12]
        assert log.actions.tolist() == [0] * 6 + [1] * 6
        assert np.array_equal(log.observe(log.at), np.float32(table["x", "y"].to_numpy()))
        assert [x.tolist() for x in log.signals.values()] == [table["y"].to_list()] * 2


def test_digits_in_a_parquet_text_stay_text(tmp_path):
    frame().cast({"action": pl.String}).write_parquet(tmp_path / "log.parquet")
    assert list(sf.read_log(tmp_path / "log.parquet", SEEN).action_labels) == ["0", "1"]
