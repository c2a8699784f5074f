"""The second scripted player, which weighs a hand's value against the risk of losing. It sees what a player sees.

Every loser pays, in proportion to its own multiplier. So its main defence is to keep a red dragon or skin in hand
instead of doubling that multiplier for a replacement draw. It does so while the hand is worth little and the threat is
high. Such a tile, laid down once the rest is ready, is also a chance of a kong bloom.

The weights were fitted against three `scripted` players under the default rules, on validation seeds.
"""

from typing import Any

import numpy as np

from pipeline.games.mahjong.compiled import inner, kernel, spliced
from pipeline.games.mahjong.expert import NEAR, gives_up_wild
from pipeline.games.mahjong.layouts import DISCARD, KONG_CONCEALED, KONG_SUPPLEMENT, PASS, WIN
from pipeline.games.mahjong.legality import KONG_CLAIM, claim_index, single_kong_index
from pipeline.games.mahjong.scoring import SMALL_WIN_WILDS, can_win
from pipeline.games.mahjong.state import AFTER_CLAIM, LIVE_WALL, OVER, SEATS, Game, is_asked, is_special, seat_after
from pipeline.games.mahjong.study import CLAIM_ROWS, PASS_ROW, Study, count_unseen, doublings_short, study_turn
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import COPIES, EAST, EYES, KINDS, NO_TILE, RANKS, among, lowest

# A hand's value and the threat to it are in doublings.
DEALER_VALUE = 1.3
SPARE_VALUE = 1.5  # for each red dragon or skin in hand
WILD_VALUE = 0.45
SURPLUS_WILD_VALUE = 3.1
PLAIN_VALUE = 3.0
"""What an ordinary hand is worth. With no threat, a hand of more lays down its red dragons and skins."""
THREAT_PER_MELD = 0.4
THREAT_PER_DRAW = 0.06
HASTE_PER_DISTANCE = 0.15
"""A hand that is far from a win needs its draws sooner."""
USUAL_DISTANCE = 2

# A move's merit is in useful tiles.
DISTANCE_COST = 130.0
PONG_BONUS = 0.95  # for a useful tile that can also be claimed from any seat,
CHOW_BONUS = 0.15  # or from the previous one
BIG_HAND_COST = 1.8  # for each tile by which a big win is farther than the nearest, up to `BIG_HAND_REACH`
BIG_HAND_REACH = 3
LINK_COST = 0.055
DANGER_COST = 0.015  # for each of `_danger`, times the threat and the distance
CLAIM_COST = 10.0  # a claim forgoes a draw, and doubles what the seat may lose
CLAIM_COST_PER_SPARE = 7.0
OPENING_BONUS = 36.0  # within `NEAR` of a win, for a hand that is still closed
MINIMUM_BONUS = 11.0  # and for one that is short of the minimum payment
KONG_BONUS = 26.0
CLAIM_BONUS_PER_VALUE = 1.3  # for each doubling by which the hand's value exceeds the plain one and the threat

EYE_WAITS = 2.0
"""A small win needs a pair of 2s, 5s or 8s, so hands wait on those more often."""
SIDE_WAITS = 0.5
MIDDLE_WAITS = 0.25


@inner
def _threat(game: Game) -> float:
    """How near the others seem to a win, by their melds and by how much of the wall has gone."""
    melds = 0
    for places in range(1, SEATS):
        melds += game.melds[seat_after(game.actor, places)]
    drawn = LIVE_WALL - (game.back - game.front)
    return THREAT_PER_MELD * melds + THREAT_PER_DRAW * drawn


@inner
def _boldness(game: Game, study: Study) -> float:
    """The hand's value beyond a plain one's, less the threat.

    Payments are capped. So a valuable hand has much to win by speed, and little more to lose by a further doubling.
    """
    hand = study.hand
    value = game.doublings[game.actor] + DEALER_VALUE * (game.actor == game.dealer) + SPARE_VALUE * hand.spares
    value += WILD_VALUE * (hand.wilds > 0) + SURPLUS_WILD_VALUE * max(hand.wilds - SMALL_WIN_WILDS, 0)
    return value - PLAIN_VALUE - _threat(game)


@inner
def _danger(study: Study, tile: int) -> float:
    """In how many ways the unseen tiles could be waiting for this one: as a pair, alone, or as part of a run."""
    unseen = study.unseen
    copies = np.int64(unseen[tile])
    waits = copies * (copies - 1) / 2 + EYE_WAITS * copies * among(EYES, tile)
    if tile < EAST:
        rank = tile % RANKS
        if rank >= 2:
            waits += SIDE_WAITS * unseen[tile - 2] * unseen[tile - 1]
        if 1 <= rank < RANKS - 1:
            waits += MIDDLE_WAITS * unseen[tile - 1] * unseen[tile + 1]
        if rank < RANKS - 2:
            waits += SIDE_WAITS * unseen[tile + 1] * unseen[tile + 2]
    return waits


