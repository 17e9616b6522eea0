"""Keeping each of the oracle's answers, so that a killed run can be replayed and carried on."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from surefoot.errors import InputError
from surefoot.offline.regressor import Array, FeatureMap
from surefoot.offline.saving import nest, part
from surefoot.storage import OutputFiles, read_tensor_metadata, read_tensors, write_tensors

_FOLDER = "learning"
_FILE_NAME = re.compile(r"(job|features|answer-\d+)\.safetensors")


def _list_entry_files(directory: Path) -> list[str]:
    """The names in `directory` that a checkpoint can write."""
    return list(filter(_FILE_NAME.fullmatch, os.listdir(directory) if directory.is_dir() else []))


def _infer_checkpoint_files(directory: Path) -> list[str]:
    names = _list_entry_files(directory)
    return [name for name in names if "functions" in read_tensor_metadata(directory / name)]


def _get_checkpoint_files(output_directory: str | os.PathLike[str]) -> OutputFiles:
    return OutputFiles(Path(output_directory, _FOLDER), "learn", _infer_checkpoint_files)


class Entry(NamedTuple):
    data: dict[str, Any]
    """What JSON can hold."""
    functions: list[Any]
    arrays: dict[str, Array]


class Checkpoint:
    """Named entries in a folder. With no folder, nothing is kept."""

    def __init__(
        self, folder: str | os.PathLike[str] | None, job: object, network: Any, overwrite: bool
    ) -> None:
        """`job` is everything that the answers depend on, and `network` the user's own code."""
        self._files = None if folder is None else _get_checkpoint_files(folder)
        self._network, self._overwrite = network, overwrite
        if self._files is None:
            return
        self._files.check_writes(_list_entry_files(self._files.directory))
        self._digest = digest = hashlib.sha256(json.dumps(job, sort_keys=True).encode()).hexdigest()
        earlier = self.read("job")
        if earlier is not None and earlier.data.get("digest") == digest:
            return
        if earlier is not None and not overwrite:
            raise InputError(
                f"{folder} holds the checkpoint of another job: its log, problem or options "
                "differ. Choose another folder, or ask to overwrite it."
            )
        self._files.remove_all()
        self._files.create_directory()
        self.write("job", Entry({"digest": digest}, [], {}))

    @staticmethod
    def is_in(folder: str | os.PathLike[str]) -> bool:
        return (Path(folder) / _FOLDER / "job.safetensors").is_file()

    @staticmethod
    def discard(folder: str | os.PathLike[str]) -> None:
        """Delete the files of the checkpoint in `folder`, and no others."""
        _get_checkpoint_files(folder).remove_all()

    def read(self, name: str) -> Entry | None:
        if self._files is None:
            return None
        if not (path := self._files.directory / f"{name}.safetensors").is_file():
            return None
        try:
            spec, arrays = read_tensors(path)
        except InputError as error:
            if self._overwrite:
                return None
            raise InputError(f"{error} To do that work again, ask to overwrite it.") from error
        # A kill while a checkpoint is removed can leave some of an earlier job's answers.
        if name != "job" and spec.get("job", self._digest) != self._digest:
            return None
        parts = range(spec["functions"])
        functions = [part(str(at), spec, arrays, self._network) for at in parts]
        return Entry(spec["data"], functions, arrays)

    def write(self, name: str, entry: Entry) -> None:
        if self._files is not None:
            parts = {str(at): function for at, function in enumerate(entry.functions)}
            spec = {"job": self._digest, "data": entry.data, "functions": len(parts)}
            saved = nest(spec, entry.arrays, **parts)
            with self._files.write_file(f"{name}.safetensors") as temporary_path:
                write_tensors(temporary_path, *saved)

    def features(self, make: Callable[[], FeatureMap]) -> FeatureMap:
        """The feature map that an earlier run trained, or else a new one, which is then kept."""
        kept = self.read("features")
        features: FeatureMap = make() if kept is None else kept.functions[0]
        if kept is None:
            self.write("features", Entry({}, [features], {}))
        return features
