"""Results as strict JSON and back, guided by the types of their dataclass fields."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from surefoot.errors import InputError

# JSON has no numbers for these, so they are written as text.
_NOT_FINITE = ("inf", "-inf", "nan")
_field_types = cache(get_type_hints)


def to_json(value: Any) -> Any:
    """Plain lists, dictionaries, text and finite numbers. Anything else becomes its text."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if dataclasses.is_dataclass(value):
        return {f.name: to_json(getattr(value, f.name)) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): to_json(item) for key, item in value.items()}
    return [to_json(item) for item in value] if isinstance(value, list | tuple) else str(value)


def record_from_json[Record](kind: type[Record], data: Any, place: str, **given: Any) -> Record:
    """A dataclass from its saved fields and the `given` ones. Absent ones take their defaults."""
    saved, types = from_json(dict, data, place), _field_types(kind)  # type: ignore[arg-type]
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        name = field.name
        if name in saved and name not in given:
            given[name] = from_json(types[name], saved[name], f"{place}.{name}")
        elif name not in given and field.default is field.default_factory:  # neither is set
            raise InputError(f"{place}.{name} is missing.")
    return kind(**given)


def from_json(kind: Any, data: Any, place: str) -> Any:
    """A value of the given type, or an error that begins with `place`."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if kind in (Any, float) and isinstance(data, str) and data in _NOT_FINITE:
        return float(data)
    if kind is Any or (origin is Literal and data in parts):
        return data
    if origin in (Union, UnionType):
        if any(type(data) is part for part in parts):
            return data
        return from_json(parts[0], data, place)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return record_from_json(kind, data, place)
    if origin in (list, tuple) and isinstance(data, list):
        fixed = origin is tuple and ... not in parts
        if not fixed or len(parts) == len(data):
            return origin(
                from_json(parts[i if fixed else 0], item, f"{place}[{i}]")
                for i, item in enumerate(data)
            )
    if origin in (dict, Mapping) and parts and isinstance(data, dict):
        return {key: from_json(parts[1], item, f"{place}.{key}") for key, item in data.items()}
    if type(data) is kind or (kind is float and type(data) is int):
        return data
    raise InputError(f"{place} cannot be {data!r:.60}.")
