"""The seed and picks of each episode under way, from which a fault can be replayed."""

import numpy as np

from pipeline.actions.picks import NO_PICK

Episode = tuple[int, np.ndarray]
"""A seed, and the picks played from it: int64 [steps, K, 2]."""

MAX_BYTES = 256 * 2**20
"""For a whole batch. An episode that outgrows its share is not kept."""


class History:
    """The seed and picks so far of every row. One array holds them all, so a step costs one assignment."""

    def __init__(self, size: int, max_picks: int) -> None:
        self._seeds = np.full(size, -1)  # negative where the episode is not known
        self._lengths = np.zeros(size, np.int64)
        self._picks = np.empty((size, 1, max_picks, 2), np.int32)
        self._most_steps = MAX_BYTES // max(self._picks.nbytes, 1)

    def begin(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        """These rows start new episodes."""
        self._seeds[rows] = seeds
        self._lengths[rows] = 0

    def add(self, rows: np.ndarray, picks: np.ndarray) -> None:
        """One more step of these rows: picks [n, K, 2], for any K."""
        steps = self._lengths[rows]
        if steps.max(initial=0) >= self._picks.shape[1] and not self._grow():
            outgrown = steps >= self._picks.shape[1]
            self._seeds[rows[outgrown]] = -1
            steps[outgrown] = 0
        width = min(picks.shape[1], self._picks.shape[2])
        self._picks[rows, steps, :width] = picks[:, :width]
        if width < self._picks.shape[2]:
            self._picks[rows, steps, width:] = NO_PICK
        self._lengths[rows] = steps + 1

    def episode(self, row: int) -> Episode | None:
        """The row's episode so far, or None where it is not known."""
        if self._seeds[row] < 0:
            return None
        return int(self._seeds[row]), self._picks[row, : self._lengths[row]].astype(np.int64)

    def load(self, row: int, episode: Episode | None) -> None:
        """Put an episode in a row, or with None say that no picks lead to the row's state."""
        self._seeds[row] = -1
        self._lengths[row] = 0
        if episode is None:
            return
        seed, picks = episode
        while len(picks) > self._picks.shape[1]:
            if not self._grow():
                return
        self._seeds[row] = seed
        self._lengths[row] = len(picks)
        self._picks[row, : len(picks)] = picks

    def _grow(self) -> bool:
        size, capacity, *pick_shape = self._picks.shape
        if capacity >= self._most_steps:
            return False
        grown: np.ndarray = np.empty((size, min(2 * capacity, self._most_steps), *pick_shape), np.int32)
        grown[:, :capacity] = self._picks
        self._picks = grown
        return True
