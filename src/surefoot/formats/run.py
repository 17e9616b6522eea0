"""The run folder: a result, its policy and its report.

`run.json` holds the checksums of the other data files, so a run that was cut short or changed is
never taken for a whole one.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from surefoot.core.labels import Labels
from surefoot.core.policy import Policy
from surefoot.core.problem import Constraint, Problem
from surefoot.core.results import Insight, Result
from surefoot.errors import InputError
from surefoot.formats.fitted_policy import read_fitted, write_fitted
from surefoot.formats.manifest import opened_manifest, read_json, write_json, write_manifest
from surefoot.formats.records import from_json, record_from_json, to_json
from surefoot.formats.run_files import (
    FITTED_FILE,
    LABELS_FILE,
    POLICY_FILE,
    RADII_FILE,
    REPORT_FILE,
    RUN_FILE,
    check_free,
    compute_checksum,
    get_run_files,
)
from surefoot.storage import finish_save, protect_inputs, set_source_paths, write_array
from surefoot.uncertainty.base import Ball, DefaultSet, Uncertainty
from surefoot.uncertainty.text import PLAIN, SIZED, parse_uncertainty

_BUILT_IN_SETS = (DefaultSet, *PLAIN.values(), *SIZED.values())


@dataclass(frozen=True)
class RecordedSet(Uncertainty):
    """Stands for a user's own set in a loaded run. Only its text was saved, so it cannot solve."""

    text: str

    name = "recorded"
    recorded = True

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class _SavedProblem:
    maximize: str | None
    minimize: str | None
    constraints: tuple[Constraint, ...]
    discount: float
    uncertainty: str
    keep_support: bool
    user_defined_set: bool
    ranges: dict[str, tuple[float, float]]
    default_set: bool = False
    """Whether the problem named no set."""


@dataclass(frozen=True)
class _SavedLabels:
    """What `policy.csv` cannot say: the labels' types and order, and the terminal states."""

    lists: list[list[Any] | int]
    """A number stands for that many labels counted from 0."""
    components: list[tuple[int, int]]
    """Which lists are each component's states and actions."""


def holds_a_finished_run(folder: Path) -> bool:
    """Whether there is a run that Ctrl-C did not cut short."""
    try:
        return bool(read_json(folder / RUN_FILE)["results"]["stopped"] != "interrupted")
    except InputError, KeyError, TypeError:
        return False


def read_run_summary(directory: Path) -> dict[str, Any]:
    """The `results`, `settings` and `problem` of a run, without its policy. Empty if invalid."""
    finish_save(directory)
    try:
        with opened_manifest(directory / RUN_FILE) as run:
            problem = _problem(from_json(_SavedProblem, run["problem"], RUN_FILE), None)
    except InputError, KeyError:
        return {}
    return run | {"problem": problem}


def save_run(
    folder: str | os.PathLike[str],
    result: Result,
    insight: Insight | None,
    report_html: str,
    *,
    overwrite: bool = False,
) -> None:
    """Write a run folder, whole or not at all."""
    check_free(folder, overwrite, result.policy.tabular, result.problem)
    problem, uncertainty = _saved_problem(result.problem), result.problem.uncertainty
    with get_run_files(folder).replace_all(last=RUN_FILE) as draft:
        _write_policy(result.policy, draft)
        if isinstance(uncertainty, Ball) and np.ndim(uncertainty.radius):
            write_array(draft / RADII_FILE, uncertainty.radius)
        run = {
            "problem": problem,
            "settings": result.settings,
            "seed": result.settings.get("seed"),
            "results": {
                name: getattr(result, name)
                for name in Result.__dataclass_fields__
                if name not in ("problem", "policy", "settings")
            },
            "insight": insight,
            "sha256": {path.name: compute_checksum(path) for path in sorted(draft.iterdir())},
        }
        write_manifest(draft / RUN_FILE, to_json(run), indent=2)
        (draft / REPORT_FILE).write_text(report_html, encoding="utf-8")


def _write_policy(policy: Policy, folder: Path) -> None:
    if policy.tabular:
        from surefoot.formats.policy_table import write_policy

        write_policy(policy, folder / POLICY_FILE)
        write_json(folder / LABELS_FILE, vars(_saved_labels(policy)), indent=None)
    else:
        write_fitted(policy, folder / FITTED_FILE)


def load_run(folder: str | os.PathLike[str], network: Any = None) -> tuple[Result, Insight | None]:
    """Read a run folder, given the folder or its `run.json`."""
    folder = Path(folder)
    if folder.name == RUN_FILE and not os.path.isdir(folder):
        folder = folder.parent
    finish_save(folder)
    if not os.path.isfile(folder / RUN_FILE):
        raise InputError(f"{folder} is not a run folder: there is no {folder / RUN_FILE}.")
    with opened_manifest(folder / RUN_FILE) as run:
        return _restored(folder, run, network)


