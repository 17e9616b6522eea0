"""A write happens whole, or leaves what was there."""

import errno
import os
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf
from surefoot.errors import InputError
from surefoot.storage import atomic_file, atomic_folder, finish_save, read_tensors, write_tensors


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_text() if path.is_file() else None
        for path in folder.rglob("*")
    }


def test_a_file_appears_only_when_it_is_whole(tmp_path):
    with atomic_file(tmp_path / "new" / "a.txt") as draft:
        draft.write_text("whole")
        assert not (tmp_path / "new" / "a.txt").exists()
    assert contents(tmp_path) == {"new": None, "new/a.txt": "whole"}


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
@pytest.mark.parametrize("target", ["file", "old folder", "new folder"])
def test_a_failed_write_changes_nothing(tmp_path, target, failure, seen):
    (tmp_path / "a.txt").write_text("old")
    writing = {
        "file": atomic_file(tmp_path / "a.txt"),
        "old folder": atomic_folder(tmp_path, "a.txt"),
        "new folder": atomic_folder(tmp_path / "run", "a.txt"),
    }[target]

    def write():
        with writing as draft:
            (draft if target == "file" else draft / "a.txt").write_text("half")
            raise failure

    with pytest.raises(seen):
        write()
    assert contents(tmp_path) == {"a.txt": "old"}


def test_a_new_folder_appears_in_one_step(tmp_path):
    with atomic_folder(tmp_path / "run", "a") as draft:
        (draft / "a").write_text("1")
        assert not (tmp_path / "run").exists()
    assert contents(tmp_path) == {"run": None, "run/a": "1"}


def test_an_old_folder_keeps_other_files_and_gets_the_named_one_last(tmp_path, monkeypatch):
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "b").write_text("old")
    moved, replace = [], Path.replace
    monkeypatch.setattr(Path, "replace", lambda a, b: moved.append(b.name) or replace(a, b))
    with atomic_folder(tmp_path, "b") as draft:
        for name in "abc":
            (draft / name).write_text("new")
    assert moved[-1] == "b"
    assert contents(tmp_path) == {"notes": "mine"} | dict.fromkeys("abc", "new")


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(InputError, match=r"Cannot write .*a\.txt"):
        atomic_file(tmp_path / "file" / "a.txt").__enter__()
    with pytest.raises(InputError, match="Cannot write"), atomic_folder(tmp_path / "file", "a"):
        pass
    assert contents(tmp_path) == {"file": "old"}


SAVER = """
import os, sys
from pathlib import Path
from surefoot.storage import atomic_folder

left = int(sys.argv[2])
def die(event, arguments):
    global left
    if event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"):
        if (left := left - 1) == 0:
            os._exit(9)
if sys.platform != "win32":
    import fcntl
sys.addaudithook(die)
with atomic_folder(Path(sys.argv[1]), "a", replacing=["stale"]) as draft:
    for name in "ab":
        (draft / name).write_text("new")
"""


def test_a_kill_at_any_moment_of_overwriting_leaves_the_old_files_or_the_new(tmp_path):
    old = {"a": "old", "b": "old", "stale": "old", "notes": "mine"}
    new, outcomes = {"a": "new", "b": "new", "notes": "mine"}, []
    for moment in count(1):
        (folder := tmp_path / str(moment)).mkdir()
        for name, text in old.items():
            (folder / name).write_text(text)
        if not subprocess.run([sys.executable, "-c", SAVER, folder, str(moment)]).returncode:
            break
        finish_save(folder)
        outcomes.append({k: v for k, v in contents(folder).items() if not k.startswith(".")})
        with atomic_file(folder / "notes") as draft:
            draft.write_text("mine")
        assert contents(folder) == outcomes[-1] or os.name != "posix"
    assert contents(folder) == new
    assert outcomes == [old] * outcomes.count(old) + [new] * outcomes.count(new)
    assert min(outcomes.count(old), outcomes.count(new)) >= 3


@pytest.mark.skipif(os.name != "posix", reason="needs locks on folders")
def test_the_drafts_of_a_dead_process_are_removed_and_those_of_a_live_one_kept(tmp_path):
    script = (
        "import os, sys; from pathlib import Path; from surefoot.storage import atomic_file\n"
        "with atomic_file(Path(sys.argv[1])) as draft: draft.write_text('half'); os._exit(9)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "dead"])
    assert "half" in contents(tmp_path).values()
    with atomic_file(tmp_path / "a") as first:
        first.write_text("1")
        with atomic_file(tmp_path / "b") as second:
            second.write_text("2")
    assert contents(tmp_path) == {"a": "1", "b": "2"}


@pytest.fixture
def _without_locks(monkeypatch):
    def fail_lock(*arguments):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail_lock)


