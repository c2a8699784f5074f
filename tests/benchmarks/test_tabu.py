"""That the job shop's tabu search finds optimal schedules, and that its checker refuses infeasible ones."""

from itertools import permutations, product

import numpy as np
import pytest

from benchmarks.problems.tabu import check_schedule, tabu_search


def optimum(machines, durations):
    """By enumeration of every machine's order of jobs."""
    jobs, count = machines.shape
    makespans = []
    for orders in product(permutations(range(jobs)), repeat=count):
        queues = [list(order) for order in orders]
        done, job_free, machine_free = [0] * jobs, [0] * jobs, [0] * count
        for _, (machine, queue) in product(range(machines.size), enumerate(queues)):
            if queue and machines[queue[0], done[queue[0]]] == machine:
                job = queue.pop(0)
                end = max(job_free[job], machine_free[machine]) + durations[job, done[job]]
                job_free[job] = machine_free[machine] = end
                done[job] += 1
        if not any(queues):  # other orders deadlock
            makespans.append(max(job_free))
    return min(makespans)


@pytest.mark.parametrize("seed", range(5))
def test_tabu_search_takes_a_serial_schedule_to_the_optimum(seed):
    rng = np.random.default_rng(seed)
    machines = rng.random((3, 3)).argsort(1)
    durations = rng.integers(1, 100, (3, 3))
    serial = durations.cumsum().reshape(3, 3)
    ends = next(tabu_search(machines, durations, serial, rng))
    check_schedule(machines, durations, ends)
    assert ends.max() == optimum(machines, durations)


@pytest.mark.parametrize(
    ("ends", "message"),
    [([[1, 4], [4, 6]], "starts from 0"), ([[2, 3], [5, 7]], "job's previous"), ([[2, 4], [3, 6]], "machine 0")],
)
def test_an_infeasible_schedule_is_refused(ends, message):
    with pytest.raises(ValueError, match=message):
        check_schedule(np.array([[0, 1], [0, 1]]), np.full((2, 2), 2), np.array(ends))
