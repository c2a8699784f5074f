"""The scripted player. It reads only a `Study` and what lies on the table, so it sees what a player sees."""

from typing import Any

import numpy as np

from pipeline.games.mahjong.compiled import kernel, spliced
from pipeline.games.mahjong.layouts import DISCARD, KONG_CONCEALED, KONG_SUPPLEMENT, PASS, WIN
from pipeline.games.mahjong.legality import KONG_CLAIM, claim_index, single_kong_index
from pipeline.games.mahjong.scoring import SMALL_WIN_WILDS, can_win
from pipeline.games.mahjong.state import AFTER_CLAIM, OVER, Game, is_asked, is_special
from pipeline.games.mahjong.study import CLAIM_ROWS, PASS_ROW, WILD_ROW, Study, best_row, doublings_short, study_turn
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import COPIES, KINDS, among

NEAR = 2
"""Within this distance, a hand that is closed or too cheap takes a claim that gains it nothing else."""


@spliced
def _answer_offer(game: Game, codec: Any, study: Study) -> int:
    """Claim what brings a win nearer or widens the way to it, and a kong that costs nothing."""
    seat = game.actor
    distance = study.distance[PASS_ROW]
    kong = CLAIM_ROWS + KONG_CLAIM
    best = best_row(game, study)
    if among(study.rows, kong) and study.distance[kong] <= study.distance[best]:
        best = kong
    too_cheap = study.small[PASS_ROW] < study.big[PASS_ROW] and doublings_short(game, seat) > 0
    if best == PASS_ROW and distance <= NEAR and (too_cheap or game.claimed[seat] == 0):
        study.rows ^= 1 << PASS_ROW
        best = best_row(game, study)
        if best < 0 or study.distance[best] > distance:
            best = PASS_ROW
    return codec.starts[PASS] if best == PASS_ROW else claim_index(codec, best - CLAIM_ROWS)


@spliced
def gives_up_wild(game: Game, study: Study, discard: int) -> bool:
    """A wild goes when it is one too many, or when even a self-draw would miss the minimum payment."""
    if study.hand.wilds > SMALL_WIN_WILDS:
        return study.distance[WILD_ROW] <= study.distance[discard]
    ready_for_small = study.small[discard] <= 1 < study.big[discard] and game.claimed[game.actor] > 0
    return study.hand.wilds > 0 and ready_for_small and doublings_short(game, game.actor) > 1


@spliced
def _take_turn(game: Game, codec: Any, study: Study) -> int:
    """Free draws come first: red dragons, skins, idle wilds, and kongs that cost nothing."""
    hand = game.hands[game.actor]
    for tile in range(KINDS):
        if hand[tile] and is_special(game, tile) and tile != game.wild:
            return single_kong_index(game, codec, tile)
    discard = best_row(game, study)
    if discard < 0 or gives_up_wild(game, study, discard):
        return single_kong_index(game, codec, game.wild)
    for tile in range(KINDS):
        if among(study.kongs, tile) and study.kong_distance[tile] <= study.distance[discard]:
            return codec.starts[KONG_CONCEALED if hand[tile] == COPIES else KONG_SUPPLEMENT] + tile
    return codec.starts[DISCARD] + discard


@kernel
def choose(games: np.ndarray, table: Tables, codec: Any, study: Study, rows: np.ndarray, chosen: np.ndarray) -> None:
    """Write the expert's action, as an index of the layout, for each of `rows` that is in play."""
    for place in range(len(rows)):
        game = games[rows[place]]
        if game.stage == OVER:
            continue
        if game.stage != AFTER_CLAIM and can_win(game, table, game.actor):
            chosen[place] = codec.starts[WIN]
            continue
        study_turn(game, table, study)
        chosen[place] = _answer_offer(game, codec, study) if is_asked(game) else _take_turn(game, codec, study)
