"""The derived part of an observation: a `Study`, in bytes."""

import numpy as np

from pipeline.games.mahjong.compiled import inner, spliced
from pipeline.games.mahjong.distance import ROUTES, SMALL_ROUTE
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
from pipeline.games.mahjong.scoring import NO_WIN, is_far_from_winning, payment, winning_reading
from pipeline.games.mahjong.state import (
    AFTER_CLAIM,
    SEATS,
    Game,
    is_asked,
    seat_after,
)
from pipeline.games.mahjong.study import (
    PASS_ROW,
    Prospect,
    Study,
    best_row,
    doublings_between,
    doublings_short,
    noted,
    standing_outlook,
    study_turn,
)
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import COPIES, TILES, lowest

MOST_SETBACK = 3
BYTE = 255
PER_TILE = ONE // 16
EVEN_LEAD = 2
"""The `BIG_LEAD` of a move after which a big win and a small one are equally far."""

# Looking these up makes `_hint_rows` about a quarter faster than working them out.
# They are read with unsigned indices, which spares numba's check for negative ones.
DIFFERENCES = np.arange(-TILES, TILES + 1)
GRADES = (DIFFERENCES.clip(0, MOST_SETBACK) * ONE).astype(np.uint8)
"""How a difference between two distances is shown."""
MARGINS = (2 * ONE * DIFFERENCES.clip(0) // (DIFFERENCES.clip(0) + COPIES)).astype(np.uint8)
"""How a difference between two numbers of tiles is shown. It is steepest where choices are close."""


@inner
def payment_steps(game: Game, points: int) -> int:
    """A payment as a byte: so many `PAYMENT_STEPS` of the cap."""
    return min(points * PAYMENT_STEPS // game.payment_cap, BYTE)


@inner
def winnings(game: Game, table: Tables, seat: int) -> int:
    """What a win would bring now, or 0 where there is none."""
    if is_far_from_winning(game, seat):
        return 0
    reading = winning_reading(game, table, seat)
    points = 0
    for loser in range(SEATS):
        if loser != seat and reading.big_hands != NO_WIN:
            points += payment(game, seat, loser, reading)
    return points


@inner
def _graded(steps: int) -> int:
    return GRADES[np.uint64(TILES + steps)]


@inner
def _margin(tiles: int) -> int:
    return MARGINS[np.uint64(TILES + tiles)]


@inner
def _margins(tiles: int) -> tuple[int, int]:
    return _margin(tiles), _margin(-tiles)


@inner
def _hint_widths(hints: np.ndarray, move: Prospect, best: Prospect) -> None:
    """Compare the useful tiles of a move with those of the best one, if it is as near to a win."""
    as_near = move.distance == best.distance  # a factor, as the processor could not predict a branch
    hints[USEFUL_LOST] = _margin(as_near * (best.useful - move.useful))
    hints[PONGS_GAINED], hints[PONGS_LOST] = _margins(as_near * (move.pongs - best.pongs))
    hints[CHOWS_GAINED], hints[CHOWS_LOST] = _margins(as_near * (move.chows - best.chows))
    hints[OUTER_GAINED], hints[OUTER_LOST] = _margins(as_near * (move.outer - best.outer))


@inner
def _hint_rows(game: Game, study: Study, best: int, view: View) -> None:
    """Claims are measured against the pass, and everything else against the best discard."""
    best_move = noted(study, best)
    distance = study.distance[PASS_ROW if is_asked(game) else best]
    small = study.routes[SMALL_ROUTE] - is_asked(game)
    big = standing_outlook(study).big - is_asked(game)
    view.table[best, IS_BEST] = ONE
    rows = study.rows
    while rows:
        row = lowest(rows)
        rows &= rows - 1
        move = noted(study, row)
        hints = view.table[row]
        hints[IS_NEARER] = _graded(distance - move.distance)
        hints[SETBACK] = _graded(move.distance - distance)
        hints[USEFUL] = min(move.useful * PER_TILE, BYTE)
        hints[SMALL_SETBACK] = _graded(move.small - small)
        hints[BIG_SETBACK] = _graded(move.big - big)
        hints[BIG_LEAD] = _graded(move.small - move.big + EVEN_LEAD)
        hints[LINKS] = study.links[row] * PER_TILE
        _hint_widths(hints, move, best_move)


@inner
def _hint_kongs(study: Study, best: int, view: View) -> None:
    """Mark the four-tile kongs that leave the hand as near to a win as the best discard does."""
    tiles = study.kongs & study.rows
    while tiles:
        tile = lowest(tiles)
        tiles &= tiles - 1
        view.table[tile, FREE_KONG] = ONE * (study.kong_distance[tile] <= study.distance[best])


@spliced
def _hint_hand(game: Game, table: Tables, study: Study, best: int, view: View) -> None:
    seat = game.actor
    base = PASS_ROW if is_asked(game) else best
    view.distance[min(study.distance[base], DISTANCES) - 1] = 1
    view.useful[0] = study.useful[base]
    for route in range(ROUTES):
        view.routes[route] = study.routes[route]
    short = doublings_short(game, seat)
    for count in range(len(view.doublings_short)):
        view.doublings_short[count] = short > count
    for place in range(1, SEATS):
        doublings = doublings_between(game, seat, seat_after(seat, place))
        view.stakes[place - 1] = payment_steps(game, min(1 << doublings, game.payment_cap))
    points = winnings(game, table, seat) if game.stage != AFTER_CLAIM else 0
    if points:
        view.win_payment[0] = payment_steps(game, points)


@spliced
def hint(game: Game, table: Tables, study: Study, view: View) -> None:
    """Study the turn of the seat to act, and add the hints to its view."""
    study_turn(game, table, study)
    best = best_row(game, study)
    if best < 0:  # only special tiles are left
        best = lowest(study.rows)
    _hint_rows(game, study, best, view)
    _hint_kongs(study, best, view)
    _hint_hand(game, table, study, best, view)
