"""A module's parameters and buffers as NumPy arrays, which are saved without pickle."""

from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray
from torch import nn

from surefoot.errors import InputError, listing


def to_arrays(module: nn.Module, prefix: str = "") -> dict[str, NDArray[Any]]:
    """Copies, which later training leaves alone."""
    return {
        prefix + name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()
    }


def load_arrays(module: nn.Module, arrays: Mapping[str, NDArray[Any]], prefix: str = "") -> None:
    """Overwrite the module's weights with the arrays whose names begin with `prefix`."""
    saved = {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}
    own = module.state_dict()
    if odd := sorted(set(saved) ^ set(own)):
        raise InputError(
            f"network: this is not the network that was saved. Only one of them has {listing(odd)}."
        )
    for name, tensor in own.items():
        if saved[name].shape != tensor.shape:
            raise InputError(
                f"network: this is not the network that was saved. Its {name!r} has the shape "
                f"{tuple(tensor.shape)}, and the saved one has {saved[name].shape}."
            )
    module.load_state_dict({name: torch.tensor(array) for name, array in saved.items()})
