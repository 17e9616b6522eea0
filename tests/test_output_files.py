"""Only files that a manifest records are replaced or deleted."""

import os
import random
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import surefoot as sf
from surefoot.storage import OutputFiles, write_tensors

SAVED = Path(__file__).parent / "saved" / "1"
LOADERS = {"table": sf.load, "ridge": sf.load, "stress": sf.load_stress, "vector-log": sf.read_log}


def read_visible_files(directory):
    return {path.name: path.read_bytes() for path in directory.glob("[!.]*")}


def get_files(directory):
    return OutputFiles(directory, "test", lambda _: [])


@pytest.fixture(autouse=True)
def _skip_reports(monkeypatch):
    for result_type in (sf.Solution, sf.StressTest):
        monkeypatch.setattr(result_type, "report", lambda _: "page")


@pytest.mark.parametrize("seed", range(8))
def test_random_operations_agree_with_a_model_of_ownership(tmp_path, seed):
    generator, expected, user_names = random.Random(seed), {}, set()
    for step in range(40):
        operation = generator.choice(["edit", "delete", "write", "replace_all", "remove_all"])
        names = generator.sample("abcd", 2 if operation == "replace_all" else 1)
        contents, files = f"version {step}".encode(), get_files(tmp_path)
        try:
            if operation == "edit":
                (tmp_path / names[0]).write_bytes(contents)
                user_names.add(names[0])
            elif operation == "delete":
                (tmp_path / names[0]).unlink(missing_ok=True)
                user_names.discard(names[0])
                expected.pop(names.pop(), None)
            elif operation == "write":
                with files.write_file(names[0]) as path:
                    path.write_bytes(contents)
            elif operation == "replace_all":
                with files.replace_all(names[0]) as directory:
                    for name in names:
                        (directory / name).write_bytes(contents)
            else:
                names = []
                files.remove_all()
        except sf.InputError:
            assert user_names & set(names)
        else:
            assert operation == "edit" or not user_names & set(names)
            if operation.endswith("_all"):
                expected = {name: expected[name] for name in user_names}
            expected |= dict.fromkeys(names, contents)
        assert read_visible_files(tmp_path) == expected


def test_a_failure_at_any_system_call_leaves_the_file_replaceable(tmp_path, monkeypatch):
    fsync = os.fsync
    for failure_index in count():
        files, calls = get_files(tmp_path / str(failure_index)), count()

        def fail_fsync(descriptor, calls=calls, failure_index=failure_index):
            if next(calls) == failure_index:
                raise KeyboardInterrupt
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", fail_fsync)
        with suppress(KeyboardInterrupt):
            for text in ("first", "second"):
                with files.write_file("a") as path:
                    path.write_text(text)
                files.append_bytes("a", b" row")
            break
        assert get_files(files.directory).find_owned().keys() == set(
            read_visible_files(files.directory)
        )
    assert (files.directory / "a").read_text() == "second row"


@pytest.mark.parametrize("has_manifest", [False, True])
@pytest.mark.parametrize("name", LOADERS)
def test_an_edit_of_any_saved_file_is_preserved(tmp_path, name, has_manifest):
    saved, directory = LOADERS[name](SAVED / name), tmp_path / name
    if has_manifest:
        saved.save(directory)
    else:
        shutil.copytree(SAVED / name, directory)
    for file_name, contents in read_visible_files(directory).items():
        (directory / file_name).write_text("the user's data")
        before = read_visible_files(directory)
        with pytest.raises(sf.InputError, match="never replaced"):
            saved.save(directory, overwrite=True)
        assert read_visible_files(directory) == before
        (directory / file_name).write_bytes(contents)
    saved.save(directory, overwrite=True)
    LOADERS[name](directory).save(directory, overwrite=True)


def test_a_run_of_another_kind_deletes_only_the_unmodified_files(tmp_path):
    directory = shutil.copytree(SAVED / "table", tmp_path / "run")
    for name in ("policy.csv", "radii.npy"):
        (directory / name).write_text("the user's data")
    sf.load(SAVED / "ridge").save(directory, overwrite=True)
    files = read_visible_files(directory)
    assert files["policy.csv"] == files["radii.npy"] == b"the user's data"
    assert "labels.json" not in files
    assert not sf.load(directory).policy.tabular


def test_a_link_is_not_replaced(tmp_path):
    sf.load(SAVED / "table").save(tmp_path / "run")
    (tmp_path / "run" / "policy.csv").rename(tmp_path / "policy.csv")
    (tmp_path / "run" / "policy.csv").symlink_to(tmp_path / "policy.csv")
    with pytest.raises(sf.InputError, match=r"policy\.csv"):
        sf.load(SAVED / "table").save(tmp_path / "run", overwrite=True)


def test_an_evaluation_does_not_replace_the_run_that_it_read(tmp_path):
    model, problem = sf.demo_model(), sf.demo_problem()
    sf.solve(model, problem).save(tmp_path)
    with pytest.raises(sf.InputError, match="is the input"):
        sf.evaluate(tmp_path, model, problem).save(tmp_path, overwrite=True)
    sf.solve(model, problem).save(tmp_path, overwrite=True)


def test_tensors_replace_only_tensors_of_the_same_kind(tmp_path):
    path = tmp_path / "a.safetensors"
    for _ in range(2):
        write_tensors(path, {"trunk": 1}, {"weights": np.ones(2)})
    with pytest.raises(sf.InputError, match="another kind"):
        write_tensors(path, {"components": []}, {})
    path.write_text("the user's data")
    with pytest.raises(sf.InputError, match="another kind"):
        write_tensors(path, {"trunk": 1}, {})
