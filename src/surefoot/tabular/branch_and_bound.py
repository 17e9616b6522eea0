"""Branch and bound over deterministic rules: the exact best response, on small models.

A node fixes the action in some states. Its bound is the shared adversary's, with the other actions
of those states barred. Only states that the fixed ones can lead to are branched on.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from surefoot.arrays import Flags, Floats, Indices
from surefoot.optimize.clock import Clock
from surefoot.optimize.game import Goal, Query, Response
from surefoot.tabular.judge import Judge
from surefoot.tabular.layout import Rule
from surefoot.tabular.setting import Setting
from surefoot.tabular.shared_adversary import Relaxation, Solved

MOST_STATES = 300
_KEPT = 50

Test = tuple[Relaxation, Callable[[], float]]
"""A node is dropped if this relaxation's bound is below the number, which may rise meanwhile."""


class Tree:
    """One depth-first search, of at most `nodes` nodes."""

    def __init__(self, setting: Setting, tests: Sequence[Test], clock: Clock, nodes: float) -> None:
        self._model, self._tests, self._clock = setting.model, tests, clock
        self._world, self.nodes_left = setting.stages[0].world, nodes
        self.complete = True
        """Whether every rule that passes the tests was given."""
        rows, states = len(self._model.row_action), len(self._model.states)
        self._leads = np.zeros((rows, states), np.bool_)
        for stage in setting.stages:
            model = stage.world.model
            self._leads[model.per_outcome(np.arange(rows)), model.successor] = True
            self._leads |= bool(stage.world.reach)
        self._options = np.diff(self._model.state_start)

    def rules(self) -> Iterator[Rule]:
        fixed, reached = np.zeros(len(self._options), np.bool_), self._world.initial > 0
        barred = np.zeros(len(self._leads), np.bool_)
        starts = [relaxation.solve(self._clock, {})[1] for relaxation, _ in self._tests]
        return self._below(fixed, reached, barred, self._world.first_choice(), starts)

    def _below(
        self,
        fixed: Flags,
        reached: Flags,
        barred: Flags,
        choice: Indices,
        starts: list[Solved],
    ) -> Iterator[Rule]:
        if self.nodes_left <= 0 or self._clock.expired():
            self.complete = False
            return
        self.nodes_left -= 1
        while (forced := reached & ~fixed & (self._options == 1)).any():
            fixed, reached = fixed | forced, reached | self._leads[choice[forced]].any(axis=0)
        starts = list(starts)
        for at, (relaxation, needed) in enumerate(self._tests):
            solved = relaxation.narrow(self._clock, starts[at], barred, needed())
            if solved is None:
                return
            starts[at] = solved
        open_states = reached & ~fixed & (self._options > 1)
        if not open_states.any():
            yield self._world.rule(choice)
            return
        # Fixing a state on which the scenarios disagree is sure to lower the bound.
        choices = np.array([best for best, _ in starts[0].values()])
        preferred, disputed = choices[0], (choices != choices[0]).any(axis=0)
        state = int(np.argmax(open_states * (1 + 1000 * disputed + self._pull(fixed, choice))))
        rows = range(self._model.state_start[state], self._model.state_start[state + 1])
        for row in sorted(rows, key=lambda row: row != preferred[state]):
            child_fixed, child_barred, child_choice = fixed.copy(), barred.copy(), choice.copy()
            child_barred[rows.start : rows.stop] = True
            child_fixed[state], child_barred[row], child_choice[state] = True, False, row
            child_reached = reached | self._leads[row]
            yield from self._below(child_fixed, child_reached, child_barred, child_choice, starts)

    def _pull(self, fixed: Flags, choice: Indices) -> Floats:
        """Roughly how much each state matters: the mass that the start and fixed rows send it."""
        model, used = self._world.model, np.zeros(len(self._leads))
        used[choice[fixed]] = 1.0
        mass = np.bincount(model.successor, model.per_outcome(used) * model.probability, len(fixed))
        return np.asarray(mass + 2 * self._world.initial)


class BestResponse:
    """Looks for any deterministic rule that beats the mixture, or shows that there is none."""

    def __init__(self, judge: Judge, nodes: float) -> None:
        self._judge, self._nodes = judge, nodes
        self._settled: tuple[Goal, bool] | None = None

    def __call__(self, query: Query[Rule], clock: Clock) -> Response[Rule]:
        # Once the mixture is as good as any of deterministic rules, it stays so.
        improving = bool(query.weights[query.goal.objective].any())
        if self._settled and self._settled[0] is query.goal and self._settled[1] == improving:
            return Response([])
        setting, to_beat, met = self._judge.setting, query.to_beat, []
        relaxation = Relaxation(setting, query.weights, query.accuracy)
        tree = Tree(setting, [(relaxation, lambda: to_beat)], clock, self._nodes)
        for rule in tree.rules():
            met.append(self._judge.column(rule, query.accuracy))
            to_beat = max(to_beat, float(query.weights @ met[-1].sure))
        met.sort(key=lambda column: -float(query.weights @ column.sure))
        hoped = max((query.weights @ (c.values + c.errors) for c in met), default=-np.inf)
        if hoped <= query.to_beat or not tree.complete:
            self._settled = query.goal, improving
        # The runners-up are already valued, and may spare the next search.
        return Response(met[:_KEPT])
