"""QuantEcon's values or its rejection, on random and degenerate models in each array layout."""

import numpy as np
import pytest
from scipy import sparse

import surefoot as sf

quantecon = pytest.importorskip("quantecon")


@pytest.mark.parametrize("seed", range(25))
def test_importers_agree_with_quantecon(tmp_path, seed):
    generator = np.random.default_rng(seed)
    state_count, action_count = generator.integers(1, 5, 2)
    transitions = generator.multinomial(
        2, np.ones(state_count) / state_count, (state_count, action_count)
    )
    transitions = transitions / 2
    rewards = generator.choice([-np.inf, -2, 0, 1.5], (state_count, action_count))
    states, actions = generator.permutation(np.argwhere(np.isfinite(rewards))).T
    pair_arrays = rewards[states, actions], sparse.csr_array(transitions[states, actions])
    builders = [
        lambda: sf.from_quantecon(rewards, transitions, 0),
        lambda: sf.from_quantecon(*pair_arrays, 0, s_indices=states, a_indices=actions),
        lambda: sf.from_pymdptoolbox(transitions.swapaxes(0, 1), rewards, 0),
    ]
    try:
        program = quantecon.markov.DiscreteDP(rewards, transitions, 0.9)
    except ValueError:
        for build in builders:
            with pytest.raises(sf.InputError):
                build()
        return
    is_feasible, path = np.isfinite(rewards), tmp_path / "model.npz"
    masked_transitions = transitions * is_feasible[..., None]
    np.savez(path, transitions=masked_transitions, reward=np.where(is_feasible, rewards, 0))
    models = [build() for build in builders]
    models += [sf.from_quantecon(program, initial=0), sf.read_model(path, 0, layout="surefoot")]
    expected = program.solve("policy_iteration").v[0]
    for model in models:
        solution = sf.solve(model, sf.Problem(maximize="reward", discount=0.9))
        assert solution.value == pytest.approx(expected, abs=1e-4)
