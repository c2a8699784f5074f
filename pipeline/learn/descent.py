"""PPO's optimiser: Adam, with the gradients of actor and critic clipped apart."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numba import njit
from torch import Tensor

from pipeline.learn.settings import PPOSettings
from pipeline.policy.network import Network

ADAM_EPS, ADAM_BETA2 = 1e-5, 0.999
CLIP_EPS = 1e-6
MOMENTS = ("exp_avg", "exp_avg_sq")
"""Torch's names for what Adam keeps of each weight."""
MOST_COMPILED = 2_000_000
"""With more weights than this, torch's threads outweigh its cost for each call."""

_kernel: Any = njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})


def parameter_groups(network: Network) -> list[dict[str, Tensor]]:
    """The actor's parameters by name, then the critic's."""
    named = list(network.named_parameters())
    return [{name: value for name, value in named if name.startswith("critic.") == critic} for critic in (False, True)]


def make_optimizer(network: Network, settings: PPOSettings, *, fused: bool = True) -> torch.optim.Adam:
    rates = zip(parameter_groups(network), (settings.lr, settings.critic_lr or settings.lr), strict=True)
    groups = [{"params": list(group.values()), "lr": lr, "initial_lr": lr} for group, lr in rates]
    return torch.optim.Adam(groups, betas=(settings.adam_beta1, ADAM_BETA2), eps=ADAM_EPS, fused=fused)


def clip_gradients(optimizer: torch.optim.Optimizer, settings: PPOSettings) -> None:
    """Actor and critic apart, so that a struggling critic does not slow the actor."""
    for group in optimizer.param_groups:
        torch.nn.utils.clip_grad_norm_(group["params"], settings.max_grad_norm, foreach=True)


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


class Descent:
    """Takes one optimiser step on a loss, where gradients are neither shared nor scaled.

    On a CPU, torch's clipping and Adam cost a small network as much as its backward pass. Kernels then take
    the same step, on the optimiser's own state. Load that state first.
    """

    def __init__(self, optimizer: torch.optim.Optimizer, settings: PPOSettings) -> None:
        self.optimizer, self.settings = optimizer, settings
        self._parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        small = sum(parameter.numel() for parameter in self._parameters) <= MOST_COMPILED
        self._compiled = small and all(_plain(parameter) for parameter in self._parameters)
        self._views: dict[int, tuple[np.ndarray, ...]] = {}

    def __call__(self, loss: Tensor) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        if self._compiled:
            for group in self.optimizer.param_groups:
                self._step(group)
        else:
            clip_gradients(self.optimizer, self.settings)
            self.optimizer.step()

    def _step(self, group: dict[str, Any]) -> None:
        used = [(each, each.grad.numpy().ravel()) for each in group["params"] if each.grad is not None]
        norm = sum(_squares(slope) for _, slope in used) ** 0.5
        scale = min(self.settings.max_grad_norm / (norm + CLIP_EPS), 1.0)
        for parameter, slope in used:
            _adam(*self._arrays(parameter), slope, scale, group["lr"], *group["betas"])

    def _arrays(self, parameter: Tensor) -> tuple[np.ndarray, ...]:
        """Flat views of the weights and of Adam's state for them."""
        if id(parameter) not in self._views:
            blank = {"step": parameter.new_zeros(())} | {key: torch.zeros_like(parameter) for key in MOMENTS}
            state = self.optimizer.state.setdefault(parameter, blank)
            tensors = parameter.detach(), *(state[key] for key in blank)
            self._views[id(parameter)] = tuple(tensor.view(-1).numpy() for tensor in tensors)
        return self._views[id(parameter)]


def _plain(parameter: Tensor) -> bool:
    return parameter.is_cpu and parameter.dtype == torch.float32 and parameter.is_contiguous()


@_kernel
def _squares(values: np.ndarray) -> float:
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
    slope: np.ndarray,
    scale: float,
    lr: float,
    beta1: float,
    beta2: float,
) -> None:
    step[0] += 1
    rate, unbias = np.float32(lr / (1 - beta1 ** step[0])), np.float32((1 - beta2 ** step[0]) ** -0.5)
    first, second = np.float32(1 - beta1), np.float32(1 - beta2)
    for index in range(len(weights)):
        clipped = slope[index] * np.float32(scale)
        mean[index] += first * (clipped - mean[index])
        square[index] += second * (clipped * clipped - square[index])
        weights[index] -= rate * mean[index] / (np.sqrt(square[index]) * unbias + np.float32(ADAM_EPS))
