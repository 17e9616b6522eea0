"""The policy's network."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from surefoot.networks.custom import Factory, build_custom
from surefoot.networks.layers import ImageTrunk, mlp
from surefoot.online.actions import BoxActions, actions_from
from surefoot.online.observations import Encoder, Rows, Singles

_FIRST_LOG_SPREAD = -0.5


class Actor(nn.Module):
    """From standardised rows to logits, or to a mean and a log spread that no state changes."""

    barred: Tensor | None

    def __init__(self, spec: Mapping[str, Any], network: Factory | None) -> None:
        super().__init__()
        encoder, actions = Encoder(spec["observations"]), actions_from(spec["actions"])
        # With one logit for each state and action, a table's natural gradient is exact.
        hidden = () if encoder.is_table else spec["hidden"]
        self.body, self._feed = body(spec["network"], encoder, hidden, actions.size, network, 0.01)
        self.log_spread = None
        if isinstance(actions, BoxActions):
            self.log_spread = nn.Parameter(torch.full((actions.size,), _FIRST_LOG_SPREAD))
        barred = torch.zeros(encoder.width, actions.size) if spec["barred"] else None
        self.register_buffer("barred", barred)
        # A trust region needs one function of the parameters: no dropout, and no batch statistics.
        self.eval()

    def forward(self, inputs: Tensor) -> Tensor:
        outputs: Tensor = self.body(self._feed(inputs))
        if self.log_spread is not None:
            return torch.cat([outputs, self.log_spread.expand_as(outputs)], dim=1)
        return outputs if self.barred is None else outputs + self.barred[inputs[:, 0]]

    @torch.no_grad()
    def quieten(self, fall: float) -> None:
        """Keep any log spread at least this far below where it began."""
        if self.log_spread is not None:
            self.log_spread.clamp_(max=_FIRST_LOG_SPREAD - fall)

    def infer(self, inputs: Rows) -> Singles:
        with torch.inference_mode():
            return self.forward(torch.from_numpy(inputs)).numpy()


class Lookup(nn.Linear):
    """A linear layer on one-hot rows, which is given only the positions of their ones."""

    def forward(self, input: Tensor) -> Tensor:
        return self.weight.index_select(1, input).T + self.bias


def body(
    kind: str,
    encoder: Encoder,
    hidden: Sequence[int],
    outputs: int,
    network: Factory | None,
    last_gain: float,
) -> tuple[nn.Module, Callable[[Tensor], Tensor]]:
    """A network, and what makes its input from rows. A small `last_gain` starts it near zero."""

    def feed(rows: Tensor) -> Tensor:
        if not encoder.is_table:
            return rows.reshape(-1, *(encoder.shape if kind != "mlp" else (encoder.width,)))
        if kind == "mlp":
            return rows[:, 0]
        return (rows == torch.arange(encoder.width, device=rows.device)).float()

    if kind == "own":
        assert network is not None
        return build_custom(network, encoder.shape, outputs), feed
    if kind == "cnn":
        trunk = ImageTrunk(encoder.shape, hidden[-1])
        trunk.centre.zero_()  # the rows arrive standardised
        trunk.spread.fill_(1.0)
        module = nn.Sequential(trunk, nn.Linear(hidden[-1], outputs))
    else:
        module = mlp(encoder.width, hidden, outputs, nn.Tanh)
        if encoder.is_table:
            with torch.random.fork_rng([]):  # its own first weights are about to be replaced
                module[0] = Lookup(encoder.width, (*hidden, outputs)[0])
    for layer in module:
        if isinstance(layer, nn.Linear):
            nn.init.orthogonal_(layer.weight, last_gain if layer is module[-1] else 1.0)
            nn.init.zeros_(layer.bias)
    return module, feed
