"""Decisions as people write them, and their array form.

In arrays a decision is int64 [K, 2], rows of (point, type), padded at the end with `NO_PICK`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from pipeline.errors import IllegalActionError
from pipeline.records import Array

NO_PICK = -1
POINT = 0
TYPE = 1
"""The columns of a pick."""


class AtomicAction(NamedTuple):
    """One pick: the index of a point, and of the action type to apply there."""

    point: int
    atype: int


_shared_pick = lru_cache(maxsize=2**18, typed=True)(AtomicAction)
"""The checks keep whole episodes. With thousands of picks a step, an object for each would take gigabytes."""


@dataclass(frozen=True)
class CandidateIndex:
    """The legal (point, type) pairs of one step. A legacy id is a pair's position among them, point by point."""

    points: tuple[int, ...]
    types_per_point: tuple[tuple[int, ...], ...]

    @classmethod
    def from_mask(cls, mask: np.ndarray) -> Self:
        """The candidates of a mask, bool [points, types]."""
        points = np.flatnonzero(mask.any(axis=1)).tolist()
        return cls(tuple(points), tuple(tuple(np.flatnonzero(mask[point]).tolist()) for point in points))

    @cached_property
    def pairs(self) -> tuple[AtomicAction, ...]:
        """Every pair, in the order of the legacy ids."""
        offered = zip(self.points, self.types_per_point, strict=True)
        return tuple(AtomicAction(point, atype) for point, types in offered for atype in types)

    def to_atomic(self, legacy_id: int) -> AtomicAction:
        """The pair that a legacy id stands for. Raises `IllegalActionError` if there is none."""
        if not 0 <= legacy_id < len(self.pairs):
            raise IllegalActionError(f"id {legacy_id} is outside the {len(self.pairs)} candidates on offer")
        return self.pairs[legacy_id]

    def to_legacy(self, action: tuple[int, int]) -> int:
        """The legacy id of a pair. Raises `IllegalActionError` if it is no candidate."""
        if tuple(action) not in self.pairs:
            raise IllegalActionError(f"(point, type) {tuple(action)} is not among the candidates on offer")
        return self.pairs.index(tuple(action))


@dataclass(frozen=True)
class Sequence:
    """One agent's decision. An integer in `actions` is a legacy id."""

    agent: str
    actions: list[AtomicAction | int]
    meta: dict[str, Any] = field(default_factory=dict)

    def resolve(self, candidates: CandidateIndex) -> list[AtomicAction]:
        """The decision as pairs. Legacy ids are looked up in `candidates`, those at the start of this step."""
        return [
            candidates.to_atomic(int(action)) if isinstance(action, int | np.integer) else AtomicAction(*action)
            for action in self.actions
        ]


def pack(decisions: Iterable[Iterable[tuple[int, int]]], width: int = 1) -> np.ndarray:
    """Lists of pairs as int64 [B, K, 2], with K at least `width`."""
    rows = [list(decision) for decision in decisions]
    picks = np.full((len(rows), max([width, *map(len, rows)]), 2), NO_PICK, np.int64)
    for row, decision in enumerate(rows):
        picks[row, : len(decision)] = np.reshape(decision, (-1, 2))
    return picks


def unpack(decision: np.ndarray) -> list[AtomicAction]:
    """One row of an array of picks, without its padding."""
    points, types = decision[decision[:, POINT] != NO_PICK].T.tolist()
    return list(map(_shared_pick, points, types))


def count_picks(picks: Array) -> Array:
    """The number of picks in each decision of [..., K, 2]."""
    return (picks[..., POINT] != NO_PICK).sum(-1)
