"""Whether a hand wins, and who pays what."""

from typing import NamedTuple

import numpy as np

from pipeline.games.mahjong.compiled import inner, spliced
from pipeline.games.mahjong.layouts import KONG_CONCEALED
from pipeline.games.mahjong.state import (
    AFTER_DRAW,
    ALL_258,
    ALL_HONOURS,
    ALL_TRIPLETS,
    FULLY_CLAIMED,
    KONG_BLOOM,
    NO_SEAT,
    ON_DISCARD,
    ON_KONG,
    ONE_SUIT,
    ROBBED_KONG,
    SEA_FLOOR,
    SEATS,
    SETS,
    Game,
    is_asked,
    tiles_left,
)
from pipeline.games.mahjong.tables import ANY_PAIR, EYE_PAIR, NO_PAIR, Tables, key_step
from pipeline.games.mahjong.tiles import (
    COPIES,
    EYES,
    FIRST_SUIT,
    GROUPS,
    HONOURS,
    KINDS,
    NO_TILE,
    RANKS,
    RED,
    SUITS,
    among,
    count_bits,
    run_starts,
)

BIG_BASE = 10
KONG_DOUBLINGS = 2
"""A four-tile kong or a wild kong multiplies by 4."""
SEA_FLOOR_TILES = 4
SMALL_WIN_WILDS = 1
JOINED_BY_WILD = 2
"""The most other tiles that share a set with a wild."""
LIABLE_MELD = 3
NO_WIN = -1


class Reading(NamedTuple):
    """One way to read a hand's wilds as a win.

    `big_hands` has a bit for each; it is 0 for a small win and `NO_WIN` for none. `hard`: every wild is itself.
    """

    big_hands: int
    hard: bool


class Shape(NamedTuple):
    """What the concealed tiles can be made into, and the set of all natural tiles, melds included."""

    any_pair: bool
    eye_pair: bool
    triplets: bool
    tiles: int


@spliced
def _shape(game: Game, table: Tables, seat: int, extra: int, natural_wilds: int) -> Shape:
    """The hand and an ordinary `extra` tile. The other wilds fill every gap, as the number of tiles is right."""
    sets = any_saving = eye_saving = 0
    for group in range(GROUPS):
        key = game.keys[seat, group] + natural_wilds * key_step(game.wild, group) + key_step(extra, group)
        cover = table.cover[table.row[key]]
        sets += cover[NO_PAIR]
        any_saving = max(any_saving, cover[NO_PAIR] - cover[ANY_PAIR])
        eye_saving = max(eye_saving, cover[NO_PAIR] - cover[EYE_PAIR])
    added = 0 if extra == NO_TILE else 1 << extra
    held = game.more_than[seat]
    once = held[0] | added | (natural_wilds > 0) << game.wild
    thrice = held[2] | held[1] & added | (natural_wilds > 2) << game.wild
    four_times = held[3] | held[2] & added | (natural_wilds > 3) << game.wild
    triplets = count_bits(once) + count_bits(four_times) - (once & ~thrice | four_times != 0)
    room = SETS - game.melds[seat]
    all_triplets = triplets <= room and game.chows[seat] == 0
    return Shape(sets - any_saving <= room, sets - eye_saving <= room, all_triplets, once | game.meld_tiles[seat])


@inner
def _patterns(shape: Shape) -> int:
    """The big hands that the tiles alone make."""
    shapeless = ALL_HONOURS * (shape.tiles & ~HONOURS == 0) | ALL_258 * (shape.tiles & ~EYES == 0)
    one_suit = 0
    for suit in range(SUITS):
        one_suit |= ONE_SUIT * (shape.tiles & ~(FIRST_SUIT << suit * RANKS) == 0)
    if shape.triplets:
        return ALL_TRIPLETS | one_suit | shapeless
    # Wilds that complete runs are no longer 2s, 5s or 8s, so these two exclude each other.
    return one_suit if one_suit and shape.any_pair else shapeless


@inner
def _worth(reading: Reading) -> tuple[int, int, int]:
    """Orders readings by what they pay, then by the number of big hands. One suit wins what ties remain."""
    count = count_bits(reading.big_hands)
    return max(BIG_BASE * count, 1) << reading.hard, count, reading.big_hands


@inner
def _may_win(game: Game, seat: int) -> bool:
    """The hand is open, and holds no red dragon or skin."""
    return game.claimed[seat] > 0 and game.spares[seat] == 0


@inner
def _is_scattered(game: Game, seat: int, extra: int) -> bool:
    """With an ordinary `extra` tile, more tiles lie in no pair or run than the wilds could join up.

    This rules out most hands without a look at the tables, which seldom are in the processor's cache.
    """
    added = 0 if extra == NO_TILE else 1 << extra
    held = game.more_than[seat]
    once = held[0] | added
    twice = held[1] | held[0] & added
    starts = run_starts(once)
    loose = once & ~(twice | starts | starts << 1 | starts << 2)
    needs_shape = (once & ~HONOURS != 0) & (once & ~EYES != 0)
    return needs_shape & (count_bits(loose) > JOINED_BY_WILD * game.hands[seat, game.wild])


