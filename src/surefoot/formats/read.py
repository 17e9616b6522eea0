"""Reading a model from whatever the user has."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.labels import as_list
from surefoot.core.probability import as_law
from surefoot.formats.files import refuse_options
from surefoot.formats.foreign import is_foreign, read_foreign
from surefoot.formats.header import Columns
from surefoot.storage import set_source_paths
from surefoot.tabular.model import Model

_START_COLUMNS = Columns(("state", "probability"), (), ("state",), {"idstate": "state"})


def read_model(
    source: Any,
    initial: Any = None,
    *,
    terminal: Iterable[Any] = (),
    readings: Mapping[str, str] | None = None,
    target: str | Sequence[str] | None = None,
    sheet: str | None = None,
    layout: str | None = None,
    distinct: Iterable[Any] = (),
) -> Model:
    """Read a model, counts or a log of discrete states from a file or a data frame.

    `initial` is a state, `"uniform"`, a mapping or array of probabilities, or the path of a
    `state,probability` table. `terminal` declares states terminal. `readings` says for a signal
    whether it belongs to the `"action"` or the `"transition"`. `sheet` picks a workbook's sheet,
    `target` a label of a PRISM or Storm model, and `layout` the order of an `.npz` file's axes.
    `layout="log"` declares that each row of a table is one observed step. `distinct` lists labels
    that are correct although they resemble another label.
    """
    terminal, distinct = as_list(terminal), as_list(distinct)
    if is_foreign(source):
        refuse_options("anything but a workbook", sheet=sheet)
        refuse_options("anything but a table", distinct=distinct or None)
        model = read_foreign(
            source, target=target, terminal=terminal, readings=readings, layout=layout
        )
    else:
        from surefoot.formats.model_columns import MODEL_COLUMNS
        from surefoot.formats.model_table import build_model
        from surefoot.formats.sources import open_table

        is_log = str(layout).lower() == "log"
        refuse_options("a table", target=target, layout=None if is_log else layout)
        table = open_table(source, MODEL_COLUMNS, sheet)
        model = build_model(table, terminal, readings or {}, distinct, is_log)
    paths = [source] if isinstance(source, str | os.PathLike) else []
    if _is_path(initial, model):
        paths.append(initial)
        initial = _start_table(initial, model)
    if initial is not None:
        model = model.starting_from(initial)
    set_source_paths(model, paths)
    return model


def _is_path(initial: Any, model: Model) -> bool:
    """Whether a start names a file. A state's label wins over a file of the same name."""
    if not isinstance(initial, str):
        return isinstance(initial, os.PathLike)
    if initial.lower() == "uniform":
        return False
    named_like_a_file = initial.lower().endswith((".csv", ".tsv", ".parquet", ".xlsx"))
    return (named_like_a_file or os.path.isfile(initial)) and initial not in model.states


def _start_table(path: Any, model: Model) -> Floats:
    from surefoot.formats.label_columns import read_labels
    from surefoot.formats.numbers import read_law
    from surefoot.formats.sources import open_table

    table = open_table(path, _START_COLUMNS)
    labels, (state,) = read_labels(table, "state", "state")
    positions = [model.states.find(label) for label in labels]
    if None in positions:
        stranger = positions.index(None)
        model.states.position(labels[stranger], table.place(int((state == stranger).argmax())))
    law = as_law(read_law(table, ["probability"])["probability"], table.source)
    return np.bincount(np.array(positions)[state], law, len(model.states)).astype(np.float64)
