"""What each index of a mask means, and how many picks make a decision."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np

from pipeline.files import fingerprint
from pipeline.settings import require


@dataclass(frozen=True)
class Segment:
    """A run of indices: one called `name` or, with labels, one `name:label` for each."""

    name: str
    labels: tuple[str, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The action name of each index."""
        return tuple(f"{self.name}:{label}" for label in self.labels) or (self.name,)

    @property
    def size(self) -> int:
        return len(self.labels) or 1


@dataclass(frozen=True)
class ActionLayout:
    """The names of a mask's T action types, in segments, with a version.

    `exclusive` promises that no two legal indices mean the same move.
    """

    segments: tuple[Segment, ...]
    version: int = 1
    exclusive: bool = False

    def __post_init__(self) -> None:
        require(self.segments, "an action layout needs at least one action")
        repeated = [name for name, count in Counter(self.names).items() if count > 1]
        require(not repeated, f"action names must differ, but these repeat: {', '.join(repeated[:5])}")

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The action name of each index."""
        return tuple(name for segment in self.segments for name in segment.names)

    @cached_property
    def index(self) -> dict[str, int]:
        """The index of each action name."""
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def starts(self) -> tuple[int, ...]:
        """The first index of each segment, then the layout's size."""
        return (0, *accumulate(segment.size for segment in self.segments))

    @cached_property
    def edges(self) -> np.ndarray:
        """`starts` as an array. Do not write to it."""
        return np.array(self.starts)

    @property
    def size(self) -> int:
        """T, the number of action types."""
        return len(self.names)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the names and their order alone, so it exposes a change that kept the version."""
        return fingerprint(self.names)


@dataclass(frozen=True)
class ActionSpec:
    """An action space: a decision is `min_picks` to `max_picks` (point, type) pairs, called picks.

    `occupies_point`: a pick closes its point for the rest of the step.
    `per_segment`: there is one point, and pick k comes from segment k, as for `MultiDiscrete`.
    `refined`: `MaskCallback.refine` narrows the mask of every pick.
    """

    layout: ActionLayout
    min_picks: int = 1
    max_picks: int = 1
    occupies_point: bool = False
    per_segment: bool = False
    refined: bool = False

    def __post_init__(self) -> None:
        require(
            0 <= self.min_picks <= self.max_picks and self.max_picks >= 1,
            f"picks must satisfy 0 <= least <= most and most >= 1, got {self.min_picks} and {self.max_picks}",
        )
        require(
            not self.per_segment or self.min_picks == self.max_picks == len(self.layout.segments),
            "a per-segment action takes exactly one pick for each segment",
        )

    @property
    def has_stop(self) -> bool:
        """Whether a decision can end early, by the STOP action."""
        return self.min_picks < self.max_picks
