"""Networks and trees, against tables that `solve` can solve and against LightGBM itself."""

import gc

import lightgbm
import numpy as np
import pytest

import surefoot as sf
from benchmarks.learn_tables import garnet
from benchmarks.regressors_tables import pictured
from surefoot.errors import InputError
from surefoot.networks import torch
from surefoot.offline.features import FeatureTable
from surefoot.offline.neural import CNN, MLP, OwnNetwork
from surefoot.offline.neural_steps import Lesson, descend, new_head
from surefoot.offline.neural_trunk import Trunk, _average_ahead, train_trunk
from surefoot.offline.regressor import Inputs
from surefoot.offline.trees import TreeQ, Trees
from surefoot.offline.trees_forest import Forest, action_columns
from tests.offline.known_logs import line, on_line

nn = torch.nn
TABLE = garnet(12)
PROBLEM = TABLE.problem(0.8, "risk<=")
FREE = sf.Problem(maximize="reward", discount=0.8)


def own(shape, outputs):
    layers = nn.Flatten(), nn.Linear(np.prod(shape), 32), nn.BatchNorm1d(32), nn.Dropout(0.05)
    return nn.Sequential(*layers, nn.Linear(32, outputs), nn.Tanh())


def single_steps(seen, actions, **signals):
    ends = np.ones(len(actions), bool)
    return sf.Log.from_arrays(seen, actions, seen, ends, ~ends, signals)


def fit_once(regressor, log, targets, seed=0, start=None):
    fit = regressor.bind(Inputs(log, log.at, log.actions)).begin(targets.shape[1], start, seed)
    fit.update(targets)
    return fit


QUICK = {
    "mlp": MLP((32, 32), steps=40, batch_size=64),
    "trees": Trees(15, leaves=16),
    "own": OwnNetwork(own, features=32, steps=30, batch_size=64),
    "cnn": CNN(features=32, steps=15, batch_size=32),
}


@pytest.mark.parametrize("name", [*QUICK, "cnn-ridge"])
def test_each_solves_a_known_table_and_acts_the_same_after_loading(name, tmp_path):
    task = pictured(TABLE, (2, 8, 8)) if "cnn" in name else TABLE
    log, best = task.log(20_000, 0), sf.solve(task.model(), PROBLEM)
    assert best.constraints[0].price > 0
    if name == "cnn-ridge":
        learned = sf.learn(log, PROBLEM, features=train_trunk(log, discount=0.8, steps=20))
    else:
        learned = sf.learn(log, PROBLEM, regressor=QUICK[name])
    truth = task.truth(learned.policy, PROBLEM)
    assert truth.holds
    assert truth.value > 0.96 * best.value
    assert learned.value == pytest.approx(truth.value, rel=0.03)

    learned.save(tmp_path / "run")
    loaded = sf.load(tmp_path / "run", network=own if name == "own" else None)
    rng = np.random.default_rng(1)
    seen = task.show(np.arange(120) % 12, rng)
    seen = seen + rng.integers(2, size=seen.shape).astype(seen.dtype)
    for before, after in zip(learned.policy.components, loaded.policy.components, strict=True):
        assert np.array_equal(before.q(seen), after.q(seen))
        assert before.act(seen, []) == [after.act([one], [])[0] for one in seen]
    if name == "own":
        with pytest.raises(InputError, match="network=factory"):
            sf.load(tmp_path / "run").policy.draw(0)(seen[0])
        with pytest.raises(InputError, match="not the network that was saved"):
            sf.load(tmp_path / "run", network=lambda shape, outputs: nn.Linear(*shape, outputs))


@pytest.mark.parametrize("name", ["mlp", "trees"])
def test_a_threshold_is_found_on_continuous_observations(name):
    problem = sf.Problem(maximize="reward", constraints=["cost <= 0.6"], discount=0.5)
    reward, cost = on_line(sf.learn(line(), problem, regressor=QUICK[name]).policy)
    assert 0.24 < cost <= 0.3
    assert reward == pytest.approx((1 - (1 - cost) ** 2) / 2, rel=0.04)


