"""A game as plain Python values, for the drawing and the terminal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.games.mahjong.layouts import CHOW, KONG_CONCEALED, PONG
from pipeline.games.mahjong.state import (
    AFTER_DRAW,
    BIG_HANDS,
    NO_SEAT,
    ON_DISCARD,
    ON_KONG,
    OVER,
    SEATS,
    TURNED_PLACE,
    Game,
)
from pipeline.games.mahjong.tiles import COPIES, KINDS, RED


@dataclass(frozen=True)
class Meld:
    """A chow, a pong or a four-tile kong that has been laid down."""

    tiles: tuple[int, ...]
    concealed: bool


@dataclass(frozen=True)
class Seat:
    """One player's tiles and points. `hand` leaves out `fresh`, the tile just drawn or won on, where there is one."""

    hand: list[int]
    fresh: int | None
    melds: list[Meld]
    singles: list[int]
    river: list[int]
    multiplier: int
    payment: int


@dataclass(frozen=True)
class TableView:
    """The whole table at one moment, hidden tiles included.

    `actor` and `offered` are None where there is none. `result` is a sentence, once the hand is over.
    """

    seats: list[Seat]
    dealer: int
    turn: int
    actor: int | None
    offered: int | None
    turned: int
    wild: int
    skins: list[int]
    tiles_left: int
    result: str | None

    @classmethod
    def of(cls, game: Game) -> Self:
        """Read a `GAME` record."""
        over = game["stage"] == OVER
        return cls(
            seats=[_seat(game, seat) for seat in range(SEATS)],
            dealer=int(game["dealer"]),
            turn=int(game["turn"]),
            actor=None if over else int(game["actor"]),
            offered=int(game["tile"]) if game["stage"] in (ON_DISCARD, ON_KONG) else None,
            turned=int(game["wall"][TURNED_PLACE]),
            wild=int(game["wild"]),
            skins=[tile for tile in range(KINDS) if game["skins"] >> tile & 1],
            tiles_left=int(game["back"] - game["front"] - game["wall_reserve"]),
            result=_result(game) if over else None,
        )

    def is_spare(self, tile: int) -> bool:
        """Whether a tile is a red dragon or a skin, which no winning hand holds."""
        return tile == RED or tile in self.skins


def _listed(counts: np.ndarray) -> list[int]:
    return np.repeat(np.arange(KINDS), counts).tolist()


def _meld(kind: int, tile: int) -> Meld:
    tiles = (tile, tile + 1, tile + 2) if kind == CHOW else (tile,) * (3 if kind == PONG else COPIES)
    return Meld(tiles, concealed=kind == KONG_CONCEALED)


def _seat(game: Game, seat: int) -> Seat:
    hand = _listed(game["hands"][seat])
    fresh = None
    if seat == game["winner"] or (game["stage"] == AFTER_DRAW and seat == game["actor"]):
        fresh = hand.pop(hand.index(game["tile"]))
    melds = zip(game["meld_kind"][seat].tolist(), game["meld_tile"][seat].tolist(), strict=True)
    river = slice(game["river_size"])
    return Seat(
        hand=hand,
        fresh=fresh,
        melds=[_meld(kind, tile) for kind, tile in melds][: game["melds"][seat]],
        singles=_listed(game["singles"][seat]),
        river=game["river_tile"][river][game["river_seat"][river] == seat].tolist(),
        multiplier=2 ** int(game["doublings"][seat]),
        payment=int(game["payments"][seat]),
    )


def _result(game: Game) -> str:
    if game["winner"] == NO_SEAT:
        return "The wall is empty and nobody pays."
    hands = [name.replace("_", " ") for bit, name in enumerate(BIG_HANDS) if game["big_hands"] >> bit & 1]
    how = "by self-draw" if game["dealt_in"] == NO_SEAT else f"on a tile from seat {game['dealt_in']}"
    return (
        f"Seat {game['winner']} wins {how}: {', '.join(hands or ['small win'])}, {'hard' if game['hard'] else 'soft'}."
    )
