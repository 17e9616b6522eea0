"""The options of `train`, validated, with the defaults that depend on the budget."""

from collections.abc import Sequence
from dataclasses import dataclass

from surefoot.core.labels import as_list
from surefoot.core.options import whole_number
from surefoot.core.problem import as_number
from surefoot.errors import InputError

_UPDATES, _MOST_STEPS = 500, 10**15
_LEAST_BATCH, _USUAL_MOST_BATCH, _MOST_BATCH = 512, 20_000, 10_000_000
_MOST_COPIES, _MOST_UNITS, _MOST_LAYERS = 4096, 4096, 16


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Everything that shapes the result. A `batch` or `check_steps` of None follows `steps`."""

    steps: int = 1_000_000
    seed: int = 0
    batch: int | None = None
    copies: int = 16
    radius: float = 0.02
    exploration: float = 0.05
    hidden: Sequence[int] = (64, 64)
    check_steps: int | None = None

    def __post_init__(self) -> None:
        steps = whole_number(self.steps, "steps", 1, _MOST_STEPS)
        usual = min(max(steps // _UPDATES, _LEAST_BATCH), _USUAL_MOST_BATCH, max(steps // 4, 1))
        hidden = tuple(whole_number(x, "hidden", 1, _MOST_UNITS) for x in as_list(self.hidden))
        if not 1 <= len(hidden) <= _MOST_LAYERS:
            raise InputError(f"hidden: give the widths of 1 to {_MOST_LAYERS} layers.")
        checked = {
            "steps": steps,
            "seed": whole_number(self.seed, "seed", 0),
            "batch": whole_number(
                usual if self.batch is None else self.batch, "batch", 1, _MOST_BATCH
            ),
            "copies": whole_number(self.copies, "copies", 1, _MOST_COPIES),
            "radius": as_number(self.radius, "radius"),
            "exploration": as_number(self.exploration, "exploration"),
            "hidden": hidden,
        }
        if self.check_steps is not None:
            checked["check_steps"] = whole_number(self.check_steps, "check_steps", 1, _MOST_STEPS)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if self.radius <= 0:
            raise InputError(f"radius must be above 0, not {self.radius:g}.")
        if not 0 <= self.exploration <= 0.1:
            raise InputError(f"exploration must be between 0 and 0.1, not {self.exploration:g}.")
        if self.batch is not None and self.batch > max(steps // 2, 1):
            raise InputError(f"batch is {self.batch}, so steps must be at least {2 * self.batch}.")

    def check_budget(self, trained: int) -> int:
        """The most steps that the verdict may take, after so many of training."""
        return self.check_steps or min(max(4 * trained, 20_000), 600_000)
