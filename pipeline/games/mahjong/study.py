"""Where each move would leave the seat to act, worked out from what that seat can see.

The expert plays from this, and the hints in an observation show it.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pipeline.games.mahjong.compiled import inner, spliced
from pipeline.games.mahjong.distance import (
    HAND,
    ROUTES,
    Hand,
    Outlook,
    appraise,
    discard_outlooks,
    fit_discards,
    focus,
    held_without,
    list_discards,
    load,
    outlook,
    remove,
)
from pipeline.games.mahjong.lanes import LANES, Ints, bit_length, read, sums_below, where, write
from pipeline.games.mahjong.layouts import KONG_CONCEALED
from pipeline.games.mahjong.legality import CHOW_CLAIMS, KONG_CLAIM, NO_MELD, PONG_CLAIM, find_pong
from pipeline.games.mahjong.scoring import KONG_DOUBLINGS, SMALL_WIN_WILDS
from pipeline.games.mahjong.state import SETS, Game, is_asked, is_special, seat_after, special_tiles
from pipeline.games.mahjong.tables import Tables
from pipeline.games.mahjong.tiles import (
    COPIES,
    EAST,
    EYES,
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
HAS_HIGHER = sum(1 << tile for tile in range(EAST) if tile % RANKS < RANKS - 1)
"""The tiles that have a next rank in their suit."""
OUTER = sum(1 << tile for tile in range(KINDS) if tile >= EAST or tile % RANKS in (0, RANKS - 1))

RANK_BASE = 1024
"""More than the range of any of the numbers by which `best_row` ranks the rows."""


class Prospect(NamedTuple):
    """An `Outlook` whose useful tiles are counted."""

    distance: Ints
    small: Ints
    big: Ints
    useful: Ints
    pongs: Ints
    chows: Ints
    outer: Ints


PROSPECT_FIELDS = len(Prospect._fields)

Study: TypeAlias = Any
STUDY = np.dtype(
    [
        ("lane_prospects", np.int64, (PROSPECT_FIELDS, LANES)),  # working space for `_note_lanes`
        ("lane_links", np.int64, (LANES,)),
        ("hand", HAND),
        ("unseen", np.uint8, (KINDS,)),  # room for `count_unseen`; `study_turn` does not fill it
        ("unseen_more_than", np.int64, (COPIES,)),  # sets of ordinary tiles, as in `HAND`
        ("outlook", np.int64, (len(Outlook._fields),)),  # of the hand as it stands
        ("routes", np.int64, (ROUTES,)),  # likewise
        ("rows", np.int64),  # a bit for each row that was studied
        ("distance", np.int64, (ROWS,)),
        ("small", np.int64, (ROWS,)),
        ("big", np.int64, (ROWS,)),
        ("useful", np.int64, (ROWS,)),  # unseen copies
        ("pongs", np.int64, (ROWS,)),  # those of them that could be claimed from any seat,
        ("chows", np.int64, (ROWS,)),  # or else from the previous one
        ("outer", np.int64, (ROWS,)),  # those that are honours, ones or nines, which others shed first
        ("links", np.int64, (ROWS,)),  # in a tile's row, its `_links`; always 0 in the others
        ("kongs", np.int64),  # the tiles of the four-tile kongs that the seat can make on its turn
        ("kong_distance", np.int64, (KINDS,)),
    ],
    align=True,
)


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
def _find_unseen(game: Game, study: Study) -> None:
    """Write `unseen_more_than`: what `count_unseen` counts, as sets of ordinary tiles."""
    seen = (game.shown, game.hands[game.actor])
    concealed_kongs = game.meld_tiles[game.actor] & sums_below(seen, KINDS, 1)  # any other meld shows a copy
    for copies in range(COPIES):
        tiles = sums_below(seen, KINDS, COPIES - copies)
        study.unseen_more_than[copies] = tiles & ~concealed_kongs & ~special_tiles(game)


@inner
def _unseen_among(study: Study, tiles: Ints) -> Ints:
    count = count_bits(study.unseen_more_than[0] & tiles)
    for copies in range(1, COPIES):
        count += count_bits(study.unseen_more_than[copies] & tiles)
    return count


@inner
def _with_neighbours(tiles: Ints) -> Ints:
    return tiles | (tiles & HAS_HIGHER) << 1 | tiles >> 1 & HAS_HIGHER


@inner
def _links(study: Study, tile: Ints) -> Ints:
    """How many unseen tiles could join this one. Those that would make a 2/5/8 pair count twice."""
    near = _with_neighbours(_with_neighbours(1 << tile))
    return _unseen_among(study, near) + _unseen_among(study, EYES & 1 << tile)


@inner
def doublings_between(game: Game, seat: int, other: int) -> int:
    """Log2 of the payment for a plain small win between two seats, as their multipliers stand."""
    return game.doublings[seat] + game.doublings[other] + ((seat == game.dealer) | (other == game.dealer))


@inner
def likely_doublings(game: Game, seat: int) -> tuple[int, int, int]:
    """Log2 of each loser's payment for a small win on another's discard, once the surplus special tiles are down."""
    wilds = game.hands[seat, game.wild]
    to_come = game.spares[seat] + KONG_DOUBLINGS * max(wilds - SMALL_WIN_WILDS, 0) + (wilds == 0)
    return (
        to_come + doublings_between(game, seat, seat_after(seat, np.int64(1))),
        to_come + doublings_between(game, seat, seat_after(seat, np.int64(2))),
        to_come + doublings_between(game, seat, seat_after(seat, np.int64(3))),
    )


@inner
def doublings_short(game: Game, seat: int) -> int:
    """How far such a win would be from the minimum payment."""
    needed = bit_length(max(game.minimum_payment - 1, 0))  # log2, rounded up
    return max(needed - min(*likely_doublings(game, seat)), 0)


@inner
def _run_completers(held: Ints) -> Ints:
    """The tiles that make a run with two held ones. Each term is found at the run's lowest tile."""
    lowest_missing = held >> 1 & held >> 2 & RUN_STARTS
    middle_missing = held & held >> 2 & RUN_STARTS
    highest_missing = held & held >> 1 & RUN_STARTS
    return lowest_missing | middle_missing << 1 | highest_missing << 2


