"""The derived part of an observation: a `Study`, in bytes."""

import numpy as np

from pipeline.games.mahjong.compiled import inner, kernel, spliced
from pipeline.games.mahjong.distance import ROUTES, SMALL_ROUTE, TRIPLETS_ROUTE
from pipeline.games.mahjong.features import (
    BIG_LEAD,
    BIG_SETBACK,
    CHOWS_GAINED,
    CHOWS_LOST,
    DISTANCES,
    FREE_KONG,
    IS_BEST,
    IS_NEARER,
    LINKS,
    ONE,
    OUTER_GAINED,
    OUTER_LOST,
    PAYMENT_STEPS,
    PONGS_GAINED,
    PONGS_LOST,
    SETBACK,
    SMALL_SETBACK,
    USEFUL,
    USEFUL_LOST,
)
from pipeline.games.mahjong.observe import View
from pipeline.games.mahjong.scoring import NO_WIN, payment, winning_reading
from pipeline.games.mahjong.state import (
    AFTER_CLAIM,
    OVER,
    SEATS,
    Game,
    is_asked,
    seat_after,
)
from pipeline.games.mahjong.study import (
    PASS_ROW,
    Study,
    best_row,
    doublings_short,
    links,
    study_turn,
)
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import COPIES, KINDS, among, lowest

MOST_SETBACK = 3
BYTE = 255
PER_TILE = ONE // 16
EVEN_LEAD = 2
"""The `BIG_LEAD` of a move after which a big win and a small one are equally far."""


@inner
def payment_steps(game: Game, points: int) -> int:
    """A payment as a byte: so many `PAYMENT_STEPS` of the cap."""
    return min(points * PAYMENT_STEPS // game.payment_cap, BYTE)


@spliced
def winnings(game: Game, table: Tables, seat: int) -> int:
    """What a win would bring now, or 0 where there is none."""
    reading = winning_reading(game, table, seat)
    points = 0
    for loser in range(SEATS):
        if loser != seat and reading.big_hands != NO_WIN:
            points += payment(game, seat, loser, reading)
    return points


@inner
def _graded(steps: int) -> int:
    return min(max(steps, 0), MOST_SETBACK) * ONE


@inner
def _margin(tiles: int) -> int:
    """Steepest where choices are close."""
    return 2 * ONE * max(tiles, 0) // (max(tiles, 0) + COPIES)


@inner
def _margins(tiles: int) -> tuple[int, int]:
    return _margin(tiles), _margin(-tiles)


@inner
def _hint_rows(game: Game, study: Study, best: int, view: View) -> None:
    """Claims are measured against the pass, and everything else against the best discard."""
    base = PASS_ROW if is_asked(game) else best
    small = study.routes[SMALL_ROUTE]
    big = study.routes[TRIPLETS_ROUTE]
    for route in range(TRIPLETS_ROUTE, ROUTES):
        big = min(big, study.routes[route])
    view.table[best, IS_BEST] = ONE
    rows = study.rows
    while rows:
        row = lowest(rows)
        rows &= rows - 1
        hints = view.table[row]
        hints[IS_NEARER] = _graded(study.distance[base] - study.distance[row])
        hints[SETBACK] = _graded(study.distance[row] - study.distance[base])
        hints[USEFUL] = min(study.useful[row] * PER_TILE, BYTE)
        if study.distance[row] == study.distance[best]:
            hints[USEFUL_LOST] = _margin(study.useful[best] - study.useful[row])
            hints[PONGS_GAINED], hints[PONGS_LOST] = _margins(study.pongs[row] - study.pongs[best])
            hints[CHOWS_GAINED], hints[CHOWS_LOST] = _margins(study.chows[row] - study.chows[best])
            hints[OUTER_GAINED], hints[OUTER_LOST] = _margins(study.outer[row] - study.outer[best])
        hints[SMALL_SETBACK] = _graded(study.small[row] - small + is_asked(game))
        hints[BIG_SETBACK] = _graded(study.big[row] - big + is_asked(game))
        hints[BIG_LEAD] = _graded(study.small[row] - study.big[row] + EVEN_LEAD)
        if row < KINDS:
            hints[LINKS] = links(study, row) * PER_TILE
            if among(study.kongs, row) and study.kong_distance[row] <= study.distance[best]:
                hints[FREE_KONG] = ONE


@spliced
def _hint_hand(game: Game, table: Tables, study: Study, best: int, view: View) -> None:
    seat = game.actor
    base = PASS_ROW if is_asked(game) else best
    view.distance[min(study.distance[base], DISTANCES) - 1] = 1
    view.useful[0] = study.useful[base]
    for route in range(ROUTES):
        view.routes[route] = study.routes[route]
    short = doublings_short(game, study.hand, seat)
    for count in range(len(view.doublings_short)):
        view.doublings_short[count] = short > count
    for place in range(1, SEATS):
        other = seat_after(seat, place)
        doublings = game.doublings[seat] + game.doublings[other] + (seat == game.dealer or other == game.dealer)
        view.stakes[place - 1] = payment_steps(game, min(1 << doublings, game.payment_cap))
    if game.stage != AFTER_CLAIM:
        view.win_payment[0] = payment_steps(game, winnings(game, table, seat))


@kernel
def fill_hints(games: np.ndarray, table: Tables, study: Study, rows: np.ndarray, views: np.ndarray) -> None:
    """Add the hints to `rows` of `views`, which `fill_views` has written."""
    for row in rows:
        game = games[row]
        if game.stage == OVER:
            continue
        study_turn(game, table, study)
        best = best_row(game, study)
        if best < 0:  # only special tiles are left
            best = lowest(study.rows)
        _hint_rows(game, study, best, views[row])
        _hint_hand(game, table, study, best, views[row])
