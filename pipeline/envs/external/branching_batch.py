"""A batch of a user's games whose states can be copied and redrawn, which is what tree search needs."""

import random
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.envs.contract import Unsupported
from pipeline.envs.external.drivers import REWARDS, drive
from pipeline.envs.external.history import Episode
from pipeline.envs.external.local_batch import LocalBatch
from pipeline.envs.external.state_copies import GameState, copy_state, load_state
from pipeline.envs.external.stepping_batch import Row
from pipeline.envs.protocols import Copying
from pipeline.settings import require


@dataclass(frozen=True)
class CopiedState:
    """A game in play, with the row's seed and step count. `stacked` holds its frames and features, if they stack."""

    game: GameState
    seed: int = 0
    steps: int = 0
    stacked: tuple[Any, np.ndarray] | None = None


class BranchingBatch(LocalBatch):
    """A `LocalBatch` with the protocols `StateCopies` and `HiddenInformation`."""

    def copy_states(self, rows: np.ndarray, copying: Copying) -> list[Any]:
        if copying != "replay":
            with self._calling():
                return [self._copied(self._rows[row], copying) for row in rows]
        episodes = [self.episode(row) for row in rows]
        if None in episodes:
            raise Unsupported("the game is too long to be replayed")
        return episodes

    def load_states(self, rows: np.ndarray, states: Sequence[Any]) -> None:
        with self._calling():
            for index, state in zip(rows.tolist(), states, strict=True):
                row = self._rows[index]
                self._live[row.index] = False
                if isinstance(state, CopiedState):
                    self._load(row, state)
                elif state is not None:
                    self._replay(row, state)

    def resample_hidden(self, rows: np.ndarray, seeds: np.ndarray) -> None:
        with self._calling():
            for index, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
                row = self._rows[index]
                self._guard.at("resample_hidden()", row.seed, row.steps)
                self._history.load(index, None)
                if row.generators:
                    row.generators.seed(seed)
                for layer in row.driver.layers:
                    _reseed_generators(layer, seed)
                row.driver.holder("resample_hidden").resample_hidden(seed)
                if row.generators:
                    row.generators.leave()
                row.driver.look()
                self._read_again(row)

    def state_of(self, game: Any, copying: Copying) -> CopiedState:
        """For `load_states`: the state of an instance that the user steps, which is built as this batch's are."""
        driver = drive(game)
        own = self._rows[0].driver
        kinds = [[type(layer).__name__ for layer in each.layers] for each in (driver, own)]
        require(
            kinds[0] == kinds[1], f"the game is {' around '.join(kinds[0])}, but env builds {' around '.join(kinds[1])}"
        )
        require(copying != "replay", "this game can be copied only by replaying it, and its moves are not known here")
        require(self._codec.frame_stack == 1, "this policy stacks frames, and the earlier ones are not known here")
        require(getattr(game.unwrapped, "agents", None), "the game is over, or has not been reset")
        driver.look()
        require(
            driver.in_game(driver.seat) and not game.truncations[driver.agent], f"the game is over for {driver.agent}"
        )
        return CopiedState(copy_state(driver, copying))

    def _copied(self, row: Row, copying: Copying) -> CopiedState:
        self._guard.at("copying the state", row.seed, row.steps)
        stacked = (deepcopy(row.frames), self._features[row.index].copy()) if row.frames else None
        return CopiedState(copy_state(row.driver, copying), row.seed, row.steps, stacked)

    def _load(self, row: Row, state: CopiedState) -> None:
        if row.seed < 0:  # a snapshot may count on what the first reset sets up
            self._reset_row(row, 0)
        self._guard.at("copying the state", state.seed, state.steps)
        load_state(row.driver, state.game)
        row.seed = state.seed
        row.steps = state.steps
        self._history.load(row.index, None)
        self._read_again(row)
        if state.stacked:
            row.frames = deepcopy(state.stacked[0])
            self._features[row.index] = state.stacked[1]
        self._live[row.index] = True

    def _read_again(self, row: Row) -> None:
        """Read the observation and the mask of a state that no step led to, and so push no frame."""
        frames = row.frames
        row.frames = None
        self._read_observation(row)
        self._read_mask(row)
        row.frames = frames

    def _replay(self, row: Row, episode: Episode) -> None:
        seed, picks = episode
        self._reset_row(row, seed)
        for action in self._codec.actions.actions(picks) if len(picks) else ():
            self._scores[row.index] += self._step_row(row, action)[REWARDS:]
        self._history.load(row.index, episode)


def _reseed_generators(layer: Any, seed: int) -> None:
    """A copied generator would roll the very dice that the real game is about to."""
    for value in vars(layer).values():
        if isinstance(value, np.random.Generator):
            value.bit_generator.state = type(value.bit_generator)(seed).state
        elif isinstance(value, random.Random | np.random.RandomState):
            value.seed(seed)
