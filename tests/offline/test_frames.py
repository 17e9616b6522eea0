"""Images are stored once and stay bytes; saved logs come back the same."""

import json
import tracemalloc

import numpy as np
import pytest

import surefoot as sf

COUNT = 40
ENDS = np.arange(COUNT) % 20 == 19


def stacks(*colours):
    """Two episodes of 21 frames, in stacks of three that begin with the first frame repeated."""
    frames = np.random.default_rng(0).integers(256, size=(2, 21, 12, 16, *colours), dtype=np.uint8)
    seen = frames[:, np.maximum(np.arange(21)[:, None] + [-2, -1, 0], 0)]
    return [part.reshape(COUNT, *seen.shape[2:]) for part in (seen[:, :-1], seen[:, 1:])]


def logged(now, after, **options):
    rewards = {"reward": np.arange(COUNT)}
    return sf.Log.from_arrays(now, np.arange(COUNT) % 2, after, None, ENDS, rewards, **options)


@pytest.mark.parametrize("axis", [1, 3])
def test_overlapping_stacks_store_each_frame_once(axis):
    now, after = stacks()
    log = logged(np.moveaxis(now, 1, axis), np.moveaxis(after, 1, axis))
    assert log.store.frames.shape == (42, 12, 16)
    assert log.observe(log.at).dtype == np.uint8
    assert np.array_equal(log.observe(log.at), now)
    assert np.array_equal(log.observe(log.to), after)
    assert np.array_equal(log.encoding.encode(list(np.moveaxis(now, 1, axis))), now)


def test_stacks_of_colour_frames_become_channels():
    now, after = stacks(3)
    log = logged(now, after)
    assert (log.observation_shape, len(log.store.frames)) == ((9, 12, 16), 42 * 3)
    assert np.array_equal(log.observe(log.to)[:, 5], after[:, 1, :, :, 2])


def test_images_of_fractions_keep_their_values_and_are_checked():
    now, after = (np.float32(part / 255) for part in stacks())
    log = logged(now, after)
    assert np.array_equal(log.observe(log.to), after)
    after[7, 2, 3, 4] = np.nan
    with pytest.raises(sf.InputError, match=r"row 7: the next observation.* is NaN"):
        logged(now, after)


def test_a_log_of_bytes_refuses_scaled_images():
    now, after = stacks()
    with pytest.raises(sf.InputError, match="bytes"):
        logged(now, after).encoding.encode(now / 255)


def test_frames_that_outgrow_memory_go_to_disk(monkeypatch):
    now, after = stacks()
    held = logged(now, after)
    monkeypatch.setattr("surefoot.offline.frames.MOST_IMAGE_BYTES_IN_MEMORY", 1000)
    log = logged(now, after)
    assert isinstance(log.store.frames, np.memmap)
    assert log.fingerprint == held.fingerprint


@pytest.mark.parametrize("options", [{}, {"compression": "gzip"}])
def test_images_in_hdf5_give_the_same_log_and_save_each_frame_once(tmp_path, options):
    now, after = stacks()
    with pytest.importorskip("h5py").File(tmp_path / "images.h5", "w") as file:
        both = [file.create_dataset(k, data=v, **options) for k, v in (("o", now), ("n", after))]
        log = logged(*both)
        assert np.array_equal(log.observe(log.to[[19, 3, 3]]), after[[19, 3, 3]])
        log.save(tmp_path / "log")
    saved = sf.read_log(tmp_path / "log")
    assert saved.fingerprint == logged(now, after).fingerprint
    assert isinstance(saved.store.frames, np.memmap)
    assert len(saved.store.frames) == 42


def test_a_memory_map_is_never_copied(tmp_path):
    count = 4000
    images = np.lib.format.open_memmap(tmp_path / "o.npy", "w+", np.uint8, (count + 1, 100, 100))
    images[:, 0, 0] = np.arange(count + 1) % 251
    ends, zeros = np.arange(count) % 100 == 99, np.zeros(count)
    tracemalloc.start()
    log = sf.Log.from_arrays(images[:-1], zeros, images[1:], ends, None, {"reward": zeros})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 10
    assert log.observe(log.to[[99, 3000]])[:, 0, 0, 0].tolist() == [100, 3001 % 251]


@pytest.fixture
def saved(tmp_path):
    words = np.array(["low", "high"] * 20)
    declared = {"ranges": {"reward": (0, np.inf)}, "readings": {"reward": "action"}}
    log = logged(words, None, action_labels=["wait", "fix"], **declared)
    log.save(tmp_path / "log")
    return log, tmp_path / "log"


def test_a_saved_log_comes_back_whole(saved):
    log, folder = saved
    again = sf.read_log(folder)
    for name in ("encoding", "action_labels", "ranges", "readings", "notes", "fingerprint"):
        assert getattr(again, name) == getattr(log, name)
    assert again.observe(again.at[:2]).tolist() == [[0, 1], [1, 0]]


def test_saving_overwrites_nothing_unasked(saved):
    log, folder = saved
    with pytest.raises(sf.InputError, match="already holds a log"):
        log.save(folder)
    with pytest.raises(sf.InputError, match="holds other files"):
        log.save(folder.parent, overwrite=True)
    logged(*stacks()).save(folder, overwrite=True)
    assert sf.read_log(folder).encoding.is_image


def edit(path, old, new):
    path.write_bytes(path.read_bytes().replace(old, new, 1))


def test_one_wrong_pixel_in_a_large_log_is_found(tmp_path):
    images, zeros = np.zeros((66, 16, 256, 256), np.uint8), np.zeros(66)
    images[33, 5, 0, :4] = list(b"mark")
    sf.Log.from_arrays(images, zeros, None, zeros + 1, None, {"reward": zeros}).save(tmp_path)
    edit(tmp_path / "frames.npy", b"mark", b"murk")
    with pytest.raises(sf.InputError, match="damaged"):
        sf.read_log(tmp_path)


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "to.npy").unlink(),
        lambda folder: (folder / "observations.npy").write_bytes(b""),
        lambda folder: np.save(folder / "signals.npy", np.zeros((1, 38))),
        lambda folder: np.save(folder / "at.npy", np.array([{}]), allow_pickle=True),
        lambda folder: (folder / "log.json").write_text("[]"),
        lambda folder: edit(folder / "observations.npy", b"<f4", b"<i4"),
        lambda folder: edit(folder / "observations.npy", b"(40, 1)", b"(20, 2)"),
        lambda folder: edit(folder / "signals.npy", b"<f8", b">f8"),
    ],
)
def test_a_damaged_log_is_refused(saved, damage):
    damage(saved[1])
    with pytest.raises(sf.InputError, match="damaged"):
        sf.read_log(saved[1])


def test_a_later_format_is_refused(saved):
    (saved[1] / "log.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(sf.InputError, match="format version 2"):
        sf.read_log(saved[1])
