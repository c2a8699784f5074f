"""Masked categorical distributions over the last axis, always in float32."""

import torch
from torch import Tensor

from pipeline.policy.cpu import backend
from pipeline.policy.cpu.backend import Shortcut

MASKED = -1e9
"""Far enough down to give a probability of exactly 0, and finite, so that `p * log p` is never NaN."""


def masked_log_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Log-probabilities over the entries where `mask` is true. No gradient reaches the others."""
    return torch.where(mask, logits.float(), MASKED).log_softmax(-1)


def probabilities(log_probs: Tensor) -> Tensor:
    """`exp`, whose CPU kernel is five times slower than this on the entries that underflow."""
    return log_probs.softmax(-1)


def entropy(log_probs: Tensor) -> Tensor:
    """The entropy of each distribution, in nats."""
    return -(probabilities(log_probs) * log_probs).sum(-1)


def entropy_terms(probs: Tensor) -> Tensor:
    """`-p log p` for each entry, with a finite gradient at 0."""
    return -probs * probs.clamp_min(1e-30).log()


def kl_divergence(log_probs: Tensor, other: Tensor) -> Tensor:
    """KL(`log_probs` || `other`), for two distributions under the same mask."""
    return (probabilities(log_probs) * (log_probs - other)).sum(-1)


def gather_last(values: Tensor, index: Tensor) -> Tensor:
    """The entry at `index` of each row of `values`, which has one more axis."""
    return values.gather(-1, index[..., None]).squeeze(-1)


def sample(logits: Tensor, mask: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """A random index and its log-probability. It takes one random number a row."""
    return inverse_cdf(logits, mask, torch.rand(logits.shape[:-1], generator=generator, device=logits.device))


def inverse_cdf(logits: Tensor, mask: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """The index at which each row's distribution function passes its number of `uniform`, and its log-probability."""
    if backend.enabled(Shortcut.SAMPLING, logits):
        return backend.sample(logits, mask, uniform)
    log_probs = masked_log_softmax(logits, mask)
    totals = probabilities(log_probs).cumsum(-1, dtype=torch.float64)
    index = torch.searchsorted(totals, uniform[..., None] * totals[..., -1:], right=True).squeeze(-1)
    index = index.clamp_max(totals.shape[-1] - 1)  # reached only by NaN, which the caller reports
    return index, gather_last(log_probs, index)


def mode(logits: Tensor, mask: Tensor, tie: float = 0.0) -> tuple[Tensor, Tensor]:
    """The likeliest index and its log-probability. Of those within `tie` of the highest, it is the first."""
    log_probs = masked_log_softmax(logits, mask)
    index = (log_probs.minimum(log_probs.amax(-1, keepdim=True) - tie) if tie else log_probs).argmax(-1)
    return index, gather_last(log_probs, index)


def log_prob_and_entropy(logits: Tensor, mask: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probability of `index`, and the entropy of its distribution."""
    if backend.enabled(Shortcut.SCORING, logits):
        return backend.log_prob_and_entropy(logits, mask, index, MASKED)
    log_probs = masked_log_softmax(logits, mask)
    return gather_last(log_probs, index), entropy(log_probs)


def gumbel_noise(like: Tensor, generator: torch.Generator) -> Tensor:
    """Standard Gumbel noise in the shape of `like`. The argmax of log-probabilities plus this is a sample."""
    uniform = torch.rand(like.shape, generator=generator, device=like.device)
    return -(-uniform.clamp_min(torch.finfo(torch.float32).tiny).log()).log()
