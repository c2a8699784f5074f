"""Linear layers under autocast on a CPU, which takes a millisecond to compile a kernel for each new shape."""

import torch
from torch import Tensor
from torch.nn import functional

SMALLEST_LAYER = 512
"""A layer with fewer weights stays in float32: casting its input would cost more than it saves."""


def is_active(tensor: Tensor) -> bool:
    """Whether eager code would multiply this tensor in reduced precision on a CPU."""
    return tensor.is_cpu and torch.is_autocast_enabled("cpu") and not torch.compiler.is_compiling()


def padded_size(rows: int) -> int:
    """`rows`, rounded up to one of eight sizes between two powers of two."""
    step = 1 << max(rows.bit_length() - 4, 3)
    return -(-rows // step) * step


def linear(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`functional.linear`, on a batch that is padded to `padded_size` for the product."""
    if weight.numel() < SMALLEST_LAYER:
        with torch.autocast("cpu", enabled=False):
            return functional.linear(values.float(), weight, bias)
    rows = len(values)
    if values.dim() != 2 or padded_size(rows) == rows:
        return functional.linear(values, weight, bias)
    padded = functional.pad(values.to(torch.get_autocast_dtype("cpu")), (0, 0, 0, padded_size(rows) - rows))
    return functional.linear(padded, weight, bias)[:rows]
