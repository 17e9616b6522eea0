"""The same three episodes in d3rlpy's layouts, and with other markers of their boundaries."""

import numpy as np
import pytest

import surefoot as sf

ROWS = np.arange(9)
FLAT = {
    "observations": np.float32(ROWS)[:, None],
    "actions": ROWS % 2,
    "rewards": np.float32(10 + ROWS),
    "terminals": np.float32(ROWS == 6),
}
IS_LAST = np.isin(ROWS, [2, 6, 8])
# (observation, action, reward, next observation). A truncated row has no next observation.
EXPECTED = [
    (row, row % 2, 10 + row, None if row == 6 else row + 1) for row in (0, 1, 3, 4, 5, 6, 7)
]


def get_transitions(log):
    next_observations = np.where(log.terminated, None, log.observe(log.to)[:, 0])
    columns = log.observe(log.at)[:, 0], log.actions, log.signals["reward"], next_observations
    return list(zip(*(column.tolist() for column in columns), strict=True))


@pytest.fixture(params=["mapping", ".npz", ".h5"])
def read_arrays(request, tmp_path):
    def read(arrays, **options):
        path = tmp_path / f"dataset{request.param}"
        if request.param == ".npz":
            np.savez(path, **arrays)
        elif request.param == ".h5":
            with pytest.importorskip("h5py").File(path, "w") as file:
                file.update(arrays)
        return sf.read_log(arrays if request.param == "mapping" else path, **options)

    return read


def build_version_2():
    arrays = {"columns": ["observations", "actions", "rewards", "terminated"], "num_episodes": 3}
    for index, rows in enumerate(np.split(ROWS, [3, 7])):
        arrays[f"observations_{index}"] = FLAT["observations"][rows]
        arrays |= {f"{key}_{index}": FLAT[key][rows, None] for key in ("actions", "rewards")}
        arrays[f"terminated_{index}"] = index == 1
    return arrays | {"version": "2.1"}


@pytest.mark.parametrize(
    "markers",
    [
        {"episode_terminals": np.float32(IS_LAST), "discrete_action": True, "version": "1.0"},
        {"dones": IS_LAST},
        {"truncations": IS_LAST & (ROWS != 6)},
        {"episode_starts": np.roll(IS_LAST, 1)},
        {"episode_starts": [0, 3, 7]},
        {"episode_ends": [3, 7, 9]},
        {"episode_ends": [2, 6, 8]},
        {"traj_lengths": [3, 4, 2]},
        {"episode_id": [5, 5, 5, 2, 2, 2, 2, 9, 9]},
        {"timesteps": [0, 1, 2, 0, 1, 2, 3, 0, 1]},
        {"terminals": IS_LAST, "infos/TimeLimit.truncated": IS_LAST & (ROWS != 6)},
    ],
)
def test_every_boundary_marker_is_applied(read_arrays, markers):
    log = read_arrays(FLAT | markers)
    assert get_transitions(log) == EXPECTED
    assert log.observe(log.at[log.start_rows]).ravel().tolist() == [0, 3, 7]
    assert not any("episode_limit" in note for note in log.notes)


@pytest.mark.parametrize(
    ("markers", "message"),
    [
        ({"episode_terminals": IS_LAST[1:]}, "'episode_terminals', of shape"),
        ({"episode_ends": [3, 7, 12]}, "'episode_ends', of shape"),
        ({"episode_id": ROWS % 2}, "interleaved"),
        ({"infos/timeout": IS_LAST}, "row 2: the info 'timeout'"),
        ({"episode_terminals": IS_LAST, "discrete_action": False}, "discrete_action is false"),
    ],
)
def test_an_inconsistent_marker_is_rejected(read_arrays, markers, message):
    with pytest.raises(sf.InputError, match=message):
        read_arrays(FLAT | markers)


def test_version_1_0_pairs_an_action_with_the_next_rows_reward(read_arrays):
    keys = {"episode_terminals": IS_LAST, "discrete_action": True, "create_mask": False}
    assert get_transitions(read_arrays(FLAT | keys)) == [
        (row, row % 2, 11 + row, None if row == 5 else row + 1) for row in (0, 1, 3, 4, 5, 7)
    ]


def test_version_2_has_arrays_for_each_episode(read_arrays):
    log = read_arrays(build_version_2())
    assert (get_transitions(log), log.episodes) == (EXPECTED, 3)


def test_version_2_joins_the_parts_of_a_tuple_observation(read_arrays):
    arrays = build_version_2()
    for index in range(3):
        first_part = arrays.pop(f"observations_{index}")
        arrays[f"observations_{index}_0"] = first_part
        arrays[f"observations_{index}_1"] = first_part * [2, 3]
    log = read_arrays(arrays)
    assert get_transitions(log) == EXPECTED
    assert log.observe(log.at[[1]]).tolist() == [[1, 2, 3]]
    assert log.encoding.encode([[np.ones(1), np.array([2, 3])]]).tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"num_episodes": 4}, "no array 'observations_3'"),
        ({"terminated_1": 0.5}, "episode 1"),
        ({"actions_1": np.full((4, 2), 0.5)}, "discrete actions"),
    ],
)
def test_an_invalid_version_2_file_is_rejected(read_arrays, changes, message):
    with pytest.raises(sf.InputError, match=message):
        read_arrays(build_version_2() | changes)
