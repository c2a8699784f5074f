"""Masked categorical distributions over the last axis, always in float32."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pipeline.policy.layers import may_branch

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


def sample(logits: Tensor, mask: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """An index and its log-probability. It takes one random number a row."""
    return invert(logits, mask, torch.rand(logits.shape[:-1], generator=generator, device=logits.device))


def invert(logits: Tensor, mask: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """The index at which each row's distribution function passes its number of `uniform`, and its log-probability."""
    if may_branch(logits):
        from pipeline.policy.kernels import draw

        drawn = draw(_rows(logits.float()), _rows(mask), uniform.numpy().ravel())
        index, log_prob = (torch.from_numpy(part.reshape(uniform.shape)) for part in drawn)
        return index, log_prob
    log_probs = masked_log_softmax(logits, mask)
    totals = probabilities(log_probs).cumsum(-1, dtype=torch.float64)
    index = torch.searchsorted(totals, uniform[..., None] * totals[..., -1:], right=True).squeeze(-1)
    index = index.clamp_max(totals.shape[-1] - 1)  # reached only by NaN, which the caller reports
    return index, pick_out(log_probs, index)


def likeliest(logits: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    log_probs = masked_log_softmax(logits, mask)
    index = log_probs.argmax(-1)
    return index, pick_out(log_probs, index)


def assess(logits: Tensor, mask: Tensor, index: Tensor) -> tuple[Tensor, Tensor]:
    """The log-probability of `index`, and the entropy."""
    if may_branch(logits):
        return _Assess.apply(logits.float(), mask, index)
    log_probs = masked_log_softmax(logits, mask)
    return pick_out(log_probs, index), entropy(log_probs)


class _Assess(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: Tensor, mask: Tensor, index: Tensor) -> tuple[Tensor, ...]:
        from pipeline.policy.kernels import assess

        inputs = _rows(logits), _rows(mask), index.numpy().ravel()
        ctx.shape, ctx.inputs, ctx.moments = logits.shape, inputs, assess(*inputs, MASKED)
        return tuple(torch.from_numpy(part.reshape(index.shape).copy()) for part in ctx.moments[:2])

    @staticmethod
    def backward(ctx: Any, *weights: Tensor) -> tuple[Tensor, None, None]:
        from pipeline.policy.kernels import grads

        found = grads(*ctx.inputs, *ctx.moments[1:], *(weight.numpy().flatten() for weight in weights))
        return torch.from_numpy(found.reshape(ctx.shape)), None, None


def _rows(values: Tensor) -> np.ndarray:
    return np.ascontiguousarray(values.detach().numpy()).reshape(-1, values.shape[-1])


def gumbel_noise(like: Tensor, generator: torch.Generator) -> Tensor:
    uniform = torch.rand(like.shape, generator=generator, device=like.device)
    return -(-uniform.clamp_min(torch.finfo(torch.float32).tiny).log()).log()
