"""Masked categorical distributions over the last axis, always in float32."""

import torch
from torch import Tensor

MASKED = -1e9
"""Far enough down to give a probability of exactly 0, and finite, so that `p * log p` is never NaN."""


def masked_log_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    return torch.where(mask, logits.float(), MASKED).log_softmax(-1)


def probabilities(log_probs: Tensor) -> Tensor:
    """`exp`, whose CPU kernel is five times slower than this on the entries that underflow."""
    return log_probs.softmax(-1)


def entropy(log_probs: Tensor) -> Tensor:
    return -(probabilities(log_probs) * log_probs).sum(-1)


def surprise(chance: Tensor) -> Tensor:
    """`-p log p` for each entry, with a finite gradient at 0."""
    return -chance * chance.clamp_min(1e-30).log()


def divergence(log_probs: Tensor, other: Tensor) -> Tensor:
    """KL(`log_probs` || `other`), for two distributions under the same mask."""
    return (probabilities(log_probs) * (log_probs - other)).sum(-1)


def pick_out(log_probs: Tensor, index: Tensor) -> Tensor:
    return log_probs.gather(-1, index[..., None]).squeeze(-1)


def sample(log_probs: Tensor, generator: torch.Generator) -> Tensor:
    """Invert the distribution function: one random number a row, however many choices there are."""
    totals = probabilities(log_probs).cumsum(-1, dtype=torch.float64)
    uniform = torch.rand(*totals.shape[:-1], 1, generator=generator, device=totals.device)
    index = torch.searchsorted(totals, uniform * totals[..., -1:], right=True).squeeze(-1)
    return index.clamp_max(totals.shape[-1] - 1)  # reached only by NaN, which the caller reports


def gumbel_noise(like: Tensor, generator: torch.Generator) -> Tensor:
    uniform = torch.rand(like.shape, generator=generator, device=like.device)
    return -(-uniform.clamp_min(torch.finfo(torch.float32).tiny).log()).log()
