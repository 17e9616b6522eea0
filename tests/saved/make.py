"""Save a small run of each kind, with what it must give: python tests/saved/make.py FOLDER.

The folder of a released format version is never made again. A new version gets a new folder.
"""

import json
import sys
from pathlib import Path

import numpy as np

import surefoot as sf
from surefoot.formats.run import save_run
from surefoot.offline.neural import CNN, MLP
from surefoot.offline.neural_trunk import train_trunk
from surefoot.offline.ridge import Ridge
from surefoot.offline.trees import Trees

SEEDS = range(8)


def matching_log(observe, rows=600):
    """Action 1 pays on one side, and action 0 on the other, so no rounding can change a choice."""
    generator = np.random.default_rng(0)
    sides, actions = generator.integers(2, size=(2, rows))
    seen = np.array([observe(side, generator) for side in sides])
    signals = {"reward": 1.0 * (sides == actions), "cost": 1.0 * actions}
    return sf.Log.from_arrays(seen, actions, None, np.arange(rows) % 4 == 3, None, signals)


def state(side, generator):
    return int(side)


def vector(side, generator):
    return np.float32([2 * side - 1, 0] + 0.1 * generator.normal(size=2))


def image(side, generator):
    picture = np.zeros((8, 8), np.uint8)
    picture[:, 4 * side : 4 * side + 4] = generator.integers(200, 204)
    return picture


def learned():
    free = sf.Problem(maximize="reward", discount=0.5)
    limited = sf.Problem(maximize="reward", constraints=["cost <= 0.6"], discount=0.5)
    trunk = train_trunk(matching_log(image), discount=0.5, steps=100, features=8)
    for name, observe, problem, regressor in [
        ("cells", state, limited, "cells"),
        ("ridge", vector, free, "ridge"),
        ("trees", vector, free, Trees(5, leaves=4)),
        ("mlp", vector, free, MLP((8,), steps=50)),
        ("cnn", image, free, CNN(features=8, steps=20)),
        ("cnn-ridge", image, free, Ridge(trunk)),
    ]:
        generator = np.random.default_rng(1)
        seen = [observe(side, generator) for side in (0, 1)]
        yield name, sf.learn(matching_log(observe), problem, regressor=regressor), seen


def trained():
    for name, env, size in [("box", "surefoot/Courier-v0", 2), ("discrete", "CartPole-v1", 4)]:
        problem = sf.Problem(maximize="reward", discount=0.9)
        found = sf.train(env, problem, 2048, hidden=[8], check_steps=500, workers=1)
        yield name, found, list(np.random.default_rng(1).normal(0, 0.2, (3, size)).astype("f"))


def main(folder):
    model, problem = sf.demo_model(), sf.demo_problem()
    table = sf.solve(model, problem)
    states = [label for label, live in zip(model.states, model.live, strict=True) if live]
    runs = {}
    for name, found, seen in [("table", table, states), *learned(), *trained()]:
        save_run(folder / name, found, found.insight, "")
        (folder / name / "report.html").unlink()
        actors = [found.policy.draw(seed) for seed in SEEDS]
        runs[name] = {
            "status": found.status,
            "value": found.value,
            "observations": np.array(seen).tolist(),
            "actions": [np.array([actor(x) for x in seen]).tolist() for actor in actors],
        }
    test = sf.stress(table, model, problem, "radius=0,0.02", workers=1)
    test.save(folder / "stress")
    (folder / "stress" / "stress.html").unlink()
    logs = {}
    for name, observe in [("vector-log", vector), ("image-log", image)]:
        log = matching_log(observe, 8)
        log.save(folder / name)
        logs[name] = {
            "actions": log.actions.tolist(),
            "totals": log.totals("reward").tolist(),
            "first": log.observe(log.at[:1]).tolist(),
        }
    expected = {"runs": runs, "logs": logs, "stress": test.to_dict()["curves"][0]["together"]}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
