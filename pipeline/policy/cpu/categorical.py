"""Masked categorical distributions as compiled loops that visit only the legal entries."""

from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pipeline.actions.picks import NO_PICK, POINT, TYPE


def sample(logits: Tensor, mask: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
    """The index at which each row's distribution function passes `uniform`, and its log-probability."""
    index, log_prob = _sample(_rows(logits), _rows(mask), uniform.numpy().ravel())
    return torch.from_numpy(index.reshape(uniform.shape)), torch.from_numpy(log_prob.reshape(uniform.shape))


def sample_discrete(logits: Tensor, mask: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """`sample` for rows [B, T], and its indices as picks. An empty row has no pick."""
    legal = _rows(mask)
    index, log_prob = _sample(_rows(logits), legal, uniform.numpy().ravel())
    return torch.from_numpy(index[:, None]), torch.from_numpy(log_prob), torch.from_numpy(_as_picks(index, legal))


class LogProbAndEntropy(torch.autograd.Function):
    """The log-probability of `index`, which is `masked` where that is illegal, and the entropy."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, mask: Tensor, index: Tensor, masked: float) -> tuple[Tensor, ...]:
        ctx.shape = logits.shape
        ctx.logits = _rows(logits)
        ctx.mask = _rows(mask)
        ctx.index = index.numpy().ravel()
        log_prob, ctx.entropy, ctx.log_sum = score_rows(ctx.logits, ctx.mask, ctx.index, masked)
        return tuple(torch.from_numpy(part.reshape(index.shape).copy()) for part in (log_prob, ctx.entropy))

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        log_prob_grad, entropy_grad = (each.numpy().flatten() for each in grads)
        grad = logit_grads(ctx.logits, ctx.mask, ctx.index, ctx.entropy, ctx.log_sum, log_prob_grad, entropy_grad)
        return torch.from_numpy(grad.reshape(ctx.shape)), None, None, None


def _rows(values: Tensor) -> np.ndarray:
    return np.ascontiguousarray(values.detach().numpy()).reshape(-1, values.shape[-1])


@njit(cache=True)
def list_legal(mask: np.ndarray, legal: np.ndarray) -> int:
    """Write the legal indices, without a branch that could be mispredicted. Returns how many."""
    count = 0
    for index in range(len(mask)):
        legal[count] = index
        count += mask[index]
    return count


@njit(cache=True, error_model="numpy")
def _weigh(logits: np.ndarray, mask: np.ndarray, legal: np.ndarray, weights: np.ndarray) -> tuple[int, Any, float]:
    """List one row's legal indices and their weights. Returns how many, the largest logit and the weights' sum."""
    count = list_legal(mask, legal)
    top = np.float32(-np.inf)
    for at in range(count):
        weights[at] = logits[np.uint64(legal[at])]  # unsigned, to spare the test for a negative index
        top = max(top, weights[at])
    for at in range(count):
        weights[at] = np.exp(weights[at] - top)
    total = 0.0
    for at in range(count):
        total += weights[at]
    return count, top, total


@njit(cache=True, error_model="numpy")
def _sample(logits: np.ndarray, masks: np.ndarray, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows [n, N]. An empty row gives index 0."""
    rows, size = logits.shape
    chosen = np.zeros(rows, np.int64)
    log_prob = np.zeros(rows, np.float32)
    legal = np.empty(size + 1, np.int64)
    weights = np.empty(size, np.float32)
    for row in range(rows):
        count, top, total = _weigh(logits[row], masks[row], legal, weights)
        if count:
            at = 0
            passed = np.float64(weights[0])
            wanted = uniform[row] * total
            while passed <= wanted and at < count - 1:
                at += 1
                passed += weights[at]
            chosen[row] = legal[at]
            log_prob[row] = logits[row, legal[at]] - top - np.log(total)
    return chosen, log_prob


@njit(cache=True)
def _as_picks(chosen: np.ndarray, masks: np.ndarray) -> np.ndarray:
    picks = np.full((len(chosen), 1, 2), NO_PICK, np.int64)
    for row in range(len(chosen)):
        if masks[row, chosen[row]]:
            picks[row, 0, POINT] = 0
            picks[row, 0, TYPE] = chosen[row]
    return picks


@njit(cache=True, error_model="numpy")
def score_rows(logits: np.ndarray, masks: np.ndarray, chosen: np.ndarray, masked: float) -> tuple[np.ndarray, ...]:
    """For rows [n, N]. Also returns each row's log-sum-exp, for the backward pass."""
    rows, size = logits.shape
    log_prob = np.zeros(rows, np.float32)
    entropy = np.zeros(rows, np.float32)
    log_sum = np.zeros(rows)
    legal = np.empty(size + 1, np.int64)
    weights = np.empty(size, np.float32)
    for row in range(rows):
        count, top, total = _weigh(logits[row], masks[row], legal, weights)
        log_sum[row] = top + np.log(total)
        row_entropy = 0.0
        for at in range(count):
            row_entropy += weights[at] / total * (log_sum[row] - logits[row, legal[at]])
        allowed = 0 <= chosen[row] < size and masks[row, chosen[row]]
        log_prob[row] = logits[row, chosen[row]] - top - np.log(total) if allowed else masked
        entropy[row] = row_entropy
    return log_prob, entropy, log_sum


@njit(cache=True, error_model="numpy")
def logit_grads(
    logits: np.ndarray,
    masks: np.ndarray,
    chosen: np.ndarray,
    entropy: np.ndarray,
    log_sum: np.ndarray,
    log_prob_grad: np.ndarray,
    entropy_grad: np.ndarray,
) -> np.ndarray:
    """The gradient of the logits, from those of the log-probability and the entropy."""
    grad = np.zeros(logits.shape, np.float32)
    legal = np.empty(logits.shape[1] + 1, np.int64)
    for row in range(len(logits)):
        for index in legal[: list_legal(masks[row], legal)]:
            log_prob = logits[row, index] - log_sum[row]
            prob = np.exp(np.float32(log_prob))
            through_log_prob = log_prob_grad[row] * ((index == chosen[row]) - prob)
            grad[row, index] = through_log_prob - entropy_grad[row] * prob * (log_prob + entropy[row])
    return grad
