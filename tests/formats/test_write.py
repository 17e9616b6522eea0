import csv

import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.formats.read import read_model
from surefoot.formats.write import model_frame, write_model
from surefoot.tabular.model import Model
from tests.formats.table_samples import FLEET, outcomes, read_text

GENERATOR = np.random.default_rng(0)
LAW = GENERATOR.dirichlet(np.ones(3), (3, 2))
PAY = {"pay": GENERATOR.normal(size=(3, 2)) * 1e-9}
COUNTS = np.zeros((4, 1, 4))
COUNTS[0, 0, :3] = 5, 1, 2
NAMES = {"states": "abc", "actions": "xy"}
MODELS = {
    "probabilities": lambda: Model.from_arrays(LAW, PAY, **NAMES),
    "bounds": lambda: Model.from_arrays(LAW, PAY, low=LAW / 2, high=LAW**0.5, **NAMES),
    "only bounds": lambda: Model.from_arrays(None, PAY, low=LAW / 2, high=LAW**0.5, **NAMES),
    "declared terminal": lambda: Model.from_arrays(LAW, PAY, terminal="b", **NAMES),
    "counts with unseen and unreached states": lambda: Model.from_arrays(
        COUNTS, {"pay": np.ones(4)}, states="abcd", actions="x", terminal=["b", "d"], counts=True
    ),
    "certain moves paid by action": lambda: Model.from_arrays(
        np.eye(3)[[[1, 2], [2, 0], [0, 1]]], PAY, **NAMES
    ),
    "scenarios": lambda: Model.from_scenarios(
        {
            n: Model.from_arrays(law, PAY, **NAMES)
            for n, law in {"wet": LAW, "dry": LAW[::-1]}.items()
        }
    ),
}


def meaning(model):
    laws = [
        name for name in ("probability", "low", "high", "count") if getattr(model, name) is not None
    ]
    return {
        "outcomes": outcomes(model, laws),
        "readings": {name: signal.reading for name, signal in model.signals.items()},
        "ends": (sorted(model.terminals), model.notes, model.has_nominal),
        "scenarios": {name: meaning(part) for name, part in model.scenarios.items()},
    }


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("kind", MODELS)
def test_models_read_back_exactly(tmp_path, kind, suffix):
    model, path = MODELS[kind](), tmp_path / f"m{suffix}"
    write_model(model, path)
    assert meaning(read_model(path)) == meaning(model)


def test_an_ordinary_model_has_only_the_ordinary_columns(tmp_path):
    model = read_text(tmp_path, FLEET.replace("café", "new"))
    assert ",".join(model_frame(model).columns) == FLEET.split()[0]


def test_an_overruled_reading_is_kept(tmp_path):
    model = read_text(tmp_path, FLEET, terminal=["worn", "café"], readings={"wear": "transition"})
    assert meaning(read_model(model_frame(model))) == meaning(model)


def test_dense_amounts_are_said_to_be_lost(caplog):
    model_frame(Model.from_arrays(LAW, {"pay": LAW}))
    assert "other entries of 'pay' are lost" in caplog.text


def test_formulas_are_inert_and_read_back(tmp_path):
    model = Model.from_arrays(
        LAW, {"=cmd()": PAY["pay"]}, states=["@x", "-3", " a"], actions=["+y", "'=z'"]
    )
    write_model(model, tmp_path / "m.csv")
    cells = {
        cell for row in csv.reader((tmp_path / "m.csv").read_text().splitlines()) for cell in row
    }
    assert "-3" in cells
    assert not [cell for cell in cells if cell[0] in "=+@"]
    assert meaning(read_model(tmp_path / "m.csv")) == meaning(model)


def test_refusals_leave_the_folder_alone(tmp_path):
    model = MODELS["probabilities"]()
    (tmp_path / "m.csv").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        write_model(model, tmp_path / "m.csv")
    with pytest.raises(InputError, match="must end in"):
        write_model(model, tmp_path / "m.json")
    with pytest.raises(InputError, match="'Count' as a signal"):
        write_model(Model.from_arrays(LAW, {"Count": PAY["pay"]}), tmp_path / "n.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    write_model(model, tmp_path / "m.csv", overwrite=True)
    assert meaning(read_model(tmp_path / "m.csv")) == meaning(model)


def test_overwrite_never_replaces_the_file_that_was_read(tmp_path):
    model = read_text(tmp_path, FLEET, initial="new")
    with pytest.raises(InputError, match="an input is never replaced"):
        write_model(model, tmp_path / "model.csv", overwrite=True)
    assert (tmp_path / "model.csv").read_text() == FLEET
