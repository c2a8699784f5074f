"""The base of batches: frozen dataclasses of arrays that share their first axis."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeAlias

import numpy as np

Array: TypeAlias = Any
"""A NumPy array on the host or a tensor on the device."""


def padded_with(fill: int) -> Any:
    """An optional field whose padding is not zero."""
    return field(default=None, metadata={"fill": fill})


def arange_like(count: int, like: Array) -> Array:
    if isinstance(like, np.ndarray):
        return np.arange(count)
    import torch

    return torch.arange(count, device=like.device)


@dataclass(frozen=True)
class Record:
    """Fields are arrays, other records, or None."""

    def map(self, function: Callable[[Array], Array]) -> Self:
        """The record with `function` applied to each of its arrays."""
        values = [
            None if value is None else value.map(function) if isinstance(value, Record) else function(value)
            for value in vars(self).values()
        ]
        return type(self)(*values)

    def take(self, rows: Array) -> Self:
        if str(getattr(rows, "dtype", "")) == "torch.int64" and rows.ndim == 1:
            return self.map(lambda array: array.index_select(0, rows))  # many times faster than indexing a tensor
        return self.map(lambda array: array[rows])

    def copy(self) -> Self:
        """A host record that no environment can overwrite."""
        return self.map(np.copy)

    def arrays(self, prefix: str = "") -> Iterator[tuple[str, Array]]:
        """Every array under its dotted name."""
        for name, value in vars(self).items():
            if isinstance(value, Record):
                yield from value.arrays(f"{prefix}{name}.")
            elif value is not None:
                yield prefix + name, value

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Join along the first axis, padding the others to the largest part."""
        joined: list[Any] = []
        for entry in fields(cls):
            values = [getattr(part, entry.name) for part in parts]
            if values[0] is None:
                joined.append(None)
            elif isinstance(values[0], Record):
                joined.append(type(values[0]).concat(values))
            else:
                joined.append(concat_padded(values, entry.metadata.get("fill", 0)))
        return cls(*joined)


def concat_padded(arrays: Sequence[Array], fill: int) -> Array:
    first, shapes = arrays[0], {array.shape[1:] for array in arrays}
    if len(shapes) == 1 and not isinstance(first, np.ndarray):
        import torch

        return torch.cat(list(arrays))
    inner = [max(sizes) for sizes in zip(*shapes, strict=True)]
    shape = (sum(len(array) for array in arrays), *inner)
    joined = np.full(shape, fill, first.dtype) if isinstance(first, np.ndarray) else first.new_full(shape, fill)
    start = 0
    for array in arrays:
        joined[(slice(start, start + len(array)), *map(slice, array.shape[1:]))] = array
        start += len(array)
    return joined
