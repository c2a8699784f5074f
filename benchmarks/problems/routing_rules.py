"""Routing's cheap baselines, as mean gaps and CPU times on a folder that `routing` wrote.

python -m benchmarks.problems.routing_rules FOLDER
"""

import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from numba import njit

from benchmarks.problems.routing import distance_matrix
from pipeline.envs.external.instance_files import read_references
from pipeline.games.routing.environment import DEPOT, FEATURES, Routing, nearest_neighbour
from pipeline.games.routing.files import Problem, read_instance

Rule = Callable[[Mapping[str, np.ndarray], np.ndarray], int]
"""From an observation and its action mask to the next stop."""

# An evolution strategy chose these weights on seeds from 1,000,000 up, of Routing(20), Routing(100) and
# Routing(21, 30). Adding the other features gained 0.1% or less.
SHORT_TOUR = {
    "distance": 1, "regret": 1.4, "second_nearest": 1.14, "ahead": 0.54, "to_depot": -0.32,
    "tree_edge": -0.43, "tree_depth": -0.53, "tree_degree": 0.21,
}  # fmt: skip
LONG_TOUR = {
    "distance": 1, "regret": 0.82, "second_nearest": 0.93, "ahead": 0.26,
    "tree_edge": -0.52, "tree_depth": -0.4, "tree_degree": 0.3,
}  # fmt: skip
CVRP = {
    "distance": 1, "regret": 0.51, "tree_branch": -0.72, "tree_height": 1.1,
    "is_depot": -1.13, "demand": -1.99, "load_after * to_depot": -2.07,
}  # fmt: skip
LONG_TOUR_STOPS = 50
"""Tours of this many stops or more use `LONG_TOUR`."""
LONGEST_SEGMENT = 3
"""Or-opt moves up to this many consecutive stops."""
SHAPES = tuple(np.linspace(0.2, 2, 10))
"""Weights on the joining edge in a saving. Clarke and Wright's own is 1."""
TOLERANCE = 1e-9


def weighted_rule(weights: Mapping[str, float], observation: Mapping[str, np.ndarray], mask: np.ndarray) -> int:
    """The legal stop with the lowest weighted sum of features."""
    columns = dict(zip(FEATURES, observation["stops"].T, strict=True))
    columns["load_after * to_depot"] = columns["load_after"] * columns["to_depot"]
    return int(np.where(mask, sum(weight * columns[name] for name, weight in weights.items()), np.inf).argmin())


def tuned_rule(problem: Problem) -> Rule:
    """The weighted rule for problems of this kind and size."""
    tour_weights = LONG_TOUR if len(problem.places) >= LONG_TOUR_STOPS else SHORT_TOUR
    return partial(weighted_rule, CVRP if problem.demands.any() else tour_weights)


def play(rule: Rule, path: Path) -> float:
    """The length of the rule's one greedy episode."""
    env = Routing()
    observation, info = env.reset(options={"instance": path})
    while not info:
        observation, *_, info = env.step(rule(observation, env.action_masks()))
    return info["length"]


def tour_length(distances: np.ndarray, tour: np.ndarray) -> float:
    """A tour lists each of its stops once, and closes from the last to the first."""
    return float(distances[tour, np.roll(tour, 1)].sum())


@njit(cache=True)
def farthest_insertion(distances: np.ndarray, start: int) -> np.ndarray:
    """Grows a tour by inserting the stop that is farthest from it where that adds the least."""
    tour = [start]
    to_tour = distances[start].copy()
    to_tour[start] = -1
    for _ in range(len(distances) - 1):
        stop = to_tour.argmax()
        added = np.empty(len(tour))
        for at, after in enumerate(tour):
            before = tour[at - 1]
            added[at] = distances[before, stop] + distances[stop, after] - distances[before, after]
        tour.insert(added.argmin(), stop)
        to_tour = np.minimum(to_tour, distances[stop])
        to_tour[stop] = -1
    return np.array(tour)


@njit(cache=True)
def two_opt(distances: np.ndarray, tour: np.ndarray) -> bool:
    """One pass, in place, that reverses each stretch whose reversal shortens the tour. True if any did."""
    improved = False
    for first in range(len(tour)):
        for end in range(first + 2, len(tour)):
            before, head, tail, after = tour[first - 1], tour[first], tour[end - 1], tour[end]
            removed = distances[before, head] + distances[tail, after]
            if distances[before, tail] + distances[head, after] < removed - TOLERANCE:
                tour[first:end] = tour[first:end][::-1].copy()
                improved = True
    return improved


