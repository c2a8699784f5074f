"""The one decoder: it samples, chooses greedily, follows an expert and re-scores."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.constraints import ActionMask, Refine
from pipeline.actions.observations import Observation
from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.policy.candidates import PolicyInput, select_candidates
from pipeline.policy.categorical import pick_out
from pipeline.policy.decisions import ActionBatch, Decision, Scores
from pipeline.policy.decode_state import DecodeState
from pipeline.policy.layers import full_precision
from pipeline.policy.network import Encoded, Network, RNNState
from pipeline.policy.points import Points
from pipeline.policy.segments import Segments
from pipeline.policy.settings import Decoding


@dataclass(frozen=True)
class Followed:
    """An expert's decisions, each cut off before the first choice that the policy could not make.

    `pruned` [B] marks rows cut because the point was pruned, `barred` [B] those cut by the run's pick rules.
    """

    choices: ActionBatch
    pruned: Tensor
    barred: Tensor


class Decoder:
    """Inputs are tensors on the network's device. The heads run in float32 under any autocast."""

    def __init__(self, network: Network, decoding: Decoding) -> None:
        self.network, self.decoding = network, decoding
        self._segments: Segments | None = None

    def decide(
        self,
        observation: Observation,
        action_mask: ActionMask,
        generator: torch.Generator | None,
        memory: RNNState | None = None,
        refine: Refine | None = None,
    ) -> Decision:
        """Sample from `generator` or, without one, choose greedily. An empty mask gives no pick."""
        self.decoding.require_exact_sampler(unlocks=action_mask.requires is not None or refine is not None)
        inputs, action_mask = self.preprocess(observation, action_mask, refine)
        encoded = self.network(inputs, memory)
        if not self.network.has_points:
            return self.segments.decide(encoded, inputs, generator)
        with full_precision(encoded.context):
            points = Points(self.network.pick_head, self.decoding, encoded)
            return points.decide(DecodeState(inputs, action_mask, self.decoding, refine), generator)

    def evaluate_actions(self, choices: ActionBatch, encoded: Encoded) -> Scores:
        """`encoded` is the network's pass over `choices.scene`."""
        if not self.network.has_points:
            return self.segments.evaluate_actions(encoded, choices)
        with full_precision(encoded.context):
            return Points(self.network.pick_head, self.decoding, encoded).evaluate_actions(choices)

    def first_pick_probs(
        self, observation: Observation, action_mask: ActionMask, memory: RNNState | None = None
    ) -> tuple[Tensor, Tensor]:
        """The probabilities of a step's first pick: STOP [B] and the pairs [B, P, T]. Each segment's sum to 1."""
        inputs, chosen = self.preprocess(observation, action_mask)
        encoded = self.network(inputs, memory)
        with full_precision(encoded.context):
            if not self.network.has_points:
                probs = self.segments.probs(encoded, inputs)
                return torch.zeros_like(probs[:, 0]), probs[:, None]
            options = DecodeState(inputs, chosen, self.decoding, None).options()
            stop, pairs = Points(self.network.pick_head, self.decoding, encoded).first_pick_probs(options)
            return stop, pairs.new_zeros(action_mask.legal.shape).scatter_add(
                1, inputs.ids[..., None].expand_as(pairs), pairs
            )

    def follow(
        self, observation: Observation, action_mask: ActionMask, picks: Tensor, refine: Refine | None = None
    ) -> Followed:
        """Put picks [B, K, 2] that the environment allows into the form that `score` takes."""
        inputs, action_mask = self.preprocess(observation, action_mask, refine)
        pruned = barred = torch.zeros_like(picks[:, 0, POINT], dtype=torch.bool)
        if not self.network.has_points:
            return Followed(self.segments.follow(inputs, picks), pruned, barred)
        cap = self.decoding.rules.max_picks
        picks = torch.nn.functional.pad(picks, (0, 0, 0, cap + 1), value=NO_PICK)
        walk = DecodeState(inputs, action_mask, self.decoding, refine)
        for position in range(cap):
            options, wanted = walk.options(), picks[:, position]
            made = (wanted[:, POINT] != NO_PICK) & walk.going
            matches = (inputs.ids == wanted[:, POINT, None]) & inputs.present
            point, atype = matches.long().argmax(1), wanted[:, TYPE] * made
            first = (1 + (point * action_mask.legal.shape[2] + atype if self.decoding.flat else point)) * made
            lost = made & ~matches.any(1)
            allowed = pick_out(options.first, first) & (~made | options.pairs[walk.rows, point, atype])
            pruned, barred = pruned | lost, barred | (~lost & ~allowed)
            kept = allowed & ~lost
            walk.take(replace(options, valid=options.valid & kept), first * kept, point, atype)
        barred = barred | (walk.going & (picks[:, cap, POINT] != NO_PICK))
        return Followed(walk.choices(), pruned, barred)

    def preprocess(
        self, observation: Observation, action_mask: ActionMask, refine: Refine | None = None
    ) -> tuple[PolicyInput, ActionMask]:
        """What the network will read. It shares no memory with the arguments, which environments reuse."""
        critic = None if observation.critic is None else observation.critic.clone()
        observation = replace(observation, features=observation.features.clone(), critic=critic)
        if not self.network.has_points:
            legal = action_mask.legal[:, 0].clone()
            if action_mask.budget is not None:
                legal &= action_mask.cost[:, 0] <= action_mask.budget[:, None]
            if action_mask.requires is not None:
                legal &= action_mask.requires < 0
            return PolicyInput(replace(observation, points=None), None, legal), action_mask
        first = None
        if refine is not None:
            first = torch.as_tensor(
                refine(np.empty((len(action_mask.legal), 0, 2), np.int64)), device=action_mask.legal.device
            )
        return select_candidates(observation, action_mask, self.decoding.settings.candidate_topP, first)

    @property
    def segments(self) -> Segments:
        if self._segments is None or self._segments.starts.device != self.network.device:
            self._segments = Segments(self.network.actions, self.network.device)
        return self._segments
