"""The other tools. Each function sets its job up, and gives a function that solves it."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from benchmarks.models import Arrays

Job = Callable[[], float]


def quantecon(arrays: Arrays, discount: float) -> Job:
    from quantecon.markov import DiscreteDP

    states, actions = arrays.shape
    indices = np.repeat(np.arange(states), actions), np.tile(np.arange(actions), states)
    problem = DiscreteDP(arrays.signals["reward"].ravel(), arrays.transitions, discount, *indices)
    return lambda: float(problem.solve("mpi", epsilon=1e-6, max_iter=10**6).v @ arrays.initial)


def _with_sink(arrays: Arrays, matrix: sparse.csr_array) -> sparse.coo_array:
    """Storm does not discount these queries, so each step ends in a sink with probability 1 − γ.

    The sink is the second last state, and the last one draws the start.
    """
    ending = np.full((matrix.shape[0], 1), 1 - arrays.discount)
    blocks = [
        [arrays.discount * matrix, ending, None],
        [None, np.ones((1, 1)), None],
        [arrays.initial[None, :], None, np.zeros((1, 1))],
    ]
    sparse_blocks = [[x if x is None else sparse.csr_array(x) for x in line] for line in blocks]
    whole = sparse.block_array(sparse_blocks, format="csr")
    whole.sort_indices()
    return whole.tocoo()


def _storm_model(arrays: Arrays, intervals: bool):
    import stormpy
    from stormpy import models

    states, actions = arrays.shape
    kind = stormpy.Interval if intervals else float
    entries = _with_sink(arrays, arrays.transitions)
    values = entries.data.tolist()
    if intervals:
        low, high = (_with_sink(arrays, arrays.scaled(x)).data.tolist() for x in (0.8, 1.2))
        values = list(map(stormpy.Interval, low, high, strict=True))
    builder = stormpy.datastructures.SparseMatrixBuilder[kind](
        force_dimensions=False, has_custom_row_grouping=True
    )
    groups = [*range(0, states * actions + 1, actions), states * actions + 1]
    builder.add_next_values(entries.row.tolist(), entries.col.tolist(), values, groups)
    labels = models.StateLabeling(states + 2)
    for label, state in (("sink", states), ("init", states + 1)):
        labels.add_label(label)
        labels.add_label_to_state(label, state)
    rewards = {
        name: models.SparseRewardModel[kind](
            optional_state_action_reward_vector=[
                kind(x) for x in [*paid.ravel().tolist(), 0.0, 0.0]
            ]
        )
        for name, paid in arrays.signals.items()
    }
    matrix = builder.build(overridden_column_count=states + 2)
    return models.SparseMdp[kind](models.SparseModelComponents[kind](matrix, labels, rewards))


def storm_intervals(arrays: Arrays) -> Job:
    import stormpy

    model = _storm_model(arrays, intervals=True)
    query = stormpy.parse_property('R{"reward"}max=? [F "sink"]')
    environment = stormpy.Environment()
    solver = environment.solver().min_max()
    solver.method = stormpy.environments.MinMaxMethod.VALUE_ITERATION
    solver.precision = stormpy.Rational(1e-6 * (1 - arrays.discount))
    solver.relative_termination_criterion = False
    mode = stormpy.UncertaintyResolutionMode.ROBUST

    def solve() -> float:
        result = stormpy.model_checking(
            model, query, uncertainty_resolution_mode=mode, environment=environment
        )
        return float(result.get_value(model.initial_states[0]))

    return solve


def storm_multi(arrays: Arrays, limits: dict[str, float], sound: bool) -> Job:
    import stormpy

    model = _storm_model(arrays, intervals=False)
    kept = ", ".join(f'R{{"{name}"}}<={limit} [C]' for name, limit in limits.items())
    query = stormpy.parse_property(f'multi(R{{"reward"}}max=? [C], {kept})')
    start = model.initial_states[0]
    environment = stormpy.environments.sound() if sound else stormpy.Environment()
    return lambda: float(
        stormpy.model_checking(model, query, environment=environment).get_value(start)
    )


def occupancy_lp(arrays: Arrays, limits: dict[str, float], method: str) -> Job:
    from scipy.optimize import linprog

    states, actions = arrays.shape
    leaving = sparse.kron(sparse.eye_array(states), np.ones((1, actions)))
    program = {
        "c": -arrays.signals["reward"].ravel(),
        "A_ub": np.array([arrays.signals[name].ravel() for name in limits]),
        "b_ub": list(limits.values()),
        "A_eq": (leaving - arrays.discount * arrays.transitions.T).tocsr(),
        "b_eq": arrays.initial,
    }
    return lambda: -float(linprog(**program, method=method).fun)
