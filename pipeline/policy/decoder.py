"""The one decoder: it samples, chooses greedily, follows an expert and re-scores."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.constraints import ActionMask, Refine
from pipeline.actions.observations import Observation
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.policy.candidates import select_candidates
from pipeline.policy.categorical import gather_last
from pipeline.policy.decisions import ActionBatch, Decision, Scores
from pipeline.policy.decode_state import DecodeState
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.layers import full_precision
from pipeline.policy.network import Encoded, Network, RNNState
from pipeline.policy.points import PointDistribution
from pipeline.policy.segments import Segments
from pipeline.policy.settings import Decoding

ITEM_TIE = 1e-4
"""Equal items get logits that differ by rounding, by their place in the batch. Greedy play takes the first."""


@dataclass(frozen=True)
class Followed:
    """An expert's decisions, each cut off before the first choice that the policy could not make.

    pruned  bool [B]  cut because `candidate_topP` dropped the point
    barred  bool [B]  cut by the run's cap, minimum or duplicate policy
    """

    actions: ActionBatch
    pruned: Tensor
    barred: Tensor


class Decoder:
    """A network with the rules for turning its outputs into masked actions: the policy, on tensors.

    `Segments` serves `Discrete` and `MultiDiscrete` actions, and `PointDistribution` serves picks among points.
    Both are made of the masked softmaxes of `categorical.py`: one for a `Discrete`, and one a dimension or a pick.
    Inputs are tensors on the network's device. The heads run in float32 under any autocast.
    """

    def __init__(self, network: Network, decoding: Decoding) -> None:
        self.network = network
        self.decoding = decoding
        self._segments: dict[tuple[torch.device, int], Segments] = {}

    def decide(
        self,
        observation: Observation,
        action_mask: ActionMask,
        generator: torch.Generator | None,
        rnn_state: RNNState | None = None,
        refine: Refine | None = None,
    ) -> Decision:
        """Sample actions from `generator` or, without one, choose greedily. An empty mask gives no pick."""
        self.decoding.require_exact_sampler(unlocks=action_mask.requires is not None or refine is not None)
        inputs, action_mask = self.preprocess(observation, action_mask, refine)
        encoded = self.network(inputs, rnn_state)
        if not self.network.has_points:
            return self.segments(inputs).decide(encoded, inputs, generator, ITEM_TIE if self.network.items else 0.0)
        with full_precision(encoded.context):
            distribution = self._points(encoded)
            return distribution.decide(DecodeState(inputs, action_mask, self.decoding, refine), generator)

    def evaluate_actions(self, actions: ActionBatch, encoded: Encoded) -> Scores:
        """The log-probabilities and entropies of stored actions. `encoded` is `network(actions.inputs)`."""
        if not self.network.has_points:
            return self.segments(actions.inputs).evaluate_actions(encoded, actions)
        with full_precision(encoded.context):
            return self._points(encoded).evaluate_actions(actions)

    def evaluate_without_memory(self, actions: ActionBatch) -> Scores:
        """As `evaluate_actions`, with the forward pass. A recurrent network sees each state without its past."""
        network = self.network
        blank = RNNState(torch.zeros(len(actions.first), network.settings.hidden, device=network.device))
        return self.evaluate_actions(actions, network(actions.inputs, blank))

    def first_pick_probs(
        self, observation: Observation, action_mask: ActionMask, memory: RNNState | None = None
    ) -> tuple[Tensor, Tensor]:
        """The probabilities of a step's first pick: STOP [B] and the pairs [B, P, T]. Each segment's sum to 1."""
        inputs, renumbered = self.preprocess(observation, action_mask)
        encoded = self.network(inputs, memory)
        with full_precision(encoded.context):
            if not self.network.has_points:
                probs = self.segments(inputs).probs(encoded, inputs)
                return torch.zeros_like(probs[:, 0]), probs[:, None]
            masks = DecodeState(inputs, renumbered, self.decoding, None).masks()
            stop, pairs = self._points(encoded).first_pick_probs(masks)
            places = inputs.ids[..., None].expand_as(pairs)
            return stop, pairs.new_zeros(action_mask.legal.shape).scatter_add(1, places, pairs)

    def follow(
        self, observation: Observation, action_mask: ActionMask, picks: Tensor, refine: Refine | None = None
    ) -> Followed:
        """Teacher forcing: put legal picks, [B, K, 2], into the form that `evaluate_actions` takes."""
        inputs, action_mask = self.preprocess(observation, action_mask, refine)
        pruned = torch.zeros_like(picks[:, 0, POINT], dtype=torch.bool)
        barred = torch.zeros_like(pruned)
        if not self.network.has_points:
            return Followed(self.segments(inputs).follow(inputs, picks), pruned, barred)
        cap = self.decoding.rules.max_picks
        picks = torch.nn.functional.pad(picks, (0, 0, 0, cap + 1), value=NO_PICK)
        state = DecodeState(inputs, action_mask, self.decoding, refine)
        for position in range(cap):
            masks = state.masks()
            wanted = picks[:, position]
            made = (wanted[:, POINT] != NO_PICK) & state.going
            matches = (inputs.ids == wanted[:, POINT, None]) & inputs.legal_points
            point = matches.long().argmax(1)
            atype = wanted[:, TYPE] * made
            first = (1 + (point * action_mask.legal.shape[2] + atype if self.decoding.flat else point)) * made
            lost = made & ~matches.any(1)
            allowed = gather_last(masks.first, first) & (~made | masks.pairs[state.rows, point, atype])
            pruned |= lost
            barred |= ~lost & ~allowed
            kept = allowed & ~lost
            state.take(replace(masks, valid=masks.valid & kept), first * kept, point, atype)
        barred |= state.going & (picks[:, cap, POINT] != NO_PICK)
        return Followed(state.actions(), pruned, barred)

    def preprocess(
        self, observation: Observation, action_mask: ActionMask, refine: Refine | None = None
    ) -> tuple[PolicyInput, ActionMask]:
        """The network's input, and the action mask in its numbering of the points.

        The input shares no storage with the arguments, which environments reuse.
        """
        critic = None if observation.critic is None else observation.critic.clone()
        observation = replace(observation, features=observation.features.clone(), critic=critic)
        if not self.network.has_points:
            legal = action_mask.legal[:, 0].clone()
            if action_mask.budget is not None:
                legal &= action_mask.cost[:, 0] <= action_mask.budget[:, None]
            if action_mask.requires is not None:
                legal &= action_mask.requires < 0
            return PolicyInput(Observation(observation.features, critic=critic), legal_types=legal), action_mask
        first_mask = None
        if refine is not None:
            no_picks = np.empty((len(action_mask.legal), 0, 2), np.int64)
            first_mask = torch.as_tensor(refine(no_picks), device=action_mask.legal.device)
        return select_candidates(observation, action_mask, self.decoding.settings.candidate_topP, first_mask)

    def segments(self, inputs: PolicyInput) -> Segments:
        """The layout's segments, for the device and the number of actions of these inputs."""
        key = (inputs.legal_types.device, inputs.legal_types.shape[1])
        if key not in self._segments:
            self._segments[key] = Segments(self.network.actions, *key)
        return self._segments[key]

    def _points(self, encoded: Encoded) -> PointDistribution:
        return PointDistribution(self.network.pick_head, self.decoding, encoded)
