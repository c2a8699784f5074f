"""What each holding within one group of tiles can become.

A holding's key has one base-5 digit for each rank. Its targets are 0 to 4 sets with no pair, any pair or a
2/5/8 pair. For each kind of pair, `cover` is the fewest sets that, with that pair, contain the whole holding:
wilds make up the rest. For each target, `reach` packs how many of the tiles fit it, and which ranks would add one.
"""

from functools import cache
from typing import Any, TypeAlias

import numpy as np

from pipeline.games.mahjong.compiled import SOURCE_DIGEST, inner, kernel, spliced
from pipeline.games.mahjong.state import HAND_SIZE, SETS
from pipeline.games.mahjong.tiles import COPIES, EAST, EYES, KINDS, RANKS, among

BASE = COPIES + 1
PLACE_VALUE = BASE ** np.arange(RANKS)
HONOUR_RANKS = KINDS - EAST
HONOUR_KEYS = BASE**RANKS
"""Added to the key of the honours, which make no runs."""
KEYS = HONOUR_KEYS + BASE**HONOUR_RANKS
MOST_TILES = HAND_SIZE + 1
HOLDINGS = 405_350 + 43_130
"""The keys of a suit, and of the honours, with at most `MOST_TILES`."""

NO_PAIR, EYE_PAIR, ANY_PAIR = range(3)
PAIRS = 3
FIRST_TARGET = BARE, WITH_EYES, WITH_PAIR = tuple(range(0, PAIRS * (SETS + 1), SETS + 1))
"""A target is one of these plus its number of sets. `fits` reads whole `Lanes` from the first two."""
TARGETS = 16
"""Padded, so that a holding's row is one vector register."""
FITTING = 1 << RANKS
"""In `reach`, the unit of the count. The bits below it are the ranks."""

Tables: TypeAlias = Any
TABLES = np.dtype(
    [
        ("reach", np.int16, (HOLDINGS, TARGETS)),
        ("cover", np.int8, (HOLDINGS, PAIRS)),
        ("row", np.uint32, (KEYS,)),
        (f"source_{SOURCE_DIGEST}", np.bool_),
    ],
    align=True,
)


@cache
def tables() -> np.ndarray:
    """The look-up tables, `TABLES` [1]. They are built at the first call."""
    suit = _tile_totals(RANKS)
    honours = _tile_totals(HONOUR_RANKS)
    totals = np.concatenate([suit, honours])
    keys = np.flatnonzero(totals <= MOST_TILES)
    built = np.zeros(1, TABLES)
    built["row"][0, keys] = np.arange(HOLDINGS)
    _build(built[0], keys, totals[keys])
    return built


def _tile_totals(ranks: int) -> np.ndarray:
    totals = np.zeros(1, np.int8)
    for _ in range(ranks):
        totals = np.add.outer(np.arange(BASE, dtype=np.int8), totals).ravel()
    return totals


@inner
def key_step(tile: int, group: int) -> int:
    """What one such tile adds to the key of a group."""
    rank = tile - group * RANKS
    return PLACE_VALUE[rank] if 0 <= rank < RANKS else 0


@inner
def _held(key: int, rank: int) -> int:
    return int(np.uint32(key % HONOUR_KEYS) // np.uint32(PLACE_VALUE[rank])) % BASE  # 32 bits divide faster


@spliced
def _fill_cover(table: Tables, row: int, key: int) -> None:
    """The lowest tile lies in a triplet, a run or the pair, which may as well take all that it can."""
    rank = 0
    while _held(key, rank) == 0:
        rank += 1
    suited = key < HONOUR_KEYS
    but_triplet = table.row[key - min(_held(key, rank), 3) * PLACE_VALUE[rank]]
    but_pair = table.row[key - min(_held(key, rank), 2) * PLACE_VALUE[rank]]
    for member in range(rank, min(rank + 3, RANKS) if suited else rank + 1):
        key -= min(_held(key, member), 1) * PLACE_VALUE[member]
    but_run = table.row[key]
    for pair in range(PAIRS):
        sets = 1 + min(table.cover[but_triplet, pair], table.cover[but_run, pair])
        if pair == ANY_PAIR or (pair == EYE_PAIR and suited and among(EYES, rank)):
            sets = min(sets, table.cover[but_pair, NO_PAIR])
        table.cover[row, pair] = sets


@spliced
def _fill_reach(table: Tables, row: int, key: int, total: int) -> None:
    """All of a holding fits a target, or one tile is idle. Smaller holdings learn here which ranks help them."""
    reach = table.reach[row]
    for pair in range(PAIRS):
        for sets in range(table.cover[row, pair], SETS + 1):
            reach[FIRST_TARGET[pair] + sets] = total * FITTING
    for rank in range(RANKS):
        if _held(key, rank):
            smaller = table.reach[table.row[key - PLACE_VALUE[rank]]]
            for aim in range(TARGETS):
                reach[aim] = max(reach[aim], smaller[aim] & -FITTING)
    for rank in range(RANKS):
        if _held(key, rank):
            smaller = table.reach[table.row[key - PLACE_VALUE[rank]]]
            for aim in range(TARGETS):
                smaller[aim] |= (reach[aim] > smaller[aim]) << rank


@kernel
def _build(table: Tables, keys: np.ndarray, totals: np.ndarray) -> None:
    for row in range(len(keys)):
        if totals[row]:
            _fill_cover(table, row, keys[row])
            _fill_reach(table, row, keys[row], totals[row])
