"""Where each move would leave the seat to act, worked out from what that seat can see.

The expert plays from this, and the hints in an observation show it.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pipeline.games.mahjong.compiled import inner, spliced
from pipeline.games.mahjong.distance import (
    FAR,
    HAND,
    ROUTES,
    Hand,
    Outlook,
    add,
    appraise,
    focus,
    load,
    outlook,
    remove,
)
from pipeline.games.mahjong.layouts import KONG_CONCEALED
from pipeline.games.mahjong.legality import CHOW_CLAIMS, KONG_CLAIM, NO_MELD, PONG_CLAIM, find_pong
from pipeline.games.mahjong.scoring import KONG_DOUBLINGS, SMALL_WIN_WILDS
from pipeline.games.mahjong.state import SEATS, SETS, Game, is_asked, is_special, special_tiles
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import (
    COPIES,
    EAST,
    EYES,
    FIRST_SUIT,
    GROUPS,
    KINDS,
    RANKS,
    RUN,
    RUN_STARTS,
    among,
    count_bits,
    lowest,
)

# A row for each tile: discarding it or, for a red dragon or skin, laying it down. Then these.
CLAIM_ROWS = KINDS
"""Plus the number of a claim."""
WIN_ROW = CLAIM_ROWS + KONG_CLAIM + 1
PASS_ROW, WILD_ROW, ROWS = range(WIN_ROW + 1, WIN_ROW + 4)
NEIGHBOURS = 0b11111
OUTER = sum(1 << tile for tile in range(KINDS) if tile >= EAST or tile % RANKS in (0, RANKS - 1))

Study: TypeAlias = Any
STUDY = np.dtype(
    [
        ("hand", HAND),
        ("unseen", np.uint8, (KINDS,)),
        ("unseen_more_than", np.int64, (COPIES,)),  # sets of ordinary tiles, as in `HAND`
        ("routes", np.int64, (ROUTES,)),  # of the hand as it stands
        ("rows", np.int64),  # a bit for each row that was studied
        ("distance", np.int64, (ROWS,)),
        ("small", np.int64, (ROWS,)),
        ("big", np.int64, (ROWS,)),
        ("useful", np.int64, (ROWS,)),  # unseen copies
        ("pongs", np.int64, (ROWS,)),  # those of them that could be claimed from any seat,
        ("chows", np.int64, (ROWS,)),  # or else from the previous one
        ("outer", np.int64, (ROWS,)),  # those that are honours, ones or nines, which others shed first
        ("kongs", np.int64),  # the tiles of the four-tile kongs that the seat can make on its turn
        ("kong_distance", np.int64, (KINDS,)),
    ],
    align=True,
)


class Prospect(NamedTuple):
    """An `Outlook` whose useful tiles are counted."""

    distance: int
    small: int
    big: int
    useful: int
    pongs: int
    chows: int
    outer: int


@inner
def count_unseen(game: Game, unseen: np.ndarray) -> None:
    """Write, for each tile, how many copies the seat to act has not seen."""
    seat = game.actor
    for tile in range(len(unseen)):
        unseen[tile] = COPIES - game.shown[tile] - game.hands[seat, tile]
    for meld in range(SETS):
        if game.meld_kind[seat, meld] == KONG_CONCEALED:
            unseen[game.meld_tile[seat, meld]] = 0


@inner
def _unseen_among(study: Study, tiles: int) -> int:
    count = 0
    for copies in range(COPIES):
        count += count_bits(study.unseen_more_than[copies] & tiles)
    return count


@inner
def links(study: Study, tile: int) -> int:
    """How many unseen tiles could join this one. Those that would make a 2/5/8 pair count twice."""
    near = 1 << tile
    if tile < EAST:
        near = NEIGHBOURS << tile >> 2 & FIRST_SUIT << tile // RANKS * RANKS
    return _unseen_among(study, near) + _unseen_among(study, EYES & 1 << tile)


@inner
def likely_doublings(game: Game, hand: Hand, seat: int, loser: int) -> int:
    """Log2 of a payment for a small win on another's discard, once the surplus special tiles are laid down."""
    to_come = hand.spares + KONG_DOUBLINGS * max(hand.wilds - SMALL_WIN_WILDS, 0) + (hand.wilds == 0)
    return game.doublings[seat] + to_come + game.doublings[loser] + (seat == game.dealer or loser == game.dealer)


@inner
def doublings_short(game: Game, hand: Hand, seat: int) -> int:
    """How far such a win would be from the minimum payment."""
    short = 0
    for loser in range(SEATS):
        while loser != seat and 1 << likely_doublings(game, hand, seat, loser) + short < game.minimum_payment:
            short += 1
    return short


@inner
def _run_completers(held: int) -> int:
    """The tiles that make a run with two held ones. Each term is found at the run's lowest tile."""
    lowest_missing = held >> 1 & held >> 2 & RUN_STARTS
    middle_missing = held & held >> 2 & RUN_STARTS
    highest_missing = held & held >> 1 & RUN_STARTS
    return lowest_missing | middle_missing << 1 | highest_missing << 2


