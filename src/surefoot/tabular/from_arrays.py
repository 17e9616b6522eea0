"""Models from dense and sparse arrays."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from surefoot.arrays import Floats
from surefoot.core.labels import Labels, as_list
from surefoot.errors import InputError
from surefoot.tabular.assemble import Draft, assemble, offsets, refuse_oversize
from surefoot.tabular.model import Model, Signal


def model_from_arrays(
    transitions: Any,
    signals: Mapping[str, Any],
    low: Any,
    high: Any,
    states: Iterable[Hashable] | None,
    actions: Iterable[Hashable] | None,
    terminal: Iterable[Hashable],
    counts: bool,
) -> Model:
    """See `Model.from_arrays`."""
    given = {"count" if counts else "probability": transitions, "low": low, "high": high}
    laws = {name: _matrix(array, name) for name, array in given.items() if array is not None}
    if not laws:
        raise InputError("transitions: give an array, or both low and high.")
    if not isinstance(signals, Mapping):
        raise InputError("signals: give a mapping from names to arrays, such as {'profit': r}.")
    if len({matrix.shape for matrix in laws.values()}) > 1:
        raise InputError("low and high must have the same shape as transitions.")
    pattern = _pattern(list(laws.values()))
    size, choices = pattern.shape[1], pattern.shape[0] // pattern.shape[1]
    sizes = np.diff(pattern.indptr)
    rows = np.flatnonzero(sizes)
    if not len(rows):
        raise InputError("transitions: every row is zero, so no action is allowed anywhere.")
    draft = Draft(
        states=Labels.checked("state", states, size),
        actions=Labels.checked("action", actions, choices),
        row_state=(rows // choices).astype(np.uint32),
        row_action=(rows % choices).astype(np.uint32),
        row_start=offsets(sizes[rows]),
        successor=pattern.indices[: pattern.nnz].astype(np.uint32),
        laws={name: _on_pattern(matrix, pattern) for name, matrix in laws.items()},
        signals={str(n): _signal(str(n), array, pattern, rows) for n, array in signals.items()},
        place=lambda outcome: "arrays",
    )
    del rows, sizes
    stated = [draft.row_sums(numbers) != 0 for numbers in draft.laws.values()]
    if "probability" in laws and "high" in laws:
        stated = stated[:1]
    negative = any(numbers.min() < 0 for numbers in draft.laws.values())
    draft.keep_rows(np.any(stated, axis=0) | negative)
    ended = np.zeros(size, np.bool_)
    ended[[draft.states.position(state, "terminal") for state in as_list(terminal)]] = True
    return assemble(draft, ended)


def _is_sparse(array: Any) -> bool:
    return sparse.issparse(array)


def _numbers(array: Any, name: str) -> Floats:
    try:
        if np.iscomplexobj(array):
            raise TypeError
        return np.asarray(array, dtype=np.float64)
    except TypeError, ValueError:
        raise InputError(f"{name}: this is not a rectangular array of real numbers.") from None


def _matrix(array: Any, name: str) -> Any:
    """A dense or sparse layout, as a CSR matrix with one row for each state and action."""
    name = name if name in ("low", "high") else "transitions"
    if _is_sparse(array):
        if array.ndim != 2 or 0 in array.shape or array.shape[0] % array.shape[1]:
            raise InputError(f"{name}: a sparse array must be (S·A, S), not {array.shape}.")
        _numbers(np.zeros(0, array.dtype), name)
        refuse_oversize(array.shape[1], max(array.nnz, array.shape[0]))
        matrix = sparse.csr_array(array)
        if matrix.nnz and not 0 <= matrix.indices.min() <= matrix.indices.max() < array.shape[1]:
            raise InputError(f"{name}: a column index lies outside the {array.shape[1]} states.")
        return matrix
    dense = _numbers(array, name)
    if dense.ndim != 3 or dense.shape[0] != dense.shape[2] or not dense.size:
        raise InputError(f"{name}: a dense array must be (S, A, S), not {dense.shape}.")
    return sparse.csr_array(dense.reshape(-1, dense.shape[2]))


def _same_pattern(one: Any, other: Any) -> bool:
    return one is other or (
        np.array_equal(one.indptr, other.indptr) and np.array_equal(one.indices, other.indices)
    )


def _pattern(matrices: list[Any]) -> Any:
    """A matrix that stores every entry that any of these stores, explicit zeros included."""
    if all(_same_pattern(matrices[0], other) for other in matrices[1:]):
        return matrices[0]
    marks = [sparse.csr_array((np.ones(m.nnz), m.indices, m.indptr), m.shape) for m in matrices]
    union = sum(marks[1:], marks[0])
    union.sum_duplicates()
    return union


def _on_pattern(matrix: Any, pattern: Any) -> Floats:
    if _is_sparse(matrix) and _same_pattern(matrix, pattern):
        return np.array(matrix.data[: pattern.nnz], dtype=np.float64)
    rows = np.repeat(np.arange(pattern.shape[0]), np.diff(pattern.indptr))
    return np.asarray(matrix[rows, pattern.indices[: pattern.nnz]], dtype=np.float64).ravel()


def _signal(name: str, array: Any, pattern: Any, rows: Any) -> Signal:
    size, choices = pattern.shape[1], pattern.shape[0] // pattern.shape[1]
    if _is_sparse(array) and array.shape == pattern.shape:
        _numbers(np.zeros(0, array.dtype), name)
        return Signal("transition", _on_pattern(sparse.csr_array(array), pattern))
    by_action = _is_sparse(array) and array.shape == (size, choices)
    amounts = _numbers(array.toarray() if by_action else array, name)
    if amounts.shape in ((size, choices), (size * choices,)):
        return Signal("action", amounts.ravel()[rows])
    if amounts.shape == (size,):
        return Signal("action", amounts[rows // choices])
    if amounts.shape not in ((size, choices, size), pattern.shape):
        raise InputError(
            f"signal {name!r}: the shape is {amounts.shape}; it must be (S, A) = "
            f"{(size, choices)} or (S, A, S) = {(size, choices, size)}."
        )
    amounts = amounts.reshape(pattern.shape)
    dense = amounts[rows]
    if (dense == dense[:, :1]).all():
        return Signal("action", dense[:, 0].copy())
    return Signal("transition", _on_pattern(amounts, pattern), dense)
