"""Random generators: the global ones, and those that an environment holds."""

import gc
import random
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import gymnasium as gym
import numpy as np

from surefoot.simulation.declarations import ALL_DECLARATIONS

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
_MAX_VISITED_OBJECTS = 20_000
_GLOBAL_RANDOM: Any = random.seed.__self__  # type: ignore[attr-defined]


def _get_accessors() -> dict[str, tuple[Callable[[], Any], Callable[[Any], Any]]]:
    """For each global generator, the functions that get and set its state."""
    accessors: dict[str, Any] = {
        "np.random": (lambda: np.random.get_state(legacy=False), np.random.set_state),  # noqa: NPY002
        "random": (random.getstate, random.setstate),
    }
    if torch := sys.modules.get("torch"):
        accessors["torch"] = (torch.get_rng_state, torch.set_rng_state)
    return accessors


def get_global_states() -> dict[str, Any]:
    return {name: get_state() for name, (get_state, _) in _get_accessors().items()}


def set_global_states(states: Mapping[str, Any]) -> None:
    for name, state in states.items():
        _get_accessors()[name][1](state)


def freeze_state(state: Any) -> Hashable:
    """Convert a generator's state to a value that can be compared and hashed."""
    if isinstance(state, dict):
        return tuple(map(freeze_state, state.values()))
    return np.asarray(state).tobytes() if hasattr(state, "shape") else state


def list_changed_states(before: Mapping[Any, Any], after: Mapping[Any, Any]) -> list[Any]:
    """The keys of the generators that are in both mappings, with different states."""
    return [
        key
        for key, state in before.items()
        if key in after and freeze_state(state) != freeze_state(after[key])
    ]


def get_held_states(holder: Any, *, follow_globals: bool = False) -> dict[Any, Any]:
    """The state of each generator that is reachable from `holder`, except the global ones.

    `follow_globals` includes class attributes, and the module variables that functions name.
    """
    torch = sys.modules.get("torch")
    states: dict[Any, Any] = {}
    global_generators = np.random.get_bit_generator(), _GLOBAL_RANDOM
    queue, visited = deque([holder]), {id(holder), *map(id, global_generators)}
    if torch:
        visited.add(id(torch.default_generator))
    while queue:
        value = queue.popleft()
        if issubclass(value_type := type(value), np.random.BitGenerator):
            states[value] = value.state
        elif issubclass(value_type, random.Random) and value_type is not random.SystemRandom:
            states[value] = value.getstate()
        elif torch and issubclass(value_type, torch.Generator):
            states[value] = value.get_state()
        elif len(visited) < _MAX_VISITED_OBJECTS:
            referents = _list_referents(value)
            for referent in referents + _list_globals(value) if follow_globals else referents:
                if type(referent) not in (int, float, str) and id(referent) not in visited:
                    visited.add(id(referent))
                    queue.append(referent)
    return states


