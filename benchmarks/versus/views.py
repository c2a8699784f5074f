"""The suite's Gymnasium and PettingZoo environments.

A task's view `features` shows, as an observation, what the peer's network for that task works out for itself.
"""

from copy import copy
from typing import Any, cast

import gymnasium
import numpy as np

from examples.tour import Tour
from pipeline.games.jobshop.environment import FEATURES, JobShop

TAXI = "Taxi-v4" if "Taxi-v4" in gymnasium.registry else "Taxi-v3"
JOBS = MACHINES = 10
SHOWN_JOBS = 4
SHOWN_CITIES = 5
CITY_FEATURES = 5
_FIRST_TAXI: Any = gymnasium.make(TAXI).unwrapped


def _lean_taxi() -> gymnasium.Env:
    """Taxi under its time limit alone. All share one transition table, as those of our adapter do."""
    return gymnasium.wrappers.TimeLimit(copy(_FIRST_TAXI), gymnasium.spec(TAXI).max_episode_steps or 0)


class MaskedTaxi(gymnasium.Wrapper):
    """Hands on Taxi's mask as the method that MaskablePPO asks for, and drops the infos, which SB3 would deep-copy."""

    def __init__(self) -> None:
        super().__init__(_lean_taxi())

    def reset(self, **options: Any) -> Any:
        observation, info = self.env.reset(**options)
        self.mask = info["action_mask"]
        return observation, {}

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.mask = info["action_mask"]
        return observation, reward, terminated, truncated, {}

    def action_masks(self) -> np.ndarray:
        return self.mask


def taxi_routes() -> np.ndarray:
    """int [states, 2]: whether the taxi is loaded and at its next stop, and its cell together with that stop."""
    taxi = _FIRST_TAXI
    row, column, passenger, destination = np.array([list(taxi.decode(at)) for at in range(taxi.observation_space.n)]).T
    stops = np.array(taxi.locs)
    loaded = passenger == len(stops)
    stop = np.where(loaded, destination, passenger)
    there = (stops[stop] == np.stack([row, column], 1)).all(1)
    _, route = np.unique([row, column, stop], axis=1, return_inverse=True)
    return np.stack([2 * loaded + there, route], 1)


class RouteTaxi(gymnasium.ObservationWrapper):
    """Taxi, seen through `taxi_routes`."""

    routes = taxi_routes()

    def __init__(self) -> None:
        super().__init__(_lean_taxi())
        self.observation_space = gymnasium.spaces.MultiDiscrete(self.routes.max(0) + 1)

    def observation(self, observation: Any) -> np.ndarray:
        return self.routes[observation]


def connect_four() -> Any:
    """PettingZoo's game, without the wrappers that only check its use."""
    from pettingzoo.classic import connect_four_v3

    return connect_four_v3.raw_env()


class JobTable(JobShop):
    """The job shop as it is: a row and an action for each job."""

    def __init__(self) -> None:
        super().__init__(JOBS, MACHINES)
        self.observation_space = cast(Any, self.observation_space)["jobs"]

    def _observe(self) -> Any:
        return super()._observe()["jobs"]


class JobShortlist(gymnasium.Env):
    """The job shop as suits a flat network: the legal jobs alone, in the textbook rule's order."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (SHOWN_JOBS * len(FEATURES),), np.float32)
    action_space = gymnasium.spaces.Discrete(SHOWN_JOBS)
    _START = FEATURES.index("start")
    _WORK_LEFT = FEATURES.index("work_left")

    def __init__(self) -> None:
        self._shop = JobTable()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._shown(self._shop.reset(seed=seed)[0]), {}

    def step(self, action: Any) -> Any:
        table, *rest = self._shop.step(self._jobs[action])
        return self._shown(table), *rest

    def action_masks(self) -> np.ndarray:
        return np.arange(SHOWN_JOBS) < len(self._jobs)

    def _shown(self, table: np.ndarray) -> np.ndarray:
        legal = np.flatnonzero(self._shop.legal)
        self._jobs = legal[np.lexsort((-table[legal, self._WORK_LEFT], table[legal, self._START]))][:SHOWN_JOBS]
        shown = np.zeros((SHOWN_JOBS, len(FEATURES)), np.float32)
        shown[: len(self._jobs)] = table[self._jobs]
        return shown.ravel()


class JobRows(JobShortlist):
    """The shortlist as a table."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (SHOWN_JOBS, len(FEATURES)), np.float32)

    def _shown(self, table: np.ndarray) -> np.ndarray:
        return super()._shown(table).reshape(SHOWN_JOBS, -1)


class NearestCities(gymnasium.Env):
    """The 20-city tour as suits a flat network: the nearest cities that are left, nearest first.

    Each has its distance from here, from the first city, from its nearest other one, and from the middle of those left.
    The last number is the share of the cities that is left.
    """

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (SHOWN_CITIES * CITY_FEATURES + 1,), np.float32)
    action_space = gymnasium.spaces.Discrete(SHOWN_CITIES)

    def __init__(self) -> None:
        self._tour = Tour()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        table, _ = self._tour.reset(seed=seed)
        self._places = table[:, 0] + 1j * table[:, 1]
        self._apart = np.abs(self._places[:, None] - self._places)
        np.fill_diagonal(self._apart, 1.0)
        return self._shown(), {}

    def step(self, action: Any) -> Any:
        _, *rest = self._tour.step(self._cities[action])
        return self._shown(), *rest

    def action_masks(self) -> np.ndarray:
        return np.arange(SHOWN_CITIES) < len(self._cities)

    def _shown(self) -> np.ndarray:
        left = np.flatnonzero(self._tour.action_masks())
        from_here = self._apart[self._tour.current]
        self._cities = cities = left[from_here[left].argsort()[:SHOWN_CITIES]]
        shown = np.zeros(SHOWN_CITIES * CITY_FEATURES + 1, np.float32)
        if len(cities):
            rows = shown[:-1].reshape(SHOWN_CITIES, CITY_FEATURES)[: len(cities)]
            rows[:, 0] = from_here[cities]
            rows[:, 1] = rows[:, 0] - rows[0, 0]
            rows[:, 2] = self._apart[0, cities]
            rows[:, 3] = self._apart[cities][:, left].min(1)
            rows[:, 4] = np.abs(self._places[cities] - self._places[left].mean())
            shown[-1] = len(left) / len(from_here)
        return shown


class CityRows(NearestCities):
    """The nearest cities as a table, with the share that is left in every row."""

    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (SHOWN_CITIES, CITY_FEATURES + 1), np.float32)

    def _shown(self) -> np.ndarray:
        shown = super()._shown()
        table = np.full(self.observation_space.shape, shown[-1])
        table[:, :-1] = shown[:-1].reshape(SHOWN_CITIES, -1)
        return table
