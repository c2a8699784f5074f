"""Decoding where picks cannot affect each other: one categorical for `Discrete`, one a segment otherwise."""

from itertools import pairwise

import torch
from torch import Tensor

from pipeline.actions.layout import ActionSpec
from pipeline.actions.picks import TYPE
from pipeline.policy.candidates import Scene
from pipeline.policy.categorical import assess, likeliest, masked_log_softmax, pick_out, probabilities, sample
from pipeline.policy.decisions import Choices, Decision, Distributions, Scores, as_picks
from pipeline.policy.network import Encoded


class Segments:
    def __init__(self, actions: ActionSpec, device: torch.device) -> None:
        layout = actions.layout
        edges = layout.starts if actions.per_segment else (0, layout.size)
        bounds = torch.tensor(edges, device=device)
        longest = max(end - start for start, end in pairwise(edges))
        self.starts = bounds[:-1]
        table = self.starts[:, None] + torch.arange(longest, device=device)
        self.inside = table < bounds[1:, None]
        self.table = table.clamp_max(layout.size - 1)

    def decide(self, encoded: Encoded, scene: Scene, generator: torch.Generator | None) -> Decision:
        logits, masks = self._split(encoded, scene)
        first, log_prob = likeliest(logits, masks) if generator is None else sample(logits, masks, generator)
        picks = as_picks(torch.zeros_like(first), first + self.starts, pick_out(masks, first))
        return Decision(picks, log_prob.sum(1), Choices(scene, first), encoded.context, encoded.state)

    def chances(self, encoded: Encoded, scene: Scene) -> Tensor:
        """[B, T]"""
        return probabilities(masked_log_softmax(*self._split(encoded, scene)))[:, self.inside]

    def follow(self, scene: Scene, picks: Tensor) -> Choices:
        return Choices(scene, picks[:, : len(self.starts), TYPE] - self.starts)

    def score(self, encoded: Encoded, choices: Choices) -> Scores:
        logits, masks = self._split(encoded, choices.scene)
        log_prob, entropy = assess(logits, masks, choices.first)
        entropies = torch.nn.functional.pad(entropy.sum(1, keepdim=True), (2, 0))
        return Scores(log_prob.sum(1), entropies, lambda: Distributions(masked_log_softmax(logits, masks)))

    def _split(self, encoded: Encoded, scene: Scene) -> tuple[Tensor, Tensor]:
        """Logits and masks, [B, segments, longest]."""
        assert encoded.logits is not None
        if len(self.starts) == 1:
            return encoded.logits[:, None], scene.present[:, None]
        return encoded.logits[:, self.table], scene.present[:, self.table] & self.inside
