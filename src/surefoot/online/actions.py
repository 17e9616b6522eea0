"""From a network's outputs to the environment's actions, by a normal law or a softmax."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from surefoot.arrays import Floats
from surefoot.errors import InputError
from surefoot.online.observations import MOST_CHOICES, Singles
from surefoot.tabular.env import LabelSpace

BARRED = -1e9
"""Added to the logit of an action that a state does not allow."""


class BoxActions:
    """The outputs are a mean and a log spread, on a scale where the bounds are −1 and 1.

    A draw is clipped to the bounds on its way to the environment. Learning sees it unclipped.
    """

    def __init__(self, spec: Mapping[str, Any]) -> None:
        self.spec, self.shape, self.dtype = spec, tuple(spec["shape"]), np.dtype(spec["dtype"])
        self.low = np.array([-np.inf if x is None else x for x in spec["low"]])
        self.high = np.array([np.inf if x is None else x for x in spec["high"]])
        self.size = len(self.low)
        # Environments often write "no bound" as the largest float.
        below, above = self.low > -1e30, self.high < 1e30
        low = np.where(below, self.low, np.where(above, self.high - 2, -1.0))
        high = np.where(above, self.high, low + 2)
        self.middle, self.reach = (low + high) / 2, (high - low) / 2

    def noise(self, generator: np.random.Generator, *leading: int) -> Floats:
        return generator.standard_normal((*leading, self.size))

    def choose(self, outputs: Singles, noise: Floats | None) -> Any:
        mean = outputs[:, : self.size]
        return mean if noise is None else mean + np.exp(outputs[:, self.size :]) * noise

    def decode(self, chosen: Any) -> Any:
        actions = np.minimum(np.maximum(self.middle + self.reach * chosen, self.low), self.high)
        whole = actions if self.dtype.kind == "f" else np.rint(actions)
        return whole.astype(self.dtype).reshape(-1, *self.shape)


class DiscreteActions:
    """The outputs are logits. Gumbel noise makes their largest a draw from the softmax."""

    def __init__(self, spec: Mapping[str, Any]) -> None:
        self.spec = spec
        numbers = range(spec.get("start", 0), spec.get("start", 0) + spec.get("size", 0))
        self.labels: Sequence[Any] = spec.get("labels", numbers)
        self.size = len(self.labels)

    def noise(self, generator: np.random.Generator, *leading: int) -> Floats:
        return generator.gumbel(size=(*leading, self.size))

    def choose(self, outputs: Singles, noise: Floats | None) -> Any:
        return (outputs if noise is None else outputs + noise).argmax(axis=1)

    def decode(self, chosen: Any) -> Any:
        return [self.labels[position] for position in chosen.tolist()]


Actions = BoxActions | DiscreteActions


def actions_from(spec: Mapping[str, Any]) -> Actions:
    return BoxActions(spec) if "low" in spec else DiscreteActions(spec)


def actions_of(space: Space[Any]) -> Actions:
    if isinstance(space, spaces.Discrete):
        if space.n > MOST_CHOICES:
            raise InputError(f"env: there are {space.n:,} actions; the most is {MOST_CHOICES:,}.")
        return DiscreteActions({"start": int(space.start), "size": int(space.n)})
    if isinstance(space, LabelSpace):
        return DiscreteActions({"labels": space.plain_labels})
    if not isinstance(space, spaces.Box):
        raise InputError(
            f"env: actions of the kind {type(space).__name__} are not supported. Wrap the "
            "environment so that its action space is a Box or Discrete."
        )
    low, high = (
        [x if np.isfinite(x) else None for x in ends.ravel().tolist()]
        for ends in (space.low, space.high)
    )
    shape, dtype = list(space.shape), str(space.dtype)
    return BoxActions({"low": low, "high": high, "shape": shape, "dtype": dtype})
