"""The deal, and what each action does."""

import numpy as np

from pipeline.actions.picks import NO_PICK, POINT, TYPE
from pipeline.envs.chance import below, seed_stream, shuffle, uniform
from pipeline.games.mahjong.compiled import inner, kernel, spliced
from pipeline.games.mahjong.distance import add, remove
from pipeline.games.mahjong.layouts import (
    CHOW,
    DISCARD,
    KONG_CONCEALED,
    KONG_EXPOSED,
    KONG_SUPPLEMENT,
    PASS,
    PONG,
    WIN,
)
from pipeline.games.mahjong.legality import (
    CHOW_CLAIMS,
    KONG_CLAIM,
    NO_CLAIM,
    PONG_CLAIM,
    claims_of,
    decode,
    find_pong,
    permits,
)
from pipeline.games.mahjong.scoring import KONG_DOUBLINGS, settle
from pipeline.games.mahjong.state import (
    AFTER_CLAIM,
    AFTER_DRAW,
    HAND_SIZE,
    NO_SEAT,
    ON_DISCARD,
    ON_KONG,
    OVER,
    SEATS,
    TURNED_PLACE,
    Game,
    is_asked,
    is_special,
    seat_after,
    tiles_left,
)
from pipeline.games.mahjong.tables import HONOUR_KEYS, Tables
from pipeline.games.mahjong.tiles import COPIES, HONOUR_GROUP, KINDS, RUN, SKINS_FOR, TILES, WILD_FOR

ALL_LEGAL = -1


@inner
def gain(game: Game, seat: int, tile: int) -> None:
    """Put a tile into a seat's hand."""
    game.hands[seat, tile] += 1
    if is_special(game, tile):
        game.spares[seat] += tile != game.wild
    else:
        add(game.keys[seat], game.more_than[seat], tile)


@inner
def lose(game: Game, seat: int, tile: int) -> None:
    """Take a tile out of a seat's hand."""
    game.hands[seat, tile] -= 1
    if is_special(game, tile):
        game.spares[seat] -= tile != game.wild
    else:
        remove(game.keys[seat], game.more_than[seat], tile)


