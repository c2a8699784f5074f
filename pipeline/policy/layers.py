"""Small building blocks of the networks."""

import copy
import math
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

M = TypeVar("M", bound=nn.Module)
QUIET_GAIN = 0.01
"""Output layers start near zero, so that a new policy is near uniform."""
SMALLEST_REDUCED = 512
"""On a CPU, a layer with fewer weights stays in float32: casting its input would cost more than it saves."""


class Linear(nn.Linear):
    """In bfloat16 a CPU compiles a kernel for each new shape, which takes a millisecond, so rows come in few sizes."""

    def forward(self, values: Tensor) -> Tensor:
        return self._product(values, self.weight)

    def leading(self, values: Tensor) -> Tensor:
        """The result for inputs that begin with `values`, and are zero from there on."""
        return self._product(values, self.weight[:, : values.shape[1]])

    def _product(self, values: Tensor, weight: Tensor) -> Tensor:
        if not _reduced(values):
            return functional.linear(values, weight, self.bias)
        if self.weight.numel() < SMALLEST_REDUCED:
            with full_precision(values):
                return functional.linear(values.float(), weight, self.bias)
        rows = len(values)
        if values.dim() != 2 or _rounded(rows) == rows:
            return functional.linear(values, weight, self.bias)
        padded = functional.pad(values.to(torch.get_autocast_dtype("cpu")), (0, 0, 0, _rounded(rows) - rows))
        return functional.linear(padded, weight, self.bias)[:rows]


def full_precision(like: Tensor) -> AbstractContextManager[Any]:
    """Turns autocast off on this tensor's device."""
    device = like.device.type
    reduced = torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)
    return torch.autocast(device, enabled=False) if reduced else nullcontext()


def _reduced(tensor: Tensor) -> bool:
    return tensor.is_cpu and torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling()


def _rounded(rows: int) -> int:
    """Up to one of eight sizes between two powers of two."""
    step = 1 << max(rows.bit_length() - 4, 3)
    return -(-rows // step) * step


def linear(inputs: int, outputs: int, gain: float = math.sqrt(2)) -> Linear:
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


def may_branch(tensor: Tensor) -> bool:
    """Whether shapes and loops may follow this tensor's values: free on a CPU, a stall on a GPU."""
    return tensor.is_cpu and not torch.compiler.is_exporting()


def worth_computing(mask: Tensor) -> Tensor:
    """Indices into the flattened mask: its true entries, or all where finding those would cost more.

    The first may be repeated at the end, to spare each `Linear` its padding.
    """
    if not may_branch(mask):
        return torch.arange(mask.numel(), device=mask.device)
    index = mask.flatten().nonzero().squeeze(1)
    return torch.cat([index, index[:1].expand(_rounded(len(index)) - len(index))]) if _reduced(mask) else index


def spread(values: Tensor, index: Tensor, mask: Tensor) -> Tensor:
    """Undo `worth_computing`: [M, E] becomes [*mask.shape, E], zero where the mask is false."""
    if not may_branch(mask):
        return values.view(*mask.shape, -1).masked_fill(~mask[..., None], 0)
    if _reduced(mask):
        count = int(mask.count_nonzero())
        values, index = values[:count], index[:count]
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
        mean = samples.float().mean(0)
        variance = (samples - mean).square_().mean(0)
        self.count += len(samples)
        share, shift = len(samples) / self.count, mean - self.mean
        self.variance.copy_(self.variance.lerp(variance, share) + shift.square() * share * (1 - share))
        self.mean += shift * share

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean).div_(self.std).clamp_(-self.CLIP, self.CLIP)
