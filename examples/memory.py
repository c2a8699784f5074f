"""A cue, a corridor, and a choice that only the cue decides.

    maskwright run experiment=gym env.factory=memory:Corridor

A policy with no memory can only guess, and scores 0.5. One that remembers scores 1.
"""

from typing import Any

import gymnasium
import numpy as np

LEFT, RIGHT, WALK, CRAWL, CLIMB = range(5)
MOVES = 3


class Corridor(gymnasium.Env):
    """A task that needs memory: walk down a corridor, then take the side that the cue at its start showed.

    An observation is the cue (left, right), shown in the first cell only, and then the cell, one-hot.

    Each cell blocks one way forward at random. The other two lead to the same place, so that no move
    can leave a trace of the cue. The `unambiguous` check rightly warns of that.
    """

    action_names = ("left", "right", "walk", "crawl", "climb")

    def __init__(self, length: int = 5) -> None:
        self.length = length
        self.action_space = gymnasium.spaces.Discrete(len(self.action_names))
        self.observation_space = gymnasium.spaces.MultiBinary(2 + length + 1)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        self.blocked = WALK + self.np_random.integers(MOVES, size=self.length)
        self.cell = 0
        return self._observe(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        if not self.action_masks()[action]:
            raise ValueError(f"cannot {self.action_names[action]} in cell {self.cell}")
        if self.cell == self.length:
            return self._observe(), float(action == self.cue), True, False, {}
        self.cell += 1
        return self._observe(), 0.0, False, False, {}

    def action_masks(self) -> np.ndarray:
        """In the corridor, the two open ways forward. At its end, left and right."""
        mask = np.zeros(len(self.action_names), bool)
        if self.cell == self.length:
            mask[[LEFT, RIGHT]] = True
        else:
            mask[WALK:] = True
            mask[self.blocked[self.cell]] = False
        return mask

    def _observe(self) -> np.ndarray:
        observation = np.zeros(2 + self.length + 1, np.int8)
        observation[self.cue] = self.cell == 0
        observation[2 + self.cell] = 1
        return observation
