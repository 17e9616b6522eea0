"""The small linear programs over all columns so far, on HiGHS.

Both have the form: maximise `t` over weights `α` that sum to 1, subject to `A·α ≥ t·c`. A mixture
is called feasible only after its slacks have been recomputed here, so no tolerance of the LP solver
can decide that a limit holds.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from surefoot.arrays import Floats
from surefoot.optimize.game import Column, Goal, Mixture

_MARGINS = (4e-15, 1e-12, 1e-9)
"""How far inside the limits to aim, in turn, until the recomputed slacks agree."""
_WIDEST = 1e4
"""How far below its row's scale an entry may lie before its column is scaled down."""
_SPECK = 1e-6
_solvers = threading.local()


@dataclass(frozen=True)
class Master[Plan]:
    """The best mixture of the known columns, or the least violating, with the LP's duals."""

    mixture: Mixture[Plan]
    feasible: bool
    weights: Floats
    """The duals, on all terms. While no mixture is feasible, the objective's are zero."""
    level: float
    """The objective, or the least slack in the goal's violation units."""
    doubtful: Sequence[Column[Plan]] = ()
    """Columns of a better mixture that misses the limits by too little for the LP to see."""


def solve_master[Plan](goal: Goal, columns: Sequence[Column[Plan]]) -> Master[Plan]:
    sure = np.array([column.sure for column in columns]).T
    earned, slack = sure[goal.objective], sure[goal.limited] - goal.floors[:, None]
    forgiven = np.array([column.rounding for column in columns]).T[goal.limited]

    best = int(earned.min(axis=0).argmax())
    if (slack[:, best] + forgiven[:, best] >= 0).all() and (len(earned) == 1 or len(columns) == 1):
        alone = Mixture.of(columns[best])
        first = np.eye(len(earned))[earned[:, best].argmin()]
        return Master(alone, True, goal.weights(first, 0.0), alone.value(goal))

    top, sizes = earned[:, best].min(), goal.sizes[goal.limited]
    doubtful, spread, missed = list[Column[Plan]](), goal.weights(1 / len(earned), 0.0), None
    # Rounding is forgiven only if the limits cannot be met without it.
    for room in (slack, slack + forgiven):
        for margin in _MARGINS if (room.max(axis=1) >= 0).all() else ():
            found = _maximin(earned - top, np.ones(len(earned)), room, sizes, margin)
            if found is None:
                break
            weights, spread = found[0], goal.weights(found[1], found[2])
            whole = _mixed(columns, weights)
            pruned = _mixed(columns, weights * (weights > min(1e-9, weights.max() / 2)))
            harmless = whole.value(goal) - pruned.value(goal) <= goal.gap_allowed(top) / 100
            for candidate in (pruned, whole) if harmless else (whole,):
                strict = candidate.mean(lambda c: c.values)[goal.limited] >= goal.floors
                if candidate.holds(goal) and (room is not slack or strict.all()):
                    return Master(candidate, True, spread, candidate.value(goal))
            doubtful, missed = [*doubtful, *whole.columns], whole

    # The limits leave too thin a region for that program to find a point in, if they leave any.
    room = slack + forgiven
    nearest, prices = _least_violating(goal, columns, room)
    others = [nearest, *map(Mixture.of, compress(columns, (room >= 0).all(axis=0)))]
    if missed is not None and len(core := _core(missed, len(columns))):
        others.append(solve_master(goal, core).mixture)
    if not (holding := [each for each in others if each.holds(goal)]):
        level = float((nearest.slack(goal) / goal.violation_units).min())
        return Master(nearest, False, goal.weights(0.0, prices), level, doubtful)
    # Between two limits that meet, a column's errors alone keep the program from using it.
    hoped = room + 2 * np.array([column.errors for column in columns]).T[goal.limited]
    if (found := _maximin(earned - top, np.ones(len(earned)), hoped, sizes, 0.0)) is not None:
        doubtful += _mixed(columns, found[0]).columns
        spread = goal.weights(found[1], found[2]) if missed is None else spread
    chosen = max(holding, key=lambda each: each.value(goal))
    return Master(chosen, True, spread, chosen.value(goal), doubtful)


def _mixed[Plan](columns: Sequence[Column[Plan]], weights: Floats) -> Mixture[Plan]:
    """The columns that have any weight, the heaviest first."""
    used = np.flatnonzero(weights)
    used = used[np.argsort(-weights[used], kind="stable")]
    return Mixture([columns[j] for j in used.tolist()], weights[used] / weights[used].sum())


