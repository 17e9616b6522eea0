"""The two sweeps over a model's rows. Inside them more is always better, and nature minimises.

Both rest on one backup, `min over p in the set of Σ p·(amount + γ·v(s'))`.
"""

import math
from typing import Any

import numpy as np
from numba import prange

from surefoot.arrays import Flags, Floats, Indices
from surefoot.compiled import Threaded, inlined, kernel, outlined
from surefoot.tabular.layout import Chain, Greedy, Outside, Payoff, Rule, Scratch, Table
from surefoot.uncertainty.law import Row, is_robust, minimise


@inlined
def _workspace(scratch: Scratch, part: np.int64) -> Row:
    f, i = scratch.floats[part], scratch.indices[part]
    return Row(f[0], f[1], f[2], f[3], f[4], f[5], f[6], i[0], i[1])


@inlined
def _spare(reach: int, size: int) -> int:
    return size if reach == 2 else reach


@inlined
def expect(start: Indices, successor: Indices, law: Floats, x: Floats, row: Any) -> float:
    """One row of a sparse matrix times `x`. Summing in pairs shortens the chain of additions."""
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    j, end, total = np.uint64(start[row]), np.uint64(start[np.uint64(row) + one]), 0.0
    while j + four <= end:
        left = law[j] * x[successor[j]] + law[j + one] * x[successor[j + one]]
        right = law[j + two] * x[successor[j + two]] + law[j + three] * x[successor[j + three]]
        total += left + right
        j += four
    if j + two <= end:
        total += law[j] * x[successor[j]] + law[j + one] * x[successor[j + one]]
        j += two
    if j < end:
        total += law[j] * x[successor[j]]
    return total


@inlined
def _list_outside(
    payoff: Payoff,
    outside: Outside,
    row: Row,
    listed: Flags,
    values: Floats,
    discount: float,
    i: int,
    size: int,
) -> int:
    """Append the row's worst unlisted successors, by merging the two orders. Gives the new size."""
    for j in range(size):
        listed[row.successor[j]] = True
    most = size + _spare(outside.reach, size)
    floor = payoff.floor[i] if len(payoff.floor) else 0.0
    a, b = 0, 0
    while size < most and a < len(outside.by_value):
        t = outside.by_value[a]
        if b < len(outside.by_entry) and (
            payoff.enter[outside.by_entry[b]] + discount * values[outside.by_entry[b]]
            < floor + discount * values[t]
        ):
            t = outside.by_entry[b]
            b += 1
        else:
            a += 1
        if not listed[t]:
            listed[t] = True
            row.successor[size] = t
            row.amount[size] = min(floor, payoff.enter[t]) if len(payoff.enter) else floor
            row.value[size] = row.amount[size] + discount * values[t]
            row.nominal[size] = 0.0
            size += 1
    for j in range(size):
        listed[row.successor[j]] = False
    return size


@inlined
def _back_up(
    tag: Any,
    table: Table,
    payoff: Payoff,
    outside: Outside,
    row: Row,
    listed: Flags,
    values: Floats,
    discount: float,
    i: int,
) -> int:
    """Leave row `i`'s outcomes and its worst law in the workspace. Gives how many there are."""
    first = np.uint64(table.row_start[i])
    known = np.int64(table.row_start[i + 1]) - np.int64(first)
    for j in range(np.uint64(known)):
        t = table.successor[first + j]
        row.successor[j] = t
        row.amount[j] = payoff.entry[first + j] if len(payoff.entry) else 0.0
        row.value[j] = row.amount[j] + discount * values[t]
        row.nominal[j] = table.probability[first + j]
    size: Any = known
    if outside.reach:
        size = _list_outside(payoff, outside, row, listed, values, discount, i, size)
    radius = table.radius[i] if len(table.radius) > 1 else table.radius[0]
    if len(table.low):
        for j in range(np.uint64(known)):
            row.low[j], row.high[j] = table.low[first + j], table.high[first + j]
        for k in range(known, size):
            row.low[k], row.high[k] = 0.0, radius
    row.order[0] = i  # a user's own set is told which row it has
    if radius > 0.0 or len(table.low):
        minimise(tag, row, size, radius)
    else:
        for k in range(size):
            row.law[k] = row.nominal[k]
    return int(size)


