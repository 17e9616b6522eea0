"""Whether a signal depends on the state and action alone, or on the successor too.

The reading decides the amount when the adversary moves probability to an unlisted successor, and
`transition` is the pessimistic one. An undeclared signal is read per `action` only if the table
rules out an amount for entering a state. Write the amount as `f(s, a) + g(s')`. If it is constant
within each row, `g` is equal on successors that share a row; so `g` is constant, and absent,
when shared rows connect all successors.
"""

from collections.abc import Collection, Mapping

import numpy as np

from surefoot.arrays import Floats, Indices, Integers
from surefoot.compiled import kernel
from surefoot.errors import InputError, unknown
from surefoot.tabular.assemble import Draft
from surefoot.tabular.model import Reading, Rows, Signal, resolve_signal_name


def check_readings(
    readings: Mapping[str, str], signals: Collection[str], column_errors: Mapping[str, str]
) -> dict[str, str]:
    """Validate declared readings, and key them by the signals' own spelling."""
    checked = {}
    for name, reading in readings.items():
        signal = resolve_signal_name(name, signals, column_errors, "readings")
        if reading not in ("action", "transition"):
            raise unknown("reading", reading, ("action", "transition"), place=f"signal {name!r}")
        checked[signal] = reading
    return checked


def apply_readings(draft: Draft, declared: Mapping[str, str]) -> None:
    """Store one amount per row for each signal of `draft` that is read per action."""
    amounts = {name: signal.amount for name, signal in draft.signals.items()}
    undeclared = {name: amount for name, amount in amounts.items() if name not in declared}
    for name, reading in {**infer_readings(draft, undeclared), **declared}.items():
        if reading != "action":
            continue
        if (
            name in declared
            and (index := find_varying_outcome(draft.row_start, amounts[name])) >= 0
        ):
            raise InputError(
                f"{draft.locate_outcome(index)}: signal {name!r} cannot be read as one of the "
                "state and action, since it differs between the outcomes here."
            )
        draft.signals[name] = Signal("action", amounts[name].take(draft.row_start[:-1]))


def infer_readings(rows: Rows, amounts: Mapping[str, Floats]) -> dict[str, Reading]:
    """Return the reading of each signal, given its amount for each outcome."""
    constant = {n for n, x in amounts.items() if find_varying_outcome(rows.row_start, x) < 0}
    if constant:
        parents = np.full(len(rows.states), -1)
        if _count_successor_components(rows.row_start, rows.successor, parents) > 1:
            constant = set()
    return {name: "action" if name in constant else "transition" for name in amounts}


@kernel
def find_varying_outcome(row_start: Indices, amount: Floats) -> int:
    """Return the first outcome whose amount differs from that of its row's first, or −1."""
    for row in range(len(row_start) - 1):
        for j in range(row_start[row] + 1, row_start[row + 1]):
            if amount[j] != amount[row_start[row]]:
                return j
    return -1


@kernel
def _count_successor_components(row_start: Indices, successor: Indices, parents: Integers) -> int:
    """Union-find over the successors that share a row. `parents` starts at −1."""
    component_count = 0
    for row in range(len(row_start) - 1):
        row_root = -1
        for j in range(row_start[row], row_start[row + 1]):
            root = int(successor[j])
            if parents[root] < 0:
                parents[root] = root
                component_count += 1
            while parents[root] != root:
                parents[root] = parents[parents[root]]
                root = int(parents[root])
            if row_root >= 0 and root != row_root:
                root, child = min(root, row_root), max(root, row_root)
                parents[child] = root
                component_count -= 1
            row_root = root
    return component_count
