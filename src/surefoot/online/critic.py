"""One network that estimates every aim's value, in every scenario."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from surefoot.arrays import Floats
from surefoot.networks.custom import Factory
from surefoot.online.actor import body
from surefoot.online.observations import Encoder

_LEARNING_RATE, _PASSES, _MINIBATCHES = 1e-3, 5, 8
_LEAST_ROWS, _MOST_ROWS = 128, 1024
_SCALE_RATE = 0.1


class Critic(nn.Module):
    """The value is linear in a context, such as the time and the scenario, which no policy sees.

    The network gives the coefficients, so any network serves, and they are in standard units, so
    signals of any size are learned alike.
    """

    centre: Tensor
    spread: Tensor
    fits: Tensor

    def __init__(
        self,
        spec: Mapping[str, Any],
        network: Factory | None,
        aims: int,
        contexts: int,
        device: torch.device,
    ) -> None:
        super().__init__()
        encoder, outputs = Encoder(spec["observations"]), contexts * aims
        self.body, self._feed = body(
            spec["network"], encoder, spec["hidden"], outputs, network, 0.1
        )
        self.register_buffer("centre", torch.zeros(aims))
        self.register_buffer("spread", torch.zeros(aims))
        self.register_buffer("fits", torch.zeros(()))
        self.to(device).eval()
        self._trained: list[Tensor] = [p for p in self.parameters() if p.requires_grad]
        # Adam's state is held in buffers, so that it is saved with the weights.
        self._adam: tuple[list[Tensor], ...] = [], [], []
        for at, parameter in enumerate(self._trained):
            for kind, shape in enumerate((parameter.shape, parameter.shape, ())):
                self._adam[kind].append(parameter.new_zeros(shape))
                self.register_buffer(f"adam_{at}_{kind}", self._adam[kind][-1])

    def forward(self, inputs: Tensor, contexts: Tensor) -> Tensor:
        coefficients: Tensor = self.body(self._feed(inputs))
        return (coefficients.view(*contexts.shape, -1) * contexts[:, :, None]).sum(dim=1)

    @torch.no_grad()
    def values(self, inputs: Tensor, contexts: Tensor) -> Floats:
        """Of shape (rows, aims)."""
        values = self.centre + self.spread * self.forward(inputs, contexts)
        return np.asarray(values.cpu().numpy(), np.float64)

    def fit(
        self, inputs: Tensor, contexts: Tensor, returns: Tensor, generator: np.random.Generator
    ) -> None:
        """A few passes over a few large minibatches."""
        self.fits += 1
        rate = max(_SCALE_RATE, 1 / float(self.fits))
        self.centre += rate * (returns.mean(dim=0) - self.centre)
        squares = ((returns - self.centre).double() ** 2).mean(dim=0)
        self.spread.copy_(((1 - rate) * self.spread.double() ** 2 + rate * squares).sqrt())
        targets = (returns - self.centre) / torch.where(self.spread > 0, self.spread, 1.0)
        size = min(max(len(inputs) / _MINIBATCHES, _LEAST_ROWS), _MOST_ROWS)
        for _ in range(_PASSES):
            order = torch.from_numpy(generator.permutation(len(inputs))).to(inputs.device)
            for rows in order.chunk(max(1, round(len(inputs) / size))):
                loss = nn.functional.mse_loss(self(inputs[rows], contexts[rows]), targets[rows])
                self._descend(torch.autograd.grad(loss, self._trained, materialize_grads=True))

    @torch.no_grad()
    def _descend(self, gradients: Sequence[Tensor]) -> None:
        """The optimiser class would do the same, after seconds of importing a compiler."""
        means, squares, counts = self._adam
        adam(
            self._trained,
            [gradient.contiguous() for gradient in gradients],
            means,
            squares,
            [],
            counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=_LEARNING_RATE,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )
