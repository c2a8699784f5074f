"""The forms in which users give a mask, read as one flat array with an entry for each value of each dimension."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from pipeline.envs.external.array_checks import Malformed, binary, finite, numbers, whole, within

MaskForm = Literal["plain", "inverted", "indices", "gymnasium", "may_set"]
"""What a mask's entries mean.

plain      1 is legal and 0 is not
inverted   0 is legal and anything else is not
indices    the mask lists the legal values, in a list for each dimension
gymnasium  one entry for each bit of a MultiBinary: 0 forces it off, 1 forces it on, 2 leaves it free
may_set    one entry for each bit of a MultiBinary: 0 forces it off, 1 leaves it free
"""
BIT_FORMS = ("gymnasium", "may_set")
FREE_BIT = 2

DEPENDENT = (
    "A mask for each dimension cannot say that one pick depends on another. Use a PickSpace for that, "
    "or one Discrete action for each combination"
)


class MaskLayout:
    """The mask of one Discrete, MultiDiscrete or MultiBinary. Dimension i takes `sizes[i]` values from `starts[i]`."""

    def __init__(self, sizes: Sequence[int], starts: Sequence[int], bits: bool, form: MaskForm, what: str) -> None:
        self.size = sum(sizes)
        self._sizes = tuple(sizes)
        self._starts = tuple(starts)
        self._ends = np.cumsum(sizes)
        self._bits = bits
        self._form = form
        self._what = what

    def flatten(self, mask: Any) -> np.ndarray:
        """The mask as [T], where 1 is legal. The values of a plain mask are not verified."""
        mask = unboxed(mask)
        if self._form == "indices":
            return self._from_indices(mask)
        rows = _rows(mask, self._what)
        flat = np.concatenate(rows)
        if self._bits and self._form in BIT_FORMS and len(flat) == len(self._sizes):
            return self._from_bits(flat)
        if len(rows) == len(self._sizes) > 1:
            for index, (row, size) in enumerate(zip(rows, self._sizes, strict=True)):
                if len(row) != size:
                    raise self._misfit(f"{self._what} of dimension {index}", size, row.shape, mask)
        if len(flat) != self.size or self._cuts_dimensions(mask):
            raise self._misfit(self._what, self.size, _shape(mask), mask)
        return flat == 0 if self._form == "inverted" else flat

    def _from_bits(self, flat: np.ndarray) -> np.ndarray:
        if self._form == "may_set":
            may_be_off = np.ones(len(flat), bool)
            may_be_on = binary(flat, self._what)
        else:
            within(whole(finite(flat, self._what), self._what), 0, FREE_BIT, self._what)
            may_be_off = flat != 1
            may_be_on = flat != 0
        return np.stack([may_be_off, may_be_on], axis=1).ravel()

    def _from_indices(self, mask: Any) -> np.ndarray:
        lists = [mask] if len(self._sizes) == 1 else mask
        if not isinstance(lists, Sequence | np.ndarray) or len(lists) != len(self._sizes):
            raise Malformed(f"{self._what} must hold {len(self._sizes)} lists of legal values, got {mask!r:.80}")
        legal = np.zeros(self.size, bool)
        for listed, start, size, end in zip(lists, self._starts, self._sizes, self._ends, strict=True):
            values = finite(list(listed) if isinstance(listed, set | frozenset | Mapping) else listed, self._what)
            if values.dtype.kind == "b":
                raise Malformed(f"{self._what} holds bools, but env.mask_form=indices says that it lists actions")
            within(whole(values, self._what), start, start + size - 1, self._what)
            legal[values.astype(np.int64) - start + end - size] = True
        return legal

    def _cuts_dimensions(self, mask: Any) -> bool:
        """Whether an array of the right size has rows that end in mid-dimension, as a transposed one does."""
        if not isinstance(mask, np.ndarray) or len(self._sizes) == 1:
            return False
        shape = mask.squeeze().shape
        widths = (math.prod(shape[axis:]) for axis in range(1, len(shape)))
        return len(shape) > 1 and not any((self._ends % width == 0).sum() == self.size // width for width in widths)

    def _misfit(self, what: str, size: int, shape: Any, mask: Any) -> Malformed:
        return Malformed(f"{what} has the wrong shape: expected ({size},), got {shape}. {self._advice(_shape(mask))}")

    def _advice(self, shape: Any) -> str:
        sizes = self._sizes
        count = math.prod(shape) if isinstance(shape, tuple) else None
        if self._bits:
            layout = "A bit can be off or on, so it takes two entries: (0 allowed, 1 allowed)"
            if count != len(sizes):
                return layout
            return (
                f"{layout}. One entry for each bit has two readings, so say which: with env.mask_form=may_set a 1 "
                "may be set or not; with env.mask_form=gymnasium a 1 must be set, and a 2 is free"
            )
        if len(sizes) == 1:
            return "It takes one entry for each action. For a list of the legal ones, set env.mask_form=indices"
        terms = " + ".join(map(str, sizes[:8])) + (" + ..." if len(sizes) > 8 else "")
        layout = (
            f"Each dimension is chosen by itself, so it takes the dimensions' masks end to end ({terms} entries), "
            "or a list with one array for each"
        )
        hints = []
        if shape in ((len(sizes), max(sizes)), (len(sizes) * max(sizes),)):
            hints.append("This looks like rows padded to one length: cut each to the size of its dimension")
        if shape in (sizes, (math.prod(sizes[:64]),)):
            hints.append(f"This looks like a table of combinations. {DEPENDENT}")
        return ". ".join([layout, *hints])


def unboxed(mask: Any) -> Any:
    """An object array as the list that it holds."""
    return mask.tolist() if isinstance(mask, np.ndarray) and mask.dtype == object else mask


def is_nested(mask: Any) -> bool:
    """Whether it is a list or tuple of arrays or lists, and not of numbers."""
    return isinstance(mask, list | tuple) and bool(mask) and not np.isscalar(mask[0]) and _ndim(mask[0]) != 0


def _ndim(value: Any) -> int | None:
    return getattr(value, "ndim", None)


def _rows(mask: Any, what: str) -> list[np.ndarray]:
    mask = unboxed(mask)
    if is_nested(mask):
        return [row for entry in mask for row in _rows(entry, what)]
    return [numbers(mask, what).ravel()]


def _shape(mask: Any) -> tuple[int, ...] | str:
    with suppress(ValueError):
        return tuple(np.shape(mask))
    return f"rows of lengths {[len(row) for row in _rows(mask, '')]!s:.80}"
