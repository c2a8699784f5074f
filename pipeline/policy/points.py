"""Decoding of (point, type) picks, one after another, until STOP."""

import math

import torch
from torch import Tensor

from pipeline.policy.categorical import (
    MASKED,
    entropy,
    entropy_terms,
    gather_last,
    gumbel_noise,
    masked_log_softmax,
    mode,
    probabilities,
    sample,
)
from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.decisions import STOP, ActionBatch, Decision, Distributions, Scores
from pipeline.policy.decode_state import DecodeState, PickMasks
from pipeline.policy.encoders import EncodedPoints
from pipeline.policy.heads import PickHead, Queries, pair_logits, point_logits, type_logits
from pipeline.policy.network import Encoded
from pipeline.policy.settings import Decoding

EVEN_ODDS = math.log(0.5)


class PointDistribution:
    """The autoregressive distribution over a step's picks, for one forward pass of the network.

    Each pick has a first softmax, over STOP and the points. In `two_stage` mode a second one chooses the type.
    In `flat` mode the first is over STOP and the (point, type) pairs.
    `decide` runs the head a pick at a time, and `evaluate_actions` runs it on all picks at once.
    """

    def __init__(self, head: PickHead, decoding: Decoding, encoded: Encoded) -> None:
        assert encoded.points is not None
        self.head = head
        self.decoding = decoding
        self.encoded = encoded
        self.points: EncodedPoints = encoded.points
        self.context = head.context_proj(encoded.context)[:, None]

    def decide(self, state: DecodeState, generator: torch.Generator | None) -> Decision:
        """Sample or, with no generator, choose greedily."""
        log_prob = torch.zeros_like(state.rows, dtype=torch.float32)
        earlier = torch.zeros_like(self.points.keys[:, :1])
        noise = None
        for position in range(self.decoding.rules.max_picks):
            masks = state.masks()
            queries = self._queries(position, earlier, masks.budget_left[:, None])
            logits = self._first_logits(queries)[:, 0]
            if generator is None or self.decoding.settings.sampler == "gumbel":
                log_probs = masked_log_softmax(logits, masks.first)
                if generator is None:
                    first = self._greedy(queries, log_probs, masks)
                else:
                    noise = gumbel_noise(log_probs, generator) if noise is None else noise
                    first = (log_probs + noise).argmax(1)
                first_log_prob = gather_last(log_probs, first)
            else:
                first, first_log_prob = sample(logits, masks.first, generator)
            log_prob += first_log_prob
            point, atype = self._split(first)
            if not self.decoding.flat:
                logits = type_logits(self.points, queries, point[:, None])[:, 0]
                mask = state.type_mask(masks, point)
                atype, type_log_prob = mode(logits, mask) if generator is None else sample(logits, mask, generator)
                log_prob += type_log_prob * (first != STOP)
            state.take(masks, first, point, atype)
            if position + 1 == self.decoding.rules.max_picks:
                break
            if backend.enabled(Shortcut.DYNAMIC_SHAPES, state.going) and not state.going.any():
                break
            earlier = earlier + self.head.embed_picks(self.points, point[:, None], atype[:, None])
        return Decision(state.picks(), log_prob, state.actions(), self.encoded.context, self.encoded.state)

    def evaluate_actions(self, actions: ActionBatch) -> Scores:
        """The log-probabilities and entropies of stored decisions, under their stored masks."""
        valid = actions.valid
        first = actions.first * valid
        made = first != STOP
        point, atype = self._split(first)
        if not self.decoding.flat:
            atype = actions.types * made
        embedded = self.head.embed_picks(self.points, point, atype)
        earlier = torch.nn.functional.pad(embedded[:, :-1].cumsum(1), (0, 0, 1, 0))
        queries = self._queries(0, earlier, actions.budget_left.masked_fill(~valid, 0))

        log_probs = masked_log_softmax(self._first_logits(queries), _or_only_zero(actions.first_masks, valid))
        log_prob = gather_last(log_probs, first)
        probs = probabilities(log_probs)
        first_entropy = -(probs * log_probs).sum(2)
        stop_term = entropy_terms(probs[..., STOP])
        stop_entropy = stop_term + entropy_terms(1 - probs[..., STOP])
        if self.decoding.flat:
            point_probs = probs[..., 1:].unflatten(2, (-1, self.head.types)).sum(3)
            stop_and_point_entropy = stop_term + entropy_terms(point_probs).sum(2)
            type_entropy = first_entropy - stop_and_point_entropy
            type_log_probs = None
        else:
            logits = type_logits(self.points, queries, point)
            type_log_probs = masked_log_softmax(logits, _or_only_zero(actions.type_masks, made))
            log_prob = log_prob + gather_last(type_log_probs, atype)
            stop_and_point_entropy = first_entropy
            type_entropy = entropy(type_log_probs)
        entropies = torch.stack([stop_entropy, stop_and_point_entropy - stop_entropy, type_entropy], 2).sum(1)
        return Scores(log_prob.sum(1), entropies, lambda: Distributions(log_probs, type_log_probs))

    def first_pick_probs(self, masks: PickMasks) -> tuple[Tensor, Tensor]:
        """The first pick's probabilities: STOP [B] and the pairs [B, W, T]."""
        queries = self._queries(0, torch.zeros_like(self.points.keys[:, :1]), masks.budget_left[:, None])
        probs = probabilities(masked_log_softmax(self._first_logits(queries)[:, 0], masks.first))
        if self.decoding.flat:
            return probs[:, STOP], probs[:, 1:].unflatten(1, (-1, self.head.types))
        types = probabilities(masked_log_softmax(pair_logits(self.points, queries)[:, 0], masks.pairs))
        return probs[:, STOP], probs[:, 1:, None] * types

    def _queries(self, position: int, earlier: Tensor, budget_left: Tensor) -> Queries:
        if self.decoding.settings.pick_summary:
            return self.head(self.context + self.head.summarise(position, earlier, budget_left))
        return self.head(self.context.expand(-1, budget_left.shape[1], -1))

    def _first_logits(self, queries: Queries) -> Tensor:
        """[B, K, N]: STOP competes with the points or pairs in one softmax."""
        flat = self.decoding.flat
        moves = pair_logits(self.points, queries).flatten(2) if flat else point_logits(self.points, queries)
        return torch.cat([queries.stop[..., None] + self.decoding.settings.stop_bias, moves], 2)

    def _split(self, first: Tensor) -> tuple[Tensor, Tensor]:
        """The point and, in flat mode, the type. STOP gives zeros."""
        move = (first - 1).clamp_min(0)
        return (move // self.head.types, move % self.head.types) if self.decoding.flat else (move, move * 0)

    def _greedy(self, queries: Queries, log_probs: Tensor, masks: PickMasks) -> Tensor:
        """STOP only if it outweighs all else together; otherwise the first stage of the likeliest pair."""
        moves = log_probs[:, 1:]
        if not self.decoding.flat:
            best_type = masked_log_softmax(pair_logits(self.points, queries)[:, 0], masks.pairs).amax(2)
            moves = torch.where(masks.first[:, 1:], moves + best_type, MASKED)
        return (1 + moves.argmax(1)) * (log_probs[:, STOP] <= EVEN_ODDS)


def _or_only_zero(masks: Tensor, chosen: Tensor) -> Tensor:
    """Where nothing was `chosen`, allow option 0 alone: a log-probability, entropy and gradient of exactly 0."""
    masks = masks & chosen[..., None]
    masks[..., 0] |= ~chosen
    return masks