@inner
def _prospect(study: Study, view: Outlook) -> Prospect:
    """A wait that no unseen tile can fill is one step farther than it looks."""
    useful = _unseen_among(study, view.useful)
    distance = max(view.distance, 1) + (useful == 0 and view.distance > 0)
    pairs = study.hand.more_than[1]
    runs = _run_completers(study.hand.more_than[0])
    pongs = _unseen_among(study, view.useful & pairs)
    chows = _unseen_among(study, view.useful & runs & ~pairs)
    return Prospect(distance, view.small, view.big, useful, pongs, chows, _unseen_among(study, view.useful & OUTER))


@inner
def _note(study: Study, row: int, prospect: Prospect) -> None:
    study.rows |= 1 << row
    study.distance[row], study.small[row], study.big[row], study.useful[row] = prospect[:4]
    study.pongs[row], study.chows[row], study.outer[row] = prospect[4:]


@inner
def _try_discards(study: Study, table: Tables, keep: bool) -> Prospect:
    """The best discard's prospect. With `keep`, each one's goes into its row."""
    hand = study.hand
    best = Prospect(FAR, FAR, FAR, 0, 0, 0, 0)
    for group in range(GROUPS):
        tiles = hand.more_than[0] & FIRST_SUIT << group * RANKS
        if tiles:
            focus(hand, table, group)
        while tiles:
            tile = lowest(tiles)
            tiles &= tiles - 1
            remove(hand.keys, hand.more_than, tile)
            prospect = _prospect(study, outlook(hand, table))
            add(hand.keys, hand.more_than, tile)
            if keep:
                _note(study, tile, prospect)
            if (prospect.distance, -prospect.useful) < (best.distance, -best.useful):
                best = prospect
    return best


@inner
def _meld(hand: Hand, tile: int, copies: int) -> None:
    for _ in range(copies):
        remove(hand.keys, hand.more_than, tile)
    hand.sets -= 1
    hand.meld_tiles |= 1 << tile


@spliced
def _try_claim(game: Game, table: Tables, study: Study, claim: int) -> Prospect:
    hand = study.hand
    if claim < CHOW_CLAIMS:
        first = game.tile - claim
        for tile in range(first, first + 3):
            if tile != game.tile:
                remove(hand.keys, hand.more_than, tile)
        hand.sets -= 1
        hand.meld_tiles |= RUN << first
        hand.has_run = True
    else:
        _meld(hand, game.tile, 2 if claim == PONG_CLAIM else 3)
    draws_next = claim == KONG_CLAIM or hand.spares > 0 or hand.more_than[0] == 0
    prospect = _prospect(study, appraise(hand, table)) if draws_next else _try_discards(study, table, np.bool_(False))
    load(hand, game, game.actor)
    return prospect


@spliced
def _try_kongs(game: Game, table: Tables, study: Study, standing: Prospect) -> None:
    hand = study.hand
    seat = game.actor
    tiles = special_tiles(game) & ~(1 << game.wild) | hand.more_than[-1] | hand.more_than[0] & hand.meld_tiles
    while tiles:
        tile = lowest(tiles)
        tiles &= tiles - 1
        if game.hands[seat, tile] == 0:
            continue
        if is_special(game, tile):
            _note(study, tile, standing)
        elif among(hand.more_than[-1], tile):
            _meld(hand, tile, np.int64(COPIES))
            study.kongs |= 1 << tile
            study.kong_distance[tile] = _prospect(study, appraise(hand, table)).distance
            load(hand, game, seat)
        elif find_pong(game, seat, tile) != NO_MELD:
            study.kongs |= 1 << tile
            study.kong_distance[tile] = study.distance[tile]
    if hand.wilds:
        hand.wilds -= 1
        prospect = _prospect(study, appraise(hand, table))
        hand.wilds += 1
        _note(study, game.wild, prospect)
        _note(study, np.int64(WILD_ROW), prospect)


@inner
def study_turn(game: Game, table: Tables, study: Study) -> None:
    """Fill `study` with the prospect after each move that the seat to act has."""
    count_unseen(game, study.unseen)
    for copies in range(COPIES):
        tiles = 0
        for tile in range(KINDS):
            tiles |= (study.unseen[tile] > copies) << tile
        study.unseen_more_than[copies] = tiles & ~special_tiles(game)
    study.rows = study.kongs = 0
    load(study.hand, game, game.actor)
    standing = _prospect(study, appraise(study.hand, table))
    for route in range(ROUTES):
        study.routes[route] = study.hand.routes[route]
    if not is_asked(game):
        _try_discards(study, table, np.bool_(True))
        _try_kongs(game, table, study, standing)
        return
    _note(study, np.int64(PASS_ROW), standing)
    for claim in range(KONG_CLAIM + 1):
        if among(game.claims[game.actor], claim):
            _note(study, CLAIM_ROWS + claim, _try_claim(game, table, study, claim))


@inner
def best_row(game: Game, study: Study) -> int:
    """Of the discards, or of the claims and the pass: the nearest to a win, then the widest.

    Among equal discards it is the tile with the fewest links. It is -1 where there is nothing to discard.
    """
    best = -1
    best_rank = (FAR + 2, 0, 0)
    rows = study.rows if is_asked(game) else study.hand.more_than[0]
    while rows:
        row = lowest(rows)
        rows &= rows - 1
        rank = (study.distance[row], -study.useful[row], links(study, row) if row < KINDS else -row)
        if rank < best_rank:
            best = row
            best_rank = rank
    return best
