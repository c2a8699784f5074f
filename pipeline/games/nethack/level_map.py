"""The memory of one level, and the ways across it. Cells are numbered row by row, with a border two cells wide."""

from enum import IntEnum
from typing import Any

import numpy as np
from nle import nethack
from numba import njit

from pipeline.games.nethack.glyphs import Occupant, Terrain, Thing

ROWS, COLUMNS = nethack.DUNGEON_SHAPE
BORDER = 2
WIDTH = COLUMNS + 2 * BORDER
CELLS = (ROWS + 2 * BORDER) * WIDTH
DIRECTIONS = ("north", "east", "south", "west", "north-east", "south-east", "south-west", "north-west")
KEYS = "kljhunby"
STRAIGHT = 4
"""The first four directions are orthogonal."""
SHIFTS = np.array([-WIDTH, 1, WIDTH, -1, 1 - WIDTH, 1 + WIDTH, WIDTH - 1, -WIDTH - 1])
NOWHERE = -1
DETOUR = 25
"""The steps that it is worth walking to avoid a trap, a boulder or a monster that is best left alone."""
SEARCH_COST = 3.0
LAST_RESORT = 1_000.0
"""Added to the distance of a place that is worth a visit only while no stairs are known."""
_BLANK = nethack.GLYPH_CMAP_OFF

CELL = np.dtype(
    [
        *((name, "i2") for name in ("glyph", "distance", "searched")),
        *((name, "i1") for name in ("terrain", "occupant", "thing", "heading")),
        ("barred", "u1"),
        *((name, "?") for name in ("wanted", "visited", "near", "inspected", "locked", "shunned", "lair")),
    ],
    align=True,
)
"""`near` cells were seen from beside them, so an unknown one is rock. `barred` has a bit for each direction in which a
step failed. `heading` is the first step of the way here. `inspected` things were stood on. `shunned` doors are
shops', and other `shunned` cells are no destination. On a `lair`, a monster that is best left alone was last seen.
"""
WAY = np.dtype([("cell", "i8"), ("distance", "i8"), ("heading", "i8"), ("score", "f8")])


class Place(IntEnum):
    """A kind of destination. `survey` finds the way to the best one of each kind."""

    STAIRS = 0
    FRONTIER = 1
    DOOR = 2
    LOCKED = 3
    ITEM = 4
    WANTED = 5
    SEARCH = 6
    MONSTER = 7
    CONTAINER = 8
    ALTAR = 9
    CORPSE = 10


def new_level_map() -> np.ndarray:
    """The cells, `CELL` [CELLS], of a level of which nothing has been seen."""
    cells = np.zeros((ROWS + 2 * BORDER, WIDTH), CELL)
    cells["near"] = True
    cells["glyph"] = _BLANK
    cells["near"][BORDER:-BORDER, BORDER:-BORDER] = False
    return cells.ravel()


def cell_at(x: int, y: int) -> int:
    """The number of the cell at the game's coordinates."""
    return (y + BORDER) * WIDTH + x + BORDER


@njit(cache=True)
def absorb(cells: np.ndarray, glyphs: np.ndarray, meanings: np.ndarray, hero: int, blind: bool) -> None:
    """Remember what the map shows. What a monster or a thing covers keeps its last terrain."""
    for y in range(ROWS):
        for x in range(COLUMNS):
            at = (y + BORDER) * WIDTH + x + BORDER
            cell = cells[at]
            if cell.glyph == glyphs[y, x] and not cell.occupant:
                continue
            meaning = meanings[glyphs[y, x]]
            cell.glyph = glyphs[y, x]
            cell.occupant = 0 if at == hero else meaning.occupant
            cell.lair |= Occupant.PARALYSING.value <= cell.occupant <= Occupant.PASSIVE.value
            if meaning.terrain:
                if meaning.terrain != cell.terrain:
                    cell.barred = 0
                cell.terrain = meaning.terrain
                cell.thing = 0
                cell.wanted = False
                cell.inspected = False
            elif meaning.thing:
                cell.thing = meaning.thing
                cell.wanted = meaning.wanted
            elif not meaning.occupant:
                cell.thing = 0
                cell.wanted = False
            if meaning.thing or (meaning.occupant and meaning.occupant != Occupant.ENGULFER):
                _must_be_open(cell)
    _must_be_open(cells[hero])
    cells[hero].visited = cells[hero].near = True
    for shift in SHIFTS:
        beside = cells[hero + shift]
        beside.near |= not blind
        beside.lair &= beside.occupant != Occupant.NONE


