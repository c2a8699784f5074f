"""How far a hand is from a win, and which tiles bring it closer.

A distance counts the tiles that are still missing from the nearest winning shape: 0 is complete and 1 is ready.
It ignores whether the hand is open, the minimum payment, and whether a missing tile can still be had.

`appraise` measures one hand. To measure every discard from a hand, call `list_discards`, `focus`, `fit_discards`
and `discard_outlooks`, in that order.

In a function that takes `Ints`, a lane is a discard.
There `tile_bit` is the set of the discarded tile, or 0 for none, and `left_reach` is the `suit_reach` that it leaves.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from pipeline.games.mahjong.compiled import inner, spliced
from pipeline.games.mahjong.fits import FITS, Fits, by_sets_left, group_fits, merge, read_fits, whole_fit, write_fits
from pipeline.games.mahjong.lanes import LANES, Ints, read, where
from pipeline.games.mahjong.scoring import SMALL_WIN_WILDS
from pipeline.games.mahjong.state import SETS, Game
from pipeline.games.mahjong.tables import FITTING, PLACE_VALUE, WITH_PAIR, Tables
from pipeline.games.mahjong.tiles import (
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
    lowest,
)

FAR = 14
"""The distance of a shape that the melds rule out."""
ROUTES = 5
SMALL_ROUTE, TRIPLETS_ROUTE, SUIT_ROUTE, HONOURS_ROUTE, EYES_ROUTE = range(ROUTES)

# A fit to a whole shape is as in `fits`, but has room for every tile.
FIT_SHIFT = 40
NO_FIT = -FAR << FIT_SHIFT

MOST_DISCARDS = 2 * LANES
"""Room for every kind of tile in a hand, in whole `Lanes`."""

GROUP_OF = np.arange(KINDS, dtype=np.uint8) // RANKS
KEY_STEP = PLACE_VALUE[np.arange(KINDS) % RANKS]
"""What each tile adds to the key of its group."""

Hand: TypeAlias = Any
HAND = np.dtype(
    [
        ("fits", np.int32, (GROUPS, *FITS)),  # each group's own
        ("others", np.int32, (GROUPS, *FITS)),  # the other groups' best fit, by the sets that they leave to this one
        # For each tile that `list_discards` found: the tile, and what is left without it.
        # Indices are unsigned, which spares numba's check for negative ones.
        ("discards", np.int64, (MOST_DISCARDS,)),
        ("left_group", np.uint32, (MOST_DISCARDS,)),
        ("left_row", np.uint32, (MOST_DISCARDS,)),  # its group's row in the tables
        ("left_small", np.int64, (MOST_DISCARDS,)),  # the hand's fit to a small win
        ("left_suit_reach", np.int64, (MOST_DISCARDS,)),
        ("suit_reach", np.int64, (GROUPS,)),  # each group's `reach` for a whole hand in that suit
        ("routes", np.int64, (ROUTES,)),  # the distances that the last `outlook` or `appraise` found
        ("keys", np.int64, (GROUPS,)),  # with `more_than`, as in `GAME`
        ("more_than", np.int64, (COPIES,)),
        ("wilds", np.int64),
        ("big_win_wilds", np.int64),
        ("spares", np.int64),  # red dragons and skins
        ("sets", np.int64),  # still to be made
        ("meld_tiles", np.int64),
        ("has_run", np.bool_),
    ],
    align=True,
)
"""Working space: a copy of one seat's hand on which moves are tried."""


class Outlook(NamedTuple):
    """Distances to any win, a small one and a big one; and the tiles that shorten the first."""

    distance: Ints
    small: Ints
    big: Ints
    useful: Ints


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
def held_without(hand: Hand, tile_bit: Ints) -> tuple[Ints, Ints, Ints]:
    """The tiles held at least once, twice and three times after a discard."""
    once = hand.more_than[0]
    twice = hand.more_than[1]
    thrice = hand.more_than[2]
    four_times = hand.more_than[3]
    return once & ~(tile_bit & ~twice), twice & ~(tile_bit & ~thrice), thrice & ~(tile_bit & ~four_times)


