"""A trained network as a rule, with its normaliser and its clipping."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import softmax

from surefoot.core.policy import FittedRule
from surefoot.errors import InputError
from surefoot.online.actions import DiscreteActions, actions_from
from surefoot.online.observations import Encoder, Normaliser, Rows, Singles

if TYPE_CHECKING:
    from surefoot.online.actor import Actor


class NetworkRule(FittedRule):
    """Draws each action from the network's law or, if `greedy`, takes the most likely one.

    Nothing in it changes when it acts. The built-in perceptron runs without PyTorch.
    """

    kind = "network"

    def __init__(
        self, spec: Mapping[str, Any], arrays: Mapping[str, Any], network: Any = None
    ) -> None:
        self.spec, self.arrays, self.network = dict(spec), dict(arrays), network
        self.encoder, self.actions = Encoder(spec["observations"]), actions_from(spec["actions"])
        self.normaliser = Normaliser(arrays["centre"], arrays["spread"])

    @property
    def deterministic(self) -> bool:
        return bool(self.spec["greedy"])

    def greedy(self) -> NetworkRule:
        """The same network without its exploring."""
        return NetworkRule(self.spec | {"greedy": True}, self.arrays, self.network)

    def act(self, observations: Any, generators: Sequence[np.random.Generator]) -> Any:
        outputs, noise = self._checked_outputs(observations), None
        if not self.deterministic:
            noise = np.array([self.actions.noise(generator) for generator in generators])
        return self.actions.decode(self.actions.choose(outputs, noise))

    def probabilities(self, observation: Any) -> dict[Any, float]:
        if not isinstance(self.actions, DiscreteActions):
            raise InputError("policy: its actions are continuous, so they cannot be listed.")
        if self.deterministic:
            return super().probabilities(observation)
        law = softmax(self._checked_outputs([observation])[0].astype(np.float64)).tolist()
        return {action: p for action, p in zip(self.actions.labels, law, strict=True) if p > 0}

    def _checked_outputs(self, observations: Any) -> Singles:
        rows = self.encoder.encode(observations)
        if not (self.encoder.is_table or np.isfinite(rows).all()):
            raise InputError("observation: it holds NaN or infinity.")
        return self.outputs(rows)

    def outputs(self, rows: Rows) -> Singles:
        """The parameters of the action's law, for encoded observations."""
        return self._forward(self.normaliser(rows))

    def module(self) -> Actor:
        """A new PyTorch module, from standardised inputs to `outputs`."""
        from surefoot.networks.runtime import seeded
        from surefoot.networks.weights import load_arrays
        from surefoot.online.actor import Actor

        if self.spec["network"] == "own" and self.network is None:
            raise InputError(
                "This policy uses your own network. Load it with load(run, network=...)."
            )
        with seeded(0):  # building draws weights, which must not disturb the caller's stream
            actor = Actor(self.spec, self.network)
        load_arrays(actor, self.arrays, "actor.")
        return actor

    @cached_property
    def _forward(self) -> Callable[[Rows], Singles]:
        if self.spec["network"] != "mlp":
            return self.module().infer
        return _Perceptron(self.arrays, self.encoder.is_table)

    def saved(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self.spec, self.arrays

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Any], network: Any) -> Self:
        return cls(spec, arrays, network)

    def __repr__(self) -> str:
        return f"NetworkRule({self.spec['network']}, greedy={self.deterministic})"


class _Perceptron:
    """`Actor` in NumPy, whose calls cost a fraction of PyTorch's on the few rows of one step."""

    def __init__(self, arrays: Mapping[str, Any], is_table: bool) -> None:
        depth = sum(name.endswith(".bias") for name in arrays)
        names = [f"actor.body.{2 * layer}" for layer in range(depth)]
        self._layers = [(arrays[f"{n}.weight"].T.copy(), arrays[f"{n}.bias"]) for n in names]
        if (log_spread := arrays.get("actor.log_spread")) is not None:
            weight, bias = self._layers[-1]
            self._layers[-1] = np.hstack([weight, 0 * weight]), np.append(bias, log_spread)
        self._table = None
        if is_table:
            weight, bias = self._layers[0]
            self._table = weight + bias + arrays.get("actor.barred", 0)

    def __call__(self, inputs: Rows) -> Singles:
        if self._table is not None:
            return np.asarray(self._table[inputs[:, 0]])
        values = inputs
        for layer, (weight, bias) in enumerate(self._layers):
            values = (np.tanh(values) if layer else values) @ weight + bias
        return values
