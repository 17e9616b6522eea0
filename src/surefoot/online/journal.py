"""What a run keeps in its folder as it goes: the checkpoint, the metrics and TensorBoard's log."""

import csv
import io
import json
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.core.problem import Problem
from surefoot.core.results import Round
from surefoot.errors import InputError, listing
from surefoot.storage import OutputFiles, read_tensor_metadata, read_tensors, write_tensors

CHECKPOINT, METRICS, TENSORBOARD = "checkpoint.safetensors", "metrics.csv", "tensorboard"
SAVE_EVERY = 10.0
_COMMON_COLUMNS = ("steps", "seconds", "divergence", "value")


def _infer_training_files(directory: Path) -> Iterator[str]:
    if "finished" in read_tensor_metadata(directory / CHECKPOINT):
        yield CHECKPOINT
    with suppress(OSError, ValueError, csv.Error):
        header, *rows = csv.reader(io.StringIO((directory / METRICS).read_text("utf-8")))
        is_numeric = all(len(list(map(float, row))) == len(header) for row in rows)
        if tuple(header[:4]) == _COMMON_COLUMNS and is_numeric:
            yield METRICS


def _format_csv(rows: Sequence[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def is_checkpoint_of(directory: Path, run: Mapping[str, Any]) -> bool:
    """Whether the checkpoint in `directory` is that of `run`, a summary of `run.json`."""
    try:
        meta, arrays = read_tensors(directory / CHECKPOINT)
        # Elapsed times identify one execution.
        run_seconds = [update["seconds"] for update in run["results"]["history"]]
        return bool(
            run_seconds == arrays["history"][: len(run_seconds), 1].tolist()
            and all(meta["job"][name] == run["settings"][name] for name in ("steps", "seed"))
        )
    except InputError, KeyError:
        return False


class Journal:
    """The rounds so far, as rows of `columns`. With no folder, nothing is written.

    `job` is plain data about everything that shapes the result.
    """

    def __init__(
        self, folder: str | os.PathLike[str] | None, problem: Problem, job: Mapping[str, Any]
    ) -> None:
        self._files = (
            None if folder is None else OutputFiles(folder, "train", _infer_training_files)
        )
        self._folder = self._files and self._files.directory
        self._job = json.loads(json.dumps(job))
        limits = [f"{at} ({limit})" for at, limit in enumerate(problem.constraints, 1)]
        self.columns = list(_COMMON_COLUMNS)
        self.columns += [f"{kind} {limit}" for kind in ("worst_case", "price") for limit in limits]
        self.rows: list[list[float]] = []
        self._board: Any = None
        self._saved_at, self._finished = -np.inf, False

    def resume(self, overwrite: bool) -> dict[str, Any] | None:
        """The trainer's arrays from this job's checkpoint, if there is one and it is wanted."""
        if self._files is None:
            return None
        arrays, path = None, self._files.directory / CHECKPOINT
        board_directory = self._files.directory / TENSORBOARD
        self._files.check_writes([CHECKPOINT, METRICS])
        if os.path.lexists(board_directory) and not board_directory.is_dir():
            raise InputError(
                f"{board_directory} is not a directory. Move that file, or choose another output "
                "directory."
            )
        if overwrite:
            # A command that has to replace an old run must still be able to resume after a kill.
            with suppress(InputError):
                arrays = self._checkpoint(path)
            if arrays is None or self._finished:
                arrays, self.rows, self._finished = None, [], False
                with self._writing():
                    self._files.remove_file(CHECKPOINT)
        elif os.path.exists(path):
            arrays = self._checkpoint(path)
        # Rounds that came after the checkpoint will be run again.
        with self._files.write_file(METRICS) as temporary_path:
            temporary_path.write_bytes(_format_csv([self.columns, *map(_cells, self.rows)]))
        from surefoot.online.board import Board

        with self._writing():
            done = int(self.rows[-1][0]) if self.rows else 0
            self._board = Board(board_directory, done + 1)
        return arrays

    def _checkpoint(self, path: Path) -> dict[str, Any]:
        meta, arrays = read_tensors(path)
        job = meta.get("job", {})
        if odd := [name for name, value in self._job.items() if job.get(name) != value]:
            raise InputError(
                f"{self._folder} holds the checkpoint of another job, which differs in "
                f"{listing(odd)}. Choose another folder, or ask to overwrite it."
            )
        self.rows, self._finished = arrays.pop("history").tolist(), bool(meta.get("finished"))
        return arrays

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write in {self._folder}: {error.strerror}.") from error

    @property
    def seconds(self) -> float:
        return self.rows[-1][1] if self.rows else 0.0

    def add(self, row: list[float]) -> None:
        self.rows.append(row)
        if self._files is not None:
            with self._writing():
                self._files.append_bytes(METRICS, _format_csv([_cells(row)]))
                self._board.add(int(row[0]), dict(zip(self.columns[1:], row[1:], strict=True)))

    def due(self) -> bool:
        return self._folder is not None and time.monotonic() - self._saved_at >= SAVE_EVERY

    def save(self, arrays: Mapping[str, Any], finished: bool = False) -> None:
        """A job is `finished` once it has its verdict. Until then not even `overwrite` drops it."""
        if self._files is not None:
            history = np.array(self.rows).reshape(-1, len(self.columns))
            meta = {"job": self._job, "finished": finished or self._finished}
            with self._files.write_file(CHECKPOINT) as temporary_path:
                write_tensors(temporary_path, meta, {**arrays, "history": history})
            self._saved_at = time.monotonic()


def _cells(row: list[float]) -> list[float]:
    return [int(row[0]), *row[1:]]


def as_round(row: list[float]) -> Round:
    steps, seconds, _, value, *limits = row
    half = len(limits) // 2
    return Round(
        seconds,
        value,
        None,
        tuple(limits[half:]),
        worst_cases=tuple(limits[:half]),
        steps=int(steps),
    )
