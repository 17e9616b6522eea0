"""Detection of columns that may define a model's transitions although they are read as signals."""

import math
import re
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
import polars as pl

from surefoot.arrays import Flags, Floats
from surefoot.errors import InputError, listing
from surefoot.formats.header import folded
from surefoot.formats.model_columns import LAWS, MODEL_COLUMNS, looks_like_an_end
from surefoot.formats.numbers import read_flags
from surefoot.formats.table import Table
from surefoot.tabular.from_transitions import Transitions

_BOUND_WORDS = {"lo", "hi", "low", "high", "lower", "upper", "min", "max", "lb", "ub", "ci"}
_TERMINATION_WORDS = {"done", "terminal", "terminated", "end", "ended", "last", "final", "finished"}
_TERMINATION_WORDS |= {"absorbing", "over"}
_BOUND_NAME = re.compile(r"(p|prob|probability)?(low|high|lower|upper|min|max)")
_PROBABILITY_NAME = re.compile(r"(trans|transition)?(p|pr|prob[as]?|chance|likelihood)")
_COUNT_NAME = re.compile(r"n|c[ount]{2,4}s?|freq|frequency")
_WEIGHT_NAME = re.compile(r"(sample|row|obs|case)?(weights?|wt|w)")
_SIZE_NAME = re.compile(
    r"(n|num|number|numberof|total|sample|row|obs)?"
    r"(size|len|visits|times|occurrences|obs|observations|samples|rows|count|0)"
)
_SAMPLE_ROW_COUNT = 50_000
_MIN_KEY_VALUE_COUNT = 20
"""A column with at most this many distinct values may be a key by which rows were aggregated."""
_MIN_DECIMALS, _MAX_DECIMALS = 2, 6
"""The decimals to which a probability that was derived from counts may be rounded."""


def find_ambiguous_columns(
    table: Table, transitions: Transitions, names: list[str], is_declared_log: bool
) -> dict[str, str]:
    """Return an error message for each of `names` that may define the transitions.

    The message applies only to a problem that does not use the column as a signal. It is raised at
    once where the other meaning is the probable one, even for a problem that uses the column.
    """
    flag_candidates = [] if "terminated" in table.columns else names
    flag_columns = [name for name in flag_candidates if _may_flag_termination(table, name)]
    table, transitions = _sample_states(table, transitions)
    errors, columns = {}, {name: _get_known_values(table, transitions, name) for name in names}
    bounds = _find_bound_columns(transitions, columns)
    for name in sorted(names, key=lambda name: not _SIZE_NAME.fullmatch(folded(name))):
        values, error = columns[name], None
        if name in flag_columns:
            error = (
                f"{table.source}: does column {name!r} flag the end of an episode? Name it "
                "'terminated' if nothing can follow, or 'truncated' if time ran out. "
                "If it is a signal, give it another name."
            )
            if looks_like_an_end(name):
                raise InputError(error)
        elif values is None or is_declared_log:
            continue
        elif not table.columns.keys() & {"probability", "count"}:
            error = _check_log_column(table, transitions, name, values)
        elif name in bounds:
            error = (
                f"{table.source}: the unused column {name!r} could bound the probabilities. If it "
                "does, name it 'probability_low' or 'probability_high'. Otherwise remove it."
            )
        elif "probability" not in table.columns:
            error = _check_column_beside_counts(table, transitions, name, values)
        if error is not None:
            errors[name] = error
    return errors


def _sample_states(table: Table, transitions: Transitions) -> tuple[Table, Transitions]:
    """Return the rows of the first states, which show a column's role as well as all rows do."""
    state_count = math.ceil(len(transitions.states) * _SAMPLE_ROW_COUNT / len(transitions.state))
    if state_count >= len(transitions.states):
        return table, transitions
    rows = np.flatnonzero(transitions.state < state_count)
    columns = {name: column.gather(rows) for name, column in table.columns.items()}
    return replace(table, columns=columns), transitions.select_rows(rows)


