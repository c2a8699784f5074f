"""Kernels that hold edges against a belief: their bindings, their chains, and how well they fit the scene."""

from typing import Any

import numpy as np
from numba import njit

from pipeline.belief.tables import ANY, AT_MOST, EQUAL, FIRST, LESS, MORE, NOBODY, SECOND, UNEQUAL

MOST_ASSUMED = 256


@njit(cache=True, forceinline=True)
def entity_of(subject: int, first: int, second: int) -> int:
    """The entity that a condition's subject stands for, given an edge's two arguments."""
    return first if subject == FIRST else second if subject == SECOND else subject


@njit(cache=True, forceinline=True)
def wanted_value(condition: Any, first: int, second: int) -> Any:
    """What a condition compares its atom with: a number, or an entity."""
    return condition.value if condition.other == NOBODY else np.float32(entity_of(condition.other, first, second))


@njit(cache=True)
def meets(atom: Any, condition: Any, first: int, second: int) -> bool:
    """Whether an atom's value passes a condition, whatever its confidence."""
    value = atom.value
    wanted = wanted_value(condition, first, second)
    test = condition.test
    if test in (EQUAL, UNEQUAL):
        return (value == wanted) == (test == EQUAL)
    if test == LESS:
        return value < wanted
    if test == AT_MOST:
        return value <= wanted
    return value > wanted if test == MORE else value >= wanted


@njit(cache=True, forceinline=True)
def support(atoms: np.ndarray, condition: Any, first: int, second: int) -> float:
    """The confidence that a condition holds: 0 where the atom says otherwise."""
    atom = atoms[entity_of(condition.subject, first, second), condition.column]
    return atom.confidence if meets(atom, condition, first, second) else 0.0


@njit(cache=True)
def hold(
    atoms: np.ndarray, conditions: np.ndarray, start: int, end: int, first: int, second: int, least: float
) -> bool:
    """Whether the conditions from `start` to `end` all have a support of `least` or more."""
    number = start
    while number < end and support(atoms, conditions[number], first, second) >= least:
        number += 1
    return number == end


@njit(cache=True, forceinline=True)
def exists(alive: np.ndarray, entity: int, other: int) -> bool:
    """Whether an entity can be an argument beside `other`. Two arguments are never the same entity."""
    return entity == NOBODY or (alive[entity] and entity != other)


@njit(cache=True)
def bind(
    atoms: np.ndarray,
    alive: np.ndarray,
    conditions: np.ndarray,
    edge: Any,
    given: tuple[int, int],
    least: float,
    found: np.ndarray,
) -> int:
    """Fill `found` [n, 2] with arguments under which every precondition is believed at `least`. Returns how many."""
    count = 0
    if not hold(atoms, conditions, edge.needs.start, edge.needs_first, NOBODY, NOBODY, least):
        return count
    for first in range(edge.first.start, edge.first.end):
        if not ((given[0] == ANY or given[0] == first) and exists(alive, first, NOBODY)):
            continue
        if not hold(atoms, conditions, edge.needs_first, edge.needs_second, first, NOBODY, least):
            continue
        for second in range(edge.second.start, edge.second.end):
            fits = (given[1] == ANY or given[1] == second) and exists(alive, second, first)
            if fits and hold(atoms, conditions, edge.needs_second, edge.needs.end, first, second, least):
                found[count, 0] = first
                found[count, 1] = second
                count += 1
                if count == len(found):
                    return count
    return count


@njit(cache=True)
def chain_holds(
    atoms: np.ndarray,
    alive: np.ndarray,
    conditions: np.ndarray,
    edges: np.ndarray,
    chain: np.ndarray,
    arguments: tuple[int, int],
    least: float,
) -> bool:
    """Whether each link is feasible once the effects of those before it are assumed. Leaves the belief as it was."""
    found = np.empty((1, 2), np.int64)
    places = np.empty((MOST_ASSUMED, 2), np.int64)
    before = np.empty((MOST_ASSUMED, 2), np.float32)
    assumed = 0
    holds = True
    for step in chain:
        link = edges[step.edge]
        given = (entity_of(step.first, arguments[0], arguments[1]), entity_of(step.second, arguments[0], arguments[1]))
        if not link.enabled:
            continue
        if not bind(atoms, alive, conditions, link, given, least, found):
            if step.optional:
                continue
            holds = False
            break
        for number in range(link.effects.start, min(link.effects.end, link.effects.start + MOST_ASSUMED - assumed)):
            effect = conditions[number]
            entity = entity_of(effect.subject, found[0, 0], found[0, 1])
            atom = atoms[entity, effect.column]
            places[assumed, 0] = entity
            places[assumed, 1] = effect.column
            before[assumed, 0] = atom.value
            before[assumed, 1] = atom.confidence
            atom.value = wanted_value(effect, found[0, 0], found[0, 1])
            atom.confidence = 1.0
            assumed += 1
    for undone in range(assumed - 1, -1, -1):
        atom = atoms[places[undone, 0], places[undone, 1]]
        atom.value = before[undone, 0]
        atom.confidence = before[undone, 1]
    return holds


@njit(cache=True)
def completeness(atoms: np.ndarray, conditions: np.ndarray, edge: Any, first: int, second: int) -> float:
    """The mean support of an edge's preconditions."""
    total = 0.0
    for number in range(edge.needs.start, edge.needs.end):
        total += support(atoms, conditions[number], first, second)
    return total / max(edge.needs.end - edge.needs.start, 1)


@njit(cache=True)
def similarity(atoms: np.ndarray, conditions: np.ndarray, edge: Any, first: int, second: int) -> float:
    """The cosine between the edge's scene atoms and what is believed of the relations that they name."""
    shared = 0.0
    believed = 0.0
    for number in range(edge.scene.start, edge.scene.end):
        condition = conditions[number]
        shared += support(atoms, condition, first, second)
        believed += atoms[entity_of(condition.subject, first, second), condition.column].confidence ** 2
    return shared / np.sqrt(believed * (edge.scene.end - edge.scene.start)) if shared else 0.0


@njit(cache=True)
def best_fit(atoms: np.ndarray, alive: np.ndarray, conditions: np.ndarray, edge: Any) -> tuple[float, int, int]:
    """The highest similarity times completeness, and its arguments. It is -1 if no entity fits an argument."""
    best = -1.0
    best_first = NOBODY
    best_second = NOBODY
    for first in range(edge.first.start, edge.first.end):
        if not exists(alive, first, NOBODY):
            continue
        for second in range(edge.second.start, edge.second.end):
            fit = completeness(atoms, conditions, edge, first, second) if exists(alive, second, first) else -1.0
            if fit > best:
                fit *= similarity(atoms, conditions, edge, first, second)
            if fit > best:
                best = fit
                best_first = first
                best_second = second
    return best, best_first, best_second
