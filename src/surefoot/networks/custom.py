"""A user's own network, given as a factory `network(observation_shape, outputs) -> nn.Module`."""

import inspect
from collections.abc import Callable, Sequence

import torch
from torch import nn

from surefoot.errors import InputError

Factory = Callable[[tuple[int, ...], int], nn.Module]

_FORM = "a function or class, network(observation_shape, outputs), that returns a torch.nn.Module"


def check_factory(network: Factory) -> None:
    """A ready-made module is refused, because one job needs several, with different outputs."""
    if isinstance(network, nn.Module) or not callable(network):
        raise InputError(f"network: give {_FORM}, not an instance of {type(network).__name__}.")
    try:
        inspect.signature(network).bind((), 0)
    except TypeError as error:
        raise InputError(f"network: give {_FORM}. This one does not fit: {error}.") from None


def build_custom(network: Factory, shape: Sequence[int], outputs: int) -> nn.Module:
    """Call the factory, and check that the module maps (rows, *shape) to (rows, outputs)."""
    shape = tuple(shape)
    check_factory(network)
    module = network(shape, outputs)
    if not isinstance(module, nn.Module):
        raise InputError(f"network: give {_FORM}. This one returned {type(module).__name__}.")
    _try_out(module.to("cpu", torch.float32), shape, outputs)
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError("network: the module has no parameters to train.")
    return module


def _try_out(module: nn.Module, shape: tuple[int, ...], outputs: int) -> None:
    batch = torch.zeros(2, *shape)
    task = f"network: on a batch of shape {tuple(batch.shape)} the module"
    try:
        with torch.no_grad():
            answer = module.eval()(batch)
    except RuntimeError as error:
        raise InputError(f"{task} fails: {error}") from error
    module.train()
    found = tuple(answer.shape) if isinstance(answer, torch.Tensor) else type(answer).__name__
    if found != (2, outputs):
        raise InputError(f"{task} must give a tensor of shape {(2, outputs)}, and gave {found}.")
