"""Which regressor a name stands for, and which one suits a log."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np

from surefoot.errors import InputError, needing, unknown
from surefoot.offline.cell_means import CellMeans
from surefoot.offline.cells import are_states
from surefoot.offline.features import Radial, some_rows
from surefoot.offline.log import Log
from surefoot.offline.regressor import FeatureMap, Regressor
from surefoot.offline.ridge import Ridge
from surefoot.offline.sample import blocks_of, first_part

NAMES = ("cells", "ridge", "trees", "mlp", "cnn", "cnn-ridge")

Keep = Callable[[Callable[[], FeatureMap]], FeatureMap]
"""Gives a feature map that an earlier run kept, or makes it and keeps it."""


def choose_regressor(
    log: Log,
    given: Any,
    features: Any,
    discount: float,
    seed: int,
    *,
    holds_out: bool,
    keep: Keep = lambda make: make(),
) -> Regressor:
    """`given` is None, a name, a `Regressor`, or a function that makes a PyTorch module."""
    if features is not None:
        if given not in (None, "ridge", "cnn-ridge"):
            raise InputError("features are for the ridge regressor: leave out one of the two.")
        return Ridge(features)
    if given is None:
        given = "cells" if are_states(log) else "cnn-ridge" if log.encoding.is_image else "ridge"
    if isinstance(given, Regressor):
        return given
    if not isinstance(given, str) and not callable(given):
        raise InputError("regressor must be a name, or a function that makes a PyTorch module.")
    if isinstance(given, str) and given not in NAMES:
        raise unknown("regressor", given, NAMES)
    if given == "cells":
        return CellMeans()
    if given == "ridge":
        return Ridge(Radial.of(log))
    with needing("learn"):
        if given == "trees":
            from surefoot.offline.trees import Trees

            return Trees()
        if given == "cnn-ridge":
            from surefoot.offline.neural_trunk import train_trunk

            # The trunk learns from the signals, so it must not see the rows that will judge.
            half = np.flatnonzero(first_part(blocks_of(log), len(log) / 2, seed))
            rows, near = half if holds_out else None, min(discount, 0.99)
            return Ridge(keep(lambda: train_trunk(log, discount=near, seed=seed, rows=rows)))
        from surefoot.offline.neural import CNN, MLP, OwnNetwork

        return MLP() if given == "mlp" else CNN() if given == "cnn" else OwnNetwork(given)


def described(log: Log, given: Any, features: Any) -> str:
    """What tells one choice of regressor from another, before anything is fitted."""
    ridge = given if features is None else Ridge(features)
    if isinstance(ridge, Ridge):
        probe = ridge.features(log.observe(log.at[some_rows(log, 16)]))
        return f"{ridge!r} {hashlib.sha256(probe.tobytes()).hexdigest()}"
    return str(getattr(given, "__qualname__", None) or repr(given))


def own_code(given: Any, features: Any) -> Any:
    """The user's function or module, which restoring a fit needs."""
    inner = given.features if isinstance(given, Ridge) else given if features is None else features
    return getattr(inner, "function", getattr(inner, "factory", inner))