@njit(cache=True)
def _must_be_open(cell: Any) -> None:
    if cell.terrain == Terrain.CLOSED_DOOR:
        cell.terrain = Terrain.OPEN_DOOR
        cell.locked = False
    elif cell.terrain == Terrain.UNKNOWN:
        cell.terrain = Terrain.FLOOR


@njit(cache=True, forceinline=True)
def can_step(cells: np.ndarray, origin: int, direction: int, floating: bool) -> bool:
    """Whether the terrain and boulders allow a step in a direction."""
    start = cells[origin]
    shift = SHIFTS[direction]
    cell = cells[origin + shift]
    if cell.terrain < (Terrain.LIQUID.value if floating else Terrain.FLOOR.value) or start.barred >> direction & 1:
        return False
    if direction >= STRAIGHT and (cell.terrain == Terrain.OPEN_DOOR or start.terrain == Terrain.OPEN_DOOR):
        return False
    if cell.occupant == Occupant.BOULDER:
        beyond = cells[origin + 2 * shift]
        solid = beyond.terrain < Terrain.LIQUID.value and (beyond.terrain != Terrain.UNKNOWN or beyond.near)
        return not (floating or solid or beyond.occupant == Occupant.BOULDER)
    return True


@njit(cache=True)
def survey(cells: np.ndarray, hero: int, floating: bool, ways: np.ndarray) -> None:
    """Search the level breadth first from the hero, and fill `ways` with the way to each `Place`.

    Cells that are best avoided are entered only when all others have been.
    """
    for at in range(CELLS):
        cells[at].distance = NOWHERE
    for way in ways:
        _clear(way)
    queue = np.empty(CELLS, np.int64)
    avoided = np.empty(CELLS, np.int64)
    queue[0] = hero
    cells[hero].distance = 0
    cells[hero].heading = NOWHERE
    done = 0
    count = 1
    braved = 0
    put_off = 0
    while done < count or braved < put_off:
        if done == count:
            queue[count] = avoided[braved]
            count = count + 1
            braved = braved + 1
        origin = queue[done]
        done += 1
        _note_places(cells, origin, ways)
        for direction in range(len(SHIFTS)):
            cell = cells[origin + SHIFTS[direction]]
            if cell.distance != NOWHERE or not can_step(cells, origin, direction, floating):
                continue
            cell.distance = cells[origin].distance + 1
            cell.heading = direction if origin == hero else cells[origin].heading
            in_the_way = cell.lair or Occupant.BOULDER.value <= cell.occupant <= Occupant.PASSIVE.value
            if in_the_way or cell.terrain == Terrain.TRAP:
                cell.distance += DETOUR
                avoided[put_off] = origin + SHIFTS[direction]
                put_off += 1
            else:
                queue[count] = origin + SHIFTS[direction]
                count += 1
    frontier = ways[Place.FRONTIER.value]
    if frontier.score >= LAST_RESORT and ways[Place.STAIRS.value].cell != NOWHERE:
        _clear(frontier)
    if frontier.cell == NOWHERE:
        for at in queue[:count]:
            if not (cells[at].shunned or cells[at].lair):
                _consider(cells, at, ways[Place.SEARCH.value], _search_penalty(cells, at))