@inner
def _read(game: Game, table: Tables, seat: int, extra: int, occasion: int) -> Reading:
    """The best reading of the hand and `extra`. `occasion` holds the big hands that the moment allows."""
    best = Reading(NO_WIN, False)
    if not _may_win(game, seat):
        return best
    wilds = game.hands[seat, game.wild] + (extra == game.wild)
    ordinary = NO_TILE if extra == game.wild else extra
    for standing_in in range(wilds + 1):
        shape = _shape(game, table, seat, ordinary, wilds - standing_in)
        big_hands = 0
        if standing_in <= game.big_win_wilds:
            big_hands = _patterns(shape)
            if big_hands or shape.eye_pair:
                big_hands |= occasion
        if big_hands or (shape.eye_pair and wilds <= SMALL_WIN_WILDS):
            reading = Reading(big_hands, standing_in == 0)
            if best.big_hands == NO_WIN or _worth(reading) > _worth(best):
                best = reading
    return best


@inner
def _occasion(game: Game, seat: int) -> int:
    if game.stage == ON_KONG:
        return ROBBED_KONG
    if game.stage == ON_DISCARD:
        return FULLY_CLAIMED * (game.claimed[seat] == SETS)
    return KONG_BLOOM * game.replacement | SEA_FLOOR * (tiles_left(game) < SEA_FLOOR_TILES)


@inner
def _owed(game: Game, winner: int, loser: int, reading: Reading) -> int:
    """One payment, before the caps."""
    if game.stage == AFTER_DRAW:
        raised = reading.big_hands & KONG_BLOOM == 0
    else:
        raised = game.stage == ON_DISCARD and loser == game.turn
    product = 1 << game.doublings[winner] + game.doublings[loser] + reading.hard
    if reading.big_hands == 0:
        return product << raised + (winner == game.dealer or loser == game.dealer)
    base = BIG_BASE * count_bits(reading.big_hands)
    return product * (base * 3 // 2 if raised else base)


@inner
def _smallest_owed(game: Game, winner: int, reading: Reading) -> int:
    smallest = np.iinfo(np.int64).max
    for loser in range(SEATS):
        if loser != winner:
            smallest = min(smallest, _owed(game, winner, loser, reading))
    return smallest


@inner
def _on_offer(game: Game) -> int:
    return game.tile if is_asked(game) else NO_TILE


@inner
def winning_reading(game: Game, table: Tables, seat: int) -> Reading:
    """How a seat would win now, with the tile that it drew or the one on offer."""
    reading = _read(game, table, seat, _on_offer(game), _occasion(game, seat))
    if reading.big_hands == 0 and _smallest_owed(game, seat, reading) < game.minimum_payment:
        return Reading(NO_WIN, reading.hard)
    return reading


@inner
def is_far_from_winning(game: Game, seat: int) -> bool:
    """A quick test that rules out a win now for most hands, and never for one that wins."""
    return _is_scattered(game, seat, _on_offer(game))


@spliced
def can_win(game: Game, table: Tables, seat: int) -> bool:
    """Whether a seat may declare a win now."""
    return not is_far_from_winning(game, seat) and winning_reading(game, table, seat).big_hands != NO_WIN


@inner
def payment(game: Game, winner: int, loser: int, reading: Reading) -> int:
    """What one loser owes for a win, after the caps."""
    if _smallest_owed(game, winner, reading) >= game.payment_cap:
        return game.all_capped_payment
    return min(_owed(game, winner, loser, reading), game.payment_cap)


@spliced
def _is_ready(game: Game, table: Tables, seat: int) -> bool:
    """One more tile would make a winning hand, the minimum payment aside."""
    occasion = _occasion(game, seat)
    for tile in range(KINDS):
        usable = tile != RED and not among(game.skins, tile) and game.hands[seat, tile] < COPIES
        if usable and _read(game, table, seat, tile, occasion).big_hands != NO_WIN:
            return True
    return False


@spliced
def _liable_seat(game: Game, table: Tables, winner: int, big_hands: int) -> int:
    """The seat that pays for all three, if any."""
    if game.stage == ON_KONG or (big_hands & FULLY_CLAIMED and not _is_ready(game, table, game.turn)):
        return game.turn
    claimed = 0
    for meld in range(game.melds[winner] if big_hands & ONE_SUIT else 0):
        claimed += game.meld_kind[winner, meld] != KONG_CONCEALED
        if claimed == LIABLE_MELD:
            return game.meld_source[winner, meld]
    return NO_SEAT


@spliced
def settle(game: Game, table: Tables, winner: int) -> None:
    """Write a win's payments and its kind into the game."""
    reading = winning_reading(game, table, winner)
    liable = _liable_seat(game, table, winner, reading.big_hands)
    for loser in range(SEATS):
        if loser != winner:
            points = payment(game, winner, loser, reading)
            game.payments[loser if liable == NO_SEAT else liable] -= points
            game.payments[winner] += points
    game.winner = winner
    game.big_hands = reading.big_hands
    game.hard = reading.hard
    game.dealt_in = game.turn if is_asked(game) else NO_SEAT
