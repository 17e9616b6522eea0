"""Centres for a cloud of points, and the test for points that are a few states plus noise."""

import numpy as np
from scipy.sparse import coo_array, csc_array
from scipy.sparse.csgraph import connected_components

from surefoot.arrays import Integers
from surefoot.offline.regressor import Array

_CHUNK = 1024


def closeness(points: Array, centres: Array) -> Array:
    """`(|x|² − |x − c|²) / 2` for each point and centre, which is greatest at the nearest."""
    scores = points @ centres.T
    scores -= 0.5 * np.einsum("ij,ij->i", centres, centres)
    return np.asarray(scores)


def nearest(points: Array, centres: Array) -> Integers:
    parts = range(0, len(points), _CHUNK)
    return np.concatenate([closeness(points[i : i + _CHUNK], centres).argmax(1) for i in parts])


def group_sums(groups: Array, values: Array, count: int) -> Array:
    """The sum of the rows of `values` in each group."""
    members = np.ones(len(groups)), groups, np.arange(len(groups) + 1, dtype=groups.dtype)
    return np.asarray(csc_array(members, (count, len(groups))) @ values)


def k_means(points: Array, count: int, passes: int = 4) -> Array:
    """At most `count` centres, seeded as in Arthur and Vassilvitskii's k-means++."""
    generator = np.random.default_rng(0)
    squares = np.einsum("ij,ij->i", points, points)
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < count:
        last = chosen[-1]
        np.minimum(distances, squares - 2 * (points @ points[last]) + squares[last], out=distances)
        total = np.where(distances > 1e-6 * squares, distances, 0).cumsum()
        if total[-1] <= 0:
            break
        chosen.append(int(total.searchsorted(generator.random() * total[-1])))
    centres = points[chosen]
    for _ in range(passes):
        groups = nearest(points, centres)
        sizes = np.bincount(groups, minlength=len(centres))
        sums = group_sums(groups, points, len(centres))
        centres = (sums[sizes > 0] / sizes[sizes > 0, None]).astype(np.float32)
    return centres


def islands(points: Array, centres: Array) -> Integers:
    """Each centre's island. Two centres share one if points lie on the boundary between them."""
    count, rows = len(centres), np.arange(_CHUNK)
    first, second, lead = [], [], []
    for i in range(0, len(points), _CHUNK):
        scores = closeness(points[i : i + _CHUNK], centres)
        own = rows[: len(scores)]
        first.append(scores.argmax(axis=1))
        best = scores[own, first[-1]]
        scores[own, first[-1]] = -np.inf
        second.append(scores.argmax(axis=1))
        lead.append(best - scores[own, second[-1]])
    one, other = np.concatenate(first), np.concatenate(second)
    squares = np.einsum("ij,ij->i", centres, centres)
    apart = squares[:, None] - 2 * closeness(centres, centres)
    between = np.concatenate(lead) < 0.15 * apart[one, other]
    shared = coo_array((between.astype(float), (one, other)), shape=(count, count)).toarray()
    sizes = np.bincount(one, minlength=count)
    linked = shared + shared.T > 0.03 * np.minimum.outer(sizes, sizes)
    island = connected_components(linked, directed=False)[1]

    # A few points in the tail of an island can have a centre, and no boundary, to themselves.
    members = np.bincount(island, sizes)
    means = group_sums(island[one], points, len(members)) / members.clip(1)[:, None]
    spread = np.median(np.square(points - means[island[one]]).sum(axis=1))
    apart[island[:, None] == island] = np.inf
    strays = np.flatnonzero((members[island] < 30) & (apart.min(axis=1) < 4 * spread))
    linked[strays, apart[strays].argmin(axis=1)] = True
    return np.asarray(connected_components(linked, directed=False)[1], np.int64)
