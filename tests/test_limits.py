"""Input past a size limit is refused by name, within a small budget of memory."""

import io
import subprocess
import sys
import zipfile

import gymnasium
import numpy as np
import pytest

import surefoot as sf
from surefoot.cli.messages import memory_message

HUGE = 10**12
PROBLEM = sf.Problem(maximize="reward", discount=0.9)
HEADER = ["state", "action", "next_state", "probability", "reward"]


class Endless(gymnasium.Env):
    def __init__(self, actions=2):
        self.observation_space = gymnasium.spaces.Discrete(1)
        self.action_space, self.pay = gymnasium.spaces.Discrete(actions), 1.0

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay, False, False, {}


def wait(observation):
    return 0


def tiny_log(**options):
    return sf.Log.from_arrays([[0.0], [1.0]], [0, 1], None, [0, 1], None, {"r": [0, 1]}, **options)


def claiming_npy(shape):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + bytes(64)


@pytest.fixture(autouse=True)
def _memory_cap():
    """Two more GiB, where the system can enforce it."""
    if sys.platform != "linux":
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    with open("/proc/self/statm") as file:
        used = int(file.read().split()[5]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_DATA, (used + 2**31, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_DATA, before)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sf.evaluate(wait, Endless, PROBLEM, episodes=HUGE), "the most is 1,000,000"),
        (lambda: sf.collect(Endless, steps=HUGE), "the most is 100,000,000"),
        (lambda: sf.collect(Endless, episodes=HUGE), "the most is 100,000,000"),
        (lambda: sf.collect(Endless, episodes=1, horizon=HUGE), "the most is 100,000,000"),
        (lambda: sf.collect(lambda: Endless(HUGE), steps=5), "at most 1,000"),
        (lambda: tiny_log(action_labels=HUGE), "at most 1,000"),
        (lambda: sf.stress(wait, Endless, PROBLEM, {"pay": range(HUGE)}), "1 to 1,000 levels"),
        (lambda: sf.stress(wait, Endless, PROBLEM, "pay=2", episodes=HUGE), "most is 500,000"),
        (lambda: sf.stress(wait, Endless, PROBLEM, "pay=2", horizon=HUGE), "most is 100,000"),
        (lambda: sf.sweep(abs, range(HUGE)), "at most 1,000,000 items"),
        (lambda: sf.frontier(sf.demo_model(), sf.demo_problem(), points=range(HUGE)), "10,000"),
    ],
)
def test_absurd_counts(call, message):
    with pytest.raises(sf.InputError, match=message):
        call()


def test_too_many_actions_to_train():
    pytest.importorskip("torch")
    with pytest.raises(sf.InputError, match="actions; the most is 10,000"):
        sf.train(lambda: Endless(HUGE), PROBLEM, 100)


def test_a_discount_near_1_does_not_run_an_endless_episode_for_ever(monkeypatch):
    monkeypatch.setattr("surefoot.simulation.episodes.MOST_STEPS", 100)
    assert sf.evaluate(wait, Endless, PROBLEM, episodes=2).value == pytest.approx(10, abs=0.01)
    with pytest.raises(sf.InputError, match="without ending"):
        sf.evaluate(wait, Endless, sf.Problem(maximize="reward", discount=1 - 1e-12))


def test_arrays_that_claim_more_than_their_files_hold(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.npz", "w") as archive:
        archive.writestr("observations.npy", claiming_npy((HUGE, 4)))
    with pytest.raises(sf.InputError, match=r"log\.npz cannot be read"):
        sf.read_log(tmp_path / "log.npz")
    tiny_log().save(tmp_path / "saved")
    (tmp_path / "saved" / "at.npy").write_bytes(claiming_npy((HUGE,)))
    with pytest.raises(sf.InputError, match=r"at\.npy is cut short"):
        sf.read_log(tmp_path / "saved")


@pytest.mark.parametrize("shape", [(HUGE, 4), (300_000_000, 4), (10, 10**10)])
def test_an_hdf5_file_that_was_never_filled(tmp_path, shape):
    with pytest.importorskip("h5py").File(tmp_path / "log.h5", "w") as file:
        file.create_dataset("observations", shape, "f4", chunks=(5, 4))
        for name in ("actions", "rewards", "terminals"):
            file.create_dataset(name, shape[:1], "i1", chunks=True)
    with pytest.raises(sf.InputError, match="observations claims the shape"):
        sf.read_log(tmp_path / "log.h5")


def workbook(path, far_cell):
    with pytest.importorskip("xlsxwriter").Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, HEADER)
        sheet.write_row(1, 0, ["a", "stay", "a", 1, 1])
        sheet.write(1_048_575, 16_383, far_cell, book.add_format({"bold": True}))
    return path


def understated_workbook(folder):
    """It says that it ends at A1, as some writers' sheets always do."""
    with (
        zipfile.ZipFile(workbook(folder / "true.xlsx", "x")) as old,
        zipfile.ZipFile(folder / "m.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'ref="A1:XFD1048576"', b'ref="A1"'))
    return folder / "m.xlsx"


def open_document(folder):
    cell = '<table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell>'
    gap = '<table:table-cell table:number-columns-repeated="16383"/>'
    rows = [(1, cell), (1_048_574, gap), (1, gap + cell)]
    row = '<table:table-row table:number-rows-repeated="{}">{}</table:table-row>'
    with zipfile.ZipFile(folder / "m.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        body = "".join(row.format(*each) for each in rows)
        book.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    return folder / "m.ods"


@pytest.mark.parametrize("make", [understated_workbook, open_document])
def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path, make):
    """In a process of its own, since the reader would end this one."""
    command = [sys.executable, "-m", "surefoot", "inspect", make(tmp_path)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "1,048,576 rows and 16,384 columns" in done.stderr


def test_a_far_cell_that_is_only_formatted_does_no_harm(tmp_path):
    assert list(sf.read_model(workbook(tmp_path / "m.xlsx", None)).states) == ["a"]


def test_a_lack_of_memory_is_told_in_a_line():
    torch = pytest.importorskip("torch")
    for allocate in (np.ones, torch.ones):
        with pytest.raises((MemoryError, RuntimeError)) as caught:
            allocate(HUGE * 1000)
        assert "not enough memory" in memory_message(caught.value)
    assert memory_message(RuntimeError("other")) is None
