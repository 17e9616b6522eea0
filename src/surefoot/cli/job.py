"""From options, a problem file and a saved run to the source and problem that they state."""

import dataclasses
import os
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefoot.cli.log_options import LogOptions, in_typed_terms
from surefoot.cli.messages import is_about
from surefoot.cli.options import ModelOptions, ProblemOptions, collect_entries, given
from surefoot.cli.progress import activity, tell
from surefoot.cli.startup import skip_blas_probe
from surefoot.core.labels import as_list
from surefoot.core.problem import Constraint, Problem, as_number
from surefoot.errors import InputError, unknown
from surefoot.formats.merge import (
    COMMAND_LINE,
    OBJECTIVE_KEYS,
    RUN,
    Layer,
    build_problem,
    merge_layers,
)
from surefoot.formats.problem_file import (
    LOG_KEYS,
    MODEL_KEYS,
    Job,
    check_key,
    names_a_simulator,
    read_job,
)
from surefoot.formats.read import read_model
from surefoot.storage import protect_inputs
from surefoot.tabular.model import Model

if TYPE_CHECKING:
    from surefoot.api.solution import Solution
    from surefoot.offline.log import Log

_READING_FORM = "SIGNAL=action or SIGNAL=transition"
_RANGE_FORM = "SIGNAL=LOW:HIGH, as in wear=0:1"
_ONLY_FOR_MODELS = MODEL_KEYS.keys() - {"model", "readings", "sheet"}
_RUN_REMEDY = " To use the policy without the run's problem, give the run's policy file."
_KEY_SCOPES = {"readings": "a model, log or simulator", "sheet": "a workbook"}
_OPTION_NAMES = {"readings": "--reading", "columns": "--column"}


