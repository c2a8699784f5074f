"""Connect four in the suite: self-play for MaskablePPO, and the games that score a policy of either trainer."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces

from benchmarks.versus.peer_envs import PlainVector
from benchmarks.versus.views import connect_four

HEIGHT = 6
WIDTH = 7
GAMES = 400
Policy = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From a batch of observations and their masks to greedy actions."""


class SelfPlay(PlainVector):
    """The usual wrapper: the learner takes a random seat, and its latest self moves inside `step`.

    The opponent's moves in all games come from one call of the network. Set `model` before training.
    """

    model: Any = None

    def __init__(self, size: int) -> None:
        self._games = [connect_four() for _ in range(size)]
        self._boards = np.zeros((size, HEIGHT, WIDTH, 2), np.float32)
        self._masks = np.ones((size, WIDTH), bool)
        super().__init__(size, spaces.Box(0, 1, self._boards.shape[1:], np.float32), spaces.Discrete(WIDTH))

    def reset(self) -> np.ndarray:
        self._rng = np.random.default_rng(self._seeds[0] or 0)
        self._restart(np.arange(self.num_envs))
        return self._boards.copy()

    def step_wait(self) -> Any:
        rows = np.arange(self.num_envs)
        rewards, done = self._move(rows, self._actions)
        going = rows[~done]
        lost, done[going] = self._move(going, self._opponent(going))
        rewards[going] = -lost
        self._restart(rows[done])
        return self._boards.copy(), rewards, done, [{} for _ in rows]

    def _restart(self, rows: np.ndarray) -> None:
        for row in rows.tolist():
            self._games[row].reset()
            self._look(row)
        second = rows[self._rng.random(len(rows)) < 0.5]
        self._move(second, self._rng.integers(WIDTH, size=len(second)))  # a random opening spares a call of the network

    @torch.no_grad()
    def _opponent(self, rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return rows
        boards = torch.from_numpy(self._boards[rows])
        return self.model.policy.get_distribution(boards, self._masks[rows]).sample().numpy()

    def _move(self, rows: np.ndarray, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns what each mover earned, and whether its game is over."""
        rewards = np.zeros(len(rows), np.float32)
        done = np.zeros(len(rows), bool)
        for place, (row, action) in enumerate(zip(rows.tolist(), actions.tolist(), strict=True)):
            game = self._games[row]
            mover = game.agent_selection
            game.step(action)
            rewards[place] = game.rewards[mover]
            done[place] = game.terminations[mover]
            if not done[place]:
                self._look(row)
        return rewards, done

    def _look(self, row: int) -> None:
        game = self._games[row]
        seen = game.observe(game.agent_selection)
        self._boards[row] = seen["observation"]
        self._masks[row] = seen["action_mask"]


def points_against_rule(policy: Policy, games: int = GAMES) -> float:
    """The share of the points, with half for a draw, against a player that wins or blocks if it can, else is random.

    A board is [row from the top, column, whose], as in PettingZoo. The policy moves first in half of the games.
    """
    rng = np.random.default_rng(0)
    boards = np.zeros((games, HEIGHT, WIDTH, 2), bool)
    points = np.full(games, 0.5)
    going = np.ones(games, bool)
    for ply in range(HEIGHT * WIDTH):
        free = HEIGHT - boards.sum((1, 3))
        is_policys = (np.arange(games) + ply) % 2 == 0
        wins, blocks = (_wins(boards[..., side], free) for side in (0, 1))
        columns = ((rng.random(free.shape) + 2 * blocks + 4 * wins) * (free > 0)).argmax(1)
        if (asked := going & is_policys).any():
            columns[asked] = policy(boards[asked].astype(np.float32), free[asked] > 0)
        rows = np.flatnonzero(going)
        boards[rows, free[rows, columns[rows]] - 1, columns[rows], 0] = True
        won = rows[wins[rows, columns[rows]]]
        points[won] = is_policys[won]
        going[won] = False
        boards = boards[..., ::-1]
    return float(points.mean())


def _wins(own: np.ndarray, free: np.ndarray) -> np.ndarray:
    """bool [n, columns]: where one more piece makes four. As bits, a column is `HEIGHT + 1` places wide."""
    places = np.arange(HEIGHT)[:, None] + (HEIGHT + 1) * np.arange(WIDTH)
    held = (own * (1 << places)).sum((1, 2))[:, None] | 1 << (places[0] + np.maximum(free - 1, 0))
    pairs = [(held & held >> shift, shift) for shift in (1, HEIGHT, HEIGHT + 1, HEIGHT + 2)]
    return np.any([pair & pair >> 2 * shift for pair, shift in pairs], 0) & (free > 0)