def _list_referents(value: Any) -> list[Any]:
    if type(value) is FunctionType:
        return [value.__closure__, value.__defaults__, value.__kwdefaults__]
    if issubclass(type(value), type | ModuleType | FrameType):
        return []
    return gc.get_referents(value)[: _MAX_VISITED_OBJECTS // 20]


def _list_globals(value: Any) -> list[Any]:
    if issubclass(type(value), type):
        return [*vars(value).values(), *value.__bases__] if value.__module__ != "builtins" else []
    if type(value) is not FunctionType:
        return []
    names = _list_names(value.__code__)
    variables = [value.__globals__[name] for name in names if name in value.__globals__]
    modules = [vars(variable) for variable in variables if type(variable) is ModuleType]
    return variables + [module[name] for module in modules for name in names if name in module]


def _list_names(code: CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if type(constant) is CodeType)
    return [*code.co_names, *(name for inner in nested for name in _list_names(inner))]


def _derive_seed(*entropy: int) -> int:
    return int(np.random.SeedSequence(entropy).generate_state(1)[0])


@contextmanager
def seeded(seed: int, generators: Iterable[Any]) -> Iterator[None]:
    """Seed `generators` and the global generators, and restore all their states on exit."""
    with ExitStack() as restore:
        restore.callback(set_global_states, get_global_states())
        for index, generator in enumerate([np.random, random, *generators]):
            generator_seed = _derive_seed(seed, index)
            if isinstance(generator, np.random.Generator):
                bits = generator.bit_generator
                restore.callback(setattr, bits, "state", bits.state)
                bits.state = type(bits)(generator_seed).state
                continue
            if isinstance(generator, random.Random):
                restore.callback(generator.setstate, generator.getstate())
            elif isinstance(generator, np.random.RandomState):
                restore.callback(generator.set_state, generator.get_state(legacy=False))
            generator.seed(generator_seed)
        if torch := sys.modules.get("torch"):
            torch.default_generator.manual_seed(seed)
        yield


class _ExchangedStream:
    """A private stream of the global generator `name`, installed by exchanging states."""

    def __init__(self, name: str, state: Any) -> None:
        (self._get_state, self._set_state), self._state = _get_accessors()[name], state

    def install_stream(self) -> None:
        state, self._state = self._state, self._get_state()
        self._set_state(state)

    uninstall_stream = install_stream


def _create_python_stream(seed: int) -> _ExchangedStream:
    return _ExchangedStream("random", random.Random(f"episode {seed}").getstate())


def _create_torch_stream(seed: int) -> _ExchangedStream:
    generator = sys.modules["torch"].Generator().manual_seed(_derive_seed(seed, 3))
    return _ExchangedStream("torch", generator.get_state())


class _NumpyStream:
    """A private stream of `np.random`. Exchanging bit generators is far faster than states."""

    def __init__(self, seed: int) -> None:
        self._bits: Any = np.random.MT19937([seed, 2])
        self._state: Any = None

    def install_stream(self) -> None:
        self._outer_bits = np.random.get_bit_generator()
        np.random.set_bit_generator(self._bits)
        if self._state is not None and self._state["has_gauss"]:
            np.random.set_state(self._state)  # noqa: NPY002

    def uninstall_stream(self) -> None:
        # An exchange discards the cached normal variate. That changes no distribution, but an
        # environment that has called `np.random.seed` must get exactly the sequence of its seed.
        if self._bits.seed_seq is None:
            self._state = np.random.get_state(legacy=False)  # noqa: NPY002
        np.random.set_bit_generator(self._outer_bits)


_STREAM_FACTORIES: dict[str, Callable[[int], Any]] = {
    "random": _create_python_stream,
    "np.random": _NumpyStream,
    "torch": _create_torch_stream,
}


class PrivateStreams(gym.Wrapper[Any, Any, Any, Any]):
    """Gives `env` its own stream of each global generator in `names`, seeded by `reset`."""

    _preserved_declarations = ALL_DECLARATIONS

    def __init__(self, env: gym.Env[Any, Any], names: Iterable[str]) -> None:
        super().__init__(env)
        self._names = tuple(names)
        self._streams: list[Any] = []

    def reset(self, *, seed: int | None = None, **arguments: Any) -> Any:
        if seed is not None:
            self._streams = [_STREAM_FACTORIES[name](seed) for name in self._names]
        return self._call_isolated(lambda seed: self.env.reset(seed=seed, **arguments), seed)

    def step(self, action: Any) -> Any:
        return self._call_isolated(self.env.step, action)

    def _call_isolated(self, method: Callable[[Any], Any], argument: Any) -> Any:
        for stream in self._streams:
            stream.install_stream()
        try:
            return method(argument)
        finally:
            for stream in self._streams:
                stream.uninstall_stream()


def reseed_process() -> None:
    """After a fork, reseed every inherited generator in place, the global ones included."""
    for generator in [value for value in gc.get_objects() if type(value) in GENERATORS]:
        if isinstance(generator, random.Random):
            generator.seed()
        else:
            bits = generator._bit_generator
            bits.state = type(bits)().state
