"""Estimates from a log against closed forms and exact evaluation, and the faults of other tools."""

import dataclasses

import numpy as np
import pytest
from scipy.sparse import csr_array

import surefoot as sf
from benchmarks.learn_tables import cliffs, garnet
from surefoot.offline.cell_means import CellMeans
from surefoot.offline.regressor import Fit, Fitter, Regressor
from tests.offline.known_logs import fast_or_slow, line, one_state

PROFIT = sf.Problem(maximize="profit", discount=0.9)


def steps(states, following, profit, terminated, truncated, **options):
    return sf.Log.from_arrays(
        states, [0] * len(states), following, terminated, truncated, {"profit": profit}, **options
    )


def value(log, problem=PROFIT, **options):
    return sf.evaluate(lambda state: 0, log, problem, **options).value


def test_a_time_out_is_not_an_end():
    cut = [0, 1] * 20
    assert value(steps([0] * 40, [0] * 40, [1] * 40, [0] * 40, cut)) == pytest.approx(10)
    assert value(steps([0] * 40, [0] * 40, [1] * 40, cut, [0] * 40)) == pytest.approx(1 / 0.55)


def test_the_next_state_is_not_taken_from_the_following_episode():
    """State 0 leads to state 1, which pays for ever. Every episode begins in state 0."""
    log = steps([0, 1] * 20, [1, 1] * 20, [0, 1] * 20, [0] * 40, [0, 1] * 20)
    assert value(log) == pytest.approx(9)


def test_the_last_rows_count():
    log = steps([0] * 40, [0] * 40, [0] * 39 + [40], [0] * 40, [0, 1] * 19 + [0, 0])
    assert value(log) == pytest.approx(10)


def test_only_start_states_are_averaged():
    rows = [0, 1] * 20, [0, 1] * 20, [0, 1] * 20, [0] * 40, [1] * 40
    assert value(steps(*rows)) == pytest.approx(5)
    assert value(steps(*rows, starts=[False, True] * 20)) == pytest.approx(10)


def test_totals_run_to_the_time_limit_if_nothing_else_ends_them():
    log = steps([0, 1, 1] * 20, [1] * 60, [5, 1, 1] * 20, [0] * 60, [0, 0, 1] * 20)
    totals = sf.Problem(maximize="profit", discount=1)
    assert value(log, totals) == pytest.approx(7)
    assert sf.learn(log, totals, horizon=100).value == pytest.approx(104)


@pytest.mark.parametrize("following", [[1, 1], [1, 0]], ids=["settles", "cycles"])
def test_a_total_runs_to_a_horizon_past_the_steps_that_are_followed(following):
    log = steps([0, 1] * 20, following * 20, [0, 1] * 20, [0] * 40, [0, 1] * 20)
    totals = sf.Problem(maximize="profit", constraints=["profit <= 30000"], discount=1)
    found = sf.evaluate(lambda state: 0, log, totals, horizon=100_000)
    assert found.value == pytest.approx(99_999 if following[1] else 50_000, abs=1)
    assert found.status == "unknown"


def test_a_signal_that_varies_only_with_the_start_must_keep_its_margin():
    states, ends = [0, 1] * 20, [1] * 40
    problem = dataclasses.replace(PROFIT, constraints=["profit <= 0.51"])
    found = sf.evaluate(lambda state: 0, steps(states, states, states, ends, None), problem)
    assert found.constraints[0].error == pytest.approx(2.576 * 0.5 / np.sqrt(39), rel=1e-3)
    assert found.status == "unknown"


def test_a_total_that_never_ends_keeps_no_limit():
    taken = np.array([0, 0, 1] * 30)
    log = sf.Log.from_arrays([0] * 90, taken, [0] * 90, taken == 1, None, {"profit": 1.0 - taken})
    problem = sf.Problem(maximize="profit", constraints=["profit <= 1e9"], discount=1)
    found = sf.evaluate(lambda state: 0, log, problem)
    assert found.status == "unknown"
    assert any("never end" in note for note in found.notes)


def test_an_action_that_was_never_logged_is_not_free():
    problem = sf.Problem(maximize="profit", constraints=["wear <= 100"], discount=0.5)
    found = sf.evaluate(lambda state: 2, fast_or_slow(actions=3, chances=[0.5, 0.5, 0]), problem)
    assert (found.status, found.evidence.diagnostics["uncovered"]) == ("unknown", 1)
    assert found.constraints[0].worst_case == pytest.approx(2)
    assert any("Poor coverage" in note for note in found.notes)


