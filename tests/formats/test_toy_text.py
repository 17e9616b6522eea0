import sys

import gymnasium
import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.formats.foreign import read_foreign
from tests.formats.foreign_checks import iterate, outcomes

TAXI = max(name for name in gymnasium.registry if name.startswith("Taxi"))


class Table(gymnasium.Env):
    def __init__(self, table):
        self.P = table
        self.action_space = gymnasium.spaces.Discrete(1)


def values_of_the_raw_table(env, discount):
    """Value iteration that obeys each transition's own `terminated` flag."""
    size, choices = env.observation_space.n, env.action_space.n
    rows = [(s * choices + a, *x) for s in range(size) for a in range(choices) for x in env.P[s][a]]
    row, law, following, reward, ended = map(np.array, zip(*rows, strict=True))
    value = np.zeros(size)
    for _ in range(300):
        worth = law * (reward + discount * np.where(ended, 0, value[following]))
        value = np.bincount(row, worth).reshape(size, choices).max(axis=1)
    return value


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalkingSlippery-v1", TAXI])
def test_values_are_those_of_the_environments_table(name):
    env = gymnasium.make(name).unwrapped
    model = read_foreign(f"gym:{name}")
    live = np.flatnonzero(model.live)
    expected = values_of_the_raw_table(env, 0.9)
    assert iterate(model, "reward", discount=0.9)[live] == pytest.approx(expected[live], abs=1e-8)
    assert model.initial[live] == pytest.approx(env.initial_state_distrib[live])
    assert model.notes == []


def test_labels_are_the_environments_integers():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    model = read_foreign(env, terminal=[1])
    observation, _ = env.reset(seed=0)
    assert outcomes(model)[observation, 1] == [(env.step(model.actions[1])[0], 1)]
    assert model.terminals == [1, 5, 7, 11, 12, 15]


def test_repeated_successors_merge_only_if_they_pay_the_same():
    table = {0: {0: [(0.25, 0, -1, False), (0.5, 0, -100, False), (0.25, 0, -1, False)]}}
    model = read_foreign(Table(table))
    assert outcomes(model, "reward") == {(0, 0): [(0, 0.5, -1), (0, 0.5, -100)]}
    assert model.initial is None


def test_a_state_that_is_entered_both_ways_stays_alive():
    table = {0: {0: [(0.5, 1, 0, True), (0.5, 1, 0, False)]}, 1: {0: [(1.0, 0, 7, False)]}}
    model = read_foreign(Table(table))
    assert outcomes(model) == {(0, 0): [(2, 0.5), (1, 0.5)], (1, 0): [(0, 1)]}
    assert model.terminals == [2]


def test_ending_in_the_start_state_does_not_make_it_terminal():
    env = Table([[[(1.0, 0, 7, True)]]])
    env.initial_state_distrib = [1.0]
    model = read_foreign(env)
    assert outcomes(model, "reward") == {(0, 0): [(1, 1, 7)]}
    assert model.initial.tolist() == [1, 0]


def test_a_start_that_is_given_later_is_not_terminal():
    env = Table([[[(1.0, 1, 2, False)]], [[(1.0, 0, 3, True)]]])
    value = iterate(read_foreign(env), "reward", discount=0.5)[0]
    assert value == 2 + 0.5 * 3


def test_a_state_without_transitions_must_be_declared_terminal():
    env = Table([[[(1.0, 1, -1, False)]], []])
    with pytest.raises(InputError, match="the next state 1 has no transitions"):
        read_foreign(env)
    assert read_foreign(env, terminal=[1]).terminals == [1]


@pytest.mark.parametrize("seed", range(20))
def test_random_tables_have_the_values_of_their_entries(seed):
    generator = np.random.default_rng(seed)

    def draw_outcomes():
        return [
            (p, int(generator.integers(4)), int(generator.integers(2)), generator.random() < 0.6)
            for p in [[1.0], [0.0, 1.0], [0.5, 0.5]][generator.integers(3)]
        ]

    table = [[draw_outcomes() for _ in range(2)] for _ in range(4)]
    expected = np.zeros(4)
    for _ in range(50):
        expected = [
            max(sum(p * (r + 0.5 * expected[s] * (not end)) for p, s, r, end in x) for x in actions)
            for actions in table
        ]
    env = Table(table)
    env.action_space = gymnasium.spaces.Discrete(2)
    values = iterate(read_foreign(env), "reward", discount=0.5)
    assert values[:4] == pytest.approx(expected, abs=1e-9)


def test_only_a_wrapper_that_preserves_the_steps_is_accepted():
    class StepPenalty(gymnasium.Wrapper):
        def step(self, action):
            observation, reward, *rest = self.env.step(action)
            return observation, reward - 1, *rest

    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("FrozenLake-v1"))
    assert len(read_foreign(gymnasium.Wrapper(env)).states) == 16
    for wrapper in (StepPenalty, gymnasium.wrappers.NormalizeReward, gymnasium.wrappers.Autoreset):
        with pytest.raises(InputError, match=f"the wrapper {wrapper.__name__}"):
            read_foreign(wrapper(env))


def test_an_id_never_imports_a_module(tmp_path, monkeypatch):
    (tmp_path / "own_environments.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="give an id alone"):
        read_foreign("gym:own_environments:FrozenLake-v1")
    assert "own_environments" not in sys.modules


def test_what_the_table_leaves_out_is_refused():
    env = gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake-v1"), abs)
    with pytest.raises(InputError, match="the wrapper TransformReward"):
        read_foreign(env)
    env = gymnasium.make(TAXI)
    env.unwrapped.fickle_passenger = True
    with pytest.raises(InputError, match="fickle passenger"):
        read_foreign(env)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("gym:FrozenLake", "Did you mean 'FrozenLake-v1'"),
        ("gym:CartPole-v1", "no transition table"),
        (Table({}), "the table P is empty"),
        (Table({0: {0: [(1.0, 0, 0)]}}), "must be a list of"),
        (Table({0: {0: [(1.0, 0.5, 0, False)]}}), "whole numbers"),
        (Table({0: {0: [(1.0, -1, 0, False)]}}), r"P\[0\]\[0\]: the next state -1"),
        (Table({0: {0: [(0.5, 0, 0, False)]}}), r"P\[0\]\[0\].*sum to 0.5"),
    ],
)
def test_errors(source, message):
    with pytest.raises(InputError, match=message):
        read_foreign(source)
