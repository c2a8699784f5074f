"""Shortcuts in torch alone. They leave out the parts of a batch that are padding."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from pipeline.policy.cpu.bfloat16 import padded_size

PerPoint = Callable[[Tensor, Tensor], Tensor]
"""From M points and the context of each, [M, H], to their outputs, [M, E]."""
COLUMN_STEP = 32
"""Blank columns are dropped this many at a time, which leaves few shapes to compile."""


def map_present(encode: PerPoint, points: Tensor, context: Tensor, present: Tensor, *, padded: bool) -> Tensor:
    """Pack the present points, encode them, and put the outputs back in their places: [B, W, E].

    `padded` repeats the first point up to `padded_size`, once, to spare each layer its own padding.
    """
    batch, width = present.shape
    places = present.flatten().nonzero().squeeze(1)
    count = len(places)
    index = torch.cat([places, places[:1].expand(padded_size(count) - count)]) if padded else places
    outputs = encode(points.flatten(0, 1).index_select(0, index), context.index_select(0, index // width))
    if padded:
        outputs = outputs[:count]
    size = outputs.shape[1]
    return outputs.new_zeros(batch * width, size).index_copy_(0, places, outputs).view(batch, width, size)


def used_columns(values: Tensor) -> int:
    """A number of columns after which `values`, [B, D], is zero. Only long vectors of bytes are worth the search."""
    size = values.shape[1]
    if size < 4 * COLUMN_STEP or values.dtype != torch.uint8:
        return size
    last = np.flatnonzero(values.numpy().max(0, initial=0)).max(initial=0)
    return min(int(last // COLUMN_STEP + 1) * COLUMN_STEP, size)
