"""Table policies as `component,weight,state,action,probability`."""

import os
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from surefoot.arrays import Floats, Indices
from surefoot.core.labels import Labels
from surefoot.core.policy import Policy, TableRule
from surefoot.core.probability import as_law, rounding_allowed
from surefoot.errors import InputError, unknown
from surefoot.formats.fitted_policy import read_fitted
from surefoot.formats.header import Columns, folded
from surefoot.formats.label_columns import read_labels
from surefoot.formats.numbers import read_law
from surefoot.formats.output import label_series, save_frame
from surefoot.formats.sources import first_rows, open_table
from surefoot.formats.table import Table
from surefoot.storage import get_source_paths, input_scope, set_source_paths
from surefoot.tabular.assemble import offsets

MOST_COMPONENTS = 100_000

_FITTED = ".safetensors"
_COLUMNS = Columns(
    required=("state", "action"),
    optional=("component", "weight", "probability"),
    text=("component", "state", "action"),
    aliases={"idstate": "state", "idaction": "action"},
)
# Below this a law is left as it is, so that a saved policy loads bit for bit.
_ROUNDING = 1e-12


def policy_frame(policy: Policy) -> pl.DataFrame:
    """One row for each action that a component may take in a state. Components count from 0."""
    shared = {id(x): x for rule in policy.tables for x in (rule.states, rule.actions)}
    series = {key: label_series(labels) for key, labels in shared.items()}
    parts = []
    for component, (rule, weight) in enumerate(zip(policy.tables, policy.weights, strict=True)):
        columns = {
            "component": np.full(len(rule.action), component),
            "weight": np.full(len(rule.action), weight),
            "state": series[id(rule.states)].gather(_entry_states(rule)),
            "action": series[id(rule.actions)].gather(rule.action),
            "probability": rule.probability,
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts, how="vertical_relaxed")


