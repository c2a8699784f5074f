"""What a player knows of each species: how hard it is, whether it fears Elbereth, and whether its corpse is safe."""

import re
from functools import cache

import numpy as np
from nle import nethack

SPECIES = np.dtype(
    [
        *((name, "f4") for name in ("difficulty", "harm", "speed")),
        *((name, "?") for name in ("fearless", "shoots", "edible", "poisonous")),
    ]
)
"""`harm` is a rough count of the hit points that it takes in a turn, and `speed` is 1 for the hero's.
One that `shoots` breathes, spits or throws boulders. A `poisonous` corpse may be `edible` otherwise.
"""
NORMAL_SPEED = 12
UNSEEN = (4.0, 4.0, 1.0, False, False, False, False)
"""What is assumed of a monster that cannot be seen."""
_POISONOUS = 0x10000000
_ACIDIC = 0x08000000
_UNDEAD_OR_WERE = 0x2 | 0x4
_HUMAN = 0x8
_THROWS_ROCKS = 0x08000000
_YOUNG = re.compile("baby|hatchling")
_HARMFUL = re.compile(
    r"atrice|\bbat\b|dog$|cat$|kitten|yellow mold|violet fungus|mimic|chameleon|doppelganger|stalker|slime|nymph|"
    r"leprechaun|tengu|quantum|Medusa|pudding|ooze"
)
"""Corpses that petrify, stun, anger the dungeon, transform or teleport."""


@cache
def species() -> np.ndarray:
    """`SPECIES` by glyph, for monsters and for their corpses."""
    table = np.array([UNSEEN] * (nethack.MAX_GLYPH + 1), SPECIES)
    for number in range(nethack.NUMMONS):
        monster = nethack.permonst(number)
        symbol = nethack.class_sym.from_mlet(monster.mlet).sym
        forbidden = monster.mflags1 & _ACIDIC or monster.mflags2 & (_UNDEAD_OR_WERE | _HUMAN)
        table[[nethack.GLYPH_MON_OFF + number, nethack.GLYPH_BODY_OFF + number]] = (
            monster.difficulty,
            monster.difficulty * max(monster.mmove / NORMAL_SPEED, 1),
            monster.mmove / NORMAL_SPEED,
            symbol in "@A" or monster.mname == "minotaur",
            bool(monster.mflags2 & _THROWS_ROCKS) or (symbol in "DN" and not _YOUNG.search(monster.mname)),
            not (forbidden or _HARMFUL.search(monster.mname)),
            bool(monster.mflags1 & _POISONOUS),
        )
    return table
