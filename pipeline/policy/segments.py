"""Decoding where picks cannot affect each other: one categorical for `Discrete`, one a segment otherwise."""

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.layout import ActionSpec
from pipeline.actions.picks import TYPE
from pipeline.policy.categorical import (
    gather_last,
    inverse_cdf,
    log_prob_and_entropy,
    masked_log_softmax,
    mode,
    probabilities,
)
from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut
from pipeline.policy.decisions import ActionBatch, Decision, Distributions, Scores, as_picks
from pipeline.policy.inputs import PolicyInput
from pipeline.policy.network import Encoded

FREE_PADDING = 256
"""Up to this many padded entries a decision cost less than handling their segments as a further group."""


class Group:
    """Segments that are padded to one length and handled as one tensor. `members` are their numbers."""

    def __init__(self, members: np.ndarray, edges: np.ndarray, device: torch.device) -> None:
        starts = edges[members, None]
        ends = edges[members + 1, None]
        types = starts + np.arange((ends - starts).max())
        self.members = torch.as_tensor(members, device=device)
        self.inside = torch.as_tensor(types < ends, device=device)
        self.types = torch.as_tensor(np.minimum(types, ends - 1).ravel(), device=device)
        self.whole = bool(len(self.types) == edges[-1] and len(members) == len(edges) - 1)

    def split(self, logits: Tensor, legal: Tensor) -> tuple[Tensor, Tensor]:
        """From [B, T] each, the logits and masks of these segments, [B, members, longest]."""
        shape = self.inside.shape
        if self.whole:
            return logits.unflatten(1, shape), legal.unflatten(1, shape)
        masks = legal.index_select(1, self.types).unflatten(1, shape) & self.inside
        return logits.index_select(1, self.types).unflatten(1, shape), masks


class Segments:
    """The categorical distributions of a decision, one for each segment of the layout.

    Segments of like length are grouped, so that padding at most doubles the work however their lengths differ.
    """

    def __init__(self, actions: ActionSpec, device: torch.device, size: int | None = None) -> None:
        """`size` replaces that of a `Discrete`, for another number of items."""
        layout = actions.layout
        edges = layout.edges if actions.per_segment else np.array([0, size or layout.size])
        members = _group_by_length(np.diff(edges))
        self.count = len(edges) - 1
        self.starts = torch.tensor(edges[:-1], device=device)
        self.groups = [Group(numbers, edges, device) for numbers in members]
        self._order = torch.as_tensor(np.concatenate(members).argsort(), device=device)

    def decide(
        self, encoded: Encoded, inputs: PolicyInput, generator: torch.Generator | None, tie: float = 0.0
    ) -> Decision:
        """Sample from `generator`, with one random number for each segment. Without one, choose the `mode`."""
        uniform = None
        if generator is not None:
            shape = (inputs.legal_types.shape[0], self.count)
            uniform = torch.rand(shape, generator=generator, device=self.starts.device)
            if self.count == 1 and encoded.logits is not None and backend.enabled(Shortcut.SAMPLING, uniform):
                first, log_prob, picks = backend.sample_discrete(encoded.logits, inputs.legal_types, uniform)
                return Decision(picks, log_prob, ActionBatch(inputs, first), encoded.context, encoded.state)
        parts = []
        for group, logits, masks in self._split(encoded, inputs):
            if uniform is None:
                index, log_prob = mode(logits, masks, tie)
            else:
                index, log_prob = inverse_cdf(logits, masks, self._columns(uniform, group))
            parts.append((index, log_prob, gather_last(masks, index)))
        first, log_prob, made = map(self._join, zip(*parts, strict=True))
        picks = as_picks(torch.zeros_like(first), first + self.starts, made)
        return Decision(picks, log_prob.sum(1), ActionBatch(inputs, first), encoded.context, encoded.state)

    def probs(self, encoded: Encoded, inputs: PolicyInput) -> Tensor:
        """[B, T]: each type's probability within its segment."""
        found = torch.zeros_like(inputs.legal_types, dtype=torch.float32)
        for group, logits, masks in self._split(encoded, inputs):
            probs = probabilities(masked_log_softmax(logits, masks)) * group.inside
            found = found.index_add(1, group.types, probs.flatten(1))
        return found

    def follow(self, inputs: PolicyInput, picks: Tensor) -> ActionBatch:
        """Put picks, [B, K, 2], into the form that `evaluate_actions` takes."""
        return ActionBatch(inputs, picks[:, : self.count, TYPE] - self.starts)

    def evaluate_actions(self, encoded: Encoded, actions: ActionBatch) -> Scores:
        """The log-probabilities and entropies of stored actions, summed over the segments."""
        split = self._split(encoded, actions.inputs)
        parts = [
            log_prob_and_entropy(logits, masks, self._columns(actions.first, group)) for group, logits, masks in split
        ]
        log_prob, entropy = map(self._join, zip(*parts, strict=True))
        entropies = torch.nn.functional.pad(entropy.sum(1, keepdim=True), (2, 0))

        def describe() -> Distributions:
            found = None
            for _, logits, masks in split:
                found = Distributions(masked_log_softmax(logits, masks), others=found)
            assert found is not None
            return found

        return Scores(log_prob.sum(1), entropies, describe)

    def _split(self, encoded: Encoded, inputs: PolicyInput) -> list[tuple[Group, Tensor, Tensor]]:
        """Each group with its logits and masks."""
        assert encoded.logits is not None
        return [(group, *group.split(encoded.logits, inputs.legal_types)) for group in self.groups]

    def _columns(self, values: Tensor, group: Group) -> Tensor:
        """One group's part of [B, segments]."""
        return values if len(self.groups) == 1 else values.index_select(1, group.members)

    def _join(self, parts: tuple[Tensor, ...]) -> Tensor:
        """The inverse of `_columns`: the groups' parts as [B, segments]."""
        return parts[0] if len(parts) == 1 else torch.cat(parts, 1).index_select(1, self._order)


def _group_by_length(lengths: np.ndarray) -> list[np.ndarray]:
    """The numbers of each group's segments. Within a group, no segment is twice as long as another."""
    if len(lengths) * lengths.max() - lengths.sum() <= FREE_PADDING:
        return [np.arange(len(lengths))]
    octaves = np.ceil(np.log2(lengths))
    return [np.flatnonzero(octaves == octave) for octave in np.unique(octaves)]
