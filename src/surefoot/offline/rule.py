"""The rule that fitted Q iteration gives: greedy among the actions that the log supports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from surefoot.arrays import Flags, Floats, Integers
from surefoot.core.labels import Labels
from surefoot.core.policy import FittedRule
from surefoot.offline.cell_means import CellQ
from surefoot.offline.cells import ExactCells, NearestCells
from surefoot.offline.kernels import choose
from surefoot.offline.log_encoding import Encoding
from surefoot.offline.regressor import Array, QFunction, Saved
from surefoot.offline.saving import nest, part
from surefoot.offline.support import ObservationIndex


def greedy(q: Array, weights: Floats, allowed: Flags, classes: Array) -> Integers:
    """For each observation, the action with the greatest weighted Q in its row of `allowed`."""
    choices = np.empty(len(q), np.int64)
    choose(np.ascontiguousarray(q, np.float64), weights, allowed, classes.astype(np.int32), choices)
    return choices


@dataclass(frozen=True, eq=False, repr=False)
class QRule(FittedRule):
    """An observation that was never logged counts as the nearest that was."""

    kind: ClassVar[str] = "q"
    q: QFunction
    weights: Floats
    """On the outputs of `q`, each of which is signed so that more is better."""
    locate: NearestCells | ExactCells
    allowed: Flags
    """For each support class and action."""
    encoding: Encoding
    actions: Labels
    shares_features: bool = False
    """Whether `q` is linear in the embedding of `locate`, which is then computed only once."""
    observation_index: ObservationIndex | None = None
    """The observations whose support class is not their cell."""

    @property
    def deterministic(self) -> bool:
        return True

    def choices(self, encoded: Array) -> Integers:
        """The positions of the actions, for observations in the form that `Log.observe` gives."""
        q: Any = self.q
        if self.shares_features and isinstance(self.locate, NearestCells):
            features = q.features(encoded)
            cells, values = self.locate.on(features), q.on(features)
        else:
            cells = self.locate(encoded)
            values = q.table[cells] if isinstance(q, CellQ) else q(encoded)
        if self.observation_index is not None:
            classes = self.observation_index(encoded)
            cells = np.where(classes < 0, cells, classes)
        return greedy(values, self.weights, self.allowed, cells)

    def act(self, observations: Any, generators: Sequence[np.random.Generator]) -> list[Any]:
        if not len(observations):
            return []
        return [self.actions[a] for a in self.choices(self.encoding.encode(observations)).tolist()]

    def saved(self) -> Saved:
        spec = {
            "weights": self.weights.tolist(),
            "encoding": self.encoding.to_json(),
            "actions": list(self.actions),
            "shares_features": self.shares_features,
        }
        index = {"observation_index": self.observation_index} if self.observation_index else {}
        return nest(spec, {"allowed": self.allowed}, q=self.q, locate=self.locate, **index)

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Any], network: Any) -> Self:
        has_index = "observation_index" in spec
        return cls(
            part("q", spec, arrays, network),
            np.array(spec["weights"], np.float64),
            part("locate", spec, arrays, network),
            arrays["allowed"],
            Encoding.from_json(spec["encoding"]),
            Labels("action", [tuple(a) if isinstance(a, list) else a for a in spec["actions"]]),
            spec["shares_features"],
            part("observation_index", spec, arrays, network) if has_index else None,
        )

    def __repr__(self) -> str:
        return f"QRule({self.q.kind}, weights={self.weights.tolist()})"
