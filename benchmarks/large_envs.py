"""Gymnasium environments of any size, whose own steps cost little and grow linearly."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from scipy import sparse

from pipeline.envs.external import PickSpace

FEATURES, EPISODE_STEPS = 8, 6


class Large(gymnasium.Env):
    """Short episodes of random observations. A subclass draws its mask in `redraw`, and scores an action in `pay`."""

    observation_space = spaces.Box(0, 1, (FEATURES,), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self.steps = 0
        return self._observe(), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self.steps += 1
        reward = self.pay(action)
        return self._observe(), reward, self.steps == EPISODE_STEPS, False, {}

    def action_masks(self) -> Any:
        return self.mask

    def _observe(self) -> np.ndarray:
        self.mask = self.redraw()
        return self.np_random.random(FEATURES, np.float32)

    def redraw(self) -> Any:
        raise NotImplementedError

    def pay(self, action: Any) -> float:
        raise NotImplementedError


class Dimensions(Large):
    """A `MultiDiscrete` action for the units of a strategy game: short dimensions, and every seventh long."""

    def __init__(self, size: int) -> None:
        lengths = np.resize([5, 3, 4, 4, 2, 8, 50], size)
        self.action_space = spaces.MultiDiscrete(lengths)
        self.ends = lengths.cumsum()

    def redraw(self) -> np.ndarray:
        mask = self.np_random.random(self.ends[-1], np.float32) < 0.15
        mask[self.ends - 1] = True
        return mask

    def pay(self, action: np.ndarray) -> float:
        return float(np.mean(action == 0))


class Points(Large):
    """Up to four picks among points on a ring. A pick closes its neighbours. Point 0 conflicts with all the rest."""

    def __init__(self, size: int) -> None:
        self.action_space = PickSpace(["small", "large"], features=["worth"], max_picks=4)
        ring = sparse.eye_array(size, k=1) + sparse.eye_array(size, k=size - 1)
        hub = sparse.coo_array((np.ones(size - 1), (np.zeros(size - 1, int), np.arange(1, size))), (size, size))
        one_way = ring + hub
        self.size, self.conflicts = size, sparse.csr_array(one_way + one_way.T)

    def redraw(self) -> dict[str, Any]:
        worth = self.np_random.random((self.size, 1), np.float32)
        return {"legal": worth[:, 0] > 0.4, "features": worth, "conflicts": self.conflicts}

    def pay(self, action: list[tuple[int, int]]) -> float:
        return float(sum(self.mask["features"][point, 0] for point, _ in action))


class Actions(Large):
    """One `Discrete` action, of which one in `stride` is legal."""

    def __init__(self, size: int, stride: int = 20) -> None:
        self.action_space = spaces.Discrete(size)
        self.size, self.stride = size, stride

    def redraw(self) -> np.ndarray:
        mask = np.zeros(self.size, bool)
        mask[self.np_random.integers(self.stride) :: self.stride] = True
        return mask

    def pay(self, action: int) -> float:
        return action / self.size
