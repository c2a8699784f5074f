"""Tabu search for the job shop, over Nowicki and Smutnicki's N5 neighbourhood, with Taillard's estimate of a move.

A block is a run of operations on one machine along a critical path. A move swaps a block's first two or last two.
An operation's head is its earliest start, and its tail is the longest path from its end to the schedule's end.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit

NONE = -1
"""The neighbour of an operation that has none. It indexes a spare last entry, whose duration, head and tail are 0."""
TENURE = 8
"""A swap cannot be undone for between this many iterations and twice as many. It was chosen on random instances."""
ITERATIONS_PER_YIELD = 500


class Graph(NamedTuple):
    """A schedule as a disjunctive graph. Operations are numbered job by job, and each array is int [operations + 1]."""

    durations: np.ndarray
    job_previous: np.ndarray
    job_next: np.ndarray
    machine_previous: np.ndarray
    machine_next: np.ndarray
    heads: np.ndarray
    tails: np.ndarray


def tabu_search(
    machines: np.ndarray, durations: np.ndarray, ends: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Improves the schedule `ends` for ever, and yields the best so far every `ITERATIONS_PER_YIELD` iterations.

    The arrays, and those that it yields, are int [jobs, operations of a job]. A schedule is each operation's end.
    """
    if durations.min() < 1:  # a swap could close a cycle
        raise ValueError(f"expected durations of at least 1, got {durations.min()}")
    graph = build_graph(machines, durations, ends)
    best_ends = ends.flatten()
    tabu_until = np.zeros((ends.size, ends.size), np.int64)
    iteration = 0
    while True:
        iterate(graph, best_ends, tabu_until, iteration, TENURE, rng)
        iteration += ITERATIONS_PER_YIELD
        yield best_ends.reshape(ends.shape).copy()


def check_schedule(machines: np.ndarray, durations: np.ndarray, ends: np.ndarray) -> None:
    """Raises unless the schedule is feasible. It shares no code with the search."""
    starts = ends - durations
    if starts.min() < 0:
        raise ValueError(f"expected starts from 0, got {starts.min()}")
    if (starts[:, 1:] < ends[:, :-1]).any():
        raise ValueError("an operation starts before its job's previous one ends")
    for machine in np.unique(machines):
        on_machine = machines == machine
        if (np.sort(starts[on_machine])[1:] < np.sort(ends[on_machine])[:-1]).any():
            raise ValueError(f"operations overlap on machine {machine}")


