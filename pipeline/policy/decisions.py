"""Decisions in the form that re-scores them exactly, and their scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pipeline.actions.picks import NO_PICK
from pipeline.policy.candidates import PolicyInput
from pipeline.policy.categorical import divergence
from pipeline.records import Array, Record

STOP = 0
"""STOP's place in the first softmax. Being first, it stays there when a batch is padded."""


@dataclass(frozen=True)
class ActionBatch(Record):
    """B decisions of up to K picks, each with the masks that it was drawn under.

    first        int64 [B, K]        STOP, or 1 + the point (two_stage) or 1 + the pair (flat)
    first_masks  bool [B, K, N]
    valid        bool [B, K]         false once the step has ended; other fields are then ignored
    types        int64 [B, K]        two_stage only
    type_masks   bool [B, K, T]      two_stage only: the types at the chosen point
    left         float32 [B, K]      the share of the step's budget that is left before each pick

    Where there is one point and no STOP, `first` counts within the pick's segment and the mask is the scene's.
    """

    inputs: PolicyInput
    first: Array
    first_masks: Array = None
    valid: Array = None
    types: Array = None
    type_masks: Array = None
    left: Array = None


@dataclass(frozen=True)
class Distributions(Record):
    """Log-probabilities of every option at every pick: `first` [B, K, N] and, for two_stage, `types` [B, K, T].

    Where the segments of a `MultiDiscrete` action differ much in length, `others` holds those of other lengths.
    """

    first: Array
    types: Array = None
    others: "Distributions | None" = None

    def divergence(self, other: "Distributions") -> Tensor:
        """[B]: KL from `other`, summed over the choices that were actually faced."""
        total = divergence(self.first, other.first)
        if self.types is not None:
            total = total + divergence(self.types, other.types)
        if self.others is None or other.others is None:
            return total.sum(1)
        return total.sum(1) + self.others.divergence(other.others)


@dataclass(frozen=True)
class Scores:
    """The current policy's view of B stored actions. Gradients flow through every tensor.

    log_prob       [B]     of each whole action
    entropies      [B, 3]  of its choices of STOP, of a point and of a type. Their sum is the action's entropy
    distributions          the log-probabilities of every option
    features       [B, H]  the encoder's output, given to auxiliary losses. H is `policy.hidden`
    """

    log_prob: Tensor
    entropies: Tensor
    describe: Callable[[], Distributions]
    features: Tensor | None = None

    @cached_property
    def distributions(self) -> Distributions:
        """Most updates never ask."""
        return self.describe()


@dataclass(frozen=True)
class Decision:
    """`picks`, int64 [B, K, 2], are in the environment's numbering. `state` is the memory afterwards."""

    picks: Tensor
    log_prob: Tensor
    choices: ActionBatch
    context: Tensor
    state: Tensor | None


def as_picks(point: Tensor, atype: Tensor, made: Tensor) -> Tensor:
    return torch.where(made.unsqueeze(-1), torch.stack([point, atype], -1), NO_PICK)