@inner
def _fit(reach: Ints, group: int) -> Ints:
    return reach >> RANKS << FIT_SHIFT | (reach & FITTING - 1) << group * RANKS


@inner
def _better(one: Ints, other: Ints) -> Ints:
    """Where two fits tie, the tiles that help either one help."""
    return where(one >> FIT_SHIFT == other >> FIT_SHIFT, one | other, max(one, other))


@inner
def _small_fit(hand: Hand, group: int, own: Fits) -> int:
    """The fit to a small win of a hand in `focus`, if one group had these fits."""
    whole = whole_fit(own, read_fits(hand.others[group]))
    # The groups form two couples. `focus` merged the partner last, so its tiles are the lowest bits of `others`.
    partner = group ^ 1
    opposite = ~group & 2  # the first group of the other couple
    tiles = whole.own << group * RANKS | (whole.others & FIRST_SUIT) << partner * RANKS
    return whole.fitting << FIT_SHIFT | tiles | whole.others >> RANKS << opposite * RANKS


@inner
def _couple(hand: Hand, first: int) -> Fits:
    """The fits of a group and the next together."""
    return merge(read_fits(hand.fits[first + 1]), hand.fits[first])


@inner
def _look_up_groups(hand: Hand, table: Tables) -> None:
    """Write `fits` and `suit_reach`."""
    for group in range(GROUPS):
        reach = table.reach[table.row[hand.keys[group]]]
        write_fits(hand.fits[group], group_fits(reach))
        hand.suit_reach[group] = reach[WITH_PAIR + hand.sets]


@spliced
def focus(hand: Hand, table: Tables) -> None:
    """For each group, sum up the other three, so that a change to that one costs a single look-up.

    The groups form two couples. The other three are always the opposite couple and the group's own partner.
    """
    _look_up_groups(hand, table)
    for first in range(0, GROUPS, 2):
        couple = _couple(hand, first)
        for member in range(2):
            group = (first + 2 + member) % GROUPS
            partner = group ^ 1
            write_fits(hand.others[group], by_sets_left(merge(couple, hand.fits[partner]), hand.sets))


@inner
def _triplets_fit(hand: Hand, tile_bit: Ints) -> Ints:
    """The longest holdings take the places of the sets and the pair."""
    once, twice, thrice = held_without(hand, tile_bit)
    places = hand.sets + 1
    singles = count_bits(once)
    pairs = count_bits(twice)
    triplets = count_bits(thrice)
    useful = where(triplets < hand.sets, twice & ~thrice, 0)
    useful |= where(pairs < places, once & ~twice, 0)
    useful |= where(singles < places, ALL_TILES & ~once, 0)
    fitting = min(singles, places) + min(pairs, places) + min(triplets, hand.sets)
    return where(hand.has_run, NO_FIT, fitting << FIT_SHIFT | useful)


@inner
def _one_suit_fit(hand: Hand, tile_bit: Ints, left_reach: Ints, suit: int) -> Ints:
    tiles = FIRST_SUIT << suit * RANKS
    reach = where(tile_bit & tiles, left_reach, hand.suit_reach[suit])
    return where(hand.meld_tiles & ~tiles, NO_FIT, _fit(reach, suit))


@inner
def _suit_fit(hand: Hand, tile_bit: Ints, left_reach: Ints) -> Ints:
    best = _one_suit_fit(hand, tile_bit, left_reach, np.int64(0))
    for suit in range(1, SUITS):
        best = _better(best, _one_suit_fit(hand, tile_bit, left_reach, suit))
    return best


@inner
def _shapeless_fit(hand: Hand, tile_bit: Ints, tiles: int) -> Ints:
    held = 0
    for copies in range(COPIES):
        held += count_bits(hand.more_than[copies] & tiles)
    return where(hand.meld_tiles & ~tiles, NO_FIT, held - count_bits(tile_bit & tiles) << FIT_SHIFT | tiles)


