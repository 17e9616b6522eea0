"""Any policy's values, estimated from a log."""

import dataclasses
import time
from typing import Any

import numpy as np

from surefoot.core.foreign import needs_action_masks
from surefoot.core.options import whole_number
from surefoot.core.policy import Policy, Rule, TableRule
from surefoot.core.problem import Problem
from surefoot.core.results import Result
from surefoot.errors import InputError
from surefoot.offline.cells import ExactCells
from surefoot.offline.defaults import choose_regressor
from surefoot.offline.estimation import Estimate
from surefoot.offline.features import chunks
from surefoot.offline.fitted_q import Decide
from surefoot.offline.log import Log
from surefoot.offline.regressor import Array
from surefoot.offline.rule import QRule
from surefoot.offline.sample import Sample
from surefoot.offline.setting import CONFIDENCE, Setting, checked_log
from surefoot.offline.verdict import log_result

_DRAWS = 100_000
"""About how many actions are drawn from a rule that does not give its probabilities."""


def evaluate_on_log(
    policy: Policy,
    log: Log,
    problem: Problem,
    *,
    regressor: Any = None,
    features: Any = None,
    confidence: float = CONFIDENCE,
    horizon: int | None = None,
    seed: int = 0,
) -> Result:
    """Fitted Q evaluation, corrected on held-out rows. The policy must not come from this log."""
    began, log, seed = time.perf_counter(), checked_log(log, problem), whole_number(seed, "seed", 0)
    if any(map(needs_action_masks, policy.components)):
        raise InputError(
            "policy: this model's predict takes action_masks, and a log has none. Pass a function "
            "that computes the mask from the observation and calls predict."
        )
    chosen = choose_regressor(log, regressor, features, problem.discount, seed, holds_out=True)
    setting = Setting(log, problem, chosen, confidence=confidence, horizon=horizon)
    # The policy is given, so cell means have nothing to hold out from.
    folds = [setting.whole(seed)] if setting.tabular else setting.folds(seed)
    probes = {s: _probes(setting, s) for fold in folds for s in (fold.held, fold.evaluator.sample)}
    found, nominal = [], []
    for rule in policy.components:
        own: list[list[Estimate]] = [[], []]
        decide = _deciding({s: _law(rule, s, *asked, seed) for s, asked in probes.items()})
        for fold in folds:
            for plain in (False, True) if setting.bellman.radius else (False,):
                own[plain].append(setting.judge(fold, decide, None, seed, plain))
        found.append(Estimate.across(own[0]))
        nominal.append(Estimate.across(own[1] or own[0]).values)
    episodes, weights = setting.judging_episodes(folds), policy.weights
    result = log_result(setting, policy, found, (found, weights), weights @ nominal, episodes)
    return dataclasses.replace(result, seconds=time.perf_counter() - began)


def _deciding(laws: dict[Sample, Array]) -> Decide:
    return lambda sample, chunk: laws[sample][chunk]


def _probes(setting: Setting, sample: Sample) -> tuple[Array, Array]:
    """The observations to ask a rule about, and their places. An episode's end is never one."""
    log, cells, rows = setting.log, setting.cells, sample.rows
    needed = np.zeros(len(sample.places), bool)
    needed[rows.here], needed[rows.onward.indices], needed[sample.starts] = True, True, True
    if not sample.by_cell:
        return sample.places[needed], np.flatnonzero(needed)
    # A place is a cell, and the rule may tell its observations apart.
    known = log.at[needed[cells.of[log.at]]]
    observations = known[np.unique(cells.of[known], return_index=True)[1]]
    if not isinstance(cells.locate, ExactCells):
        observations = np.append(observations, known[:: 1 + len(known) // _DRAWS])
    return observations, cells.of[observations]


def _law(rule: Rule, sample: Sample, observations: Array, places: Array, seed: int) -> Array:
    """The rule's probabilities at each of a sample's places."""
    log, generator = sample.log, np.random.default_rng(seed)
    law = np.zeros((len(sample.places), len(log.action_labels)))
    if isinstance(rule, TableRule) and not rule.deterministic:
        for place, state in zip(places, _as_given(log, observations), strict=True):
            for action, probability in rule.probabilities(state).items():
                law[place, log.action_labels.position(action, "policy")] += probability
    else:
        draws = 1 if rule.deterministic else max(_DRAWS // len(places), 1)
        observations, places = observations.repeat(draws), places.repeat(draws)
        for chunk in chunks(log, len(places)):
            np.add.at(law, (places[chunk], _choices(rule, log, observations[chunk], generator)), 1)
    law[~law.any(axis=1), 0] = 1
    return np.asarray(law / law.sum(axis=1, keepdims=True))


def _choices(rule: Rule, log: Log, observations: Array, generator: np.random.Generator) -> Array:
    if isinstance(rule, QRule) and (rule.encoding, rule.actions) == (
        log.encoding,
        log.action_labels,
    ):
        return rule.choices(log.observe(observations))
    actions = rule.act(_as_given(log, observations), [generator] * len(observations))
    try:
        labels = [np.asarray(action).item() for action in actions]
    except ValueError:
        raise InputError(f"policy: it gave {actions[0]!r:.60}, which is not one action.") from None
    return np.array([log.action_labels.position(label, "policy") for label in labels])


def _as_given(log: Log, observations: Array) -> Any:
    """Stored observations in the form that the log was given them."""
    encoding, batch = log.encoding, np.asarray(log.store[observations])
    if encoding.is_image:
        if encoding.channels_last:
            inner = (*encoding.shape[:-3], encoding.shape[-1], *encoding.shape[-3:-1])
            return np.moveaxis(batch.reshape(-1, *inner), -3, -1)
        return batch.reshape(-1, *encoding.shape)
    if encoding.categories:
        texts = [encoding.categories.get(name) for name in encoding.names]
        rows = [
            tuple(x if text is None else text[int(x)] for x, text in zip(row, texts, strict=True))
            for row in batch.tolist()
        ]
        return [row[0] for row in rows] if len(texts) == 1 else rows
    batch = batch.astype(np.int64) if encoding.whole else batch
    if encoding.parts:
        ends = np.cumsum(list(encoding.parts.values()))[:-1]
        return [dict(zip(encoding.parts, np.split(row, ends), strict=True)) for row in batch]
    single = encoding.shape == () or len(encoding.names) == 1
    return batch[:, 0].tolist() if single else batch.reshape(-1, *encoding.shape)
