"""Testing that an episode is a function of its seed and its actions.

The bounds count episodes as independent. Distinct seeds guarantee that only if nothing else
affects an episode: no state carried over from earlier episodes, and no generator that `reset`
leaves unseeded. So a sample of episodes is recorded, and their actions are replayed afterwards.
"""

import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from surefoot.core.policy import Rule
from surefoot.errors import InputError
from surefoot.simulation.carryover import snapshot_state
from surefoot.simulation.declarations import list_layers
from surefoot.simulation.episodes import run_episodes
from surefoot.simulation.fleet import Fleet, Outcome
from surefoot.simulation.luck import (
    PrivateStreams,
    freeze_state,
    get_global_states,
    get_held_states,
    list_changed_states,
    seeded,
    set_global_states,
)
from surefoot.simulation.simulator import Simulator, kept

_PROBE_STEP_COUNT = 16
_MIN_RECORDING_INTERVAL = 33
"""In episodes. It grows with their number, and is odd so that the recorded copy varies."""
_MIN_ADVANCE_COUNT, _MAX_ADVANCE_COUNT, _REPLAY_INTERVAL = 512, 16_384, 29
"""In episodes, for state that is carried over. The interval is a prime and less than a month."""
_ADVANCE_TIMEOUT, _EXTRA_TIME_FRACTION = 5.0, 0.1
"""The seconds allowed up to `_MIN_ADVANCE_COUNT`, and beyond it the fraction of the sample's."""
_SCALAR_TYPES = (float, int, bool, str, type(None))


@dataclass
class _Recording:
    """One episode, or one batch of a vector environment whose copies share a generator."""

    seeds: list[int]
    first_slot: int
    initial_digests: list[Any]
    steps: list[tuple[list[Any], list[int], list[Any]]] = field(default_factory=list)
    """For each step: the actions, their slots relative to `first_slot`, and the digests."""


