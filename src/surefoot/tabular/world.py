"""A model, a set and a discount, ready to be swept."""

import math
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from surefoot.arrays import EPSILON, Flags, Floats, Indices
from surefoot.compiled import parts_for
from surefoot.errors import InputError
from surefoot.tabular import sweeps
from surefoot.tabular.assemble import offsets
from surefoot.tabular.chain import ChainSolver, Residual, split
from surefoot.tabular.layout import Chain, Greedy, Outside, Payoff, Rule, Scratch, Table
from surefoot.tabular.model import Model
from surefoot.tabular.payoffs import NOTHING
from surefoot.uncertainty.base import Reach
from surefoot.uncertainty.law import NominalTag, is_robust

_NO_STATES: Indices = np.empty(0, np.uint32)
_EVERY_STATE: Flags = np.empty(0, np.bool_)


class Callback(Protocol):
    """A worst-case law that runs in Python, on the one thread's workspace."""

    def bind(self, scratch: Scratch) -> Any:
        """The tag that makes the sweeps call it."""

    def raise_any_error(self) -> None: ...


class Nature(NamedTuple):
    """A set, fitted to a model's rows. The default is no uncertainty."""

    tag: Any = NominalTag()
    reach: Reach = Reach.LISTED
    radius: Floats = np.zeros(1)
    """With bounds, it is the most mass that can go to unlisted successors."""
    low: Floats = NOTHING
    high: Floats = NOTHING
    callback: Callback | None = None
    roughness: float = 1.0
    revives: bool = False
    """Whether a listed outcome of probability zero can get any."""


