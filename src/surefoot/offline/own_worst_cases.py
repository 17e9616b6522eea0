"""Improving a rule on cell means when each aim has a worst state of its own.

Nature keeps sending an aim to its worst state, so that aim matters more there than its price says,
and greedy steps on one weighted sum miss this. Here each cell's step weighs each aim by its
occupancy under its own worst case. Lifting one state makes another the worst, so the occupancies
are averaged over the steps, as in fictitious play. Only the learner's rows are used.
"""

import numpy as np

from surefoot.arrays import Flags, Floats
from surefoot.offline.bellman import Bellman
from surefoot.offline.fitted_q import FittedQ, expected
from surefoot.offline.occupancy import occupancy
from surefoot.offline.regressor import Fit
from surefoot.offline.rule import greedy

_STEPS = 12


def improved(
    learner: FittedQ, bellman: Bellman, weights: Floats, allowed: Flags, fit: Fit
) -> Flags:
    """The best rule met, as a flag on one action in each support class. It starts at `fit`."""
    sample, certain = learner.sample, np.eye(allowed.shape[1], dtype=bool)
    q = fit.predict(sample.places)
    best = law = certain[greedy(q, weights, allowed, sample.support_classes)]
    record, visits = -np.inf, np.zeros(q.shape[::2])
    for _ in range(_STEPS):
        fit = learner.evaluate(bellman, law, fit.frozen(), 0)
        q = fit.predict(sample.places)
        values = expected(q, law)
        if (score := float(values[sample.starts].mean(axis=0) @ weights)) > record:
            best, record = law, score
        jumps = bellman.worst(sample, values, learner.known)[2]
        pair_visits = occupancy(sample, bellman, law, jumps)[0].reshape(-1, *q.shape[1:])
        visits = 0.8 * visits + pair_visits.sum(axis=1)[sample.cells] + 1e-9
        law = certain[greedy(q * visits[:, None], weights, allowed, sample.support_classes)]
    return np.asarray(best)
