"""A network's body as a fixed feature map, and training one on a log once for many solves."""

import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from surefoot.arrays import Floats
from surefoot.core.options import whole_number
from surefoot.core.problem import as_number
from surefoot.errors import InputError, unknown
from surefoot.networks import torch
from surefoot.networks.layers import LAYOUTS
from surefoot.networks.runtime import choose_device, seeded
from surefoot.networks.weights import load_arrays, to_arrays
from surefoot.offline.log import Log
from surefoot.offline.neural_architecture import Architecture
from surefoot.offline.neural_steps import MOST_STEPS, Lesson, chunk_rows, descend, new_head
from surefoot.offline.regressor import Array, FeatureMap, Saved
from surefoot.offline.ridge import MOST_FEATURES
from surefoot.offline.stages import standardised
from surefoot.storage import read_tensors, write_tensors

_BATCH = 64
_EPOCHS, _LEAST_STEPS, _USUAL_STEPS = 8, 300, 10_000
_MOST_CODES = 32
"""More actions than this are told apart by random codes of this length, not by indicators."""
_LONGEST, _SHORT = 0.98, 0.7
"""The discounts of the averages that a trunk learns to predict."""


class Trunk(FeatureMap):
    """Maps observations to a network's last hidden layer.

    A policy's trunk runs on the CPU, so that it acts the same wherever it was trained or loaded.
    """

    kind = "trunk"

    def __init__(
        self,
        architecture: Architecture,
        arrays: dict[str, Array],
        device: torch.device | str = "cpu",
    ) -> None:
        self.architecture, self._arrays, self._device = architecture, arrays, device

    def on(self, device: torch.device | str) -> Trunk:
        """The same weights, in a trunk of its own that runs on this device."""
        return Trunk(self.architecture, self._arrays, device)

    def body(self) -> torch.nn.Sequential:
        """A new module with these weights."""
        with seeded(0):
            body = self.architecture.build()
        load_arrays(body, self._arrays)
        return body.to(self._device).eval()

    @cached_property
    def _body(self) -> torch.nn.Sequential:
        return self.body()

    def __call__(self, observations: Array) -> Array:
        shape, body = self.architecture.shape, self._body
        if observations.shape[1:] != shape:
            raise InputError(
                f"This network was trained on observations of shape {shape}, and these have the "
                f"shape {observations.shape[1:]}."
            )
        features = np.empty((len(observations), self.architecture.features), np.float32)
        size = chunk_rows(shape)
        with torch.inference_mode():
            for first in range(0, len(observations), size):
                chunk = np.require(observations[first : first + size], requirements=("C", "W"))
                inputs = torch.from_numpy(chunk).to(self._device)
                inputs = inputs if inputs.dtype == torch.uint8 else inputs.float()
                features[first : first + size] = body(inputs).cpu().numpy()
        return features

    def saved(self) -> Saved:
        return self.architecture.to_json(), self._arrays

    @classmethod
    def restored(cls, spec: dict[str, Any], arrays: dict[str, Array], network: Any) -> Self:
        trunk = cls(Architecture.from_json(spec, getattr(network, "factory", network)), arrays)
        if spec["form"] == "own" and network is not None:
            trunk.body()  # The wrong network is refused now, and not at the first decision.
        return trunk

    def save(self, path: str | Path) -> None:
        """Write one safetensors file."""
        spec, arrays = self.saved()
        write_tensors(Path(path), {"trunk": spec}, arrays)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        meta, arrays = read_tensors(Path(path))
        if "trunk" not in meta:
            raise InputError(f"{path}: this file was not written by Trunk.save.")
        return cls.restored(meta["trunk"], arrays, None)

    @cached_property
    def _digest(self) -> int:
        return zlib.crc32(b"".join(self._arrays[name].tobytes() for name in sorted(self._arrays)))

    def __repr__(self) -> str:
        form, features = self.architecture.form, self.architecture.features
        return f"Trunk({form!r}, features={features}, weights={self._digest:08x})"


