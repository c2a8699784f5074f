"""Small building blocks of the networks."""

import copy
import math
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.policy.cpu import backend

M = TypeVar("M", bound=nn.Module)
OUTPUT_GAIN = 0.01
"""Output layers start near zero, so that a new policy is near uniform."""


class ActionRows(NamedTuple):
    """Where a layer keeps each action's weights: a block of `per_action` rows each, from row `first` to the end."""

    first: int = 0
    per_action: int = 1


class Linear(nn.Linear):
    """`nn.Linear`, whose input may leave out last columns that are zero."""

    def forward(self, values: Tensor) -> Tensor:
        columns = values.shape[-1]
        weight = self.weight if columns == self.in_features else self.weight[:, :columns]
        if backend.pads_rows(values):
            return backend.padded_linear(values, weight, self.bias)
        return functional.linear(values, weight, self.bias)


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> Linear:
    """A linear layer with orthogonal weights and zero biases."""
    layer = Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer


class MLP(nn.ModuleList):
    """Linear layers between the given sizes, each followed by a ReLU."""

    def __init__(self, *sizes: int) -> None:
        super().__init__(linear(*pair) for pair in pairwise(sizes))

    def forward(self, values: Tensor) -> Tensor:
        for layer in self:
            values = layer(values).relu_()
        return values


def embedding(count: int, size: int, std: float) -> nn.Embedding:
    """An embedding whose entries start out normal, with this deviation."""
    table = nn.Embedding(count, size)
    nn.init.normal_(table.weight, std=std)
    return table


def copy_of(module: M) -> M:
    """A deep copy. That scatters a GRU's weights, which cuDNN would then gather, with a warning, at every call."""
    copied = copy.deepcopy(module)
    for part in copied.modules():
        if isinstance(part, nn.RNNBase):
            part.flatten_parameters()
    return copied


def full_precision(like: Tensor) -> AbstractContextManager[Any]:
    """A context that turns autocast off on this tensor's device."""
    device = like.device.type
    reduced = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return torch.autocast(device, enabled=False) if reduced else nullcontext()


class Normalizer(nn.Module):
    """Standardises by a running mean and variance. They change only in `update`, never in a forward pass."""

    CLIP = 10.0
    FLOOR = 1e-4
    count: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, *shape: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("variance", torch.ones(shape))

    @property
    def std(self) -> Tensor:
        """The standard deviation, kept above a floor."""
        return self.variance.sqrt().clamp_min(self.FLOOR)

    @torch.no_grad()
    def update(self, samples: Tensor) -> None:
        """Merge a batch, [N, *shape], into the statistics."""
        if not len(samples):
            return
        mean = samples.float().mean(0)
        variance = (samples - mean).square_().mean(0)
        self.count += len(samples)
        share = len(samples) / self.count
        shift = mean - self.mean
        self.variance.copy_(self.variance.lerp(variance, share) + shift.square() * share * (1 - share))
        self.mean += shift * share

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean).div_(self.std).clamp_(-self.CLIP, self.CLIP)