@inner
def _prospect_without(study: Study, tile_bit: Ints, view: Outlook) -> Prospect:
    """The prospect after a discard. A wait that no unseen tile can fill is one step farther than it looks."""
    useful = _unseen_among(study, view.useful)
    distance = max(view.distance + where(useful, 0, 1), 1)
    held, pairs, _ = held_without(study.hand, tile_bit)
    pongs = _unseen_among(study, view.useful & pairs)
    chows = _unseen_among(study, view.useful & _run_completers(held) & ~pairs)
    return Prospect(distance, view.small, view.big, useful, pongs, chows, _unseen_among(study, view.useful & OUTER))


@spliced
def _prospect(study: Study, view: Outlook) -> Prospect:
    return _prospect_without(study, np.int64(0), view)


@inner
def _note(study: Study, row: int, prospect: Prospect) -> None:
    study.rows |= 1 << row
    study.distance[row], study.small[row], study.big[row], study.useful[row] = prospect[:4]
    study.pongs[row], study.chows[row], study.outer[row] = prospect[4:]


@inner
def noted(study: Study, row: int) -> Prospect:
    """The prospect in a row."""
    return Prospect(
        distance=study.distance[row],
        small=study.small[row],
        big=study.big[row],
        useful=study.useful[row],
        pongs=study.pongs[row],
        chows=study.chows[row],
        outer=study.outer[row],
    )


@inner
def _note_lanes(study: Study, tiles: np.ndarray, prospects: Prospect, links: Ints) -> None:
    """Move each lane's prospect and links into the row of its tile. There may be fewer `tiles` than lanes."""
    stored = study.lane_prospects
    for field in range(PROSPECT_FIELDS):
        write(stored[field], prospects[field])
    write(study.lane_links, links)
    for lane in range(len(tiles)):
        one = stored[:, lane]
        _note(study, tiles[lane], Prospect(one[0], one[1], one[2], one[3], one[4], one[5], one[6]))
        study.links[tiles[lane]] = study.lane_links[lane]


