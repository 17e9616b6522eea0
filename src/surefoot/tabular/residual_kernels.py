"""Bellman residuals in double-double arithmetic, which keeps about 32 significant digits.

A number is a pair `(high, low)` of floats that stands for their exact sum. Products and sums are
error-free transformations (Ogita, Rump and Oishi, Accurate Sum and Dot Product).
"""

from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from surefoot.arrays import EPSILON, Floats, Indices
from surefoot.compiled import inlined, kernel
from surefoot.tabular.layout import Rule

_Pair = tuple[float, float]


@intrinsic  # type: ignore[untyped-decorator]
def _multiply_add(typing_context: Any, a: Any, b: Any, c: Any) -> Any:
    """`a·b + c`, rounded once."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda context, builder, _, arguments: builder.fma(*arguments)


@inlined
def _add_product(total: _Pair, factor: float, value: _Pair) -> _Pair:
    """`total + factor·value`."""
    # A plain product could be fused into the sum below, whose error term would then be wrong.
    product = _multiply_add(factor, value[0], 0.0)
    product_error = _multiply_add(factor, value[0], -product)
    high = total[0] + product
    added = high - total[0]
    sum_error = (total[0] - (high - added)) + (product - added)
    return high, total[1] + (sum_error + product_error + factor * value[1])


@kernel
def add_correction(high: Floats, low: Floats, correction: Floats) -> None:
    """`(high, low) += correction`, leaving each `low` within the last place of its `high`."""
    for state in range(len(high)):
        total = _add_product((high[state], low[state]), 1.0, (correction[state], 0.0))
        high[state], low[state] = _add_product((total[0], 0.0), 1.0, (total[1], 0.0))


@kernel
def sum_products(factors: Floats, high: Floats, low: Floats) -> tuple[float, float]:
    """`factors · (high + low)`, and a bound on its error before it is rounded to one float."""
    total, low_magnitude = (0.0, 0.0), 0.0
    for index in range(len(factors)):
        if factors[index] != 0.0:
            total = _add_product(total, factors[index], (high[index], low[index]))
            low_magnitude += abs(total[1]) + EPSILON * abs(total[0])
            low_magnitude += 2 * EPSILON * abs(factors[index] * high[index])
    return total[0] + total[1], 2 * EPSILON * low_magnitude


@kernel
def compute_residuals(
    rule: Rule,
    row_start: Indices,
    successor: Indices,
    probability: Floats,
    row_reward: Floats,
    entry_reward: Floats,
    discount: float,
    high: Floats,
    low: Floats,
    residual: Floats,
    magnitude: Floats,
    error: Floats,
) -> None:
    """Write `Σ share·(row_reward + Σ p·(entry_reward + γ·v')) − v` for `v = high + low`.

    `magnitude` receives the same sum over absolute values, without `v`, and `error` a bound on the
    residual's error. An empty `entry_reward` counts as zeros.
    """
    for state in range(len(high)):
        total, absolute_sum, term_count = (-high[state], -low[state]), 0.0, 2
        for k in range(rule.start[state], rule.start[state + 1]):
            row = rule.row[k]
            reward, future = (row_reward[row], 0.0), (0.0, 0.0)
            row_magnitude = abs(row_reward[row])
            for j in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                after = successor[j]
                future = _add_product(future, probability[j], (high[after], low[after]))
                row_magnitude += discount * probability[j] * abs(high[after])
                if len(entry_reward):
                    reward = _add_product(reward, probability[j], (entry_reward[j], 0.0))
                    row_magnitude += probability[j] * abs(entry_reward[j])
                term_count += 1
            total = _add_product(total, rule.share[k], _add_product(reward, discount, future))
            absolute_sum += rule.share[k] * row_magnitude
            term_count += 2
        residual[state], magnitude[state] = total[0] + total[1], absolute_sum
        error[state] = (term_count * EPSILON) ** 2 * (absolute_sum + abs(high[state]))
