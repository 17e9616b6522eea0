"""Natural gradients without a matrix: Fisher products, and block conjugate gradient."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from surefoot.arrays import Floats

# A direction this short, after the earlier ones are taken out, is single-precision rounding.
_NEGLIGIBLE = 1e-4


class Jacobian:
    """The derivative J of a batch's outputs in the parameters, from one forward pass.

    With M the metric of the action law, the Fisher matrix is JᵀMJ. A product with it takes two
    linear passes over cached activations, and no second derivative of the network.
    """

    def __init__(self, outputs: Tensor, parameters: Sequence[Tensor]) -> None:
        self._outputs, self._parameters = outputs, list(parameters)

    @cached_property
    def _linear(self) -> tuple[Tensor, Tensor]:
        """Jᵀc and c. It is linear in c, so its own derivative in c applies J."""
        probe = torch.zeros_like(self._outputs, requires_grad=True)
        return self.pull(probe, differentiable=True), probe

    def pull(self, weights: Tensor, differentiable: bool = False) -> Tensor:
        """Jᵀc, for c shaped like the outputs."""
        pieces = torch.autograd.grad(
            self._outputs,
            self._parameters,
            weights,
            retain_graph=True,
            create_graph=differentiable,
            materialize_grads=True,
        )
        return torch.cat([piece.reshape(-1) for piece in pieces])

    def push(self, direction: Tensor) -> Tensor:
        """Jv, shaped like the outputs."""
        return torch.autograd.grad(*self._linear, direction, retain_graph=True)[0]


def conjugate_gradient(
    product: Callable[[Tensor], Tensor],
    gradients: Tensor,
    iterations: int,
    width: int = 4,
    tolerance: float = 0.01,
) -> tuple[Tensor, Floats]:
    """H⁻¹b for each row b of `gradients`, and their Gram matrix bᵢᵀH⁻¹bⱼ.

    All rows share one growing subspace, in which each is solved exactly (O'Leary, "The Block
    Conjugate Gradient Algorithm and Related Methods"). So however early it stops, the Gram matrix
    is positive semidefinite and gives the true slope and curvature of every combination. Each
    iteration adds the `width` largest residuals, which bounds the work for many constraints. The
    tolerance is relative to each row's own length.
    """
    lengths = torch.linalg.vector_norm(gradients.double(), dim=1, keepdim=True)
    targets = (gradients / torch.where(lengths > 0, lengths, 1.0)).to(gradients.dtype)
    room = targets.new_empty((2, iterations * min(width, len(targets)), targets.shape[1]))
    size, residuals, weights = 0, targets, targets.new_zeros((len(targets), 0))
    gram = np.zeros((len(targets), len(targets)))
    for _ in range(iterations):
        before, errors = size, torch.linalg.vector_norm(residuals, dim=1)
        for row in errors.argsort(descending=True, stable=True).tolist():
            if errors[row] <= tolerance or size - before == width:
                break
            direction = residuals[row] / errors[row]
            for _ in range(2):  # the second pass removes what rounding left of the first
                direction = direction - (room[0, :size] @ direction) @ room[0, :size]
            if (length := direction.norm()) > _NEGLIGIBLE:
                room[0, size] = direction / length
                room[1, size] = product(room[0, size])
                size += 1
        if size == before:
            break
        basis, images = room[:, :size]
        curvature, slopes = _double(basis @ images.T), _double(basis @ targets.T)
        solved = np.linalg.solve((curvature + curvature.T) / 2, slopes)
        gram, weights = slopes.T @ solved, torch.from_numpy(solved.T).to(targets)
        residuals = targets - weights @ images
    scale = _double(lengths)
    solutions = (weights @ room[0, :size] * lengths).to(gradients.dtype)
    return solutions, scale * (gram + gram.T) / 2 * scale.T


def _double(tensor: Tensor) -> Floats:
    return np.asarray(tensor.cpu().numpy(), np.float64)