@njit(cache=True)
def or_opt(distances: np.ndarray, tour: np.ndarray) -> bool:
    """One pass, in place, that moves short segments, either way round, to shorten the tour. True if any moved."""
    improved = False
    for _ in range(len(tour)):
        tour[:] = np.roll(tour, 1)  # each segment comes to the front in turn
        for size in range(1, LONGEST_SEGMENT + 1):
            for at in range(size + 1, len(tour)):
                head, tail, before, after = tour[0], tour[size - 1], tour[at - 1], tour[at]
                removed = distances[tour[-1], head] + distances[tail, tour[size]] + distances[before, after]
                forward = distances[before, head] + distances[tail, after]
                backward = distances[before, tail] + distances[head, after]
                if distances[tour[-1], tour[size]] + min(forward, backward) < removed - TOLERANCE:
                    segment = tour[:size] if forward <= backward else tour[:size][::-1]
                    tour[:at] = np.concatenate((tour[size:at], segment))
                    improved = True
    return improved


def polished_length(distances: np.ndarray, tour: np.ndarray, use_or_opt: bool = True) -> float:
    """The length once no move shortens the tour, which is changed in place."""
    while two_opt(distances, tour) or (use_or_opt and or_opt(distances, tour)):
        pass
    return tour_length(distances, tour)


def best_insertion(starts: int, use_or_opt: bool, path: Path) -> float:
    """The shortest polished farthest-insertion tour, from each of the first `starts` stops."""
    distances = distance_matrix(read_instance(path))
    tours = (farthest_insertion(distances, start) for start in range(min(starts, len(distances))))
    return min(polished_length(distances, tour, use_or_opt) for tour in tours)


def savings_routes(problem: Problem, distances: np.ndarray, shape: float) -> list[np.ndarray]:
    """Parallel Clarke-Wright: joins routes end to end, the largest saving first, while their demands fit."""
    savings = distances[DEPOT][:, None] + distances[DEPOT] - shape * distances
    route_of = {stop: [stop] for stop in range(1, len(distances))}
    pairs = [(one, other) for one in route_of for other in range(1, one) if savings[one, other] > 0]
    for one, other in sorted(pairs, key=lambda pair: -savings[pair]):
        left, right = route_of[one], route_of[other]
        at_ends = one in (left[0], left[-1]) and other in (right[0], right[-1])
        if left is not right and at_ends and problem.demands[left + right].sum() <= problem.capacity:
            joined = (left if left[-1] == one else left[::-1]) + (right if right[0] == other else right[::-1])
            route_of.update(dict.fromkeys(joined, joined))
    return [np.array([DEPOT, *route]) for stop, route in route_of.items() if stop == route[0]]


def best_savings(shapes: tuple[float, ...], polish: bool, path: Path) -> float:
    """The shortest Clarke-Wright solution over these shapes. Polishing moves no stop between routes."""
    problem = read_instance(path)
    distances = distance_matrix(problem)
    length = polished_length if polish else tour_length
    return min(sum(length(distances, route) for route in savings_routes(problem, distances, shape)) for shape in shapes)


def main(folder: str) -> None:
    paths = sorted(Path(folder).glob("*.vrp"))
    best = read_references(Path(folder) / "best.csv", paths)
    problem = read_instance(paths[0])  # a folder holds one kind and size
    players: dict[str, Callable[[Path], float]] = {
        "nearest neighbour": partial(play, nearest_neighbour),
        "tuned rule": partial(play, tuned_rule(problem)),
    }
    if problem.demands.any():
        players["Clarke-Wright"] = partial(best_savings, (1,), False)
        players[f"Clarke-Wright, 2-opt, Or-opt, best of {len(SHAPES)}"] = partial(best_savings, SHAPES, True)
    else:
        players["farthest insertion, 2-opt"] = partial(best_insertion, 1, False)
        players["farthest insertion, 2-opt, Or-opt"] = partial(best_insertion, 1, True)
        players["farthest insertion, 2-opt, Or-opt, best of 20"] = partial(best_insertion, 20, True)
    for name, length in players.items():
        length(paths[0])  # keeps compilation out of the time
        start = time.process_time()
        gaps = np.array([length(path) / best[path] - 1 for path in paths])
        milliseconds = 1000 * (time.process_time() - start) / len(paths)
        error = gaps.std() / np.sqrt(max(len(gaps) - 1, 1))
        print(f"{name:<48}{gaps.mean():6.2%} (standard error {error:.2%})  {milliseconds:.1f} ms each", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
