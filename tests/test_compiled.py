"""Kernels run wherever their cache can, or cannot, be kept."""

import inspect
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from numba.core import caching
from numba.core.dispatcher import Dispatcher

import surefoot as sf
from surefoot.compiled import cached, find_kernel_sources
from surefoot.uncertainty import law


def double(x):
    return 2 * x


@pytest.fixture
def nowhere_usual(tmp_path, monkeypatch):
    """As in a read-only install with no home."""
    ensure = caching._CacheLocator.ensure_cache_path

    def only_temporary(locator):
        if not locator.get_cache_path().startswith(str(tmp_path)):
            raise PermissionError
        ensure(locator)

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", only_temporary)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def test_with_no_usual_place_kernels_are_kept_in_a_temporary_folder(nowhere_usual):
    first, second = cached(double), cached(double)
    assert (first(2), second(3)) == (4, 6)
    assert (len(first.stats.cache_hits), len(second.stats.cache_hits)) == (0, 1)


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_a_folder_that_others_can_write_to_is_not_used(nowhere_usual):
    (folder := nowhere_usual / f"surefoot-{os.getuid()}").mkdir()
    folder.chmod(0o777)
    assert cached(double)(2) == 4
    assert not list(folder.iterdir())


def test_a_full_disk_does_not_stop_a_kernel(nowhere_usual, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(caching.IndexDataCacheFile, "save", full)
    assert cached(double)(2) == 4


PACKAGE = Path(sf.__file__).parent


def find_referenced_files(function, visited):
    """The package's files that define the functions and classes which the bytecode refers to."""
    files = {Path(inspect.getfile(function))}
    for name in function.__code__.co_names:
        value = inspect.unwrap(function.__globals__.get(name))
        if getattr(value, "__module__", "").startswith("surefoot") and value not in visited:
            visited.add(value)
            files.add(Path(inspect.getfile(value)))
            if inspect.isfunction(value):
                files |= find_referenced_files(value, visited)
    return files


def list_kernels(module):
    values = [getattr(value, "_serial", value) for value in vars(module).values()]
    return [value.py_func for value in values if isinstance(value, Dispatcher)]


@pytest.mark.parametrize(
    "path",
    [
        x
        for x in PACKAGE.rglob("*.py")
        if re.search(rb"\n@(kernel|summing|Threaded)", x.read_bytes())
    ],
    ids=lambda path: path.stem,
)
def test_stamp_covers_every_file_that_a_kernel_refers_to(path):
    name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
    if path.parent.name == "tasks":
        pytest.importorskip("Box2D")
    kernels = list_kernels(pytest.importorskip(name))
    assert kernels
    for function in kernels:
        sources = find_kernel_sources(Path(inspect.getfile(function)))
        assert find_referenced_files(function, set()) <= set(sources)


def test_stamp_covers_the_uncertainty_sets_and_omits_unrelated_modules():
    sources = set(find_kernel_sources(PACKAGE / "tabular" / "sweeps.py"))
    assert sf.KL  # registers its minimiser
    for function in law._MINIMISERS.values():
        assert find_referenced_files(function, set()) <= sources
    assert PACKAGE / "tabular" / "layout.py" in sources
    assert not sources & {PACKAGE / "errors.py", PACKAGE / "tasks" / "car_raster.py"}


def test_kernel_is_recompiled_after_an_indirect_import_changes(tmp_path):
    package = tmp_path / "surefoot"
    package.mkdir()
    for name in ("compiled.py", "arrays.py"):
        shutil.copy(PACKAGE / name, package)
    template = "from surefoot.compiled import *\n{}\n@{}\ndef {}():\n    return {}\n"
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        template.format("from surefoot.middle import second", "kernel", "first", "second()")
    )
    (package / "middle.py").write_text(
        template.format("from surefoot.inner import third", "inlined", "second", "third()")
    )
    command = [sys.executable, "-B", "-c", "from surefoot.outer import first; print(first())"]
    for expected in (1, 2):
        (package / "inner.py").write_text(template.format("", "inlined", "third", expected))
        assert int(subprocess.check_output(command, cwd=tmp_path)) == expected
