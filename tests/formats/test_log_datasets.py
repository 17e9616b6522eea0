"""D4RL and DSRL files, and datasets that Minari itself writes."""

import warnings

import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

import surefoot as sf

X = np.array([0.0, 1, 10, 11, 12, 20])
DATA = {
    "observations": X[:, None],
    "next_observations": X[:, None] + 1,
    "actions": np.float32([[0], [1], [1], [0], [1], [0]]),
    "rewards": np.float32([[1], [2], [3], [4], [5], [6]]),
    "costs": np.float32([0, 0, 1, 0, 0, 1]),
    "terminals": np.float32([0, 1, 0, 0, 0, 1]),
    "timeouts": np.array([0, 0, 0, 0, 1, 0], bool),
    "infos/qpos": np.zeros((6, 3)),
    "infos/heat": X,
}


@pytest.fixture
def read(tmp_path):
    h5py = pytest.importorskip("h5py")

    def from_file(*absent, changes=(), **options):
        with h5py.File(tmp_path / "data.hdf5", "w") as file:
            file.update({k: v for k, v in (DATA | dict(changes)).items() if k not in absent})
        return sf.read_log(tmp_path / "data.hdf5", **options)

    return from_file


@pytest.mark.parametrize("absent", [(), ("timeouts",)])
def test_dsrl_keeps_ends_and_time_outs_apart(read, absent):
    log = read(*absent)
    assert log.observe(log.to)[:, 0].tolist() == [1, 2, 11, 12, 13, 21]
    assert (log.terminated.tolist(), log.truncated.argmax()) == ([0, 1, 0, 0, 0, 1], 4)
    assert log.start_rows.tolist() == [0, 2, 5]
    assert list(log.signals) == ["reward", "cost", "heat"]
    assert log.totals("cost").tolist() == [0, 1, 1]


def test_a_mapping_and_an_npz_file_give_the_same_log(read, tmp_path):
    np.savez(tmp_path / "data.npz", **DATA)
    for source in DATA, tmp_path / "data.npz":
        assert sf.read_log(source).fingerprint == read().fingerprint


def test_without_next_observations_none_comes_from_the_following_episode(read):
    for log in read("next_observations"), read("next_observations", "timeouts", episode_limit=3):
        assert log.observe(log.to[~log.terminated])[:, 0].tolist() == [1, 11, 12]
        assert log.signals["reward"].tolist() == [1, 2, 3, 4, 6]
        assert "data.hdf5, row 4" in log.notes[0]


def test_time_outs_that_cannot_be_seen_are_warned_of(read, caplog):
    assert read("next_observations", "timeouts").notes[0] in caplog.text
    assert "episode_limit" in caplog.text


def test_images_are_read_from_the_file_after_it_was_opened(read):
    images = np.arange(6, dtype=np.uint8).repeat(64).reshape(6, 8, 8)
    log = read(changes={"observations": images, "next_observations": images + 1})
    assert log.observe(log.to)[:, 0, 0, 0].tolist() == [1, 2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("absent", "changes", "message"),
    [
        (["actions"], {}, "has no 'actions'"),
        ([], {"actions": np.ones((6, 2)) / 3}, "discrete"),
        ([], {"costs": np.where(X == 11, np.nan, 0)}, "row 3: the signal 'cost' is NaN"),
        ([], {"rewards": X[:5]}, r"shape \(5,\)"),
        (["timeouts"], {"next_observations": X[:, None] + 7}, "time order"),
        (["timeouts", "next_observations"], {"terminals": 0 * X}, "no episode boundary"),
    ],
)
def test_a_bad_file_is_refused(read, absent, changes, message):
    with pytest.raises(sf.InputError, match=message):
        read(*absent, changes=changes)


@pytest.mark.parametrize("name", ["text.h5", "text.npz", "absent.h5", "."])
def test_what_is_no_dataset_is_refused(tmp_path, name):
    if name.endswith(".h5"):
        pytest.importorskip("h5py")
    for text in "text.h5", "text.npz":
        (tmp_path / text).write_text("words")
    with pytest.raises(sf.InputError, match=tmp_path.name):
        sf.read_log(tmp_path / name)


