"""Decisions in the form that re-scores them exactly, and their scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from pipeline.actions.picks import NO_PICK
from pipeline.policy.categorical import kl_divergence
from pipeline.policy.inputs import PolicyInput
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
    budget_left  float32 [B, K]      the share of the step's budget that is left before each pick

    For a `Discrete` or `MultiDiscrete` action, `first` counts within each segment, under `inputs.legal_types`.
    """

    inputs: PolicyInput
    first: Array
    first_masks: Array = None
    valid: Array = None
    types: Array = None
    type_masks: Array = None
    budget_left: Array = None


@dataclass(frozen=True)
class Distributions(Record):
    """Log-probabilities of every option at every pick: `first` [B, K, N] and, for two_stage, `types` [B, K, T].

    Where the segments of a `MultiDiscrete` action differ much in length, `others` holds those of other lengths.
    """

    first: Array
    types: Array = None
    others: "Distributions | None" = None

    def divergence(self, other: "Distributions") -> Tensor:
        """[B]: KL from `other`, summed over the softmaxes that the stored action met."""
        total = kl_divergence(self.first, other.first)
        if self.types is not None:
            total = total + kl_divergence(self.types, other.types)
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
        """The log-probabilities of every option. They are computed on demand, since most updates never ask."""
        return self.describe()


@dataclass(frozen=True)
class Decision:
    """What the policy chose for B observations.

    picks     int64 [B, K, 2]  (point, type) pairs in the environment's numbering, padded with `NO_PICK`
    log_prob  [B]              of each whole action
    actions                    the same picks, in the form that re-scores them
    context   [B, H]           the encoded observation, for the critic
    state     [B, H]           a recurrent policy's next hidden state
    """

    picks: Tensor
    log_prob: Tensor
    actions: ActionBatch
    context: Tensor
    state: Tensor | None


def as_picks(point: Tensor, atype: Tensor, made: Tensor) -> Tensor:
    """[..., 2]: the (point, type) pairs, with `NO_PICK` where none was `made`."""
    return torch.where(made.unsqueeze(-1), torch.stack([point, atype], -1), NO_PICK)
