"""The loops of a backup. Rows have only a few outputs each, which NumPy broadcasts slowly."""

import numpy as np

from surefoot.arrays import Flags, Floats, Integers
from surefoot.compiled import inlined, kernel, summing
from surefoot.offline.regressor import Array

_single = np.float32


@kernel
def choose(q: Floats, weights: Floats, allowed: Flags, cells: Array, choices: Integers) -> None:
    """The first allowed action with the greatest weighted Q. One is chosen even if Q is NaN."""
    for i in range(len(q)):
        best, choices[i] = -np.inf, -1
        for action in range(q.shape[1]):
            if allowed[cells[i], action]:
                score = 0.0
                for k in range(len(weights)):
                    score += weights[k] * q[i, action, k]
                if score > best or choices[i] < 0:
                    best, choices[i] = score, action


@kernel
def clip(values: Floats, low: Floats, high: Floats) -> None:
    """In place. NaN becomes the least."""
    for i in range(len(values)):
        for k in range(len(low)):
            values[i, k] = min(values[i, k], high[k]) if values[i, k] > low[k] else low[k]


@kernel
def average(q: Floats, law: Array, out: Floats) -> None:
    """Add each place's Q, weighted by the chances of its actions."""
    for i in range(len(q)):
        for action in range(q.shape[1]):
            if law[i, action] > 0:
                for k in range(q.shape[2]):
                    out[i, k] += law[i, action] * q[i, action, k]


@kernel
def look_ahead(
    amounts: Floats,
    bounds: Array,
    following: Array,
    chances: Floats,
    values: Floats,
    discount: float,
    out: Floats,
) -> None:
    """`amounts + discount · onward @ values`, where `onward` is given as a CSR matrix's parts."""
    for i in range(len(amounts)):
        for k in range(amounts.shape[1]):
            out[i, k] = amounts[i, k]
        for j in range(np.uint32(bounds[i]), np.uint32(bounds[i + 1])):
            weight, place = discount * chances[j], np.uint32(following[j])
            for k in range(amounts.shape[1]):
                out[i, k] += weight * values[place, k]


@kernel
def tabulate(means: Floats, source: Integers, least: Floats, table: Floats) -> None:
    """`table = means[source]`. The source −1 stands for the least of each column."""
    for k in range(len(least)):
        least[k] = np.inf
    for i in range(len(means)):
        for k in range(len(least)):
            least[k] = means[i, k] if means[i, k] < least[k] else least[k]
    for i in range(len(table)):
        row = least if source[i] < 0 else means[source[i]]
        for k in range(len(least)):
            table[i, k] = row[k]


@kernel
def add_surprises(
    residuals: Floats,
    pair: Array,
    blocks: Array,
    centres: Floats,
    weights: Floats,
    weighed: Flags,
    sums: tuple[Floats, Floats, Floats, Floats],
) -> None:
    """A surprise is a row's residual less its pair's centre.

    `sums` gains the worst surprise of each action and, of the weighted surprises, the sum in each
    block, the sum of squares, and the sum of the cubes of the harmful ones.
    """
    worst, by_block, squares, cubes = sums
    for i in range(len(residuals)):
        own, centre, nastiest = residuals[i], centres[pair[i]], worst[pair[i] % len(worst)]
        for k in range(len(own)):
            surprise = own[k] - centre[k]
            nastiest[k] = surprise if surprise < nastiest[k] else nastiest[k]
        if weighed[pair[i]]:
            weight, block = weights[pair[i]], by_block[blocks[i]]
            for k in range(len(own)):
                term = weight[k] * (own[k] - centre[k])
                block[k] += term
                squares[k] += term * term
                cubes[k] -= term * term * (term if term < 0 else 0.0)


@inlined
def _exp(x: np.float32) -> np.float32:
    """`2^k · e^y` for a small `y`, to single precision. Unlike the C library's, it vectorises."""
    k = np.floor(x * _single(1.442695041) + _single(0.5))
    y = x - k * _single(0.6931471806)
    series = _single(1 / 24) + y * (_single(1 / 120) + y * _single(1 / 720))
    series = _single(1) + y * (_single(1) + y * (_single(0.5) + y * (_single(1 / 6) + y * series)))
    return _single(series * np.int32((np.int32(k) + 127) << 23).view(np.float32))


@summing
def bumps(scores: Array, points: Array, offsets: Array, sharpness: Array, out: Array) -> None:
    """The softmax of `−sharpness · |point − centre|² / 2` over the centres, and then the point.

    `scores` is `points @ centres.T`, and is overwritten. `offsets` is `|centres|² / 2`.
    """
    count = len(offsets)
    for i in range(len(scores)):
        own, row, square = scores[i], out[i], _single(0)
        for f in range(points.shape[1]):
            square += _single(0.5) * points[i, f] * points[i, f]
            row[count + f] = points[i, f]
        # Positive numbers sort as their bits do, and only a minimum of integers vectorises.
        bits = np.int32(0x7F000000)
        for c in range(count):
            own[c] = abs((offsets[c] + square - own[c]) * sharpness[c])
            bits = np.int32(min(bits, _single(own[c]).view(np.int32)))
        least, total = np.int32(bits).view(np.float32), _single(0)
        for c in range(count):
            own[c] = _exp(max(least - own[c], _single(-30)))  # subnormal numbers are slow
            total += own[c]
        scale = _single(1) / total
        for c in range(count):
            row[c] = own[c] * scale


@summing
def products(matrix: Array, rows: Array, slopes: Array, intercepts: Floats, out: Floats) -> None:
    """`matrix[rows] @ slopes.T + intercepts`, without gathering the rows.

    Four sums at a time share each feature's load. Past the end they repeat the last one.
    """
    last = len(slopes) - 1
    for i in range(len(rows)):
        features = matrix[rows[i]]
        for first in range(0, len(slopes), 4):
            at = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
            p, q, r, s = slopes[at[0]], slopes[at[1]], slopes[at[2]], slopes[at[3]]
            a = b = c = d = _single(0)
            for f in range(len(features)):
                x = features[f]
                a, b, c, d = a + x * p[f], b + x * q[f], c + x * r[f], d + x * s[f]
            for j, total in zip(at, (a, b, c, d)):  # noqa: B905
                out[i, j] = total + intercepts[j]


@summing
def accumulate(matrix: Array, rows: Array, actions: Array, targets: Floats, sums: Floats) -> None:
    """Add each row's features, and a 1, times its targets to the sums of its action."""
    for i in range(len(rows)):
        features = matrix[rows[i]]
        for k in range(targets.shape[1]):
            target, own = targets[i, k], sums[actions[i], k]
            for f in range(len(features)):
                own[f] += target * features[f]
            own[-1] += target