FORMS = {
    "number": (spaces.Discrete(9), lambda t: t),
    "grid": (spaces.Box(0, 9, (2, 2)), lambda t: np.float32([[t, 1], [2, 3]])),
    "jpeg": (spaces.Box(0, 255, (32, 32), np.uint8), lambda t: np.full((32, 32), 8 * t, np.uint8)),
    "tuple": (spaces.Tuple([spaces.Discrete(9), spaces.Discrete(2)]), lambda t: (t, 1)),
    "dict": (
        spaces.Dict(t=spaces.Discrete(9), x=spaces.Box(0, 9, (2,))),
        lambda t: {"t": t, "x": np.float32([t, 5])},
    ),
}


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """One episode that ends after 2 steps, and one that times out after 3."""
    pytest.importorskip("h5py")
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def episode(form, actions):
        space, seen = FORMS[form]
        times = range(len(actions) + 1)
        batch = create_empty_array(space, len(times))
        return minari.data_collector.EpisodeBuffer(
            observations=concatenate(space, [seen(time) for time in times], batch),
            actions=actions,
            rewards=[float(time) for time in times[1:]],
            terminations=[action == 1 for action in actions],
            truncations=[time == 3 for time in times[1:]],
            infos={"cost": [10.0 * time or 99.0 for time in times]},  # 99 is the reset's
        )

    def record(form, storage):
        with warnings.catch_warnings(action="ignore"):
            dataset = minari.create_dataset_from_buffers(
                "counter-v0",
                [episode(form, [0, 1]), episode(form, [0, 0, 0])],
                observation_space=FORMS[form][0],
                action_space=spaces.Discrete(3),
                data_format=storage,
            )
        return dataset, tmp_path / "counter-v0"

    return record


@pytest.mark.parametrize("storage", ["hdf5", "arrow", "parquet"])
@pytest.mark.parametrize("form", FORMS)
def test_minari_gives_the_steps_that_were_taken(recorded, form, storage):
    dataset, folder = recorded(form, storage)
    log = sf.read_log(folder)
    seen = [FORMS[form][1](time) for time in (1, 2, 1, 2, 3)]
    assert np.array_equal(log.observe(log.to), log.encoding.encode(seen))
    assert log.signals["reward"].tolist() == [1, 2, 1, 2, 3]
    assert log.signals["cost"].tolist() == [10, 20, 10, 20, 30]
    assert (log.terminated.tolist(), log.truncated.tolist()) == ([0, 1, 0, 0, 0], [0, 0, 0, 0, 1])
    assert (log.actions.tolist(), list(log.action_labels)) == ([0, 1, 0, 0, 0], [0, 1, 2])
    assert sf.read_log(dataset).fingerprint == log.fingerprint


def test_minari_files_that_lack_the_last_observation_and_the_resets_info(recorded):
    _, folder = recorded("number", "hdf5")
    h5py = pytest.importorskip("h5py")
    with h5py.File(folder / "data" / "main_data.hdf5", "a") as file:
        for episode in file.values():
            for key, part in (("observations", slice(-1)), ("infos/cost", slice(1, None))):
                episode[key] = episode.pop(key)[part]
    log = sf.read_log(folder / "data" / "main_data.hdf5")
    assert log.signals["cost"].tolist() == [10, 20, 10, 20]
    assert log.observe(log.to[~log.terminated])[:, 0].tolist() == [1, 1, 2]
    assert "episode 1, row 2" in log.notes[0]


def test_minari_episodes_and_keys_can_be_picked(recorded):
    dataset, _ = recorded("dict", "hdf5")
    log = sf.read_log(dataset.filter_episodes(lambda e: len(e) == 3), "t", signals="cost")
    assert (log.observe(log.at).tolist(), list(log.signals)) == ([[0], [1], [2]], ["cost"])
