"""The state of a training run, and one round of it: collect, estimate, step, fit."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch

from surefoot.arrays import Floats
from surefoot.core.contamination import Backup
from surefoot.networks.custom import Factory
from surefoot.networks.weights import load_arrays, to_arrays
from surefoot.online.actions import BARRED
from surefoot.online.actor import Actor
from surefoot.online.candidates import KEPT, Candidate, blended, shortlist
from surefoot.online.critic import Critic
from surefoot.online.estimates import Estimates, Estimator
from surefoot.online.laws import Law, Normal, Softmax
from surefoot.online.observations import Encoder, Moments
from surefoot.online.rollout import Batch
from surefoot.online.rule import NetworkRule
from surefoot.online.settings import Settings
from surefoot.online.steering import Steering
from surefoot.online.update import Samples, improve

_DAMPING = 0.03
_BARRIER = 0.1
"""A softmax is held open by a log barrier of this weight, in standard deviations of the advantages.

It fades as training goes on. An entropy bonus lets rare actions die out exponentially, and then no
sample shows that a limit needs them.
"""


@dataclasses.dataclass(eq=False)
class Tally:
    steps: int = 0
    updates: int = 0


class Trainer:
    """`spec` is a `NetworkRule`'s. `allowed` says which actions each state of a table allows."""

    def __init__(
        self,
        spec: Mapping[str, Any],
        network: Factory | None,
        aims: Sequence[Sequence[Backup]],
        floors: Floats,
        settings: Settings,
        device: torch.device,
        allowed: Any = None,
    ) -> None:
        self._spec, self._network, self._floors = spec, network, floors
        self._settings, self._device = settings, device
        self.encoder = Encoder(spec["observations"])
        self.tally, self.moments, self.estimator = Tally(), Moments(self.encoder), Estimator(aims)
        self.steering = Steering(floors, self.estimator, settings)
        self.actor = Actor(spec, network).to(device)
        if self.actor.barred is not None:
            self.actor.barred.copy_(torch.from_numpy(~allowed) * BARRED)
        self.critic = Critic(spec, network, len(aims[0]), self.estimator.context_size, device)
        self._law: type[Law] = Softmax if self.actor.log_spread is None else Normal
        self._first = to_arrays(self.actor, "first.")
        self._average: Candidate | None = None
        self._kept: list[Candidate] = []

    def rule(self) -> NetworkRule:
        """The policy as it is now."""
        arrays = to_arrays(self.actor, "actor.") | vars(self.moments.normaliser())
        return NetworkRule(self._spec, arrays, self._network)

    def rules(self) -> list[NetworkRule]:
        """The few policies so far that are worth trying on whole episodes."""
        if self._average is None:
            return [self.rule()]
        every = list(self._kept)
        # By value, since a restored average is never the same object as the last one kept.
        if not every or not np.array_equal(every[-1].values, self._average.values):
            every.append(self._average)
        chosen = shortlist(every, self._floors)
        return [NetworkRule(self._spec, each.arrays, self._network) for each in chosen]

    def learn(self, batch: Batch, hurry: float, generator: np.random.Generator) -> dict[str, Any]:
        """One update. It gives the divergence of the step, and a price for each limit."""
        size, first = batch.times.size, not self.tally.steps
        if first:  # this batch only sets the scales, which would otherwise move the policy
            self.moments.add(batch.rows[:size])
        inputs = self._tensor(self.moments.normaliser()(batch.rows))
        contexts = self._tensor(self.estimator.contexts(batch, self.steering.pressure.tightness))
        values = self.critic.values(inputs, contexts)
        estimates = self.estimator.estimate(batch, values, not self.steering.pressure.restarted)
        used = generator.permutation(np.flatnonzero(batch.real))
        rows = torch.from_numpy(used).to(self._device)
        inputs, contexts = inputs[rows], contexts[rows]
        figures = {"divergence": 0.0, "prices": np.zeros(len(self._floors))}
        if len(used):
            if not first:
                figures = self._step(batch, estimates, used, inputs, hurry)
                self.moments.add(batch.rows[:size])
            returns = self._tensor(estimates.returns.reshape(size, -1)[used])
            self.critic.fit(inputs, contexts, returns, generator)
        self.tally.steps += size
        self.tally.updates += 1
        self._remember(size / self._settings.steps)
        return figures

    def _step(
        self, batch: Batch, estimates: Estimates, used: Any, inputs: torch.Tensor, hurry: float
    ) -> dict[str, Any]:
        size, steering = batch.times.size, self.steering
        progress = self.tally.steps / self._settings.steps
        weights = estimates.weights.reshape(size)[used]
        advantages = estimates.advantages.reshape(size, -1)[used]
        chosen = self._tensor(batch.chosen.reshape(size, *batch.chosen.shape[2:])[used])
        # An episode's weight puts each slope in the units of its limit.
        spans = self.estimator.spans
        shares = (batch.scenarios[used % len(batch.scenarios)] == np.c_[: len(spans)]) * weights
        shares *= (spans / np.maximum(shares.sum(axis=1), 1e-300))[:, None]
        own_share, openness = steering.scenario_weights() @ shares, None
        slopes = [own_share * advantages[:, 0]]
        if self._law is Softmax:
            weight = _BARRIER * (1 - progress) ** 2 * advantages[:, 0].std()
            openness = self._tensor(own_share * weight)
        violations = steering.violations(progress, hurry)
        if violations is not None:
            slopes += [-share * own for share in shares for own in advantages.T[1:]]
        samples = Samples(
            inputs,
            chosen,
            self._tensor(weights / weights.sum()),
            self._tensor(np.array(slopes)),
            openness,
        )
        count, effort = len(slopes) - 1, steering.pressure.effort
        asked = np.zeros(0) if violations is None else violations.ravel()
        # A table's curvature is shared among its states, and damping must not drown it.
        damping = _DAMPING / (self.encoder.width if self._tabular else 1)
        radius = steering.radius(progress)
        outcome = improve(
            self.actor, self._law, samples, asked, effort.ravel()[:count], radius, damping
        )
        self.actor.quieten(steering.quieting(progress))
        prices = np.zeros(len(self._floors))
        if violations is not None:
            prices = outcome.prices.reshape(effort.shape).sum(axis=0)
            reach = outcome.reach.reshape(effort.shape)
            steering.learn(violations, reach, size / self._settings.steps)
            if steering.give_up_exploring(violations):
                load_arrays(self.actor, self._first, "first.")
        return {"divergence": outcome.divergence, "prices": prices}

    @property
    def _tabular(self) -> bool:
        return self.encoder.is_table and self._network is None

    def _remember(self, share: float) -> None:
        now = Candidate(self.rule().arrays, self.estimator.running.values.copy())
        self._average = blended(self._average, now, min(max(50 * share, 0.1), 0.5))
        if math.floor(KEPT * self.tally.steps / self._settings.steps) > len(self._kept):
            self._kept.append(self._average)

    def _tensor(self, array: Any) -> torch.Tensor:
        kind = torch.float32 if array.dtype.kind == "f" else torch.int64
        return torch.from_numpy(array).to(self._device, kind)

    def _records(self) -> dict[str, Any]:
        """The holders of plain numbers and arrays that a checkpoint must keep."""
        running, pressure = self.estimator.running, self.steering.pressure
        return {"tally": self.tally, "moments": self.moments, "run": running, "steer": pressure}

    def saved(self) -> dict[str, Any]:
        """Everything that a run needs to go on, as arrays by name."""
        arrays = to_arrays(self.actor, "actor.") | to_arrays(self.critic, "critic.")
        for owner, record in self._records().items():
            public = (name for name in vars(record) if not name.startswith("_"))
            arrays |= {f"{owner}.{name}": np.array(getattr(record, name)) for name in public}
        for at, each in enumerate([*self._kept, self._average] if self._average else []):
            own = {"values": each.values, **each.arrays}
            arrays |= {f"candidate.{at}.{name}": array for name, array in own.items()}
        return arrays

    def restore(self, arrays: Mapping[str, Any]) -> None:
        load_arrays(self.actor, arrays, "actor.")
        load_arrays(self.critic, arrays, "critic.")
        records, candidates = self._records(), dict[int, dict[str, Any]]()
        for key, array in arrays.items():
            owner, name = key.split(".", 1)
            if owner in records:
                setattr(records[owner], name, array.copy() if array.ndim else array.item())
            elif owner == "candidate":
                at, name = name.split(".", 1)
                candidates.setdefault(int(at), {})[name] = array
        for _, own in sorted(candidates.items()):
            values = own.pop("values")
            self._kept.append(Candidate(own, values))
        self._average = self._kept.pop() if self._kept else None
