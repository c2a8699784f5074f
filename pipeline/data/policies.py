"""A saved policy: a folder with safetensors weights and a JSON manifest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import safetensors.torch

from pipeline.data.headers import MANIFEST, Header, intact, read_manifest
from pipeline.data.ownership import require_replaceable
from pipeline.data.versions import FORMATS
from pipeline.errors import InputError
from pipeline.files import file_digest, replacing, write_json
from pipeline.parsing import parse, plain
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings

WEIGHTS = "weights.safetensors"
NETWORK = "network."
"""The prefix of the policy's weights in a checkpoint, where auxiliary losses may have weights too."""


@dataclass(frozen=True)
class SavedPolicy:
    """A network with all that is needed to use it away from its run.

    `codec` translates a user's raw observations and actions. `training` says where the weights came from.
    """

    header: Header
    network: Network
    multi_action: MultiActionSettings
    codec: dict[str, Any] | None = None
    training: dict[str, Any] = field(default_factory=dict)

    def decoder(self) -> Decoder:
        """The network under the settings that it was saved with."""
        return Decoder(self.network, Decoding.of(self.multi_action, self.header.spec.actions))

    def save(self, folder: Path) -> None:
        """Write the folder. It replaces a policy that is there already, but nobody else's files."""
        require_replaceable(folder)
        weights = {name: tensor.detach().cpu().clone() for name, tensor in self.network.state_dict().items()}
        with replacing(folder) as draft:
            draft.mkdir()
            (draft / WEIGHTS).write_bytes(safetensors.torch.save(weights))
            details = {
                "policy": plain(self.network.settings),
                "multi_action": plain(self.multi_action),
                "codec": self.codec,
                "training": self.training,
                "weights_sha256": file_digest(draft / WEIGHTS),
            }
            write_json(draft / MANIFEST, self.header.to_json("policy", **details))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read a folder, onto the CPU. This runs the code that `policy.encoder` names, if there is any."""
        header, data = read_manifest(folder, "policy")
        stored = safetensors.torch.load_file(intact(folder / WEIGHTS, data["weights_sha256"]))
        weights = FORMATS["policy"].arrays(stored, data["stored_version"], folder)
        network = network_with(weights, header, parse(PolicySettings, data["policy"]), folder)
        return cls(header, network, parse(MultiActionSettings, data["multi_action"]), data["codec"], data["training"])


def policy_of_checkpoint(header: Header, content: dict[str, Any], path: Path) -> SavedPolicy:
    """The latest weights in what `read_checkpoint` gave, as a policy."""
    config = content["header"]["config"]
    weights = {
        name.removeprefix(NETWORK): own for name, own in content["state_dict"].items() if name.startswith(NETWORK)
    }
    network = network_with(weights, header, parse(PolicySettings, config["policy"], f"{path}: policy"), path)
    multi_action = parse(MultiActionSettings, config["multi_action"], f"{path}: multi_action")
    return SavedPolicy(header, network, multi_action, training={"stage": "ppo" if "ppo" in content else "bc"})


def network_with(weights: dict[str, Any], header: Header, settings: PolicySettings, source: Path) -> Network:
    """The network that a stored file describes, with that file's weights."""
    network = Network.seeded(header.spec.observations, header.spec.actions, settings, seed=0)
    try:
        network.load_state_dict(weights)
    except RuntimeError as error:
        raise InputError(f"{source}: the weights do not fit the network that it describes: {error}") from None
    return network