@kernel
def deal(game: Game, table: Tables) -> None:
    """Start a cleared game from its wall and dealer. Each seat takes its 13 tiles in one block."""
    turned = game.wall[TURNED_PLACE]
    game.shown[turned] = 1
    game.wild = WILD_FOR[turned]
    game.skins = SKINS_FOR[turned]
    for seat in range(SEATS):
        game.keys[seat, HONOUR_GROUP] = HONOUR_KEYS
    for place in range(TURNED_PLACE):
        gain(game, seat_after(game.dealer, place // HAND_SIZE), np.int64(game.wall[place]))
    game.front = TURNED_PLACE + 1
    game.back = TILES
    game.stage = AFTER_DRAW
    game.tile = game.wall[TURNED_PLACE - 1]
    game.turn = game.actor = game.dealer
    game.winner = game.dealt_in = NO_SEAT
    game.veil = uniform(game.chance)


@kernel
def deal_seeds(games: np.ndarray, tables: np.ndarray, rows: np.ndarray, seeds: np.ndarray) -> None:
    """Shuffle a wall and choose a dealer from each seed, and deal it into a cleared row."""
    for place in range(len(rows)):
        game = games[rows[place]]
        seed_stream(game.chance, seeds[place])
        for index in range(TILES):
            game.wall[index] = index // COPIES
        shuffle(game.chance, game.wall)
        game.dealer = below(game.chance, SEATS)
        deal(game, tables[0])


@inner
def _draw(game: Game, seat: int, replacement: bool) -> None:
    if tiles_left(game) == 0:
        game.stage = OVER
        return
    if replacement:
        game.back -= 1
        game.tile = game.wall[game.back]
    else:
        game.tile = game.wall[game.front]
        game.front += 1
    gain(game, seat, game.tile)
    game.stage = AFTER_DRAW
    game.replacement = replacement
    game.turn = game.actor = seat


@inner
def _count_doublings(game: Game, seat: int) -> None:
    claims = 0
    for meld in range(game.melds[seat]):
        claims += game.meld_kind[seat, meld] in (CHOW, PONG)
    doublings = KONG_DOUBLINGS * (game.melds[seat] - claims)
    doublings += claims if game.every_claim_doubles else min(claims, 1)
    for tile in range(KINDS):
        doublings += game.singles[seat, tile]
    game.doublings[seat] = doublings + (KONG_DOUBLINGS - 1) * game.singles[seat, game.wild]


@inner
def _show(game: Game, seat: int, tile: int) -> None:
    lose(game, seat, tile)
    game.shown[tile] += 1


@inner
def _add_meld(game: Game, seat: int, kind: int, tile: int) -> None:
    meld = game.melds[seat]
    game.meld_kind[seat, meld] = kind
    game.meld_tile[seat, meld] = tile
    game.meld_source[seat, meld] = game.turn
    game.melds[seat] += 1
    game.claimed[seat] += kind != KONG_CONCEALED
    game.chows[seat] += kind == CHOW
    game.meld_tiles[seat] |= (RUN if kind == CHOW else 1) << tile
    _count_doublings(game, seat)


@spliced
def _take_discard(game: Game) -> None:
    seat = game.claimant
    claim = game.claim
    chow = claim < CHOW_CLAIMS
    kong = claim == KONG_CLAIM
    lowest = game.tile - claim if chow else game.tile
    game.river_size -= 1
    game.shown[game.tile] -= 1
    gain(game, seat, game.tile)
    for member in range(3 + kong):
        tile = lowest + member * chow
        _show(game, seat, tile)
        game.melded[seat, tile] += 1
    _add_meld(game, seat, CHOW if chow else KONG_EXPOSED if kong else PONG, lowest)
    game.stage = AFTER_CLAIM
    game.turn = game.actor = seat
    if kong:
        _draw(game, seat, kong)


@spliced
def _complete_supplement(game: Game) -> None:
    seat = game.turn
    game.meld_kind[seat, find_pong(game, seat, game.tile)] = KONG_SUPPLEMENT
    game.melded[seat, game.tile] += 1
    _count_doublings(game, seat)
    _draw(game, seat, np.bool_(True))


@inner
def _ask_next(game: Game) -> None:
    """Ask the seat with the strongest claim, the nearest first, if that could beat the claim already made.

    Each seat answers once and is offered all of its claims, so its mask tells nothing about the others.
    """
    strongest = game.claim
    for places in range(1, SEATS):
        seat = seat_after(game.turn, places)
        while game.claims[seat] >> strongest + 1:
            strongest = strongest + 1
            game.actor = seat
    if strongest > game.claim:
        return
    if game.claim != NO_CLAIM:
        _take_discard(game)
    elif game.stage == ON_KONG:
        _complete_supplement(game)
    else:
        _draw(game, seat_after(game.turn, np.int64(1)), np.bool_(False))


@spliced
def _offer(game: Game, table: Tables, tile: int, discarded: bool) -> None:
    """Put out a discard, or the tile of a supplement kong."""
    seat = game.actor
    _show(game, seat, tile)
    game.stage = ON_DISCARD if discarded else ON_KONG
    game.tile = tile
    game.claim = NO_CLAIM
    if discarded:
        game.discards[seat, tile] += 1
        game.river_tile[game.river_size] = tile
        game.river_seat[game.river_size] = seat
        game.river_size += 1
    game.claims[seat] = 0
    for places in range(1, SEATS):
        other = seat_after(seat, places)
        game.claims[other] = claims_of(game, table, other) if tiles_left(game) else 0
    _ask_next(game)


@spliced
def _answer(game: Game, kind: int, place: int) -> None:
    claim = place if kind == CHOW else PONG_CLAIM if kind == PONG else KONG_CLAIM
    if kind != PASS and claim > game.claim:
        game.claim = claim
        game.claimant = game.actor
    game.claims[game.actor] = 0
    _ask_next(game)


@spliced
def _win(game: Game, table: Tables) -> None:
    settle(game, table, game.actor)
    if is_asked(game):
        game.river_size -= game.stage == ON_DISCARD
        game.shown[game.tile] -= 1
        gain(game, game.actor, game.tile)
    game.stage = OVER


@spliced
def _lay_down(game: Game, tile: int) -> None:
    """A single-tile kong, or a concealed one."""
    seat = game.actor
    if is_special(game, tile):
        _show(game, seat, tile)
        game.singles[seat, tile] += 1
        _count_doublings(game, seat)
    else:
        for _ in range(COPIES):
            lose(game, seat, tile)
        _add_meld(game, seat, np.int64(KONG_CONCEALED), tile)
    _draw(game, seat, np.bool_(True))


@spliced
def _apply(game: Game, table: Tables, kind: int, parameter: int) -> None:
    if kind == WIN:
        _win(game, table)
    elif is_asked(game):
        _answer(game, kind, parameter)
    elif kind == KONG_SUPPLEMENT or (kind == DISCARD and not is_special(game, parameter)):
        _offer(game, table, parameter, kind == DISCARD)
    else:
        _lay_down(game, parameter)
    game.veil = uniform(game.chance)


@kernel
def sole_index(picks: np.ndarray) -> int:
    """The type of a row's picks, [K, 2], if they are exactly one, at point 0. Else `NO_PICK`."""
    for later in range(1, len(picks)):
        if picks[later, POINT] != NO_PICK:
            return NO_PICK
    return picks[0, TYPE] if len(picks) and picks[0, POINT] == 0 else NO_PICK


@kernel
def play(games: np.ndarray, tables: np.ndarray, codecs: np.ndarray, picks: np.ndarray, duration: np.ndarray) -> int:
    """Apply the pick of each game in play and set its `duration`, or return the first illegal row and play none."""
    table = tables[0]
    codec = codecs[0]
    for row in range(len(games)):
        if games[row].stage != OVER and not permits(games[row], table, codec, sole_index(picks[row])):
            return row
    for row in range(len(games)):
        game = games[row]
        if game.stage != OVER:
            kind, parameter = decode(game, codec, picks[row, 0, TYPE])
            _apply(game, table, kind, parameter)
            duration[row] = 1
    return ALL_LEGAL


@kernel
def pay_out(games: np.ndarray, duration: np.ndarray, per_point: float, ended: np.ndarray, rewards: np.ndarray) -> None:
    """After `play`: which games it ended, and their payments as `rewards`, float64 [B, SEATS]."""
    for row in range(len(games)):
        ended[row] = games[row].stage == OVER and duration[row] > 0
        for seat in range(SEATS):
            rewards[row, seat] = games[row].payments[seat] * (ended[row] * per_point)
