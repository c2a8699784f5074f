"""Deals seeds and rows out to the members, by whole weights."""

from collections.abc import Sequence

import numpy as np

from pipeline.envs.contract import SEED_BLOCK

SCORED_BLOCKS = 2
"""Those of the evaluation and the validation seeds. A seed stays in its block."""


class Cycle:
    """A weighted round robin. Each member comes `weight` times in a round, evenly spread, and once at its start."""

    def __init__(self, weights: Sequence[int]) -> None:
        places = sorted(
            (turn / weight, member, turn) for member, weight in enumerate(weights) for turn in range(weight)
        )
        _, self._member, self._turn = map(np.array, zip(*places, strict=True))
        self._weights = np.array(weights)

    def deal(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The member that each number goes to, and how many smaller numbers go to that member."""
        rounds, place = np.divmod(numbers, len(self._member))
        member = self._member[place]
        return member, rounds * self._weights[member] + self._turn[place]


class Mix:
    """The members' shares of the scored episodes, of the demonstrations and of PPO's rows."""

    def __init__(self, episodes: Sequence[int], demonstrations: Sequence[int], rows: Sequence[int]) -> None:
        self._episodes = Cycle(episodes)
        self._demonstrations = Cycle(demonstrations)
        self._rows = Cycle(rows)

    def of_seeds(self, seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each seed's member and its seed there. Seeds that count up give each member seeds that count up too."""
        block, offset = np.divmod(seeds, SEED_BLOCK)
        scored = self._episodes.deal(offset)
        cloned = self._demonstrations.deal(offset)
        member, own = np.where(block < SCORED_BLOCKS, scored, cloned)
        return member, block * SEED_BLOCK + own

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        """The member that plays in each row during training."""
        return self._rows.deal(rows)[0]
