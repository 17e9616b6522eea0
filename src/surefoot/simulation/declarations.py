"""What an environment declares about its signals and episodes, traced through its wrappers.

A declaration describes the layer that makes it. It passes through a wrapper only if that wrapper
is known to preserve it. Surefoot's wrappers list what they preserve in `_preserved_declarations`.
The time limit passes through every wrapper, because each episode's length is checked against it.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import gymnasium as gym
from gymnasium import vector

from surefoot.core.labels import as_list
from surefoot.core.problem import as_number
from surefoot.core.ranges import merge_ranges
from surefoot.errors import InputError

RANGES, READINGS = "signal_ranges", "signal_readings"
DETERMINISM, TIME_LIMIT = "is_deterministic", "max_episode_steps"
ALL_DECLARATIONS = frozenset({RANGES, READINGS, DETERMINISM})
REDEFINED = "a function in signals"
"""The cause in `dropped_by` where a Simulator's function takes the name of a signal."""
RANDOM_SIGNALS = "a random function in signals"
"""The cause of a dropped `DETERMINISM` where a Simulator's function draws random numbers."""

_PRESERVED_BY_GYMNASIUM_WRAPPER = {
    name: preserved
    for names, preserved in {
        "TimeLimit OrderEnforcing PassiveEnvChecker RecordEpisodeStatistics Autoreset "
        "RenderCollection RecordVideo HumanRendering DictInfoToList "
        "AddRenderObservation DelayObservation DiscretizeObservation DtypeObservation "
        "FilterObservation FlattenObservation FrameStackObservation GrayscaleObservation "
        "RescaleObservation ReshapeObservation ResizeObservation TimeAwareObservation "
        "ClipAction DiscretizeAction RescaleAction ClipReward": ALL_DECLARATIONS,
        "TransformObservation NormalizeObservation AddWhiteNoise ObstructView "
        "TransformReward NormalizeReward": ALL_DECLARATIONS - {DETERMINISM},
        "StickyAction": frozenset({RANGES}),
    }.items()
    for name in names.split()
}
_MONITOR_MODULE = "stable_baselines3.common.monitor"
_REWARD_WRAPPER_NAMES = ("ClipReward", "TransformReward", "NormalizeReward")


@dataclass
class Declarations:
    """The declarations that are valid for the outermost layer of an environment."""

    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    readings: dict[str, str] = field(default_factory=dict)
    is_deterministic: bool = False
    time_limit: float = math.inf
    dropped_by: dict[str | tuple[str, str], str] = field(default_factory=dict)
    """The wrapper or subclass that dropped `DETERMINISM` or `(RANGES, signal)`."""

    def drop_signals(self, signals: Collection[str], cause: str) -> None:
        """Drop the range and the reading of each of `signals`."""
        for signal in list(signals):
            self.readings.pop(signal, None)
            if self.ranges.pop(signal, None) is not None:
                self.dropped_by[RANGES, signal] = cause

    def pass_through(self, wrapper: Any) -> None:
        """Drop what `wrapper` may invalidate."""
        preserved, cause = _get_preserved(wrapper), f"the wrapper {type(wrapper).__name__}"
        if RANGES not in preserved:
            self.drop_signals(self.ranges, cause)
        if READINGS not in preserved:
            self.readings = {}
        if DETERMINISM not in preserved and self.is_deterministic:
            self.is_deterministic, self.dropped_by[DETERMINISM] = False, cause
        if _changes_reward(wrapper):
            self.drop_signals(["reward"], cause)
        self.drop_signals(_get_local_attribute(wrapper, "_redefined_signals") or (), REDEFINED)

    def add_from(self, layer: Any) -> None:
        """Add what `layer` declares itself."""
        for signal, ends in dict(_get_local_attribute(layer, RANGES) or {}).items():
            self.ranges[signal] = _parse_range(ends, f"{type(layer).__name__}.{RANGES}[{signal!r}]")
        self.readings.update(_get_local_attribute(layer, READINGS) or {})
        if (is_deterministic := _get_local_attribute(layer, DETERMINISM)) is not None:
            self.is_deterministic = bool(is_deterministic)
            self.dropped_by.pop(DETERMINISM, None)
            if is_deterministic and (subclass := _find_overriding_subclass(layer)):
                self.is_deterministic = False
                self.dropped_by[DETERMINISM] = f"the subclass {subclass.__name__}"
        time_limit = _get_local_attribute(layer, f"_{TIME_LIMIT}")
        if time_limit := time_limit or _get_local_attribute(layer, TIME_LIMIT):
            self.time_limit = float(time_limit)


def list_layers(env: Any) -> list[Any]:
    """The unwrapped environment, then its wrappers from the innermost to the outermost."""
    is_wrapper = isinstance(env, gym.Wrapper | vector.VectorWrapper)
    return [*list_layers(env.env), env] if is_wrapper else [env]