def write_policy(policy: Policy, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Save a policy as CSV or Parquet, at full precision."""
    with input_scope(get_source_paths(policy)):
        save_frame(policy_frame(policy), Path(path), overwrite)


def holds_a_policy(path: Path) -> bool:
    """Whether a file is a policy and no model, by a look at its name or its header."""
    header = next((row for row in first_rows(path) if not _COLUMNS.missing(row)), None)
    return path.suffix == _FITTED or (header is not None and all(map(_COLUMNS.role, header)))


def read_policy(path: Any, *, network: Any = None) -> Policy:
    """Read a saved policy, or a `state,action` or `state,action,probability` table.

    A `.safetensors` policy with your own PyTorch module needs that `network` again to act.
    """
    if not isinstance(path, str | os.PathLike):
        return _read_table_policy(path)
    if Path(path).suffix == _FITTED:
        return read_fitted(Path(path), network)
    policy = _read_table_policy(path)
    set_source_paths(policy, [path])
    return policy


def _read_table_policy(source: Any) -> Policy:
    table = open_table(source, _COLUMNS)
    _check_extra_columns(table)
    states, (state,) = read_labels(table, "state", "state")
    actions, (action,) = read_labels(table, "action", "action")
    laws = read_law(table, [name for name in ("weight", "probability") if name in table.columns])
    groups, weights = _components(table, laws.get("weight"), len(state))
    probability = laws.get("probability", np.ones(len(state)))
    rules = []
    for rows in groups:
        rows = rows[state[rows].argsort(kind="stable")]
        law = _state_laws(table, states, rows, state[rows], probability[rows])
        _refuse_repeats(table, rows, state[rows].astype(np.int64) * len(actions) + action[rows])
        rows, law = rows[law > 0], law[law > 0]
        rules.append(_rule(states, actions, state[rows], action[rows], law))
    return Policy(rules, weights)


def _check_extra_columns(table: Table) -> None:
    """Reject a column that may be a misspelt one of a policy, or that marks a model's table.

    Any other is ignored: a misnamed `probability` or `weight` leaves a state with several rows.
    """
    absent = [name for name in _COLUMNS.optional if name not in table.columns]
    for name in table.columns:
        word = folded(name)
        is_misspelt = word in ("p", "prob") or get_close_matches(word, absent, cutoff=0.8)
        if _COLUMNS.role(name) is None and (is_misspelt or word in ("nextstate", "idstateto")):
            raise unknown("column", name, _COLUMNS.required + _COLUMNS.optional, table.source)


def relabelled(rule: TableRule, states: Labels, actions: Labels) -> TableRule:
    """The same rule over labels that include those it uses, matched by their text."""

    def moved(old: Labels, new: Labels, used: Indices) -> Any:
        before, after = (label_series(labels).cast(pl.String) for labels in (old, new))
        positions = before.cast(pl.Enum(after), strict=False).to_physical().gather(used)
        if positions.null_count():
            raise unknown(new.kind, old[int(used[positions.is_null().arg_true()[0]])], new)
        return positions.to_numpy().astype(np.uint32)

    state = moved(rule.states, states, _entry_states(rule))
    action = moved(rule.actions, actions, rule.action)
    order = state.argsort(kind="stable")
    return _rule(states, actions, state, action[order], rule.probability[order])


def _entry_states(rule: TableRule) -> Indices:
    return np.repeat(np.arange(len(rule.states), dtype=np.uint32), np.diff(rule.start))


def _rule(states: Labels, actions: Labels, state: Any, action: Indices, law: Floats) -> TableRule:
    start = offsets(np.bincount(state, minlength=len(states)))
    return TableRule(states, actions, start, action, law)


def _components(table: Table, weight: Floats | None, size: int) -> tuple[list[Any], Floats]:
    """Each component's rows, and its weight."""
    component = np.zeros(size, np.uint32)
    if "component" in table.columns:
        _, (component,) = read_labels(table, "component", "component")
    sizes = np.bincount(component)
    if len(sizes) > MOST_COMPONENTS:
        raise InputError(
            f"{table.source} has {len(sizes):,} components; the most is {MOST_COMPONENTS:,}."
        )
    groups = np.split(component.argsort(kind="stable"), sizes.cumsum()[:-1])
    if weight is None:
        if len(groups) > 1:
            raise InputError(f"{table.source}: several components need a column 'weight'.")
        return groups, np.ones(1)
    weights = weight[[rows[0] for rows in groups]]
    if (differs := weight != weights[component]).any():
        row = int(differs.argmax())
        cause = f"{weight[row]} here, but {weights[component[row]]} earlier in the same component."
        raise table.error(row, "weight", cause)
    return groups, as_law(weights, f"{table.source}, the components' weights")


def _state_laws(table: Table, states: Labels, rows: Any, state: Any, law: Floats) -> Any:
    """One component's probabilities, which are in order of state, checked and normalised."""
    firsts = np.flatnonzero(np.concatenate(([True], state[1:] != state[:-1])))
    sizes, totals = np.diff(firsts, append=len(state)), np.add.reduceat(law, firsts)
    if (wrong := abs(totals - 1) > rounding_allowed(sizes)).any():
        at = int(wrong.argmax())
        cause = f"the probabilities sum to {totals[at]:.9g}, not 1"
        if "probability" not in table.columns:
            cause = f"it has {sizes[at]} rows; keep one, or add a column 'probability'"
        place = table.place(int(rows[firsts[at]]))
        raise InputError(f"{place} (state {states[int(state[firsts[at]])]!r}): {cause}.")
    return law / np.repeat(np.where(abs(totals - 1) > _ROUNDING, totals, 1.0), sizes)


def _refuse_repeats(table: Table, rows: Any, keys: Any) -> None:
    order = keys.argsort(kind="stable")
    if (again := np.diff(keys[order]) == 0).any():
        row = int(rows[order[again.argmax() + 1]])
        raise table.error(row, "action", "this state and action have an earlier row too.")
