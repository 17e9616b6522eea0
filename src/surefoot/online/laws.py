"""The law of a batch's actions, as the update needs it: scores, metric and divergence."""

from typing import Protocol

import torch
from torch import Tensor

from surefoot.online.actions import BARRED


class Law(Protocol):
    """Built from the actor's outputs, one row for each decision."""

    def __init__(self, outputs: Tensor) -> None: ...

    def log_density(self, chosen: Tensor) -> Tensor:
        """log π(a|s), up to a constant."""

    def score(self, chosen: Tensor) -> Tensor:
        """The derivative of `log_density` in the outputs."""

    def metric(self, change: Tensor) -> Tensor:
        """The Fisher matrix of the outputs, times a change in them."""

    def divergence(self, outputs: Tensor) -> Tensor:
        """KL(new ‖ this), summed over an action's dimensions."""


class Normal:
    def __init__(self, outputs: Tensor) -> None:
        self.mean, self.log_spread = outputs.chunk(2, dim=1)
        self.spread = self.log_spread.exp()
        self._diagonal = torch.cat([self.spread**-2, torch.full_like(self.spread, 2.0)], dim=1)

    def log_density(self, chosen: Tensor) -> Tensor:
        return -(((chosen - self.mean) / self.spread) ** 2 / 2 + self.log_spread).sum(dim=1)

    def score(self, chosen: Tensor) -> Tensor:
        noise = (chosen - self.mean) / self.spread
        return torch.cat([noise / self.spread, noise**2 - 1], dim=1)

    def metric(self, change: Tensor) -> Tensor:
        return change * self._diagonal

    def divergence(self, outputs: Tensor) -> Tensor:
        mean, log_spread = outputs.chunk(2, dim=1)
        shift, growth = (mean - self.mean) / self.spread, log_spread - self.log_spread
        return ((shift**2 + torch.expm1(2 * growth)) / 2 - growth).sum(dim=1)


class Softmax:
    def __init__(self, outputs: Tensor) -> None:
        self.logs = outputs.log_softmax(dim=1)
        self.probabilities = self.logs.exp()

    def log_density(self, chosen: Tensor) -> Tensor:
        return self.logs.gather(1, chosen[:, None])[:, 0]

    def score(self, chosen: Tensor) -> Tensor:
        return torch.zeros_like(self.logs).scatter_(1, chosen[:, None], 1.0) - self.probabilities

    def metric(self, change: Tensor) -> Tensor:
        weighted = self.probabilities * change
        return weighted - self.probabilities * weighted.sum(dim=1, keepdim=True)

    def divergence(self, outputs: Tensor) -> Tensor:
        logs = outputs.log_softmax(dim=1)
        return (logs.exp() * (logs - self.logs)).sum(dim=1)

    def barrier(self) -> tuple[Tensor, Tensor]:
        """The mean log-probability of the allowed actions, and its derivative in the outputs."""
        allowed = self.logs > BARRED / 2
        even = allowed / allowed.sum(dim=1, keepdim=True)
        return (even * self.logs).sum(dim=1), even - self.probabilities