@outlined
def _improve_part(
    tag: Any,
    table: Table,
    payoff: Payoff,
    outside: Outside,
    scratch: Scratch,
    discount: float,
    values: Floats,
    out: Floats,
    greedy: Greedy,
    part: np.int64,
    begin: np.int64,
    end: np.int64,
) -> None:
    row, listed = _workspace(scratch, part), scratch.listed[part]
    if greedy.in_place:
        # A private copy keeps the result independent of how the threads interleave.
        for s in range(np.uint64(len(values))):
            scratch.values[part, s] = values[s]
        values = scratch.values[part]
    every_row, flat, sign = len(greedy.row_values) > 0, greedy.flat, greedy.sign
    least, most, largest = math.inf, -math.inf, 0.0
    for step in range(begin, 2 * end - begin if greedy.in_place else end):
        state = np.uint64(step if step < end else 2 * end - 1 - step)
        first = np.int64(table.state_start[state])
        last = np.int64(table.state_start[state + np.uint64(1)])
        held, lead = np.int64(greedy.choice[state]), greedy.lead[state] - greedy.drift
        if lead > 0.0 and last > first:
            first, last = held, held + 1
        best, second, chosen = (-math.inf if last > first else 0.0), -math.inf, first
        if lead > 0.0 and len(greedy.held_values):
            best, last = greedy.held_values[state], first
        for k in range(first, last):
            # No set is kinder than its nominal law, so once the last choice has been backed up,
            # a plain expectation rules out most other rows.
            swapped = held if k == first else first if k == held else k
            i: Any = np.uint64(swapped if is_robust(tag) else k)
            later = (
                values[0]
                if flat
                else expect(table.row_start, table.successor, table.probability, values, i)
            )
            value = payoff.mean[i] + discount * later
            if is_robust(tag) and (value > (-math.inf if every_row or sign < 0.0 else best)):
                size = _back_up(tag, table, payoff, outside, row, listed, values, discount, i)
                value = payoff.row[i]
                for j in range(size):
                    value += row.law[j] * row.value[j]
            if every_row:
                greedy.row_values[i] = value
            value *= sign
            beaten = best if value > best else value
            second = beaten if beaten > second else second
            chosen = np.int64(i) if value > best else chosen
            best = value if value > best else best
        greedy.lead[state] = lead if lead > 0.0 else best - second
        best *= sign
        change = best - values[state]
        least = change if change < least else least
        most = change if change > most else most
        largest = abs(best) if abs(best) > largest else largest
        greedy.choice[state], out[state] = chosen, best
        if greedy.in_place:
            values[state] = best
    scratch.residual[part, 0], scratch.residual[part, 1] = least, most
    scratch.residual[part, 2] = largest


@Threaded
def improve(
    parts: int,
    bounds: Indices,
    tag: Any,
    table: Table,
    payoff: Payoff,
    outside: Outside,
    scratch: Scratch,
    discount: float,
    values: Floats,
    out: Floats,
    greedy: Greedy,
) -> None:
    """`out = max over rows of the backup`."""
    for part in prange(parts):
        _improve_part(
            tag, table, payoff, outside, scratch, discount, values, out, greedy,
            np.int64(part), np.int64(bounds[part]), np.int64(bounds[part + 1]),
        )  # fmt: skip


@kernel
def lay_out(row_start: Indices, rule: Rule, reach: int, start: Indices) -> int:
    """Write where each state's outcomes begin in the rule's chain. Gives their total."""
    total = 0
    for state in range(len(start) - 1):
        start[state] = total
        for k in range(np.uint64(rule.start[state]), np.uint64(rule.start[state + 1])):
            size = np.int64(row_start[rule.row[k] + 1]) - np.int64(row_start[rule.row[k]])
            total += int(size) + _spare(reach, int(size))
    start[len(start) - 1] = total
    return total


@outlined
def _respond_part(
    tag: Any,
    table: Table,
    payoff: Payoff,
    outside: Outside,
    scratch: Scratch,
    discount: float,
    values: Floats,
    rule: Rule,
    chain: Chain,
    stale: Flags,
    part: np.int64,
    begin: np.int64,
    end: np.int64,
) -> None:
    row, listed, one = _workspace(scratch, part), scratch.listed[part], np.uint64(1)
    for state in range(np.uint64(begin), np.uint64(end)):
        if len(stale) and not stale[state]:
            continue
        slot, reward, stay = np.uint64(chain.start[state]), 0.0, 0.0
        for k in range(np.uint64(rule.start[state]), np.uint64(rule.start[state + one])):
            i, share = rule.row[k], rule.share[k]
            if is_robust(tag):
                size = _back_up(tag, table, payoff, outside, row, listed, values, discount, i)
                successor, law, first, last = row.successor, row.law, np.uint64(0), np.uint64(size)
                paid = payoff.row[i]
                for j in range(size):
                    paid += law[j] * row.amount[j]
            else:
                successor, law, paid = table.successor, table.probability, payoff.mean[i]
                first, last = np.uint64(table.row_start[i]), np.uint64(table.row_start[i + 1])
            reward += share * paid
            for at in range(first, last):
                chain.successor[slot], chain.probability[slot] = successor[at], share * law[at]
                stay += share * law[at] if successor[at] == state else 0.0
                slot += one
        for at in range(slot, np.uint64(chain.start[state + one])):
            chain.successor[at], chain.probability[at] = state, 0.0
        chain.reward[state], chain.gain[state] = reward, 1.0 / max(1.0 - discount * stay, 1e-14)


@Threaded
def respond(
    parts: int,
    bounds: Indices,
    tag: Any,
    table: Table,
    payoff: Payoff,
    outside: Outside,
    scratch: Scratch,
    discount: float,
    values: Floats,
    rule: Rule,
    chain: Chain,
    stale: Flags,
) -> None:
    """Fill a chain that `lay_out` has sized with nature's best response to `values`.

    Unless `stale` is empty, only the states that it marks are written.
    """
    for part in prange(parts):
        _respond_part(
            tag, table, payoff, outside, scratch, discount, values, rule, chain, stale,
            np.int64(part), np.int64(bounds[part]), np.int64(bounds[part + 1]),
        )  # fmt: skip