@pytest.mark.usefixtures("_without_locks")
def test_without_locks_a_scratch_directory_lives_as_long_as_its_writer(tmp_path):
    script = (
        "import fcntl, sys; from pathlib import Path; from surefoot.storage import atomic_file\n"
        "fcntl.flock = lambda *arguments: None\n"
        "with atomic_file(Path(sys.argv[1])): print(flush=True); sys.stdin.read()"
    )

    def count_scratch_after_save():
        with atomic_file(tmp_path / "a") as temporary_path:
            temporary_path.write_text("1")
        return len(list(tmp_path.glob(".surefoot-scratch-*")))

    command = [sys.executable, "-c", script, tmp_path / "b"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        os.utime(next(tmp_path.iterdir()), (0, 0))
        assert count_scratch_after_save() == 1
        writer.kill()
    assert count_scratch_after_save() == 0


@pytest.mark.usefixtures("_without_locks")
@pytest.mark.parametrize(
    ("suffix", "has_file", "is_expired", "expected_kept"),
    [
        ("0123456789abcdef", False, False, False),
        ("0123456789abcdef", True, False, True),
        ("0123456789abcdef", True, True, False),
        ("00000000-7-0123456789abcdef", False, False, True),
        ("00000000-7-0123456789abcdef", True, True, False),
        ("notes", True, True, True),
    ],
)
def test_scratch_directories_of_other_hosts_and_versions_expire(
    tmp_path, suffix, has_file, is_expired, expected_kept
):
    (scratch := tmp_path / f".surefoot-scratch-{suffix}").mkdir()
    if has_file:
        (scratch / "data").write_text("partial")
    for path in (scratch, *scratch.iterdir()) if is_expired else ():
        os.utime(path, (0, 0))
    with atomic_file(tmp_path / "a") as temporary_path:
        temporary_path.write_text("1")
    assert scratch.exists() == expected_kept


def test_a_scratch_folder_that_another_save_removes_at_birth_is_made_again(tmp_path, monkeypatch):
    make, removed = Path.mkdir, []

    def mkdir(folder, **options):
        make(folder, **options)
        if folder != tmp_path and not removed:
            removed.append(folder.rmdir())

    monkeypatch.setattr(Path, "mkdir", mkdir)
    with atomic_file(tmp_path / "a") as draft:
        draft.write_text("1")
    assert removed
    assert contents(tmp_path) == {"a": "1"}


def test_a_link_in_place_of_waiting_files_is_not_followed(tmp_path):
    for name in ("run", "mine"):
        (tmp_path / name).mkdir()
    (tmp_path / "mine" / "a").write_text("mine")
    (tmp_path / "run" / ".surefoot-ready").symlink_to(tmp_path / "mine")
    finish_save(tmp_path / "run")
    assert contents(tmp_path / "mine") == {"a": "mine"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[:-1] + b"\1", "checksum differs"),
        (lambda data: data.replace(b"crc32", b"crc33"), "checksum differs"),
        (lambda data: data.replace(b"steps", b"stops"), "checksum differs"),
        (lambda data: data.replace(b'version":"1', b'version":"2'), "version 2.*Upgrade"),
        (lambda data: data.replace(b'"surefoot"', b'"somebody"'), "not saved by Surefoot"),
    ],
)
def test_changed_tensors_are_noticed(tmp_path, change, message):
    path, weights = tmp_path / "a.safetensors", np.arange(6.0).reshape(2, 3).T
    write_tensors(path, {"steps": 3}, {"weights": weights, "none": np.zeros((0, 2))})
    meta, arrays = read_tensors(path)
    assert (meta, arrays["weights"].tolist()) == ({"steps": 3}, weights.tolist())
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        read_tensors(path)


@pytest.mark.skipif(sys.platform != "linux", reason="a limit on file size stands for a full disk")
@pytest.mark.parametrize("name", ["table", "ridge", "stress", "vector-log", "m.csv", "m.parquet"])
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, monkeypatch, name):
    import resource

    for kind in (sf.Solution, sf.StressTest):
        monkeypatch.setattr(kind, "report", lambda _: "page")
    source, target = Path(__file__).parent / "saved" / "1" / name, tmp_path / name
    if name.startswith("m."):
        save = partial(sf.write_model, sf.demo_model())
    else:
        save = {"stress": sf.load_stress, "vector-log": sf.read_log}.get(name, sf.load)(source).save
    save(target)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (140, usual[1]))
    try:
        with pytest.raises(InputError) as caught:
            save(target, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert str(caught.value).startswith(f"Cannot write {target}: File too large")
    assert before == {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
