"""How far a hand is from a win, and which tiles bring it closer.

A distance counts the tiles that are still missing from the nearest winning shape: 0 is complete and 1 is ready.
It ignores whether the hand is open, the minimum payment, and whether a missing tile can still be had.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pipeline.games.mahjong.compiled import inner, spliced
from pipeline.games.mahjong.scoring import SMALL_WIN_WILDS
from pipeline.games.mahjong.state import SETS, Game
from pipeline.games.mahjong.tables import (
    BARE,
    FITTING,
    PLACE_VALUE,
    TARGETS,
    WITH_EYES,
    WITH_PAIR,
    Tables,
)
from pipeline.games.mahjong.tiles import (
    ALL_TILES,
    COPIES,
    EYES,
    FIRST_SUIT,
    GROUPS,
    HONOURS,
    RANKS,
    SUITS,
    count_bits,
)

FAR = 14
"""The distance of a shape that the melds rule out."""
ROUTES = 5
SMALL_ROUTE, TRIPLETS_ROUTE, SUIT_ROUTE, HONOURS_ROUTE, EYES_ROUTE = range(ROUTES)

# A fit is one integer: how many held tiles fit a shape, above the set of tiles that would add one.
# Fits of different groups simply add up.
FIT_SHIFT = 40
NO_FIT = -FAR << FIT_SHIFT

Hand: TypeAlias = Any
HAND = np.dtype(
    [
        ("keys", np.int64, (GROUPS,)),  # with `more_than`, as in `GAME`
        ("more_than", np.int64, (COPIES,)),
        ("wilds", np.int64),
        ("big_win_wilds", np.int64),
        ("spares", np.int64),  # red dragons and skins
        ("sets", np.int64),  # still to be made
        ("meld_tiles", np.int64),
        ("has_run", np.bool_),
        ("group", np.int64),  # the one group that may change between `focus` and `outlook`
        ("others", np.int64, (TARGETS,)),  # the other groups' best fit to each target
        ("addend", np.int64, (TARGETS,)),
        ("routes", np.int64, (ROUTES,)),  # the distances that the last `outlook` found
    ],
    align=True,
)
"""Working space: a copy of one seat's hand on which moves are tried."""


class Outlook(NamedTuple):
    """Distances to any win, a small one and a big one; and the tiles that shorten the first."""

    distance: int
    small: int
    big: int
    useful: int