def train_trunk(
    log: Log,
    *,
    discount: float,
    seed: int = 0,
    steps: int | None = None,
    features: int = 256,
    layout: str = "strided",
    rows: Array | None = None,
    device: str | None = None,
) -> Trunk:
    """Learn features from which the log's near future is a linear function.

    From each observation the network predicts the logged action and those that follow it, what the
    step before paid, and for the logged action each signal's next amount and its short and long
    discounted averages. No target depends on a limit or a price, so one trunk serves every problem.
    Images get a CNN and vectors an MLP. `steps` counts batches of 64; by default they cover the log
    8 times, up to 10,000. `rows` keeps the training to those rows of the log.
    """
    if not 0 <= as_number(discount, "discount") <= 1:
        raise InputError(f"discount must be from 0 to 1, not {discount!r}.")
    if not isinstance(log, Log):
        raise InputError(f"train_trunk needs a Log, not {type(log).__name__}.")
    try:
        rows = np.arange(len(log))[slice(None) if rows is None else rows].ravel()
    except IndexError as error:
        raise InputError(
            f"rows must be positions in the log, or a flag for each: {error}"
        ) from None
    if not len(rows):
        raise InputError("rows: there are none to train on.")
    if steps is None:
        steps = int(np.clip(_EPOCHS * len(rows) // _BATCH, _LEAST_STEPS, _USUAL_STEPS))
    steps, seed = whole_number(steps, "steps", 1, MOST_STEPS), whole_number(seed, "seed", 0)
    features = whole_number(features, "features", 1, MOST_FEATURES)
    if layout not in LAYOUTS:
        raise unknown("layout", layout, LAYOUTS)
    form, widths = (layout, (features,)) if log.encoding.is_image else ("mlp", (features,) * 2)
    architecture, buffers = Architecture(form, widths).suited(log, log.at[rows])
    blind = np.hstack([block[rows] for block in _past_and_actions(log)])
    future = [block[rows] for block in _signals_ahead(log, min(discount, _LONGEST))]
    targets = np.hstack([blind, *future])
    lesson = Lesson(log, log.at[rows], log.actions[rows], targets, blind=blind.shape[1])
    where = choose_device(device)
    with seeded(seed, where):
        body = architecture.start(buffers).to(where)
        head = new_head(features, len(log.action_labels), targets.shape[1], lesson.blind)
        descend(
            body,
            head.to(where),
            lesson,
            np.random.default_rng(seed),
            steps=steps,
            batch=_BATCH,
            learning_rate=1e-3,
            perceptron=form == "mlp",
        )
    return Trunk(architecture, to_arrays(body))


def _past_and_actions(log: Log) -> Iterator[Array]:
    """Targets that the action must not help with. Each block of actions has a variance of 1."""
    amounts = _amounts(log)
    # What was paid on the way in is often a noiseless function of the observation.
    before = np.where(log.step[:, None] > 0, np.roll(amounts, 1, axis=0), amounts)
    yield _unit(before)
    codes = np.eye(len(log.action_labels))
    if len(codes) > _MOST_CODES:
        codes = np.random.default_rng(0).standard_normal((len(codes), _MOST_CODES))
    chosen = codes[log.actions]
    for block in (chosen, _average_ahead(log, chosen, _SHORT)):
        centred = (block - block.mean(axis=0)).astype(np.float32)
        yield centred / (np.sqrt(centred.var(axis=0).sum()) or 1)


def _signals_ahead(log: Log, discount: float) -> Iterator[Array]:
    amounts = _amounts(log)
    yield _unit(amounts)
    yield _unit(_average_ahead(log, amounts, _SHORT))
    yield _unit(_average_ahead(log, amounts, discount))


def _amounts(log: Log) -> Floats:
    return np.column_stack(list(log.signals.values()))


def _unit(block: Floats) -> Array:
    return standardised(block)[0]


def _average_ahead(log: Log, amounts: Floats, discount: float) -> Floats:
    """The discounted average from each row on. Zeros follow an end, but not a time-out."""
    from scipy.signal import lfilter  # Slow to import, and a loaded policy has no use for it.

    ends = log.episode_start[1:][log.episode]
    left = (ends - np.arange(len(log)))[:, None]
    running = lfilter([1 - discount], [1, -discount], amounts[::-1], axis=0)[::-1]
    beyond = np.vstack([running, np.zeros_like(running[:1])])[ends]
    own = running - discount**left * beyond
    return np.where(log.truncated[ends - 1, None], own / (1 - discount**left), own)
