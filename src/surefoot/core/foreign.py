"""Other people's policies as rules."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefoot.core.policy import Rule, pick
from surefoot.core.probability import as_law
from surefoot.errors import InputError


@dataclass(frozen=True, eq=False)
class FunctionRule(Rule):
    """A function from an observation to an action, or to probabilities by action.

    It may keep a memory or draw numbers of its own, so it sees one episode at a time. If it has a
    method `reset`, that is called before each.
    """

    function: Callable[[Any], Any]

    batched = False

    @property
    def deterministic(self) -> bool:
        return False

    def begin(self) -> None:
        if callable(reset := getattr(self.function, "reset", None)):
            reset()

    def probabilities(self, observation: Any) -> dict[Any, float]:
        choice = self.function(observation)
        return dict(choice) if isinstance(choice, Mapping) else {choice: 1.0}

    def act(self, observations: Any, generators: Sequence[np.random.Generator]) -> list[Any]:
        if isinstance(observations, np.ndarray) and observations.ndim == 1:
            observations = observations.tolist()
        return [*map(_drawn, map(self.function, observations), generators, strict=True)]


def _drawn(choice: Any, generator: np.random.Generator) -> Any:
    if not isinstance(choice, Mapping):
        return choice
    return list(choice)[pick(as_law(list(choice.values()), "policy"), generator)]


@dataclass(frozen=True, eq=False)
class PredictRule(Rule):
    """A model with Stable-Baselines3's `predict`. It takes its most likely action."""

    model: Any
    normalizer: Any = None
    """The model's `VecNormalize`. Its statistics are applied and never updated."""

    @classmethod
    def from_model(cls, model: Any) -> PredictRule:
        get_normalizer = getattr(model, "get_vec_normalize_env", lambda: None)
        if (normalizer := get_normalizer()) is None and _may_need_normalizer(model):
            raise InputError(
                "policy: this model was trained under VecNormalize, and its statistics are not "
                "attached. Use statistics = VecNormalize.load(PATH, vector_env), then "
                f"{type(model).__name__}.load(..., env=statistics). If only rewards were "
                "normalised, statistics = VecNormalize(vector_env, norm_obs=False) suffices."
            )
        return cls(model, normalizer)

    @cached_property
    def takes_action_masks(self) -> bool:
        return "action_masks" in inspect.signature(self.model.predict).parameters

    @property
    def deterministic(self) -> bool:
        return True

    def act(
        self, observations: Any, generators: Sequence[np.random.Generator], action_masks: Any = None
    ) -> Any:
        if isinstance(first := observations[0], Mapping):
            batch: Any = {key: np.array([each[key] for each in observations]) for key in first}
        else:
            batch = np.asarray(observations)
        if self.normalizer is not None:
            batch = self.normalizer.normalize_obs(batch)
        keywords = {} if action_masks is None else {"action_masks": action_masks}
        actions, memory = self.model.predict(batch, deterministic=True, **keywords)
        if memory is not None:
            raise InputError(
                "policy: this model is recurrent. Wrap it in a function that keeps its state and "
                "has a method reset."
            )
        return actions.tolist() if actions.ndim == 1 else actions


def _may_need_normalizer(model: Any) -> bool:
    """Whether `model` was trained under a `VecNormalize` that may have normalised observations.

    On-policy algorithms set `_last_original_obs` only under `VecNormalize`. Off-policy ones, which
    have a `replay_buffer`, always set it, so it is no evidence there.
    """
    if getattr(model, "_last_original_obs", None) is None or hasattr(model, "replay_buffer"):
        return False
    if (batch := model._last_obs) is None:  # `load(env=...)` discards it
        return True
    arrays = batch.values() if isinstance(batch, Mapping) else [batch]
    return any(array.dtype == np.float32 for array in arrays)  # the dtype after normalisation


def needs_action_masks(rule: Rule) -> bool:
    return type(rule) is PredictRule and rule.takes_action_masks