def _get_known_values(table: Table, transitions: Transitions, name: str) -> Floats | None:
    """Return a column's numbers with NaN for each invalid cell, or None if it holds text.

    One invalid cell must not hide that a column holds counts or bounds.
    """
    if name in transitions.signals:
        return transitions.signals[name]
    cells = table.columns[name].cast(pl.String).str.strip_chars().str.replace(",", ".")
    values = cells.cast(pl.Float64, strict=False).to_numpy()
    is_named = _SIZE_NAME.fullmatch(folded(name)) or _WEIGHT_NAME.fullmatch(folded(name))
    is_valid = np.isfinite(values)
    return np.where(is_valid, values, np.nan) if is_named or is_valid.mean() >= 0.5 else None


def _split_words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)}


def _may_flag_termination(table: Table, name: str) -> bool:
    if not (looks_like_an_end(name) or _split_words(name) & _TERMINATION_WORDS):
        return False
    try:
        return bool(read_flags(table, name).any())
    except InputError:  # text, or flags with an invalid cell
        cells = table.columns[name].cast(pl.String).str.to_lowercase()
        return 2 * cells.is_in(["true", "false", "0", "1"]).sum() >= len(cells)


def _is_probability_name(name: str) -> bool:
    word = folded(name)
    is_misspelt = get_close_matches(word, ["probability"], cutoff=0.85)
    return bool(_PROBABILITY_NAME.fullmatch(word) or is_misspelt)


def _check_log_column(
    table: Table, transitions: Transitions, name: str, values: Floats
) -> str | None:
    """Check a column of a table that has neither `probability` nor `count`."""
    word = folded(name)
    is_named = _BOUND_NAME.fullmatch(word) or _COUNT_NAME.fullmatch(word)
    is_misspelt = get_close_matches(word, ["probabilitylow", "probabilityhigh"], cutoff=0.85)
    if is_named or is_misspelt or _is_probability_name(name) or _sums_to_one(transitions, values):
        raise InputError(
            f"{table.source}: there is no column 'probability' or 'count', but {name!r} looks "
            f"like one. Name it one of {listing(LAWS)}. If it is a signal, rename it, or "
            "declare the table a log of single steps with --layout log (layout='log')."
        )
    if "count" in transitions.laws and _may_be_weight(table, transitions, name, values):
        return (
            f"{table.source}: there is no column 'probability' or 'count', and the unused "
            f"column {name!r} could count each row. If it does, name it 'count'. If each row "
            "is one step, add --layout log (layout='log')."
        )
    return None


def _check_column_beside_counts(
    table: Table, transitions: Transitions, name: str, values: Floats
) -> str | None:
    if not (_is_probability_name(name) or _sums_to_one(transitions, values)):
        return None
    shares = _compute_count_shares(transitions)
    if not all(_differs_beyond_rounding(values / scale, shares).any() for scale in (1, 100)):
        return None
    return (
        f"{table.source}: the unused column {name!r} could hold the probabilities, and it "
        "disagrees with 'count'. If it does, name it 'probability' and rename 'count'. "
        "Otherwise remove it."
    )


def _differs_beyond_rounding(probabilities: Floats, shares: Floats) -> Flags:
    """Flag the probabilities that differ from `shares` within the decimals that they show."""
    tolerance = np.full(len(shares), 10.0**-_MAX_DECIMALS)
    for decimals in range(_MAX_DECIMALS - 1, _MIN_DECIMALS - 1, -1):
        is_rounded = np.abs(probabilities - probabilities.round(decimals)) < 1e-12
        tolerance[is_rounded] = 0.51 * 10.0**-decimals
    return np.asarray(np.abs(probabilities - shares) > tolerance)


def _sum_by_pair(transitions: Transitions, values: Floats) -> Floats:
    """Return for each transition the sum of `values` over its state, action and scenario."""
    keys = {"state": transitions.state, "action": transitions.action}
    keys |= {} if transitions.scenario is None else {"scenario": transitions.scenario}
    frame = pl.DataFrame(keys | {"value": values})
    return frame.select(pl.col("value").sum().over(*keys)).to_series().to_numpy()