@inner
def _try_discards(study: Study, table: Tables) -> None:
    """Note each discard's prospect in its tile's row. The hand is left in `focus`."""
    hand = study.hand
    count = list_discards(hand, table)
    focus(hand, table)
    fit_discards(hand, table, count)
    for start in range(0, count, LANES):
        tiles = read(hand.discards, start)
        prospects = _prospect_without(study, 1 << tiles, discard_outlooks(hand, start))
        _note_lanes(study, hand.discards[start : min(start + LANES, count)], prospects, _links(study, tiles))


@spliced
def _best_discard(study: Study, table: Tables) -> Prospect:
    """The prospect of the nearest discard, then the widest, then the lowest. No row stays marked as studied."""
    rows = study.rows
    _try_discards(study, table)
    study.rows = rows
    tiles = study.hand.more_than[0]
    best = lowest(tiles)
    while tiles:
        tile = lowest(tiles)
        tiles &= tiles - 1
        if (study.distance[tile], -study.useful[tile]) < (study.distance[best], -study.useful[best]):
            best = tile
    return noted(study, best)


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
    prospect = _prospect(study, appraise(hand, table)) if draws_next else _best_discard(study, table)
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
            study.links[tile] = _links(study, tile)
        elif among(hand.more_than[-1], tile):
            _meld(hand, tile, np.int64(COPIES))
            study.kongs |= 1 << tile
            study.kong_distance[tile] = _prospect(study, appraise(hand, table)).distance
            load(hand, game, seat)
        elif find_pong(game, seat, tile) != NO_MELD:
            study.kongs |= 1 << tile
            study.kong_distance[tile] = study.distance[tile]


@spliced
def _try_wild_kong(game: Game, study: Study) -> None:
    """The hand must still be in `focus`."""
    hand = study.hand
    hand.wilds -= 1
    prospect = _prospect(study, outlook(hand))
    hand.wilds += 1
    _note(study, game.wild, prospect)
    _note(study, np.int64(WILD_ROW), prospect)
    study.links[game.wild] = _links(study, game.wild)


@inner
def _note_standing(study: Study, view: Outlook) -> Prospect:
    """Keep the outlook and the routes of the hand as it stands, and return its prospect."""
    for field in range(len(view)):
        study.outlook[field] = view[field]
    for route in range(ROUTES):
        study.routes[route] = study.hand.routes[route]
    return _prospect(study, view)


@inner
def standing_outlook(study: Study) -> Outlook:
    """The outlook of the hand before any move."""
    return Outlook(study.outlook[0], study.outlook[1], study.outlook[2], study.outlook[3])


@spliced
def study_turn(game: Game, table: Tables, study: Study) -> None:
    """Fill `study` with the prospect after each move that the seat to act has."""
    _find_unseen(game, study)
    study.rows = study.kongs = 0
    load(study.hand, game, game.actor)
    if not is_asked(game):
        _try_discards(study, table)
        standing = _note_standing(study, outlook(study.hand))
        if study.hand.wilds:
            _try_wild_kong(game, study)
        _try_kongs(game, table, study, standing)
        return
    _note(study, np.int64(PASS_ROW), _note_standing(study, appraise(study.hand, table)))
    for claim in range(KONG_CLAIM + 1):
        if among(game.claims[game.actor], claim):
            _note(study, CLAIM_ROWS + claim, _try_claim(game, table, study, claim))


@inner
def best_row(game: Game, study: Study) -> int:
    """Of the discards, or of the claims and the pass: the nearest to a win, then the widest.

    Among equal discards it is the tile with the fewest links. It is -1 where there is nothing to discard.
    A rank is one integer whose last digit is the row, as comparing tuples would take unpredictable branches.
    """
    rows = study.rows if is_asked(game) else study.hand.more_than[0]
    if rows == 0:
        return -1
    best = np.iinfo(np.int64).max
    while rows:
        row = lowest(rows)
        rows &= rows - 1
        rank = study.distance[row]
        for digit in (-study.useful[row], study.links[row] if row < KINDS else -row, row):
            rank = rank * RANK_BASE + digit
        best = min(best, rank)
    return best % RANK_BASE
