"""Where does a policy break?"""

import dataclasses
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from surefoot.api.arguments import any_policy, check_problem, policy_argument
from surefoot.core.labels import as_list
from surefoot.core.options import whole_number
from surefoot.core.policy import Policy, Rule
from surefoot.core.problem import Problem
from surefoot.core.results import Result
from surefoot.errors import InputError, unknown
from surefoot.shifts.results import StressResult
from surefoot.shifts.sweep import Progress, Runner
from surefoot.shifts.text import as_shifts

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(frozen=True, kw_only=True, repr=False)
class StressTest(StressResult):
    """Each policy under each shift, with the ways to save and show it."""

    def only(self, policies: Iterable[str] | str) -> Self:
        """The same test for some of its policies, in the order given."""
        names = list(dict.fromkeys(as_list(policies)))
        for name in names or [None]:
            if name not in self.unshifted:
                raise unknown("policy", name, self.policies)
        curves = tuple(self.curve(name, shift) for shift in self.shifts for name in names)
        unshifted = {name: self.unshifted[name] for name in names}
        return dataclasses.replace(self, curves=curves, unshifted=unshifted)

    def to_frame(self, table: str = "levels") -> pl.DataFrame:
        """`levels` has a row for each signal at each level, and `ranges` one for each limit."""
        from surefoot.formats.stress_tables import stress_frame

        return stress_frame(self, table)

    def figures(self) -> dict[str, Figure]:
        """`bars` of where the limits hold, and `curves` of each signal against each shift."""
        from surefoot.report.stress_figures import stress_figures

        return stress_figures(self)

    def report(self) -> str:
        """A self-contained HTML page."""
        from surefoot.report.stress import render_stress

        return render_stress(self)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `stress.json`, `levels.csv`, `ranges.csv` and `stress.html`."""
        from surefoot.formats.stress_run import check_stress_folder, save_stress

        check_stress_folder(folder, overwrite)
        save_stress(folder, self, self.report(), overwrite)

    def __repr__(self) -> str:
        from surefoot.report.stress import stress_text

        return stress_text(self)

    def _repr_html_(self) -> str:
        from surefoot.report.stress import render_stress

        return render_stress(self, whole_page=False)


def load_stress(folder: str | os.PathLike[str]) -> StressTest:
    """Read a stress test that `save` or `--out` wrote."""
    from surefoot.formats.stress_run import read_stress

    return StressTest(**vars(read_stress(folder)))


def stress(
    policy: Any,
    source: Any,
    problem: Problem,
    shifts: Any,
    *,
    episodes: int | None = None,
    horizon: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> StressTest:
    """Find how each signal moves, and where each limit holds, as a simulator or table is shifted.

    `policy` is anything that `evaluate` takes, or a mapping from names to such policies. A list of
    policies stands for their mean. `shifts` is a `Shift`, `{"gravity": [8, 9.8, 12]}`,
    `"gravity=8:12:5"`, or a list of these. Each is applied alone, in place of the problem's set.

    By default a level gets 128 episodes, and more where a limit is unclear; `episodes` fixes the
    number. `horizon` cuts discounted episodes after so many steps, and the bounds cover the rest.

    `workers` is the number of processes: by default all processors, once the job is long enough to
    repay their start. `cluster` runs it on Ray: `"local"`, `"auto"` or an address. Neither affects
    the numbers. `checkpoint` is a folder that keeps finished cells, so that a second call resumes.
    `progress` is told how many cells are done, and of how many so far.
    """
    check_problem(problem)
    runner, listed = Runner(workers, cluster, checkpoint, progress), as_shifts(shifts)
    episodes = None if episodes is None else whole_number(episodes, "episodes", 1)
    horizon = None if horizon is None else whole_number(horizon, "horizon", 1)
    seed = whole_number(seed, "seed", 0)
    # By its module, since importing Model would cost a simulator's user the start of Numba.
    if any(kind.__module__ == "surefoot.tabular.model" for kind in type(source).__mro__):
        from surefoot.shifts.on_tables import stress_table

        if episodes is not None or horizon is not None:
            raise InputError("episodes and horizon belong to simulators; a table needs neither.")
        policies = _policies(policy, lambda given: policy_argument(given, source))
        return StressTest(**vars(stress_table(policies, source, problem, listed, runner)))
    if type(source).__module__.startswith("surefoot.offline"):
        raise InputError("A log cannot be shifted. Give a simulator, or a table made from the log.")
    from surefoot.shifts.on_simulators import stress_simulator

    policies = _policies(policy, any_policy)
    found = stress_simulator(policies, source, problem, listed, runner, episodes, horizon, seed)
    return StressTest(**vars(found))


def _is_policy(given: Any) -> bool:
    """Whether this can only be a policy, and not an action or a law over actions."""
    if isinstance(given, Mapping):
        return any(not isinstance(x, int | float | np.number) for x in given.values())
    if isinstance(given, list | tuple):
        return bool(given) and all(map(_is_policy, given))
    if isinstance(given, str):
        return os.path.isfile(given) or os.path.isfile(os.path.join(given, "run.json"))
    kinds = (Policy, Result, Rule, os.PathLike)
    return isinstance(given, kinds) or callable(given) or hasattr(given, "predict")


def _names_policies(given: Any) -> bool:
    """`{state: action}` and `{state: {action: probability}}` are one policy, not several."""
    if not isinstance(given, Mapping) or not given:
        return False

    def is_no_choice(name: Any, each: Any) -> bool:
        if isinstance(each, Mapping) and not _is_policy(each):
            return (
                isinstance(name, str)
                and all(type(x) is int for x in each.values())
                and sum(each.values()) != 1
            )
        return not isinstance(each, str) and (_is_policy(each) or not isinstance(each, Hashable))

    # An action may share its name with a file, so text counts only if all of it names files.
    return any(map(is_no_choice, given, given.values(), strict=True)) or all(
        map(_is_policy, given.values())
    )


def _policies(given: Any, read: Callable[[Any], Policy]) -> dict[str, Policy]:
    if not _names_policies(given):
        return {"policy": _mean(given, read)}
    policies = {}
    for name, each in given.items():
        if str(name) in policies:
            raise InputError(f"policy: two are called {str(name)!r}.")
        try:
            policies[str(name)] = _mean(each, read)
        except InputError as error:
            raise InputError(f"policy {name!r}: {str(error).removeprefix('policy: ')}") from error
    return policies


def _mean(given: Any, read: Callable[[Any], Policy]) -> Policy:
    listed = given if isinstance(given, list | tuple) else ()
    if not (listed and _is_policy(listed)) and not any(
        _is_policy(x) for x in listed if not isinstance(x, str)
    ):
        return read(given)
    members = [read(each) for each in given]
    weights = np.concatenate([member.weights for member in members]) / len(members)
    return Policy([rule for member in members for rule in member.components], weights)