@inner
def _route_fits(hand: Hand, tile_bit: Ints, small: Ints, left_reach: Ints) -> tuple[Ints, ...]:
    """The fit to each route, wilds included, once the tile in `tile_bit` is discarded."""
    small_wilds = min(hand.wilds, SMALL_WIN_WILDS) << FIT_SHIFT
    big_wilds = min(hand.wilds, hand.big_win_wilds) << FIT_SHIFT
    return (
        small + small_wilds,
        _triplets_fit(hand, tile_bit) + big_wilds,
        _suit_fit(hand, tile_bit, left_reach) + big_wilds,
        _shapeless_fit(hand, tile_bit, np.int64(HONOURS)) + big_wilds,
        _shapeless_fit(hand, tile_bit, np.int64(EYES)) + big_wilds,
    )


@inner
def _distance(hand: Hand, fit: Ints) -> Ints:
    return min(max(3 * hand.sets + 2 - (fit >> FIT_SHIFT), 0), FAR)


@inner
def _nearest(hand: Hand, route_fits: tuple[Ints, ...]) -> Outlook:
    small, triplets, suit, honours, eyes = route_fits
    big = _better(_better(triplets, suit), _better(honours, eyes))
    best = _better(small, big)
    return Outlook(_distance(hand, best), _distance(hand, small), _distance(hand, big), best & ALL_TILES)


@inner
def _whole_outlook(hand: Hand, small: int) -> Outlook:
    """The outlook with no discard, given the fit to a small win. It also writes `routes`."""
    no_discard = np.int64(0)
    fits = _route_fits(hand, no_discard, small, no_discard)
    for route in range(ROUTES):
        hand.routes[route] = _distance(hand, fits[route])
    return _nearest(hand, fits)


@spliced
def outlook(hand: Hand) -> Outlook:
    """The outlook of a hand in which only the wilds have changed since `focus`."""
    return _whole_outlook(hand, _small_fit(hand, np.int64(0), read_fits(hand.fits[0])))


@inner
def appraise(hand: Hand, table: Tables) -> Outlook:
    """The outlook of any hand. It undoes `focus`."""
    _look_up_groups(hand, table)
    whole = whole_fit(_couple(hand, np.int64(0)), by_sets_left(_couple(hand, np.int64(2)), hand.sets))
    return _whole_outlook(hand, whole.fitting << FIT_SHIFT | whole.own | whole.others << 2 * RANKS)


@inner
def list_discards(hand: Hand, table: Tables) -> int:
    """Write each kind of ordinary tile that is held into `discards`, lowest first, and return their number."""
    count = 0
    tiles = hand.more_than[0]
    while tiles:
        tile = lowest(tiles)
        tiles &= tiles - 1
        hand.discards[count] = tile
        hand.left_group[count] = GROUP_OF[tile]
        hand.left_row[count] = table.row[hand.keys[GROUP_OF[tile]] - KEY_STEP[tile]]
        count += 1
    return count


@inner
def fit_discards(hand: Hand, table: Tables, count: int) -> None:
    """After `list_discards` and `focus`, work out what each discard leaves."""
    for place in range(count):
        group = np.int64(hand.left_group[place])
        reach = table.reach[hand.left_row[place]]
        hand.left_small[place] = _small_fit(hand, group, group_fits(reach))
        hand.left_suit_reach[place] = reach[WITH_PAIR + hand.sets]


@spliced
def discard_outlooks(hand: Hand, start: int) -> Outlook:
    """After `fit_discards`, the outlooks of `LANES` discards from `start` on. Lanes past the last mean nothing."""
    tile_bits = 1 << read(hand.discards, start)
    fits = _route_fits(hand, tile_bits, read(hand.left_small, start), read(hand.left_suit_reach, start))
    return _nearest(hand, fits)