def _least_violating[Plan](
    goal: Goal, columns: Sequence[Column[Plan]], room: Floats
) -> tuple[Mixture[Plan], Floats]:
    """The mixture whose worst relative violation is least, and its duals."""
    units = goal.violation_units
    found = _maximin(room, units, room[:0], units[:0], 0.0)
    lone = int((room / units[:, None]).min(axis=0).argmax())
    alone = Mixture.of(columns[lone])
    if found is None:
        return alone, np.eye(len(units))[(room[:, lone] / units).argmin()] / units
    mixed = _mixed(columns, found[0])
    return max(alone, mixed, key=lambda each: (each.slack(goal) / units).min()), found[1]


def _core[Plan](mixture: Mixture[Plan], known: int) -> Sequence[Column[Plan]]:
    """Fewer than `known` columns: those that matter. Within its tolerance the LP gives others a
    speck of weight, even below zero, and that breaks a limit which they miss by far."""
    return mixture.columns[: min(int(np.count_nonzero(mixture.weights > _SPECK)), known - 1)]


def _row_scales(rows: Floats, sizes: Floats) -> Floats:
    """Resolve each row near its best entry, however bad its worst one is."""
    usual = np.minimum(np.median(np.abs(rows), axis=1), sizes)
    scales = np.maximum(np.abs(rows.max(axis=1)), usual / _WIDEST)
    return np.where(scales > 0, scales, sizes)


def _maximin(
    aims: Floats, units: Floats, slack: Floats, sizes: Floats, margin: float
) -> tuple[Floats, Floats, Floats] | None:
    """Maximise the least of `aims·α / units` subject to `slack·α ≥ 0`.

    Gives `α` and the duals of both kinds of row, scaled so that `duals · units = 1`.
    """
    near = np.abs((aims / units[:, None]).min(axis=0))
    step = float(np.quantile(near[near > 0], 0.5, method="lower")) if near.any() else 1.0
    step = max(step, float((aims / units[:, None]).max()) / _WIDEST)
    scales = np.concatenate((units * step, _row_scales(slack, sizes)))
    rows, size = len(scales), aims.shape[1]
    matrix = np.zeros((size + 1, rows + 1))
    matrix[:size, :rows] = (np.vstack((aims, slack)) / scales[:, None]).T
    matrix[:size, rows] = 1.0
    shrink = np.maximum(-matrix[:size].min(axis=1) / _WIDEST, 1.0)
    matrix[:size] /= shrink[:, None]
    matrix[size, : len(aims)] = -1.0
    lower = np.concatenate((np.zeros(len(aims)), np.full(len(slack), margin), [1.0]))
    solved = _run_highs(matrix, lower)
    if solved is None:
        return None
    weights, duals = solved[0][:size].clip(0) / shrink, np.abs(solved[1][:rows]) / scales
    duals /= duals[: len(aims)] @ units
    return weights, duals[: len(aims)], duals[len(aims) :]


def _run_highs(matrix: Floats, lower: Floats) -> tuple[Floats, Floats] | None:
    """Maximise the last variable, which is free. The last row is an equality."""
    import highspy

    if not hasattr(_solvers, "highs"):
        _solvers.highs = highspy.Highs()
        for option, setting in {
            "output_flag": False,
            "presolve": "off",
            "primal_feasibility_tolerance": 1e-10,
            "dual_feasibility_tolerance": 1e-10,
            "small_matrix_value": 1e-12,
        }.items():
            _solvers.highs.setOptionValue(option, setting)
    highs: Any = _solvers.highs
    variables, rows = matrix.shape
    cost, least, upper = np.zeros(variables), np.zeros(variables), np.full(rows, np.inf)
    cost[-1], least[-1], upper[-1] = -1.0, -np.inf, 1.0
    starts = np.arange(variables + 1, dtype=np.int32) * rows
    indices = np.tile(np.arange(rows, dtype=np.int32), variables)
    kinds = highspy.HighsModelStatus
    for strategy in (1, 4):  # the primal simplex gets through where the dual one gives up
        highs.setOptionValue("simplex_strategy", strategy)
        highs.passModel(
            variables, rows, matrix.size, 1, 1, 0.0, cost, least, np.full(variables, np.inf),
            lower, upper, starts, indices, matrix.ravel(), np.zeros(variables, np.int32),
        )  # fmt: skip
        highs.run()
        if highs.getModelStatus() == kinds.kOptimal:
            solution = highs.getSolution()
            return np.array(solution.col_value), np.array(solution.row_dual)
        if highs.getModelStatus() == kinds.kInfeasible:
            break
    return None
