import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from surefoot.simulation.betting import betting_floor


@pytest.mark.parametrize("chance", [0.003, 0.05, 0.5, 0.97, 0.999])
@pytest.mark.parametrize("count", [5, 200])
def test_exact_chance_of_a_false_bound_on_a_coin(chance, count):
    heads = np.arange(count + 1)
    floors = [betting_floor(1.0 * (np.arange(count) < k), 0.0, 0.05) for k in heads]
    assert binom.pmf(heads, count, chance) @ (np.array(floors) > chance) <= 0.05


def test_holds_at_every_look_at_once():
    draws = np.random.default_rng(0).exponential(size=(200, 512))
    looks = (8, 16, 32, 64, 128, 256, 512)
    false = [any(betting_floor(row[:n], 0.0, 0.1) > 1 for n in looks) for row in draws]
    assert np.mean(false) <= 0.1


def test_an_event_never_seen_is_allowed_for_and_not_much_more():
    unseen = -betting_floor(np.zeros(1000), -1.0, 0.05)
    clopper_pearson = 1 - 0.05 ** (1 / 1000)
    assert clopper_pearson <= unseen <= 1.35 * clopper_pearson


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=30), st.floats(1e-6, 1e6), st.floats(-9, 9))
def test_lies_below_the_mean_and_follows_the_units(samples, scale, shift):
    samples = np.round(samples, 3)
    floor = betting_floor(samples, 0.0, 0.05)
    assert 0 <= floor <= samples.mean()
    moved = betting_floor((samples + shift) * scale, shift * scale, 0.05)
    assert moved / scale - shift == pytest.approx(floor, abs=1e-7)
