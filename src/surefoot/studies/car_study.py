"""The experiment of Zhang et al., section 6, from the public `collect`, `learn` and `stress`.

Each stage leaves its results in the study's folder and skips what is there, so that the same call
resumes a study that was stopped.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import surefoot as sf
from surefoot.errors import InputError
from surefoot.formats.records import from_json, to_json
from surefoot.formats.run_files import check_free
from surefoot.formats.stress_run import check_stress_folder
from surefoot.offline.neural import CNN
from surefoot.offline.neural_trunk import Trunk, train_trunk
from surefoot.storage import OutputFiles, open_output_file
from surefoot.studies.car_driver import Driven
from surefoot.studies.car_findings import Cost, Findings, worst_cases
from surefoot.studies.car_plan import (
    DISCOUNT,
    LOGGED_DECISIONS,
    METHODS,
    SHIFTS,
    SUPPORT,
    TASK,
    Plan,
    Run,
    problem,
)
from surefoot.studies.car_report import check_report_files

Progress = Callable[[str, int, int], None]
"""Told a stage's name, how many of its jobs are done, and of how many."""

STUDY_FILE = "study.json"


def _get_study_files(directory: Path) -> OutputFiles:
    # `_opened` parses an existing record before anything is written.
    return OutputFiles(directory, "study", lambda _: [STUDY_FILE])


@dataclass(frozen=True)
class _Record:
    plan: Plan
    costs: list[Cost]

    def write(self, folder: Path) -> None:
        with _get_study_files(folder).write_file(STUDY_FILE) as draft:
            draft.write_text(json.dumps(to_json(self), indent=1), encoding="utf-8")


