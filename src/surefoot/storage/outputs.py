"""Which files may be replaced or deleted: those that a manifest shows Surefoot wrote.

A manifest is a hidden file with one JSON line `[name, size, crc32]` for each version of a file.
The line is written before the file, or atomically with it, so a kill leaves no file unrecorded.
"""

import json
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from surefoot.errors import InputError
from surefoot.storage.atomic import atomic_file, atomic_folder, finish_save
from surefoot.storage.inputs import check_not_input
from surefoot.storage.tensors import is_corrupt_tensor_file

type _Digest = tuple[int, int]

_BLOCK_SIZE = 1 << 20
_DIRECTORY = "."
"""The manifest's entry for the directory itself, if `create_directory` created it."""


def _compute_digest(path: Path) -> _Digest:
    size = checksum = 0
    with path.open("rb") as file:
        while block := file.read(_BLOCK_SIZE):
            size, checksum = size + len(block), zlib.crc32(block, checksum)
    return size, checksum


def _format_entries(digests: Mapping[str, _Digest]) -> str:
    # A leading newline separates an entry from one that a full disk truncated.
    return "".join(f"\n{json.dumps([name, *digest])}" for name, digest in digests.items())


def _check_writable(directory: Path) -> None:
    nearest = next(p for p in (directory, *directory.absolute().parents) if os.path.lexists(p))
    if not nearest.is_dir():
        raise InputError(f"Cannot write in {directory}: {nearest} is not a directory.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write in {directory}: no permission to write in {nearest}.")


def _check_target(path: Path) -> bool:
    """Reject a path at which no file may be written. Return whether it exists."""
    check_not_input(path)
    resolved = Path(os.path.realpath(path.parent), path.name)
    if os.path.isdir(resolved):
        raise InputError(f"Cannot write {path}: it is a directory. Choose another output path.")
    return os.path.lexists(resolved)


def check_output_file(path: Path, overwrite: bool) -> None:
    """Check a single file that the user named. With `overwrite`, it can be any but an input."""
    if _check_target(path) and not overwrite:
        raise InputError(f"{path} exists already. Choose another name, or ask to overwrite it.")
    _check_writable(path.parent)


@contextmanager
def open_output_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """`atomic_file` for a single file that the user named."""
    check_output_file(path, overwrite)
    with atomic_file(path) as temporary_path:
        yield temporary_path


