"""The contract between a set's inner minimisation and the kernels that sweep a model.

A set supplies `minimise(tag, row, size, radius)`, which writes into `row.law[:size]` the law in the
set with the lowest expectation of `row.value[:size]`. The sweep has already listed any unlisted
successors that the set may reach, as outcomes of nominal probability zero. `tag` is an instance of
a named tuple class that belongs to the set; Numba specialises and caches the sweeps on that class.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from numba.extending import overload

from surefoot.arrays import Floats, Indices
from surefoot.compiled import OPTIONS


class Row(NamedTuple):
    """One thread's workspace: the outcomes of the state and action in hand."""

    value: Floats
    nominal: Floats
    low: Floats
    high: Floats
    law: Floats
    work: Floats
    amount: Floats
    successor: Indices
    order: Indices


class NominalTag(NamedTuple):
    """Marks the set that holds only the row itself."""

    unused: int = 0


_MINIMISERS: dict[type, Callable[..., None]] = {}


def minimises[Function: Callable[..., None]](tag: type) -> Callable[[Function], Function]:
    """Register the inner minimisation for sets that carry this tag."""

    def register(function: Function) -> Function:
        _MINIMISERS[tag] = function
        return function

    return register


def minimise(tag: Any, row: Row, size: int, radius: float) -> None:
    """Run the tag's inner minimisation. Inside a kernel the choice is made at compile time."""
    _MINIMISERS[type(tag)](tag, row, size, radius)


def is_robust(tag: Any) -> bool:
    """Whether nature has any choice. Inside a kernel this is a compile-time constant."""
    return not isinstance(tag, NominalTag)


@overload(minimise, jit_options={**OPTIONS, "forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
def _minimise(tag: Any, row: Any, size: Any, radius: Any) -> Callable[..., None]:
    return _MINIMISERS[tag.instance_class]


@overload(is_robust, jit_options={**OPTIONS, "forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
def _is_robust(tag: Any) -> Callable[..., bool]:
    robust = tag.instance_class is not NominalTag
    return lambda tag: robust


@minimises(NominalTag)
def _keep(tag: NominalTag, row: Row, size: int, radius: float) -> None:
    for j in range(size):
        row.law[j] = row.nominal[j]
