"""What each glyph of the map stands for."""

import re
from enum import IntEnum
from functools import cache

import numpy as np
from nle import nethack


class Terrain(IntEnum):
    """What a cell's ground is. The order matters: from FLOOR on, it can be walked."""

    UNKNOWN = 0
    WALL = 1
    CLOSED_DOOR = 2
    LIQUID = 3
    FLOOR = 4
    CORRIDOR = 5
    DOORWAY = 6
    OPEN_DOOR = 7
    UP = 8
    DOWN = 9
    ALTAR = 10
    TRAP = 11


class Occupant(IntEnum):
    """What stands on a cell. A PASSIVE monster hurts only those who touch it."""

    NONE = 0
    PET = 1
    BOULDER = 2
    PEACEFUL = 3
    PARALYSING = 4
    PASSIVE = 5
    HOSTILE = 6
    ENGULFER = 7


class Thing(IntEnum):
    """What lies on a cell, in rising order of interest."""

    NONE = 0
    OTHER = 1
    CORPSE = 2
    CONTAINER = 3
    USEFUL = 4


MEANING = np.dtype([("terrain", "i1"), ("occupant", "i1"), ("thing", "i1"), ("wanted", "?")])
"""`wanted`: the goal's words name it."""
CONTAINERS = ("large box", "chest", "ice box")
KEYS = ("skeleton key", "key", "lock pick", "credit card")
USEFUL_CLASSES = (nethack.FOOD_CLASS, nethack.POTION_CLASS, nethack.WAND_CLASS)
_ALWAYS_PEACEFUL = 0x00200000
_PASSIVE = (
    "acid blob",
    "gas spore",
    "brown mold",
    "yellow mold",
    "green mold",
    "red mold",
    "blue jelly",
    "spotted jelly",
)
_TERRAINS = {
    Terrain.WALL: ("wall", "iron bars", "tree", "raised drawbridge"),
    Terrain.CLOSED_DOOR: ("closed door",),
    Terrain.LIQUID: ("water", "molten lava"),
    Terrain.CORRIDOR: ("corridor", "lit corridor"),
    Terrain.DOORWAY: ("doorway",),
    Terrain.OPEN_DOOR: ("open door",),
    Terrain.UP: ("staircase up", "ladder up"),
    Terrain.DOWN: ("staircase down", "ladder down"),
    Terrain.ALTAR: ("altar",),
}


@cache
def objects() -> list[tuple[str, str, int]]:
    """The name, the appearance (or the name again) and the class of each object. A glyph shows only the appearance."""
    found = [nethack.objclass(number) for number in range(nethack.NUM_OBJECTS)]
    names = [(nethack.OBJ_NAME(entry) or "", nethack.OBJ_DESCR(entry), ord(entry.oc_class)) for entry in found]
    return [(name, appearance or name, kind) for name, appearance, kind in names]


@cache
def meanings(goal: str) -> np.ndarray:
    """What each glyph stands for under a goal, `MEANING` by glyph. It is shared, so copy it before writing."""
    table = np.zeros(nethack.MAX_GLYPH + 1, MEANING)
    for number in range(nethack.NUMMONS):
        monster = nethack.permonst(number)
        table[nethack.GLYPH_MON_OFF + number] = (0, _temper(monster), 0, named_in(goal, monster.mname))
    table["occupant"][nethack.GLYPH_PET_OFF : nethack.GLYPH_PET_OFF + nethack.NUMMONS] = Occupant.PET
    table["occupant"][nethack.GLYPH_INVISIBLE] = Occupant.HOSTILE
    table["occupant"][nethack.GLYPH_WARNING_OFF : nethack.GLYPH_STATUE_OFF] = Occupant.HOSTILE
    table["occupant"][nethack.GLYPH_SWALLOW_OFF : nethack.GLYPH_WARNING_OFF] = Occupant.ENGULFER
    table["thing"][nethack.GLYPH_BODY_OFF : nethack.GLYPH_RIDDEN_OFF] = Thing.CORPSE
    table["thing"][nethack.GLYPH_STATUE_OFF : nethack.MAX_GLYPH] = Thing.OTHER
    for number, (_, looks, kind) in enumerate(objects()):
        useful = kind in USEFUL_CLASSES or looks in KEYS
        thing = Thing.CONTAINER if looks in CONTAINERS else Thing.USEFUL if useful else Thing.OTHER
        meaning = (0, Occupant.BOULDER, 0, False) if looks == "boulder" else (0, 0, thing, named_in(goal, looks))
        table[nethack.GLYPH_OBJ_OFF + number] = meaning
    for number in range(1, nethack.MAXPCHARS):
        glyph = nethack.GLYPH_CMAP_OFF + number
        words = nethack.symdef.from_idx(number).explanation
        named = next((terrain for terrain, names in _TERRAINS.items() if words in names), Terrain.FLOOR)
        table["terrain"][glyph] = Terrain.TRAP if nethack.glyph_is_trap(glyph) else named if words else Terrain.UNKNOWN
    return table


def named_in(goal: str, name: str) -> bool:
    """Whether the goal's text holds a name as whole words."""
    return bool(name) and re.search(rf"\b{re.escape(name)}\b", goal) is not None


def _temper(monster: "nethack.permonst") -> Occupant:
    if monster.mflags2 & _ALWAYS_PEACEFUL:
        return Occupant.PEACEFUL
    if monster.mname == "floating eye":
        return Occupant.PARALYSING
    return Occupant.PASSIVE if monster.mname in _PASSIVE else Occupant.HOSTILE
