"""What play leaves behind for later checks: its episodes, and a sample of its states."""

import heapq
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from pipeline.actions.layout import ActionSpec
from pipeline.actions.observations import TimeStep
from pipeline.checks.cases import Decision, Trace
from pipeline.checks.digests import StepResultDigest, TimeStepDigest, digest_timestep

MAX_STATES = 512
MAX_MASK_ENTRIES = 2**24
MAX_PICKS = 2**15
"""Each state keeps its episode, so the sample is smaller where decisions are long."""
MASK_BUCKETS = 2**16


@dataclass
class Episode:
    """An episode as it was played in one row of a batch.

    digests  the time step before and the result after each of the first steps
    time     the game time that has passed
    """

    seed: int
    row: int
    actions: list[Decision] = field(default_factory=list)
    digests: list[tuple[TimeStepDigest, StepResultDigest]] = field(default_factory=list)
    time: float = 0.0

    @property
    def trace(self) -> Trace:
        """The seed and the decisions so far."""
        return Trace(self.seed, tuple(self.actions))


@dataclass(frozen=True)
class Visit:
    """The state of an episode after `step` decisions."""

    episode: Episode
    step: int
    digest: TimeStepDigest

    @classmethod
    def now(cls, episode: Episode, timestep: TimeStep) -> "Visit":
        """The state that the episode is in, given its batch's current time step."""
        return cls(episode, len(episode.actions), digest_timestep(timestep, episode.row))

    @property
    def trace(self) -> Trace:
        """The play that leads here."""
        return Trace(self.episode.seed, tuple(self.episode.actions[: self.step]))

    @property
    def played(self) -> Decision:
        """The legal decision that was made here."""
        return self.episode.actions[self.step]


@dataclass(frozen=True)
class SampledState:
    """A state kept for later checks.

    `offered` and `masked`, bool [T], say which types are legal at some point and masked out at some point.
    """

    visit: Visit
    offered: np.ndarray
    masked: np.ndarray


class StateSample:
    """A random sample of the states met in play, in which a rare mask counts for more than a common one."""

    def __init__(self, actions: ActionSpec, rng: np.random.Generator) -> None:
        self._rng = rng
        self._capacity = min(MAX_STATES, MAX_MASK_ENTRIES // actions.layout.size, MAX_PICKS // actions.max_picks) or 1
        self._times_seen = np.zeros(MASK_BUCKETS, np.int64)
        self._heap: list[tuple[float, int, SampledState]] = []
        self._admitted = 0

    @property
    def states(self) -> list[SampledState]:
        return [state for _, _, state in self._heap]

    def watch(self, timestep: TimeStep, masks: np.ndarray, live: Mapping[int, Episode]) -> None:
        """Consider the state of each row. `masks` is bool [B, P, T]."""
        for (row, episode), draw in zip(live.items(), self._rng.random(len(live)).tolist(), strict=True):
            mask = masks[row]
            bucket = zlib.crc32(mask.tobytes()) % MASK_BUCKETS
            self._times_seen[bucket] += 1
            priority = -draw * int(self._times_seen[bucket])
            if len(self._heap) == self._capacity:
                if priority <= self._heap[0][0]:
                    continue
                heapq.heappop(self._heap)
            self._admitted += 1
            state = SampledState(Visit.now(episode, timestep), offered=mask.any(0), masked=~mask.all(0))
            heapq.heappush(self._heap, (priority, self._admitted, state))
