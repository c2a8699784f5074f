"""The 34 kinds of tile. A set of kinds is an integer with one bit for each."""

from pipeline.games.mahjong.compiled import inner
from pipeline.games.mahjong.lanes import Ints, population

KINDS = 34
COPIES = 4
RANKS = 9
SUITS = 3
TILES = KINDS * COPIES
GROUPS = 4
"""`tile // RANKS` is a tile's group: a suit, or the honours."""
HONOUR_GROUP = 3
EAST, SOUTH, WEST, NORTH, RED, GREEN, WHITE = range(27, 34)
NO_TILE = -1

TILE_NAMES = (
    *(f"{rank}{suit}" for suit in "msp" for rank in range(1, RANKS + 1)),
    *("east", "south", "west", "north", "red", "green", "white"),
)

ALL_TILES = (1 << KINDS) - 1
FIRST_SUIT = (1 << RANKS) - 1
RUN = 0b111
RUN_STARTS = sum(1 << tile for tile in range(EAST) if tile % RANKS < RANKS - 2)
HONOURS = ALL_TILES >> EAST << EAST
EYE_TILES = tuple(tile for tile in range(EAST) if tile % 3 == 1)
EYES = sum(1 << tile for tile in EYE_TILES)
"""The 2s, 5s and 8s, which the pair of a small win is made of."""

_HONOUR_CYCLE = (EAST, SOUTH, WEST, NORTH, GREEN, WHITE)


def _shift(tile: int, steps: int) -> int:
    if tile < EAST:
        return tile // RANKS * RANKS + (tile + steps) % RANKS
    place = _HONOUR_CYCLE.index(NORTH if tile == RED else tile)
    return _HONOUR_CYCLE[(place + steps) % len(_HONOUR_CYCLE)]


WILD_FOR = tuple(_shift(turned, 1) for turned in range(KINDS))
SKINS_FOR = tuple(1 << _shift(turned, 0) | 1 << _shift(turned, -1) for turned in range(KINDS))


@inner
def among(tiles: int, tile: int) -> bool:
    """Whether a set holds a tile."""
    return tiles >> tile & 1 == 1


@inner
def run_starts(tiles: int) -> int:
    """The lowest tile of each run that lies within the set."""
    return tiles & tiles >> 1 & tiles >> 2 & RUN_STARTS


@inner
def count_bits(bits: Ints) -> Ints:
    """The size of a set."""
    return population(bits)


@inner
def lowest(tiles: int) -> int:
    """The lowest tile of a set that is not empty."""
    return count_bits((tiles & -tiles) - 1)
