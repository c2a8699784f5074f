"""A mixed-integer program that is written a variable and a row at a time."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import csr_array

from pipeline.envs.city.settings import Solver


class Solution(NamedTuple):
    """`limit` is the dual bound: no solution gains more."""

    values: np.ndarray
    gain: float
    limit: float


class Program:
    """Maximises the gain of variables that are at least zero. Variables are known by their numbers."""

    def __init__(self, solver: Solver) -> None:
        self._options = {"mip_rel_gap": solver.gap, "node_limit": solver.nodes}
        self._gains: list[float] = []
        self._limits: list[float] = []
        self._entries: list[tuple[int, int, float]] = []
        self._ranges: list[tuple[float, float]] = []

    def variable(self, gain: float = 0.0, most: float = np.inf) -> int:
        self._gains.append(gain)
        self._limits.append(most)
        return len(self._gains) - 1

    def constrain(self, terms: Iterable[tuple[int, float]], *, least: float = -np.inf, most: float = np.inf) -> None:
        """`terms` are pairs of a variable and its coefficient."""
        self._entries += [(len(self._ranges), variable, weight) for variable, weight in terms]
        self._ranges.append((least, most))

    def solve(self, whole: list[int], ranges: Mapping[int, tuple[float, float]]) -> Solution | None:
        """The best solution found with `whole` variables integer and some ranges narrowed, if any is."""
        size = len(self._gains)
        integrality, low, high = np.zeros(size), np.zeros(size), np.array(self._limits, float)
        integrality[whole] = 1
        for variable, (least, most) in ranges.items():
            low[variable], high[variable] = least, most
        rows, variables, weights = zip(*self._entries, strict=True)
        matrix = csr_array((weights, (rows, variables)), shape=(len(self._ranges), size))
        result = milp(
            -np.array(self._gains),
            integrality=integrality,
            bounds=Bounds(low, high),
            constraints=LinearConstraint(matrix, *np.transpose(self._ranges)),
            options=dict(self._options),  # milp pops from it
        )
        return None if result.x is None else Solution(result.x, -result.fun, -result.mip_dual_bound)