@pytest.mark.parametrize("regressor", [MLP((64, 64)), Trees()])
def test_any_units_a_constant_and_a_wild_reading_do_no_harm(regressor):
    rng = np.random.default_rng(0)
    x, actions = rng.random((3000, 2)), rng.integers(2, size=3000)
    seen = np.column_stack([1e9 * x[:, 0], 1e-9 * x[:, 1], np.full(3000, 7.0)])
    seen[0, 0] = 1e20
    shape = np.sin(4 * x[:, 0]) * np.where(actions, x[:, 1], -1)
    targets = np.column_stack([1e25 * shape, 1e-25 * shape, 1e6 + shape, np.full(3000, 0.1)])
    log = single_steps(seen, actions, reward=shape)
    found = fit_once(regressor, log, targets).predict(log.at)[np.arange(3000), actions]
    errors = np.abs(found - targets)[1:].mean(axis=0)
    assert (errors[:3] < 0.06 * targets.std(axis=0)[:3]).all()
    assert errors[3] < 1e-7


@pytest.mark.parametrize("name", ["mlp", "trees", "own"])
def test_a_fit_depends_only_on_its_seed_and_start(name):
    log, regressor = line(600), QUICK[name]
    seen, targets = log.observe(log.at), log.signal("reward")[:, None]
    state = torch.get_rng_state()
    first = fit_once(regressor, log, targets)
    start, values = first.frozen(), first.frozen()(seen)
    np.testing.assert_allclose(first.predict(log.at), values, atol=1e-4)
    assert np.array_equal(fit_once(regressor, log, targets).frozen()(seen), values)
    assert name == "trees" or not np.allclose(
        fit_once(regressor, log, targets, 1).frozen()(seen), values
    )

    ends = []
    for q in (start, type(start).restored(*start.saved(), own)):
        fit = fit_once(regressor, log, -targets, start=q)
        fit.renew()
        fit.update(-targets)
        ends.append(fit.frozen()(seen))
    assert np.array_equal(*ends)
    assert np.abs(ends[0] + values).mean() < 0.03
    first.renew()
    first.update(-targets)
    assert np.array_equal(start(seen), values)
    assert torch.equal(state, torch.get_rng_state())


def test_a_policy_does_not_keep_the_logs_features_alive():
    def tables():
        gc.collect()
        return [thing for thing in gc.get_objects() if type(thing) is FeatureTable]

    log, before = line(600), len(tables())
    q = fit_once(QUICK["mlp"], log, log.signal("reward")[:, None]).frozen()
    assert q(log.observe(log.at)).shape == (600, 2, 1)
    assert len(tables()) == before


def test_trees_carry_a_distant_reward_along_a_corridor():
    """Action 1 moves on and action 0 stays. Only leaving the last of 12 states pays."""
    states, actions = np.arange(2400) // 2 % 12, np.arange(2400) % 2
    ends = states + actions == 12
    seen = np.random.default_rng(0).normal(size=(13, 2))
    log = sf.Log.from_arrays(
        seen[states], actions, seen[states + actions], ends, ~ends, {"reward": 1.0 * ends}
    )
    (rule, *_) = sf.learn(log, FREE, regressor=Trees(stages=1, iterations=40)).policy.components
    np.testing.assert_allclose(rule.q(seen[:12])[:, 1, 0], 0.8 ** np.arange(11, -1, -1), atol=0.01)


@pytest.mark.parametrize(("stages", "backups", "grown"), [(None, 12, 2), (3, 12, 3), (None, 1, 5)])
def test_stages_end_once_the_values_stand_still_unless_they_are_fixed(stages, backups, grown):
    """Each step pays about 1, so the values come to 2 within a dozen backups, but not in five."""
    calls = []

    class Counted(Trees):
        def fitter(self, inputs):
            fitter = super().fitter(inputs)
            grow = fitter.grow
            fitter.grow = lambda targets: calls.append(1) or grow(targets)
            return fitter

    log = line(600)
    log.signals["cost"][:] = np.random.default_rng(0).normal(1, 0.02, 600)
    regressor = Counted(2, leaves=2, stages=stages, iterations=backups)
    problem = sf.Problem(minimize="cost", discount=0.5)
    found = sf.evaluate(lambda x: 0, log, problem, regressor=regressor)
    assert len(calls) == grown
    assert found.value == pytest.approx(2, abs=0.02)