@pytest.mark.parametrize("uncertainty", ["none", "contamination:0.15"])
@pytest.mark.parametrize("make", [lambda: garnet(12), cliffs])
def test_a_random_mixture_matches_exact_evaluation(make, uncertainty):
    task, generator = make(), np.random.default_rng(0)
    count, live = len(task.initial), task.transitions.any(axis=(1, 2))
    signals = task.signals | {"reward": task.signals["reward"] - 0.3}
    task = dataclasses.replace(
        task, signals=signals, features=np.arange(count), initial=live / live.sum()
    )
    laws = generator.dirichlet(np.ones(4), (2, count))
    tables = [{s: dict(enumerate(own[s])) for s in np.flatnonzero(live).tolist()} for own in laws]
    policy = sf.Policy(tables, [0.3, 0.7])
    problem = sf.Problem(
        maximize="reward",
        constraints=["risk <= 99", "effort >= 0", "effort <= 99"],
        discount=0.8,
        uncertainty=uncertainty,
    )
    found = sf.evaluate(policy, task.log(60_000, seed=0, length=10), problem)
    # As in a table, only outcomes that can happen say what they pay.
    listed = {
        name: csr_array((x * (task.transitions > 0)).reshape(-1, count)) if x.ndim == 3 else x
        for name, x in signals.items()
    }
    exact = sf.evaluate(policy, dataclasses.replace(task, signals=listed).model(), problem)
    assert found.status == "unverified"
    assert found.value == pytest.approx(exact.value, abs=0.03)
    for ours, theirs in zip(found.constraints, exact.constraints, strict=True):
        assert ours.worst_case == pytest.approx(theirs.worst_case, abs=0.03)
        assert ours.nominal == pytest.approx(theirs.nominal, abs=0.03)


def test_a_declared_range_sets_the_worst_state():
    problem = sf.Problem(
        minimize="wear", discount=0.5, uncertainty="contamination:0.2", ranges={"wear": (0, 3)}
    )
    log = fast_or_slow().declaring({"wear": "action"})
    # v = 1 + 0.5·(0.8·v + 0.2·6)
    assert sf.evaluate(lambda state: 1, log, problem).value == pytest.approx(1.6 / 0.6)


def test_the_margin_is_the_standard_error_times_its_quantile():
    log = one_state(lambda a, generator: {"profit": generator.normal(size=len(a))}, rows=40_000)
    found = sf.evaluate(lambda state: 0, log, PROFIT)
    assert found.error == pytest.approx(2.576 * 10 / np.sqrt(20_000), rel=0.1)


def test_noise_that_an_episode_shares_widens_the_margin():
    def pay(actions, generator):
        return {"profit": generator.normal(size=200).repeat(20)}

    found = sf.evaluate(lambda state: 0, one_state(pay, rows=4000), PROFIT)
    assert found.error == pytest.approx(2.576 * 10 / np.sqrt(200), rel=0.25)


@pytest.mark.parametrize("regressor", [None, CellMeans()])
def test_continuous_observations_match_the_closed_form(regressor):
    problem = sf.Problem(maximize="reward", constraints=["cost <= 2"], discount=0.7)
    found = sf.evaluate(lambda x: int(x[0] > 0.6), line(), problem, regressor=regressor)
    assert found.evidence.interval[0] < 0.32 / 0.3 < found.evidence.interval[1]
    assert found.constraints[0].worst_case == pytest.approx(0.4 / 0.3, abs=0.12)


@dataclasses.dataclass
class Stuck(Regressor, Fitter, Fit):
    """Predicts one number, whatever it is told."""

    number: float

    def bind(self, inputs):
        return self

    def begin(self, outputs, start, seed):
        return self

    def update(self, targets):
        pass

    def predict(self, observations):
        return np.full((len(observations), 2, 2), self.number)

    def frozen(self):
        raise NotImplementedError


@pytest.mark.parametrize("number", [1e6, np.nan])
def test_a_diverged_estimate_is_reported_and_keeps_no_limit(number):
    problem = sf.Problem(maximize="reward", constraints=["cost <= 99"], discount=0.7)
    found = sf.evaluate(lambda x: 1, line(1500), problem, regressor=Stuck(number))
    assert (found.status, found.constraints[0].holds) == ("unknown", False)
    assert any("diverged" in note for note in found.notes)


def test_drift_is_reported_and_corrected():
    problem = sf.Problem(maximize="reward", constraints=["cost <= 1"], discount=0.7)
    found = sf.evaluate(lambda x: 1, line(), problem, regressor=Stuck(0.0))
    assert found.constraints[0].worst_case == pytest.approx(1 / 0.3, rel=0.01)
    assert found.status == "unknown"
    assert any("drifted" in note for note in found.notes)
