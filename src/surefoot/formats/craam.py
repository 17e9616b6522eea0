"""What CRAAM's column names imply about a table."""

from dataclasses import replace

import numpy as np
import polars as pl

from surefoot.formats.header import folded
from surefoot.formats.table import Table
from surefoot.tabular.assemble import refuse_oversize
from surefoot.tabular.from_transitions import Transitions


def has_craam_column(table: Table, name: str) -> bool:
    """Whether the header spells a column with CRAAM's `name`."""
    return name in map(folded, table.header)


def pad_outcomes(transitions: Transitions) -> Transitions:
    """Give every state-action pair every outcome, by repeating its first for those it lacks.

    In CRAAM each pair has its own number of outcomes, and a repeated one changes no worst case.
    """
    assert transitions.scenarios is not None
    pair, scenario_count = ["state", "action"], len(transitions.scenarios)
    frame = pl.DataFrame({name: getattr(transitions, name) for name in (*pair, "scenario")})
    present = frame.unique()
    pairs = present.select(pair).unique()
    if len(present) == len(pairs) * scenario_count:
        return transitions
    first_outcomes = frame.with_row_index().filter(
        pl.col("scenario") == pl.col("scenario").min().over(pair)
    )
    refuse_oversize(len(transitions.states), len(first_outcomes) * scenario_count)
    scenarios = pl.Series(np.arange(scenario_count, dtype=transitions.scenario.dtype))
    absent = pairs.join(scenarios.to_frame("scenario"), how="cross").join(
        present, on=[*pair, "scenario"], how="anti"
    )
    copies = absent.join(first_outcomes.drop("scenario"), on=pair).sort("index")
    rows = np.concatenate((np.arange(len(frame)), copies["index"].to_numpy()))
    scenario = np.concatenate((transitions.scenario, copies["scenario"].to_numpy()))
    return replace(transitions.select_rows(rows), scenario=scenario)