def test_numbered_states_need_not_be_in_any_order():
    rng = np.random.default_rng(0)
    states, actions, pay = (
        rng.integers(40, size=4000),
        rng.integers(2, size=4000),
        rng.random((40, 2)),
    )
    log = single_steps(states, actions, reward=pay[states, actions])
    actor = sf.learn(log, FREE, regressor="mlp").policy.draw(0)
    assert [actor(state) for state in range(40)] == pay.argmax(axis=1).tolist()


def test_an_own_network_can_see_the_logged_numbers():
    class Table(nn.Embedding):
        def __init__(self, shape, outputs):
            super().__init__(10, outputs)

        def forward(self, states):
            return super().forward(states[:, 0].long())

    states, actions = np.arange(400) % 10, np.arange(400) // 10 % 2
    log = single_steps(states, actions, reward=1.0 * (actions == (states % 3 == 0)))
    regressor = OwnNetwork(Table, features=16, standardise=False, steps=5)
    actor = sf.learn(log, FREE, regressor=regressor).policy.draw(0)
    assert [actor(state) for state in range(10)] == [state % 3 == 0 for state in range(10)]


@pytest.mark.parametrize("leaves", [2, 64])
def test_trees_as_arrays_agree_with_lightgbm(leaves):
    rng = np.random.default_rng(leaves)
    seen, actions = rng.normal(size=(1500, 3)).astype("f4").round(1), rng.integers(3, size=1500)
    targets = seen[:, 0] * (actions - 1) + np.sin(seen[:, 1]) + actions % 2
    table = np.hstack([seen, action_columns(3)[actions]])
    options = {"num_leaves": leaves, "min_data_in_leaf": 5, "verbosity": -1, "num_threads": 1}
    options |= {"learning_rate": 0.3, "min_data_in_bin": 1}
    booster = lightgbm.train(options, lightgbm.Dataset(table, targets), 8)
    forest = Forest.from_lightgbm([booster.dump_model()["tree_info"]], 3, 3)
    for ours, theirs in zip(
        forest.leaves(seen, actions)[0], booster.predict(table, pred_leaf=True).T, strict=True
    ):
        assert (
            len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs)) == leaves
        )
    log = single_steps(seen, actions, reward=targets)
    q = fit_once(Trees(8, leaves=leaves), log, targets[:, None]).frozen()
    difference = q(seen)[np.arange(1500), actions, 0] - booster.predict(table)
    assert np.abs(difference).mean() < 0.02  # Rounding may break a tie between splits.

    spec, arrays = q.saved()
    for damage in ({"columns": arrays["columns"] + 5}, {"by_action": arrays["by_action"] * 0}):
        with pytest.raises(InputError, match="damaged"):
            TreeQ.restored(spec, arrays | damage, None)


def test_averages_ahead_stop_at_each_episodes_end():
    rows = np.arange(5)
    log = sf.Log.from_arrays(rows, rows % 2, rows + 1, rows == 2, rows == 4, {"pay": 1.0 + rows})
    ended = np.array([1 + 2 / 2 + 3 / 4, 2 + 3 / 2, 3]) / 2
    averages = _average_ahead(log, log.signal("pay")[:, None], 0.5)[:, 0]
    np.testing.assert_allclose(averages, [*ended, (4 + 5 / 2) / 1.5, 5])