class OutputFiles:
    """The files of one `kind` of output, such as a run, in `directory`.

    Version 0.1.0 wrote no manifest. Where there is none, `infer_names(directory)` lists the
    files whose contents show that they are such an output.
    """

    def __init__(
        self,
        directory: str | os.PathLike[str],
        kind: str,
        infer_names: Callable[[Path], Iterable[str]],
    ) -> None:
        self.directory = Path(directory)
        self._manifest_path = self.directory / f".surefoot-{kind}.manifest"
        self._infer_names = infer_names
        self._latest_digests: dict[str, _Digest] = {}

    def _read_manifest(self) -> dict[str, set[_Digest]]:
        entries: dict[str, set[_Digest]] = {}
        for line in self._manifest_path.read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                name, size, checksum = json.loads(line)
                if name == os.path.basename(name):
                    entries.setdefault(name, set()).add((size, checksum))
        return entries

    def find_owned(self) -> dict[str, _Digest]:
        """The files of this output that the user has neither edited nor replaced."""
        finish_save(self.directory)
        if not os.path.isdir(self.directory):
            return {}
        entries = self._read_manifest() if os.path.isfile(self._manifest_path) else None
        owned = {}
        for name in self._infer_names(self.directory) if entries is None else entries:
            path = self.directory / name
            with suppress(OSError):
                if path.is_file() and not path.is_symlink():
                    digest = _compute_digest(path)
                    is_recorded = entries is None or digest in entries[name]
                    # An empty or corrupt file is the result of a crash, not of an edit.
                    if is_recorded or digest[0] == 0 or is_corrupt_tensor_file(path):
                        owned[name] = digest
        return owned

    def check_writes(self, names: Iterable[str], overwrite: bool = True) -> dict[str, _Digest]:
        """Raise the error that writing `names` would raise. Return `find_owned()`."""
        _check_writable(self.directory)
        owned = self.find_owned()
        for name in dict.fromkeys([*names, *owned]):
            if _check_target(self.directory / name) and name not in owned:
                raise self._create_conflict_error(name)
        if owned and not overwrite:
            raise InputError(
                f"{self.directory} already holds {next(iter(owned))}. Choose another output "
                "directory, or ask to overwrite it."
            )
        return owned

    @contextmanager
    def replace_all(self, last: str) -> Iterator[Path]:
        """Yield a directory whose files atomically replace this output, as in `atomic_folder`."""
        obsolete_names: list[str] = []
        with atomic_folder(self.directory, last, obsolete_names) as staging_directory:
            yield staging_directory
            digests = {p.name: _compute_digest(p) for p in sorted(staging_directory.iterdir())}
            obsolete_names += self.check_writes(digests)
            manifest_path = staging_directory / self._manifest_path.name
            manifest_path.write_text(_format_entries(digests), encoding="utf-8")

    def _record(self, name: str, digest: _Digest) -> None:
        if not os.path.isfile(self._manifest_path):
            inferred_entries = _format_entries(self.find_owned())
            with atomic_file(self._manifest_path) as temporary_path:
                temporary_path.write_text(inferred_entries, encoding="utf-8")
        with self._manifest_path.open("a", encoding="utf-8") as file:
            file.write(_format_entries({name: digest}))
            file.flush()
            os.fsync(file.fileno())

    def check_replaceable(self, name: str) -> None:
        """Raise the error that writing one file would raise."""
        path = self.directory / name
        if not _check_target(path):
            return
        latest_digest = self._latest_digests.get(name)
        is_unchanged = latest_digest is not None and latest_digest == _compute_digest(path)
        if not is_unchanged and name not in self.find_owned():
            raise self._create_conflict_error(name)

    def _create_conflict_error(self, name: str) -> InputError:
        return InputError(
            f"{self.directory} already holds {name}, which Surefoot did not write or which was "
            "modified since, so it is never replaced. Move that file, or choose another output "
            "path."
        )

    @contextmanager
    def write_file(self, name: str, replace_any: bool = False) -> Iterator[Path]:
        """Yield a path that atomically replaces one file of this output.

        `replace_any` is for a file that the user named and asked to overwrite.
        """
        with atomic_file(self.directory / name) as temporary_path:
            yield temporary_path
            if replace_any:
                _check_target(self.directory / name)
            else:
                self.check_replaceable(name)
            digest = _compute_digest(temporary_path)
            self._record(name, digest)
        self._latest_digests[name] = digest

    def append_bytes(self, name: str, data: bytes) -> None:
        """Append to a file that this object's `write_file` created."""
        size, checksum = self._latest_digests[name]
        digest = size + len(data), zlib.crc32(data, checksum)
        path = self.directory / name
        if path.stat().st_size != size:
            raise self._create_conflict_error(name)
        self._record(name, digest)
        try:
            with path.open("ab") as file:
                file.write(data)
        except OSError:
            os.truncate(path, size)  # a partial append would match no entry
            raise
        self._latest_digests[name] = digest

    def remove_file(self, name: str) -> None:
        """Delete one file of this output, if it exists."""
        self.check_replaceable(name)
        (self.directory / name).unlink(missing_ok=True)

    def create_directory(self) -> None:
        """Create the directory if it is absent, so that `remove_all` may delete it."""
        if not os.path.lexists(self.directory):
            with atomic_folder(self.directory, "") as staging_directory:
                manifest_path = staging_directory / self._manifest_path.name
                manifest_path.write_text(_format_entries({_DIRECTORY: (0, 0)}), encoding="utf-8")

    def remove_all(self) -> None:
        """Delete this output's files and manifest, and an empty directory that it created."""
        owned = self.check_writes([])
        has_manifest = os.path.isfile(self._manifest_path)
        was_created = _DIRECTORY in self._read_manifest() if has_manifest else bool(owned)
        try:
            for name in (*owned, self._manifest_path.name):
                (self.directory / name).unlink(missing_ok=True)
        except OSError as error:
            raise InputError(f"Cannot delete {error.filename}: {error.strerror}.") from error
        if was_created:
            with suppress(OSError):
                self.directory.rmdir()