def _restored(folder: Path, run: dict[str, Any], network: Any) -> tuple[Result, Insight | None]:
    def part(name: str, kind: Any) -> Any:
        return from_json(kind, run.get(name), f"{folder / RUN_FILE}: {name}")

    checksums = part("sha256", dict[str, str])
    fitted = FITTED_FILE in checksums
    for name in [
        *([FITTED_FILE] if fitted else [POLICY_FILE, LABELS_FILE]),
        *({RADII_FILE} & checksums.keys()),
    ]:
        if compute_checksum(folder / name) != checksums.get(name):
            raise InputError(
                f"{folder / name} is not the file that was saved with this run: it was edited "
                "or cut short."
            )
    radii = np.load(folder / RADII_FILE, allow_pickle=False) if RADII_FILE in checksums else None
    result = record_from_json(
        Result,
        run.get("results"),
        f"{folder / RUN_FILE}: results",
        problem=_problem(part("problem", _SavedProblem), radii),
        policy=read_fitted(folder / FITTED_FILE, network) if fitted else _policy(folder),
        settings=part("settings", dict[str, Any]),
    )
    paths = [folder / name for name in (RUN_FILE, *checksums)]
    protect_inputs(*paths)
    set_source_paths(result.policy, paths)
    return result, part("insight", Insight | None)


def _saved_problem(problem: Problem) -> _SavedProblem:
    return _SavedProblem(
        maximize=problem.maximize,
        minimize=problem.minimize,
        constraints=problem.constraints,
        discount=problem.discount,
        uncertainty=str(problem.uncertainty),
        keep_support=bool(getattr(problem.uncertainty, "keep_support", False)),
        user_defined_set=type(problem.uncertainty) not in _BUILT_IN_SETS,
        ranges=dict(problem.ranges),
        default_set=type(problem.uncertainty) is DefaultSet,
    )


def _problem(saved: _SavedProblem, radii: Any) -> Problem:
    uncertainty: Uncertainty
    if saved.user_defined_set:
        uncertainty = RecordedSet(saved.uncertainty)
    elif saved.default_set:
        uncertainty = DefaultSet(saved.keep_support)
    elif radii is not None and (kind := SIZED.get(saved.uncertainty.removesuffix(":per-row"))):
        uncertainty = kind(radii, saved.keep_support)
    else:
        uncertainty = parse_uncertainty(saved.uncertainty, saved.keep_support)
    return Problem(
        maximize=saved.maximize,
        minimize=saved.minimize,
        constraints=saved.constraints,
        discount=saved.discount,
        uncertainty=uncertainty,
        ranges=saved.ranges,
    )


def _saved_labels(policy: Policy) -> _SavedLabels:
    shared = {id(x): x for rule in policy.tables for x in (rule.states, rule.actions)}
    position = {key: position for position, key in enumerate(shared)}
    return _SavedLabels(
        lists=[_label_list(labels) for labels in shared.values()],
        components=[(position[id(r.states)], position[id(r.actions)]) for r in policy.tables],
    )


def _label_list(labels: Labels) -> list[Any] | int:
    if isinstance(labels[:], range) and labels[:] == range(len(labels)):
        return len(labels)
    return [label if type(label) in (str, int) else _saved_label(label) for label in labels]


def _saved_label(label: Any) -> Any:
    """A label in JSON if it comes back with the same text, and otherwise that text."""
    saved = to_json(label)
    return saved if str(_label(saved)) == str(label) else str(label)


def _label(saved: Any) -> Any:
    return tuple(map(_label, saved)) if isinstance(saved, list) else saved


def _policy(folder: Path) -> Policy:
    from surefoot.formats.policy_table import read_policy, relabelled

    # Its checksum has vouched for this file, which can hold millions of labels.
    saved, policy = (
        _SavedLabels(**read_json(folder / LABELS_FILE)),
        read_policy(folder / POLICY_FILE),
    )
    lists = [range(x) if isinstance(x, int) else list(map(_label, x)) for x in saved.lists]
    states = {i: Labels("state", lists[i]) for i, _ in saved.components}
    actions = {i: Labels("action", lists[i]) for _, i in saved.components}
    rules = zip(policy.tables, saved.components, strict=True)
    return Policy(
        [relabelled(rule, states[s], actions[a]) for rule, (s, a) in rules], policy.weights
    )
