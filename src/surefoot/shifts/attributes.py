"""Setting or scaling an attribute of an environment, with everything that is derived from it.

Assigning to a finished environment is not enough. CartPole's constructor works out `total_mass`
from `masspole`, and a `reset` may assign the attribute again. So while the constructor or `reset`
runs, the attribute is pinned: whatever they assign, they read back the shifted value.
"""

import copy
import dis
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import reduce
from inspect import getattr_static, isdatadescriptor
from typing import Any

import gymnasium as gym
import numpy as np

from surefoot.errors import InputError, unknown
from surefoot.shifts.wrappers import Env
from surefoot.simulation.declarations import ALL_DECLARATIONS, list_layers

_ABSENT: Any = object()
_ONE_AT_A_TIME = threading.RLock()


def is_numeric(value: Any) -> bool:
    with suppress(ValueError):  # a ragged list
        kinds = (int, float, np.generic, np.ndarray, list, tuple)
        return isinstance(value, kinds) and np.asarray(value).dtype.kind in "biuf"
    return False


def same(one: Any, other: Any) -> bool:
    if type(one) is type(other) is float and one == other:
        return True
    if is_numeric(one) and is_numeric(other):
        return np.array_equal(one, other, equal_nan=True)
    return one is other or (isinstance(one, str) and isinstance(other, str) and one == other)


def _get(owner: Any, key: str) -> Any:
    if isinstance(owner, Mapping):
        return owner.get(key, _ABSENT)
    if key.isdecimal() and isinstance(owner, list | tuple | np.ndarray):
        return owner[int(key)] if int(key) < len(owner) else _ABSENT
    return getattr(owner, key, _ABSENT)


def attribute_names(owner: Any) -> list[str]:
    keys = map(str, owner) if isinstance(owner, Mapping) else dir(owner)
    names = (key for key in keys if key[:2] != "__" and _may_be_shifted(owner, key))
    return sorted(names, key=lambda name: name.startswith("_"))


def _may_be_shifted(owner: Any, key: str) -> bool:
    with suppress(Exception):  # a property may fail in any way
        return is_numeric(_get(owner, key))
    return False


@dataclass(frozen=True)
class Place:
    """Where an attribute is: `gravity`, `model.opt.gravity[2]`, or `settings.wind`."""

    layer: int
    path: tuple[str, ...]

    @classmethod
    def found(cls, env: Env, text: str) -> Place:
        path = tuple(re.findall(r"[^.\[\]'\"]+", text)) or (text,)
        owners = list_layers(env)
        layer = next((at for at, x in enumerate(owners) if _get(x, path[0]) is not _ABSENT), 0)
        value = owners[layer]
        for key in path:
            owner, value = value, _get(value, key)
            if value is _ABSENT:
                raise unknown("attribute", key, attribute_names(owner))
        if not is_numeric(value):
            raise InputError(f"it holds a {type(value).__name__}, and only numbers can be shifted.")
        return cls(layer, path)

    def owner(self, env: Env) -> Any:
        return reduce(_get, self.path[:-1], list_layers(env)[self.layer])

    def read(self, env: Env) -> Any:
        """A copy, or `_ABSENT` if only a reset will make it."""
        value = _get(self.owner(env), self.path[-1])
        return value.copy() if isinstance(value, np.ndarray | list) else value

    def write(self, env: Env, value: Any) -> None:
        owner, key = self.owner(env), self.path[-1]
        try:
            if isinstance(owner, Mapping | list | tuple | np.ndarray):
                owner[key if isinstance(owner, Mapping) else int(key)] = value  # type: ignore[index]
            else:
                setattr(owner, key, value)
        except (AttributeError, TypeError, ValueError) as error:
            raise InputError(f"it cannot be set: {error}.") from error
        if not (same(kept := self.read(env), value) or np.allclose(kept, value, 1e-6, 0)):
            raise InputError(f"it was set to {value}, but then read {kept}.")


