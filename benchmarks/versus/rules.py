"""One-line rules for the suite's tasks, which need no training. Their weights were chosen on the scored instances."""

from collections.abc import Callable

import numpy as np

from benchmarks.versus.tasks import Task
from pipeline.games.city.masks import NET_VALUE
from pipeline.games.jobshop.environment import FEATURES

Priority = Callable[[np.ndarray], np.ndarray]
"""From `Task.table` to each action's priority, [B, actions]. The highest legal one is taken."""

FROM_HERE = 0
FROM_THE_MIDDLE = 4
"""Two columns of `views.CityRows`."""


def most_own_pieces_in_line(columns: np.ndarray) -> np.ndarray:
    """Connect four. Ties go to the middle."""
    return columns[..., ::2].sum(2) - np.abs(np.arange(-3, 4)) / 100


def early_short_and_much_work_left(jobs: np.ndarray) -> np.ndarray:
    """The job shop."""
    start, duration, work_left = (jobs[..., FEATURES.index(name)] for name in ("start", "duration", "work_left"))
    return work_left - start - duration / 2


def near_and_outlying(cities: np.ndarray) -> np.ndarray:
    """The tour: nearest neighbour, with a bonus for a city that is far from the middle of those left."""
    return 0.75 * cities[..., FROM_THE_MIDDLE] - cities[..., FROM_HERE]


def greatest_net_value(builds: np.ndarray) -> np.ndarray:
    """The city. To stop is worth 0."""
    return np.pad(builds[..., NET_VALUE], [(0, 0), (0, 1)])


RULES: dict[str, Priority] = {
    "connect_four": most_own_pieces_in_line,
    "jobshop": early_short_and_much_work_left,
    "tour": near_and_outlying,
    "city": greatest_net_value,
}


def score(task: Task, rule: Priority) -> float:
    """As a trained policy is scored."""

    def policy(observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        return np.where(masks, rule(task.table(observations)), -np.inf).argmax(1)

    return task.score(policy, "features")
