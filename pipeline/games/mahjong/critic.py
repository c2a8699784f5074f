"""What the value head is told beyond the actor's view: every hand's true prospects, and the coming tiles."""

from typing import Any

import numpy as np

from pipeline.games.mahjong.compiled import inner, kernel, spliced
from pipeline.games.mahjong.distance import Hand, appraise, load
from pipeline.games.mahjong.features import COMING_DRAWS, DISTANCES
from pipeline.games.mahjong.hints import payment_steps, winnings
from pipeline.games.mahjong.legality import WIN_CLAIM
from pipeline.games.mahjong.observe import clear
from pipeline.games.mahjong.state import AFTER_DRAW, OVER, SEATS, Game, is_asked, seat_after, tiles_left
from pipeline.games.mahjong.study import Study, doublings_short, likely_doublings
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import COPIES, RED, among, count_bits

SOON = 12


@inner
def _wall_tiles(game: Game) -> tuple[int, ...]:
    """The sets of tiles that the wall holds more than 0, 1, 2 and 3 times."""
    once = twice = thrice = four_times = 0
    for index in range(game.front, game.back):
        tile = 1 << game.wall[index]
        once, twice, thrice, four_times = (
            once | tile,
            twice | once & tile,
            thrice | twice & tile,
            four_times | thrice & tile,
        )
    return once, twice, thrice, four_times


@inner
def _scan_wall(game: Game, wall: tuple[int, ...], place: int, useful: int, summary: Any) -> None:
    useful = useful & ~(game.skins | 1 << RED) | 1 << game.wild
    in_wall = soon = 0
    for copies in range(COPIES):
        in_wall += count_bits(wall[copies] & useful)
    for index in range(game.front, game.front + min(SOON, tiles_left(game))):
        soon += among(useful, game.wall[index])
    summary.useful[place] = in_wall
    summary.useful_soon[place] = soon
    wait = (game.actor + place - game.turn - 1) % SEATS
    for draw in range(COMING_DRAWS):
        ahead = wait + draw * SEATS
        if ahead < tiles_left(game):
            summary.draw_helps[place, draw] = among(useful, game.wall[game.front + ahead])
    summary.replacement_helps[place] = tiles_left(game) > 0 and among(useful, game.wall[game.back - 1])


@inner
def _likely_winnings(game: Game, hand: Hand, seat: int) -> int:
    points = 0
    for loser in range(SEATS):
        if loser != seat:
            points += min(1 << likely_doublings(game, hand, seat, loser), game.payment_cap)
    return points


@spliced
def _summarise(game: Game, table: Tables, hand: Hand, wall: tuple[int, ...], place: int, summary: Any) -> None:
    seat = seat_after(game.actor, place)
    load(hand, game, seat)
    view = appraise(hand, table)
    summary.distance[place, min(max(view.distance, 1), DISTANCES) - 1] = 1
    summary.big_distance[place] = view.big
    summary.wilds[place] = hand.wilds
    summary.doublings[place] = game.doublings[seat] + hand.spares
    summary.doublings_short[place] = doublings_short(game, hand, seat)
    summary.open[place] = game.claimed[seat] > 0
    may_win = (
        among(game.claims[seat], np.int64(WIN_CLAIM)) if is_asked(game) else place == 0 and game.stage == AFTER_DRAW
    )
    points = winnings(game, table, seat) if may_win else 0
    summary.can_win[place] = points > 0
    summary.winnings[place] = payment_steps(game, points if points else _likely_winnings(game, hand, seat))
    _scan_wall(game, wall, place, view.useful, summary)


@kernel
def fill_summaries(games: np.ndarray, table: Tables, study: Study, rows: np.ndarray, summaries: np.ndarray) -> None:
    """Write `rows` of `summaries`, `SUMMARY` [B]."""
    for row in rows:
        clear(summaries, row)
        if games[row].stage != OVER:
            wall = _wall_tiles(games[row])
            for place in range(SEATS):
                _summarise(games[row], table, study.hand, wall, place, summaries[row])
