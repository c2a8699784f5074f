"""Our settings for a comparison. Nothing here imports either trainer."""

from dataclasses import dataclass, field
from typing import Any

from pipeline.envs.contract import Environment
from pipeline.learn.settings import Opponents, PPOSettings, TrainerSettings
from pipeline.policy.decoder import Decoder
from pipeline.policy.network import Network
from pipeline.policy.settings import Decoding, MultiActionSettings, PolicySettings


@dataclass(frozen=True)
class Recipe:
    policy: PolicySettings
    ppo: PPOSettings
    trainer: TrainerSettings = field(default_factory=TrainerSettings)
    multi_action: MultiActionSettings = field(default_factory=MultiActionSettings)

    def decoder(self, environment: Environment, seed: int) -> Decoder:
        spec = environment.spec
        network = Network.seeded(spec.observations, spec.actions, self.policy, seed)
        return Decoder(network, Decoding.of(self.multi_action, spec.actions))

    def peer_sizes(self, num_envs: int) -> dict[str, Any]:
        """The same rollout, minibatch and epochs, in MaskablePPO's words."""
        ppo = self.ppo
        steps = ppo.steps_per_update // num_envs
        return {"n_steps": steps, "n_epochs": ppo.update_epochs, "batch_size": ppo.minibatch_size}


WIDTH = 256
MAHJONG = Recipe(
    PolicySettings(hidden=WIDTH, critic="shared", critic_hidden=WIDTH),
    PPOSettings(
        total_steps=10**9,
        num_envs=256,
        num_steps=64,
        update_epochs=2,
        minibatch_size=1_024,
        target_kl=None,
        opponents=Opponents(latest=1, past=0, random=0),
    ),
    TrainerSettings(accelerator="cpu"),
)


def equal_width(network: Network) -> int:
    """The peer multiplies every feature by its first layers. This width leaves it no more weights than we have."""
    inputs, actions = network.observations.size, network.actions.layout.size
    most = sum(parameter.numel() for parameter in network.parameters())
    return max(w for w in range(8, WIDTH + 1, 8) if 2 * (inputs + w + 2) * w + (w + 1) * (actions + 1) <= most)
