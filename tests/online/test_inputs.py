"""Every kind of environment that `train` takes, what it refuses, and the exported graph."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from numpy.testing import assert_allclose

import surefoot as sf
from tests.online.toys import Dial, Lever, curve, problem, quick

FREE, LIMITED = problem(), problem("cost <= 2")


class Cued(Lever):
    """The right action is shown in one part of a nested observation."""

    action_space = spaces.Discrete(2, start=5)
    observation_space = spaces.Dict(
        cue=spaces.Discrete(2, start=-1),
        rest=spaces.Tuple([spaces.Box(-1, 1, (2, 2)), spaces.MultiDiscrete([2, 3])]),
    )

    def observe(self):
        self.cue = int(self.np_random.integers(2))
        return self.shown(self.cue)

    def shown(self, cue):
        return {"cue": cue - 1, "rest": (np.full((2, 2), 0.5, np.float32), np.array([1, 2]))}

    def step(self, action):
        return super().step(action - 5 == self.cue)


class Lit(Cued):
    observation_space = spaces.Box(0, 255, (8, 8, 1), np.uint8)

    def shown(self, cue):
        return np.full((8, 8, 1), 200 * cue, np.uint8)


def own_network(shape, outputs):
    layers = torch.nn.Linear(shape[0], 8), torch.nn.Dropout(), torch.nn.ELU()
    return torch.nn.Sequential(*layers, torch.nn.Linear(8, outputs))


@pytest.mark.parametrize(("env", "network"), [(Cued, None), (Lit, None), (Cued, own_network)])
def test_the_cue_is_learned_and_survives_saving(tmp_path, env, network):
    found = quick(env, FREE, 1500, batch=128, radius=0.1, network=network, check_steps=300)
    found.save(tmp_path / "run")
    loaded = sf.load(tmp_path / "run", network=network).policy.components[0]
    for cue in (0, 1):
        law = found.policy.components[0].probabilities(env().shown(cue))
        assert law[5 + cue] > 0.9
        assert loaded.probabilities(env().shown(cue)) == law
    if network is not None:
        with pytest.raises(sf.InputError, match="your own network"):
            sf.load(tmp_path / "run").policy.draw(0)(env().shown(0))


class Six(Lever):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, info["cost"], terminated, truncated, {}


def test_a_cost_from_info_a_function_or_a_six_value_step_trains_alike():
    computed = sf.Simulator(Lever, {"cost": lambda step: step.action})
    first, *others = (curve(quick(env, LIMITED, 800)) for env in (Lever, Six, computed))
    assert others == [first, first]


def test_one_instance_and_a_registered_id_are_taken():
    assert quick(Lever(), FREE, 800).value > 2.5
    assert quick("CartPole-v1", FREE, 3000).value > 50


def test_acting_and_evaluating_leave_the_normaliser_alone():
    found, probe = quick(Dial, FREE, 800), np.array([1000.3])
    before = found.policy.draw(0)(probe)
    sf.evaluate(found, Dial, FREE, episodes=20)
    found.policy.draw(1)(np.array([5.0]))
    assert (found.policy.draw(0)(probe) == before).all()


def test_the_numpy_network_is_the_one_that_is_trained():
    rule = quick(Dial, FREE, 800).policy.components[0]
    rows = np.float32([[999.2], [1000.9]])
    assert_allclose(rule.outputs(rows), rule.module().infer(rule.normaliser(rows)), atol=1e-5)


def exported(policy, path):
    runtime = pytest.importorskip("onnxruntime")
    sf.export_onnx(policy, path)
    return runtime.InferenceSession(path)


def test_onnx_holds_the_normaliser_the_clipping_and_the_mixture(tmp_path):
    trained = quick(Dial, FREE, 1500).policy.components[0]
    sampling = type(trained)(trained.spec | {"greedy": False}, trained.arrays)
    rules = [sampling.greedy(), sampling]
    session = exported(sf.Policy(rules, [0.25, 0.75]), tmp_path / "p.onnx")
    assert json.loads(session.get_modelmeta().custom_metadata_map["weights"]) == [0.25, 0.75]
    seen = np.float32([[999.1], [1000.4], [-7e5], [7e5], [1000]] * 4)
    noise = np.float32([np.random.default_rng(at).standard_normal(2) for at in range(20)])
    for component, rule in enumerate(rules):
        given = {"observation": seen, "component": np.full(20, component), "noise": noise}
        actions = session.run(None, given)[0]
        generators = [np.random.default_rng(at) for at in range(20)]
        assert_allclose(actions, rule.act(seen, generators), atol=1e-4)
        assert all(map(Dial.action_space.contains, actions))
    with pytest.raises(sf.InputError, match="exists already"):
        sf.export_onnx(rules[0], tmp_path / "p.onnx")


def test_onnx_takes_each_part_of_an_observation_by_name(tmp_path):
    rule = quick(Cued, FREE, 1500, batch=128, radius=0.1).policy.components[0].greedy()
    given = {
        "observation.cue": np.array([-1, 0, 0]),
        "observation.rest.0": np.full((3, 2, 2), 0.5, np.float32),
        "observation.rest.1": np.array([[1, 2]] * 3),
    }
    assert exported(rule, tmp_path / "p.onnx").run(None, given)[0].tolist() == [5, 6, 6]


class Numbered(Cued):
    observation_space = spaces.Discrete(2, start=-1)

    def shown(self, cue):
        return cue - 1


@pytest.mark.parametrize("network", [None, own_network])
def test_a_lone_choice_is_learned_by_its_position_or_its_one_hot_row(tmp_path, network):
    found = quick(Numbered, FREE, 1000, batch=128, radius=0.1, network=network, check_steps=100)
    rule = found.policy.components[0].greedy()
    assert rule.act([-1, 0], []) == [5, 6]
    given = {"observation": np.array([0, -1, 0])}
    assert exported(rule, tmp_path / "p.onnx").run(None, given)[0].tolist() == [6, 5, 6]


def changed(**attributes):
    return type("Changed", (Lever,), attributes)


@pytest.mark.parametrize(
    ("env", "asked", "options", "message"),
    [
        (Lever, problem("cots <= 1"), {}, "unknown signal 'cots'. Did you mean 'cost'"),
        (Lever, problem(uncertainty="l1:0.1"), {}, "not supported on a simulator"),
        (Lever, problem(ranges={"reward": (0, 0.5)}), {}, "one step paid 1"),
        ([Lever, Dial], problem(uncertainty="scenarios"), {}, "same observation and action"),
        (changed(action_space=spaces.MultiBinary(2)), FREE, {}, "actions of the kind MultiBinary"),
        (changed(observation_space=spaces.Text(3)), FREE, {}, "observations of the kind Text"),
        (changed(observation_space=spaces.Discrete(10**9)), FREE, {}, "the most is 10000"),
        (changed(observe=lambda self: 3), FREE, {}, "3 is outside the observation space"),
        (changed(observation_space=spaces.Box(0, 1, (2,))), FREE, {}, r"of the shape \(2,\)"),
        (Lever, FREE, {"steps": 0}, "steps must be a whole number"),
        (Lever, FREE, {"radius": 0}, "radius must be above 0"),
        (Lever, FREE, {"steps": 100, "batch": 100}, "steps must be at least 200"),
        (Lever, FREE, {"hidden": [64, "a"]}, "hidden must be a whole number"),
        (Lever, FREE, {"exploration": 0.9}, "exploration must be between"),
        (Lever, FREE, {"workers": 0}, "workers must be a whole number"),
        (Lever, FREE, {"device": "abacus"}, "device: PyTorch cannot use"),
        (Lever, LIMITED, {"shaping": {"cost": lambda step: -1}}, "may only add caution"),
        (Lever, LIMITED, {"shaping": {"reward": abs}}, "unknown limited signal 'reward'"),
    ],
)
def test_bad_input_is_named(env, asked, options, message):
    with pytest.raises(sf.InputError, match=message):
        sf.train(env, asked, **{"steps": 200, "workers": 1} | options)


def test_totals_of_episodes_that_never_end_are_refused_before_training(monkeypatch):
    monkeypatch.setattr("surefoot.simulation.episodes.MOST_STEPS", 500)
    with pytest.raises(sf.InputError, match="without ending"):
        sf.train(lambda: gym.Wrapper(Lever(np.inf)), FREE, 10**9, progress=pytest.fail)
