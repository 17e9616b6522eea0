"""Telling a model, a log and a simulator apart, for the commands that take any of them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from surefoot.cli.job import Request
from surefoot.cli.simulator_options import SimulatorOptions, open_simulator
from surefoot.core.problem import Problem
from surefoot.errors import InputError


def is_simulator(source: str) -> bool:
    """A Gymnasium id or `module:factory`. Neither is on disk, nor has a file's ending."""
    name = Path(source).name
    has_ending = Path(source).suffix[1:].isalnum() and ":" not in name
    return not (source.startswith("gym:") or os.path.exists(source) or has_ending)


@contextmanager
def opened_source(
    request: Request, simulator: SimulatorOptions, logs: bool = False
) -> Iterator[tuple[Any, Problem]]:
    """The source that a request names, and its problem."""
    source = request.source
    if is_simulator(source):
        request.check_source_keys("a simulator", ["readings"])
        problem = request.problem()
        yield open_simulator(source, simulator, dict(request.job.readings)), problem
    elif any(vars(simulator).values()):
        raise InputError("--env-option, --signals and --scenario need a simulator.")
    elif logs and request.names_a_log:
        problem = request.problem()
        yield request.log(), problem
    else:
        with request.opened() as opened:
            yield opened
