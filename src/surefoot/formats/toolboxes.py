"""Models from the arrays of pymdptoolbox and QuantEcon. Sparse transitions stay sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from surefoot.arrays import Floats, Integers
from surefoot.core.labels import Labels
from surefoot.errors import InputError
from surefoot.tabular.assemble import MOST_STATES, refuse_oversize
from surefoot.tabular.from_transitions import Transitions
from surefoot.tabular.model import Model


def from_pymdptoolbox(P: Any, R: Any, initial: Any = None) -> Model:
    """A model with the signal `reward`, from pymdptoolbox's arrays.

    `P` is (A, S, S), or a list of A matrices (S, S), dense or sparse. `R` is (S,), (S, A), or laid
    out like `P`. In an (S, A) array, a reward of `-inf` bars the action.
    """
    if not _holds_matrices(P):
        raise InputError("P: give an (A, S, S) array, or a list of A matrices of shape (S, S).")
    laws = _stacked(P, "P")
    size, choices = laws.shape[1], len(P)
    state, action = np.divmod(np.arange(size * choices), choices)
    if not _holds_matrices(R):
        model = _from_pairs(_per_action(R, size, choices), laws, state, action, "P")
    else:
        amounts = _stacked(R, "R")
        if amounts.shape != laws.shape:
            raise InputError(f"R: its matrices must be like P's, {(choices, size, size)}.")
        _refuse_empty_rows(laws, state, action, "P")
        model = Model.from_arrays(sparse.csr_array(laws), {"reward": amounts})
    return model if initial is None else model.starting_from(initial)


def from_quantecon(
    R: Any, Q: Any = None, initial: Any = None, *, s_indices: Any = None, a_indices: Any = None
) -> Model:
    """A model with the signal `reward`, from a `DiscreteDP` or from its arrays.

    `R` is (S, A) and `Q` is (S, A, S). Or, for the L pairs of a state and an action in `s_indices`
    and `a_indices`, `R` is (L,) and `Q` is (L, S), dense or sparse. A reward of `-inf` bars the
    action. A `DiscreteDP`'s `beta` is not read: the discount belongs to the problem.
    """
    if hasattr(R, "R") and hasattr(R, "Q"):
        if any(given is not None for given in (Q, s_indices, a_indices)):
            raise InputError("A DiscreteDP brings its own arrays; give a start as initial=.")
        s_indices, a_indices = getattr(R, "s_indices", None), getattr(R, "a_indices", None)
        R, Q = R.R, R.Q
    if Q is None:
        raise InputError("Q: give both R and Q, or a DiscreteDP.")
    amounts, laws = _real(R, "R"), _real(Q, "Q")
    paired = s_indices is not None or a_indices is not None
    fits = laws.ndim == 2 if paired else laws.ndim == 3 and laws.shape[0] == laws.shape[2]
    if not fits or amounts.shape != laws.shape[:-1] or 0 in laws.shape:
        raise InputError(
            f"R has the shape {amounts.shape} and Q has {laws.shape}. They must be (S, A) and "
            "(S, A, S); or, with s_indices and a_indices, (L,) and (L, S)."
        )
    size, amounts = laws.shape[-1], _dense(amounts).ravel()
    if paired:
        state = _indices(s_indices, "s_indices", len(amounts), size)
        action = _indices(a_indices, "a_indices", len(amounts), MOST_STATES)
        _refuse_repeated_pairs(state, action)
    else:
        state, action = np.divmod(np.arange(len(amounts)), laws.shape[1])
    model = _from_pairs(amounts, laws.reshape((-1, size)), state, action, "Q")
    return model if initial is None else model.starting_from(initial)


def _real(array: Any, name: str) -> Any:
    """The array, dense or sparse as it was."""
    try:
        array = array if sparse.issparse(array) else np.asarray(array)
        if array.dtype.kind in "biuf":
            return array
    except ValueError:
        pass
    raise InputError(f"{name}: this is not a rectangular array of real numbers.")


def _dense(per_action: Any) -> Floats:
    dense = per_action if isinstance(per_action, np.ndarray) else per_action.toarray()
    return np.asarray(dense, np.float64)


def _is_list(array: Any) -> bool:
    boxed = isinstance(array, np.ndarray) and array.dtype == object and array.ndim == 1
    return boxed or isinstance(array, list | tuple)


def _holds_matrices(array: Any) -> bool:
    """Whether this has one matrix for each action."""
    if _is_list(array):
        return len(array) > 0 and _real(array[0], "the first entry").ndim == 2
    return isinstance(array, np.ndarray) and array.ndim == 3 and len(array) > 0


def _stacked(matrices: Any, name: str) -> Any:
    """One matrix with the row `s·A + a`, which is sparse if any of these is."""
    parts = [_real(matrix, f"{name}[{a}]") for a, matrix in enumerate(matrices)]
    size, choices = parts[0].shape[0], len(parts)
    for a, part in enumerate(parts):
        if part.shape != (size, size) or not size:
            raise InputError(
                f"{name}[{a}] has the shape {part.shape}, not (S, S): pymdptoolbox's layout is "
                "(A, S, S). For (S, A, S), use Model.from_arrays."
            )
    refuse_oversize(size, size * choices)
    if not any(sparse.issparse(part) for part in parts):
        return np.stack(parts, axis=1, dtype=np.float64).reshape(-1, size)
    by_action = sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return by_action[np.arange(choices * size).reshape(choices, size).T.ravel()]


def _per_action(R: Any, size: int, choices: int) -> Floats:
    """The reward of each row `s·A + a`."""
    amounts = _real(list(R) if _is_list(R) else R, "R")
    # pymdptoolbox's manual reads such a list as (A, S) by state, its code reads it by next state,
    # and it may have been meant as (S, A).
    if _is_list(R) and amounts.ndim == 2 and len(amounts) == choices:
        raise InputError("R: a list of vectors is ambiguous. Give a NumPy array of shape (S, A).")
    if amounts.shape == (size,):
        return np.repeat(_dense(amounts), choices)
    if amounts.shape != (size, choices):
        raise InputError(
            f"R has the shape {amounts.shape}. It must be (S,), (S, A) or (A, S, S), where "
            f"S = {size} and A = {choices}."
        )
    return _dense(amounts).ravel()


def _indices(given: Any, name: str, length: int, size: int) -> Integers:
    indices = np.empty(0) if given is None else _real(given, name)
    if indices.shape != (length,) or indices.dtype.kind not in "iu":
        raise InputError(f"{name}: give {length} whole numbers, one for each row of Q.")
    for at in np.flatnonzero((indices < 0) | (indices >= size))[:1]:
        raise InputError(f"{name}[{at}] is {indices[at]}; it must be from 0 to {size - 1}.")
    return indices.astype(np.int64)


def _refuse_repeated_pairs(state: Integers, action: Integers) -> None:
    keys = np.sort(state * MOST_STATES + action)
    for key in keys[1:][keys[1:] == keys[:-1]][:1]:
        pair = f"state {key // MOST_STATES}, action {key % MOST_STATES}"
        raise InputError(f"s_indices and a_indices list {pair} twice.")


def _refuse_empty_rows(laws: Any, state: Integers, action: Integers, name: str) -> None:
    """A model would take such a row as barred, and drop its reward without a word."""
    for row in np.flatnonzero(np.ravel(abs(laws).sum(axis=1)) == 0)[:1]:
        raise InputError(
            f"{name} (state {state[row]}, action {action[row]}): the probabilities sum to 0, not "
            "1. To bar an action, give it a reward of -inf."
        )


def _from_pairs(amounts: Floats, laws: Any, state: Integers, action: Integers, name: str) -> Model:
    """The model that has a reward and a row of `laws` for each pair of a state and an action."""
    states = Labels("state", range(laws.shape[1]))
    actions = Labels("action", range(int(action.max()) + 1))
    allowed = np.flatnonzero(amounts != -np.inf)
    amounts, state, action = amounts[allowed], state[allowed], action[allowed]
    for stuck_state in np.flatnonzero(np.bincount(state, minlength=len(states)) == 0)[:1]:
        raise InputError(
            f"R: state {stuck_state} has no action with a finite reward, so its value is "
            "undefined. Give it one; a terminal state has a self-loop with the reward 0."
        )
    rows = sparse.csr_array(laws, dtype=np.float64)[allowed]
    _refuse_empty_rows(rows, state, action, name)
    entries = rows.tocoo()
    return Transitions(
        states=states,
        actions=actions,
        state=state[entries.row],
        action=action[entries.row],
        next_state=entries.col,
        laws={"probability": entries.data},
        signals={"reward": amounts[entries.row]},
        place=lambda entry: f"{name} and R",
    ).to_model(readings={"reward": "action"})
