"""A mixed-integer program that is written a variable and a row at a time."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from pipeline.games.city.settings import Solver

_STDOUT = 1


class Solution(NamedTuple):
    """A solver's result: the variables' `values` and their `gain`.

    No solution gains more than `limit`, the dual bound. `slack` is each constraint's room under its upper limit.
    """

    values: np.ndarray
    gain: float
    limit: float
    slack: np.ndarray


class Program:
    """A mixed-integer linear program that maximises the gain of its variables, which are at least zero."""

    def __init__(self, solver: Solver) -> None:
        # On the city's programs, presolve and the restarts that it brings cost more time than they save.
        self._options = {"mip_rel_gap": solver.gap, "node_limit": solver.nodes, "presolve": False}
        self._gains: list[float] = []
        self._limits: list[float] = []
        self._entries: list[tuple[int, int, float]] = []
        self._ranges: list[tuple[float, float]] = []

    def variable(self, gain: float = 0.0, most: float = np.inf) -> int:
        """Add a variable from 0 to `most` that gains `gain` for each unit, and return its number."""
        self._gains.append(gain)
        self._limits.append(most)
        return len(self._gains) - 1

    def constrain(self, terms: Iterable[tuple[int, float]], *, least: float = -np.inf, most: float = np.inf) -> int:
        """Add a row, and return its number. `terms` are pairs of a variable and its coefficient."""
        self._entries += [(len(self._ranges), variable, weight) for variable, weight in terms]
        self._ranges.append((least, most))
        return len(self._ranges) - 1

    def solve(self, whole: list[int], ranges: Mapping[int, tuple[float, float]]) -> Solution | None:
        """The best solution found with `whole` variables integer and some ranges narrowed, if any is."""
        size = len(self._gains)
        integrality = np.zeros(size)
        low = np.zeros(size)
        high = np.array(self._limits, float)
        integrality[whole] = 1
        for variable, (least, most) in ranges.items():
            low[variable] = least
            high[variable] = most
        rows, variables, weights = zip(*self._entries, strict=True)
        matrix = csr_array((weights, (rows, variables)), shape=(len(self._ranges), size))
        floors, ceilings = np.transpose(self._ranges)
        with _muted():
            result = milp(
                -np.array(self._gains),
                integrality=integrality,
                bounds=Bounds(low, high),
                constraints=LinearConstraint(matrix, floors, ceilings),
                options=dict(self._options),  # milp pops from it
            )
        if result.x is None:
            return None
        limit = -result.mip_dual_bound if whole else -result.fun
        return Solution(result.x, -result.fun, limit, ceilings - matrix @ result.x)


@contextmanager
def _muted() -> Iterator[None]:
    """HiGHS prints a debugging line from C, whatever its options say."""
    sys.stdout.flush()
    original = os.dup(_STDOUT)
    try:
        with Path(os.devnull).open("wb") as sink:
            os.dup2(sink.fileno(), _STDOUT)
        yield
    finally:
        os.dup2(original, _STDOUT)
        os.close(original)
