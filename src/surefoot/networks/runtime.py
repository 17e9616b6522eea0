"""Where and how PyTorch runs. Every process-wide setting is put back afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from surefoot.errors import InputError


def choose_device(device: str | torch.device | None = None) -> torch.device:
    """The device that was asked for; by default a CUDA GPU if there is one, or else the CPU."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"device: PyTorch cannot use {device!r} here: {cause}") from None


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Make initial weights, dropout and convolutions repeat for a seed, on the CPU and `device`."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    cudnn = torch.backends.cudnn
    before = cudnn.deterministic, cudnn.benchmark
    with torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        cudnn.deterministic, cudnn.benchmark = True, False
        try:
            yield
        finally:
            cudnn.deterministic, cudnn.benchmark = before


@contextmanager
def threads(most: int) -> Iterator[None]:
    """Use at most this many CPU threads: for small layers, waking more costs time."""
    before = torch.get_num_threads()
    if before <= most:
        yield
        return
    torch.set_num_threads(most)
    try:
        yield
    finally:
        torch.set_num_threads(before)
