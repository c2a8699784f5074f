"""Hindsight relabelling: a failed episode becomes a demonstration of the last goal that it did reach."""

from collections import deque

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.belief.features import Featuriser

LONGEST = 16
"""The decisions before a goal that count as the way to it."""
Step = tuple[TimeStep, int, int, int]
"""A batch's time step, the row in it, and the point and type that were picked."""


class Relabeller:
    """Keeps each row's recent decisions, and hands over those that led to a goal in an episode that failed."""

    def __init__(self, size: int, featuriser: Featuriser) -> None:
        self._featuriser = featuriser
        self._recent = [deque[Step](maxlen=LONGEST) for _ in range(size)]
        self._kept: list[tuple[TimeStep, np.ndarray, str] | None] = [None] * size
        self._ready: list[tuple[TimeStep, np.ndarray]] = []

    def forget(self, row: int) -> None:
        """Drop what was kept of a row, whose next episode is starting."""
        self._recent[row].clear()
        self._kept[row] = None

    def note(self, row: int, timestep: TimeStep, point: int, atype: int, reached: str | None) -> None:
        """Record a decision. `reached` is the text of a goal that it reached. `timestep` is never written to again."""
        recent = self._recent[row]
        recent.append((timestep, row, point, atype))
        if reached is not None:
            way = TimeStep.concat([timestep.take(slice(row, row + 1)) for timestep, row, _, _ in recent])
            self._kept[row] = (way, np.array([[step[2:]] for step in recent]), reached)

    def fail(self, row: int) -> None:
        """Note that a row's episode failed, and relabel the way to its last goal, if it reached one."""
        if (kept := self._kept[row]) is not None:
            way, picks, text = kept
            self._featuriser.relabel(way.observation.features, text)
            self._ready.append((way, picks))

    def take(self) -> tuple[TimeStep, np.ndarray] | None:
        """The relabelled time steps and their picks since the last call, or None."""
        ready = self._ready
        self._ready = []
        if not ready:
            return None
        return TimeStep.concat([way for way, _ in ready]), np.concatenate([picks for _, picks in ready])