@dataclass(frozen=True)
class Override:
    """One attribute at one level."""

    place: Place
    level: float
    scaled: bool
    built: Any
    """What the constructor leaves there when it is left alone."""
    kind: type
    """The class of the layer that holds it."""
    assigning_resets: float
    """How many resets are known to assign it: none, the first, or all of them."""

    def changed(self, value: Any) -> Any:
        """Of the same type, where that loses nothing."""
        if type(value) is float:
            return value * self.level if self.scaled else float(self.level)
        new = (
            np.asarray(value) * self.level if self.scaled else np.full(np.shape(value), self.level)
        )
        own = new.astype(np.asarray(value).dtype)
        new = own if np.allclose(own, new, rtol=1e-6 * (own.dtype.kind == "f"), atol=0) else new
        if isinstance(value, np.ndarray | np.generic):
            return new[()]
        return tuple(new.tolist()) if isinstance(value, tuple) else new.tolist()

    def make(self, make: Callable[[], Env]) -> Env:
        if self.built is _ABSENT:
            return _Held(make(), self)
        with self.pinned(lambda _: self.changed(self.built)) as pin:
            env = make()
        if pin is not None and not pin.used and _constructor_reads(self.kind, pin.name):
            self._derive(list_layers(env)[self.place.layer])
        self.place.write(env, self.changed(self.built))
        return _Held(env, self)

    @contextmanager
    def pinned(self, change: Callable[[Any], Any]) -> Iterator[_Pin | None]:
        """The class is as it was afterwards, and other threads notice nothing meanwhile."""
        name = self.place.path[0]
        with _ONE_AT_A_TIME:
            default = getattr_static(self.kind, name, _ABSENT)
            if len(self.place.path) > 1 or isdatadescriptor(default):
                yield None
                return
            own = name in vars(self.kind)
            setattr(self.kind, name, pin := _Pin(name, change, default))
            try:
                yield pin
            finally:
                setattr(self.kind, name, default) if own else delattr(self.kind, name)

    def _derive(self, copied: Any) -> None:
        """A copy of the user's own environment ran no constructor, so ask two new ones."""
        options = getattr(getattr(copied, "spec", None), "kwargs", {})
        refusal = InputError(
            "the constructor derives other values from it, which cannot be worked out for an "
            "environment that is already made. Give its id, or a function that makes it."
        )
        try:
            plain = vars(self.kind(**options))
        except TypeError:
            raise refusal from None
        with self.pinned(lambda _: self.changed(self.built)):
            shifted = vars(self.kind(**options))
        for name, value in shifted.items():
            if is_numeric(value) and not same(value, plain.get(name)):
                if not same(plain.get(name), getattr(copied, name, None)):
                    raise refusal
                setattr(copied, name, value)


class _Pin:
    def __init__(self, name: str, change: Callable[[Any], Any], default: Any) -> None:
        self.name, self._change, self._default = name, change, default
        self._thread, self.used = threading.get_ident(), False

    def _shifted(self, value: Any) -> Any:
        if threading.get_ident() != self._thread or not is_numeric(value):
            return value
        self.used = True
        return self._change(value)

    def __get__(self, instance: Any, kind: type | None = None) -> Any:
        if instance is not None and self.name in vars(instance):
            return vars(instance)[self.name]
        if self._default is _ABSENT:
            raise AttributeError(self.name)
        return self._default if instance is None else self._shifted(self._default)

    def __set__(self, instance: Any, value: Any) -> None:
        vars(instance)[self.name] = self._shifted(value)


def _constructor_reads(kind: type, name: str) -> bool:
    codes = (getattr(vars(base).get("__init__"), "__code__", None) for base in kind.__mro__)
    steps = (step for code in codes if code for step in dis.get_instructions(code))
    return any(step.opname == "LOAD_ATTR" and step.argval == name for step in steps)


class _Held(gym.Wrapper[Any, Any, Any, Any]):
    """Applies an override at each reset. A scale applies to whatever that reset assigns."""

    _preserved_declarations = ALL_DECLARATIONS

    def __init__(self, env: Env, override: Override) -> None:
        super().__init__(env)
        self._override, self._written, self._resets = override, override.place.read(env), 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        override, self._resets = self._override, self._resets + 1
        assigned: list[Any] = []

        def shifted(value: Any) -> Any:
            # A new draw may happen to equal the last shifted value.
            due = not assigned and self._resets <= override.assigning_resets
            if due or not same(value, self._written):
                if override.scaled and assigned and not same(value, assigned[0]):
                    raise InputError("reset works it out in several steps, so it cannot be scaled.")
                assigned.append(value)
                self._written = override.changed(value)
            return copy.copy(self._written)

        if self._written is not _ABSENT:
            override.place.write(self.env, copy.copy(self._written))
        with override.pinned(shifted):
            start = self.env.reset(seed=seed, options=options)
        override.place.write(self.env, shifted(override.place.read(self.env)))
        return start
