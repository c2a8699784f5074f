"""A travelling salesman's tour, written the natural way: a row for each city, and an action for each row.

maskwright run experiment=gym env.factory=examples.tour:Tour
"""

import gymnasium
import numpy as np


class Tour(gymnasium.Env):
    """Visit every city of the unit square once, and return to the first. A row is x, y, visited, current, first."""

    def __init__(self, cities=20):
        self.observation_space = gymnasium.spaces.Box(0, 1, (cities, 5), np.float32)
        self.action_space = gymnasium.spaces.Discrete(cities)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.table = np.zeros(self.observation_space.shape, np.float32)
        self.table[:, :2] = self.np_random.random((len(self.table), 2))
        self.table[0, 2:] = 1
        self.current = 0
        self.length = 0.0
        return self.table.copy(), {}

    def step(self, action):
        self.table[self.current, 3] = 0
        self.table[action, 2:4] = 1
        done = bool(self.table[:, 2].all())
        cost = self.distance(self.current, action) + done * self.distance(action, 0)
        self.current = action
        self.length += cost
        return self.table.copy(), -cost, done, False, {"length": self.length}

    def action_masks(self):
        return self.table[:, 2] == 0

    def distance(self, one, other):
        return float(np.hypot(*(self.table[one, :2] - self.table[other, :2])))


def nearest_neighbour(table, mask):
    """The one-line rule: go to the closest city that is left."""
    distances = np.hypot(*(table[:, :2] - table[table[:, 3].argmax(), :2]).T)
    return int(np.where(mask, distances, np.inf).argmin())
