import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse

from surefoot.errors import InputError
from surefoot.formats.toolboxes import from_pymdptoolbox, from_quantecon
from tests.formats.foreign_checks import iterate, outcomes

# As many actions as states, so that a swap of the axes would pass every check of the shapes.
P = np.array([[[0.5, 0.5], [0, 1]], [[1, 0], [0.25, 0.75]]])
PER_MOVE = np.array([[[1.0, 2], [3, 4]], [[5, 6], [7, 8]]])
PER_ACTION = np.array([[1.0, 2], [3, 4]])
Q = P.swapaxes(0, 1)


def expected(reward):
    return {
        (s, a): [(t, P[a, s, t], reward(s, a, t)) for t in range(2) if P[a, s, t]]
        for s in range(2)
        for a in range(2)
    }


def boxed(matrices):
    box = np.empty(len(matrices), object)
    box[:] = [sparse.csr_matrix(matrix) for matrix in matrices]
    return box


FORMS = [np.array, list, np.ndarray.tolist, boxed, lambda x: (sparse.coo_array(x[0]), x[1])]


@pytest.mark.parametrize("laws", FORMS)
def test_pymdptoolbox_forms(laws):
    rewards = [
        *((form(PER_MOVE), lambda s, a, t: PER_MOVE[a, s, t]) for form in FORMS),
        (PER_ACTION, lambda s, a, t: PER_ACTION[s, a]),
        (sparse.csr_matrix(PER_ACTION), lambda s, a, t: PER_ACTION[s, a]),
        (np.array([5, 6]), lambda s, a, t: 5 + s),
        ([5, 6], lambda s, a, t: 5 + s),
    ]
    for R, reward in rewards:
        model = from_pymdptoolbox(laws(P), R, 1)
        assert outcomes(model, "reward") == expected(reward)
        assert model.initial.tolist() == [0, 1]


def test_quantecon_forms():
    pairs = {"s_indices": [1, 0, 1, 0], "a_indices": [1, 0, 0, 1]}
    R, rows = PER_ACTION[*pairs.values()], Q[*pairs.values()]
    models = [
        from_quantecon(PER_ACTION, Q),
        from_quantecon(R.tolist(), rows.tolist(), **pairs),
        from_quantecon(R, sparse.lil_matrix(rows), **pairs),
        from_quantecon(SimpleNamespace(R=PER_ACTION, Q=Q, s_indices=None, a_indices=None)),
        from_quantecon(SimpleNamespace(R=R, Q=sparse.csr_matrix(rows), **pairs), initial=0),
    ]
    for model in models:
        assert outcomes(model, "reward") == expected(lambda s, a, t: PER_ACTION[s, a])
        assert model.signals["reward"].reading == "action"


def test_minus_infinity_bars_an_action_whatever_its_row_holds():
    R = np.array([[5, 10], [-1, -np.inf]])
    laws = np.array([[[0.5, 0.5], [0, 1]], [[0, 1], [np.nan, 7]]])
    for model in (from_quantecon(R, laws), from_pymdptoolbox(laws.swapaxes(0, 1), R)):
        assert list(outcomes(model)) == [(0, 0), (0, 1), (1, 0)]
        # v1 = -1 / 0.05, and v0 = 5 + 0.95 (v0 + v1) / 2.
        assert iterate(model, "reward", discount=0.95) == pytest.approx([-60 / 7, -20])


def test_sparse_input_stays_sparse():
    size = 20_000
    stay, index = sparse.identity(size, format="csr"), np.arange(size)
    from_pymdptoolbox(P, PER_MOVE), from_quantecon(PER_ACTION, Q)  # compiling takes memory too
    tracemalloc.start()
    models = [
        from_pymdptoolbox([stay, stay], [stay, 2 * stay]),
        from_pymdptoolbox([stay, stay], np.ones((size, 2))),
        from_quantecon(np.ones(size), stay, s_indices=index, a_indices=index % 2),
    ]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [len(model.successor) for model in models] == [2 * size, 2 * size, size]
    assert peak < size * size / 4


def paired(s_indices, a_indices):
    return from_quantecon([1, 2], P[0], s_indices=s_indices, a_indices=a_indices)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: from_pymdptoolbox(np.ones((3, 2, 3)) / 3, np.ones(3)), r"layout is \(A, S, S\)"),
        (lambda: from_pymdptoolbox(P[0], PER_ACTION), r"P: give an \(A, S, S\) array"),
        (lambda: from_pymdptoolbox(P, np.ones(3)), r"R has the shape \(3,\)"),
        (lambda: from_pymdptoolbox(P, PER_MOVE[:1]), "must be like P's"),
        (lambda: from_pymdptoolbox(P, PER_ACTION.tolist()), "a list of vectors is ambiguous"),
        (lambda: from_pymdptoolbox(P * [1, 0], PER_MOVE), r"state 1, action 0.*sum to 0"),
        (lambda: from_quantecon(PER_ACTION, Q * [1, 0]), r"state 1, action 0.*sum to 0"),
        (lambda: from_quantecon(PER_ACTION * np.inf, Q), "signal 'reward' is inf"),
        (lambda: from_quantecon(PER_ACTION * -np.inf, Q), "state 0 has no action with a finite"),
        (lambda: from_pymdptoolbox(P, np.array([1, -np.inf])), "state 1 has no action"),
        (lambda: paired([0, 0], [0, 1]), "state 1 has no action"),
        (lambda: from_quantecon(PER_ACTION, [[1], [1, 2]]), "Q: this is not a rectangular"),
        (lambda: from_quantecon(Q, PER_ACTION), r"They must be \(S, A\)"),
        (lambda: from_quantecon(PER_ACTION), "give both R and Q"),
        (lambda: from_quantecon(SimpleNamespace(R=PER_ACTION, Q=Q), 0), "as initial="),
        (lambda: paired([0, 1], None), "a_indices: give 2 whole numbers"),
        (lambda: paired([0, 2], [0, 0]), r"s_indices\[1\] is 2"),
        (lambda: paired([0, 0], [0, 0]), "state 0, action 0 twice"),
    ],
)
def test_errors(build, message):
    with pytest.raises(InputError, match=message):
        build()
