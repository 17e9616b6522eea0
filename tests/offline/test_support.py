"""An observation that recurs exactly is restricted to the actions that were logged at it."""

import gymnasium
import numpy as np
import pytest

import surefoot as sf
from surefoot.offline.cells import find_cells
from surefoot.offline.support import find_support
from tests.offline.known_logs import line, on_line

PROBLEM = sf.Problem(maximize="reward", discount=0.8)
TAXI = gymnasium.make("Taxi-v4").unwrapped
COORDINATES = np.array([[*TAXI.decode(state)] for state in range(500)])
ENCODINGS = {
    "multi-discrete": COORDINATES,
    "float64": COORDINATES / [7, 7, 3, 3],
    "float32": (COORDINATES / 3).astype(np.float32),
    "one-hot": np.hstack([np.eye(5, dtype=np.int8)[column] for column in COORDINATES.T]),
    "state index": np.arange(500),
    "dict": np.array([{"taxi": row[:2], "job": row[2:]} for row in COORDINATES]),
    "image": np.eye(8, dtype=np.uint8)[COORDINATES].repeat(2, axis=1) * np.uint8(255),
}


def simulate_taxi(observations, row_count):
    """Return a log of random legal actions, and its `(state, action)` pairs."""
    generator, rows = np.random.default_rng(0), []
    for row in range(row_count):
        if row % 50 == 0:
            state, _ = TAXI.reset(seed=row)
        action = generator.choice(np.flatnonzero(TAXI.action_mask(state)))
        ((_, next_state, reward, _),) = TAXI.P[state][action]
        rows.append((state, action, next_state, reward))
        state = next_state
    states, actions, next_states, rewards = np.array(rows).T
    log = sf.Log.from_arrays(
        list(observations[states]),
        actions,
        list(observations[next_states]),
        truncated=np.arange(row_count) % 50 == 49,
        signals={"reward": rewards, "cost": actions % 2},
    )
    return log, set(zip(states.tolist(), actions.tolist(), strict=True))


def get_policy_pairs(policy, observations, logged_pairs):
    states = sorted({state for state, _ in logged_pairs})
    return {
        pair
        for rule in policy.components
        for pair in zip(states, rule.act(list(observations[states]), []), strict=True)
    }


@pytest.mark.parametrize("row_count", [150, 1500])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_logged_state_gets_a_logged_action(encoding, row_count):
    log, logged_pairs = simulate_taxi(ENCODINGS[encoding], row_count)
    policy = sf.learn(log, PROBLEM, regressor="ridge").policy
    assert get_policy_pairs(policy, ENCODINGS[encoding], logged_pairs) <= logged_pairs


def square_entries(observations):
    return np.square(observations)


@pytest.mark.parametrize("regressor", ["cells", "trees", "mlp", None])
def test_every_regressor_keeps_the_support_after_loading(regressor, tmp_path):
    log, logged_pairs = simulate_taxi(COORDINATES, 600)
    features = None if regressor else square_entries
    solution = sf.learn(log, PROBLEM, regressor=regressor, features=features)
    solution.save(tmp_path / "run")
    loaded = sf.load(tmp_path / "run", network=features)
    pairs = get_policy_pairs(solution.policy, COORDINATES, logged_pairs)
    assert get_policy_pairs(loaded.policy, COORDINATES, logged_pairs) == pairs <= logged_pairs


def test_constraints_under_contamination_keep_the_support():
    log, logged_pairs = simulate_taxi(COORDINATES, 1500)
    problem = sf.Problem(
        maximize="reward", constraints=["cost <= 2"], discount=0.8, uncertainty="contamination:0.1"
    )
    policy = sf.learn(log, problem, regressor="cells", max_rounds=3).policy
    assert get_policy_pairs(policy, COORDINATES, logged_pairs) <= logged_pairs


@pytest.mark.parametrize("regressor", ["cells", "ridge"])
def test_a_backup_does_not_use_an_action_of_a_neighbouring_state(regressor):
    """Action 1 has the reward 10, and is legal only in the second of two adjacent states.

    From the start, action 0 leads to the first with the reward 0, and action 1 ends the episode
    with the reward 1. Continuous episodes keep the cells from being the states.
    """
    generator, rows = np.random.default_rng(0), []
    for _ in range(200):
        rows += [(-50, 0, 0, False), (50, 0, 0, True), (-50, 1, 1, True), (50.001, 1, 10, True)]
        rows += [(generator.uniform(-10, 10), generator.integers(2), 0, True) for _ in range(2)]
    observations, actions, rewards, terminated = zip(*rows, strict=True)
    log = sf.Log.from_arrays(observations, actions, None, terminated, None, {"reward": rewards})
    assert len(set(find_cells(log).locate(np.float32([[50], [50.001]])))) == 1
    actor = sf.learn(log, PROBLEM, regressor=regressor).policy.draw(0)
    assert [actor(-50), actor(50), actor(50.001)] == [1, 0, 1]


def test_continuous_observations_are_not_indexed():
    log = line()
    assert find_support(log, find_cells(log)).index is None


def test_a_repeated_start_does_not_restrict_continuous_observations():
    source = line()
    observations = source.observe(source.at)
    observations[source.start_rows] = 0.5
    signals = {"reward": source.actions * (observations[:, 0] - 0.5)}
    log = sf.Log.from_arrays(observations, source.actions, None, None, source.truncated, signals)
    policy = sf.learn(log, PROBLEM).policy
    (rule,) = policy.components
    assert len(rule.observation_index.hashes) < 5
    assert on_line(policy) == pytest.approx((0.375, 0.5), abs=0.03)
