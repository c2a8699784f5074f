"""One hand in play, as a NumPy record that kernels read by field."""

from dataclasses import fields
from typing import Any, TypeAlias

import numpy as np

from pipeline.games.mahjong.compiled import inner
from pipeline.games.mahjong.settings import Rules
from pipeline.games.mahjong.tiles import COPIES, GROUPS, KINDS, RED, TILES, among

SEATS = 4
HAND_SIZE = 13
SETS = 4
NO_SEAT = -1
TURNED_PLACE = SEATS * HAND_SIZE + 1
LIVE_WALL = TILES - TURNED_PLACE - 1
RIVER_SIZE = LIVE_WALL + 2

OVER, AFTER_DRAW, AFTER_CLAIM, ON_DISCARD, ON_KONG = range(5)
"""Stages. In the last two, other seats are asked about the tile on offer."""

BIG_HANDS = (
    "all_triplets", "all_honours", "all_258", "one_suit",
    "fully_claimed", "kong_bloom", "sea_floor", "robbed_kong",
)  # fmt: skip
ALL_TRIPLETS = 1
ALL_HONOURS = 2
ALL_258 = 4
ONE_SUIT = 8
FULLY_CLAIMED = 16
KONG_BLOOM = 32
SEA_FLOOR = 64
ROBBED_KONG = 128

Game: TypeAlias = Any
"""One element of an array of `GAME`."""

GAME = np.dtype(
    [
        *((rule.name, np.int64) for rule in fields(Rules)),
        ("chance", np.uint64, (1,)),
        ("veil", np.float64),  # uniform, drawn at every step: decides what phase 2 shows
        # The deal
        ("wall", np.int8, (TILES,)),
        ("front", np.int64),  # wall[front:back] is undrawn
        ("back", np.int64),
        ("dealer", np.int64),
        ("wild", np.int64),
        ("skins", np.int64),  # a set of tiles
        # Each seat's tiles
        ("hands", np.int8, (SEATS, KINDS)),
        # An index of the hands' ordinary tiles: each group's key in the tables, and the sets of tiles
        # held more than 0, 1, 2 and 3 times.
        ("keys", np.int64, (SEATS, GROUPS)),
        ("more_than", np.int64, (SEATS, COPIES)),
        ("spares", np.int8, (SEATS,)),  # red dragons and skins in hand
        ("singles", np.int8, (SEATS, KINDS)),  # single-tile kongs
        ("discards", np.int8, (SEATS, KINDS)),  # claimed ones included
        ("melded", np.int8, (SEATS, KINDS)),  # laid face up in melds
        ("melds", np.int8, (SEATS,)),
        ("meld_kind", np.int8, (SEATS, SETS)),  # an action type; `DISCARD` in unused places
        ("meld_tile", np.int8, (SEATS, SETS)),  # a chow's lowest
        ("meld_source", np.int8, (SEATS, SETS)),
        ("claimed", np.int8, (SEATS,)),  # melds but for concealed kongs; a hand with one is open
        ("meld_tiles", np.int64, (SEATS,)),  # a set of tiles
        ("chows", np.int8, (SEATS,)),
        ("doublings", np.int8, (SEATS,)),  # log2 of the seat's own multiplier
        # The table
        ("shown", np.int8, (KINDS,)),  # everything that lies face up
        ("river_tile", np.int8, (RIVER_SIZE,)),  # unclaimed discards, in order
        ("river_seat", np.int8, (RIVER_SIZE,)),
        ("river_size", np.int64),
        # The turn
        ("stage", np.int64),
        ("turn", np.int64),  # the seat that drew, claimed or offered `tile`
        ("actor", np.int64),
        ("tile", np.int64),  # just drawn, or on offer
        ("replacement", np.bool_),  # `tile` was drawn for a kong
        ("claims", np.int16, (SEATS,)),  # for each seat not yet asked, a bit for each claim that it has
        ("claim", np.int64),  # the strongest claim made so far
        ("claimant", np.int64),
        # The result
        ("winner", np.int64),
        ("big_hands", np.int64),
        ("hard", np.bool_),
        ("dealt_in", np.int64),  # the seat whose discard or kong gave the winning tile
        ("payments", np.int64, (SEATS,)),
    ],
    align=True,
)


@inner
def seat_after(seat: int, places: int) -> int:
    """The seat that plays so many places later."""
    return (seat + places) % SEATS


@inner
def tiles_left(game: Game) -> int:
    """How many tiles can still be drawn."""
    return game.back - game.front - game.wall_reserve


@inner
def special_tiles(game: Game) -> int:
    """The set of the wild, the skins and the red dragon."""
    return game.skins | 1 << RED | 1 << game.wild


@inner
def is_special(game: Game, tile: int) -> bool:
    """Whether a tile is the wild, a skin or the red dragon."""
    return among(special_tiles(game), tile)


@inner
def is_asked(game: Game) -> bool:
    """Whether the seat to act is answering another's discard or kong, and not taking its own turn."""
    return game.stage >= ON_DISCARD
