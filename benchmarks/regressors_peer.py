"""d3rlpy's side of `benchmarks.regressors`. It runs in that tool's own environment.

Only sampling and updating are timed: no logging, saving, building of data sets or judging.
"""

import json
import sys
import time
from pathlib import Path

import d3rlpy
import numpy as np
from d3rlpy.algos import DQNConfig, NFQConfig
from d3rlpy.ope import DiscreteFQE, FQEConfig
from d3rlpy.preprocessing import StandardObservationScaler, StandardRewardScaler

from benchmarks.regressors_judge import DISCOUNT, FEW, MOST_LOSS, WEIGHTS, Judge

CHECK_EVERY = 50
COMMON = {
    "batch_size": 256,
    "gamma": DISCOUNT,
    "encoder_factory": d3rlpy.models.VectorEncoderFactory([256, 256]),
}


def dataset(log, rewards):
    ends = np.zeros(len(rewards)), log["truncated"] * 1.0
    return d3rlpy.dataset.MDPDataset(log["seen"], log["actions"], rewards.astype("f4"), *ends)


def standardised(log, rewards):
    """No episode ends, so rewards may be centred, which spares the peer most of its backups."""
    seen = log["seen"]
    return {
        "observation_scaler": StandardObservationScaler(seen.mean(axis=0), seen.std(axis=0)),
        "reward_scaler": StandardRewardScaler(float(rewards.mean()), float(rewards.std()), eps=0),
    }


def take_steps(algorithm, data, steps):
    start = time.perf_counter()
    for _ in range(steps):
        algorithm.update(data.sample_transition_batch(COMMON["batch_size"]))
    return time.perf_counter() - start


def rates(log, judge, steps):
    data = dataset(log, log["amounts"] @ WEIGHTS)
    dqn = DQNConfig(**COMMON).create()
    found = {"DQN": dqn, "NFQ": NFQConfig(**COMMON).create()}
    found["FQE"] = DiscreteFQE(dqn, FQEConfig(**COMMON))
    for name, algorithm in found.items():
        algorithm.build_with_dataset(data)
        take_steps(algorithm, data, 10)
        found[name] = steps / take_steps(algorithm, data, steps)
    return found


def until_good(algorithm, data, fault, bar, most_steps):
    """Stop at the first check that the exact judge passes."""
    algorithm.build_with_dataset(data)
    seconds = steps = 0
    while steps < most_steps and (not steps or fault() > bar):
        seconds += take_steps(algorithm, data, CHECK_EVERY)
        steps += CHECK_EVERY
    return {"seconds": seconds, "steps": steps, "fault": fault()}


def iterate(log, judge, rate, interval, most_steps):
    rewards = log["amounts"] @ WEIGHTS
    own = {"learning_rate": rate, "target_update_interval": interval}
    dqn = DQNConfig(**COMMON, **standardised(log, rewards), **own).create()

    def loss():
        return judge.loss(dqn.predict(judge.probes[FEW]))

    return dqn, until_good(dqn, dataset(log, rewards), loss, MOST_LOSS, most_steps)


def evaluate(log, judge, dqn, signal, rate, interval, most_error, most_steps):
    rewards, choices = log["amounts"][:, signal], dqn.predict(judge.probes)
    own = {"learning_rate": rate, "target_update_interval": interval}
    fqe = DiscreteFQE(dqn, FQEConfig(**COMMON, **standardised(log, rewards), **own))

    def error():
        values = fqe.predict_value(judge.probes[FEW], choices[FEW]) * rewards.std()
        return judge.error(choices, signal, values + rewards.mean() / (1 - DISCOUNT))

    return until_good(fqe, dataset(log, rewards), error, most_error, most_steps)


def job(log, judge, fqi, fqe, most_error, most_steps):
    dqn, first = iterate(log, judge, *fqi, most_steps)
    signals = range(len(WEIGHTS))
    return [first, *(evaluate(log, judge, dqn, k, *fqe, most_error, most_steps) for k in signals)]


def read(folder):
    return dict(np.load(folder / "log.npz")), Judge(**np.load(folder / "judge.npz"))


if __name__ == "__main__":
    folder, task, seed, settings = Path(sys.argv[1]), sys.argv[2], *map(json.loads, sys.argv[3:])
    d3rlpy.seed(seed)
    answer = {"rates": rates, "job": job}[task](*read(folder), **settings)
    (folder / "answer.json").write_text(json.dumps(answer))
