"""Connect four in the suite: self-play for MaskablePPO, and the games that score a policy of either trainer."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from pettingzoo.classic.connect_four.connect_four import raw_env

from benchmarks.versus.views import connect_four

HEIGHT = 6
WIDTH = 7
GAMES = 400
Policy = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From a batch of observations and their masks to greedy actions."""


class BothSeats(gymnasium.Env):
    """Self-play in which every move is the learner's, and is shown and paid from the mover's side.

    It needs a negative discount: what the next board is worth to its mover, it costs this one.
    """

    observation_space = spaces.Box(0, 1, (HEIGHT, WIDTH, 2), np.float32)
    action_space = spaces.Discrete(WIDTH)

    def __init__(self) -> None:
        self._game = connect_four()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        self._game.reset()
        return self._look(), {}

    def step(self, action: Any) -> Any:
        mover = self._game.agent_selection
        self._game.step(action)
        return self._look(), self._game.rewards[mover], self._game.terminations[mover], False, {}

    def action_masks(self) -> np.ndarray:
        return self._seen["action_mask"]

    def _look(self) -> np.ndarray:
        self._seen = self._game.observe(self._game.agent_selection)
        return self._seen["observation"]


def _rays() -> torch.Tensor:
    """[column, pieces in it, 24]: the cells up to three away, in eight directions, from where a piece would land."""
    directions = [(down, right) for down in (-1, 0, 1) for right in (-1, 0, 1) if down or right]
    down, right = np.concatenate([np.multiply(directions, far) for far in (1, 2, 3)]).T
    rows = HEIGHT - 1 - np.arange(HEIGHT + 1)[:, None] + down
    columns = np.arange(WIDTH)[:, None, None] + right
    inside = (rows >= 0) & (rows < HEIGHT) & (columns >= 0) & (columns < WIDTH)
    return torch.from_numpy(np.where(inside, rows * WIDTH + columns, HEIGHT * WIDTH))


_RAYS = _rays()


def column_rows(boards: torch.Tensor) -> tuple[torch.Tensor, None]:
    """A row for each column: the pieces in line with its landing cell. It knows of gravity, but not of what wins."""
    cells = _RAYS[torch.arange(WIDTH), boards.sum((1, 3)).long()].flatten(1)
    planes = torch.nn.functional.pad(boards.flatten(1, 2), (0, 0, 0, 1))  # an empty cell for all beyond the edge
    return planes.gather(1, cells[..., None].expand(-1, -1, 2)).view(len(boards), WIDTH, -1), None


class Columns(raw_env):
    """The game, seen as the table that `column_rows` makes."""

    _CELLS = _RAYS.numpy()
    _COLUMNS = np.arange(WIDTH)
    _SPACE = spaces.Dict(
        observation=spaces.Box(0, 1, (WIDTH, 2 * _RAYS.shape[2]), np.int8),
        action_mask=spaces.Box(0, 1, (WIDTH,), np.int8),
    )

    def observation_space(self, agent: str) -> spaces.Dict:
        return self._SPACE

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        seen: Any = super().observe(agent)
        board = seen["observation"]
        planes = np.zeros((HEIGHT * WIDTH + 1, 2), np.int8)
        planes[:-1] = board.reshape(-1, 2)
        cells = self._CELLS[self._COLUMNS, np.einsum("rcp->c", board)]
        return seen | {"observation": planes.take(cells, 0).reshape(WIDTH, -1)}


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
