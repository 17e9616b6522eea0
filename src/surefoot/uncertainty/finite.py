"""A finite set of distributions for each state-action pair, from which the adversary picks one.

A row lists the outcomes of its candidates one after another. `high` holds each outcome's candidate
number, from 1, and the nominal distribution is the uniform mixture of the candidates.
"""

import math
from typing import NamedTuple

from surefoot.uncertainty.law import Row, minimises


class FiniteSetTag(NamedTuple):
    unused: int = 0


@minimises(FiniteSetTag)
def _select_worst_candidate(tag: FiniteSetTag, row: Row, size: int, radius: float) -> None:
    min_value, worst_candidate, value = math.inf, 0.0, 0.0
    for j in range(size):
        value += row.nominal[j] * row.value[j]
        if j + 1 == size or row.high[j + 1] != row.high[j]:
            if value < min_value:
                min_value, worst_candidate = value, row.high[j]
            value = 0.0
    candidate_count = row.high[size - 1]
    for j in range(size):
        row.law[j] = row.nominal[j] * candidate_count if row.high[j] == worst_candidate else 0.0
