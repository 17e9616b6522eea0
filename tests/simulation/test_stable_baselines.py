"""A Stable-Baselines3 model is evaluated as its own library evaluates it."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

import surefoot as sf
from surefoot.simulation.examiner import episode_seeds

PROBLEM = sf.Problem(maximize="reward", discount=1)
EPISODE_COUNT = 12


class InfoMaskEnv(gym.Env):
    """Four steps. One random action is masked, and the observation is far from zero."""

    observation_space, action_space = gym.spaces.Box(200, 400, (2,)), gym.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.step_count = 0
        return self.draw_state()

    def draw_state(self):
        self.mask = np.arange(3) != self.np_random.integers(3)
        observation = self.np_random.uniform(290, 310, 2).astype(np.float32)
        return observation, {"action_mask": self.mask.astype(np.int8)}

    def step(self, action):
        reward = float(action) if self.mask[action] else -100.0
        self.step_count += 1
        observation, info = self.draw_state()
        return observation, reward, self.step_count == 4, False, info


class UnmaskedEnv(InfoMaskEnv):
    def draw_state(self):
        return super().draw_state()[0], {}


class MethodMaskEnv(UnmaskedEnv):
    def action_masks(self):
        return self.mask


def compute_mean_return(predict):
    env, total = InfoMaskEnv(), 0.0
    for seed in episode_seeds(0, 3, 0, EPISODE_COUNT):
        observation, _ = env.reset(seed=seed)
        for _ in range(4):
            observation, reward, *_ = env.step(int(predict(observation, env.mask)))
            total += reward
    return total / EPISODE_COUNT


@pytest.fixture(scope="module")
def model():
    contrib = pytest.importorskip("sb3_contrib")
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    env = VecNormalize(DummyVecEnv([MethodMaskEnv]))
    options = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0, "device": "cpu"}
    return contrib.MaskablePPO("MlpPolicy", env, **options).learn(32)


@pytest.fixture(scope="module")
def expected_return(model):
    def predict(observation, mask):
        return model.predict(observation, action_masks=mask, deterministic=True)[0]

    normalize = model.get_vec_normalize_env().normalize_obs
    expected = compute_mean_return(lambda observation, mask: predict(normalize(observation), mask))
    assert 0 <= expected != compute_mean_return(predict)
    return expected


@pytest.mark.parametrize("is_vector", [False, True])
@pytest.mark.parametrize("env_type", [InfoMaskEnv, MethodMaskEnv])
def test_evaluate_applies_masks_and_frozen_statistics(model, expected_return, env_type, is_vector):
    env = SyncVectorEnv([env_type] * 3) if is_vector else env_type
    sample_count = model.get_vec_normalize_env().obs_rms.count
    result = sf.evaluate(model, env, PROBLEM, episodes=EPISODE_COUNT)
    assert result.value == pytest.approx(expected_return)
    assert model.get_vec_normalize_env().obs_rms.count == sample_count


def test_stress_applies_masks_and_statistics(model, expected_return, tmp_path):
    options = {"episodes": EPISODE_COUNT, "workers": 1, "checkpoint": tmp_path}
    test = sf.stress(model, MethodMaskEnv, PROBLEM, "observation-noise=0,1", **options)
    assert test.unshifted["policy"].values[0].value == pytest.approx(expected_return)


def test_a_loaded_model_takes_the_statistics_of_its_environment(model, expected_return, tmp_path):
    from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

    model.save(tmp_path / "model.zip")
    model.get_vec_normalize_env().save(tmp_path / "statistics")
    env = VecNormalize.load(tmp_path / "statistics", DummyVecEnv([MethodMaskEnv]))
    loaded = type(model).load(tmp_path / "model.zip", env=env)
    result = sf.evaluate(loaded, MethodMaskEnv, PROBLEM, episodes=EPISODE_COUNT)
    assert result.value == pytest.approx(expected_return)


def test_a_source_without_masks_is_refused(model):
    with pytest.raises(sf.InputError, match="ActionMasker"):
        sf.evaluate(model, UnmaskedEnv, PROBLEM)
    with pytest.raises(sf.InputError, match="a log has none"):
        sf.evaluate(model, sf.collect(InfoMaskEnv, model, steps=8), PROBLEM)


def test_a_loaded_model_without_its_statistics_is_refused(model, tmp_path):
    model.save(tmp_path / "model.zip")
    with pytest.raises(sf.InputError, match=r"VecNormalize.*load\(\.\.\., env=statistics\)"):
        sf.evaluate(type(model).load(tmp_path / "model.zip"), MethodMaskEnv, PROBLEM)


@pytest.mark.parametrize("algorithm", ["A2C", "DQN"])
def test_a_loaded_model_that_was_not_normalised_is_accepted(algorithm, tmp_path):
    model_type = getattr(pytest.importorskip("stable_baselines3"), algorithm)
    model = model_type("MlpPolicy", "CartPole-v1", seed=0, device="cpu").learn(10)
    model.save(tmp_path / "model.zip")
    loaded = model_type.load(tmp_path / "model.zip", device="cpu")
    expected, actual = (sf.evaluate(x, "CartPole-v1", PROBLEM, episodes=2) for x in (model, loaded))
    assert actual.value == expected.value