def read_declarations(env: Any, sub_environments: Sequence[Any] = ()) -> Declarations:
    """The declarations of `env`. A vector environment has those of all its `sub_environments`."""
    (unwrapped, *wrappers), declarations = list_layers(env), Declarations()
    if sub_environments:
        declarations = _intersect_declarations([*map(read_declarations, sub_environments)])
    else:
        declarations.add_from(unwrapped)
    for wrapper in wrappers:
        declarations.pass_through(wrapper)
        declarations.add_from(wrapper)
    return declarations


def _intersect_declarations(copies: Sequence[Declarations]) -> Declarations:
    ranges = merge_ranges([copy.ranges for copy in copies])
    return Declarations(
        {name: ends for name, ends in ranges.items() if all(name in c.ranges for c in copies)},
        dict(set.intersection(*(set(copy.readings.items()) for copy in copies))),
        all(copy.is_deterministic for copy in copies),
        max(copy.time_limit for copy in copies),
        {key: cause for copy in copies for key, cause in copy.dropped_by.items()},
    )


def _get_local_attribute(layer: Any, name: str) -> Any:
    """The attribute of this layer, or None. A forwarding `__getattr__` does not count."""
    try:
        return object.__getattribute__(layer, name)
    except AttributeError:
        return None


def _find_overriding_subclass(layer: Any) -> type | None:
    """The class that overrides a method of the base class that declares `DETERMINISM`, if any.

    `step` and `reset` may call any method, apart from the special ones, `render` and `close`.
    """
    classes = type(layer).__mro__
    base = next((x for x in classes if DETERMINISM in vars(x)), None)
    if base is None or DETERMINISM in vars(layer):
        return None
    for subclass in classes[: classes.index(base)]:
        for name, member in vars(subclass).items():
            is_override = isinstance(member, FunctionType) and hasattr(base, name)
            if is_override and not name.startswith("__") and name not in ("render", "close"):
                return subclass
    return None


def is_library_wrapper(layer: Any) -> bool:
    """Whether `layer` is a wrapper of Gymnasium or Surefoot, or Stable-Baselines3's `Monitor`."""
    is_monitor = type(layer).__module__ == _MONITOR_MODULE
    is_surefoot_wrapper = "_preserved_declarations" in vars(type(layer))
    return is_monitor or is_surefoot_wrapper or bool(_get_gymnasium_name(layer))


def _get_gymnasium_name(layer: Any) -> str:
    layer_type = type(layer)
    return layer_type.__name__ if layer_type.__module__.startswith("gymnasium.wrappers.") else ""


def _inherits_step_and_reset(layer: Any, *base_types: Any) -> bool:
    methods = (getattr(method, "__func__", None) for method in (layer.step, layer.reset))
    return tuple(methods) in [(base.step, base.reset) for base in base_types]


def _changes_reward(layer: Any) -> bool:
    reward_types = (gym.RewardWrapper, vector.VectorRewardWrapper)
    return isinstance(layer, reward_types) or _get_gymnasium_name(layer) in _REWARD_WRAPPER_NAMES


def _get_preserved(layer: Any) -> Collection[str]:
    """The declarations that `layer` preserves, apart from the reward's if it changes the reward."""
    layer_type = type(layer)
    if (preserved := vars(layer_type).get("_preserved_declarations")) is not None:
        return preserved  # type: ignore[no-any-return]
    if (name := _get_gymnasium_name(layer)) in _PRESERVED_BY_GYMNASIUM_WRAPPER:
        return _PRESERVED_BY_GYMNASIUM_WRAPPER[name]
    is_monitor = layer_type.__module__ == _MONITOR_MODULE
    if is_monitor or _inherits_step_and_reset(layer, gym.Wrapper, vector.VectorWrapper):
        return ALL_DECLARATIONS
    # Gymnasium's own `step` passes `info` and the flags unchanged, but the hook may be random.
    hook_types = (gym.ObservationWrapper, gym.RewardWrapper)
    vector_hook_types = (vector.VectorObservationWrapper, vector.VectorRewardWrapper)
    if _inherits_step_and_reset(layer, *hook_types, *vector_hook_types):
        return ALL_DECLARATIONS - {DETERMINISM}
    if _inherits_step_and_reset(layer, gym.ActionWrapper, vector.VectorActionWrapper):
        # A continuous action may leave the space for which the ranges were declared.
        is_discrete = isinstance(layer.env.action_space, gym.spaces.Discrete)
        return {RANGES} if is_discrete else ()
    return ()


def _parse_range(ends: Any, location: str) -> tuple[float, float]:
    """An infinite end is valid, and bounds nothing on its side."""
    pair = [
        end if end in (-math.inf, math.inf) else as_number(end, f"env: each end of {location}")
        for end in as_list(ends)
    ]
    if len(pair) != 2 or pair[0] > pair[1]:
        raise InputError(f"env: {location} must be (low, high) with low <= high, not {ends!r}.")
    return float(pair[0]), float(pair[1])
