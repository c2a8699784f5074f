"""`Discrete`, `MultiDiscrete` and `MultiBinary` actions: one point, and MaskablePPO's flat mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from pipeline.actions.constraints import Offer
from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.actions.picks import POINT, TYPE
from pipeline.envs.external.values import binary, finite, numbers, shaped, whole, within
from pipeline.errors import IllegalActionError
from pipeline.settings import require

MASK = "the mask"


@dataclass(frozen=True)
class FlatActions:
    """Dimension i takes `sizes[i]` values from `starts[i]` on. A `Discrete` has the shape ()."""

    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    shape: tuple[int, ...]
    dtype: str
    kind: Literal["flat"] = "flat"

    @cached_property
    def size(self) -> int:
        return sum(self.sizes)

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.cumsum(self.sizes)

    @cached_property
    def _firsts(self) -> np.ndarray:
        return self._ends - self.sizes

    def spec(self, names: Sequence[str] | None, version: int, exclusive: bool) -> ActionSpec:
        picks = len(self.sizes)
        layout = ActionLayout(self._segments(names), version, exclusive)
        return ActionSpec(layout, picks, picks, per_segment=bool(self.shape))

    def _segments(self, names: Sequence[str] | None) -> tuple[Segment, ...]:
        """`names` has an entry for each index of the mask, or one for each dimension."""
        dimensions = list(zip(self.starts, self.sizes, strict=True))
        labels: Sequence[str] = [str(start + step) for start, size in dimensions for step in range(size)]
        titles: Sequence[str] = [f"dim{index}" for index in range(len(dimensions))]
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

    def flatten(self, mask: Any) -> np.ndarray:
        """[T], with its values unverified. A tuple or list may hold one mask for each dimension."""
        if type(mask) is not np.ndarray or mask.ndim != 1:
            parts = _parts(mask)
            if self.shape and len(parts) == len(self.sizes) > 1:
                for index, (part, size) in enumerate(zip(parts, self.sizes, strict=True)):
                    shaped(part, (size,), f"{MASK} of dimension {index}")
            mask = np.concatenate(parts)
        return mask if len(mask) == self.size else shaped(mask, (self.size,), MASK)

    def legal(self, mask: Any) -> np.ndarray:
        """bool [T], verified."""
        return binary(self.flatten(mask), MASK)

    def read(self, mask: Any) -> tuple[Offer, None]:
        """The offer of a batch of one, and its point features."""
        return Offer(self.legal(mask)[None, None]), None

    def actions(self, picks: np.ndarray) -> list[Any]:
        """The raw action of each row of [n, K, 2]."""
        count = len(self.sizes)
        if picks.shape[1] < count or (picks[:, count:, POINT] >= 0).any():
            raise IllegalActionError(f"an action of this environment has exactly {count} pick(s)")
        types = picks[:, :count, TYPE]
        wrong = (types < self._firsts) | (types >= self._ends) | (picks[:, :count, POINT] != 0)
        if wrong.any():
            raise IllegalActionError(f"picks {picks[wrong.any(1)][0].tolist()} are outside the action space")
        values = types - self._firsts + self.starts
        return list(values.astype(self.dtype).reshape(-1, *self.shape)) if self.shape else values[:, 0].tolist()

    def picks(self, action: Any) -> np.ndarray:
        """int64 [K, 2]."""
        what = "the action"
        values = shaped(whole(finite(action, what), what).ravel(), (len(self.sizes),), what).astype(np.int64)
        within(values, self.starts, np.add(self.starts, self.sizes) - 1, what)
        return np.stack([np.zeros_like(values), values - self.starts + self._firsts], axis=1)

    def around(self, legal: np.ndarray, point: int, atype: int) -> tuple[np.ndarray, int]:
        """Picks that hold this one, with a legal value in every other dimension, and its position."""
        spans = zip(self._firsts, self._ends, strict=True)
        picks = np.array([(0, first + legal[0, first:end].argmax()) for first, end in spans])
        position = int(np.searchsorted(self._ends, atype, side="right"))
        picks[position] = point, atype
        return picks, position


def _parts(mask: Any) -> list[np.ndarray]:
    if isinstance(mask, list | tuple) and mask and isinstance(mask[0], list | tuple | np.ndarray):
        return [part for entry in mask for part in _parts(entry)]
    return [numbers(mask, MASK).ravel()]