@njit(cache=True, forceinline=True)
def _clear(way: Any) -> None:
    way.cell = NOWHERE
    way.distance = NOWHERE
    way.heading = NOWHERE
    way.score = np.inf


@njit(cache=True, forceinline=True)
def _consider(cells: np.ndarray, at: int, way: Any, penalty: float) -> None:
    cell = cells[at]
    if cell.distance + penalty < way.score:
        way.cell = at
        way.distance = cell.distance
        way.heading = cell.heading
        way.score = cell.distance + penalty


@njit(cache=True, forceinline=True)
def _note_places(cells: np.ndarray, at: int, ways: np.ndarray) -> None:
    cell = cells[at]
    unseen = 0
    for direction in range(len(SHIFTS)):
        beside = cells[at + SHIFTS[direction]]
        unseen += beside.terrain == Terrain.UNKNOWN and not beside.near
        if beside.terrain == Terrain.CLOSED_DOOR and direction < STRAIGHT and not beside.shunned:
            _consider(cells, at, ways[Place.LOCKED.value if beside.locked else Place.DOOR.value], 0.0)
    if unseen and not cell.visited:
        _consider(cells, at, ways[Place.FRONTIER.value], -0.3 * unseen)
    elif (cell.thing and not cell.visited) or (cell.glyph == _BLANK and not cell.near):
        # The stairs may be under a thing, or where only a monster was seen in the dark.
        _consider(cells, at, ways[Place.FRONTIER.value], LAST_RESORT)
    if cell.terrain == Terrain.DOWN and not cell.shunned:
        _consider(cells, at, ways[Place.STAIRS.value], 0.0)
    if cell.terrain == Terrain.ALTAR:
        _consider(cells, at, ways[Place.ALTAR.value], 0.0)
    if cell.occupant == Occupant.HOSTILE:
        _consider(cells, at, ways[Place.MONSTER.value], 0.0)
    if cell.thing and cell.wanted:
        _consider(cells, at, ways[Place.WANTED.value], 0.0)
    if cell.thing == Thing.CORPSE:
        _consider(cells, at, ways[Place.CORPSE.value], 0.0)
    if cell.thing >= Thing.CONTAINER.value and not (cell.inspected or cell.shunned):
        _consider(cells, at, ways[Place.ITEM.value if cell.thing == Thing.USEFUL else Place.CONTAINER.value], 0.0)


@njit(cache=True)
def _search_penalty(cells: np.ndarray, at: int) -> float:
    """Dead ends come first, then walls with room behind them. A place loses its appeal as it is searched."""
    cell = cells[at]
    exits = 0
    best = np.inf
    for shift in SHIFTS[:STRAIGHT]:
        exits += cells[at + shift].terrain >= Terrain.CLOSED_DOOR.value
    if exits <= 1 and cell.terrain in (Terrain.CORRIDOR.value, Terrain.DOORWAY.value, Terrain.OPEN_DOOR.value):
        best = SEARCH_COST * cell.searched
    for shift in SHIFTS[:STRAIGHT]:
        beside = cells[at + shift]
        if beside.terrain <= Terrain.WALL.value:
            room = _room_beyond(cells, at, shift)
            reluctance = 60.0 if beside.terrain == Terrain.WALL else 140.0
            best = min(best, reluctance + 3 * SEARCH_COST * beside.searched - 1.5 * room + 100.0 * (room < 6))
    return best


@njit(cache=True)
def _room_beyond(cells: np.ndarray, at: int, shift: int) -> int:
    """Unknown cells in three lines that lead away through a wall."""
    room = 0
    aside = 1 if abs(shift) == WIDTH else WIDTH
    for line in (at - 2 * aside, at, at + 2 * aside):
        for step in range(2, 12):
            cell = cells[line + step * shift]
            if cell.terrain != Terrain.UNKNOWN or cell.near:
                break
            room += 1
    return room
