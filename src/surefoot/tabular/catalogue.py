"""Every deterministic rule of a tiny model with fixed transitions, valued in one batch.

Under scenarios the bound of branch and bound is loose, so its tree is large, and it would be
searched again at each new set of prices. The catalogue is made once.
"""

import numpy as np

from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Query, Response
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.setting import Setting

_MOST_NUMBERS = 5e6
_KEPT = 10


def fits(setting: Setting) -> bool:
    model = setting.model
    rules = np.log(np.diff(model.state_start)[model.live]).sum()
    fixed = not any(stage.world.robust for stage in setting.stages) and setting.problem.discount < 1
    return fixed and bool(rules + 2 * np.log(len(model.states)) <= np.log(_MOST_NUMBERS))


class Catalogue:
    """The exact best response. It only ranks the rules; the judge values those that it offers."""

    def __init__(self, judge: Judge) -> None:
        self._judge, self._values = judge, np.empty((0, 0))

    def _fill(self) -> None:
        setting, model = self._judge.setting, self._judge.setting.model
        options, size = np.diff(model.state_start)[model.live], len(model.states)
        picks = np.unravel_index(
            np.arange(int(options.prod())), options[options > 1].tolist() or [1]
        )
        self._rows = np.tile(model.state_start[:-1][model.live], (len(picks[0]), 1))
        self._rows[:, options > 1] += np.array(picks, np.uint32).T
        values = np.empty((len(self._rows), len(setting.aims), len(setting.stages)))
        for index, stage in enumerate(setting.stages):
            own, laws = stage.world.model, np.zeros((len(model.row_action), size))
            np.add.at(laws, (own.per_outcome(np.arange(len(laws))), own.successor), own.probability)
            chains = setting.problem.discount * laws[:, model.live][self._rows]
            start = stage.world.initial[None, model.live, None]
            visits = np.linalg.solve(np.eye(len(options)) - chains.transpose(0, 2, 1), start)[
                ..., 0
            ]
            for aim, payoff in enumerate(stage.payoffs):
                values[:, aim, index] = np.einsum("ps,ps->p", visits, payoff.mean[self._rows])
        self._values = values.reshape(len(values), -1)

    def __call__(self, query: Query[Rule], clock: Clock) -> Response[Rule]:
        if not self._values.size:
            self._fill()
        world = self._judge.setting.stages[0].world
        best = np.argsort(-np.einsum("pt,t->p", self._values, query.weights))[:_KEPT]
        rules = [world.rule(world.first_choice())._replace(row=self._rows[p].copy()) for p in best]
        return Response([self._judge.column(rule, query.accuracy) for rule in rules])
