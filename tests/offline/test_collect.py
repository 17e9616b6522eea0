"""Logs collected in simulators, checked by playing them back."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import surefoot as sf


class Corridor(gymnasium.Env):
    """Action 1 stays and action 2 walks on. The corridor ends at 3, and time after 5 steps."""

    action_space = spaces.Discrete(2, start=1)
    observation_space = spaces.Discrete(4)

    def __init__(self):
        self.signal_ranges, self.signal_readings = {"cost": (0, 1)}, {"cost": "action"}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.time = 0
        return self.seen(), {}

    def seen(self):
        return self.position

    def step(self, action):
        self.position, self.time = self.position + action - 1, self.time + 1
        info = {"cost": action == 2, "name": "text"} | ({"rare": 1} if self.time == 2 else {})
        return self.seen(), float(self.position), self.position == 3, self.time == 5, info


def test_each_row_is_a_step_of_the_environment():
    log = sf.collect(Corridor, steps=301)
    now, after = (log.observe(rows)[:, 0] for rows in (log.at, log.to))
    assert (len(log), list(log.action_labels)) == (301, [1, 2])
    assert list(log.signals) == ["reward", "cost"]
    assert np.array_equal(after, now + log.actions)
    assert np.array_equal(log.signals["reward"], after)
    assert np.array_equal(log.signals["cost"], log.actions)
    assert np.array_equal(log.terminated, after == 3)
    assert np.array_equal(log.truncated[:-1], ((log.step == 4) & (after < 3))[:-1])
    assert not now[log.start_rows].any()
    assert 0.4 < log.actions.mean() < 0.6
    assert (log.ranges, log.readings) == ({"cost": (0, 1)}, {"cost": "action"})
    assert "'rare'" in log.notes[0]


@pytest.mark.parametrize("mode", list(gymnasium.vector.AutoresetMode))
def test_a_seed_gives_one_log_however_the_copies_run(mode):
    vector = gymnasium.make_vec("CartPole-v1", 3, "sync", {"autoreset_mode": mode})
    sources = ("CartPole-v1", gymnasium.make("CartPole-v1"), vector)
    assert len({sf.collect(env, steps=150, seed=3).fingerprint for env in sources}) == 1
    assert (
        sf.collect(vector, steps=150).fingerprint
        != sf.collect(vector, steps=150, seed=1).fingerprint
    )


def test_a_mixture_keeps_one_component_for_a_whole_episode():
    policy = sf.Policy([dict.fromkeys(range(3), action) for action in (1, 2)], [0.25, 0.75])
    log = sf.collect(Corridor, policy, episodes=200)
    assert log.episodes == 200
    assert set(log.totals("cost")) == {0, 3}
    assert log.terminated.sum() == pytest.approx(150, abs=20)


def test_a_table_with_labels_gives_a_log_that_a_policy_for_the_table_is_learned_from():
    transitions = np.array([[[1, 0], [0, 1]], [[0, 0], [1, 0]]])
    signals = {"profit": np.array([[0.1, 0], [0, 1]])}
    model = sf.Model.from_arrays(transitions, signals, "b", states="ba", actions=["stay", "go"])
    log = sf.collect(sf.TableEnv(model), steps=300, horizon=10)
    assert list(log.action_labels) == ["stay", "go"]
    asked = sf.Problem(maximize="profit", discount=0.8)
    assert sf.evaluate(sf.learn(log, asked), model, asked).value == pytest.approx(0.8 / 0.36)


def test_a_horizon_truncates_and_functions_add_signals():
    signals = {"from": lambda step: step.observation}
    log = sf.collect(Corridor, lambda state: 2, episodes=2, horizon=2, signals=signals)
    assert log.signals["from"].tolist() == [0, 1, 0, 1]
    assert (log.truncated.tolist(), log.terminated.any()) == ([0, 1, 0, 1], False)


def test_a_driver_may_read_the_instance_and_images_go_to_a_folder(tmp_path):
    class Pictured(Corridor):
        observation_space = spaces.Box(0, 255, (2, 8, 8), np.uint8)

        def seen(self):
            return np.uint8([self.position, self.position + 1]).repeat(64).reshape(2, 8, 8)

    env = Pictured()
    log = sf.collect(env, lambda _: 1 + env.time % 2, episodes=3, out=tmp_path / "new" / "log")
    assert log.observe(log.to)[:, 1, 0, 0].tolist() == [1, 2, 2, 3, 3] * 3
    assert isinstance(log.store.frames, np.memmap)
    assert len(log.store.frames) == 4


@pytest.mark.parametrize(
    "form", [lambda x: {"b": np.array([x, 7]), "a": x}, lambda x: (x, np.array([x, 7]))]
)
def test_observations_in_parts_are_laid_side_by_side(form):
    class Parted(Corridor):
        observation_space = spaces.Dict()

        def seen(self):
            return form(self.position)

    log = sf.collect(Parted, lambda _: 2, episodes=1)
    assert log.observe(log.at[[2]]).tolist() == log.encoding.encode([form(2)]).tolist()
    assert log.observe(log.at[[2]]).tolist() == [[2, 2, 7]]


@pytest.mark.parametrize(
    ("env", "options", "message"),
    [
        ("Pendulum-v1", {"steps": 5}, "discrete actions"),
        (Corridor, {}, "one of steps and episodes"),
        (Corridor, {"steps": 0}, "steps must be"),
        (Corridor, {"steps": 5, "signals": ["costs"]}, "Did you mean 'cost'"),
        (
            Corridor,
            {"steps": 5, "signals": {"x": lambda _: np.nan}},
            "row 0: the signal 'x' is NaN",
        ),
        (Corridor, {"steps": 5, "policy": lambda _: 0}, "from 1 to 2"),
    ],
)
def test_bad_requests_are_refused(env, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.collect(env, **options)
