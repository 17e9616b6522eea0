"""Logs whose right answers can be worked out by hand."""

import numpy as np

import surefoot as sf


def one_state(pay, rows=2000, seed=0, actions=2, length=20, chances=None):
    """One state that never ends. `pay(actions, generator)` gives the signals."""
    generator = np.random.default_rng(seed)
    taken = generator.choice(actions, rows, p=chances)
    seen, cut = np.full((rows, 2), 0.5), np.arange(1, rows + 1) % length == 0
    labels = {"action_labels": actions}
    return sf.Log.from_arrays(seen, taken, seen, cut & False, cut, pay(taken, generator), **labels)


def fast_or_slow(**options):
    """Action 1 pays 2 and wears 1, and action 0 pays 1. At discount 0.5 the totals are double."""
    return one_state(lambda fast, _: {"profit": 1.0 + fast, "wear": 1.0 * fast}, **options)


def line(rows=6000, seed=0, length=30):
    """A point in [0, 1] that is drawn anew at each step. Action 1 pays its position, and costs 1.

    The best rule under a limit takes action 1 above a threshold `t`: it earns (1 − t²)/2 a step at
    the cost 1 − t.
    """
    generator = np.random.default_rng(seed)
    places = generator.random((rows // length, length + 1))
    seen, following = places[:, :-1].reshape(-1, 1), places[:, 1:].reshape(-1, 1)
    taken, cut = generator.integers(2, size=rows), np.arange(1, rows + 1) % length == 0
    signals = {"reward": taken * seen[:, 0], "cost": 1.0 * taken}
    return sf.Log.from_arrays(seen, taken, following, cut & False, cut, signals)


def on_line(policy):
    """A policy's reward and cost for each step of `line`."""
    places = (np.arange(1000) + 0.5) / 1000
    taken = policy.weights @ [rule.act(places[:, None], []) for rule in policy.components]
    return (taken * places).mean(), taken.mean()
