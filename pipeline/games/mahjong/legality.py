"""What the seat to act may do: as a mask, and as a verdict on one action that never reads the mask."""

from typing import Any

import numpy as np

from pipeline.games.mahjong.compiled import inner, kernel, spliced
from pipeline.games.mahjong.layouts import (
    CHOW,
    DISCARD,
    KONG_CONCEALED,
    KONG_EXPOSED,
    KONG_LAZY,
    KONG_RED,
    KONG_SKIN,
    KONG_SUPPLEMENT,
    PASS,
    PONG,
    TYPES,
    WIN,
)
from pipeline.games.mahjong.scoring import can_win
from pipeline.games.mahjong.state import (
    AFTER_DRAW,
    ON_DISCARD,
    OVER,
    SETS,
    Game,
    is_asked,
    is_special,
    seat_after,
    special_tiles,
)
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import COPIES, RED, among, lowest, run_starts

CHOW_CLAIMS = 3
PONG_CLAIM, KONG_CLAIM, WIN_CLAIM = range(CHOW_CLAIMS, CHOW_CLAIMS + 3)
"""Claims are numbered by strength. A chow's number is the place of the claimed tile in its run."""
NO_CLAIM = -1
NO_MELD = -1


@inner
def single_kong(game: Game, tile: int) -> int:
    """The action type that lays down a special tile."""
    if tile == RED:
        return KONG_RED
    return KONG_LAZY if tile == game.wild else KONG_SKIN


@inner
def single_kong_index(game: Game, codec: Any, tile: int) -> int:
    """The index of the action that lays down a special tile."""
    kind = single_kong(game, tile)
    return codec.starts[kind] + (0 if codec.exclusive and kind != KONG_SKIN else tile)


@inner
def claim_index(codec: Any, claim: int) -> int:
    """The index of the action that makes a claim."""
    if claim < CHOW_CLAIMS:
        return codec.starts[CHOW] + claim
    return codec.starts[PONG if claim == PONG_CLAIM else KONG_EXPOSED if claim == KONG_CLAIM else WIN]


@inner
def decode(game: Game, codec: Any, index: int) -> tuple[int, int]:
    """An index as its type and its tile or chow place. A red or wild kong's one bit takes its tile from the game."""
    kind = 0
    for later in range(1, TYPES):
        kind += index >= codec.starts[later]
    if codec.exclusive and kind in (KONG_RED, KONG_LAZY):
        return kind, RED if kind == KONG_RED else game.wild
    return kind, index - codec.starts[kind]


@inner
def find_pong(game: Game, seat: int, tile: int) -> int:
    """The place among a seat's melds of its pong of this tile, or `NO_MELD`."""
    for meld in range(game.melds[seat]):
        if game.meld_kind[seat, meld] == PONG and game.meld_tile[seat, meld] == tile:
            return meld
    return NO_MELD


@inner
def _can_chow(game: Game, seat: int, place: int) -> bool:
    return among(run_starts(game.more_than[seat, 0] | 1 << game.tile) << place, game.tile)


@spliced
def claims_of(game: Game, table: Tables, seat: int) -> int:
    """A bit for each claim that a seat has on the tile on offer."""
    claims = can_win(game, table, seat) << WIN_CLAIM
    if game.stage == ON_DISCARD:
        held = game.hands[seat, game.tile]
        claims |= (held >= 2) << PONG_CLAIM | (held == 3) << KONG_CLAIM
        for place in range(CHOW_CLAIMS if seat == seat_after(game.turn, 1) else 0):
            claims |= _can_chow(game, seat, place) << place
    return claims


@inner
def _mask_claims(game: Game, codec: Any, mask: np.ndarray) -> None:
    for claim in range(WIN_CLAIM + 1):
        mask[claim_index(codec, claim)] = among(game.claims[game.actor], claim)
    mask[codec.starts[PASS]] = True


@spliced
def _mask_turn(game: Game, table: Tables, codec: Any, mask: np.ndarray) -> None:
    seat = game.actor
    hand = game.hands[game.actor]
    discards = mask[codec.starts[DISCARD] : codec.starts[DISCARD + 1]]
    for tile in range(len(discards)):
        discards[tile] = hand[tile] > 0
    specials = special_tiles(game)
    fours = game.more_than[seat, COPIES - 1]
    while specials:
        tile = lowest(specials)
        specials &= specials - 1
        mask[single_kong_index(game, codec, tile)] = hand[tile] > 0
        discards[tile] &= not codec.exclusive
    while fours:
        mask[codec.starts[KONG_CONCEALED] + lowest(fours)] = True
        fours &= fours - 1
    for meld in range(SETS):
        tile = game.meld_tile[seat, meld]
        mask[codec.starts[KONG_SUPPLEMENT] + tile] |= (game.meld_kind[seat, meld] == PONG) & (hand[tile] > 0)
    mask[codec.starts[WIN]] = game.stage == AFTER_DRAW and can_win(game, table, seat)


@kernel
def fill_masks(games: np.ndarray, tables: np.ndarray, codecs: np.ndarray, masks: np.ndarray) -> None:
    """Write each game's action mask into `masks`, bool [B, T], which comes in cleared."""
    for row in range(len(games)):
        if is_asked(games[row]):
            _mask_claims(games[row], codecs[0], masks[row])
        elif games[row].stage != OVER:
            _mask_turn(games[row], tables[0], codecs[0], masks[row])


@inner
def _permits_claim(game: Game, kind: int, place: int) -> bool:
    if kind == PASS or game.stage != ON_DISCARD:
        return kind == PASS
    if kind == CHOW:
        return game.actor == seat_after(game.turn, 1) and _can_chow(game, game.actor, place)
    held = game.hands[game.actor, game.tile]
    return (kind == PONG and held >= 2) or (kind == KONG_EXPOSED and held >= 3)


@inner
def _permits_move(game: Game, codec: Any, kind: int, tile: int) -> bool:
    held = game.hands[game.actor, tile]
    if held == 0:
        return False
    if is_special(game, tile):
        return kind == single_kong(game, tile) or (kind == DISCARD and not codec.exclusive)
    if kind == KONG_SUPPLEMENT:
        return find_pong(game, game.actor, tile) != NO_MELD
    return kind == DISCARD or (kind == KONG_CONCEALED and held == COPIES)


@kernel
def permits(game: Game, table: Tables, codec: Any, index: int) -> bool:
    """Whether the seat to act may play an index, by the rules and without the mask."""
    if game.stage == OVER or not 0 <= index < codec.starts[-1]:
        return False
    kind, parameter = decode(game, codec, index)
    if kind == WIN:
        return (game.stage == AFTER_DRAW or is_asked(game)) and can_win(game, table, game.actor)
    return _permits_claim(game, kind, parameter) if is_asked(game) else _permits_move(game, codec, kind, parameter)
