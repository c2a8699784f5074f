"""What the value head is told beyond the actor's view: every hand's true prospects, and the coming tiles."""

from typing import Any, NamedTuple

import numpy as np

from pipeline.games.mahjong.compiled import inner, spliced
from pipeline.games.mahjong.distance import Hand, appraise, load
from pipeline.games.mahjong.features import COMING_DRAWS, DISTANCES
from pipeline.games.mahjong.hints import payment_steps, winnings
from pipeline.games.mahjong.lanes import LANES, Lanes, nonzero, read, sums_below
from pipeline.games.mahjong.legality import WIN_CLAIM
from pipeline.games.mahjong.memo import Memo, is_remembered, remember
from pipeline.games.mahjong.state import AFTER_DRAW, SEATS, Game, is_asked, seat_after, tiles_left
from pipeline.games.mahjong.study import doublings_short, likely_doublings
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import COPIES, KINDS, RED, TILES, among, count_bits

SOON = 12
LOOKAHEAD = 2 * LANES
"""How many tiles at the front of the wall are looked at. It covers `SOON`, and every seat's `COMING_DRAWS`."""


class Wall(NamedTuple):
    """The undrawn tiles, in the forms that are quickest to match with a set of tiles."""

    more_than: tuple[int, ...]  # the sets of tiles that it holds more than 0, 1, 2 and 3 times
    near: Lanes  # the first half of a window of `LOOKAHEAD` tiles at its front, each as a set of one tile
    far: Lanes  # the second half
    drawn: int  # how many of the window are gone already, as it cannot move past the end of the wall
    drawable: int  # a bit for each of the next `LOOKAHEAD` draws that can be made
    replacement: int  # the set of the tile that a kong would draw, if it can


@inner
def _wall_tiles(game: Game) -> tuple[int, ...]:
    """The wall holds the copies that are not shown, in a hand, or in a concealed kong."""
    elsewhere = (game.shown, game.hands[0], game.hands[1], game.hands[2], game.hands[3])
    melded = 0
    for seat in range(SEATS):
        melded |= game.meld_tiles[seat]
    concealed_kongs = melded & sums_below(elsewhere, KINDS, 1)  # any other meld shows a copy
    return (
        sums_below(elsewhere, KINDS, COPIES) & ~concealed_kongs,
        sums_below(elsewhere, KINDS, COPIES - 1) & ~concealed_kongs,
        sums_below(elsewhere, KINDS, COPIES - 2) & ~concealed_kongs,
        sums_below(elsewhere, KINDS, COPIES - 3) & ~concealed_kongs,
    )


@inner
def _read_wall(game: Game) -> Wall:
    start = min(game.front, TILES - LOOKAHEAD)
    drawable = (1 << min(max(tiles_left(game), 0), LOOKAHEAD)) - 1
    return Wall(
        more_than=_wall_tiles(game),
        near=1 << read(game.wall, start),
        far=1 << read(game.wall, start + LANES),
        drawn=game.front - start,
        drawable=drawable,
        replacement=(tiles_left(game) > 0) << game.wall[game.back - 1],
    )


@inner
def _scan_wall(game: Game, wall: Wall, place: int, useful: int, summary: Any) -> None:
    useful = useful & ~(game.skins | 1 << RED) | 1 << game.wild
    wait = (game.actor + place - game.turn - 1) % SEATS
    in_wall = 0
    for tiles in wall.more_than:
        in_wall += count_bits(tiles & useful)
    in_window = nonzero(wall.near & useful) | nonzero(wall.far & useful) << LANES
    helps = in_window >> wall.drawn & wall.drawable  # a bit for each coming draw
    summary.useful[place] = in_wall
    summary.useful_soon[place] = count_bits(helps & (1 << SOON) - 1)
    for draw in range(COMING_DRAWS):
        summary.draw_helps[place, draw] = among(helps >> wait, draw * SEATS)
    summary.replacement_helps[place] = wall.replacement & useful != 0


@inner
def _likely_winnings(game: Game, seat: int) -> int:
    points = 0
    for doublings in likely_doublings(game, seat):
        points += min(1 << doublings, game.payment_cap)
    return points


@spliced
def _summarise_seat(game: Game, table: Tables, memo: Memo, place: int, summary: Any) -> None:
    seat = seat_after(game.actor, place)
    short = doublings_short(game, seat)
    likely = _likely_winnings(game, seat)
    may_win = (
        among(game.claims[seat], np.int64(WIN_CLAIM)) if is_asked(game) else place == 0 and game.stage == AFTER_DRAW
    )
    points = winnings(game, table, seat) if may_win else 0
    summary.distance[place, min(max(memo.distance, 1), DISTANCES) - 1] = 1
    summary.big_distance[place] = memo.big
    summary.wilds[place] = game.hands[seat, game.wild]
    summary.doublings[place] = game.doublings[seat] + game.spares[seat]
    summary.doublings_short[place] = short
    summary.open[place] = game.claimed[seat] > 0
    summary.can_win[place] = points > 0
    summary.winnings[place] = payment_steps(game, points if points else likely)


@spliced
def summarise(game: Game, table: Tables, hand: Hand, memos: np.ndarray, summary: Any) -> None:
    """Fill a zeroed `SUMMARY` of a game in play. `hand` is working space, and `memos` is `MEMO` [SEATS]."""
    wall = _read_wall(game)
    for place in range(SEATS):
        seat = seat_after(game.actor, place)
        memo = memos[seat]
        if not is_remembered(memo, game, seat):
            load(hand, game, seat)
            remember(memo, game, seat, appraise(hand, table))
        _summarise_seat(game, table, memo, place, summary)
        _scan_wall(game, wall, place, memo.useful, summary)
