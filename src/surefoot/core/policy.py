"""Policies: mixtures of rules, one of which is drawn for each episode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from surefoot.arrays import Floats, Indices
from surefoot.core.labels import Labels
from surefoot.core.probability import as_law
from surefoot.errors import InputError

Actor = Callable[[Any], Any]


class Rule(ABC):
    """A stationary way to act: one component of a policy."""

    batched: ClassVar[bool] = True
    """Whether it may act in several episodes at once. If not, `begin` comes before each."""

    def begin(self) -> None:  # noqa: B027
        """Forget the last episode."""

    @property
    @abstractmethod
    def deterministic(self) -> bool:
        """Whether it is known to give the same action for the same observation."""

    @abstractmethod
    def act(self, observations: Any, generators: Sequence[np.random.Generator]) -> Any:
        """An action for each observation. Each draws only from its own generator."""

    def actor(self, generator: np.random.Generator) -> Actor:
        """A function from one observation to an action."""
        self.begin()
        return lambda observation: self.act([observation], [generator])[0]

    def probabilities(self, observation: Any) -> dict[Any, float]:
        """The actions that the rule may take, and how likely each is."""
        if not self.deterministic:
            raise InputError("policy: this rule draws its actions, and does not say by what law.")
        return {self.actor(np.random.default_rng(0))(observation): 1.0}


class FittedRule(Rule):
    """A rule that is saved as plain data and arrays."""

    kind: ClassVar[str]

    @abstractmethod
    def saved(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """What JSON can hold, and NumPy arrays by name."""

    @classmethod
    @abstractmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Any], network: Any) -> Self:
        """The rule that was saved. `network` makes the user's own module, where one was used."""


@dataclass(frozen=True, eq=False)
class TableRule(Rule):
    """A rule that lists its choices.

    In state `s` it takes `action[j]` with `probability[j]`, for `j` from `start[s]` to
    `start[s + 1]`. A terminal state has no entries.
    """

    states: Labels
    actions: Labels
    start: Indices
    action: Indices
    probability: Floats

    @classmethod
    def from_mapping(cls, choices: Mapping[Any, Any]) -> TableRule:
        """From `{state: action}` or `{state: {action: probability}}`."""
        actions: dict[Any, int] = {}
        start, action, probability = [0], [], []
        for state, choice in choices.items():
            if isinstance(choice, Mapping):
                law = as_law(list(choice.values()), f"policy at state {state!r}").tolist()
                taken = [(a, p) for a, p in zip(choice, law, strict=True) if p > 0]
            elif not isinstance(choice, Hashable):
                raise InputError(
                    f"policy at state {state!r}: give an action, or a mapping from actions to "
                    "probabilities."
                )
            else:
                taken = [(choice, 1.0)]
            action += [actions.setdefault(a, len(actions)) for a, _ in taken]
            probability += [p for _, p in taken]
            start.append(len(action))
        return cls(
            Labels.checked("state", choices, len(choices)),
            Labels.checked("action", actions, len(actions)),
            np.array(start, np.uint32),
            np.array(action, np.uint32),
            np.array(probability, np.float64),
        )

    @property
    def deterministic(self) -> bool:
        return bool((np.diff(self.start) <= 1).all())

    def _entries(self, state: object) -> slice:
        position = self.states.position(state, "policy")
        first, last = self.start.item(position), self.start.item(position + 1)
        if first == last:
            raise InputError(f"policy: state {state!r} is terminal, so there is no action to take.")
        return slice(first, last)

    def probabilities(self, observation: Any) -> dict[Any, float]:
        entries = self._entries(observation)
        labels = [self.actions[a] for a in self.action[entries].tolist()]
        return dict(zip(labels, self.probability[entries].tolist(), strict=True))

    def act(self, observations: Any, generators: Sequence[np.random.Generator]) -> list[Any]:
        """From states' labels to actions' labels."""
        chosen = []
        for state, generator in zip(observations, generators, strict=True):
            entries = self._entries(state)
            taken = entries.start + pick(self.probability[entries], generator)
            chosen.append(self.actions[self.action.item(taken)])
        return chosen


@dataclass(frozen=True, eq=False, init=False)
class Policy:
    """A mixture of rules. Call `draw` once per episode, and keep what it gives for that episode."""

    components: tuple[Rule, ...]
    weights: Floats

    def __init__(
        self,
        components: Iterable[Rule | Mapping[Any, Any]],
        weights: Iterable[float] = (1.0,),
    ) -> None:
        if isinstance(components, Mapping):
            components = [components]
        rules = tuple(c if isinstance(c, Rule) else TableRule.from_mapping(c) for c in components)
        law = as_law(list(weights), "policy weights")
        if len(law) != len(rules):
            raise InputError(f"policy: there are {len(rules)} components and {len(law)} weights.")
        law.flags.writeable = False
        object.__setattr__(self, "components", rules)
        object.__setattr__(self, "weights", law)

    @property
    def stationary(self) -> bool:
        """Whether the policy is one rule, with nothing to draw."""
        return len(self.components) == 1

    @property
    def tabular(self) -> bool:
        """Whether every component lists its choices."""
        return all(isinstance(rule, TableRule) for rule in self.components)

    @property
    def tables(self) -> list[TableRule]:
        """The components, for work that needs their choices listed."""
        if not self.tabular:
            raise InputError("This policy computes its actions, so it has no table of choices.")
        return [rule for rule in self.components if isinstance(rule, TableRule)]

    def draw(self, seed: int | np.random.Generator | None = None) -> Actor:
        """Draw the component for one episode. The result maps an observation to an action."""
        generator = np.random.default_rng(seed)
        return self.components[pick(self.weights, generator)].actor(generator)

    def __repr__(self) -> str:
        return f"Policy(weights={self.weights.tolist()})"


def pick(law: Floats, generator: np.random.Generator) -> int:
    """Draw a position by its probability."""
    if len(law) == 1:
        return 0
    total = law.cumsum()
    return int(total.searchsorted(generator.random() * total.item(-1), "right"))
