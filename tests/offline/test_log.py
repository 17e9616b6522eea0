"""Logs from arrays: what they keep, and what they refuse."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import surefoot as sf
from surefoot.offline.log_encoding import Encoding


def arrays(**changes):
    """Three episodes: one ends, one runs out of time, one ends. An observation is (x, -x)."""
    x = np.array([0.0, 1, 10, 11, 12, 20])
    return {
        "observations": np.c_[x, -x],
        "actions": [0, 1, 1, 0, 1, 0],
        "next_observations": np.c_[x + 1, -x - 1],
        "terminated": [0, 1, 0, 0, 0, 1],
        "truncated": [0, 0, 0, 0, 1, 0],
        "signals": {"reward": [1, 2, 3, 4, 5, 6]},
    } | changes


def made(**changes):
    return sf.Log.from_arrays(**arrays(**changes))


def test_a_time_out_is_no_end_and_leads_to_its_own_last_observation():
    log = made()
    assert log.terminated.tolist() == [0, 1, 0, 0, 0, 1]
    assert log.truncated.tolist() == [0, 0, 0, 0, 1, 0]
    assert log.observe(log.to)[:, 0].tolist() == [1, 2, 11, 12, 13, 21]
    assert log.observation_count == 9
    assert log.notes == ()


def test_start_states_follow_both_kinds_of_boundary_and_can_be_overruled():
    assert made().start_rows.tolist() == [0, 2, 5]
    log = made(starts=[0, 0, 1, 0, 0, 0])
    assert log.observe(log.at[log.start_rows]).tolist() == [[10, -10]]
    assert "2 rows" in log.notes[0]


def test_without_next_observations_none_comes_from_the_following_episode(caplog):
    log = made(next_observations=None)
    going_on = ~log.terminated
    assert log.observe(log.to[going_on])[:, 0].tolist() == [1, 11, 12]
    assert log.signals["reward"].tolist() == [1, 2, 3, 4, 6]
    assert log.truncated.tolist() == [0, 0, 0, 1, 0]
    assert "left out: 1 row (row 4)" in log.notes[0]
    assert log.notes[0] in caplog.text


def test_rows_after_the_last_flag_are_kept():
    log = made(terminated=[0, 1, 0, 0, 0, 0])
    assert (len(log), log.episodes, log.truncated[-1]) == (6, 3, True)
    assert "row 5" in log.notes[0]


def test_a_row_with_both_flags_is_an_end():
    log = made(truncated=[0, 1, 0, 0, 1, 0])
    assert (log.terminated[1], log.truncated[1]) == (True, False)


def test_totals_are_discounted_within_each_episode():
    assert made().totals("reward", 0.5).tolist() == [2, 3 + 2 + 1.25, 6]


@pytest.mark.parametrize("seed", range(12))
def test_every_transition_survives_whatever_the_flags_and_jumps(seed, monkeypatch):
    monkeypatch.setattr("surefoot.offline.frames.CHUNK_ENTRIES", 1)
    random, count = np.random.default_rng(seed), 33 + 5 * seed
    path = random.integers(256, size=(count + 1, *[(3,), (), (2, 6, 6)][seed % 3]), dtype=np.uint8)
    now, after = path[:-1], path[1:].copy()
    after[random.random(count) < 0.2] //= 2
    terminated, truncated = random.random((2, count)) < 0.2
    given = (terminated, truncated, {"row": np.arange(count)})
    log = sf.Log.from_arrays(now, random.integers(3, size=count), after, *given)
    assert np.array_equal(log.observe(log.at), log.encoding.encode(now))
    assert np.array_equal(log.observe(log.to), log.encoding.encode(after))
    assert log.start_rows.tolist() == [0, *np.flatnonzero((terminated | truncated)[:-1]) + 1]

    log = sf.Log.from_arrays(now, np.zeros(count), None, *given)
    kept = [r for r in range(count) if terminated[r] or not (truncated[r] or r == count - 1)]
    assert log.signals["row"].tolist() == kept
    rows = np.array(kept)[~log.terminated]
    assert np.array_equal(log.observe(log.to[~log.terminated]), log.encoding.encode(now[rows + 1]))
    firsts = [r for r in kept if r == 0 or terminated[r - 1] or truncated[r - 1]]
    assert log.signals["row"][log.start_rows].tolist() == firsts


@pytest.mark.parametrize(
    ("given", "labels", "expected"),
    [
        ([0, 3, 3, 0, 3, 0], None, [0, 1, 2, 3]),
        (np.array([[0.0], [1], [1], [0], [1], [0]]), None, [0, 1]),
        ([500, -1, 0, 0, 0, 0], None, [-1, 0, 500]),
        (list("babbab"), None, ["a", "b"]),
        (pd.Series(list("babbab")), ["c", "b", "a"], ["c", "b", "a"]),
        ([0, 1, 1, 0, 1, 0], 4, [0, 1, 2, 3]),
        (np.float32([0.1, 1, 1, 0.1, 1, 1]), [0.1, 1], [0.1, 1]),
        ([True, False] * 3, None, [False, True]),
    ],
)
def test_actions_keep_the_users_labels(given, labels, expected):
    log = made(actions=given, action_labels=labels)
    assert list(log.action_labels) == expected
    taken = [log.action_labels[a] for a in log.actions.tolist()]
    assert taken == pytest.approx(np.ravel(given).tolist())


def test_labels_may_name_numbered_actions():
    log = made(action_labels=["wait", "fix"])
    assert [log.action_labels[a] for a in log.actions[:2].tolist()] == ["wait", "fix"]


NAN = float("nan")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"signals": {"reward": [1, 2, NAN, 4, 5, 6]}}, "row 2: the signal 'reward' is NaN"),
        ({"signals": {"reward": [1, None, 3, 4, 5, 6]}}, "'reward', row 1"),
        ({"signals": {"reward": [1, 2]}}, r"'reward' has the shape \(2,\)"),
        ({"signals": {"reward": list("abcdef")}}, "holds text"),
        ({"signals": {"reward": np.ma.masked_equal(range(6), 4)}}, "row 4: the value is masked"),
        ({"signals": {}}, "no signal"),
        ({"signals": [1, 2, 3, 4, 5, 6]}, "mapping"),
        (
            {"observations": [[0, 0]] * 3 + [[0, NAN]] * 3},
            "row 3: the observation's entry 1 is NaN",
        ),
        ({"next_observations": [[np.inf, 0]] * 6}, "row 0: the next observation's entry 0 is inf"),
        ({"observations": [[1e39, 0]] * 6}, "past 3e38"),
        ({"observations": [[0, 0]] * 5 + [[0]]}, r"ragged: .* row 5 has \(1,\)"),
        ({"observations": np.array([[0, 0]] * 5 + [[0]], object)}, "ragged"),
        ({"observations": np.zeros((6, 3))}, r"\(6, 3\) and next_observations \(6, 2\) differ"),
        ({"observations": [], "next_observations": []}, "empty"),
        ({"observations": 3}, "an entry for each step"),
        ({"actions": [0, 1, 0.37, 0, 1, 0]}, "row 2: the action 0.37 .* discrete"),
        ({"actions": np.zeros((6, 2))}, "discrete"),
        ({"actions": [0, NAN, 0, 0, 0, 0]}, "row 1: the action is NaN"),
        ({"actions": ["a", NAN, "a", "a", "a", "a"]}, "row 1: the action is NaN"),
        ({"action_labels": [0]}, "row 1: unknown action 1"),
        ({"action_labels": 10**12}, "at most 1,000"),
        ({"terminated": None, "truncated": [False] * 6}, "no episode boundary"),
        ({"terminated": [0, 2, 0, 0, 0, 1]}, "row 1: terminated is 2"),
        ({"truncated": [0, NAN, 0, 0, 0, 1]}, "row 1: truncated is nan"),
        ({"starts": [0, 1, 0, 0, 0, 0]}, "row 1 is flagged as a start"),
        ({"starts": [0] * 6}, "no episode begins at a start"),
        ({"ranges": {"reward": (0, 5)}}, "outside its declared range"),
        ({"ranges": {"reward": 5}}, r"not \(low, high\)"),
        ({"readings": {"rewards": "action"}}, "Did you mean 'reward'"),
        ({"observation_names": ["x"]}, "2 observation names but 1"),
    ],
)
def test_a_bad_log_is_refused_with_its_place_and_cause(changes, message):
    with pytest.raises(sf.InputError, match=message):
        made(**changes)


def test_frames_of_observations_are_matched_by_their_columns_names():
    now = pd.DataFrame({"p": [1] * 6, "q": 2})
    log = made(observations=now, next_observations=now[["q", "p"]])
    assert log.observe(log.to).tolist() == [[1, 2]] * 6


def test_a_missing_signal_names_those_there_are():
    with pytest.raises(sf.InputError, match=r"unknown signal 'cost'.*'reward'"):
        made().signal("cost")


def test_later_changes_to_the_users_arrays_do_not_reach_the_log():
    given = {key: np.array(value) for key, value in arrays().items() if key != "signals"}
    given["observations"] = given["observations"].astype(np.float32)
    given["terminated"] = given["terminated"].astype(bool)
    log = sf.Log.from_arrays(**given, signals={"reward": (reward := np.arange(1.0, 7))})
    for array in (*given.values(), reward):
        array[:] = 0
    assert log.fingerprint == made().fingerprint != made(actions=[1] * 6).fingerprint


@pytest.mark.parametrize(
    ("observations", "one", "encoded"),
    [
        (np.arange(6), np.int64(4), [4]),
        (np.arange(24).reshape(6, 2, 2), [[16, 17], [18, 19]], [16, 17, 18, 19]),
        (list("abcabc"), "b", [0, 1, 0]),
        (pd.DataFrame({"p": range(6), "q": 1.5}), {"q": 1.5, "p": 4, "r": 0}, [4, 1.5]),
        (pd.DataFrame({"p": range(6), "q": 1.5}), pd.Series({"q": 1.5, "p": 4}), [4, 1.5]),
        ({"p": range(6), "q": np.ones((6, 2))}, {"q": [1, 1], "p": 4}, [4, 1, 1]),
        ([{"p": p, "q": 2} for p in range(6)], (4, 2), [4, 2]),
    ],
)
def test_an_observation_met_later_is_encoded_as_it_was_in_the_log(observations, one, encoded):
    log = made(observations=observations, next_observations=observations)
    saved = Encoding.from_json(json.loads(json.dumps(log.encoding.to_json(), sort_keys=True)))
    assert saved.encode([one]).tolist() == log.observe(log.at[[4]]).tolist() == [encoded]
    assert log.observation_shape == (len(encoded),)


@pytest.mark.parametrize(
    ("observation", "message"),
    [([1, 2, 3], r"shape \(3,\)"), ({"x": 1}, "no 'y'"), ([1, NAN], "NaN"), ("up", "'up'")],
)
def test_an_observation_that_does_not_fit_is_refused(observation, message):
    with pytest.raises(sf.InputError, match=message):
        made(observation_names=["x", "y"]).encoding.encode([observation])


def test_loading_needs_little_more_memory_than_the_log():
    count, random = 400_000, np.random.default_rng(0)
    path, ends = random.random((count + 1, 8)), np.arange(count) % 100 == 99
    given = (path[:-1], random.integers(4, size=count), path[1:], ends, None, {"r": path[1:, 0]})
    tracemalloc.start()
    log = sf.Log.from_arrays(*given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.6 * log.nbytes


def test_state_numbers_that_single_precision_would_merge_are_refused():
    def of(seen):
        return sf.Log.from_arrays(seen, [0] * 40, None, [1] * 40, None, {"reward": [0] * 40})

    with pytest.raises(sf.InputError, match=r"row 1: .* is 900000001, .* from 900000002"):
        of([900_000_002, 900_000_001] * 20)
    assert len(of([900_000_001, 800_000_001] * 20)) == len(of(1_700_000_000 + np.arange(40))) == 40
