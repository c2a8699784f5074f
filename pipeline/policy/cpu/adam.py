"""Gradient clipping and Adam as two compiled loops. In torch they cost a small network as much as its backward pass."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

MOMENTS = ("exp_avg", "exp_avg_sq")
"""Torch's names for what Adam keeps of each weight."""
MOST_WEIGHTS = 2_000_000
"""With more weights than this, torch's threads outweigh its cost for each call."""
CLIP_EPS = 1e-6
"""As in `torch.nn.utils.clip_grad_norm_`."""

_kernel: Any = njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """Adam's mean for an idle weight decays to a denormal number and sticks there, which slows an Intel CPU 25-fold.

    The mode belongs to the thread, which also runs users' environments, so it is put back.
    """
    already = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(already)


class CompiledAdam:
    """Takes a `torch.optim.Adam`'s steps in place of it, on that optimiser's own state."""

    def __init__(self, optimizer: torch.optim.Adam) -> None:
        self.optimizer = optimizer
        self._views: dict[int, tuple[np.ndarray, ...]] = {}

    @staticmethod
    def serves(parameters: Sequence[Tensor]) -> bool:
        """Whether the parameters are few, and all are contiguous float32 on the CPU."""
        plain = all(each.is_cpu and each.dtype == torch.float32 and each.is_contiguous() for each in parameters)
        return plain and sum(each.numel() for each in parameters) <= MOST_WEIGHTS

    def step(self, group: dict[str, Any], max_grad_norm: float) -> None:
        """Clip the gradients of one parameter group, and update it."""
        used = [(each, each.grad.numpy().ravel()) for each in group["params"] if each.grad is not None]
        norm = sum(_sum_of_squares(grad) for _, grad in used) ** 0.5
        scale = min(max_grad_norm / (norm + CLIP_EPS), 1.0)
        for parameter, grad in used:
            _adam(*self._arrays(parameter), grad, scale, group["lr"], *group["betas"], group["eps"])

    def _arrays(self, parameter: Tensor) -> tuple[np.ndarray, ...]:
        """Flat views of the weights and of Adam's state for them."""
        if id(parameter) not in self._views:
            blank = {"step": parameter.new_zeros(())} | {key: torch.zeros_like(parameter) for key in MOMENTS}
            state = self.optimizer.state.setdefault(parameter, blank)
            tensors = parameter.detach(), *(state[key] for key in blank)
            self._views[id(parameter)] = tuple(tensor.view(-1).numpy() for tensor in tensors)
        return self._views[id(parameter)]


@_kernel
def _sum_of_squares(values: np.ndarray) -> float:
    total = np.float32(0)
    for index in range(len(values)):
        total += values[index] * values[index]
    return float(total)


@_kernel
def _adam(
    weights: np.ndarray,
    step: np.ndarray,
    mean: np.ndarray,
    square: np.ndarray,
    grad: np.ndarray,
    scale: float,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
) -> None:
    step[0] += 1
    rate = np.float32(lr / (1 - beta1 ** step[0]))
    unbias = np.float32((1 - beta2 ** step[0]) ** -0.5)
    first = np.float32(1 - beta1)
    second = np.float32(1 - beta2)
    for index in range(len(weights)):
        clipped = grad[index] * np.float32(scale)
        mean[index] += first * (clipped - mean[index])
        square[index] += second * (clipped * clipped - square[index])
        weights[index] -= rate * mean[index] / (np.sqrt(square[index]) * unbias + np.float32(eps))
