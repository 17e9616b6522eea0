"""One step of Constrained Policy Optimization (Achiam et al.) on a network.

It is the step that tables take, solved in the span of H⁻¹[g, u]. It departs from the paper where
that could stall: H is damped, a violation beyond reach is lessened as far as the trust region
allows, and a candidate passes if it lessens the violations, without having to end them.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.arrays import Floats
from surefoot.online.curvature import Jacobian, conjugate_gradient
from surefoot.online.laws import Law, Softmax
from surefoot.optimize.span_step import recover_in_span, solve_in_span

ITERATIONS = 10
_CURVATURE_ROWS = 4096
_BACKTRACKS, _BACKTRACK_FACTOR = 10, 0.8

# A step is asked for at most this share of what it could do for one limit. The rest still serves
# the objective, which pure recovery would wreck.
_MOST_EFFORT = 0.75
# A step along a limit misses it by second-order terms, which may be this share of its reach.
_CURVING = 0.1
_RIDGE = 1e-8


@dataclass(frozen=True, eq=False)
class Samples:
    """A batch as the update sees it, in a random order."""

    inputs: Tensor
    chosen: Tensor
    weights: Tensor
    """Each decision's share of the divergence. They sum to one."""
    slopes: Tensor
    """By term and decision: Σ slope·(π'/π − 1) estimates the term's change, in its own units.

    The first term is the objective, and the others are costs, for which less is better.
    """
    openness: Tensor | None = None
    """For a softmax: each decision's weight on the log barrier, which adds to the objective."""


@dataclass(frozen=True)
class Outcome:
    divergence: float
    """Zero if no candidate passed, and the policy is as it was."""
    prices: Floats
    """The local program's multiplier for each cost."""
    reach: Floats
    """The most that the step could have changed each cost."""


def improve(
    actor: nn.Module,
    law_of: type[Law],
    samples: Samples,
    violations: Floats,
    effort: Floats,
    radius: float,
    damping: float,
) -> Outcome:
    """Move the actor's parameters. `effort` adds that share of its reach to each violation."""
    parameters = [parameter for parameter in actor.parameters() if parameter.requires_grad]
    outputs = actor(samples.inputs)
    law, jacobian = law_of(outputs.detach()), Jacobian(outputs, parameters)
    score = law.score(samples.chosen)
    gradients = torch.stack([jacobian.pull(score * slope[:, None]) for slope in samples.slopes])
    if samples.openness is not None:
        barrier, pull = Softmax(outputs.detach()).barrier()
        gradients[0] += jacobian.pull(pull * samples.openness[:, None])
    inputs, weights = samples.inputs[:_CURVATURE_ROWS], samples.weights[:_CURVATURE_ROWS, None]
    if len(inputs) < len(outputs):
        weights = weights / weights.sum()
    if not inputs.is_floating_point():  # a table's states repeat, and each needs only one row
        states, places = inputs[:, 0].unique(return_inverse=True)
        inputs = states[:, None]
        weights = weights.new_zeros(inputs.shape).index_add_(0, places, weights)
    few = law
    if len(inputs) < len(outputs) or not inputs.is_floating_point():
        outputs = actor(inputs)
        few, jacobian = law_of(outputs.detach()), Jacobian(outputs, parameters)

    def product(direction: Tensor) -> Tensor:
        return jacobian.pull(few.metric(jacobian.push(direction)) * weights) + damping * direction

    directions, gram = conjugate_gradient(product, gradients, ITERATIONS)
    reach = np.sqrt(2 * radius * gram.diagonal()[1:].clip(0))
    coefficients = choose_step(gram, violations + effort * reach, radius)
    step = (torch.from_numpy(coefficients).to(directions.device) @ directions.double()).float()
    before = law.log_density(samples.chosen)
    recovering = bool((violations + effort * reach > 0).any())
    allowed = np.maximum(-violations, 0) + _CURVING * reach

    def passing_divergence() -> float | None:
        moved = actor(samples.inputs)
        divergence = float(samples.weights @ law.divergence(moved))
        gains = torch.expm1(law_of(moved).log_density(samples.chosen) - before)
        changes = (samples.slopes @ gains).cpu().numpy()
        if samples.openness is not None:
            changes[0] += float(samples.openness @ (Softmax(moved).barrier()[0] - barrier))
        kept = divergence <= radius and (changes[1:] <= allowed).all()
        return divergence if kept and (recovering or changes[0] > 0) else None

    prices = -coefficients[1:] / coefficients[0] if coefficients[0] > 0 else 0 * reach
    return Outcome(search_line(parameters, step, passing_divergence), prices.clip(0), reach)


def choose_step(gram: Floats, violations: Floats, radius: float) -> Floats:
    """The step's coefficients on H⁻¹[g, u]. There is always one, if only zero."""
    gram = gram + _RIDGE * np.diag(gram.diagonal())
    reach = np.sqrt(2 * radius * gram.diagonal()[1:].clip(0))
    asked = np.minimum(violations, _MOST_EFFORT * reach)
    try:
        found = solve_in_span(gram, asked, radius)
        if found is None and (recovery := recover_in_span(gram, asked, radius)) is not None:
            # Ask of each cost nearly what the recovery step would give it.
            given = -gram[1:] @ recovery
            asked = np.minimum(asked, given - (1 - _MOST_EFFORT) * np.abs(given))
            found = solve_in_span(gram, asked, radius)
            found = recovery if found is None else found
    except ArithmeticError:  # the next batch poses another program
        found = None
    return np.zeros(len(gram)) if found is None else found


@torch.no_grad()
def search_line(
    parameters: list[nn.Parameter], step: Tensor, judge: Callable[[], float | None]
) -> float:
    """Keep the longest candidate that `judge` gives a number for, or else the old parameters."""
    old = [parameter.clone() for parameter in parameters]
    pieces = step.split([parameter.numel() for parameter in parameters])
    for backtracks in range(_BACKTRACKS):
        for parameter, start, piece in zip(parameters, old, pieces, strict=True):
            parameter.copy_(start + _BACKTRACK_FACTOR**backtracks * piece.view_as(start))
        if (found := judge()) is not None:
            return found
    for parameter, start in zip(parameters, old, strict=True):
        parameter.copy_(start)
    return 0.0
