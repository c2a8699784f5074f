"""The actor and critic as one module."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import ObservationSpec, scores_points
from pipeline.policy.candidates import PolicyInput
from pipeline.policy.encoders import PointCodes, PointEncoder, Trunk
from pipeline.policy.fields import Grid
from pipeline.policy.heads import PickHead, TypeHead
from pipeline.policy.layers import MLP, Moments, full_precision
from pipeline.policy.settings import PolicySettings
from pipeline.policy.value_head import ValueHead


@dataclass(frozen=True)
class RNNState:
    """The recurrent `state` [n, H] before n sequences.

    The batch holds the true entries of `steps`, bool [n, L], in order. Without it each sequence is one step.
    """

    state: Tensor
    steps: Tensor | None = None


@dataclass(frozen=True)
class Encoded:
    """One step's pass: `context` [B, H], then `codes` for points or `logits` [B, T], and the next `state`."""

    context: Tensor
    codes: PointCodes | None
    logits: Tensor | None
    state: Tensor | None


class Critic(nn.Module):
    """Reads the actor's context, the environment's central state and, if `separate`, a trunk of its own."""

    def __init__(self, spec: ObservationSpec, types: int, settings: PolicySettings, *, points: bool) -> None:
        super().__init__()
        self.shared = settings.critic == "shared"
        self.trunk = Trunk(spec, types, settings, points=points) if settings.critic == "separate" else None
        self.reads_context = self.trunk is None or settings.recurrent
        self.central = Moments(spec.critic_features) if spec.critic_features else None
        inputs = settings.hidden * (self.reads_context + (self.trunk is not None)) + spec.critic_features
        self.head = ValueHead(inputs, settings.critic_hidden, settings.critic_layers)

    def forward(self, inputs: PolicyInput, context: Tensor) -> Tensor:
        parts = [context if self.shared else context.detach()] if self.reads_context else []
        if self.trunk is not None:
            parts.append(self.trunk(inputs.observation, inputs.ids, inputs.present)[0])
        if self.central is not None:
            parts.append(self.central(inputs.observation.critic.float()).to(parts[0].dtype))
        return self.head(torch.cat(parts, 1) if parts[1:] else parts[0])

    def update_obs_stats(self, inputs: PolicyInput) -> None:
        if self.trunk is not None:
            self.trunk.update_obs_stats(inputs.observation, inputs.present)
        if self.central is not None:
            self.central.update(inputs.observation.critic)


class Network(nn.Module):
    """Has no dropout or batch statistics: re-scoring a step must give the probability that sampled it."""

    def __init__(self, observations: ObservationSpec, actions: ActionSpec, settings: PolicySettings) -> None:
        super().__init__()
        self.observations, self.actions, self.settings = observations, actions, settings
        types = actions.layout.size
        self.has_points = scores_points(observations, actions)
        self.trunk = Trunk(observations, types, settings, points=self.has_points)
        self.recurrence = nn.GRU(settings.hidden, settings.hidden, batch_first=True) if settings.recurrent else None
        if self.has_points:
            self.pick_head = PickHead(types, actions.max_picks, settings)
        else:
            self.type_head = TypeHead(observations, types, settings)
        self.critic = Critic(observations, types, settings, points=self.has_points)

    @classmethod
    def seeded(
        cls, observations: ObservationSpec, actions: ActionSpec, settings: PolicySettings, seed: int
    ) -> "Network":
        """Initial weights from `seed`, with the global generator left as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls(observations, actions, settings)

    @property
    def device(self) -> torch.device:
        return self.critic.head.out.weight.device

    def forward(self, inputs: PolicyInput, memory: RNNState | None = None) -> Encoded:
        context, codes = self.trunk(inputs.observation, inputs.ids, inputs.present)
        state = logits = None
        if self.has_points or self.recurrence is not None:  # those parts run in float32
            context = context.float()
        if self.recurrence is not None:
            assert memory is not None, "a recurrent policy needs its memory"
            recalled, state = self._recall(self.recurrence, context, memory)
            context = context + recalled
        if not self.has_points:
            logits = self.type_head(context, inputs.observation.features, inputs.present)
        return Encoded(context, codes, logits, state)

    def action_rows(self) -> dict[str, tuple[int, int]]:
        """The parameters that end with a block of rows for each action: (first such row, rows in a block)."""
        keys = self.settings.key_size
        layers = {
            "type_head.logits": (0, 1),
            "type_head.identity": (0, 1),
            "trunk.points.codes": (keys + 1, 1),
            "critic.trunk.points.codes": (keys + 1, 1),
            "pick_head.kind": (0, 1),
            "pick_head.out": (keys + 1, keys),
        }
        owners = {name: name.rpartition(".")[0] for name, _ in self.named_parameters()}
        return {name: layers[owner] for name, owner in owners.items() if owner in layers}

    @torch.no_grad()
    def soften(self, temperature: float) -> None:
        """Divide every logit by `temperature`. The order of the choices in each softmax stays."""
        for module in self.modules():
            if isinstance(module, TypeHead | PickHead | PointEncoder):
                for rows in module.logit_rows():
                    rows /= temperature

    def compile_layers(self) -> None:
        """Compile the layer stacks in place. The code between them follows the masks, and stays eager."""
        for module in self.modules():
            if isinstance(module, MLP | Grid):
                module.compile(dynamic=True)

    def update_obs_stats(self, inputs: PolicyInput) -> None:
        """Update the actor's input statistics. This changes the policy, so never call it within an update."""
        self.trunk.update_obs_stats(inputs.observation, inputs.present)

    @staticmethod
    def _recall(gru: nn.GRU, context: Tensor, memory: RNNState) -> tuple[Tensor, Tensor]:
        with full_precision(context):
            if memory.steps is None:
                outputs, state = gru(context[:, None], memory.state[None])
                return outputs[:, 0], state[0]
            padded = context.new_zeros(*memory.steps.shape, context.shape[1])
            outputs, state = gru(padded.index_put((memory.steps,), context), memory.state[None])
            return outputs[memory.steps], state[0]
