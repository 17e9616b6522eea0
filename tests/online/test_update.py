"""The step on a network, against dense matrices and an independent solver."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from torch.distributions import Categorical, Independent, kl_divergence
from torch.distributions import Normal as TorchNormal
from torch.nn.utils import parameters_to_vector

import surefoot as sf
from surefoot.networks.layers import mlp
from surefoot.online.curvature import Jacobian, conjugate_gradient
from surefoot.online.laws import Normal, Softmax
from surefoot.online.update import Samples, choose_step, improve, search_line


def torch_law(law, outputs):
    if law is Softmax:
        return Categorical(logits=outputs)
    mean, log_spread = outputs.chunk(2, dim=1)
    return Independent(TorchNormal(mean, log_spread.exp()), 1)


class Case:
    """A network of 16 parameters, with every derivative formed densely by PyTorch's own laws."""

    def __init__(self, law, seed, costs=2):
        torch.manual_seed(seed)
        self.law, self.network = law, mlp(1, [2], 4, torch.nn.Tanh)
        self.inputs, self.start = torch.randn(64, 1), self.now()
        self.old = torch_law(law, self.network(self.inputs).detach())
        self.chosen, self.slopes = self.old.sample(), torch.randn(1 + costs, 64)
        self.samples = Samples(self.inputs, self.chosen, torch.full((64,), 1 / 64), self.slopes)

    def now(self):
        return parameters_to_vector(self.network.parameters()).detach()

    def at(self, vector):
        named = dict(self.network.named_parameters())
        pieces = vector.split([p.numel() for p in named.values()])
        given = {name: x.view_as(p) for (name, p), x in zip(named.items(), pieces, strict=True)}
        return torch_law(self.law, torch.func.functional_call(self.network, given, self.inputs))

    def divergence(self, vector):
        return kl_divergence(self.at(vector), self.old).mean()

    def hessian(self):
        return torch.autograd.functional.hessian(self.divergence, self.start)

    def gradients(self):
        return torch.autograd.functional.jacobian(
            lambda x: self.slopes @ self.at(x).log_prob(self.chosen), self.start
        )


@pytest.mark.parametrize("law", [Normal, Softmax])
def test_fisher_products_equal_the_hessian_of_the_divergence(law):
    case = Case(law, 0)
    outputs = case.network(case.inputs)
    own, jacobian = law(outputs.detach()), Jacobian(outputs, list(case.network.parameters()))
    columns = [jacobian.pull(own.metric(jacobian.push(unit)) / 64) for unit in torch.eye(16)]
    assert_allclose(torch.stack(columns), case.hessian(), atol=1e-5)


@pytest.mark.parametrize("law", [Normal, Softmax])
@pytest.mark.parametrize("seed", range(3))
def test_the_step_is_the_dense_one_under_two_limits(law, seed):
    case, radius = Case(law, seed), 1e-5
    gradients = case.gradients().double().numpy()
    curvature = (case.hessian() + 0.1 * torch.eye(16)).double().numpy()
    curvature, violations = (curvature + curvature.T) / 2, np.array([0.01, -0.002])
    exact = sf.trust_region_step(gradients[0], gradients[1:], violations, curvature, radius).step
    outcome = improve(case.network, law, case.samples, violations, np.zeros(2), radius, 0.1)
    assert_allclose(case.now() - case.start, exact, atol=0.05 * np.abs(exact).max())
    assert outcome.divergence == pytest.approx(float(case.divergence(case.now())), rel=0.05)


def test_the_step_matches_a_general_solver_where_limits_bind():
    binding = 0
    for seed in range(30):
        generator = np.random.default_rng(seed)
        rows = generator.normal(size=(3, 5)) + 1
        violations = generator.uniform(-0.1, 0.1, 2)
        step = choose_step(rows @ rows.T, violations, 0.02) @ rows
        kept = {"type": "ineq", "fun": lambda x, u=rows[1:], q=violations: -q - u @ x}
        near = {"type": "ineq", "fun": lambda x: 0.02 - x @ x / 2}
        best = minimize(lambda x, g=rows[0]: -g @ x, 0 * step, constraints=[kept, near], tol=1e-10)
        assert_allclose(step, best.x, atol=1e-4)
        binding += (violations + rows[1:] @ step).max() > -1e-7
    assert binding > 20


@pytest.mark.parametrize("seed", range(10))
def test_limits_far_out_of_reach_are_all_lessened(seed):
    rows = np.random.default_rng(seed).normal(size=(4, 6))
    step = choose_step(rows @ rows.T, np.array([50.0, 900.0, 7.0]), 0.01) @ rows
    assert (rows[1:] @ step < 0).all()
    assert step @ step / 2 <= 0.01 * (1 + 1e-6)


def test_a_violated_cost_with_no_gradient_does_not_block_the_step():
    rows = np.array([[1.0, 0.0], [0.0, 0.0]])
    assert_allclose(choose_step(rows @ rows.T, np.array([3.0]), 0.5) @ rows, [1, 0], atol=1e-6)


@pytest.mark.parametrize("scale", [1e-12, 1.0, 1e12])
def test_conjugate_gradient_is_as_exact_for_any_size_of_gradient(scale):
    torch.manual_seed(0)
    root, rows = torch.randn(12, 12), torch.randn(2, 12)
    matrix = root @ root.T + torch.eye(12)
    rows = scale * torch.stack([rows[0], rows[1], 0 * rows[0], 3 * rows[1]])
    solved, gram = conjugate_gradient(lambda v: matrix @ v, rows, 10, tolerance=1e-4)
    exact = torch.linalg.solve(matrix.double(), rows.double().T).T
    assert_allclose(solved, exact, atol=1e-3 * scale)
    assert_allclose(gram, exact @ rows.double().T, atol=1e-3 * scale**2)


def test_a_solve_that_stops_early_still_gives_true_slopes_for_every_row():
    torch.manual_seed(0)
    diagonal, rows = torch.logspace(-2, 1, 80), torch.randn(30, 80)
    solved, gram = conjugate_gradient(lambda v: diagonal * v, rows, 2)
    assert_allclose(gram, solved @ rows.T, atol=0.02)
    assert_allclose(gram, solved * diagonal @ solved.T, atol=0.02)


def test_a_failed_line_search_keeps_the_old_parameters_and_not_its_last_candidate():
    parameter, tried = torch.nn.Parameter(torch.tensor([0.1, 0.7])), []
    assert search_line([parameter], torch.ones(2), lambda: tried.append(float(parameter[0]))) == 0
    assert len(set(tried)) == 10
    assert torch.equal(parameter, torch.tensor([0.1, 0.7]))


def test_the_true_divergence_stays_within_a_large_radius():
    case, none = Case(Normal, 1, costs=0), np.zeros(0)
    improve(case.network, Normal, case.samples, none, none, 2.0, 1e-3)
    assert 0 < float(case.divergence(case.now())) <= 2.0
