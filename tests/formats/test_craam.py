"""CRAAM's outcomes, against value iteration with a minimum over each pair's outcomes."""

import numpy as np
import polars as pl
import pytest

import surefoot as sf

COLUMNS = ["idstatefrom", "idaction", "idstateto", "idoutcome", "probability", "reward"]
STATE_COUNT, ACTION_COUNT = 4, 2


def generate_outcomes(seed):
    """The last state is terminal, and each pair has one to three outcomes."""
    generator = np.random.default_rng(seed)
    return {
        (state, action): [
            (generator.dirichlet(np.ones(STATE_COUNT)), generator.normal(size=STATE_COUNT))
            for _ in range(generator.integers(1, 4))
        ]
        for state in range(STATE_COUNT - 1)
        for action in range(ACTION_COUNT)
    }


def build_frame(outcomes):
    rows = [
        (state, action, successor, index, probabilities[successor], rewards[successor])
        for (state, action), candidates in outcomes.items()
        for index, (probabilities, rewards) in enumerate(candidates)
        for successor in range(STATE_COUNT)
    ]
    return pl.DataFrame(rows, schema=COLUMNS, orient="row")


def iterate_values(outcomes, discount):
    values = np.zeros(STATE_COUNT)
    for _ in range(600):
        backups = [min(p @ (r + discount * values) for p, r in pair) for pair in outcomes.values()]
        values[:-1] = np.reshape(backups, (-1, ACTION_COUNT)).max(axis=1)
    return values


@pytest.mark.parametrize(("seed", "discount"), [(0, 0.9), (1, 0.9), (2, 0.5), (3, 1.0)])
def test_adversary_picks_an_outcome_for_each_pair(seed, discount):
    outcomes = generate_outcomes(seed)
    model = sf.read_model(build_frame(outcomes), 0)
    result = sf.solve(model, sf.Problem(maximize="reward", discount=discount))
    assert result.status == "optimal"
    assert result.value == pytest.approx(iterate_values(outcomes, discount)[0], abs=1e-5)
    assert result.worst_transitions().group_by("state").agg(pl.sum("probability"))[
        "probability"
    ].to_list() == pytest.approx([1, 1, 1])


def test_scenario_column_fixes_one_model_and_each_meaning_is_written_back(tmp_path):
    rows = [(0, 0, 1, 0, 1.0, 2.0), (0, 0, 1, 1, 1.0, 0.0)]
    rows += [(1, 0, 0, 0, 1.0, 0.0), (1, 0, 0, 1, 1.0, 2.0)]
    frame = pl.DataFrame(rows, schema=COLUMNS, orient="row")
    problem = sf.Problem(maximize="reward", discount=0.5)
    for source, expected in ((frame, 0), (frame.rename({"idoutcome": "scenario"}), 1 / 0.75)):
        sf.write_model(sf.read_model(source), tmp_path / "model.csv", overwrite=True)
        for model in (sf.read_model(source, 0), sf.read_model(tmp_path / "model.csv", 0)):
            assert sf.solve(model, problem).value == pytest.approx(expected, abs=1e-9)
