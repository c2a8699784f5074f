"""The spare copies of a game, in which tree search tries its moves."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.actions.picks import POINT, TYPE
from pipeline.envs.contract import BatchEnv, Environment, StepResult
from pipeline.envs.protocols import Copying, HiddenInformation, Snapshots, StateCopies, optional, required
from pipeline.evaluation.players import no_picks


class Simulator:
    """A batch of `size` games that can take the state of any other. `open_simulator` makes one that is fair."""

    def __init__(self, environment: Environment, size: int, copying: Copying) -> None:
        self.copying = copying
        self.hidden = environment.information == "hidden"
        self.batch = environment.make(size)
        self.size = size
        self._copies = optional(self.batch, StateCopies)
        self._finished = None if self._copies else required(self.batch, Snapshots).snapshot(0)
        self._in_use = 0

    def close(self) -> None:
        self.batch.close()

    def copy(self, env: BatchEnv, rows: np.ndarray) -> list[Any]:
        """The states of these rows, of the spare batch or of any other of the same game."""
        if self._copies:
            return required(env, StateCopies).copy_states(rows, self.copying)
        return [required(env, Snapshots).snapshot(row) for row in rows]

    def load(self, states: Sequence[Any]) -> np.ndarray:
        """Put the states in the first rows, and return those. The other rows sit out."""
        self.stop(np.arange(len(states), self._in_use))
        self._in_use = len(states)
        rows = np.arange(len(states))
        self._put(rows, states)
        return rows

    def start(self, seeds: np.ndarray) -> np.ndarray:
        """As `load`, for new games."""
        rows = self.load([None] * len(seeds))
        self.batch.reset(rows, seeds)
        return rows

    def stop(self, rows: np.ndarray) -> None:
        """Let these rows sit out."""
        self._put(rows, [None] * len(rows))

    def resample(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Redraw what the seat to act cannot see, if the game hides anything."""
        if self.hidden:
            required(self.batch, HiddenInformation).resample_hidden(rows, seeds)

    def step(self, rows: np.ndarray, actions: np.ndarray) -> StepResult:
        """Play an action in each of `rows`, which are all that are in play."""
        picks = no_picks(self.size, self.batch)
        picks[rows, 0, POINT] = 0
        picks[rows, 0, TYPE] = actions
        return self.batch.step(picks)

    def _put(self, rows: np.ndarray, states: Sequence[Any]) -> None:
        if not self._copies:
            for row, state in zip(rows, states, strict=True):
                required(self.batch, Snapshots).restore(row, self._finished if state is None else state)
        elif len(rows):
            self._copies.load_states(rows, states)
