"""What an argument names: a run, a stress test, a policy file or a user's function."""

import os
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefoot.cli.progress import activity
from surefoot.cli.startup import skip_blas_probe
from surefoot.errors import InputError
from surefoot.storage import finish_save, protect_inputs

if TYPE_CHECKING:
    from surefoot.api.solution import Solution


def is_run(path: str) -> bool:
    return os.path.isdir(path) or os.path.basename(path) == "run.json"


def is_stress_test(path: str) -> bool:
    if not os.path.isdir(path):
        return os.path.basename(path) == "stress.json"
    finish_save(Path(path))
    return Path(path, "stress.json").exists() and not Path(path, "run.json").exists()


def read_run(path: str, network: str | None = None) -> Solution:
    from surefoot.api.solution import load

    with activity(f"Reading {path}"):
        skip_blas_probe()
        return load(path, network=network and user_function("--network", network))


def user_function(option: str, text: str) -> Any:
    """What `MODULE:FUNCTION` names."""
    from surefoot.simulation.simulator import named_function

    if (found := named_function(text)) is None:
        raise InputError(f"{option}: {text!r} names no function. Write MODULE:FUNCTION.")
    if module_path := getattr(sys.modules[text.partition(":")[0]], "__file__", None):
        protect_inputs(module_path)
    return found


def read_policy_or_run(path: str, network: str | None = None) -> tuple[Any, Solution | None]:
    """The policy in a run, a file or `MODULE:FUNCTION`, and the run if it comes from one."""
    from surefoot.formats.policy_table import read_policy

    if is_run(path):
        run = read_run(path, network)
        return run.policy, run
    if not os.path.exists(path) and re.fullmatch(r"[\w.]+:\w+", path):
        return user_function("--policy", path), None
    protect_inputs(path)
    with activity(f"Reading {path}"):
        skip_blas_probe()
        return read_policy(path, network=network and user_function("--network", network)), None


def check_network_is_used(network: str | None, policies: list[Any]) -> None:
    if network is not None and all(callable(policy) or policy.tabular for policy in policies):
        raise InputError("--network applies only to a policy from learn or train. Remove it.")
