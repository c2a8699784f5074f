"""The actor and critic as one module."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import ObservationSpec, scores_points
from pipeline.policy.boards import BoardEncoder, BoardHead, ResidualBlock
from pipeline.policy.encoders import EncodedPoints, PointEncoder, Trunk
from pipeline.policy.fields import Grid
from pipeline.policy.heads import PickHead, TypeHead
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.items import ItemEncoder, ItemHead
from pipeline.policy.layers import MLP, ActionRows, Normalizer, full_precision
from pipeline.policy.settings import PolicySettings
from pipeline.policy.value_head import ValueHead
from pipeline.settings import require

LogitModule = TypeHead | ItemHead | BoardHead | PickHead | PointEncoder


@dataclass(frozen=True)
class RNNState:
    """A recurrent policy's hidden `state`, [n, H], before n sequences.

    The batch holds the true entries of `steps`, bool [n, L], in order. Without it each sequence is one step.
    """

    state: Tensor
    steps: Tensor | None = None


@dataclass(frozen=True)
class Encoded:
    """The result of the network's forward pass. The decoder turns it into actions or their probabilities.

    context  [B, H]  the encoded observation, which the heads and the critic read. H is `policy.hidden`
    points           for a policy that scores points
    logits   [B, T]  for any other policy
    state    [n, H]  a recurrent policy's next hidden state
    """

    context: Tensor
    points: EncodedPoints | None
    logits: Tensor | None
    state: Tensor | None


class Critic(nn.Module):
    """The value function. It reads the actor's context, a trunk of its own, or both, and any central state."""

    def __init__(self, spec: ObservationSpec, actions: ActionSpec, settings: PolicySettings) -> None:
        super().__init__()
        self.shared = settings.critic == "shared"
        self.trunk = _make_trunk(spec, actions, settings) if settings.critic == "separate" else None
        self.reads_context = self.trunk is None or settings.recurrent
        self.central = Normalizer(spec.critic_features) if spec.critic_features else None
        inputs = settings.hidden * (self.reads_context + (self.trunk is not None)) + spec.critic_features
        self.head = ValueHead(inputs, settings.critic_hidden, settings.critic_layers)

    def forward(self, inputs: PolicyInput, context: Tensor) -> Tensor:
        """The values, [B]. Their gradient reaches the actor's encoder only if that is `shared`."""
        parts = [context if self.shared else context.detach()] if self.reads_context else []
        if self.trunk is not None:
            parts.append(self.trunk(inputs)[0])
        if self.central is not None:
            parts.append(self.central(inputs.observation.critic.float()).to(parts[0].dtype))
        return self.head(torch.cat(parts, 1) if parts[1:] else parts[0])

    def update_obs_stats(self, inputs: PolicyInput) -> None:
        """Update the statistics of what the critic alone reads."""
        if self.trunk is not None:
            self.trunk.update_obs_stats(inputs)
        if self.central is not None:
            self.central.update(inputs.observation.critic)


class Network(nn.Module):
    """An actor-critic network: a trunk, an optional GRU, the actor's head and the critic.

    It has no dropout or batch statistics: re-scoring a step must give the probability that sampled it.
    """

    def __init__(self, observations: ObservationSpec, actions: ActionSpec, settings: PolicySettings) -> None:
        super().__init__()
        self.compiled = False
        self.observations = observations
        self.actions = actions
        self.items = settings.items(observations, actions)
        self.board = settings.board(observations, actions)
        self.settings = replace(settings, item_table=self.items.table) if self.items else settings
        types = actions.layout.size
        self.has_points = scores_points(observations, actions)
        self.trunk = _make_trunk(observations, actions, settings)
        self.recurrence = nn.GRU(settings.hidden, settings.hidden, batch_first=True) if settings.recurrent else None
        if self.has_points:
            self.pick_head = PickHead(types, actions.max_picks, settings)
        elif self.items:
            self.item_head = ItemHead(self.items, settings)
        else:
            self.type_head = TypeHead(observations, types, settings)
        self.board_head = BoardHead(self.board, settings) if self.board else None
        self.critic = Critic(observations, actions, settings)

    @classmethod
    def seeded(
        cls, observations: ObservationSpec, actions: ActionSpec, settings: PolicySettings, seed: int
    ) -> "Network":
        """A network with initial weights from `seed`. The global generator is left as it was."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return cls(observations, actions, settings)

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.critic.head.out.weight.device

    def forward(self, inputs: PolicyInput, rnn_state: RNNState | None = None) -> Encoded:
        """The actor's pass, once a step. The critic is called apart, as `critic(inputs, encoded.context)`."""
        context, points = self.trunk(inputs)
        if self.has_points or self.recurrence is not None:  # those parts run in float32
            context = context.float()
        state = None
        if self.recurrence is not None:
            assert rnn_state is not None, "a recurrent policy needs its hidden state"
            outputs, state = _run_gru(self.recurrence, context, rnn_state)
            context = context + outputs
        if self.has_points:
            return Encoded(context, points, None, state)
        if self.items:
            return Encoded(context, None, self.item_head(context, points), state)
        logits = self.type_head(context, inputs.observation.features, inputs.legal_types)
        return Encoded(context, None, logits if self.board_head is None else logits + self.board_head(points), state)

    def update_obs_stats(self, inputs: PolicyInput) -> None:
        """Update the actor's input statistics. This changes the policy, so never call it within an update."""
        self.trunk.update_obs_stats(inputs)

    def action_rows(self) -> dict[str, ActionRows]:
        """The parameters that have rows for each action, by name. A migration moves those rows."""
        return {
            name: rows
            for path, module in self._logit_modules()
            for layer, rows in module.action_rows().items()
            for name, _ in module.get_submodule(layer).named_parameters(f"{path}.{layer}")
        }

    @torch.no_grad()
    def soften(self, temperature: float) -> None:
        """Divide every logit by `temperature`. The order of the options in each softmax stays."""
        for _, module in self._logit_modules():
            for rows in module.logit_rows():
                rows /= temperature

    def compile_layers(self) -> None:
        """Compile the layer stacks in place. The code between them follows the masks, and stays eager."""
        self.compiled = True
        for module in self.modules():
            if isinstance(module, MLP | Grid | ResidualBlock):
                # All stacks of a class share one function, and would use up its limit of recompilations together.
                module.compile(dynamic=True, isolate_recompiles=True)

    def _logit_modules(self) -> Iterator[tuple[str, LogitModule]]:
        for path, module in self.named_modules():
            if isinstance(module, LogitModule):
                yield path, module


def _make_trunk(
    observations: ObservationSpec, actions: ActionSpec, settings: PolicySettings
) -> Trunk | ItemEncoder | BoardEncoder:
    if items := settings.items(observations, actions):
        return ItemEncoder(items, settings)
    points = scores_points(observations, actions)
    require(points or not settings.attention, "policy.attention needs items or points, and this environment has none")
    if board := settings.board(observations, actions):
        return BoardEncoder(board, settings)
    return Trunk(observations, actions.layout.size, settings, points=points)


def _run_gru(gru: nn.GRU, context: Tensor, rnn_state: RNNState) -> tuple[Tensor, Tensor]:
    """The output for each step of the batch, [B, H], and the last hidden state of each sequence, [n, H]."""
    with full_precision(context):
        if rnn_state.steps is None:
            outputs, state = gru(context[:, None], rnn_state.state[None])
            return outputs[:, 0], state[0]
        padded = context.new_zeros(*rnn_state.steps.shape, context.shape[1])
        outputs, state = gru(padded.index_put((rnn_state.steps,), context), rnn_state.state[None])
        return outputs[rnn_state.steps], state[0]
