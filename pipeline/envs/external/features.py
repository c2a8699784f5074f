"""Raw observations as flat features, and back. Features keep the raw values; a `Field` says how to scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from pipeline.actions.observations import Field
from pipeline.envs.external.array_checks import Malformed, finite, shaped, whole, within

Key = int | str
Writer = Callable[[int, Any], None]
"""Puts a raw observation into one row of a batch's features."""


@dataclass(frozen=True)
class Leaf:
    """One array of an observation: where it lies in tuples and dicts, its raw form, and its field.

    `starts` holds the least value of each category. `small` says that every feature fits in a byte.
    """

    path: tuple[Key, ...]
    shape: tuple[int, ...]
    dtype: str
    field: Field
    starts: tuple[int, ...] = ()
    channels_last: bool = False
    small: bool = False

    @property
    def label(self) -> str:
        """What error messages call it."""
        return f"observation field {self.field.name!r}"

    @property
    def offset(self) -> np.ndarray:
        """`starts` in the leaf's shape."""
        return np.reshape(self.starts, self.shape)

    def resized(self, field: Field) -> "Leaf":
        """This leaf for another number of items. Its values may then outgrow a byte."""
        if field == self.field:
            return self
        if field.size == self.field.size:  # it points at an item
            return replace(self, field=field, small=False)
        shape = field.shape[1:] if field.kind == "grid" else (field.size, *self.shape[1:])
        return replace(self, field=field, shape=shape, starts=self.starts[:1] * field.size, small=False)

    def read(self, observation: Any) -> np.ndarray:
        """This leaf's array, verified as far as a policy depends on it."""
        try:
            for key in self.path:
                observation = observation[key]
        except (LookupError, TypeError):
            raise Malformed(f"{self.label} is missing") from None
        array = shaped(finite(observation, self.label), self.shape, self.label)
        if np.dtype(self.dtype).kind != "f":
            whole(array, self.label)
        if self.field.kind == "category":
            least = self.offset
            within(array, least, least + np.reshape(self.field.categories, self.shape) - 1, self.label)
        elif self.small:
            within(array, 0, 255, self.label)
        return array

    def view(self, columns: np.ndarray) -> np.ndarray:
        """[B, size] seen as [B, *shape], sharing its memory."""
        if self.channels_last:
            return columns.reshape(-1, *self.field.shape).transpose(0, 2, 3, 1)
        return columns.reshape(-1, *self.shape)

    def writer(self, columns: np.ndarray) -> Writer:
        """A function that puts this leaf of a raw observation into a row of `columns`, [B, size]."""
        view = self.view(columns)
        path = self.path
        offset = self.offset if any(self.starts) else None
        if not path and offset is None:
            return view.__setitem__

        def write(row: int, value: Any) -> None:
            for key in path:
                value = value[key]
            view[row] = value if offset is None else value - offset

        return write

    def decode(self, columns: np.ndarray) -> Any:
        """The raw values, [B, *shape], of [B, size]."""
        value = self.view(columns)
        return (value.astype(np.int64) + self.offset if self.starts else value).astype(self.dtype)


@dataclass(frozen=True)
class FeatureMap:
    """How an observation space maps to a flat vector of D features: its leaves, end to end."""

    leaves: tuple[Leaf, ...]

    @property
    def spans(self) -> list[slice]:
        """The columns of each leaf."""
        ends = accumulate((leaf.field.size for leaf in self.leaves), initial=0)
        return [slice(*span) for span in pairwise(ends)]

    @property
    def size(self) -> int:
        return sum(leaf.field.size for leaf in self.leaves)

    def fields(self, frames: int) -> tuple[Field, ...]:
        """The field of each leaf, for a stack of this many frames."""
        return tuple(_stacked(leaf.field, frames) for leaf in self.leaves)

    def allocate(self, rows: int, frames: int = 1) -> np.ndarray:
        """Zeros, [rows, frames * D]: uint8 where every feature fits in a byte, and otherwise float32."""
        small = all(leaf.small for leaf in self.leaves)
        return np.zeros((rows, frames * self.size), np.uint8 if small else np.float32)

    def writer(self, features: np.ndarray) -> Writer:
        """A function that puts a raw observation into a row of `features`. It verifies nothing, for speed."""
        writers = [leaf.writer(features[:, span]) for leaf, span in zip(self.leaves, self.spans, strict=True)]
        if len(writers) == 1:
            return writers[0]

        def write(row: int, observation: Any) -> None:
            for writer in writers:
                writer(row, observation)

        return write

    def encode(self, observation: Any) -> np.ndarray:
        """The features, [D], of one raw observation, which is verified."""
        for leaf in self.leaves:
            leaf.read(observation)
        features = self.allocate(1)
        self.writer(features)(0, observation)
        return features[0]

    def decode(self, features: np.ndarray) -> Any:
        """The raw observation that features, [D], stand for."""
        parts = zip(self.leaves, self.spans, strict=True)
        return _nest([(leaf.path, leaf.decode(features[None, span])[0]) for leaf, span in parts])

    def stacking_order(self, frames: int) -> np.ndarray:
        """Indices into [frames, D], flattened, that keep each field's frames together, oldest first."""
        grid = np.arange(frames * self.size).reshape(frames, -1)
        return np.concatenate([grid[:, span].ravel() for span in self.spans])


class FrameStack:
    """The latest observations of each seat in one episode. A seat's first one also stands for its past."""

    def __init__(self, frames: int, order: np.ndarray) -> None:
        self._frames = frames
        self._order = order
        self._history: dict[int, np.ndarray] = {}

    def push(self, features: np.ndarray, seat: int = 0) -> np.ndarray:
        """Add [D] and return the seat's stack, [frames * D]."""
        self._history[seat] = self._extended(features, seat)
        return self.stack(seat)

    def peek(self, features: np.ndarray, seat: int) -> np.ndarray:
        """What `push` would return, with nothing added."""
        return self._extended(features, seat)[self._order]

    def stack(self, seat: int) -> np.ndarray:
        """The seat's current stack, [frames * D]."""
        return self._history[seat][self._order]

    def _extended(self, features: np.ndarray, seat: int) -> np.ndarray:
        past = self._history.get(seat)
        if past is None:
            past = np.tile(features, self._frames)
        return np.concatenate([past[len(features) :], features])


def _stacked(field: Field, frames: int) -> Field:
    shape = (frames * field.shape[0], *field.shape[1:])
    return replace(field, shape=shape, categories=field.categories * frames)


def _nest(values: Sequence[tuple[tuple[Key, ...], Any]]) -> Any:
    """Rebuild tuples (integer keys) and dicts (string keys) from paths."""
    if not values[0][0]:
        return values[0][1]
    branches: dict[Key, list[tuple[tuple[Key, ...], Any]]] = {}
    for path, value in values:
        branches.setdefault(path[0], []).append((path[1:], value))
    nested = {key: _nest(branch) for key, branch in branches.items()}
    return tuple(nested.values()) if isinstance(values[0][0][0], int) else nested
