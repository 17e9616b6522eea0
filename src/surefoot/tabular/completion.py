"""Listing every successor of every row, for the cases that no shortcut covers: a signal with its
own amount for each unlisted successor, and a user's own set."""

import dataclasses

import numpy as np

from surefoot.arrays import Floats
from surefoot.errors import InputError
from surefoot.tabular.assemble import offsets
from surefoot.tabular.layout import Payoff
from surefoot.tabular.model import Model
from surefoot.tabular.payoffs import NOTHING

MOST_ENTRIES = 200_000_000


class Completion:
    """A model whose rows end with their unlisted successors, at probability zero."""

    def __init__(self, model: Model) -> None:
        rows, size = len(model.row_action), len(model.states)
        if rows * size > MOST_ENTRIES:
            raise InputError(
                f"This set and these signals need every successor of every row listed: "
                f"{rows * size:,} entries, where the most is {MOST_ENTRIES:,}. Use keep_support."
            )
        unlisted = np.ones((rows, size), np.bool_)
        unlisted[model.per_outcome(np.arange(rows)), model.successor] = False
        self._unlisted, added = unlisted, unlisted.sum(axis=1)
        sizes = np.diff(model.row_start)
        turns = np.stack((sizes, added), axis=1).ravel()
        self._listed = np.repeat(np.tile([True, False], rows), turns)
        everywhere = np.broadcast_to(np.arange(size, dtype=np.uint32), unlisted.shape)
        self.model = dataclasses.replace(
            model,
            row_start=offsets(sizes + added),
            successor=self._merge(model.successor, everywhere[unlisted]).astype(np.uint32),
            probability=self._merge(model.probability, 0.0),
            signals={},
            low=None,
            high=None,
            count=None,
        )

    def _merge(self, listed: np.ndarray, unlisted: np.ndarray | float) -> Floats:
        merged = np.empty(len(self._listed))
        merged[self._listed], merged[~self._listed] = listed, unlisted
        return merged

    def payoff(self, payoff: Payoff, dense: Floats | None) -> Payoff:
        """The payoff on the completed rows. `dense` has every successor's signed amount."""
        if not len(payoff.entry):
            return payoff
        if dense is None:
            dense = np.minimum(payoff.floor[:, None], payoff.enter)
        entry = self._merge(payoff.entry, dense[self._unlisted])
        return payoff._replace(entry=entry, floor=NOTHING, enter=NOTHING)
