"""Kernels that weigh a belief against the current goal: confidence, uncertainty and the way to go."""

from typing import Any

import numpy as np
from numba import njit

from pipeline.belief.atoms import tell
from pipeline.belief.feasibility import best_fit, entity_of, support
from pipeline.belief.kinds import CONFLICTED, DOUBTED
from pipeline.belief.tables import FIRST, NOBODY, SECOND, Source

NO_WAY = 20.0
"""The path length where no chain of the goal's edges reaches it."""


@njit(cache=True)
def appraise(
    atoms: np.ndarray,
    alive: np.ndarray,
    conditions: np.ndarray,
    edges: np.ndarray,
    serving: np.ndarray,
    operators: int,
    now: int,
    known: float,
    needed: np.ndarray,
    unmet: np.ndarray,
    ever_met: np.ndarray,
    standing: Any,
) -> None:
    """Weigh the belief against the goal, and write the confidence and the uncertainty to `standing`.

    Each edge counts with the arguments that fit it best. `operators` is the first operator's entity. Also writes
    `needed` [E, C], the atoms that the goal's edges rest on, and for their preconditions `unmet` and `ever_met`. An
    operator exists as an entity while one of its preconditions is uncertain, so that it can be probed.
    """
    needed[:] = False
    alive[operators:] = False
    standing.confidence = standing.unsatisfied = standing.newly_met = 0
    for index in serving:
        edge = edges[index]
        fit, first, second = best_fit(atoms, alive, conditions, edge)
        standing.confidence = max(standing.confidence, fit)
        lacking = fit < 0
        for number in range(edge.needs.start, edge.needs.end):
            condition = conditions[number]
            unmet[number] = True
            if fit >= 0 or not _names_argument(condition):
                unmet[number] = support(atoms, condition, first, second) < known
                alive[operators + edge.operator] |= _need(atoms, condition, first, second, needed) < known
            lacking |= unmet[number] and _names_argument(condition)
            standing.unsatisfied += unmet[number]
            standing.newly_met += not unmet[number] and not ever_met[number]
            ever_met[number] |= not unmet[number]
        for number in range(edge.scene.start, edge.scene.end):
            if fit >= 0 or not _names_argument(conditions[number]):
                _need(atoms, conditions[number], first, second, needed)
        for number in range(edge.listings.start, edge.listings.end if lacking else 0):
            alive[operators + edge.operator] |= _need(atoms, conditions[number], NOBODY, NOBODY, needed) < known
    _take_stock(atoms, alive, operators, now, known, needed, standing)


@njit(cache=True, forceinline=True)
def _names_argument(condition: Any) -> bool:
    return condition.subject in (FIRST, SECOND) or condition.other in (FIRST, SECOND)


@njit(cache=True, forceinline=True)
def _need(atoms: np.ndarray, condition: Any, first: int, second: int, needed: np.ndarray) -> float:
    entity = entity_of(condition.subject, first, second)
    needed[entity, condition.column] = True
    return atoms[entity, condition.column].confidence


@njit(cache=True)
def _take_stock(
    atoms: np.ndarray, alive: np.ndarray, operators: int, now: int, known: float, needed: np.ndarray, standing: Any
) -> None:
    wanted = uncertain = standing.nodes = 0
    conflicted = False
    for entity in range(len(alive)):
        if not alive[entity]:
            continue
        if entity >= operators:
            tell(atoms, entity, DOUBTED, 1.0, 1.0, Source.SEEN.value, now, 0.0)
        for column in range(atoms.shape[1]):
            atom = atoms[entity, column]
            standing.nodes += atom.confidence >= known and atom.value != 0
            conflicted |= atom.rival_confidence > 0
            wanted += needed[entity, column]
            uncertain += needed[entity, column] and atom.confidence < known
    tell(atoms, 0, CONFLICTED, 1.0 * conflicted, 1.0, Source.SEEN.value, now, 0.0)
    standing.uncertainty = uncertain / max(wanted, 1)


@njit(cache=True)
def path_length(
    atoms: np.ndarray,
    conditions: np.ndarray,
    edges: np.ndarray,
    achieves: np.ndarray,
    serving: np.ndarray,
    reached: Any,
    unmet: np.ndarray,
    known: float,
) -> float:
    """The cost of reaching the goal by its edges, if no effect undid another and any entity would do."""
    costs = np.full(len(serving), NO_WAY)
    changed = True
    while changed:
        changed = False
        for at, index in enumerate(serving):
            edge = edges[index]
            cost = np.float64(edge.cost)
            for number in range(edge.needs.start, edge.needs.end):
                if unmet[number]:
                    cost += _cheapest(achieves, number, serving, costs)
            if cost < costs[at]:
                costs[at] = cost
                changed = True
    total = 0.0
    for number in range(reached.start, reached.end):
        if support(atoms, conditions[number], NOBODY, NOBODY) < known:
            total += _cheapest(achieves, number, serving, costs)
    return min(total, NO_WAY)


@njit(cache=True)
def _cheapest(achieves: np.ndarray, condition: int, serving: np.ndarray, costs: np.ndarray) -> float:
    cheapest = NO_WAY
    for at, index in enumerate(serving):
        if achieves[condition, index]:
            cheapest = min(cheapest, costs[at])
    return cheapest
