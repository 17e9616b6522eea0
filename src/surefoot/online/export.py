"""A policy of network rules as one ONNX graph, from raw observations to actions in range."""

import json
import logging
import warnings
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from surefoot.arrays import Floats
from surefoot.errors import needing
from surefoot.online.actions import BoxActions
from surefoot.online.observations import CLIP
from surefoot.online.rule import NetworkRule


def _constant(array: Any, dtype: torch.dtype = torch.float32) -> Tensor:
    return torch.tensor(np.asarray(array)).to(dtype)


class _Graph(nn.Module):
    """The inputs are the observation's parts, then the component and the noise where needed."""

    def __init__(self, rules: list[NetworkRule]) -> None:
        super().__init__()
        self.rules, self.actors = rules, nn.ModuleList(rule.module() for rule in rules)
        self.parts, self.actions = rules[0].encoder.parts, rules[0].actions
        self.noisy = not all(rule.deterministic for rule in rules)
        self.scales = [tuple(map(_constant, vars(rule.normaliser).values())) for rule in rules]

    def examples(self) -> dict[str, Tensor]:
        inputs = {
            part.name: torch.zeros(2, *part.shape, dtype=torch.int64 if part.is_choice else None)
            for part in self.parts
        }
        if len(self.rules) > 1:
            inputs["component"] = torch.zeros(2, dtype=torch.int64)
        return inputs | ({"noise": torch.zeros(2, self.actions.size)} if self.noisy else {})

    def forward(self, inputs: list[Tensor]) -> Tensor:
        is_table, size, every = self.rules[0].encoder.is_table, self.actions.size, []
        rows = self._positions(inputs[0]) if is_table else self._rows(inputs)
        for rule, actor, (centre, spread) in zip(self.rules, self.actors, self.scales, strict=True):
            outputs = actor(rows if is_table else ((rows - centre) / spread).clamp(-CLIP, CLIP))
            scale = outputs[:, size:].exp() if isinstance(self.actions, BoxActions) else 1.0
            every.append(outputs[:, :size] + (0.0 if rule.deterministic else scale * inputs[-1]))
        chosen = every[0]
        for at, other in enumerate(every[1:], 1):
            chosen = torch.where(inputs[len(self.parts)][:, None] == at, other, chosen)
        return self._decoded(chosen)

    def _positions(self, given: Tensor) -> Tensor:
        return given.reshape(given.shape[0], 1) - int(self.parts[0].starts.sum())

    def _rows(self, inputs: list[Tensor]) -> Tensor:
        blocks = []
        for part, given in zip(self.parts, inputs, strict=False):
            flat = given.reshape(given.shape[0], -1)
            starts = part.starts.tolist() or [0]
            for at, size in enumerate(part.sizes.tolist()):
                blocks.append((flat[:, at, None] == torch.arange(size) + starts[at]).float())
            blocks += [] if part.is_choice else [flat]
        return torch.cat(blocks, dim=1)

    def _decoded(self, chosen: Tensor) -> Tensor:
        box = self.actions
        if not isinstance(box, BoxActions):
            return chosen.argmax(dim=1) + int(box.spec.get("start", 0))
        actions = _constant(box.middle) + _constant(box.reach) * chosen
        actions = actions.maximum(_constant(box.low)).minimum(_constant(box.high))
        return (actions if box.dtype.kind == "f" else actions.round()).reshape(-1, *box.shape)


def onnx_bytes(rules: list[NetworkRule], weights: Floats) -> bytes:
    with needing("export"):
        import onnxscript  # noqa: F401

    graph = _Graph(rules).eval()
    examples = graph.examples()
    logger = logging.getLogger("torch.onnx")
    with warnings.catch_warnings(), ExitStack() as stack:
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        warnings.simplefilter("ignore")  # about the exporter's own internals
        program = torch.onnx.export(
            graph,
            (list(examples.values()),),
            input_names=list(examples),
            output_names=["action"],
            dynamic_shapes=([{0: "rows"} for _ in examples],),
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    described = {name: rules[0].spec[name] for name in ("observations", "actions")}
    for name, value in (described | {"weights": weights.tolist()}).items():
        program.model.metadata_props[name] = json.dumps(value)
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return bytes(program.model_proto.SerializeToString())
