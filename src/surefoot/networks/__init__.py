"""PyTorch building blocks.

Take `torch` from here, or import this package first. Its absence then names the extra to install,
and its threads spin only briefly.
"""

from surefoot.compiled import short_spins
from surefoot.errors import needing

with needing("learn"), short_spins():
    import torch

__all__ = ["torch"]
