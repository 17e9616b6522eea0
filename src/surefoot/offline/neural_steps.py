"""Gradient steps on squared error: the inner loop of every neural regressor.

A network is a body, from observations to features, and a linear head. For each output the head
holds one part that all actions share and one for each action, and predicts their sum. A *blind*
output has only the shared part.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from surefoot.arrays import Floats, Integers
from surefoot.errors import InputError
from surefoot.networks import torch
from surefoot.networks.descent import Adam, Backpropagation, PerceptronPass
from surefoot.networks.runtime import threads
from surefoot.offline.log import Log
from surefoot.offline.regressor import Array

Tensor = torch.Tensor

MOST_STEPS = 10**9
_ROWS_PER_DRAW = 1 << 21

# Observations are read and prepared about this many numbers at a time, which fits a CPU's cache.
_CHUNK_ENTRIES = 1 << 20
# A perceptron's step needs this many multiplications for each thread that is worth waking.
_WORK_PER_THREAD = 8_000_000


@dataclass(frozen=True, eq=False)
class Lesson:
    """Rows of a log, with standardised `(rows, outputs)` targets for their actions."""

    log: Log
    observations: Integers
    actions: Integers
    targets: Array
    counts: Floats | None = None
    blind: int = 0
    """How many of the first outputs must be predicted without knowing the action."""


def chunk_rows(shape: tuple[int, ...]) -> int:
    """How many observations of this shape to pass through a network at once."""
    return int(np.clip(_CHUNK_ENTRIES // math.prod(shape), 16, 2048))


def read(log: Log, observations: Integers, device: torch.device) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(log.observe(observations))).to(device)


def new_head(features: int, actions: int, outputs: int, blind: int = 0) -> torch.nn.Linear:
    """Actions start alike, so that one that is seldom logged gets no random advantage."""
    head = torch.nn.Linear(features, outputs + actions * (outputs - blind))
    with torch.no_grad():
        head.weight[outputs:] = 0
        head.bias.zero_()
    return head


def descend(
    body: torch.nn.Sequential,
    head: torch.nn.Linear,
    lesson: Lesson,
    rng: np.random.Generator,
    *,
    steps: int,
    batch: int,
    learning_rate: float,
    perceptron: bool,
) -> None:
    """Train in place with Adam. The rate rises for a tenth of the steps and then falls to zero.

    `perceptron` says that the body is the built-in MLP, whose gradient is written out by hand.
    """
    trained = torch.nn.Sequential(body[1], head).train()
    adam = Adam(trained)
    network = PerceptronPass(trained, batch) if perceptron else Backpropagation(trained, adam)
    outputs, slopes = lesson.targets.shape[1], head.bias.new_empty(batch, head.out_features)
    batches = _batches(body[0], lesson, _draws(lesson, steps, batch, rng), batch, head.bias.device)
    enough = max(1, batch * len(adam.gradient) // _WORK_PER_THREAD)
    with threads(enough if perceptron else torch.get_num_threads()):
        for step, (inputs, own, targets) in enumerate(batches):
            parts = network.forward(inputs)
            errors = parts[:, :outputs].clone()
            sighted = errors[:, lesson.blind :].add_(parts.gather(1, own))
            errors -= targets
            # Adam is blind to the gradient's scale, so the sum is not divided by the batch size.
            slopes[:, :outputs], slopes[:, outputs:] = errors, 0
            network.backward(slopes.scatter_(1, own, sighted))
            share = min((step + 1) / (0.1 * steps + 1), (1 - step / steps) / 0.9)
            adam.step(learning_rate * share)
    adam.release()
    if not adam.finite:
        raise InputError(
            "The network's weights stopped being finite numbers in training. Lower the "
            "learning_rate; in a network of your own, look for a division by zero or a logarithm."
        )
    trained.eval()


def _draws(lesson: Lesson, steps: int, batch: int, rng: np.random.Generator) -> Iterator[Integers]:
    """Rows in random order, some whole batches at a time. Each gets almost exactly its share."""
    rows, per_draw = len(lesson.actions), max(1, _ROWS_PER_DRAW // batch)
    size = batch * max(1, chunk_rows(lesson.log.observation_shape) // batch)
    for done in range(0, steps, per_draw):
        count, order = batch * min(per_draw, steps - done), rng.permutation(rows)
        totals = np.cumsum(np.ones(rows) if lesson.counts is None else lesson.counts[order])
        marks = (np.arange(count) + rng.random()) * (totals[-1] / count)
        drawn = rng.permutation(order[np.searchsorted(totals, marks).clip(max=rows - 1)])
        yield from np.split(drawn, range(size, count, size))


def _batches(
    prepare: torch.nn.Module,
    lesson: Lesson,
    draws: Iterator[Integers],
    batch: int,
    device: torch.device,
) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Inputs, where the head has the parts for each row's action, and targets."""
    outputs = lesson.targets.shape[1]
    sighted = outputs - lesson.blind
    for chosen in draws:
        own = outputs + sighted * lesson.actions[chosen, None] + np.arange(sighted)
        targets = lesson.targets[chosen].astype(np.float32)
        yield from zip(
            prepare(read(lesson.log, lesson.observations[chosen], device)).split(batch),
            torch.from_numpy(own).to(device).split(batch),
            torch.from_numpy(targets).to(device).split(batch),
            strict=True,
        )
