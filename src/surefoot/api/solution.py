"""What `solve`, `learn`, `train`, `evaluate` and `load` return."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from surefoot.core.results import Insight, Result
from surefoot.errors import InputError, unknown
from surefoot.storage import get_source_paths, input_scope, set_source_paths

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from surefoot.tabular.model import Model


@dataclass(frozen=True, kw_only=True, repr=False)
class Solution(Result):
    """A result, with the ways to save, show and explain it."""

    model: Model | None = field(default=None, compare=False)
    """The table that was solved. None in a loaded run, and for other sources."""

    @classmethod
    def of(cls, result: Result, model: Model | None) -> Self:
        return cls(**vars(result), model=model)

    @cached_property
    def insight(self) -> Insight:
        """The cost of robustness, value against radius, and where nature hurts most."""
        if self.evidence is not None:
            return Insight()
        from surefoot.tabular.insight import explain

        return explain(self._model(), self)

    def _model(self) -> Model:
        if self.evidence is not None:
            raise InputError(f"This needs a table, and the source was a {self.evidence.source}.")
        if self.model is None:
            raise InputError(
                "A loaded run has no model. Use evaluate(run.policy, model, run.problem)."
            )
        return self.model

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run folder: `run.json`, the policy and `report.html`."""
        from surefoot.formats.run import save_run
        from surefoot.formats.run_files import check_free

        # A loaded run may be saved over itself. Its policy's evaluation may not replace it.
        is_loaded = bool(get_source_paths(self))
        with input_scope([] if is_loaded else get_source_paths(self.policy, self.model)):
            check_free(folder, overwrite, self.policy.tabular, self.problem)
            save_run(folder, self, self.insight, self.report(), overwrite=overwrite)

    def report(self) -> str:
        """A self-contained HTML page."""
        from surefoot.report.html import render_report

        return render_report(self, self.insight)

    def figures(self) -> dict[str, Figure]:
        """The report's plots, by name."""
        from surefoot.report.figures import result_figures

        return result_figures(self, self.insight)

    def to_frame(self, table: str = "constraints") -> pl.DataFrame:
        """`constraints`, `components`, `policy`, `history`, `by_radius` or `harms`."""
        from surefoot.report.frames import result_frame

        return result_frame(self, table, lambda: self.insight)

    def worst_transitions(self, signal: str | int = 0, component: int = 0) -> pl.DataFrame:
        """The transitions that nature picks against one signal, in the rows that a component uses.

        `signal` is a name, or 0 for the objective and 1, 2, ... for the constraints. The columns
        are `state`, `action`, `next_state`, `probability` and `nominal`.
        """
        import polars as pl

        from surefoot.formats.output import label_series
        from surefoot.tabular.evaluation import settled_mixture
        from surefoot.tabular.judge import Judge
        from surefoot.tabular.setting import Setting
        from surefoot.tabular.worst_transitions import worst_laws, worst_term

        model, names = self._model(), [name for name, _ in self.problem.aims]
        aim = names.index(signal) if isinstance(signal, str) and signal in names else signal
        if aim not in range(len(names)):
            raise unknown("signal", signal, names)
        if component not in range(len(self.components)):
            raise unknown("component", component, range(len(self.components)))
        judge = Judge(Setting(model, self.problem))
        mixture = settled_mixture(judge, self.policy)
        term = worst_term(judge, mixture, int(aim))
        laws = worst_laws(judge, mixture.columns[component], term, 0.0)
        seen = judge.setting.terms[term][0].model
        states, actions = label_series(seen.states), label_series(seen.actions)
        return pl.DataFrame(
            {
                "state": states.gather(seen.row_state[laws.row]),
                "action": actions.gather(seen.row_action[laws.row]),
                "next_state": states.gather(laws.successor),
                "probability": laws.worst,
                "nominal": laws.nominal if model.has_nominal else None,
            }
        )

    def __repr__(self) -> str:
        from surefoot.report.terminal import result_text

        return result_text(self)

    def _repr_html_(self) -> str:
        from surefoot.report.html import render_summary

        return render_summary(self)


def load(folder: str | os.PathLike[str], *, network: Any = None) -> Solution:
    """Read a run folder that `save` or `--out` wrote.

    No code is saved, so a policy with your own PyTorch module needs that `network` again to act.
    """
    from surefoot.formats.run import load_run

    if os.path.exists(Path(folder, "stress.json")) and not os.path.exists(Path(folder, "run.json")):
        raise InputError(f"{folder} holds a stress test and no run. Use load_stress.")
    result, insight = load_run(folder, network)
    solution = Solution.of(result, None)
    vars(solution)["insight"] = insight or Insight()
    set_source_paths(solution, get_source_paths(result.policy))
    return solution
