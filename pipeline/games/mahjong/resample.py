"""Redraws what the seat to act cannot see, so that a search can look ahead without reading it.

Every unseen tile is as likely to be in one place as in another: nothing is inferred from how the others have played.
"""

import numpy as np

from pipeline.envs.chance import below, seed_stream, shuffle, uniform
from pipeline.games.mahjong.compiled import inner, kernel, spliced
from pipeline.games.mahjong.layouts import CHOW, KONG_CONCEALED
from pipeline.games.mahjong.legality import NO_CLAIM, claims_of
from pipeline.games.mahjong.moves import gain, lose
from pipeline.games.mahjong.state import OVER, SEATS, TURNED_PLACE, Game, is_asked, seat_after, special_tiles
from pipeline.games.mahjong.study import count_unseen
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import COPIES, KINDS, RUN, TILES, count_bits, lowest


@inner
def _take_four(game: Game, unseen: np.ndarray) -> int:
    """Take a random ordinary tile whose four copies are all unseen. The true state shows that there is one."""
    tiles = 0
    for tile in range(KINDS):
        tiles |= (unseen[tile] == COPIES) << tile
    tiles &= ~special_tiles(game)
    for _ in range(below(game.chance, count_bits(tiles))):
        tiles &= tiles - 1
    unseen[lowest(tiles)] = 0
    return lowest(tiles)


@inner
def _redraw_concealed_kongs(game: Game, seat: int, unseen: np.ndarray) -> None:
    game.meld_tiles[seat] = 0
    for meld in range(game.melds[seat]):
        kind = game.meld_kind[seat, meld]
        if kind == KONG_CONCEALED:
            game.meld_tile[seat, meld] = _take_four(game, unseen)
        game.meld_tiles[seat] |= (RUN if kind == CHOW else 1) << game.meld_tile[seat, meld]


@inner
def _shuffle_unseen(game: Game, unseen: np.ndarray, pile: np.ndarray) -> None:
    """Put the unseen tiles at the start of `pile`, in random order."""
    size = 0
    for tile in range(KINDS):
        for _ in range(unseen[tile]):
            pile[size] = tile
            size += 1
    shuffle(game.chance, pile[:size])


@inner
def _redraw_hand(game: Game, seat: int, pile: np.ndarray) -> int:
    """Swap a seat's concealed tiles for the first of `pile`. Returns how many that took."""
    size = 0
    for tile in range(KINDS):
        while game.hands[seat, tile]:
            lose(game, seat, tile)
            size += 1
    for place in range(size):
        gain(game, seat, np.int64(pile[place]))
    return size


@inner
def _rebuild_wall(game: Game, pile: np.ndarray, missing: np.ndarray) -> None:
    """The undrawn places take the first of `pile`. The drawn ones tell who got what, so they are sorted."""
    for tile in range(KINDS):
        missing[tile] = COPIES
    missing[game.wall[TURNED_PLACE]] -= 1
    for place in range(game.front, game.back):
        game.wall[place] = pile[place - game.front]
        missing[game.wall[place]] -= 1
    tile = 0
    for place in range(TILES):
        if place != TURNED_PLACE and not game.front <= place < game.back:
            while missing[tile] == 0:
                tile += 1
            game.wall[place] = tile
            missing[tile] -= 1


@inner
def _priority(game: Game, seat: int) -> tuple[int, int]:
    """Seats are asked in falling order of this: the strongest claim, then nearness to the seat that offered."""
    strongest = NO_CLAIM
    while game.claims[seat] >> strongest + 1:
        strongest += 1
    return strongest, -((seat - game.turn) % SEATS)


@spliced
def _redraw_claims(game: Game, table: Tables) -> None:
    """The claims of the new hands. A seat that would have been asked before the one to act has passed."""
    game.claim = NO_CLAIM
    game.claimant = game.actor
    for seat in range(SEATS):
        if not is_asked(game) or seat == game.turn:
            game.claims[seat] = 0
        elif seat != game.actor:
            game.claims[seat] = claims_of(game, table, seat)
            if _priority(game, seat) > _priority(game, game.actor):
                game.claims[seat] = 0


@kernel
def resample(
    games: np.ndarray, table: Tables, rows: np.ndarray, seeds: np.ndarray, counts: np.ndarray, pile: np.ndarray
) -> None:
    """Redraw each of `rows` that is in play from its seed. `counts` [KINDS] and `pile` [TILES] are working space."""
    for place in range(len(rows)):
        game = games[rows[place]]
        if game.stage == OVER:
            continue
        seed_stream(game.chance, seeds[place])
        count_unseen(game, counts)
        for places in range(1, SEATS):
            _redraw_concealed_kongs(game, seat_after(game.actor, places), counts)
        _shuffle_unseen(game, counts, pile)
        dealt = 0
        for places in range(1, SEATS):
            dealt += _redraw_hand(game, seat_after(game.actor, places), pile[dealt:])
        _rebuild_wall(game, pile[dealt:], counts)
        _redraw_claims(game, table)
        game.veil = uniform(game.chance)