class World:
    """Where the sweeps run. It owns their workspace, so one thread at a time may use it."""

    def __init__(self, model: Model, discount: float, nature: Nature) -> None:
        assert model.initial is not None
        self.model, self.initial, self.discount = model, model.initial, discount
        self.nature, self.reach, self.robust = nature, int(nature.reach), is_robust(nature.tag)
        layout = model.state_start, model.row_start, model.successor, model.probability
        self.table = Table(*layout, nature.low, nature.high, nature.radius)
        self.horizon = 1 / (1 - discount) if discount < 1 else math.inf
        """No rule and no law in the set makes the expected discounted number of steps larger."""
        self.horizon_is_bound = True
        """If not, the horizon is only a scale, and each certificate finds its own."""
        self.size = len(model.states)
        entries = model.row_start.take(model.state_start)
        self._parts = parts_for(len(model.successor)) if nature.callback is None else 1
        self._bounds = split(entries, self._parts)
        per_state = len(model.row_action) / self.size
        self._typical = (entries / per_state).astype(np.uint32)
        self.solver = ChainSolver(self.size, discount, self._typical, backwards=False)
        # The padding keeps different threads' rows out of each other's cache lines.
        width = 2 * model.width + 17
        self.scratch = Scratch(
            floats=np.zeros((self._parts, 7, width)),
            indices=np.zeros((self._parts, 2, width), np.uint32),
            listed=np.zeros((self._parts, self.size), np.bool_),
            values=np.empty((self._parts, self.size)),
            residual=np.zeros((self._parts, 16)),
        )
        # A robust backup adds its terms one at a time, and a nominal one four at a time.
        self._row_rounding = model.width * EPSILON / (2 if self.robust else 8)
        self.rounding = (6 + math.sqrt(model.width)) * EPSILON * nature.roughness
        self.rounding += self._row_rounding
        """The error of one row's backup, relative to the absolute values that it sums."""

    def bound_rounding(self, rule: Rule) -> float:
        """As `rounding`, for the backup of a state in which `rule` may mix several rows."""
        if len(rule.row) == len(self._plain[1]):
            return self.rounding
        added_row_count = int((rule.start[1:] - rule.start[:-1]).max()) - 1
        return self.rounding + added_row_count * (self._row_rounding + EPSILON / 2)

    @cached_property
    def reversed_solver(self) -> ChainSolver:
        return ChainSolver(self.size, self.discount, self._typical, backwards=True)

    @cached_property
    def ends(self) -> bool:
        """Whether the process can end."""
        return self.discount == 1 or not self.model.live.all()

    @cached_property
    def _plain(self) -> tuple[Indices, Floats]:
        start = offsets(self.model.live)
        return start, np.ones(int(start[-1]))

    def first_choice(self) -> Indices:
        """Each state's first row. A terminal state's entry is never read."""
        return self.model.state_start[:-1].copy()

    def rule(self, choice: Indices) -> Rule:
        """The deterministic rule that takes the row `choice[s]` in state `s`."""
        start, ones = self._plain
        return Rule(start, choice[self.model.live] if self.ends else choice.copy(), ones)

    def choice(self, rule: Rule) -> Indices:
        """The inverse of `rule`; from a randomised rule it takes each state's likeliest row."""
        choice, rows = self.first_choice(), rule.row
        if len(rows) > len(self._plain[1]):
            order = np.lexsort((-rule.share, self.model.row_state[rows]))
            rows = rows[order[rule.start[:-1][self.model.live]]]
        choice[self.model.live] = rows
        return choice

    def _outside(self, payoff: Payoff, values: Floats) -> Outside:
        if not self.reach:
            return Outside(_NO_STATES, _NO_STATES, 0)
        needed = 2 * self.model.width if self.reach == Reach.AS_MANY_AGAIN else self.model.width + 1
        by_entry = _NO_STATES
        if len(payoff.enter):
            by_entry = _lowest(payoff.enter + self.discount * values, needed)
        return Outside(_lowest(values, needed), by_entry, self.reach)

    def _sweep(self, kernel: Any, payoff: Payoff, values: Floats, *rest: object) -> None:
        outside, callback = self._outside(payoff, values), self.nature.callback
        tag = self.nature.tag if callback is None else callback.bind(self.scratch)
        kernel(
            self._parts, self._bounds, tag, self.table, payoff, outside, self.scratch,
            self.discount, values, *rest,
        )  # fmt: skip
        if callback is not None:
            callback.raise_any_error()

    def improve(self, payoff: Payoff, values: Floats, greedy: Greedy) -> tuple[Floats, Residual]:
        """One greedy sweep, which updates the arrays of `greedy`."""
        out = np.empty_like(values)
        self._sweep(sweeps.improve, payoff, values, out, greedy)
        return out, Residual.of(self.scratch.residual, self._parts)

    def row_values(self, payoff: Payoff, values: Floats) -> Floats:
        """Every row's worst-case backup: `Q(s, a)`."""
        rows = np.empty(len(payoff.mean))
        greedy = Greedy(self.first_choice(), np.zeros(self.size), 0.0, rows, NOTHING)
        self.improve(payoff, values, greedy)
        return rows

    def respond(
        self,
        payoff: Payoff,
        values: Floats,
        rule: Rule,
        old: Chain | None = None,
        stale: Flags = _EVERY_STATE,
    ) -> Chain:
        """The rule's chain under nature's best response to `values`.

        An `old` chain is overwritten if it has the right shape. `stale` may then mark the states
        whose rows differ from the ones that it was made from.
        """
        start = np.empty(self.size + 1, np.uint32)
        total = sweeps.lay_out(self.model.row_start, rule, self.reach, start)
        if total >= 2**32:
            raise InputError("The policy reaches over 4 billion transitions, which is the limit.")
        if old is None or not np.array_equal(old.start, start):
            gain, reward, stale = np.empty(self.size), np.empty(self.size), _EVERY_STATE
            old = Chain(start, np.empty(total, np.uint32), np.empty(total), gain, reward)
        self._sweep(
            sweeps.respond, payoff, values, rule, old, _EVERY_STATE if self.robust else stale
        )
        return old


def _lowest(keys: Floats, count: int) -> Indices:
    """The positions of the lowest keys, ascending."""
    if len(keys) <= max(4 * count, 200):
        return keys.argsort()[:count].astype(np.uint32)
    few = keys.argpartition(count)[:count]
    return few[keys[few].argsort()].astype(np.uint32)