@inner
def _merit(study: Study, row: int) -> float:
    """How good a hand a move leaves: near a win, with many tiles that can be had, and within reach of a big win."""
    distance = study.distance[row]
    width = study.useful[row] + PONG_BONUS * study.pongs[row] + CHOW_BONUS * study.chows[row]
    return width - DISTANCE_COST * distance - BIG_HAND_COST * min(study.big[row] - distance, BIG_HAND_REACH)


@inner
def _best_discard(game: Game, study: Study) -> int:
    """The farther the hand is from a win, the more a safe tile counts. `NO_TILE` where there is nothing to discard."""
    distance = study.routes[0]
    for route in range(len(study.routes)):
        distance = min(distance, study.routes[route])
    count_unseen(game, study.unseen)
    caution = DANGER_COST * _threat(game) * max(distance - 1, 0)
    best = NO_TILE
    best_merit = -np.inf
    tiles = study.hand.more_than[0]
    while tiles:
        tile = lowest(tiles)
        tiles &= tiles - 1
        merit = _merit(study, tile) - LINK_COST * study.links[tile] - caution * _danger(study, tile)
        if merit > best_merit:
            best = tile
            best_merit = merit
    return best


@inner
def _keeps_spare(game: Game, study: Study, spare: int, discard: int) -> bool:
    """A red dragon or skin stays in a timid hand, for as long as there is an idle tile to discard in its place."""
    distance = study.distance[spare]
    if discard == NO_TILE or distance <= 1 or study.distance[discard] > distance:
        return False
    return _boldness(game, study) + HASTE_PER_DISTANCE * (distance - USUAL_DISTANCE) <= 0


@spliced
def _take_turn(game: Game, codec: Any, study: Study) -> int:
    hand = game.hands[game.actor]
    discard = _best_discard(game, study)
    for tile in range(KINDS):
        if hand[tile] and is_special(game, tile) and tile != game.wild and not _keeps_spare(game, study, tile, discard):
            return single_kong_index(game, codec, tile)
    if discard == NO_TILE or gives_up_wild(game, study, discard):
        return single_kong_index(game, codec, game.wild)
    for tile in range(KINDS):
        if among(study.kongs, tile) and study.kong_distance[tile] <= study.distance[discard]:
            return codec.starts[KONG_CONCEALED if hand[tile] == COPIES else KONG_SUPPLEMENT] + tile
    return codec.starts[DISCARD] + discard


@inner
def _claim_bonus(game: Game, study: Study) -> float:
    """What any claim is worth, apart from the hand that it leaves."""
    seat = game.actor
    bonus = CLAIM_BONUS_PER_VALUE * _boldness(game, study) - CLAIM_COST - CLAIM_COST_PER_SPARE * study.hand.spares
    if study.distance[PASS_ROW] <= NEAR:
        too_cheap = study.small[PASS_ROW] < study.big[PASS_ROW] and doublings_short(game, seat) > 0
        bonus += OPENING_BONUS * (game.claimed[seat] == 0) + MINIMUM_BONUS * too_cheap
    return bonus


@spliced
def _answer_offer(game: Game, codec: Any, study: Study) -> int:
    bonus = _claim_bonus(game, study)
    best = codec.starts[PASS]
    best_merit = _merit(study, np.int64(PASS_ROW))
    for claim in range(KONG_CLAIM + 1):
        if among(study.rows, CLAIM_ROWS + claim):
            merit = _merit(study, CLAIM_ROWS + claim) + bonus + KONG_BONUS * (claim == KONG_CLAIM)
            if merit > best_merit:
                best = claim_index(codec, claim)
                best_merit = merit
    return best


@kernel
def defend(games: np.ndarray, table: Tables, codec: Any, study: Study, rows: np.ndarray, chosen: np.ndarray) -> None:
    """Write the defender's action, as an index of the layout, for each of `rows` that is in play."""
    for place in range(len(rows)):
        game = games[rows[place]]
        if game.stage == OVER:
            continue
        if game.stage != AFTER_CLAIM and can_win(game, table, game.actor):
            chosen[place] = codec.starts[WIN]
            continue
        study_turn(game, table, study)
        chosen[place] = _answer_offer(game, codec, study) if is_asked(game) else _take_turn(game, codec, study)
