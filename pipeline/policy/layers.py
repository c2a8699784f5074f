"""Small building blocks of the networks."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

QUIET_GAIN = 0.01
"""Output layers start near zero, so that a new policy is near uniform."""


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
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
    table = nn.Embedding(count, size)
    nn.init.normal_(table.weight, std=std)
    return table


def may_branch(tensor: Tensor) -> bool:
    """Whether shapes and loops may follow this tensor's values: free on a CPU, a stall on a GPU."""
    return tensor.device.type == "cpu" and not torch.compiler.is_exporting()


def worth_computing(mask: Tensor) -> Tensor:
    """Indices into the flattened mask: its true entries, or all where finding those would cost more."""
    if may_branch(mask):
        return mask.flatten().nonzero().squeeze(1)
    return torch.arange(mask.numel(), device=mask.device)


def spread(values: Tensor, index: Tensor, mask: Tensor) -> Tensor:
    """Undo `worth_computing`: [M, E] becomes [*mask.shape, E], zero where the mask is false."""
    if not may_branch(mask):
        return values.view(*mask.shape, -1).masked_fill(~mask[..., None], 0)
    size = values.shape[1]
    return values.new_zeros(mask.numel(), size).index_copy_(0, index, values).view(*mask.shape, size)


class Moments(nn.Module):
    """A running mean and deviation. They change only in `update`, never in a forward pass."""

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
        return self.variance.sqrt().clamp_min(self.FLOOR)

    @torch.no_grad()
    def update(self, samples: Tensor) -> None:
        if not len(samples):
            return
        variance, mean = torch.var_mean(samples.float(), dim=0, correction=0)
        self.count += len(samples)
        share, shift = len(samples) / self.count, mean - self.mean
        self.variance.copy_(self.variance.lerp(variance, share) + shift.square() * share * (1 - share))
        self.mean += shift * share

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.std).clamp(-self.CLIP, self.CLIP)
