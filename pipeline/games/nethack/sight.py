"""The kernel that turns the level map and the status line into the atoms that are on screen."""

import numpy as np
from nle import nethack
from numba import njit

from pipeline.games.nethack.glyphs import Occupant, Terrain, Thing
from pipeline.games.nethack.level_map import NOWHERE, SHIFTS, STRAIGHT, Place, can_step

RANGE = 8
NEARBY = 12
_TOWARD = np.arange(Place.MONSTER + 1)
"""The places that directions point to, in the order of their atoms."""

DIRECTION = (
    "passable monster hostile paralysing friend closed_door locked_door open_door trap liquid target target_wanted "
    "visited toward_stairs toward_frontier toward_door toward_locked toward_item toward_wanted toward_search "
    "toward_monster"
).split()
HERE = (
    "stairs_down stairs_up altar item useful wanted corpse container by_closed_door by_locked_door by_trap search_spot"
).split()
LEVEL = (
    "stairs_reachable frontier door locked_door item wanted searchable monster container altar corpse door_first "
    "item_near stairs_seen liquid stairs_nearness monster_nearness searched"
).split()
SELF = (
    "health power depth experience wounded hurt critical hungry weak satiated burdened overloaded blind confused "
    "levitating top_level has_gold threatened obstructed swallowed polymorphed"
).split()

_HP = nethack.NLE_BL_HP
_HP_MAX = nethack.NLE_BL_HPMAX
_POWER = nethack.NLE_BL_ENE
_POWER_MAX = nethack.NLE_BL_ENEMAX
_DEPTH = nethack.NLE_BL_DEPTH
_EXPERIENCE = nethack.NLE_BL_XP
_HUNGER = nethack.NLE_BL_HUNGER
_LOAD = nethack.NLE_BL_CAP
_GOLD = nethack.NLE_BL_GOLD
_HIT_DICE = nethack.NLE_BL_HD
CONDITION = nethack.NLE_BL_CONDITION
BLIND = nethack.BL_MASK_BLIND
FLOATING = nethack.BL_MASK_LEV
_DIZZY = nethack.BL_MASK_CONF | nethack.BL_MASK_STUN
_SATIATED = 0
_HUNGRY = 2
_WEAK = 3
_BURDENED = 1
_OVERTAXED = 4


@njit(cache=True)
def _write(row: np.ndarray, start: int, values: tuple) -> int:
    for at, value in enumerate(values):
        row[start + at] = value
    return start + len(values)


@njit(cache=True)
def danger(cells: np.ndarray, hero: int) -> bool:
    """Whether a hostile monster is adjacent."""
    count = 0
    for shift in SHIFTS:
        count += cells[hero + shift].occupant >= Occupant.HOSTILE.value
    return count > 0


@njit(cache=True)
def see_directions(
    cells: np.ndarray, meanings: np.ndarray, hero: int, status: np.ndarray, ways: np.ndarray, out: np.ndarray
) -> None:
    """Write the `DIRECTION` atoms of each neighbouring cell to `out` [8, len(DIRECTION)].

    One who is blind may step into the unknown, and one who is swallowed anywhere.
    """
    for direction, shift in enumerate(SHIFTS):
        cell = cells[hero + shift]
        row = out[direction]
        free = cell.occupant <= Occupant.BOULDER.value and can_step(
            cells, hero, direction, status[CONDITION] & FLOATING != 0
        )
        groping = cell.terrain == Terrain.UNKNOWN and not cell.near and not cells[hero].barred >> direction & 1
        shut = cell.terrain == Terrain.CLOSED_DOOR
        target = in_line(cells, hero, shift)
        seen = (
            free or groping or cell.occupant == Occupant.ENGULFER,
            Occupant.PARALYSING.value <= cell.occupant <= Occupant.HOSTILE.value,
            cell.occupant == Occupant.HOSTILE,
            cell.occupant == Occupant.PARALYSING,
            cell.occupant in (Occupant.PET.value, Occupant.PEACEFUL.value),
            shut,
            shut and cell.locked,
            cell.terrain == Terrain.OPEN_DOOR and not cell.occupant and not cell.thing,
            cell.terrain == Terrain.TRAP,
            cell.terrain == Terrain.LIQUID,
            target != NOWHERE,
            target != NOWHERE and meanings[cells[target].glyph].wanted,
            cell.visited,
        )
        start = _write(row, 0, seen)
        for place in _TOWARD:
            row[start + place] = ways[place].heading == direction


