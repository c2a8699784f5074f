"""`Discrete`, `MultiDiscrete` and `MultiBinary` actions, alone or in tuples and dicts: one point, and a flat mask."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Literal

import numpy as np

from pipeline.actions.constraints import ActionMask
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.picks import POINT, TYPE
from pipeline.envs.external.array_checks import Malformed, binary, finite, shaped, whole, within
from pipeline.envs.external.flat_masks import MaskForm, MaskLayout, is_nested, unboxed
from pipeline.errors import IllegalActionError
from pipeline.settings import require

MASK = "the mask"


@dataclass(frozen=True)
class Part:
    """One discrete space inside tuples and dicts. `keyed` says which of the containers on its path are dicts."""

    path: tuple[int | str, ...]
    keyed: tuple[bool, ...]
    shape: tuple[int, ...]
    dtype: str

    @property
    def name(self) -> str:
        """The path with dots, such as `move.0`."""
        return ".".join(map(str, self.path))

    def find(self, nested: Any, what: str) -> Any:
        """This part of an action or a mask. None stands for all that would be inside it."""
        try:
            for key in self.path:
                nested = None if nested is None else nested[key]
        except (LookupError, TypeError):
            raise Malformed(f"{what} has no part {self.name!r}, which the action space has") from None
        return nested


@dataclass(frozen=True)
class FlatActions:
    """The action half of a `Codec`, for discrete spaces: one pick for each dimension, under one flat mask.

    Dimension i takes `sizes[i]` values from `starts[i]` on. A `Discrete` has the shape ().

    A `Tuple` or `Dict` has `parts`, whose dimensions follow each other in the space's own order.
    """

    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: str
    kind: Literal["flat"] = "flat"
    parts: tuple[Part, ...] = ()
    mask_form: MaskForm = "plain"

    @cached_property
    def size(self) -> int:
        """T, the number of entries in the flat mask."""
        return sum(self.sizes)

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.cumsum(self.sizes)

    @cached_property
    def _firsts(self) -> np.ndarray:
        return self._ends - self.sizes

    @cached_property
    def _shifts(self) -> np.ndarray:
        """From a dimension's types to its raw values."""
        return np.array(self.starts) - self._firsts

    @cached_property
    def _spans(self) -> list[tuple[Part, slice]]:
        """Each part with its dimensions. A space that is no tuple or dict is one part with an empty path."""
        parts = self.parts or (Part((), (), self.shape, self.dtype),)
        ends = accumulate((math.prod(part.shape) for part in parts), initial=0)
        return [(part, slice(*span)) for part, span in zip(parts, pairwise(ends), strict=True)]

    def _is_bits(self, part: Part, span: slice) -> bool:
        """Whether it is a `MultiBinary`."""
        return bool(part.shape) and part.dtype == "int8" and set(self.sizes[span]) == {2} and not any(self.starts[span])

    @cached_property
    def size_by_bits(self) -> int:
        """The size of a mask that has one entry for each bit."""
        return self.size - sum(len(self.sizes[span]) for part, span in self._spans if self._is_bits(part, span))

    @property
    def has_bits(self) -> bool:
        """Whether any part is a `MultiBinary`."""
        return self.size_by_bits < self.size

    @cached_property
    def _layout(self) -> MaskLayout:
        return MaskLayout(self.sizes, self.starts, 2 * self.size_by_bits == self.size, self.mask_form, MASK)

    @cached_property
    def _part_layouts(self) -> list[MaskLayout]:
        return [
            MaskLayout(
                self.sizes[span],
                self.starts[span],
                self._is_bits(part, span),
                self.mask_form,
                f"{MASK} of {part.name!r}",
            )
            for part, span in self._spans
        ]

    def spec(self, names: Sequence[str] | None, version: int, exclusive: bool) -> ActionSpec:
        """The action space in our terms, with a segment for each dimension or, for a `Discrete`, each action."""
        picks = len(self.sizes)
        layout = ActionLayout(self._segments(names), version, exclusive)
        return ActionSpec(layout, picks, picks, per_segment=bool(self.shape))

    def _segments(self, names: Sequence[str] | None) -> tuple[Segment, ...]:
        """`names` has an entry for each index of the mask, or one for each dimension."""
        dimensions = list(zip(self.starts, self.sizes, strict=True))
        labels: Sequence[str] = [str(start + step) for start, size in dimensions for step in range(size)]
        titles: Sequence[str] = self._titles()
        if names is not None and self.shape and len(names) == len(titles):
            titles = names
        elif names is not None:
            wanted = f"{self.size} actions" + (f" in {len(titles)} dimensions" if self.shape else "")
            require(len(names) == self.size, f"action_names has {len(names)} names for {wanted}")
            labels = names
        if not self.shape:
            return tuple(map(Segment, labels))
        spans = zip(titles, self._firsts, self._ends, strict=True)
        return tuple(Segment(title, tuple(labels[first:end])) for title, first, end in spans)

    def _titles(self) -> list[str]:
        """A dimension is named for its keys where dicts give it any, and otherwise for its position."""
        if not any(any(part.keyed) for part in self.parts):
            return [f"dim{index}" for index in range(len(self.sizes))]
        return [
            f"{part.name}.{index}" if part.shape else part.name
            for part in self.parts
            for index in range(math.prod(part.shape))
        ]

    def flatten(self, mask: Any) -> np.ndarray:
        """A user's mask as [T], with its values unverified. It may be flat, split by dimension or nested as the space
        is.
        """
        usual = type(mask) is np.ndarray and mask.shape == (self.size,) and not mask.dtype.hasobject
        if usual and self.mask_form == "plain":
            return mask
        mask = unboxed(mask)
        if not self._is_nested_as_space(mask):
            return self._layout.flatten(mask)
        found = zip((part.find(mask, MASK) for part in self.parts), self._part_layouts, strict=True)
        # As in Gymnasium's `sample`, None leaves a part free.
        return np.concatenate([np.ones(each.size, bool) if own is None else each.flatten(own) for own, each in found])

    def _is_nested_as_space(self, mask: Any) -> bool:
        if not self.parts:
            return False
        if self.parts[0].keyed[0]:
            return isinstance(mask, Mapping)
        return is_nested(mask) and len(mask) - 1 == self.parts[-1].path[0]

    def legal(self, mask: Any) -> np.ndarray:
        """A user's mask as bool [T], verified."""
        return binary(self.flatten(mask), MASK)

    def fits(self, mask: Any) -> bool:
        """Whether the value can be read as a mask of this space."""
        try:
            self.legal(mask)
        except Malformed:
            return False
        return True

    def read(self, mask: Any) -> tuple[ActionMask, None]:
        """A user's mask as a batch of one, and None for point features. With no mask, everything is legal."""
        legal = np.ones(self.size, bool) if mask is None else self.legal(mask)
        return ActionMask(legal[None, None]), None

    def first_legal(self, mask: Any) -> Any:
        """The raw action that takes the first legal value of each dimension."""
        legal = self.read(mask)[0].legal[0]
        picks, _ = self.around(legal, 0, int(legal.argmax()))
        if not legal[0, picks[:, TYPE]].all():
            raise IllegalActionError("a dimension has no legal value")
        return self.actions(picks[None])[0]

    def actions(self, picks: np.ndarray) -> list[Any]:
        """The raw action of each row of [n, K, 2]."""
        count = len(self.sizes)
        if picks.shape[1] != count and (picks.shape[1] < count or (picks[:, count:, POINT] >= 0).any()):
            raise IllegalActionError(f"an action of this environment has exactly {count} pick(s)")
        types = picks[:, :count, TYPE]
        wrong = (types < self._firsts) | (types >= self._ends) | (picks[:, :count, POINT] != 0)
        if wrong.any():
            raise IllegalActionError(f"picks {picks[wrong.any(1)][0].tolist()} are outside the action space")
        values = types + self._shifts
        if not self.parts:
            return _raw(values, self.shape, self.dtype)
        columns = [_raw(values[:, span], part.shape, part.dtype) for part, span in self._spans]
        return [_filled(self._skeleton, row) for row in zip(*columns, strict=True)]

    @cached_property
    def _skeleton(self) -> Any:
        return _skeleton(list(enumerate(self.parts)), 0)

    def picks(self, action: Any) -> np.ndarray:
        """A raw action as picks, int64 [K, 2], verified."""
        what = "the action"
        columns = []
        for part, span in self._spans:
            label = f"part {part.name!r} of {what}" if part.path else what
            own = whole(finite(part.find(action, what), label), label)
            columns.append(shaped(own.ravel(), (span.stop - span.start,), label))
        values = np.concatenate(columns).astype(np.int64)
        within(values, self.starts, np.add(self.starts, self.sizes) - 1, what)
        return np.stack([np.zeros_like(values), values - self.starts + self._firsts], axis=1)

    def around(self, legal: np.ndarray, point: int, atype: int) -> tuple[np.ndarray, int]:
        """Picks that hold this one, with a legal value in every other dimension, and its position."""
        spans = zip(self._firsts, self._ends, strict=True)
        picks = np.array([(0, first + legal[0, first:end].argmax()) for first, end in spans])
        position = int(np.searchsorted(self._ends, atype, side="right"))
        picks[position] = point, atype
        return picks, position


def _raw(values: np.ndarray, shape: tuple[int, ...], dtype: str) -> list[Any]:
    """Each row of [n, dimensions] as a value of one space."""
    return list(values.astype(dtype).reshape(-1, *shape)) if shape else values[:, 0].tolist()


def _skeleton(parts: list[tuple[int, Part]], depth: int) -> Any:
    """The tuples and dicts of an action, with each part's index in the place of its value."""
    index, first = parts[0]
    if depth == len(first.path):
        return index
    branches: dict[int | str, list[tuple[int, Part]]] = {}
    for index, part in parts:
        branches.setdefault(part.path[depth], []).append((index, part))
    nested = {key: _skeleton(branch, depth + 1) for key, branch in branches.items()}
    return nested if first.keyed[depth] else tuple(nested.values())


def _filled(skeleton: Any, values: Sequence[Any]) -> Any:
    if isinstance(skeleton, int):
        return values[skeleton]
    if isinstance(skeleton, dict):
        return {key: _filled(branch, values) for key, branch in skeleton.items()}
    return tuple(_filled(branch, values) for branch in skeleton)