def build_graph(machines: np.ndarray, durations: np.ndarray, ends: np.ndarray) -> Graph:
    """The graph with the machine orders of `ends`. Its heads and tails are left for `update_paths`."""
    size = ends.size + 1
    by_end = ends.argsort(axis=None)
    jobs = list(np.arange(ends.size).reshape(ends.shape))
    queues = [by_end[machines.flat[by_end] == machine] for machine in np.unique(machines)]

    def links(chains: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        previous = np.full(size, NONE)
        following = np.full(size, NONE)
        for chain in chains:
            previous[chain[1:]] = chain[:-1]
            following[chain[:-1]] = chain[1:]
        return previous, following

    return Graph(np.append(durations, 0), *links(jobs), *links(queues), np.zeros(size, int), np.zeros(size, int))


@njit(cache=True)
def iterate(
    graph: Graph, best_ends: np.ndarray, tabu_until: np.ndarray, start: int, tenure: int, rng: np.random.Generator
) -> None:
    """Advances the search in place. Until iteration `tabu_until[a, b]`, it is tabu to move `a` behind `b`."""
    update_paths(graph)
    best = best_ends.max()
    for iteration in range(start, start + ITERATIONS_PER_YIELD):
        moves = n5_moves(graph, critical_path(graph, rng))
        if not moves:  # the path is one job or one machine, so no schedule is shorter
            best_ends[:] = (graph.heads + graph.durations)[:NONE]
            return
        first = choose_move(graph, moves, tabu_until, iteration, best, rng)
        second = graph.machine_next[first]
        swap(graph, first, second)
        tabu_until[second, first] = iteration + tenure + int(rng.random() * tenure)
        makespan = update_paths(graph)
        if makespan < best:
            best = makespan
            best_ends[:] = (graph.heads + graph.durations)[:NONE]


@njit(cache=True, inline="always")
def end_of(graph: Graph, operation: int) -> int:
    return graph.heads[operation] + graph.durations[operation]


@njit(cache=True, inline="always")
def path_from(graph: Graph, operation: int) -> int:
    """The length of the longest path that starts with the operation."""
    return graph.durations[operation] + graph.tails[operation]


@njit(cache=True)
def topological_order(graph: Graph) -> np.ndarray:
    """Kahn's algorithm."""
    count = len(graph.durations) - 1
    waiting = (graph.job_previous != NONE).astype(np.int8) + (graph.machine_previous != NONE).astype(np.int8)
    order = np.empty(count, np.int64)
    found = 0
    for operation in range(count):
        if waiting[operation] == 0:
            order[found] = operation
            found += 1
    for position in range(count):
        if position == found:
            raise ValueError("the schedule has a cycle")
        for successor in (graph.job_next[order[position]], graph.machine_next[order[position]]):
            if successor != NONE:
                waiting[successor] -= 1
                if waiting[successor] == 0:
                    order[found] = successor
                    found += 1
    return order


@njit(cache=True)
def update_paths(graph: Graph) -> int:
    """Recomputes every head and tail, and returns the makespan."""
    durations, job_previous, job_next, machine_previous, machine_next, heads, tails = graph
    order = topological_order(graph)
    makespan = 0
    for operation in order:
        in_job, on_machine = job_previous[operation], machine_previous[operation]
        heads[operation] = max(heads[in_job] + durations[in_job], heads[on_machine] + durations[on_machine])
        makespan = max(makespan, heads[operation] + durations[operation])
    for operation in order[::-1]:
        in_job, on_machine = job_next[operation], machine_next[operation]
        tails[operation] = max(tails[in_job] + durations[in_job], tails[on_machine] + durations[on_machine])
    return makespan


@njit(cache=True)
def critical_path(graph: Graph, rng: np.random.Generator) -> list[int]:
    """A longest path, traced back from its end. Ties between two predecessors are broken at random."""
    path = [int((graph.heads + graph.durations).argmax())]
    while graph.heads[path[-1]] > 0:
        in_job, on_machine = graph.job_previous[path[-1]], graph.machine_previous[path[-1]]
        lead = end_of(graph, in_job) - end_of(graph, on_machine)
        path.append(in_job if lead > 0 or (lead == 0 and rng.random() < 0.5) else on_machine)
    return path[::-1]


@njit(cache=True)
def n5_moves(graph: Graph, path: list[int]) -> list[int]:
    """The first operation of each pair to swap. A swap at either end of the path cannot shorten it, and is left out."""
    moves = []
    last = len(path) - 2
    for position in range(last + 1):
        first, second = path[position], path[position + 1]
        if graph.job_next[first] == second:
            continue
        opens_block = position > 0 and graph.job_previous[first] == path[position - 1]
        closes_block = position < last and graph.job_next[second] == path[position + 2]
        if opens_block or closes_block:
            moves.append(first)
    return moves


@njit(cache=True)
def choose_move(
    graph: Graph, moves: list[int], tabu_until: np.ndarray, iteration: int, best: int, rng: np.random.Generator
) -> int:
    """The most promising move that is not tabu or that promises a new best. If there is none, a random one."""
    chosen = moves[int(rng.random() * len(moves))]
    lowest = np.inf
    for first in moves:
        second = graph.machine_next[first]
        estimate = estimate_swap(graph, first, second)
        if estimate < lowest and (tabu_until[first, second] <= iteration or estimate < best):
            chosen = first
            lowest = estimate
    return chosen


@njit(cache=True)
def estimate_swap(graph: Graph, first: int, second: int) -> int:
    """The longest path through either operation once they are swapped, which is a lower bound on the makespan."""
    second_head = max(end_of(graph, graph.job_previous[second]), end_of(graph, graph.machine_previous[first]))
    first_head = max(end_of(graph, graph.job_previous[first]), second_head + graph.durations[second])
    first_tail = max(path_from(graph, graph.job_next[first]), path_from(graph, graph.machine_next[second]))
    second_tail = max(path_from(graph, graph.job_next[second]), first_tail + graph.durations[first])
    return max(second_head + graph.durations[second] + second_tail, first_head + graph.durations[first] + first_tail)


@njit(cache=True)
def swap(graph: Graph, first: int, second: int) -> None:
    """Reverses two operations that are adjacent on their machine."""
    before = graph.machine_previous[first]
    after = graph.machine_next[second]
    for earlier, later in ((before, second), (second, first), (first, after)):
        if earlier != NONE:
            graph.machine_next[earlier] = later
        if later != NONE:
            graph.machine_previous[later] = earlier
