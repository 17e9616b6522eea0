"""The simulators that a stress test visits, checked before any cell is run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from surefoot.core.policy import Rule
from surefoot.errors import InputError
from surefoot.shifts import bodies
from surefoot.shifts.changes import WRAPPERS, Change, change_of, portable
from surefoot.shifts.probe import Probe
from surefoot.shifts.shift import NEUTRAL, Shift, blaming
from surefoot.simulation.fleet import Fleet
from surefoot.simulation.simulator import Simulator


class World(NamedTuple):
    """A shift's position and a level."""

    shift: int | None = None
    level: float | None = None


UNSHIFTED = World()


@dataclass(frozen=True)
class Axis:
    """A shift's levels."""

    shift: Shift
    changes: list[Change]
    """One for each scenario."""
    unshifted: float | None
    worlds: dict[float, World]
    """By ascending level."""
    seen: bool
    """Whether it is known to do something."""


class Worlds:
    def __init__(
        self,
        simulators: Mapping[str, Simulator],
        shifts: Sequence[Shift],
        signals: Sequence[str],
        rules: Sequence[Rule],
    ) -> None:
        self.bases = [portable(each) for each in simulators.values()]
        self.probes = [Probe(base, signals, rules) for base in self.bases]
        for probe in self.probes:
            probe.check_copies()
        self.axes = [self._axis(at, shift) for at, shift in enumerate(shifts)]
        self.fixed = (
            {UNSHIFTED} if all(map(_is_fixed, self.bases, self.probes, strict=True)) else set()
        )
        """The worlds in which nothing is random."""
        for axis in self.axes if self.fixed else ():
            with blaming(axis.shift):
                self.fixed.update(self._fixed_along(axis))

    def _axis(self, at: int, shift: Shift) -> Axis:
        with blaming(shift):
            changes = [change_of(base, shift) for base in self.bases]
            pairs, kind = list(zip(self.probes, changes, strict=True)), changes[0].shift.kind
            own = {change.unshifted for change in changes}
            unshifted = own.pop() if len(own) == 1 else None
            levels = shift.levels_with(unshifted)
            for change in changes:  # a wrong part or level shows when the environment is made
                change.at(levels[-1]).make().close()
            seen = kind in WRAPPERS or any(x.has_effect(change, levels) for x, change in pairs)
            if unshifted is not None and not all(x.is_neutral(c, unshifted) for x, c in pairs):
                if kind == "function":
                    raise InputError(f"its level {unshifted:g} is not unshifted: episodes differ.")
                unshifted, levels = None, list(shift.levels)
        shared = unshifted if all(x.shift.kind in NEUTRAL for x in changes) else None
        worlds = {level: UNSHIFTED if level == shared else World(at, level) for level in levels}
        return Axis(changes[0].shift, changes, unshifted, worlds, seen)

    def _fixed_along(self, axis: Axis) -> list[World]:
        """All or none: randomness that shows at one level may be too rare to show at another."""
        for probe, change in zip(self.probes, axis.changes, strict=True):
            if not all(_is_fixed(change.at(level), probe) for level in axis.worlds):
                return []
        return list(axis.worlds.values())


def _is_fixed(simulator: Simulator, probe: Probe) -> bool:
    with Fleet(simulator, [], 1) as fleet:
        return fleet.deterministic and probe.ignores_seed(simulator)


def no_effect(axis: Axis) -> InputError:
    kind = axis.shift.kind
    hint = "Is it applied to env.unwrapped, and does it outlast a reset?"
    if kind in ("attribute", "scale"):
        hint = "The environment has this attribute, but its steps make no use of it."
    elif kind == "argument":
        hint = "The constructor accepts this argument, but makes no use of it. Is it misspelt?"
    elif kind in bodies.PARTS:
        hint = "Of two geoms in contact, the greater friction counts." * (kind == "friction")
    return InputError(
        f"shift {axis.shift.name!r}: it changes nothing. Episodes are the same at every level, "
        f"under the policy and under random actions. {hint}".rstrip()
    )
