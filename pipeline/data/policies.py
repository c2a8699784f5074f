"""A saved policy: a folder with safetensors weights and a JSON manifest."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import safetensors.torch

from pipeline.data.headers import MANIFEST, Header, intact, read_manifest
from pipeline.errors import InputError
from pipeline.files import file_digest, replacing, write_json
from pipeline.parsing import parse, plain
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings

WEIGHTS = "weights.safetensors"


@dataclass(frozen=True)
class SavedPolicy:
    """`codec` translates a user's raw observations and actions. `training` says where the weights came from."""

    header: Header
    network: Network
    multi_action: MultiActionSettings
    codec: dict[str, Any] | None = None
    training: dict[str, Any] = field(default_factory=dict)

    def decoder(self) -> Decoder:
        return Decoder(self.network, Decoding.of(self.multi_action, self.header.spec.actions))

    def save(self, folder: Path) -> None:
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
            write_json(draft / MANIFEST, self.header.to_json("policy") | details)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """The network is on the CPU."""
        header, data = read_manifest(folder, "policy")
        settings = parse(PolicySettings, data.get("policy"), f"{folder}: policy")
        multi_action = parse(MultiActionSettings, data.get("multi_action"), f"{folder}: multi_action")
        network = Network.seeded(header.spec.observations, header.spec.actions, settings, seed=0)
        weights = safetensors.torch.load_file(intact(folder / WEIGHTS, data.get("weights_sha256", "")))
        try:
            network.load_state_dict(weights)
        except RuntimeError as error:
            raise InputError(f"{folder}: the weights do not fit the network in the manifest: {error}") from None
        return cls(header, network, multi_action, data.get("codec"), data.get("training", {}))
