"""The travelling salesman (TSP), and the same with a vehicle that must return to load (CVRP)."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

from pipeline.games.routing.chart import route_map
from pipeline.games.routing.files import Problem, read_instance
from pipeline.games.routing.tree import spanning_tree

FEATURES = (
    "ahead", "aside", "distance", "to_depot", "nearest", "second_nearest", "regret", "remoteness",
    "tree_edge", "tree_depth", "tree_branch", "tree_height",
    "is_depot", "tree_degree", "demand", "load_after", "stops_left",
)  # fmt: skip
LENGTHS = FEATURES.index("is_depot")
"""The features before this one are lengths."""
DEPOT = 0


class Routing(gymnasium.Env[dict[str, np.ndarray], Any]):
    """Visit every stop and return to the first, the depot, by the shortest way. An action drives to a stop.

    A seed draws `stops` points of the unit square, and `reset(options={"instance": path})` reads a file.
    With a `capacity`, each stop asks for 1 to 9 of the load, and driving to the depot loads the vehicle again.
    The reward is minus the rise of a lower bound, so the return is the first bound minus the length.
    """

    metadata = {"render_modes": ["svg"]}  # noqa: RUF012

    def __init__(self, stops: int = 20, capacity: int | None = None) -> None:
        if stops < 2 or (capacity is not None and capacity < 9):
            raise ValueError("stops must be 2 or more, and a capacity 9 or more")
        self.stops = stops
        self.capacity = capacity
        self._resize(stops)

    def reset(self, *, seed: int | None = None, options: Mapping[str, Any] | None = None) -> Any:
        super().reset(seed=seed)
        self.problem = read_instance(options["instance"]) if options and "instance" in options else self._draw()
        count = len(self.problem.places)
        self._resize(count)
        self.waiting = np.arange(count) != DEPOT
        self.route = np.array([DEPOT])
        self.load = self.problem.capacity
        self.length = 0.0
        return self._observe(), {}

    def step(self, action: int) -> Any:
        if not self.action_masks()[action]:
            raise ValueError(f"stop {action} is served already, or asks for more than the load")
        before = self.bound
        self._drive(action)
        finished = not self.waiting.any()
        if finished:
            self._drive(DEPOT)
        info = {"length": self.length, "route": self.route} if finished else {}
        observation = self._observe()
        return observation, before - self.bound, finished, False, info

    def action_masks(self) -> np.ndarray:
        legal = self.waiting & (self.problem.demands <= self.load)
        legal[DEPOT] = self.load < self.problem.capacity
        return legal

    def render(self) -> Any:
        return route_map(self.problem.places, self.route)

    def save_snapshot(self) -> dict[str, Any]:
        """With `load_snapshot`, it lets a beam search copy a state in place of replaying it."""
        return vars(self) | {"waiting": self.waiting.copy()}

    def load_snapshot(self, snapshot: dict[str, Any]) -> None:
        vars(self).update(snapshot | {"waiting": snapshot["waiting"].copy()})

    def _draw(self) -> Problem:
        places = self.np_random.random((self.stops, 2)) @ [1, 1j]
        demands = self.np_random.integers(1, 10, self.stops) * (np.arange(self.stops) != DEPOT) * bool(self.capacity)
        return Problem(places, demands, self.capacity or 1)

    def _resize(self, count: int) -> None:
        if getattr(getattr(self, "action_space", None), "n", 0) != count:
            table = gymnasium.spaces.Box(-np.inf, np.inf, (count, len(FEATURES)), np.float32)
            self.observation_space = gymnasium.spaces.Dict({"stops": table})
            self.action_space = gymnasium.spaces.Discrete(count)

    def _drive(self, stop: int) -> None:
        self.length += self.problem.distance(self.route[-1], stop)
        self.route = np.append(self.route, stop)
        self.waiting[stop] = False
        self.load = self.problem.capacity if stop == DEPOT else self.load - self.problem.demands[stop]

    def _observe(self) -> dict[str, np.ndarray]:
        """A row for each stop, all zero once it is served. Moving, turning or scaling the map changes nothing.

        Also sets `bound`: the length so far, the way to the closest stop, and a tree that spans the rest.
        """
        problem = self.problem
        table = np.zeros((len(problem.places), len(FEATURES)), np.float32)
        rows = np.flatnonzero(self.waiting | (np.arange(len(table)) == DEPOT))
        self.bound = self.length
        if len(rows) < 2:
            return {"stops": table}
        offset = problem.places[rows] - problem.places[self.route[-1]]
        heading = offset.mean() or 1
        offset *= abs(heading) / heading  # the stops that are left lie ahead
        distance = np.abs(offset)
        apart = np.abs(offset[:, None] - offset)
        _, nearest, second_nearest = np.sort(apart, 1)[:, [0, 1, min(2, len(rows) - 1)]].T
        edge, depth, branch, height, degree = spanning_tree(apart)
        closest = 1 + distance[1:].argmin()
        self.bound += distance[closest] + edge.sum()
        demand = problem.demands[rows] / problem.capacity
        own = np.array(
            [
                offset.real,
                offset.imag * (1 if offset[DEPOT].imag >= 0 else -1),
                distance,
                apart[DEPOT],
                nearest,
                second_nearest,
                distance - second_nearest,
                apart.mean(1) - apart.mean(),
                edge,
                depth - depth[closest],
                branch,
                height,
                rows == DEPOT,
                degree,
                demand,
                self.load / problem.capacity - demand,
                np.full(len(rows), 1 / len(rows)),
            ]
        )
        own[:LENGTHS] = np.arcsinh(own[:LENGTHS] / (second_nearest.mean() or 1))  # a logarithm for long distances
        table[rows] = own.T
        return {"stops": table}


def nearest_neighbour(observation: Mapping[str, np.ndarray], mask: np.ndarray) -> int:
    """The textbook rule: drive to the closest stop that can be served, and to the depot only if there is none."""
    distance = np.where(mask, observation["stops"][:, FEATURES.index("distance")], np.inf)
    distance[DEPOT] = np.finfo(np.float32).max
    return int(distance.argmin())
