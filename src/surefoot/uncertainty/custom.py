"""Sets that users add by writing the worst-case law in plain Python."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from surefoot.arrays import Floats, Integers
from surefoot.errors import InputError
from surefoot.uncertainty.base import OpenBall
from surefoot.uncertainty.law import Row, minimises


@dataclass(frozen=True)
class Outcomes:
    """One row, as a user's set sees it. States and actions are positions in the model's labels."""

    state: int
    action: int
    successors: Integers
    """Every state, unless `keep_support` is set. A state may appear twice, with two values."""
    nominal: Floats
    values: Floats
    """What each outcome is worth. More is better, whatever the signal."""
    radius: float


class CustomTag(NamedTuple):
    call: Any


class CustomSet(OpenBall):
    """Subclass this and write `worst_law`. The set must hold the nominal law."""

    name = "custom"
    tag = CustomTag(None)

    def __init_subclass__(cls) -> None:
        if "name" not in cls.__dict__:
            cls.name = cls.__name__

    @property
    def everything(self) -> float:
        return min(self.largest, 1e6 * max(float(np.asarray(self.radius).max()), 1.0))

    @abstractmethod
    def worst_law(self, outcomes: Outcomes) -> ArrayLike:
        """The law in the set, one probability for each outcome, with the lowest expected value."""

    def checked_law(self, outcomes: Outcomes, place: str) -> Floats:
        """`worst_law`, refused unless it is a law that is no kinder than the nominal one."""
        law, place = np.asarray(self.worst_law(outcomes), np.float64), f"{self.name}, at {place}"
        if law.shape != outcomes.nominal.shape:
            raise InputError(
                f"{place}: worst_law gave shape {law.shape}, not {outcomes.nominal.shape}."
            )
        if not (law.min() >= -1e-7 and abs(law.sum() - 1) <= 1e-7):
            raise InputError(
                f"{place}: worst_law gave no law: its sum is {law.sum():.9g} and its least entry "
                f"{law.min():.9g}."
            )
        law = law.clip(0) / law.clip(0).sum()
        excess = float((law - outcomes.nominal) @ (outcomes.values - outcomes.values.min()))
        if excess > 1e-6 * np.ptp(outcomes.values):
            raise InputError(
                f"{place}: worst_law gave a law with a higher expected value than the nominal "
                "one. It must minimise, over a set that holds the nominal law."
            )
        return law if excess <= 0 else outcomes.nominal


@minimises(CustomTag)
def _worst_law(tag: CustomTag, row: Row, size: int, radius: float) -> None:
    tag.call(size, radius)
