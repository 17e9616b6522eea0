"""Noise and delay between a policy and its environment.

Noise comes from the episode's seed, on a stream of its own, and every step draws the same numbers
whatever the level. So levels and policies are compared on the same luck.
"""

import copy
from collections import deque
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from surefoot.errors import InputError
from surefoot.simulation.declarations import ALL_DECLARATIONS, DETERMINISM, RANGES
from surefoot.simulation.simulator import Simulator, Step

Env = gym.Env[Any, Any]


class TrueSignals(gym.Wrapper[Any, Any, Any, Any]):
    """Reads a simulator's own signals from what happens, not from what the policy sees or asks."""

    _preserved_declarations = ALL_DECLARATIONS
    _calls_signal_functions = True

    def __init__(self, env: Env, simulator: Simulator) -> None:
        super().__init__(env)
        self.simulator, self._now = simulator, None
        self.recorded_steps: list[Step] | None = None
        self._redefined_signals: set[str] = set()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._now = copy.deepcopy(observation)
        return observation, info

    def step(self, action: Any) -> Any:
        step = Step(self._now, action, *self.env.step(action))  # type: ignore[arg-type]
        if self.recorded_steps is not None:
            self.recorded_steps.append(step)
        own, self._now = self.simulator.extra(step), copy.deepcopy(step.next_observation)
        self._redefined_signals.update(own.keys() & {"reward", *step.info})
        reward, info = own.get("reward", step.reward), {**step.info, **own}
        return step.next_observation, reward, step.terminated, step.truncated, info


class _Noisy(gym.Wrapper[Any, Any, Any, Any]):
    stream: int
    what: str

    def __init__(self, env: Env, level: float) -> None:
        super().__init__(env)
        self._level, self._generator = level, np.random.default_rng(self.stream)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        if seed is not None:
            sequence = np.random.SeedSequence(seed, spawn_key=(self.stream,))
            self._generator = np.random.default_rng(sequence)
        return self.env.reset(seed=seed, options=options)

    def _perturbed(self, value: Any, space: Any) -> Any:
        """Gaussian noise on a box. A discrete value is drawn afresh with the level's chance."""
        if isinstance(space, spaces.Box):
            noisy = np.asarray(value) + self._level * self._generator.standard_normal(space.shape)
            if space.dtype is not None and space.dtype.kind != "f":
                noisy = noisy.round()
            return noisy.clip(space.low, space.high).astype(space.dtype)
        if isinstance(space, spaces.Dict):
            return {key: self._perturbed(value[key], part) for key, part in space.items()}
        if isinstance(space, spaces.Tuple):
            return tuple(self._perturbed(x, part) for x, part in zip(value, space, strict=True))
        if isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary):
            return self._redrawn(value, space)
        raise InputError(f"there is no noise for {self.what} in a {type(space).__name__} space.")

    def _redrawn(self, value: Any, space: Any) -> Any:
        if (level := self._level) > 1:
            raise InputError(f"on discrete {self.what} the level is a probability, not {level:g}.")
        count = 2 if isinstance(space, spaces.MultiBinary) else getattr(space, "nvec", None)
        drawn = self._generator.integers(space.n if count is None else count, size=space.shape)
        hit = self._generator.random(space.shape) < level
        if not hit.any():
            return value
        mixed = np.where(hit, drawn + getattr(space, "start", 0), value).astype(space.dtype)
        return mixed if space.shape else int(mixed)


class ActionNoise(_Noisy):
    stream, what = 0x5AC7, "actions"
    _preserved_declarations = (RANGES,)

    def step(self, action: Any) -> Any:
        return self.env.step(self._perturbed(action, self.action_space))


class ObservationNoise(_Noisy):
    stream, what = 0x50B5, "observations"
    _preserved_declarations = ALL_DECLARATIONS - {DETERMINISM}

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = super().reset(seed=seed, options=options)
        return self._perturbed(observation, self.observation_space), info

    def step(self, action: Any) -> Any:
        observation, *rest = self.env.step(action)
        return self._perturbed(observation, self.observation_space), *rest


class ActionDelay(gym.Wrapper[Any, Any, Any, Any]):
    """Each action arrives so many steps late. Until the first does, that first one is applied."""

    _preserved_declarations = ALL_DECLARATIONS

    def __init__(self, env: Env, steps: float) -> None:
        super().__init__(env)
        self._waiting: deque[Any] = deque(maxlen=int(steps) + 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._waiting.clear()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        self._waiting.append(copy.deepcopy(action))  # a policy may reuse its array
        return self.env.step(self._waiting[0])
