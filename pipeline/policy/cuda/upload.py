"""Moves a whole time step to the GPU in one copy, for which the host does not wait."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pipeline.actions.observations import TimeStep

ALIGNMENT = 256
"""Each array starts at a multiple of this many bytes, as a tensor of its own would."""


class Slot(NamedTuple):
    """Where one array of a time step lies in a buffer of bytes."""

    name: str
    dtype: np.dtype
    shape: tuple[int, ...]
    start: int

    @property
    def stop(self) -> int:
        return self.start + math.prod(self.shape) * self.dtype.itemsize


Layout = tuple[Slot, ...]


def layout_of(timestep: TimeStep, rows: int) -> Layout:
    """The slots for a time step like this one, with room for `rows` rows."""
    slots: list[Slot] = []
    for name, array in timestep.arrays():
        start = -(-slots[-1].stop // ALIGNMENT) * ALIGNMENT if slots else 0
        slots.append(Slot(name, array.dtype, (rows, *array.shape[1:]), start))
    return tuple(slots)


def pack(timestep: TimeStep, layout: Layout) -> Tensor:
    """The arrays in one pinned buffer. Spare rows are zeros, in which nothing is legal.

    Torch keeps pinned memory for reuse, and hands none out again before the copy from it has ended.
    """
    buffer = torch.empty(layout[-1].stop, dtype=torch.uint8, pin_memory=True)
    host = buffer.numpy()
    for slot, (_, array) in zip(layout, timestep.arrays(), strict=True):
        rows = host[slot.start : slot.stop].view(slot.dtype).reshape(slot.shape)
        rows[: len(array)] = array
        rows[len(array) :] = 0
    return buffer


def unpack(buffer: Tensor, layout: Layout, like: TimeStep) -> TimeStep:
    """A time step with the fields of `like`, whose tensors are views of the buffer."""
    views = (buffer[slot.start : slot.stop].view(getattr(torch, slot.dtype.name)).view(slot.shape) for slot in layout)
    return like.map(lambda _: next(views))


def upload(timestep: TimeStep, device: torch.device) -> TimeStep:
    """The time step on the GPU."""
    layout = layout_of(timestep, len(timestep.seat))
    return unpack(pack(timestep, layout).to(device, non_blocking=True), layout, timestep)
