"""How far a hand is from a win, and which tiles bring it closer.

A distance counts the tiles that are still missing from the nearest winning shape: 0 is complete and 1 is ready.
It ignores whether the hand is open, the minimum payment, and whether a missing tile can still be had.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pipeline.envs.mahjong.compiled import inner
from pipeline.envs.mahjong.scoring import SMALL_WIN_WILDS, meld_tiles
from pipeline.envs.mahjong.state import SETS, Game, is_special
from pipeline.envs.mahjong.tables import (
    ANY_PAIR,
    EYE_PAIR,
    FITTING,
    NO_PAIR,
    PLACE_VALUE,
    TARGETS,
    Tables,
    empty_key,
    target,
)
from pipeline.envs.mahjong.tiles import (
    ALL_TILES,
    COPIES,
    EYES,
    FIRST_SUIT,
    GROUPS,
    HONOURS,
    KINDS,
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
        ("counts", np.int64, (KINDS,)),  # ordinary tiles only
        ("keys", np.int64, (GROUPS,)),
        ("more_than", np.int64, (COPIES,)),  # the sets of tiles held more than 0, 1, 2 and 3 times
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
def add(hand: Hand, tile: int) -> None:
    hand.more_than[hand.counts[tile]] ^= 1 << tile
    hand.counts[tile] += 1
    hand.keys[tile // RANKS] += PLACE_VALUE[tile % RANKS]


@inner
def remove(hand: Hand, tile: int) -> None:
    hand.counts[tile] -= 1
    hand.more_than[hand.counts[tile]] ^= 1 << tile
    hand.keys[tile // RANKS] -= PLACE_VALUE[tile % RANKS]


@inner
def load(hand: Hand, game: Game, seat: int) -> None:
    once = twice = thrice = four_times = specials = 0
    for group in range(GROUPS):
        key = empty_key(group)
        for tile in range(group * RANKS, min((group + 1) * RANKS, KINDS)):
            held = game.hands[seat, tile] * (not is_special(game, tile))
            specials += game.hands[seat, tile] - held
            hand.counts[tile] = held
            key += held * PLACE_VALUE[tile - group * RANKS]
            once |= (held > 0) << tile
            twice |= (held > 1) << tile
            thrice |= (held > 2) << tile
            four_times |= (held > 3) << tile
        hand.keys[group] = key
    hand.more_than[0], hand.more_than[1], hand.more_than[2], hand.more_than[3] = once, twice, thrice, four_times
    hand.wilds = game.hands[seat, game.wild]
    hand.big_win_wilds = game.big_win_wilds
    hand.spares = specials - hand.wilds
    hand.sets = SETS - game.melds[seat]
    hand.meld_tiles, hand.has_run = meld_tiles(game, seat)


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
    bare, paired = NO_PAIR * (SETS + 1), EYE_PAIR * (SETS + 1)
    for sets in range(hand.sets, -1, -1):
        without = with_pair = 0
        for given in range(sets + 1):
            kept = sets - given
            without = _better(without, hand.others[bare + kept] + hand.addend[bare + given])
            with_pair = _better(with_pair, hand.others[paired + kept] + hand.addend[bare + given])
            with_pair = _better(with_pair, hand.others[bare + kept] + hand.addend[paired + given])
        hand.others[bare + sets], hand.others[paired + sets] = without, with_pair


@inner
def focus(hand: Hand, table: Tables, group: int) -> None:
    """Sum up the other groups once, so that each change to this one costs a single look-up."""
    hand.group = group
    for step in range(1, GROUPS):
        other = (group + step) % GROUPS
        reach = table.reach[table.row[hand.keys[other]]]
        fits = hand.others if step == 1 else hand.addend
        for aim in range(TARGETS):
            fits[aim] = _fit(reach[aim], other)
        if step > 1:
            _merge(hand)


@inner
def _small_fit(hand: Hand, table: Tables) -> int:
    reach, best = table.reach[table.row[hand.keys[hand.group]]], 0
    for given in range(hand.sets + 1):
        kept = hand.sets - given
        best = _better(best, hand.others[target(EYE_PAIR, kept)] + _fit(reach[target(NO_PAIR, given)], hand.group))
        best = _better(best, hand.others[target(NO_PAIR, kept)] + _fit(reach[target(EYE_PAIR, given)], hand.group))
    return best


@inner
def _triplets_fit(hand: Hand) -> int:
    """The longest holdings take the places of the sets and the pair."""
    if hand.has_run:
        return NO_FIT
    once, twice, thrice = hand.more_than[0], hand.more_than[1], hand.more_than[2]
    places = hand.sets + 1
    singles, pairs, triplets = count_bits(once), count_bits(twice), count_bits(thrice)
    useful = twice & ~thrice if triplets < hand.sets else 0
    useful |= once & ~twice if pairs < places else 0
    useful |= ALL_TILES & ~once if singles < places else 0
    return min(singles, places) + min(pairs, places) + min(triplets, hand.sets) << FIT_SHIFT | useful


@inner
def _suit_fit(hand: Hand, table: Tables) -> int:
    best = NO_FIT
    for suit in range(SUITS):
        if hand.meld_tiles & ~(FIRST_SUIT << suit * RANKS) == 0:
            best = _better(best, _fit(table.reach[table.row[hand.keys[suit]], target(ANY_PAIR, hand.sets)], suit))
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


@inner
def appraise(hand: Hand, table: Tables) -> Outlook:
    """The outlook of a hand that changed in any way."""
    focus(hand, table, np.int64(0))
    return outlook(hand, table)
