"""Decoding of (point, type) picks, one after another, until STOP."""

import math

import torch
from torch import Tensor

from pipeline.policy.categorical import (
    MASKED,
    entropy,
    gumbel_noise,
    likeliest,
    masked_log_softmax,
    pick_out,
    probabilities,
    sample,
    surprise,
)
from pipeline.policy.decisions import STOP, ActionBatch, Decision, Distributions, Scores
from pipeline.policy.decode_state import DecodeState, Options
from pipeline.policy.encoders import PointCodes
from pipeline.policy.heads import PickHead, Queries, pair_logits, point_logits, type_logits
from pipeline.policy.layers import may_branch
from pipeline.policy.network import Encoded
from pipeline.policy.settings import Decoding

EVEN_ODDS = math.log(0.5)


class Points:
    """`decide` runs the heads a pick at a time; `score` runs the same heads on all picks at once."""

    def __init__(self, head: PickHead, decoding: Decoding, encoded: Encoded) -> None:
        assert encoded.codes is not None
        self.head, self.decoding, self.encoded = head, decoding, encoded
        self.codes: PointCodes = encoded.codes
        self.situation = head.situation(encoded.context)[:, None]

    def decide(self, walk: DecodeState, generator: torch.Generator | None) -> Decision:
        """Sample or, with no generator, choose greedily."""
        log_prob = torch.zeros_like(walk.rows, dtype=torch.float32)
        traces, noise = torch.zeros_like(self.codes.keys[:, :1]), None
        for position in range(self.decoding.rules.max_picks):
            options = walk.options()
            queries = self._queries(position, traces, options.left[:, None])
            logits = self._first_logits(queries)[:, 0]
            if generator is None or self.decoding.settings.sampler == "gumbel":
                log_probs = masked_log_softmax(logits, options.first)
                if generator is None:
                    first = self._greedy(queries, log_probs, options)
                else:
                    noise = gumbel_noise(log_probs, generator) if noise is None else noise
                    first = (log_probs + noise).argmax(1)
                own = pick_out(log_probs, first)
            else:
                first, own = sample(logits, options.first, generator)
            log_prob += own
            point, atype = self._split(first)
            if not self.decoding.flat:
                logits, mask = type_logits(self.codes, queries, point[:, None])[:, 0], walk.type_mask(options, point)
                atype, own = likeliest(logits, mask) if generator is None else sample(logits, mask, generator)
                log_prob += own * (first != STOP)
            walk.take(options, first, point, atype)
            if position + 1 == self.decoding.rules.max_picks or (may_branch(walk.going) and not walk.going.any()):
                break
            traces = traces + self.head.trace(self.codes, point[:, None], atype[:, None])
        return Decision(walk.picks(), log_prob, walk.choices(), self.encoded.context, self.encoded.state)

    def evaluate_actions(self, choices: ActionBatch) -> Scores:
        valid = choices.valid
        first = choices.first * valid
        made = first != STOP
        point, atype = self._split(first)
        if not self.decoding.flat:
            atype = choices.types * made
        traces = self.head.trace(self.codes, point, atype)
        earlier = torch.nn.functional.pad(traces[:, :-1].cumsum(1), (0, 0, 1, 0))
        queries = self._queries(0, earlier, choices.left.masked_fill(~valid, 0))

        log_probs = masked_log_softmax(self._first_logits(queries), _or_only_zero(choices.first_masks, valid))
        log_prob, probs = pick_out(log_probs, first), probabilities(log_probs)
        total, of_stopping = -(probs * log_probs).sum(2), surprise(probs[..., STOP])
        of_stop = of_stopping + surprise(1 - probs[..., STOP])
        if self.decoding.flat:
            by_point = probs[..., 1:].unflatten(2, (-1, self.head.types)).sum(3)
            of_points = of_stopping + surprise(by_point).sum(2)
            of_type, type_log_probs = total - of_points, None
        else:
            logits = type_logits(self.codes, queries, point)
            type_log_probs = masked_log_softmax(logits, _or_only_zero(choices.type_masks, made))
            log_prob = log_prob + pick_out(type_log_probs, atype)
            of_points, of_type = total, entropy(type_log_probs)
        entropies = torch.stack([of_stop, of_points - of_stop, of_type], 2).sum(1)
        return Scores(log_prob.sum(1), entropies, lambda: Distributions(log_probs, type_log_probs))

    def first_pick_probs(self, options: Options) -> tuple[Tensor, Tensor]:
        """The first pick's probabilities: STOP [B] and the pairs [B, W, T]."""
        queries = self._queries(0, torch.zeros_like(self.codes.keys[:, :1]), options.left[:, None])
        probs = probabilities(masked_log_softmax(self._first_logits(queries)[:, 0], options.first))
        if self.decoding.flat:
            return probs[:, STOP], probs[:, 1:].unflatten(1, (-1, self.head.types))
        types = probabilities(masked_log_softmax(pair_logits(self.codes, queries)[:, 0], options.pairs))
        return probs[:, STOP], probs[:, 1:, None] * types

    def _queries(self, position: int, traces: Tensor, left: Tensor) -> Queries:
        if self.decoding.settings.pick_summary:
            return self.head(self.situation + self.head.summarise(position, traces, left))
        return self.head(self.situation.expand(-1, left.shape[1], -1))

    def _first_logits(self, queries: Queries) -> Tensor:
        """[B, K, N]: STOP competes with the points or pairs in one softmax."""
        moves = pair_logits(self.codes, queries).flatten(2) if self.decoding.flat else point_logits(self.codes, queries)
        return torch.cat([queries.stop[..., None] + self.decoding.settings.stop_bias, moves], 2)

    def _split(self, first: Tensor) -> tuple[Tensor, Tensor]:
        """The point and, in flat mode, the type. STOP gives zeros."""
        move = (first - 1).clamp_min(0)
        return (move // self.head.types, move % self.head.types) if self.decoding.flat else (move, move * 0)

    def _greedy(self, queries: Queries, log_probs: Tensor, options: Options) -> Tensor:
        """STOP only if it outweighs all else together; otherwise the first stage of the likeliest pair."""
        moves = log_probs[:, 1:]
        if not self.decoding.flat:
            best_type = masked_log_softmax(pair_logits(self.codes, queries)[:, 0], options.pairs).amax(2)
            moves = torch.where(options.first[:, 1:], moves + best_type, MASKED)
        return (1 + moves.argmax(1)) * (log_probs[:, STOP] <= EVEN_ODDS)


def _or_only_zero(masks: Tensor, real: Tensor) -> Tensor:
    """Where no choice was made, leave option 0 alone: a log-probability, entropy and gradient of exactly 0."""
    masks = masks & real[..., None]
    masks[..., 0] |= ~real
    return masks
