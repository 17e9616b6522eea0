import copy
import os
import subprocess
import sys

import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.networks import torch
from surefoot.networks.custom import build_custom
from surefoot.networks.descent import Adam, Backpropagation, PerceptronPass
from surefoot.networks.layers import ImageTrunk, mlp
from surefoot.networks.runtime import choose_device, seeded, threads
from surefoot.networks.weights import load_arrays, to_arrays

nn = torch.nn


@pytest.mark.parametrize("shape", [(96, 96), (3, 50, 47), (37, 61, 3), (5, 5), (2, 30, 30, 3)])
def test_every_pixel_reaches_the_strided_trunk(shape):
    with seeded(0):
        trunk, images = ImageTrunk(shape, 32), (255 * torch.rand(16, *shape)).requires_grad_()
    trunk(images).sum().backward()
    assert (images.grad.abs().sum(0) > 0).all()


def test_channels_may_come_last_and_pixels_as_bytes():
    with seeded(0):
        first, last = ImageTrunk((3, 20, 24)), ImageTrunk((20, 24, 3))
        images = torch.randint(256, (4, 3, 20, 24), dtype=torch.uint8)
    load_arrays(last, to_arrays(first))
    floats = images.movedim(1, -1).float()
    torch.testing.assert_close(first(images), last(floats))
    assert torch.equal(floats, images.movedim(1, -1).float())


def test_the_pooled_layout_is_the_published_one():
    weights = [p.shape for p in ImageTrunk((3, 96, 96), layout="pooled").parameters() if p.ndim > 1]
    assert weights == [(8, 3, 7, 7), (16, 8, 3, 3), (256, 16 * 6 * 6)]


def test_a_seed_repeats_and_the_users_settings_stay():
    state, count = torch.get_rng_state(), torch.get_num_threads()
    drawn = []
    for seed in (1, 1, 2):
        with seeded(seed), threads(1):
            drawn.append(torch.rand(3).tolist())
    assert drawn[0] == drawn[1] != drawn[2]
    assert torch.equal(state, torch.get_rng_state())
    assert torch.get_num_threads() == count


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP")
def test_threads_spin_briefly_and_the_environment_is_left_alone():
    code = "import os, surefoot.offline.neural; assert 'GOMP_SPINCOUNT' not in os.environ"
    own = {k: v for k, v in os.environ.items() if k not in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")}
    own["OMP_DISPLAY_ENV"] = "verbose"
    done = subprocess.run([sys.executable, "-c", code], env=own, capture_output=True, check=True)
    assert b"GOMP_SPINCOUNT = '1000'" in done.stderr


@pytest.mark.parametrize("by_hand", [True, False])
def test_steps_match_autograd_and_pytorchs_adam(by_hand):
    from torch.optim.adam import adam as reference

    with seeded(0):
        ours, inputs, targets = mlp(5, (7, 6), 3), torch.randn(16, 5), torch.randn(16, 3)
    theirs, adam = copy.deepcopy(ours), Adam(ours)
    network = PerceptronPass(ours, 16) if by_hand else Backpropagation(ours, adam)
    weights = list(theirs.parameters())
    moments = [[torch.zeros_like(p) for p in weights] for _ in range(2)]
    counts = [torch.tensor(0.0) for _ in weights]
    settings = {"beta1": 0.9, "beta2": 0.99, "lr": 0.01, "eps": 1e-8, "weight_decay": 0}
    for _ in range(10):
        network.backward(network.forward(inputs) - targets)
        adam.step(0.01)
        slopes = list(torch.autograd.grad((theirs(inputs) - targets).square().sum() / 2, weights))
        with torch.no_grad():
            reference(
                weights, slopes, *moments, [], counts, amsgrad=False, maximize=False, **settings
            )
    torch.testing.assert_close(list(ours.parameters()), weights, atol=1e-4, rtol=0)


def test_arrays_are_copies_and_fit_only_their_own_network():
    module = mlp(2, (3,), 1)
    arrays = to_arrays(module, "q.")
    nn.init.zeros_(module[0].weight)
    assert np.abs(arrays["q.0.weight"]).min() > 0
    with pytest.raises(InputError, match=r"'0.weight' has the shape \(4, 2\)"):
        load_arrays(mlp(2, (4,), 1), arrays, "q.")
    with pytest.raises(InputError, match=r"Only one of them has '4\.bias'"):
        load_arrays(mlp(2, (3, 3), 1), arrays, "q.")


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: build_custom(nn.Linear(4, 2), (4,), 2), "not an instance of Linear"),
        (lambda: build_custom(lambda: nn.Linear(4, 2), (4,), 2), "does not fit"),
        (lambda: build_custom(lambda shape, outputs: None, (4,), 2), "returned NoneType"),
        (lambda: build_custom(lambda s, o: nn.Linear(5, o), (4,), 2), r"shape \(2, 4\).* fails"),
        (lambda: build_custom(lambda s, o: nn.Linear(4, 3), (4,), 2), r"gave \(2, 3\)"),
        (lambda: build_custom(lambda s, o: nn.Identity(), (2,), 2), "no parameters"),
        (lambda: ImageTrunk((8,), 2), "needs images"),
        (lambda: ImageTrunk((3, 20, 20), 2, layout="pooled"), "at least 28 pixels"),
        (lambda: ImageTrunk((3, 20, 20), 2, layout="stride"), "Did you mean 'strided'"),
        (lambda: choose_device("gpu"), "cannot use 'gpu'"),
    ],
)
def test_bad_networks_are_named(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
