"""Writes random routing instances, with PyVRP's lengths as references. It needs `pip install pyvrp`.

    python -m benchmarks.problems.routing FOLDER COUNT STOPS SECONDS [CAPACITY]

The instances are those of the first `COUNT` evaluation seeds, scaled to whole numbers. A tour of up to 20 stops is
solved exactly, by dynamic programming, in place of PyVRP's `SECONDS` of search.
"""

import sys
from pathlib import Path

import numpy as np
from numba import njit

from pipeline.games.routing import Routing
from pipeline.games.routing.files import ROUNDING, Problem, read_instance

SCALE = 10**4
"""Rounding then moves a length by about a hundredth of a percent. Larger ones outweigh PyVRP's penalties."""
MOST_EXACT = 20


def distance_matrix(problem: Problem) -> np.ndarray:
    """The distances between stops, [n, n], rounded as the environment rounds them."""
    return np.vectorize(ROUNDING[problem.kind], otypes=[float])(np.abs(problem.places[:, None] - problem.places))


@njit(cache=True)
def held_karp(distances: np.ndarray) -> float:
    """The shortest tour. `best[visited, last]` is the shortest path from the last stop through a set of the others."""
    others = len(distances) - 1
    best = np.full((1 << others, others), np.inf)
    for stop in range(others):
        best[1 << stop, stop] = distances[others, stop]
    for visited in range(1 << others):
        for last in range(others):
            before = visited ^ (1 << last)
            if 0 < before < visited:
                for stop in range(others):
                    best[visited, last] = min(best[visited, last], best[before, stop] + distances[last, stop])
    return (best[-1] + distances[others, :others]).min()


def as_text(problem: Problem) -> str:
    """The problem in CVRPLIB's format. A tour is one whose demands are all 0."""
    places = np.round(problem.places * SCALE)
    lines = [f"DIMENSION: {len(places)}", "TYPE: CVRP", "EDGE_WEIGHT_TYPE: EUC_2D", f"CAPACITY: {problem.capacity}"]
    lines += ["NODE_COORD_SECTION", *(f"{at} {place.real:.0f} {place.imag:.0f}" for at, place in enumerate(places, 1))]
    lines += ["DEMAND_SECTION", *(f"{at} {demand}" for at, demand in enumerate(problem.demands, 1))]
    return "\n".join([*lines, "DEPOT_SECTION", "1", "-1", "EOF", ""])


def reference(path: Path, seconds: float) -> float:
    """The optimum of a small tour, and otherwise the best that PyVRP finds."""
    problem = read_instance(path)
    if len(problem.places) <= MOST_EXACT and not problem.demands.any():
        return held_karp(distance_matrix(problem))
    import pyvrp

    data = pyvrp.read(path, "round")
    if not problem.demands.any():
        data = data.replace(vehicle_types=[data.vehicle_type(0).replace(num_available=1)])
    return pyvrp.solve(data, pyvrp.stop.MaxRuntime(seconds), seed=0, collect_stats=False, display=False).cost()


def main(folder: Path, count: int, stops: int, seconds: float, capacity: int | None = None) -> None:
    folder.mkdir(parents=True)
    env = Routing(stops, capacity)
    lengths = {}
    for seed in range(count):
        env.reset(seed=seed)
        path = folder / f"seed{seed:04}.vrp"
        path.write_text(as_text(env.problem))
        lengths[path.stem] = reference(path, seconds)
    (folder / "best.csv").write_text("".join(f"{name},{length:.0f}\n" for name, length in lengths.items()))
    print(f"The mean reference length is {np.mean(list(lengths.values())) / SCALE:.4f}.")


if __name__ == "__main__":
    folder, count, stops, seconds, *capacity = sys.argv[1:]
    main(Path(folder), int(count), int(stops), float(seconds), *map(int, capacity))