def _compute_count_shares(transitions: Transitions) -> Floats:
    """Return the empirical probability of each transition."""
    counts = transitions.laws["count"]
    return np.asarray(counts / _sum_by_pair(transitions, counts).clip(1))


def _sums_to_one(transitions: Transitions, values: Floats) -> bool:
    """Whether `values` are a distribution, or one in percent, over each state and action."""
    if ((values < 0) | (values > 100)).any():
        return False
    sums = _sum_by_pair(transitions, values)
    sums = sums[~np.isnan(sums)]
    # A majority suffices: the table may have an error in its numbers as well as in its header.
    return any(
        np.count_nonzero(abs(sums / scale - 1) < 0.011) > 0.75 * len(sums)
        and ((values > 0) & (values < scale)).any()
        for scale in (1, 100)
    )


def _find_bound_columns(transitions: Transitions, columns: dict[str, Floats | None]) -> set[str]:
    """Return the columns that lie on one side of the probabilities, and either have a bound's
    name or have a partner on the other side."""
    laws = transitions.laws
    candidates = {
        name: values
        for name, values in columns.items()
        if values is not None and not ((values < 0) | (values > 1)).any()
    }
    if "low" in laws or not candidates:
        return set()
    nominal = laws["probability"] if "probability" in laws else _compute_count_shares(transitions)
    sides: dict[bool, set[str]] = {True: set(), False: set()}
    for name, values in candidates.items():
        is_above = (values > nominal)[_differs_beyond_rounding(values, nominal)]
        if len(set(is_above.tolist())) == 1 and ((values > 0) & (values < 1)).any():
            sides[bool(is_above[0])].add(name)
    one_sided = sides[True] | sides[False]
    # Two small signals may bracket the few probabilities of a small table by chance, but then
    # they are constant over each state and action.
    is_paired = all(
        any(_varies_in_a_pair(transitions, candidates[x]) for x in side) for side in sides.values()
    )
    return {name for name in one_sided if is_paired or _split_words(name) & _BOUND_WORDS}


def _varies_in_a_pair(transitions: Transitions, values: Floats) -> bool:
    means = _sum_by_pair(transitions, values) / _sum_by_pair(transitions, np.ones(len(values)))
    return bool((np.abs(values - means) > 1e-9).any())


def _may_be_weight(table: Table, transitions: Transitions, name: str, values: Floats) -> bool:
    """Whether a column of a table with no counts could say how often each row occurred.

    A log shows that it is one by numbering its episodes, or by repeating a row.
    """
    if (values < 0).any() or np.isin(values, (0, 1)).all():
        return False
    if _WEIGHT_NAME.fullmatch(folded(name)):
        return True
    if "episode" in map(folded, table.columns):
        return False
    if _SIZE_NAME.fullmatch(folded(name)) or _split_words(name) & {"n", "num", "count"}:
        return True
    labels = (transitions.state, transitions.action, transitions.next_state)
    keys = [pl.Series(codes) for codes in labels]
    max_value_count = max(_MIN_KEY_VALUE_COUNT, len(keys[0]) // 2)
    for other, column in table.columns.items():
        is_key = other not in (name, *MODEL_COLUMNS.required)
        # Identifiers and measurements make every row unique, and are no keys of an aggregation.
        if is_key and column.n_unique() <= max_value_count:
            keys.append(column)
    frame = pl.DataFrame({str(index): key for index, key in enumerate(keys)})
    return not frame.is_duplicated().any()


def check_probabilities_match_counts(
    table: Table, transitions: Transitions, probabilities: Floats
) -> None:
    """Reject a table whose `probability` column is not derived from its `count` column."""
    shares = _compute_count_shares(transitions)
    if (differs := _differs_beyond_rounding(probabilities, shares)).any():
        row = int(differs.argmax())
        raise table.error(
            row,
            "probability",
            f"{probabilities[row]:g} disagrees with column 'count', which gives {shares[row]:.4g}. "
            "Rename or remove the one that does not define the transitions.",
        )
