"""Exports greedy decoding, masks and all picks included, as one ONNX graph."""

import json
import logging
import os
import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from pipeline.actions.constraints import ActionMask
from pipeline.actions.observations import Observation, TimeStep
from pipeline.data.policies import SavedPolicy
from pipeline.envs.blanks import blank_timestep
from pipeline.envs.external.codec import Codec
from pipeline.envs.external.pick_actions import PickActions
from pipeline.files import replacing
from pipeline.policy.network import RNNState
from pipeline.settings import require

_PER_POINT = ("points", "present", "mask", "cost", "conflicts", "priority")
_EXAMPLE_ROWS = 3


def model_inputs(timestep: TimeStep) -> dict[str, np.ndarray]:
    """The graph's inputs by name: `features` and `mask`, then those of the other arrays that the time step has."""
    action_mask = timestep.action_mask
    observation = timestep.observation
    arrays = {
        "features": (observation.features, np.float32),
        "mask": (action_mask.legal, bool),
        "points": (observation.points, np.float32),
        "present": (observation.present, bool),
        "cost": (action_mask.cost, np.float64),
        "budget": (action_mask.budget, np.float64),
        "conflicts": (action_mask.whole_conflicts(), np.int64),
        "requires": (action_mask.requires, np.int64),
        "priority": (action_mask.priority, np.float32),
    }
    return {name: np.array(array, dtype) for name, (array, dtype) in arrays.items() if array is not None}


class _Greedy(nn.Module):
    """The greedy policy as a module of plain tensors, which is what the exporter takes."""

    def __init__(self, policy: SavedPolicy, names: list[str]) -> None:
        super().__init__()
        self.network = policy.network
        self.decoder = policy.decoder()
        self.names = names

    def forward(self, arrays: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.names, arrays, strict=True))
        observation = Observation(inputs.pop("features"), inputs.pop("points", None), None, inputs.pop("present", None))
        rnn_state = RNNState(inputs.pop("state")) if "state" in inputs else None
        decision = self.decoder.decide(observation, ActionMask(inputs.pop("mask"), **inputs), None, rnn_state)
        return decision.picks, decision.log_prob, *([] if decision.state is None else [decision.state])


def example_timestep(policy: SavedPolicy) -> TimeStep | None:
    """A blank time step with the arrays that the policy's environment gives. None if the manifest cannot say."""
    spec = policy.header.spec
    timestep = blank_timestep(spec, 1, spec.observations.points)
    if policy.codec is None:
        return None if policy.network.has_points else timestep
    actions = Codec.from_json(policy.codec).actions
    return replace(timestep, action_mask=actions.blank()[0]) if isinstance(actions, PickActions) else timestep


def export_onnx(policy: SavedPolicy, example: TimeStep, path: Path) -> None:
    """Write the greedy policy to `path`.

    `example` shows which arrays the environment gives. The batch size, and a number of points, stay free.
    """
    require(find_spec("onnxscript"), 'ONNX export needs the onnx extra: pip install "maskwright[onnx]"')
    require(
        not os.path.lexists(path) or _is_our_export(path),
        f"{path} exists, and Maskwright did not write it: choose another name",
    )
    spec = policy.header.spec
    require(not spec.actions.refined, "this policy's masks come from a Python callback, which ONNX cannot hold")
    inputs = model_inputs(example.take(np.zeros(_EXAMPLE_ROWS, np.int64)))
    if policy.network.settings.recurrent:
        inputs["state"] = np.zeros((_EXAMPLE_ROWS, policy.network.settings.hidden), np.float32)
    free: dict[str, list[int]] = {name: [0] for name in inputs}
    for name, array in inputs.items():
        if name in _PER_POINT and spec.observations.point_features:
            free[name].append(1)
        if name == "conflicts":
            free[name].append(2)  # how many points a pick closes varies from step to step
        # The exporter takes an axis of length 0 or 1 for a constant.
        widths = [(0, 2 * (axis in free[name] and size < 2)) for axis, size in enumerate(array.shape)]
        inputs[name] = np.pad(array, widths)

    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _Greedy(policy, list(inputs)).eval(),
            (tuple(map(torch.from_numpy, inputs.values())),),
            input_names=list(inputs),
            output_names=["picks", "log_prob", *(["next_state"] if "state" in inputs else [])],
            dynamic_shapes=(tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free.values()),),
            verbose=False,
        )
    assert program is not None
    program.model.metadata_props.update(
        action_names=json.dumps(spec.actions.layout.names),
        layout_fingerprint=spec.actions.layout.fingerprint,
        codec=json.dumps(policy.codec),
    )
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with the paths of the exporting machine
    with replacing(path) as draft:
        program.save(draft, external_data=False)


def _is_our_export(path: Path) -> bool:
    import onnx
    from google.protobuf.message import DecodeError

    try:
        metadata = onnx.load(path, format="protobuf", load_external_data=False).metadata_props
    except (OSError, DecodeError):
        return False
    return {"action_names", "layout_fingerprint", "codec"} <= {entry.key for entry in metadata}
