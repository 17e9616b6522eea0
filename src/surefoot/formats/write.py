"""Models as tables that read back with the same meaning."""

import logging
import os
from pathlib import Path

import numpy as np
import polars as pl

from surefoot.errors import InputError, listing
from surefoot.formats.model_columns import LAWS, READING, TARGET_READING, is_valid_signal_name
from surefoot.formats.output import label_series, save_frame
from surefoot.storage import get_source_paths, input_scope
from surefoot.tabular.model import Model
from surefoot.tabular.readings import infer_readings


def write_model(model: Model, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Save a model as CSV or Parquet, at full precision. A table does not hold the start."""
    with input_scope(get_source_paths(model)):
        save_frame(model_frame(model), Path(path), overwrite)


def model_frame(model: Model) -> pl.DataFrame:
    """One row for each outcome, in the columns that `read_model` takes."""
    # Writing adds a column of counts, which would settle whether a log's rows have weights.
    if model.single_draws:
        model.check_unused_signals(())
    for name in model.signals:
        if not is_valid_signal_name(name, has_counts=model.count is not None):
            raise InputError(f"A table would not read a column {name!r} as a signal. Rename it.")
    parts = list(model.scenarios.values()) or [model]
    dense = [n for n in model.signals if any(p.signals[n].dense is not None for p in parts)]
    if dense:
        logging.getLogger("surefoot").warning(
            "A table holds amounts only for listed successors, so the other entries of %s are "
            "lost. That matters to sets that move probability to any state.",
            listing(dense),
        )
    frames = [_rows(part) for part in parts]
    if len({tuple(frame.columns) for frame in frames}) > 1:
        raise InputError("One table cannot hold scenarios that differ in having counts or bounds.")
    if model.scenarios:
        named = zip(model.scenarios, frames, strict=True)
        column = "idoutcome" if model.rectangular_scenarios else "scenario"
        frames = [frame.with_columns(pl.lit(x, pl.String).alias(column)) for x, frame in named]
    frame = pl.concat(frames).with_columns(_readings(parts))
    return frame if frame["terminated"].any() else frame.drop("terminated")


def _rows(model: Model) -> pl.DataFrame:
    states, actions = label_series(model.states), label_series(model.actions)
    has_probability = model.has_nominal and model.count is None
    laws = {name: getattr(model, own) for name, own in LAWS.items()}
    numbers = {
        name: law
        for name, law in laws.items()
        if law is not None and (name != "probability" or has_probability)
    } | {name: model.get_outcome_amounts(name) for name in model.signals}
    frame = pl.DataFrame(
        {
            "state": states.gather(model.per_outcome(model.row_state)),
            "action": actions.gather(model.per_outcome(model.row_action)),
            "next_state": states.gather(model.successor),
            **numbers,
            "terminated": ~model.live[model.successor],
        }
    )
    unreached = ~model.live
    unreached[model.successor] = False
    if unreached.any():
        # Nature can still move there, so each is declared by a row that cannot happen.
        ends = states.gather(np.flatnonzero(unreached))
        loops = pl.DataFrame({"state": ends, "action": frame["action"][0], "next_state": ends})
        zeros = [pl.lit(0.0).alias(name) for name in numbers]
        frame = pl.concat(
            [frame, loops.with_columns(*zeros, terminated=True)], how="vertical_relaxed"
        )
    return frame.cast({"count": pl.Int64}) if "count" in numbers else frame


def _readings(parts: list[Model]) -> list[pl.Expr]:
    """A column for each signal whose reading the amounts alone would not restore."""
    columns = []
    inferred = [
        infer_readings(part, {name: part.get_outcome_amounts(name) for name in part.signals})
        for part in parts
    ]
    for name in parts[0].signals:
        own = [part.signals[name].reading for part in parts]
        # A declared amount spares a table of counts the signal's range, so it must be kept.
        is_needed = parts[0].count is not None and all(
            reading == "action" and part.has_declared_amounts(name)
            for part, reading in zip(parts, own, strict=True)
        )
        if name == parts[0].target_signal:
            columns.append(pl.lit(TARGET_READING).alias(name + READING))
        elif is_needed or own != [readings[name] for readings in inferred]:
            if len(set(own)) > 1:
                raise InputError(
                    f"One table cannot hold the signal {name!r}: it belongs to the action in some "
                    "scenarios and to the transition in others."
                )
            columns.append(pl.lit(own[0]).alias(name + READING))
    return columns
