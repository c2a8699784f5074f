"""Fill in observations. Only `_reveal` reads what the seat to act cannot see."""

from typing import Any, TypeAlias

import numpy as np

from pipeline.games.mahjong.compiled import inner, kernel, spliced
from pipeline.games.mahjong.features import (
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
from pipeline.games.mahjong.layouts import CHOW, KONG_CONCEALED
from pipeline.games.mahjong.scoring import SEA_FLOOR_TILES
from pipeline.games.mahjong.state import (
    AFTER_CLAIM,
    AFTER_DRAW,
    OVER,
    SEATS,
    SETS,
    Game,
    is_asked,
    seat_after,
    special_tiles,
    tiles_left,
)
from pipeline.games.mahjong.study import (
    CLAIM_ROWS,
    ROWS,
    WILD_ROW,
    count_unseen,
)
from pipeline.games.mahjong.tiles import COPIES, EYE_TILES, KINDS, RANKS, lowest

View: TypeAlias = Any
"""One row of features, as a `VIEW` record."""

PER_COPY = ONE // 2


@inner
def clear(records: np.ndarray, row: int) -> None:
    """Zero one record, as bytes."""
    records[row : row + 1].view(np.uint8)[:] = 0


@inner
def _show_tiles(game: Game, view: View) -> None:
    actor = game.actor
    count_unseen(game, view.unseen)
    for tile in range(KINDS):
        row = view.table[tile]
        held = game.hands[actor, tile]
        view.hand[tile] = held
        row[HELD] = held * PER_COPY
        row[UNSEEN] = view.unseen[tile] * (ONE // COPIES)
        for place in range(SEATS):
            row[DISCARDED_BY + place] = game.discards[seat_after(actor, place), tile] * PER_COPY
    for tile in EYE_TILES:
        view.table[tile, IS_EYE] = ONE
    view.table[game.tile, IS_FRESH] = (game.stage != AFTER_CLAIM) * ONE


@inner
def _show_specials(game: Game, view: View) -> None:
    actor = game.actor
    wild = game.wild
    specials = special_tiles(game)
    while specials:
        tile = lowest(specials)
        specials &= specials - 1
        view.special[tile] = WILD if tile == wild else SPARE
        view.table[tile, IS_WILD if tile == wild else IS_SPARE] = ONE
        for place in range(SEATS):
            view.table[tile, MELDED_BY + place] = game.singles[seat_after(actor, place), tile] * PER_COPY


@inner
def _show_meld(game: Game, place: int, meld: int, view: View) -> None:
    seat = seat_after(game.actor, place)
    kind = game.meld_kind[seat, meld]
    first = game.meld_tile[seat, meld]
    view.meld_groups[place, first // RANKS] += (kind != KONG_CONCEALED) | (place == 0)
    for member in range(3):
        tile = first + member * (kind == CHOW)
        view.table[tile, MELDED_BY + place] = game.melded[seat, tile] * PER_COPY


@inner
def _show_melds(game: Game, view: View) -> None:
    """A bit for each meld on the table makes one loop of unpredictable length, instead of four."""
    melds = 0
    for place in range(SEATS):
        melds |= (1 << game.melds[seat_after(game.actor, place)]) - 1 << place * SETS
    while melds:
        place, meld = divmod(lowest(melds), SETS)
        melds &= melds - 1
        _show_meld(game, place, meld, view)


@inner
def _repeat_rows(game: Game, view: View) -> None:
    """The rows after the tiles' own describe the tile on offer, and the wild."""
    for row in range(CLAIM_ROWS if is_asked(game) else WILD_ROW, ROWS):
        source = view.table[game.wild if row == WILD_ROW else game.tile]
        for column in range(IS_BEST):
            view.table[row, column] = source[column]


@inner
def _show_seats(game: Game, view: View) -> None:
    actor = game.actor
    view.dealer[(game.dealer - actor) % SEATS] = 1
    view.offered_by[(game.turn - actor) % SEATS] = is_asked(game)
    for place in range(SEATS):
        seat = seat_after(actor, place)
        view.doublings[place] = game.doublings[seat]
        view.open[place] = game.claimed[seat] > 0
        view.has_chow[place] = game.chows[seat] > 0
        view.melds[place] = game.melds[seat]
        view.wild_kongs[place] = game.singles[seat, game.wild]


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


@spliced
def show(game: Game, hidden_share: float, view: View) -> None:
    """Fill a zeroed `view` of a game in play. With probability `hidden_share`, it holds only what a player sees."""
    _show_tiles(game, view)
    _show_specials(game, view)
    _show_melds(game, view)
    _repeat_rows(game, view)
    _show_seats(game, view)
    _show_moment(game, view)
    if game.veil >= hidden_share:
        _reveal(game, view)


@kernel
def fill_views(games: np.ndarray, hidden_share: float, rows: np.ndarray, views: np.ndarray) -> None:
    """Write `rows` of `views`, without hints."""
    for row in rows:
        clear(views, row)
        if games[row].stage != OVER:
            show(games[row], hidden_share, views[row])
