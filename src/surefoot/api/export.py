"""Taking a trained policy out of Surefoot."""

import os
from pathlib import Path
from typing import Any

from surefoot.api.arguments import any_policy
from surefoot.errors import InputError
from surefoot.online.rule import NetworkRule
from surefoot.storage import get_source_paths, input_scope, open_output_file


def export_onnx(policy: Any, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a policy from `train` as one ONNX file, with its normaliser and its clipping.

    The graph maps a batch of raw `observation`s to `action`s. A mixture also takes `component`,
    to be drawn once for each episode by the `weights` in the file's metadata. A policy that draws
    its actions also takes `noise`: standard normal for a Box, and standard Gumbel for Discrete.
    """
    given = any_policy(policy)
    rules = [rule for rule in given.components if isinstance(rule, NetworkRule)]
    if len(rules) != len(given.components):
        raise InputError("policy: only a policy from train can be exported to ONNX.")
    if len({repr((rule.encoder.spec, rule.actions.spec)) for rule in rules}) > 1:
        raise InputError("policy: its components have different observations or actions.")

    import surefoot.networks  # noqa: F401
    from surefoot.online.export import onnx_bytes

    with input_scope(get_source_paths(given)), open_output_file(Path(path), overwrite) as draft:
        draft.write_bytes(onnx_bytes(rules, given.weights))
