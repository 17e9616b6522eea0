"""Results made by hand, so that each test states the numbers that it expects to read."""

import numpy as np

from surefoot.core.labels import Labels
from surefoot.core.policy import Policy, TableRule
from surefoot.core.problem import Constraint, Problem
from surefoot.core.results import (
    ComponentResult,
    ConstraintResult,
    Harm,
    Insight,
    RadiusPoint,
    Result,
    Round,
)

MARKUP = "<script>[bold]$\\oops$&\"'\x1b[2J\u202e{{7*7}}"


def limit(signal="wear", sense="<=", at=3.0, worst=2.5, **fields):
    inside = worst <= at if sense == "<=" else worst >= at
    defaults = {"nominal": 2.0, "price": 0.25, "error": 0.0, "holds": inside}
    return ConstraintResult(signal, sense, at, worst, **defaults | fields)


def result(status="optimal", limits=None, objective="profit", uncertainty="l1:0.2", **fields):
    limits = [limit()] if limits is None else limits
    policy = fields.pop("policy", Policy({"new": "run", "worn": "repair"}))
    stated = [Constraint(c.signal, c.sense, c.limit) for c in limits]
    worst, holds = tuple(c.worst_case for c in limits), all(c.holds for c in limits)
    defaults = {
        "value": 10.5,
        "error": 0.0,
        "nominal": 12.0,
        "bound": 10.75,
        "components": [ComponentResult(w, 10.5, worst, holds) for w in policy.weights.tolist()],
        "settings": {"method": "column-generation"},
    }
    problem = Problem(maximize=objective, constraints=stated, discount=0.9, uncertainty=uncertainty)
    return Result(
        problem=problem, policy=policy, status=status, constraints=limits, **defaults | fields
    )


def insight(of, trusting_worst=4.0, name="worn"):
    limits = len(of.constraints)
    return Insight(
        trusting_value=15.0,
        trusting_worst_cases=(trusting_worst,) * limits,
        radius_label="l1 radius",
        radius=0.2,
        by_radius=tuple(RadiusPoint(r, 12 - r, (2 + r,) * limits) for r in (0.0, 0.2, 0.4)),
        harms=tuple(Harm(s, name, name, 0.5, name, 0.1, 0.2) for s, _ in of.problem.aims),
    )


def no_regret_rounds(count, limits=1):
    return [
        Round(0.1 * t, 10.0, 11.0, (1 / t,) * limits, 11 + 1 / t, 10 - 1 / t)
        for t in range(1, count + 1)
    ]


def mixture(choices, states=None, actions=("run", "repair")):
    """Equal weights on the rows of `choices`, each of which has an action for every state."""
    count, size = np.shape(choices)
    labels = Labels("state", states or range(size)), Labels("action", actions)
    start, ones = np.arange(size + 1, dtype=np.uint32), np.ones(size)
    rules = [TableRule(*labels, start, np.uint32(row), ones) for row in choices]
    return Policy(rules, np.full(count, 1 / count))


def assert_labels_fit(figure):
    """By Matplotlib's own measure of the text, nothing is cut off or runs into a neighbour."""
    boxes = [each.get_tightbbox() for each in (*figure.axes, *figure.legends)]
    for at, box in enumerate(boxes):
        assert all(figure.bbox.contains(*corner) for corner in box.corners())
        assert not box.count_overlaps(boxes[:at])
