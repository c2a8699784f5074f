"""What each step would mean to a hero who is chased: whether the monster could strike there, and where it leads."""

from typing import NamedTuple

import numpy as np
from nle import nethack
from numba import njit

from pipeline.games.nethack.glyphs import Occupant, Terrain
from pipeline.games.nethack.level_map import CELLS, NOWHERE, SHIFTS, WIDTH, can_step
from pipeline.games.nethack.sight import RANGE

ESCAPE = ("in_reach", "in_line", "away", "onward", "backward", "exits")
"""The atoms of a direction that `see_escapes` writes, in order."""
FAR_ENOUGH = 6
"""A place to explore gains nothing by being more steps than this from the pursuer."""
OUTWARD = 0.7
"""The steps that it is worth walking to explore one cell farther from where the level began."""
_CLOUD = nethack.GLYPH_CMAP_OFF + 40


class Pursuer(NamedTuple):
    """A far stronger monster, as it was last seen."""

    cell: int
    glyph: int
    turn: int


@njit(cache=True)
def refuge(cells: np.ndarray, pursuer: int, entrance: int) -> int:
    """The cell from which to explore on: near the hero, and far from the pursuer and the entrance. Or NOWHERE."""
    best = NOWHERE
    least = np.inf
    for at in range(CELLS):
        if cells[at].distance <= 0 or cells[at].visited:
            continue
        unseen = 0
        for shift in SHIFTS:
            unseen += cells[at + shift].terrain == Terrain.UNKNOWN and not cells[at + shift].near
        cost = cells[at].distance - 0.3 * unseen - min(_gap(at, pursuer), FAR_ENOUGH) - OUTWARD * _span(at, entrance)
        if unseen and cost < least:
            best = at
            least = cost
    return best


@njit(cache=True)
def see_escapes(cells: np.ndarray, hero: int, pursuer: int, shoots: bool, goal: int, floating: bool) -> np.ndarray:
    """float32 [8, len(ESCAPE)], zero where no step can be taken. `goal` is a cell, or NOWHERE."""
    to_goal = _distances_from(cells, goal, floating)
    in_sight = cells[pursuer].occupant == Occupant.HOSTILE
    seen = np.zeros((len(SHIFTS), len(ESCAPE)), np.float32)
    for direction, shift in enumerate(SHIFTS):
        to = hero + shift
        if not can_step(cells, hero, direction, floating) or cells[to].occupant >= Occupant.PEACEFUL.value:
            continue
        exits = 0
        for onward, further in enumerate(SHIFTS):
            exits += _gap(to + further, pursuer) > _gap(to, pursuer) and can_step(cells, to, onward, floating)
        flags = (
            in_sight and _gap(to, pursuer) == 1 and cells[to].terrain != Terrain.DOWN,
            shoots and _could_shoot(cells, pursuer, to),
            _gap(to, pursuer) > _gap(hero, pursuer),
            0 <= to_goal[to] < to_goal[hero],
            to_goal[to] > to_goal[hero],
        )
        for column, flag in enumerate(flags):
            seen[direction, column] = flag
        seen[direction, len(flags)] = exits / 3
    return seen


@njit(cache=True)
def _gap(first: int, second: int) -> int:
    """The steps between two cells in the open."""
    return max(abs(first // WIDTH - second // WIDTH), abs(first % WIDTH - second % WIDTH))


@njit(cache=True)
def _span(first: int, second: int) -> float:
    """The distance between two cells as the crow flies."""
    return np.hypot(first // WIDTH - second // WIDTH, first % WIDTH - second % WIDTH)


@njit(cache=True)
def _could_shoot(cells: np.ndarray, monster: int, target: int) -> bool:
    """A monster first steps toward its target, and then shoots along a clear line, unless it is beside it."""
    start = monster
    for shift in SHIFTS:
        terrain = cells[monster + shift].terrain
        walkable = terrain >= Terrain.FLOOR.value or terrain == Terrain.UNKNOWN
        if walkable and _span(monster + shift, target) < _span(start, target):
            start = monster + shift
    if _gap(start, target) <= 1:
        return False
    for shift in SHIFTS:
        for at in range(start + shift, start + (RANGE + 1) * shift, shift):
            if at == target:
                return True
            if cells[at].glyph == _CLOUD or _is_solid(cells, at):
                break
    return False


@njit(cache=True)
def _is_solid(cells: np.ndarray, at: int) -> bool:
    """The border of the map is solid too, so no line leaves the array."""
    cell = cells[at]
    return cell.terrain < Terrain.LIQUID.value and (cell.terrain != Terrain.UNKNOWN or cell.near)


@njit(cache=True)
def _distances_from(cells: np.ndarray, start: int, floating: bool) -> np.ndarray:
    """int16 [CELLS]: the steps from `start` over known ground, or NOWHERE."""
    distances = np.full(CELLS, NOWHERE, np.int16)
    if start == NOWHERE:
        return distances
    distances[start] = 0
    queue = [start]
    for origin in queue:
        for direction, shift in enumerate(SHIFTS):
            if distances[origin + shift] == NOWHERE and can_step(cells, origin, direction, floating):
                distances[origin + shift] = distances[origin] + 1
                queue.append(origin + shift)
    return distances
