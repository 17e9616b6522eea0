"""Detecting state that an environment carries from one episode to the next."""

import datetime
import gc
from collections import deque
from types import FrameType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from surefoot.simulation.declarations import is_library_wrapper, list_layers
from surefoot.simulation.luck import GENERATORS

_MAX_VISITED_OBJECTS, _MAX_REFERENTS, _MAX_ARRAY_ELEMENTS = 2000, 200, 4096
_SCALAR_TYPES = (int, float, str, np.number, np.datetime64, datetime.date, datetime.timedelta)
_SKIPPED_TYPES = (type, ModuleType, FrameType, gym.Space, EnvSpec, *GENERATORS)


def snapshot_state(env: Any) -> list[Any]:
    """The scalars, arrays and container lengths in the layers of `env`, in breadth-first order.

    The size is bounded. The statistics and timestamps of library wrappers are excluded.
    """
    layers = list_layers(env)
    visited, queue, snapshot = set(map(id, layers)), deque[Any](), list[Any]()
    for layer in layers:
        if not is_library_wrapper(layer):
            queue += vars(layer).values()
            queue += [x for x in vars(type(layer)).values() if isinstance(x, _SCALAR_TYPES)]
    while queue:
        value = queue.popleft()
        if issubclass(value_type := type(value), _SCALAR_TYPES):
            snapshot.append(value if value == value else "nan")
        elif value_type is np.ndarray:
            snapshot.append(value.flat[:_MAX_ARRAY_ELEMENTS].tobytes())
        elif id(value) not in visited and not issubclass(value_type, _SKIPPED_TYPES):
            visited.add(id(value))
            if value_type in (list, dict, set, deque):
                snapshot.append(len(value))
            if value_type is FunctionType:
                queue.append(value.__closure__)
            elif len(visited) + len(queue) < _MAX_VISITED_OBJECTS:
                queue += gc.get_referents(value)[:_MAX_REFERENTS]
    return snapshot
