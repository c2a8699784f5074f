"""Masked categorical distributions on a CPU, in one pass that visits only the legal entries."""

from typing import Any

import numpy as np
from numba import njit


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
    count, top, total = list_legal(mask, legal), np.float32(-np.inf), 0.0
    for at in range(count):
        weights[at] = logits[np.uint64(legal[at])]  # unsigned, to spare the test for a negative index
        top = max(top, weights[at])
    for at in range(count):
        weights[at] = np.exp(weights[at] - top)
    for at in range(count):
        total += weights[at]
    return count, top, total


@njit(cache=True, error_model="numpy")
def draw(logits: np.ndarray, masks: np.ndarray, uniform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For rows [n, N]: the index at which the distribution function passes `uniform`, and its log-probability.

    An empty row gives index 0.
    """
    rows, size = logits.shape
    chosen, log_prob = np.zeros(rows, np.int64), np.zeros(rows, np.float32)
    legal, weights = np.empty(size + 1, np.int64), np.empty(size, np.float32)
    for row in range(rows):
        count, top, total = _weigh(logits[row], masks[row], legal, weights)
        if count:
            at, passed, wanted = 0, np.float64(weights[0]), uniform[row] * total
            while passed <= wanted and at < count - 1:
                at += 1
                passed += weights[at]
            chosen[row], log_prob[row] = legal[at], logits[row, legal[at]] - top - np.log(total)
    return chosen, log_prob


@njit(cache=True, error_model="numpy")
def assess(logits: np.ndarray, masks: np.ndarray, chosen: np.ndarray, masked: float) -> tuple[np.ndarray, ...]:
    """The log-probability of `chosen`, which is `masked` if it is illegal; the entropy; and the log of the sum."""
    rows, size = logits.shape
    log_prob, entropy, shift = np.zeros(rows, np.float32), np.zeros(rows, np.float32), np.zeros(rows)
    legal, weights = np.empty(size + 1, np.int64), np.empty(size, np.float32)
    for row in range(rows):
        count, top, total = _weigh(logits[row], masks[row], legal, weights)
        shift[row], spread = top + np.log(total), 0.0
        for at in range(count):
            spread += weights[at] / total * (shift[row] - logits[row, legal[at]])
        allowed = 0 <= chosen[row] < size and masks[row, chosen[row]]
        log_prob[row] = logits[row, chosen[row]] - top - np.log(total) if allowed else masked
        entropy[row] = spread
    return log_prob, entropy, shift


@njit(cache=True, error_model="numpy")
def grads(
    logits: np.ndarray,
    masks: np.ndarray,
    chosen: np.ndarray,
    entropy: np.ndarray,
    shift: np.ndarray,
    of_log_prob: np.ndarray,
    of_entropy: np.ndarray,
) -> np.ndarray:
    """The gradient by the logits, from those by the first two results of `assess`."""
    found, legal = np.zeros(logits.shape, np.float32), np.empty(logits.shape[1] + 1, np.int64)
    for row in range(len(logits)):
        for index in legal[: list_legal(masks[row], legal)]:
            log_prob = logits[row, index] - shift[row]
            chance = np.exp(np.float32(log_prob))
            own = of_log_prob[row] * ((index == chosen[row]) - chance)
            found[row, index] = own - of_entropy[row] * chance * (log_prob + entropy[row])
    return found