class Request:
    """The merged keys of a run, a problem file and the command line."""

    def __init__(
        self,
        model: str | None,
        reading: ModelOptions,
        stated: ProblemOptions | None = None,
        log: LogOptions | None = None,
    ) -> None:
        stated = stated or ProblemOptions()
        self._file = stated.file
        if model is not None and model.lower().endswith(".toml"):
            if self._file is not None:
                raise InputError(f"--problem: {model} is a problem file too. Give only one.")
            self._file, model = Path(model), None
        filed = Job() if self._file is None else read_job(self._file)
        typed: dict[str, Any] = given(reading) | ({} if model is None else {"model": model})
        typed |= {} if log is None else log.keys()
        if reading.readings:
            pattern = "action|transition"
            typed["readings"] = _signal_pairs("--reading", reading.readings, pattern, _READING_FORM)
        typed_problem = _get_problem_keys(stated)
        origin = str(self._file)
        self._source_layers = [Layer(origin, filed.source), Layer(COMMAND_LINE, typed)]
        self._problem_layers = [Layer(origin, filed.options), Layer(COMMAND_LINE, typed_problem)]
        # Parsed here, since an error in the merged list could not be attributed to the file.
        self._from_file = {*filed.options, *filed.source}
        with self.blaming_the_file():
            for text in as_list(filed.options.get("constraints", ())):
                Constraint.parse(text)
        self._from_file -= {*typed, *typed_problem}
        if (source := filed.model if model is None else model) is None:
            raise InputError("Give the model: a file, or a problem file with the key model.")
        self.source = source
        self._other_constraints: list[Constraint] = []
        self._protect_inputs()
        if script := re.fullmatch(r"(.+)\.py(:\w+)?", Path(self.source).name):
            raise InputError(
                f"{script[1]}.py is a Python file. Name the environment in it, as in "
                f"{script[1]}{script[2] or ':make_env'}, and run this in the file's folder."
            )

    def _protect_inputs(self) -> None:
        paths = [self._file, *(layer.values.get("initial") for layer in self._source_layers)]
        protect_inputs(self.source, *(path for path in paths if isinstance(path, str | Path)))
        if os.path.isdir(self.source):  # a saved log or a Minari dataset
            for pattern in ("log.json", "*.npy", "data/**/*"):
                protect_inputs(*Path(self.source).glob(pattern))

    @cached_property
    def _source_keys(self) -> dict[str, Any]:
        keys = merge_layers(self._source_layers)
        if len(keys.get("target", ())) == 1:
            (keys["target"],) = keys["target"]
        return keys

    @property
    def job(self) -> Job:
        """How to read the source."""
        return Job(**self._source_keys)

    def follow(self, *runs: Solution | None) -> None:
        """Add the first run's problem and source options as the first layer, before `job` is read.

        A model's start and terminal states are its own, so they pass only to a file of the same
        name. A log's columns pass to any file of the same kind, such as next month's log.
        """
        if not (loaded_runs := [run for run in runs if run is not None]):
            return
        run, *other_runs = loaded_runs
        self._other_constraints = [c for other in other_runs for c in other.problem.constraints]
        for key, value in run.source.items():
            check_key("The run's source", key, value)
        stated = {key for layer in self._source_layers for key in layer.values}
        own, saved = Path(self.source), Path(run.source.get("model", ""))
        same_kind = run.source.keys() & LOG_KEYS and own.suffix.lower() == saved.suffix.lower()
        if own.name == saved.name:
            usable = run.source.keys() - {"model"}
        else:
            usable = set(LOG_KEYS if same_kind and not stated & _ONLY_FOR_MODELS else ())
        inherited = {key: value for key, value in run.source.items() if key in usable}
        self._source_layers.insert(0, Layer(RUN, inherited))
        self._protect_inputs()
        contributing = [
            key
            for key, value in inherited.items()
            if key not in stated or key == "target" or isinstance(value, list | dict)
        ]
        if contributing:
            tell(f"Reading {self.source} with these options of the run: {', '.join(contributing)}.")
        problem = {key: value for key, value in vars(run.problem).items() if value is not None}
        # A set that accompanies a complete problem file does not inherit `keep_support`.
        has_objective = self._problem_layers[0].values.keys() & OBJECTIVE_KEYS
        if not has_objective and getattr(run.problem.uncertainty, "keep_support", False):
            problem["keep_support"] = True
        self._problem_layers.insert(0, Layer(RUN, problem))

    @property
    def source_record(self) -> dict[str, Any]:
        """The source's name and options, as a run saves them."""
        return self.job.source | {"model": Path(self.source).name}

    def recorded(self, solution: Solution) -> Solution:
        """The solution, with the way in which its file was read."""
        return dataclasses.replace(solution, source=self.source_record)

    def check_source_keys(self, kind: str, applicable: Collection[str] = ()) -> None:
        """Reject the options that a source of this `kind` would ignore.

        If the command line names the source, a problem file's keys are only reported: they can
        describe the file's usual source.
        """
        *_, in_file, typed = (layer.values for layer in self._source_layers)
        for key in [key for key in self._source_keys if key not in ("model", *applicable)]:
            scope = _KEY_SCOPES.get(key, "a log" if key in LOG_KEYS else "a model")
            cause = f"applies to {scope}, and {self.source} is read as {kind}"
            if key in typed:
                option = _OPTION_NAMES.get(key, f"--{key.replace('_', '-')}")
                raise InputError(f"{option} {cause}. Remove it.")
            if key in in_file and "model" not in typed:
                raise InputError(f"{self._file}: {key} {cause}. Remove it.")
            if key in in_file:
                tell(f"{self._file}: {key} {cause}, so it is not used.")
            del self._source_keys[key]

    @contextmanager
    def blaming_the_file(self) -> Iterator[None]:
        """Name the problem file in an error about one of its keys, since no option is at fault."""
        try:
            yield
        except InputError as error:
            if any(is_about(str(error), key) for key in self._from_file):
                raise InputError(f"{self._file}: {error}") from None
            raise

    def model(self) -> Model:
        if names_a_simulator(self.source):
            raise InputError(
                f"{self.source} names a simulator, and this command needs a table. Use train, "
                "evaluate or stress; or gym:ID for a Gymnasium task that lists its transitions."
            )
        self.check_source_keys("a model", MODEL_KEYS)
        job = self.job
        with self.blaming_the_file(), activity(f"Reading {job.model}"):
            skip_blas_probe()
            return read_model(
                job.model,
                job.initial,
                terminal=job.terminal,
                distinct=job.distinct,
                readings=job.readings,
                target=job.target,
                sheet=job.sheet,
                layout=job.layout,
            )

    @property
    def names_a_log(self) -> bool:
        """Whether the source is a log, by the options given or by a look at it."""
        from surefoot.formats.log_read import holds_a_log

        return bool(self.job.source.keys() & LOG_KEYS) or holds_a_log(Path(self.source))

    def log(self) -> Log:
        from surefoot.formats.log_columns import ROLES
        from surefoot.formats.log_read import read_log

        self.check_source_keys("a log", (*LOG_KEYS, "readings", "sheet"))
        job = self.job
        for role in job.columns.keys() - ROLES.keys():
            raise unknown("role", role, ROLES, f"{self._file}: columns")
        roles: dict[str, Any] = dict(job.columns)
        with self.blaming_the_file(), in_typed_terms(), activity(f"Reading {self.source}"):
            return read_log(
                self.source,
                job.observation,
                signals=job.signal_columns,
                next_observation=job.next_observation,
                ends=job.ends,
                sheet=job.sheet,
                episode_limit=job.episode_limit,
                action_labels=job.action_labels,
                readings=job.readings,
                **roles,
            )

    @contextmanager
    def opened(self) -> Iterator[tuple[Model, Problem]]:
        """The model and the problem. The problem is checked first, since reading may take long."""
        with self.blaming_the_file():
            problem = self.problem()
            model = self.model()
            self._check_signals(model)
            # A model's signal names ignore letter case, so two keys can name one signal.
            ranges = ((model.signal_name(name), ends) for name, ends in problem.ranges.items())
            collect_entries("--range or [ranges]", ranges)
            yield model, problem

    def problem(self) -> Problem:
        """The problem alone, for sources that are not models."""
        problem = build_problem(self._problem_layers)
        for constraint in dict.fromkeys(self._other_constraints):
            if constraint not in problem.constraints:
                tell(f"Another run's constraint '{constraint}' is not checked. See --constraint.")
        return problem

    def _check_signals(self, model: Model) -> None:
        """Reject an unknown signal, naming the layer that supplied it."""
        has_objective = False
        for layer in reversed(self._problem_layers):
            values = layer.values
            objectives = [] if has_objective else [key for key in OBJECTIVE_KEYS if key in values]
            has_objective |= bool(objectives)
            constraints = map(Constraint.parse, map(str, as_list(values.get("constraints", ()))))
            for key, option, signal in (
                *((key, f"--{key}", values[key]) for key in objectives),
                *(("constraints", f"--constraint '{c}'", c.signal) for c in constraints),
                *(("ranges", "--range", signal) for signal in values.get("ranges", ())),
            ):
                try:
                    model.signal_name(signal)
                except InputError as error:
                    location = option if layer.origin == COMMAND_LINE else f"{layer.origin}: {key}"
                    remedy = _RUN_REMEDY if layer.origin == RUN else ""
                    raise InputError(f"{location}: {error}{remedy}") from None


def _get_problem_keys(stated: ProblemOptions) -> dict[str, Any]:
    """The problem's options on the command line, as a problem file would state them."""
    keys = {key: value for key, value in given(stated).items() if key != "file"}
    if stated.ranges:
        ranges = _signal_pairs("--range", stated.ranges, "[^:]+:[^:]+", _RANGE_FORM)
        keys["ranges"] = {
            signal: [as_number(end, f"--range of {signal!r}: each end") for end in ends.split(":")]
            for signal, ends in ranges.items()
        }
    return keys


def _signal_pairs(option: str, texts: list[str], pattern: str, form: str) -> dict[str, str]:
    pairs = []
    for text in texts:
        signal, _, value = (part.strip() for part in text.rpartition("="))
        if not signal or not re.fullmatch(pattern, value):
            raise InputError(f"{option} {text!r}: write {form}.")
        pairs.append((signal, value))
    return collect_entries(option, pairs)