class ReplayFleet(Fleet):
    """A Fleet that records some of its episodes, and can replay them."""

    def __init__(self, simulator: Simulator, signals: Sequence[str], size: int) -> None:
        self._isolated_names: list[str] = []
        self._states_at_isolation: dict[str, Any] = {}
        super().__init__(simulator, signals, size)
        self.seed_dependence: str | None = None
        """The evidence that an episode is not a function of its seed, if a replay found any."""
        self._is_probed = self._has_persistent_generators = False
        self._states_before_sample: dict[Any, Any] = {}
        self._initial_snapshot: list[Any] | None = None
        self._compared_signals = list(dict.fromkeys(["reward", *signals]))
        self._restart_recording()

    def _restart_recording(self) -> None:
        self._recordings: list[_Recording] = []
        self._recording: _Recording | None = None
        self._episode_count = self._next_recorded_index = 0

    def make_copy(self) -> Any:
        env = super().make_copy()
        return PrivateStreams(env, self._isolated_names) if self._isolated_names else env

    def reset(self, seeds: Sequence[int]) -> Any:
        observations, self._recording = super().reset(seeds), None
        slot = self._next_recorded_index - self._episode_count
        # Replaying one episode of a vector environment costs a whole batch.
        self._episode_count += 1 if self.vectorised else len(seeds)
        if self._next_recorded_index < self._episode_count:
            self._next_recorded_index = max(
                self._episode_count,
                self._next_recorded_index + _MIN_RECORDING_INTERVAL,
                self._next_recorded_index * 3 // 2,
            )
            is_batch = self._vector is not None and not self._vector.has_separate_copies
            slots = slice(slot, len(seeds) if is_batch else slot + 1)
            digests = [*map(_compute_digest, self._now[slots])]
            self._recording = _Recording([*map(int, seeds[slots])], slot, digests)
            self._recordings.append(self._recording)
        return observations

    def advance(self, actions: Any, slots: Sequence[int] | None = None) -> list[Outcome]:
        if (recording := self._recording) is None or slots is None:
            return super().advance(actions, slots)
        first_slot, indices = recording.first_slot, range(len(slots))
        if len(recording.seeds) == 1:
            indices = [slots.index(first_slot)] if first_slot in slots else []  # type: ignore[assignment]
        # Copied before the step, because an environment may modify its action in place.
        recorded_actions = [kept(actions[index]) for index in indices if index < len(actions)]
        outcomes = super().advance(actions, slots)
        if indices:
            digests = [self._digest_outcome(outcomes[index]) for index in indices]
            relative_slots = [slots[index] - first_slot for index in indices]
            recording.steps.append((recorded_actions, relative_slots, digests))
        return outcomes

    def _digest_outcome(self, outcome: Outcome) -> Any:
        _, observation, amounts, terminated, truncated = outcome
        signals = amounts and [_compute_digest(amounts.get(x)) for x in self._compared_signals]
        return _compute_digest(observation), signals, bool(terminated), bool(truncated)

    def probe_seeding(self, rule: Rule) -> None:
        """Once, replay a few steps of `rule`, to find the global generators that the copies use."""
        if not self._is_probed:
            self._is_probed = True
            self.run_checked([self], lambda: run_episodes(self, rule, [0], _PROBE_STEP_COUNT))
            self._initial_snapshot = self._reset_and_snapshot()

    def has_state_changed(self) -> bool:
        """Whether the first copy's state after a reset differs from that after the probe."""
        return self._initial_snapshot is not None and (
            self._reset_and_snapshot() != self._initial_snapshot
        )

    def _reset_and_snapshot(self) -> list[Any]:
        with seeded(0, []), self._blamed("reset"):
            if self._vector is not None and self._vector.local_replicas:
                (env := self._vector.local_replicas[0]).reset(seed=0)
                return snapshot_state(env)
            Fleet.reset(self, [0])
            return snapshot_state((self._get_instances() or self.envs)[0])

    @staticmethod
    def run_checked[T](fleets: Sequence[ReplayFleet], sample: Callable[[], T]) -> T:
        """Call `sample`, and replay its episodes to set each fleet's `seed_dependence`.

        If the replay finds another global generator in use, isolate it and call `sample` again.
        """
        while True:
            user_states = get_global_states()
            for fleet in fleets:
                fleet._restart_recording()
                fleet._states_before_sample = fleet._reset_all_and_get_states()
            start_time = time.perf_counter()
            result = sample()
            seconds = time.perf_counter() - start_time
            if not any([x._check_recordings(user_states, seconds) for x in fleets]):  # noqa: C419
                return result
            set_global_states(user_states)

    def _check_recordings(self, user_states: dict[str, Any], sample_seconds: float) -> bool:
        """Replay the recordings. Return whether another global generator had to be isolated.

        `user_states` are the states of the global generators before the recorded episodes.
        """
        recordings = [recording for recording in self._recordings if recording.steps]
        self._restart_recording()
        if self.seed_dependence is not None or not recordings:
            return False
        with seeded(0, []):
            states = get_global_states()
            seed_dependence = self._find_seed_dependence(recordings, sample_seconds)
            used_names = list_changed_states(states, get_global_states())
        new_names = [name for name in used_names if name not in self._isolated_names]
        if not new_names or not (instances := self._get_instances()):
            self.seed_dependence = seed_dependence and seed_dependence + self._describe_normalizer()
            return False
        self._isolated_names += new_names
        self._states_at_isolation = user_states
        instances[:] = [
            PrivateStreams(_remove_isolation(env), self._isolated_names) for env in instances
        ]
        return True

    def _describe_normalizer(self) -> str:
        """A sentence that names a wrapper which updates its statistics, or the empty string."""
        vector = self._vector
        copies = vector.in_process_copies or vector.local_replicas if vector else []
        for layer in (x for env in [self.envs[0], *copies] for x in list_layers(env)):
            if vars(layer).get("_update_running_mean"):
                return (
                    f". The wrapper {type(layer).__name__} updates its statistics at each step: "
                    "give every copy the same statistics, and set update_running_mean = False"
                )
        return ""

    def _get_instances(self) -> list[Any]:
        """The list through which the copies are stepped, if they are in this process."""
        return self.envs if self._vector is None else self._vector.in_process_copies

    def _find_seed_dependence(
        self, recordings: list[_Recording], sample_seconds: float
    ) -> str | None:
        # A rare event can hide an unseeded generator from the outputs, but not from its state.
        states = self._reset_and_get_states(recordings[0].seeds)
        differing = [x for x in recordings if not self._matches_replay(x)]
        final_states = self._reset_and_get_states(recordings[0].seeds)
        changed = list_changed_states(states, final_states)
        changed += list_changed_states(self._states_before_sample, self._reset_all_and_get_states())
        persistent_keys = states.keys() & final_states.keys()
        self._has_persistent_generators = any(not isinstance(x, str) for x in persistent_keys)
        if self._vector is not None and self._vector.local_replicas:
            changed += _find_unseeded_generators(self._vector.local_replicas[0], recordings[0])
        if changed:
            name = changed[0] if isinstance(changed[0], str) else type(changed[0]).__name__
            return f"it draws from a generator ({name}) that reset(seed=...) does not seed"
        if differing:
            return f"replaying seed {differing[0].seeds[0]} on a used copy gave another episode"
        if not self._is_sample(recordings) and self._uses_constant_seed(recordings[0]):
            return "reset gives its generator the same state for every seed"
        if self.has_state_changed() and (
            evidence := self._find_delayed_dependence(recordings, sample_seconds)
        ):
            return evidence
        if len(self.envs) > 1 and self._is_sample(recordings):
            with seeded(1, []):  # a constructor's draws are not those of an episode
                used_copy, self.envs[0] = self.envs[0], self.make_copy()
            used_copy.close()
            if not self._matches_replay(recordings[-1]):
                return (
                    f"replaying seed {recordings[-1].seeds[0]} on a new copy gave another episode"
                )
        return None

    def _uses_constant_seed(self, recording: _Recording) -> bool:
        """Whether the generators that an episode uses start in the same state for two seeds.

        Every episode then repeats one draw. An environment that intends so declares determinism.
        """
        if self.deterministic or not (instances := self._get_instances()):
            return False

        def get_frozen_states() -> dict[Any, Hashable]:
            return {key: freeze_state(x) for key, x in get_held_states(instances[0]).items()}

        Fleet.reset(self, [seed + 1 for seed in recording.seeds])
        other_states = get_frozen_states()
        Fleet.reset(self, recording.seeds)
        states = get_frozen_states()
        self._matches_replay(recording)
        advanced = {*states.values()} - {*get_frozen_states().values()}
        recreated = {state for key, state in states.items() if key not in other_states}
        used = advanced or recreated
        return bool(used) and used <= {*other_states.values()}

    def _find_delayed_dependence(
        self, recordings: list[_Recording], sample_seconds: float
    ) -> str | None:
        """Advance the state that the first copy carries over, and replay at intervals.

        A calendar may alter no episode until it passes a day that the sample did not reach.
        """
        snapshot = self._reset_and_snapshot()
        advances_at_reset = snapshot != self._reset_and_snapshot()
        start_time, next_replay_index = time.perf_counter(), 0
        for index in range(_MAX_ADVANCE_COUNT):
            is_extra = index >= _MIN_ADVANCE_COUNT
            timeout = _EXTRA_TIME_FRACTION * sample_seconds if is_extra else _ADVANCE_TIMEOUT
            is_last = time.perf_counter() - start_time > timeout
            recording = recordings[-1 - index % len(recordings)]
            if advances_at_reset and index < next_replay_index and not is_last:
                Fleet.reset(self, recording.seeds)
                continue
            next_replay_index = index + max(_REPLAY_INTERVAL, index // 16)
            if not self._matches_replay(recording):
                return (
                    f"its state advances with each episode, and replaying seed "
                    f"{recording.seeds[0]} after {index:,} more resets gave another episode"
                )
            # An attribute that only retains a value of the previous episode does not accumulate.
            if is_last or (index == 0 and self._reset_and_snapshot() == snapshot):
                break
        return None

    @staticmethod
    def _is_sample(recordings: list[_Recording]) -> bool:
        """The probe, at seed 0, does not justify constructing another copy."""
        return recordings[-1].seeds != [0]

    def _reset_and_get_states(self, seeds: list[int]) -> dict[Any, Any]:
        Fleet.reset(self, seeds)
        return get_held_states(self.envs[0]) | get_global_states()

    def _reset_all_and_get_states(self) -> dict[Any, Any]:
        """The states in every copy, to find a generator that only a few episodes draw from."""
        if not self._has_persistent_generators or self.size == 1:
            return {}
        Fleet.reset(self, range(self.size))
        policy_states = get_held_states(self.action_space)  # a policy may sample from this space
        return {
            generator: state
            for env in self._get_instances() or self.envs
            for generator, state in get_held_states(env).items()
            if generator not in policy_states
        }

    def _matches_replay(self, recording: _Recording) -> bool:
        """Every copy of a vector environment replays the episode, since each could have run it."""
        has_separate_copies = self._vector is not None and self._vector.has_separate_copies
        copy_count = self.size if has_separate_copies else 1
        Fleet.reset(self, recording.seeds * copy_count)
        if [*map(_compute_digest, self._now)] != recording.initial_digests * copy_count:
            return False
        for actions, slots, digests in recording.steps:
            try:
                outcomes = Fleet.advance(
                    self,
                    [kept(action) for action in actions * copy_count],
                    range(copy_count) if has_separate_copies else slots,
                )
            except InputError:  # the recorded step succeeded, so the states differ
                return False
            if [*map(self._digest_outcome, outcomes)] != digests * copy_count:
                return False
        return True

    def close(self) -> None:
        if self._isolated_names:
            instances = self._get_instances()
            instances[:] = map(_remove_isolation, instances)
            # Restore the normal variate that `np.random` had cached, unless it has drawn since.
            before, now = self._states_at_isolation["np.random"], get_global_states()["np.random"]
            if not list_changed_states(before, {"state": now["state"]}):
                set_global_states({"np.random": before})
        super().close()


def _remove_isolation(env: Any) -> Any:
    return env.env if type(env) is PrivateStreams else env


def _find_unseeded_generators(env: Any, recording: _Recording) -> list[Any]:
    """The same comparison of states on `env`, a local replica of a copy in a worker process."""
    env.reset(seed=recording.seeds[0])
    states = get_held_states(env) | get_global_states()
    env.reset(seed=recording.seeds[0])
    with suppress(Exception):  # a vector wrapper may have transformed the actions
        for actions, _, _ in recording.steps:
            env.step(kept(actions[0]))
    env.reset(seed=recording.seeds[0])
    return list_changed_states(states, get_held_states(env) | get_global_states())


def _compute_digest(value: Any) -> Any:
    """A small value that is equal for equal data. Objects of unknown types all give None."""
    if type(value) in _SCALAR_TYPES:
        return value if value == value else "nan"
    if isinstance(value, np.ndarray | np.generic):
        if value.size == 1 or value.dtype.hasobject:
            return _compute_digest(value.item() if value.size == 1 else value.tolist())
        return hash(value.tobytes())
    if isinstance(value, Mapping):
        return {key: _compute_digest(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_compute_digest, value)]
    return _compute_digest(value.tolist()) if hasattr(value, "tolist") else None
