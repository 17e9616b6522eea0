"""A vector environment seen copy by copy, in any autoreset mode."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from surefoot.errors import InputError
from surefoot.simulation.declarations import ALL_DECLARATIONS, list_layers
from surefoot.simulation.simulator import declared_by, five_values, kept

_NUMERIC_TYPES = (int, float, np.generic, np.ndarray)


class VectorCopies:
    def __init__(self, env: Any) -> None:
        self._env, self._space = env, env.single_action_space
        modes = (getattr(layer, "autoreset_mode", None) for layer in reversed(list_layers(env)))
        # The attribute comes first, because `metadata` may be shared by all instances of a class.
        mode = next(filter(None, modes), None) or env.metadata.get("autoreset_mode", "NextStep")
        self._mode = getattr(mode, "value", mode)
        self._ended = np.zeros(env.num_envs, np.bool_)
        self._base = base = env.unwrapped
        self.has_separate_copies = isinstance(base, SyncVectorEnv | AsyncVectorEnv)
        """Whether each copy is an environment with its own seed."""
        self.in_process_copies: list[Any] = base.envs if isinstance(base, SyncVectorEnv) else []
        self.infos: Any = {}
        """The batched info of the last reset or step."""
        if isinstance(base, AsyncVectorEnv) and not base.shared_memory and self._mode == "NextStep":
            raise InputError(
                "env: with shared_memory=False and next-step autoreset, AsyncVectorEnv discards "
                "the seed of a reset that follows the end of an episode. Construct it with "
                "autoreset_mode=AutoresetMode.SAME_STEP."
            )

    @cached_property
    def local_replicas(self) -> list[Any]:
        """A replica of each copy in a worker process, whose wrappers cannot be inspected there."""
        if not isinstance(base := self._base, AsyncVectorEnv):
            return []
        replicas = [make_env() for make_env in base.env_fns]
        for name in ALL_DECLARATIONS:  # `set_attr` or a reset may have changed it in the worker
            if all(base.call("has_wrapper_attr", name)):
                for replica, value in zip(replicas, base.get_attr(name), strict=True):
                    if repr(declared_by(replica, name)) != repr(value):
                        replica.set_wrapper_attr(name, value)
        return replicas

    def close_replicas(self) -> None:
        for replica in vars(self).pop("local_replicas", ()):
            replica.close()

    def get_action_masks(self, slots: Sequence[int]) -> list[Any]:
        """Each slot's mask, or None where it has none."""
        if self.has_separate_copies and all(self._base.call("has_wrapper_attr", "action_masks")):
            masks = self._base.call("action_masks")
            return [masks[slot] for slot in slots]
        return [_of_slot(self.infos, slot).get("action_mask") for slot in slots]

    def declared(self, name: str) -> Any:
        """An attribute of the first copy, or None."""
        env = self._env.unwrapped
        if not hasattr(env, "call"):
            return getattr(env, name, None)
        return env.get_attr(name)[0] if env.call("has_wrapper_attr", name)[0] else None

    def _listed(self, observations: Any) -> list[Any]:
        return [kept(each) for each in iterate(self._env.observation_space, observations)]

    def reset(self, seeds: Sequence[int] | None) -> list[Any]:
        """The copies count on from the first of `seeds`, unless a replay repeats that seed."""
        seed: Any = None if seeds is None else [*map(int, seeds)]
        if seed is not None and not (self.has_separate_copies and len(set(seed)) < len(seed)):
            seed = seed[0]
        self._ended[:] = False
        observations, self.infos = self._env.reset(seed=seed)
        return self._listed(observations)

    def _step_without_casting(self, actions: Any) -> tuple[Any, ...]:
        """Gymnasium gives each info array the first copy's dtype, so 0.7 after 0 would become 0."""
        add_info = self._base._add_info

        def promote_and_add(infos: dict[str, Any], info: dict[str, Any], index: int) -> Any:
            for key, value in info.items():
                array = infos.get(key)
                if type(array) is np.ndarray and array.dtype != np.float64:
                    dtype = np.asarray(value).dtype if isinstance(value, _NUMERIC_TYPES) else None
                    if dtype is not None and dtype.kind in "biuf" and array.dtype.kind in "biuf":
                        infos[key] = array.astype(np.promote_types(array.dtype, dtype), copy=False)
            return add_info(infos, info, index)

        self._base._add_info = promote_and_add
        try:
            return five_values(self._env.step(actions))
        finally:
            del self._base._add_info

    def step(self, actions: Any, slots: Sequence[int]) -> tuple[list[Any], list[Any]]:
        """Each slot's five values, and what it is to act on next.

        The info is None for the step that next-step autoreset spends on resetting.
        """
        env, given = self._env, dict(zip(slots, actions, strict=True))
        every = [given.get(slot, actions[0]) for slot in range(env.num_envs)]
        empty: Any = create_empty_array(self._space, env.num_envs)
        batch = concatenate(self._space, every, empty)
        observations, rewards, terminated, truncated, infos = self._step_without_casting(batch)
        self.infos = infos
        reached = following = self._listed(observations)
        real = ~self._ended if self._mode == "NextStep" else np.ones_like(self._ended)
        self._ended = ended = np.logical_or(terminated, truncated)
        if self._mode == "Disabled" and ended.any():
            following = self._listed(env.reset(options={"reset_mask": ended.copy()})[0])
        outcomes = []
        for slot in slots:
            observation, info = reached[slot], _of_slot(infos, slot)
            if self._mode == "SameStep" and ended[slot]:
                # What stands beside these two belongs to the next episode's start.
                observation, info = info["final_obs"], info.get("final_info", {})
            flags = terminated[slot], truncated[slot]
            outcomes.append((observation, rewards[slot], *flags, info if real[slot] else None))
        return outcomes, [following[slot] for slot in slots]


def _of_slot(infos: Mapping[str, Any] | list[dict[str, Any]], slot: int) -> dict[str, Any]:
    """One copy's info. Beside each key, `_key` says which copies have it."""
    if isinstance(infos, list):
        return infos[slot]
    return {
        key: _of_slot(value, slot) if isinstance(value, Mapping) else value[slot]
        for key, value in infos.items()
        if not str(key).startswith("_") and (f"_{key}" not in infos or infos[f"_{key}"][slot])
    }