@njit(cache=True)
def in_line(cells: np.ndarray, at: int, shift: int) -> int:
    """The first monster in a straight line, if it is fair game."""
    for _ in range(RANGE):
        at += shift
        if cells[at].occupant:
            return at if Occupant.PARALYSING.value <= cells[at].occupant <= Occupant.HOSTILE.value else NOWHERE
        if cells[at].terrain < Terrain.LIQUID.value:
            break
    return NOWHERE


@njit(cache=True)
def see_here(cells: np.ndarray, hero: int, ways: np.ndarray, row: np.ndarray) -> None:
    """Write the `HERE` atoms, of the hero's own cell, to `row`."""
    cell = cells[hero]
    traps = 0
    for shift in SHIFTS:
        traps += cells[hero + shift].terrain == Terrain.TRAP
    seen = (
        cell.terrain == Terrain.DOWN,
        cell.terrain == Terrain.UP,
        cell.terrain == Terrain.ALTAR,
        cell.thing != Thing.NONE and cell.thing != Thing.CONTAINER,
        cell.thing == Thing.USEFUL and not cell.inspected,
        cell.thing != Thing.NONE and cell.wanted,
        cell.thing == Thing.CORPSE,
        cell.thing == Thing.CONTAINER and not cell.inspected,
        ways[Place.DOOR.value].distance == 0,
        ways[Place.LOCKED.value].distance == 0,
        traps > 0,
        ways[Place.SEARCH.value].distance == 0,
    )
    _write(row, 0, seen)


@njit(cache=True)
def see_level(cells: np.ndarray, ways: np.ndarray, row: np.ndarray) -> None:
    """Write the `LEVEL` atoms, of what can be reached, to `row`."""
    stairs = liquid = searched = 0
    for cell in cells:
        stairs += cell.terrain == Terrain.DOWN
        liquid += cell.terrain == Terrain.LIQUID
        searched += cell.searched
    for place, way in enumerate(ways):
        row[place] = way.cell != NOWHERE
    door_first = ways[Place.DOOR.value].score < ways[Place.FRONTIER.value].score
    start = _write(row, len(ways), (door_first, ways[Place.ITEM.value].score <= NEARBY, stairs > 0, liquid > 0))
    nearness = (1 / (1 + ways[Place.STAIRS.value].score / 8), 1 / (1 + ways[Place.MONSTER.value].score / 2))
    _write(row, start, (nearness[0], nearness[1], min(searched / 5_000, 1.0)))


@njit(cache=True)
def see_self(cells: np.ndarray, hero: int, status: np.ndarray, ways: np.ndarray, row: np.ndarray) -> None:
    """Write the `SELF` atoms to `row`. `critical` is the game's own measure of low health, at which a prayer heals."""
    health = status[_HP] / max(status[_HP_MAX], 1)
    hunger = status[_HUNGER]
    amounts = (health, status[_POWER] / max(status[_POWER_MAX], 1), status[_DEPTH] / 10, status[_EXPERIENCE] / 10)
    heading = NOWHERE
    for place in (Place.SEARCH.value, Place.LOCKED.value, Place.DOOR.value, Place.FRONTIER.value, Place.STAIRS.value):
        heading = heading if ways[place].cell == NOWHERE else ways[place].heading
    flags = (
        health < 0.8,
        health < 0.5,
        health < 1 and (status[_HP] <= 5 or health <= (1 / 5 if status[_EXPERIENCE] <= 5 else 1 / 7)),
        hunger >= _HUNGRY,
        hunger >= _WEAK,
        hunger == _SATIATED,
        status[_LOAD] >= _BURDENED,
        status[_LOAD] >= _OVERTAXED,
        status[CONDITION] & BLIND != 0,
        status[CONDITION] & _DIZZY != 0,
        status[CONDITION] & FLOATING != 0,
        status[_DEPTH] == 1,
        status[_GOLD] > 0,
        danger(cells, hero),
        heading != NOWHERE and cells[hero + SHIFTS[heading]].occupant == Occupant.PASSIVE,
        cells[hero + SHIFTS[STRAIGHT]].occupant == Occupant.ENGULFER or cells[hero - 1].occupant == Occupant.ENGULFER,
        status[_HIT_DICE] > 0,
    )
    _write(row, _write(row, 0, amounts), flags)


@njit(cache=True)
def see_all(
    cells: np.ndarray, meanings: np.ndarray, hero: int, status: np.ndarray, ways: np.ndarray, out: tuple
) -> None:
    """Fill the four arrays of `out`: the directions, here, the level and self."""
    directions, here, level, own = out
    see_directions(cells, meanings, hero, status, ways, directions)
    see_here(cells, hero, ways, here[0])
    see_level(cells, ways, level[0])
    see_self(cells, hero, status, ways, own[0])