def test_a_trunk_learns_what_pays_from_images_on_disk(tmp_path):
    """A dot on noise pays its distance from the centre, which is not linear in the pixels."""
    rng = np.random.default_rng(0)
    images = rng.integers(100, size=(2400, 1, 12, 12), dtype=np.uint8)
    y, x = rng.integers(12, size=(2, 2400))
    images[np.arange(2400), 0, y, x] = 255
    pay = np.hypot(y - 5.5, x - 5.5)
    single_steps(images, rng.integers(2, size=2400), reward=pay).save(tmp_path / "log")
    log = sf.read_log(tmp_path / "log")

    def unexplained(trunk):
        features = np.column_stack([trunk(images), np.ones(2400)])
        slopes = np.linalg.lstsq(features[:2000], pay[:2000])[0]
        return np.mean((features @ slopes - pay)[2000:] ** 2) / pay.var()

    common = {"discount": 0.9, "features": 32, "rows": np.arange(2000)}
    untrained, trunk = (train_trunk(log, steps=steps, **common) for steps in (1, 250))
    assert unexplained(trunk) < 0.3 < 0.6 < unexplained(untrained)
    trunk.save(tmp_path / "trunk.safetensors")
    loaded = Trunk.load(tmp_path / "trunk.safetensors")
    assert np.array_equal(loaded(images), trunk(images))
    assert repr(loaded) == repr(trunk) != repr(untrained)
    assert repr(train_trunk(log, steps=1, **common)) == repr(untrained)
    for bad in ({"rows": []}, {"rows": [2400]}, {"discount": 2}, {"layout": "mlp"}):
        with pytest.raises(InputError, match=next(iter(bad))):
            train_trunk(log, **common | bad)
    with pytest.raises(InputError, match=r"shape \(1, 12, 12\)"):
        trunk(images[:, :, :8])


def test_only_outputs_that_see_the_action_have_a_part_for_each():
    rng = np.random.default_rng(0)
    seen, actions = rng.uniform(-1, 1, (4000, 1)), rng.integers(40, size=4000)
    slopes = np.linspace(-1, 1, 40)
    targets = seen * np.column_stack([np.full(4000, 0.5), slopes[actions]])
    log, head = single_steps(seen, actions, reward=targets[:, 1]), new_head(1, 40, 2, blind=1)
    body, lesson = (
        nn.Sequential(nn.Identity(), nn.Identity()),
        Lesson(log, log.at, actions, targets, blind=1),
    )
    descend(body, head, lesson, rng, steps=200, batch=256, learning_rate=0.05, perceptron=False)
    blind, shared, *own = head.weight.detach()[:, 0].tolist()
    np.testing.assert_allclose([blind, *np.add(shared, own)], [0.5, *slopes], atol=0.01)
    assert train_trunk(log, discount=0.5, features=8, steps=2)(seen).shape == (4000, 8)


def overflowing(shape, outputs):
    layer = nn.Linear(*shape, outputs)
    layer.register_forward_hook(lambda module, given, made: made.log())
    return layer


@pytest.mark.parametrize(
    ("regressor", "message"),
    [
        (lambda: "cnn", "A CNN needs images"),
        (lambda: nn.Linear(1, 2), "not an instance of Linear"),
        (lambda: overflowing, "stopped being finite"),
        (lambda: MLP(64), "must list the layers' widths"),
        (lambda: MLP((64, 0)), "each width in hidden"),
        (lambda: MLP((10**12, 8)), "the most is 4,096"),
        (lambda: MLP(learning_rate=0), "above 0"),
        (lambda: MLP(stages=0.5), "stages must be a whole number"),
        (lambda: CNN("paper"), "unknown layout"),
        (lambda: Trees(leaves=100), "the most is 64"),
        (lambda: Trees(learning_rate=2), "at most 1"),
    ],
)
def test_bad_regressors_are_named(regressor, message):
    with pytest.raises(InputError, match=message):
        sf.learn(line(300), FREE, regressor=regressor())


def test_trees_refuse_images_and_cope_with_nothing_to_split():
    with pytest.raises(InputError, match="Trees need vectors"):
        sf.learn(pictured(TABLE, (2, 8, 8)).log(1000, 0), FREE, regressor="trees")
    flat = single_steps(np.zeros((40, 2)), np.zeros(40, int), reward=np.full(40, 3.0))
    assert sf.learn(flat, FREE, regressor="trees").value == pytest.approx(3)
