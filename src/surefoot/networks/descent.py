"""Adam over one flat vector, and two ways to fill in its gradient.

At the sizes used here, PyTorch's optimisers and autograd spend as long on bookkeeping as on
arithmetic.
"""

import torch
from torch import Tensor, nn

_MOMENTUM, _MEMORY, _EPSILON = 0.9, 0.99, 1e-8


class Adam:
    """Kingma and Ba's method. A module's parameters and gradients become views of two vectors."""

    def __init__(self, module: nn.Module) -> None:
        self._parameters = [p for p in module.parameters() if p.requires_grad]
        self._weights = torch.cat([p.detach().flatten() for p in self._parameters])
        self.gradient, self._mean, self._square, self._work = (
            torch.zeros_like(self._weights) for _ in range(4)
        )
        sizes = [p.numel() for p in self._parameters]
        views = zip(self._weights.split(sizes), self.gradient.split(sizes), strict=True)
        for parameter, (weights, gradient) in zip(self._parameters, views, strict=True):
            parameter.data = weights.view(parameter.shape)
            parameter.grad = gradient.view(parameter.shape)
        self._steps = 0

    def step(self, rate: float) -> None:
        self._steps += 1
        self._mean.lerp_(self.gradient, 1 - _MOMENTUM)
        self._square.lerp_(torch.square(self.gradient, out=self._work), 1 - _MEMORY)
        rate *= (1 - _MEMORY**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        scale = torch.add(self._square, _EPSILON**2, out=self._work).rsqrt_()
        self._weights.addcmul_(self._mean, scale, value=-rate)

    @property
    def finite(self) -> bool:
        return bool(self._weights.isfinite().all() and self._square.isfinite().all())

    def release(self) -> None:
        """Drop the module's gradients, once training is over."""
        for parameter in self._parameters:
            parameter.grad = None


class Backpropagation:
    """The gradient of any module, by autograd."""

    def __init__(self, module: nn.Module, adam: Adam) -> None:
        self._module, self._gradient = module, adam.gradient
        self._outputs: Tensor = torch.empty(0)

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.enable_grad():
            self._outputs = self._module(inputs)
        detached: Tensor = self._outputs.detach()
        return detached

    def backward(self, slopes: Tensor) -> None:
        """Set the gradient, from the loss's slope in each of the last outputs."""
        self._gradient.zero_()
        torch.autograd.backward(self._outputs, slopes)


class PerceptronPass:
    """The same for linear layers with a ReLU between each two, in buffers that are made once."""

    def __init__(self, module: nn.Module, batch: int) -> None:
        layers = [layer for layer in module.modules() if isinstance(layer, nn.Linear)]
        self._layers = [(layer.weight.detach(), layer.bias.detach()) for layer in layers]
        self._gradients = [(layer.weight.grad, layer.bias.grad) for layer in layers]
        self._values = [bias.new_empty(batch, len(bias)) for _, bias in self._layers]
        self._slopes = [torch.empty_like(values) for values in self._values[:-1]]

    def forward(self, inputs: Tensor) -> Tensor:
        below = self._inputs = inputs.flatten(1)
        for (weight, bias), values in zip(self._layers, self._values, strict=True):
            below = torch.addmm(bias, below, weight.T, out=values)
            if values is not self._values[-1]:
                values.relu_()
        return below

    def backward(self, slopes: Tensor) -> None:
        for index in reversed(range(len(self._layers))):
            below = self._values[index - 1] if index else self._inputs
            of_weight, of_bias = self._gradients[index]
            torch.mm(slopes.T, below, out=of_weight)
            torch.sum(slopes, 0, out=of_bias)
            if index:
                slopes = torch.mm(slopes, self._layers[index][0], out=self._slopes[index - 1])
                slopes.mul_(below.sign_())