def run_study(
    plan: Plan,
    folder: Path,
    workers: int | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Findings:
    """Run the study in this folder, or what is left of it."""
    folder = folder.absolute()
    record = _opened(plan, folder)
    _check_outputs(plan, folder)

    @contextmanager
    def stage(name: str) -> Iterator[dict[str, Any]]:
        began, used = time.perf_counter(), sum(os.times()[:4])
        try:
            yield {"workers": workers, "progress": partial(progress, name)}
        finally:
            record.costs.append(Cost(name, time.perf_counter() - began, sum(os.times()[:4]) - used))
            record.write(folder)

    if seeds := [seed for seed in plan.seeds if not _is_prepared(plan, folder, seed)]:
        with stage("Logs and trunks") as runner:
            sf.sweep(partial(_prepare, plan, folder), seeds, **runner)
    if runs := [run for run in plan.runs if not (_run_folder(folder, run) / "run.json").exists()]:
        with stage("Learning") as runner:
            sf.sweep(partial(_learn, plan, folder), runs, **runner)
        _prepared.cache_clear()
    solutions = {run: sf.load(_run_folder(folder, run)) for run in plan.runs}

    if not (folder / "stress" / "stress.json").exists():
        policies: dict[str, Any] = {}
        for run, solution in solutions.items():
            policies.setdefault(run.group, []).append(solution)
        policies |= {run.name: solution for run, solution in solutions.items()}
        shifts = [sf.Shift.scale(own, plan.factors, name=name) for own, name in SHIFTS.items()]
        with stage("Shifts") as runner:
            kept = folder / "work" / "shifts"
            test = sf.stress(policies, TASK, problem(), shifts, checkpoint=kept, **runner)
            test.save(folder / "stress", overwrite=True)

    checked = [run for run in plan.runs if run.method == "default"]
    if runs := [run for run in checked if not _stock_file(folder, run).exists()]:
        with stage("Stock pixels") as runner:
            sf.sweep(partial(_check_on_stock_pixels, folder), runs, **runner)
    stock = {run: _read(_stock_file(folder, run), list[float]) for run in checked}
    return Findings(plan, solutions, sf.load_stress(folder / "stress"), stock, record.costs)


def _opened(plan: Plan, folder: Path) -> _Record:
    if (folder / STUDY_FILE).exists():
        record: _Record = _read(folder / STUDY_FILE, _Record)
        if record.plan != plan:
            raise InputError(
                f"{folder} holds another study: the {record.plan.size} one, from seed "
                f"{record.plan.seeds[0]}. Choose another folder."
            )
        return record
    if folder.exists() and (not folder.is_dir() or any(folder.glob("[!.]*"))):
        raise InputError(f"{folder} holds something else. Give the study a folder of its own.")
    record = _Record(plan, [])
    record.write(folder)
    return record


def _check_outputs(plan: Plan, directory: Path) -> None:
    """Raise the errors that saving the remaining stages would raise."""
    _get_study_files(directory).check_writes([STUDY_FILE])
    # `overwrite` admits the remaining files of a stage whose JSON file was deleted.
    for run in plan.runs:
        if not (_run_folder(directory, run) / "run.json").exists():
            check_free(_run_folder(directory, run), overwrite=True, tabular=False)
    if not (directory / "stress" / "stress.json").exists():
        check_stress_folder(directory / "stress", overwrite=True)
    check_report_files(directory)


def _read(path: Path, kind: Any) -> Any:
    try:
        data = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error
    return from_json(kind, data, str(path))


def _run_folder(folder: Path, run: Run) -> Path:
    return folder / "runs" / run.folder


def _stock_file(folder: Path, run: Run) -> Path:
    return _run_folder(folder, run) / "stock-pixels.json"


def _log_folder(folder: Path, seed: int) -> Path:
    return folder / "work" / f"log-{seed}"


def _trunk_file(folder: Path, seed: int) -> Path:
    return folder / "work" / f"trunk-{seed}.safetensors"


def _is_prepared(plan: Plan, folder: Path, seed: int) -> bool:
    """Once a seed's runs are saved, its log and trunk may be deleted."""
    runs = [run for run in plan.runs if run.seed == seed]
    if all((_run_folder(folder, run) / "run.json").exists() for run in runs):
        return True
    has_trunk = plan.trunk_steps is None or _trunk_file(folder, seed).exists()
    return has_trunk and (_log_folder(folder, seed) / "log.json").exists()


def _prepare(plan: Plan, folder: Path, seed: int) -> None:
    logged = _log_folder(folder, seed)
    if not (logged / "log.json").exists():
        env, signals = Driven(LOGGED_DECISIONS), [name for name, _ in problem().aims]
        sf.collect(env, env.advice, steps=plan.transitions, signals=signals, seed=seed, out=logged)
    if plan.trunk_steps is not None and not _trunk_file(folder, seed).exists():
        log = sf.read_log(logged)
        trunk = train_trunk(log, discount=DISCOUNT, seed=seed, steps=plan.trunk_steps)
        trunk.save(_trunk_file(folder, seed))


@lru_cache(maxsize=1)
def _prepared(plan: Plan, folder: Path, seed: int) -> tuple[sf.Log, dict[str, Any]]:
    """The log and its regressor. While these objects live, `learn` keeps their features."""
    log = sf.read_log(_log_folder(folder, seed))
    if plan.trunk_steps is None:
        return log, {"regressor": CNN("pooled", stages=50, iterations=1)}
    return log, {"features": Trunk.load(_trunk_file(folder, seed))}


def _learn(plan: Plan, folder: Path, run: Run) -> None:
    log, regressor = _prepared(plan, folder, run.seed)
    sf.learn(
        log,
        problem(run.effective_discount),
        env=TASK,
        support=SUPPORT,
        max_rounds=plan.rounds,
        seed=run.seed,
        checkpoint=folder / "work" / run.folder,
        **(regressor | METHODS[run.method]),
    ).save(_run_folder(folder, run), overwrite=True)


def _check_on_stock_pixels(folder: Path, run: Run) -> None:
    stock = sf.Simulator(TASK, pixels="stock")
    found = sf.evaluate(_run_folder(folder, run), stock, problem())
    with open_output_file(_stock_file(folder, run), overwrite=False) as draft:
        draft.write_text(json.dumps(worst_cases(found)), encoding="utf-8")
