"""Which observations count as the same state, and the ridge against a direct solve."""

import numpy as np
import pytest
from scipy.special import softmax

import surefoot as sf
from benchmarks.learn_tables import garnet
from surefoot.offline.cells import find_cells
from surefoot.offline.features import FeatureTable, Radial
from surefoot.offline.regressor import Inputs
from surefoot.offline.ridge import Ridge
from tests.offline.known_logs import line


def log_of(seen, pay=None):
    rows = len(seen) - 1
    signals = {"pay": np.zeros(rows) if pay is None else pay[:-1]}
    cut = np.arange(1, rows + 1) == rows
    return sf.Log.from_arrays(seen[:-1], np.zeros(rows, int), seen[1:], cut & False, cut, signals)


@pytest.mark.parametrize("noise", [0.0, 1e-4, 0.05])
def test_states_are_found_under_noise(noise):
    task = garnet(30, noise)
    cells = find_cells(task.log(8000, seed=0))
    shown = task.show(np.arange(30).repeat(20), np.random.default_rng(1))
    found = cells.locate(shown).reshape(30, 20)
    assert cells.discrete
    assert (found == found[:, :1]).all()
    assert len(set(found[:, 0])) == 30


def test_states_that_differ_only_in_sign_or_order_stay_apart():
    corners = np.array([[1, 2], [2, 1], [-1, -2], [-1, 2], [1, -2], [0, 0], [-0.0, 0]])
    log = log_of(corners[np.random.default_rng(0).integers(7, size=500)])
    assert find_cells(log).count == 6 + 1


def test_variation_that_matters_is_not_noise():
    generator = np.random.default_rng(0)
    centres, small = 10.0 * generator.integers(4, size=4001), generator.normal(0, 0.1, 4001)
    seen = (centres + small)[:, None]
    assert find_cells(log_of(seen)).discrete
    assert not find_cells(log_of(seen, pay=small > 0)).discrete
    assert not find_cells(log_of((centres + np.sin(np.arange(4001) / 9) / 5)[:, None])).discrete
    assert not find_cells(line()).discrete


def test_repeated_images_are_states():
    pictures = np.random.default_rng(0).integers(256, size=(5, 24, 24, 3), dtype=np.uint8)
    states = np.random.default_rng(1).integers(5, size=401)
    learned = sf.learn(log_of(pictures[states], states), sf.Problem(maximize="pay", discount=0))
    assert learned.evidence.diagnostics["cells"] == 5
    assert learned.value == states[0]
    assert learned.policy.draw(0)(255 - pictures[0]) == 0


@pytest.mark.parametrize("capacity", [10, 10_000])
def test_ridge_is_weighted_least_squares_for_each_action(capacity):
    log, generator = line(600), np.random.default_rng(0)
    ridge = Ridge(lambda x: np.column_stack([1000 * x, x**2 + 5]), penalty=1e-9)
    FeatureTable.of(ridge.features, log).capacity = capacity
    targets, counts = generator.normal(size=(600, 2)), generator.integers(1, 5, 600) * 1.0
    fit = ridge.bind(Inputs(log, log.at, log.actions, counts)).begin(2, None, 0)
    fit.update(targets)
    places = log.observe(log.at)
    for action in (0, 1):
        own = log.actions == action
        best = np.polyfit(places[own, 0], targets[own], 2, w=np.sqrt(counts[own]))
        expected = np.vander(places[:, 0], 3) @ best
        assert fit.predict(log.at)[:, action] == pytest.approx(expected, abs=1e-4)
        assert fit.frozen()(places)[:, action] == pytest.approx(expected, abs=1e-4)


def test_rows_that_do_not_fit_in_memory_are_held_out():
    log, ridge = line(), Ridge(lambda x: x)
    FeatureTable.of(ridge.features, log).capacity = 1000
    learned = sf.learn(log, sf.Problem(maximize="reward", discount=0.5), regressor=ridge)
    assert learned.evidence.episodes == 170
    assert learned.value == pytest.approx(1, abs=0.06)
    assert any("fitted to 900 rows" in note for note in learned.notes)


@pytest.mark.parametrize("scale", [1, 1e6])
def test_bumps_are_a_softmax_of_distances(scale):
    features = Radial.of(line())
    seen = scale * np.linspace(-0.5, 1.5, 1101, dtype=np.float32)[:, None]
    points = features.inputs(seen).astype(float)
    expected = softmax(-0.5 * features.sharpness * (points - features.centres.T) ** 2, axis=1)
    np.testing.assert_allclose(features(seen), np.hstack([expected, points]), atol=2e-4)
