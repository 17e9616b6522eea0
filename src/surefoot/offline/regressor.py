"""What fitted Q iteration and evaluation need from a regressor.

A `Regressor` holds settings. Bound to rows of a log it is a `Fitter`, which starts a `Fit` for each
solve. A `Fit` is updated once per Bellman backup, and ends frozen as a `QFunction`, which acts and
is saved without the log. Every Q has one output for each signal: its shape is `(observations,
actions, outputs)`, where an action is its position in the log's actions.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from surefoot.arrays import Floats, Integers

if TYPE_CHECKING:
    from surefoot.offline.log import Log

Array = NDArray[Any]
Saved = tuple[dict[str, Any], dict[str, Array]]
"""Settings that JSON can hold, and named arrays."""


class Frozen(ABC):
    """A fitted function that never changes, and is saved without pickle."""

    kind: ClassVar[str]
    """Its key in `surefoot.offline.saving.KINDS`."""

    @abstractmethod
    def __call__(self, observations: Array) -> Array:
        """The outputs for a batch of observations, given as the log stores them."""

    @abstractmethod
    def saved(self) -> Saved:
        """The arrays should be the same objects at each call: shared ones are stored once."""

    @classmethod
    @abstractmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        """The inverse of `saved`. `network` is the user's own code, if `load` was given any."""


class QFunction(Frozen):
    """Maps observations to `(observations, actions, outputs)`."""


class FeatureMap(Frozen):
    """Maps observations to `(observations, features)`, in single precision."""


@dataclass(frozen=True, eq=False)
class Inputs:
    """The rows that a regressor is fitted to."""

    log: Log
    observations: Integers
    """For each row, the index of its stored observation."""
    actions: Integers
    counts: Floats | None = None
    """How many logged rows each stands for. Only a regressor with `pools` set gets any."""


class Fit(ABC):
    """A Q function in the course of one solve."""

    @abstractmethod
    def update(self, targets: Floats) -> None:
        """Move towards `(rows, outputs)` targets for the rows' own actions.

        Outputs differ in scale and are not normalised. One call is one backup: a closed-form
        regressor solves afresh, and a network takes some gradient steps.
        """

    def renew(self) -> None:  # noqa: B027
        """Let the next update change what is otherwise fixed, such as hidden layers or splits."""

    @abstractmethod
    def predict(self, observations: Integers) -> Array:
        """Q at any stored observations, by index. Callers ask for a few thousand at a time.

        Before the first update this is the start's Q, or about zero if there was none.
        """

    @abstractmethod
    def frozen(self) -> QFunction:
        """A copy that later updates leave alone."""


class Fitter(ABC):
    """A regressor with whatever it prepares once for its rows."""

    @abstractmethod
    def begin(self, outputs: int, start: QFunction | None, seed: int) -> Fit:
        """Start from a Q function of the same regressor and outputs, perhaps a restored one.

        What follows may depend only on the arguments and the updates, not on earlier fits: that is
        how a resumed run ends with the same policy. Several fits may be in use at once.
        """


class Regressor(ABC):
    """Settings. Its `repr` is recorded with the run, so it should be stable and complete."""

    pools: ClassVar[bool] = False
    """Whether it takes `Inputs.counts`. Where states repeat, each then has one row an action."""
    tolerance: ClassVar[float] = 0.0
    """For a fit that is linear in its targets: the relative error at which backups stop. Such
    backups are also extrapolated. With 0, all of `backups` are run as they are."""

    ends_early: bool = False
    """Whether a solve ends before its last stage, once a stage has hardly moved the values."""

    def most_rows(self, log: Log) -> int:
        """How many rows it fits at most. Any others are held out."""
        return len(log)

    def backups(self, discount: float, warm: bool) -> int:
        """The most updates in one solve. `discount` is below 1; `warm` says there is a start."""
        return int(np.clip((1 if warm else 3) / (1 - discount), 5, 300))

    def stages(self, warm: bool) -> int:
        """How many times a solve settles, each within `backups`. `Fit.renew` comes between."""
        return 1

    def embedding(self) -> FeatureMap | None:
        """Where observations count as near each other, for the support and the intervals.

        None means the observations themselves, standardised, and for images shrunk.
        """
        return None

    @abstractmethod
    def bind(self, inputs: Inputs) -> Fitter: ...
