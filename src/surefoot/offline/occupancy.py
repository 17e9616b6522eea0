"""Where a policy spends its time, in the chain that a sample's rows make between cells."""

import math
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from surefoot.arrays import Flags, Floats
from surefoot.offline.bellman import Bellman
from surefoot.offline.regressor import Array
from surefoot.offline.sample import Sample

MOST_STEPS = 20_000


def occupancy(
    sample: Sample, bellman: Bellman, law: Array, jumps: Array, horizon: float = math.inf
) -> tuple[Floats, Floats]:
    """`(pairs, aims)`: the discounted visits, and the flow that is left when they are cut off.

    Nature sends each aim to its place in `jumps`, or out of the chain where that is −1 or the
    worst state is declared. `horizon` ends undiscounted visits.
    """
    taken, acting = _acting(sample, law)
    onward = (bellman.carry * (sample.moves @ acting)[taken].T).tocsr()
    jumps = np.where(bellman.estimated, jumps, -1)
    distinct, own = np.unique(jumps, return_inverse=True)
    landing = bellman.discount * bellman.radius * (distinct >= 0) * acting[distinct].toarray().T
    seen = (sample.tally.ravel()[taken] > 0) * 1.0
    first = np.asarray(acting[sample.starts].sum(axis=0)) / len(sample.starts)

    def advance(flow: Floats) -> Floats:
        following = np.asarray(onward @ flow)
        return following + landing * (seen @ flow) if bellman.radius else following

    length = MOST_STEPS if bellman.discount == 1 and math.isinf(horizon) else horizon
    found = np.zeros((2, len(taken), len(distinct)))
    found[:, taken] = _summed(advance, np.repeat(first[:, None], len(distinct), axis=1), length)
    visits, left = found.take(own, axis=2)
    return visits, left


def _acting(sample: Sample, law: Array) -> tuple[Flags, csr_array]:
    """The pairs that the policy takes somewhere, and `(places, those pairs)`: with what chance."""
    actions, counts = law.shape[1], np.count_nonzero(law, axis=1)
    pair = (sample.cells * actions).repeat(counts)
    pair += np.flatnonzero(law) % actions
    taken = np.bincount(pair, minlength=sample.tally.size) > 0
    columns = (taken.cumsum(dtype=np.int32) - 1)[pair]
    entries = law[law > 0] * 1.0, columns, np.append(0, counts).cumsum(dtype=np.int32)
    return taken, csr_array(entries, (len(law), taken.sum()))


def _summed(
    advance: Callable[[Floats], Floats], flow: Floats, length: float
) -> tuple[Floats, Floats]:
    """The sum of the first `length` flows, and the one that follows them."""
    total, steps = np.zeros_like(flow), int(min(length, MOST_STEPS))
    for step in range(1, steps + 1):
        if step == steps // 2 + 1:
            earlier, mass = total.copy(), flow.sum(axis=0)
        total += flow
        last, flow = flow, advance(flow)
        if step % 8 == 0:
            ratio = flow.sum(axis=0) / last.sum(axis=0).clip(1e-300)
            if np.abs(flow - ratio * last).sum(axis=0).max() < 1e-11:
                break
    else:
        if steps == length:
            return total, flow
        # A flow that never settles may be going round a cycle, so its recent mean stands for it.
        recent, now = total - earlier, flow.sum(axis=0)
        ratio = (now / mass.clip(1e-300)) ** (2 / steps)
        flow = recent * now / recent.sum(axis=0).clip(1e-300)
    # The flow now only shrinks by a factor, so the rest is a geometric series.
    ratio = np.minimum(ratio, 1 - 1e-15)
    with np.errstate(divide="ignore"):
        gone = -np.expm1(np.log(ratio) * (length - step)) if step < length else 0.0
    return total + flow * gone / (1 - ratio), flow * (1 - gone)