@inner
def add(keys: np.ndarray, more_than: np.ndarray, tile: int) -> None:
    """Put an ordinary tile into a hand's index."""
    keys[tile // RANKS] += PLACE_VALUE[tile % RANKS]
    carry = 1 << tile
    for copies in range(COPIES):
        more_than[copies], carry = more_than[copies] | carry, more_than[copies] & carry


@inner
def remove(keys: np.ndarray, more_than: np.ndarray, tile: int) -> None:
    """Take an ordinary tile out of a hand's index."""
    keys[tile // RANKS] -= PLACE_VALUE[tile % RANKS]
    borrow = 1 << tile
    for copies in range(COPIES - 1, -1, -1):
        more_than[copies], borrow = more_than[copies] & ~borrow, borrow & ~more_than[copies]


@inner
def load(hand: Hand, game: Game, seat: int) -> None:
    """Copy a seat's tiles into the working space."""
    for group in range(GROUPS):
        hand.keys[group] = game.keys[seat, group]
    for copies in range(COPIES):
        hand.more_than[copies] = game.more_than[seat, copies]
    hand.wilds = game.hands[seat, game.wild]
    hand.big_win_wilds = game.big_win_wilds
    hand.spares = game.spares[seat]
    hand.sets = SETS - game.melds[seat]
    hand.meld_tiles = game.meld_tiles[seat]
    hand.has_run = game.chows[seat] > 0


@inner
def _fit(reach: int, group: int) -> int:
    return reach >> RANKS << FIT_SHIFT | (reach & FITTING - 1) << group * RANKS


@inner
def _better(one: int, other: int) -> int:
    """Where two fits tie, the tiles that help either one help."""
    return one | other if one >> FIT_SHIFT == other >> FIT_SHIFT else max(one, other)


@inner
def _merge(hand: Hand) -> None:
    """Add `addend` to `others`, sharing out the sets and the 2/5/8 pair in every way."""
    for sets in range(hand.sets, -1, -1):
        without = pair_kept = pair_given = 0
        for given in range(sets + 1):
            kept = sets - given
            without = _better(without, hand.others[BARE + kept] + hand.addend[BARE + given])
            pair_kept = _better(pair_kept, hand.others[WITH_EYES + kept] + hand.addend[BARE + given])
            pair_given = _better(pair_given, hand.others[BARE + kept] + hand.addend[WITH_EYES + given])
        hand.others[BARE + sets] = without
        hand.others[WITH_EYES + sets] = _better(pair_kept, pair_given)


@inner
def focus(hand: Hand, table: Tables, group: int) -> None:
    """Sum up the other groups once, so that each change to this one costs a single look-up."""
    hand.group = group
    for step in range(1, GROUPS):
        other = (group + step) % GROUPS
        reach = table.reach[table.row[hand.keys[other]]]
        fits = hand.others if step == 1 else hand.addend
        for sets in range(hand.sets + 1):
            fits[BARE + sets] = _fit(reach[BARE + sets], other)
            fits[WITH_EYES + sets] = _fit(reach[WITH_EYES + sets], other)
        if step > 1:
            _merge(hand)


@inner
def _small_fit(hand: Hand, table: Tables) -> int:
    reach = table.reach[table.row[hand.keys[hand.group]]]
    best = 0
    for given in range(hand.sets + 1):
        kept = hand.sets - given
        best = _better(best, hand.others[WITH_EYES + kept] + _fit(reach[BARE + given], hand.group))
        best = _better(best, hand.others[BARE + kept] + _fit(reach[WITH_EYES + given], hand.group))
    return best


@inner
def _triplets_fit(hand: Hand) -> int:
    """The longest holdings take the places of the sets and the pair."""
    if hand.has_run:
        return NO_FIT
    once = hand.more_than[0]
    twice = hand.more_than[1]
    thrice = hand.more_than[2]
    places = hand.sets + 1
    singles = count_bits(once)
    pairs = count_bits(twice)
    triplets = count_bits(thrice)
    useful = twice & ~thrice if triplets < hand.sets else 0
    useful |= once & ~twice if pairs < places else 0
    useful |= ALL_TILES & ~once if singles < places else 0
    return min(singles, places) + min(pairs, places) + min(triplets, hand.sets) << FIT_SHIFT | useful


@inner
def _suit_fit(hand: Hand, table: Tables) -> int:
    best = NO_FIT
    for suit in range(SUITS):
        if hand.meld_tiles & ~(FIRST_SUIT << suit * RANKS) == 0:
            best = _better(best, _fit(table.reach[table.row[hand.keys[suit]], WITH_PAIR + hand.sets], suit))
    return best


@inner
def _shapeless_fit(hand: Hand, tiles: int) -> int:
    if hand.meld_tiles & ~tiles:
        return NO_FIT
    held = 0
    for copies in range(COPIES):
        held += count_bits(hand.more_than[copies] & tiles)
    return held << FIT_SHIFT | tiles


@inner
def _distance(hand: Hand, fit: int) -> int:
    return min(max(3 * hand.sets + 2 - (fit >> FIT_SHIFT), 0), FAR)


@inner
def outlook(hand: Hand, table: Tables) -> Outlook:
    """The distances of a hand that has changed only in the group given to `focus`."""
    small = _small_fit(hand, table) + (min(hand.wilds, SMALL_WIN_WILDS) << FIT_SHIFT)
    hand.routes[SMALL_ROUTE] = _distance(hand, small)
    patterns = (
        _triplets_fit(hand),
        _suit_fit(hand, table),
        _shapeless_fit(hand, np.int64(HONOURS)),
        _shapeless_fit(hand, np.int64(EYES)),
    )
    big = NO_FIT
    for pattern in range(len(patterns)):
        fit = patterns[pattern] + (min(hand.wilds, hand.big_win_wilds) << FIT_SHIFT)
        hand.routes[TRIPLETS_ROUTE + pattern] = _distance(hand, fit)
        big = _better(big, fit)
    best = _better(small, big)
    return Outlook(_distance(hand, best), _distance(hand, small), _distance(hand, big), best & ALL_TILES)


@spliced
def appraise(hand: Hand, table: Tables) -> Outlook:
    """The outlook of a hand that changed in any way."""
    focus(hand, table, np.int64(0))
    return outlook(hand, table)
