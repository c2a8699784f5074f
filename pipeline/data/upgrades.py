"""The upgrades of stored policies and checkpoints. Each knows the names of its two versions, and none of today's code.

Version 2 renamed the network's layers. Their order is the same, so an optimiser's state, kept by position, still fits.
"""

import re

from pipeline.formats import Data

_TRUNK = r"(?:critic\.)?trunk"
_LAYERS_IN_VERSION_2 = (
    (rf"{_TRUNK}\.fields\.parts\.\d+(?:\.columns)?", "moments", "normalizer"),
    (rf"{_TRUNK}\.fields\.categories\.columns", "moments", "normalizer"),
    (rf"{_TRUNK}\.points", "moments", "normalizer"),
    (rf"{_TRUNK}\.points", "own", "point_proj"),
    (rf"{_TRUNK}\.points", "codes", "out_proj"),
    (rf"{_TRUNK}\.points|type_head|pick_head", "situation", "context_proj"),
    ("type_head", "own", "row_proj"),
)
"""(the whole path of the layer's owner, old name, new name). None is within a user's encoder, at `fields.encoder`."""


def weights_to_version_2(weights: Data, prefix: str = "") -> Data:
    """A network's state dict under the names of version 2. The network's own keys start with `prefix`."""
    return {_weight_name(name, prefix): tensor for name, tensor in weights.items()}


def checkpoint_to_version_2(content: Data) -> Data:
    """A checkpoint of cloning or of PPO, with every network in it under the names of version 2."""
    if "ppo" not in content:
        return content | {key: weights_to_version_2(content[key]) for key in ("network", "best_weights")}
    content["state_dict"] = weights_to_version_2(content["state_dict"], "network.")
    content["training"]["best_weights"] = weights_to_version_2(content["training"]["best_weights"])
    for state in (content["ppo"], *content["ranks"]):
        if state["clone"] is not None:
            state["clone"] = weights_to_version_2(state["clone"])
        state["league"]["pool"] = [weights_to_version_2(weights) for weights in state["league"]["pool"]]
        state["open_decisions"] = _open_decisions(state.get("open_decisions", {}))
    return content


def _weight_name(name: str, prefix: str) -> str:
    for owner, old, new in _LAYERS_IN_VERSION_2:
        name = re.sub(rf"^({re.escape(prefix)}(?:{owner}))\.{old}\.", rf"\1.{new}.", name)
    return name


def _open_decisions(arrays: Data) -> Data:
    """In version 1, `present` stood for the legal points or, where a policy scores none, for the legal types."""
    inputs = "samples.actions.inputs"
    renamed = {
        name.replace("samples.choices.scene.", f"{inputs}.")
        .replace("samples.choices.left", "samples.actions.budget_left")
        .replace("samples.choices.", "samples.actions."): array
        for name, array in arrays.items()
    }
    if f"{inputs}.ids" in renamed:
        renamed[f"{inputs}.legal_points"] = renamed[f"{inputs}.present"]
    elif renamed:
        renamed[f"{inputs}.legal_types"] = renamed.pop(f"{inputs}.present")
    return renamed
