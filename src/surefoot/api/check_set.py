"""A checker for the sets that users write."""

from collections.abc import Iterator

import numpy as np

from surefoot.arrays import Floats, Integers
from surefoot.core.options import whole_number
from surefoot.core.problem import as_number
from surefoot.errors import InputError
from surefoot.tabular.model import Model
from surefoot.tabular.set_checks import RowCheck
from surefoot.uncertainty.custom import CustomSet, Outcomes

_Row = tuple[str, int, int, Integers, Floats]
"""Its place, state, action, listed successors and their probabilities."""

_STATES = 6


def check_set(
    custom_set: CustomSet,
    model: Model | None = None,
    *,
    rows: int = 20,
    states: int | None = None,
    seed: int = 0,
    tolerance: float = 1e-6,
) -> int:
    """Test a set's `worst_law`, and give the number of laws that were checked.

    The first failure is an InputError that names the property and shows the row. Passing is
    evidence and not proof: the checks cannot know which set was meant.

    Up to `rows` rows are drawn from `model`. Without one they are random, over `states` states (6
    by default). `tolerance` is the error allowed in an expected value, where the values span 1.
    """
    if not isinstance(custom_set, CustomSet):
        raise InputError(
            f"check_set takes an instance of a CustomSet subclass, as in MySet(0.1), "
            f"not {custom_set!r}."
        )
    radii, count = np.asarray(custom_set.radius), whole_number(rows, "rows", 1)
    if not radii.any():
        raise InputError(f"{custom_set.name}: at radius 0 there is little to check. Give another.")
    if (tolerance := as_number(tolerance, "tolerance")) <= 0:
        raise InputError(f"tolerance must be above 0, not {tolerance:g}.")
    generator = np.random.default_rng(whole_number(seed, "seed", 0))
    shape = _shape(radii, model, states)
    drawn = (
        _random_rows(shape, count, generator)
        if model is None
        else _model_rows(model, count, generator)
    )
    calls = 0
    for place, state, action, successors, nominal in drawn:
        if not custom_set.keep_support:
            unlisted = np.setdiff1d(np.arange(shape[0]), successors)
            successors = np.append(successors, unlisted)
            nominal = np.append(nominal, np.zeros(len(unlisted)))
        radius = float(radii[state, action] if radii.ndim else radii)
        row = Outcomes(state, action, successors, nominal, np.zeros(len(nominal)), radius)
        check = RowCheck(custom_set, row, place, tolerance)
        check.run(generator)
        calls += check.calls
    return calls


def _shape(radii: Floats, model: Model | None, states: int | None) -> tuple[int, int]:
    """How many states and actions the rows are drawn from."""
    if model is None:
        size, choices = radii.shape if radii.ndim else (_STATES, 1)
        shape = (size if states is None else whole_number(states, "states", 1)), choices
    elif not isinstance(model, Model):
        raise InputError(f"Expected a Model, not {type(model).__name__}.")
    elif states is not None:
        raise InputError("states: it is for random rows, so give either it or a model.")
    elif not model.has_nominal:
        raise InputError("The model has no nominal law for the set to lie around.")
    else:
        shape = len(model.states), len(model.actions)
    if radii.ndim and radii.shape != shape:
        raise InputError(
            f"The radii have shape {radii.shape}, but there are {shape[0]} states and "
            f"{shape[1]} actions."
        )
    return shape


def _model_rows(model: Model, count: int, generator: np.random.Generator) -> Iterator[_Row]:
    total = len(model.row_action)
    for row in np.sort(generator.choice(total, min(count, total), replace=False)).tolist():
        span = slice(model.row_start[row], model.row_start[row + 1])
        state, action = int(model.row_state[row]), int(model.row_action[row])
        successors = model.successor[span].astype(np.int64)
        yield model.describe_row(row), state, action, successors, model.probability[span]


def _random_rows(
    shape: tuple[int, int], count: int, generator: np.random.Generator
) -> Iterator[_Row]:
    """In turn: a full row, a sparse one, one with a listed zero, a certain one, and a repeat."""
    for row in range(count):
        kind, some = row % 5, int(generator.integers(min(2, shape[0]), shape[0] + 1))
        successors = generator.permutation(shape[0])[: {0: shape[0], 3: 1}.get(kind, some)]
        if kind == 4:
            successors = np.append(successors, successors[0])
        weights = generator.integers(1, 20, len(successors)).astype(np.float64)
        if kind == 2 and len(weights) > 1:
            weights[0] = 0.0
        state, action = generator.integers(shape).tolist()
        place = f"random row {row} (state {state}, action {action})"
        yield place, state, action, successors, weights / weights.sum()
