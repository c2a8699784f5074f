"""Fill in observations. Only `_reveal` reads what the seat to act cannot see."""

from typing import Any, TypeAlias

import numpy as np

from pipeline.envs.mahjong.compiled import inner, kernel
from pipeline.envs.mahjong.features import (
    DISCARDED_BY,
    HELD,
    IS_BEST,
    IS_EYE,
    IS_FRESH,
    IS_SPARE,
    IS_WILD,
    MELDED_BY,
    ONE,
    SPARE,
    UNSEEN,
    WILD,
)
from pipeline.envs.mahjong.layouts import KONG_CONCEALED
from pipeline.envs.mahjong.scoring import SEA_FLOOR_TILES
from pipeline.envs.mahjong.state import (
    AFTER_CLAIM,
    AFTER_DRAW,
    OVER,
    SEATS,
    Game,
    is_asked,
    seat_after,
    special_tiles,
    tiles_left,
)
from pipeline.envs.mahjong.study import (
    CLAIM_ROWS,
    ROWS,
    WILD_ROW,
    count_unseen,
)
from pipeline.envs.mahjong.tables import Tables
from pipeline.envs.mahjong.tiles import COPIES, EYES, KINDS, RANKS, among, lowest

View: TypeAlias = Any
"""One row of features, as a `VIEW` record."""

PER_COPY = ONE // 2


@inner
def _show_tiles(game: Game, view: View) -> None:
    hand = game.hands[game.actor]
    count_unseen(game, view.unseen)
    for tile in range(KINDS):
        view.hand[tile] = hand[tile]
        view.table[tile, HELD] = hand[tile] * PER_COPY
        view.table[tile, UNSEEN] = view.unseen[tile] * (ONE // COPIES)
        view.table[tile, IS_EYE] = among(EYES, tile) * ONE
    specials = special_tiles(game)
    while specials:
        tile = lowest(specials)
        specials &= specials - 1
        view.special[tile] = WILD if tile == game.wild else SPARE
        view.table[tile, IS_WILD if tile == game.wild else IS_SPARE] = ONE
    for place in range(SEATS):
        seat = seat_after(game.actor, place)
        for tile in range(KINDS):
            view.table[tile, DISCARDED_BY + place] = game.discards[seat, tile] * PER_COPY
        laid_down = game.meld_tiles[seat] | special_tiles(game)
        while laid_down:
            tile = lowest(laid_down)
            laid_down &= laid_down - 1
            view.table[tile, MELDED_BY + place] = (game.melded[seat, tile] + game.singles[seat, tile]) * PER_COPY
    if game.stage != AFTER_CLAIM:
        view.table[game.tile, IS_FRESH] = ONE
    for row in range(CLAIM_ROWS if is_asked(game) else WILD_ROW, ROWS):
        tile = game.wild if row == WILD_ROW else game.tile
        for column in range(IS_BEST):
            view.table[row, column] = view.table[tile, column]


@inner
def _show_seats(game: Game, view: View) -> None:
    for place in range(SEATS):
        seat = seat_after(game.actor, place)
        view.dealer[place] = seat == game.dealer
        view.offered_by[place] = is_asked(game) and seat == game.turn
        view.doublings[place] = game.doublings[seat]
        view.open[place], view.has_chow[place] = game.claimed[seat] > 0, game.chows[seat] > 0
        view.melds[place] = game.melds[seat]
        view.wild_kongs[place] = game.singles[seat, game.wild]
        for meld in range(game.melds[seat]):
            if game.meld_kind[seat, meld] != KONG_CONCEALED or place == 0:
                view.meld_groups[place, game.meld_tile[seat, meld] // RANKS] += 1


@inner
def _show_moment(game: Game, view: View) -> None:
    view.stage[game.stage - AFTER_DRAW] = 1
    view.replacement[0] = game.stage == AFTER_DRAW and game.replacement
    view.spares[0] = game.spares[game.actor]
    view.wall_left[0] = tiles_left(game)
    view.sea_floor[0] = tiles_left(game) <= SEA_FLOOR_TILES
    for count in range(len(view.wilds)):
        view.wilds[count] = game.hands[game.actor, game.wild] > count


@inner
def _reveal(game: Game, view: View) -> None:
    view.revealed[0] = 1
    for place in range(1, SEATS):
        seat = seat_after(game.actor, place)
        for tile in range(KINDS):
            view.other_hands[place - 1, tile] = game.hands[seat, tile]
        for meld in range(game.melds[seat]):
            if game.meld_kind[seat, meld] == KONG_CONCEALED:
                view.other_hands[place - 1, game.meld_tile[seat, meld]] = COPIES
    for place in range(game.back - game.front):
        view.wall[place] = 1 + game.wall[game.front + place]


@kernel
def fill_views(games: np.ndarray, table: Tables, hidden_share: float, views: np.ndarray) -> None:
    """`views` comes in cleared. Each shows only what a player sees with probability `hidden_share`."""
    for row in range(len(games)):
        game, view = games[row], views[row]
        if game.stage != OVER:
            _show_tiles(game, view)
            _show_seats(game, view)
            _show_moment(game, view)
            if game.veil >= hidden_share:
                _reveal(game, view)
