"""The structure of an observation. Seats are counted from the one to act: itself, next, across, previous."""

import numpy as np

from pipeline.actions.observations import Field, ObservationSpec
from pipeline.games.mahjong.distance import ROUTES
from pipeline.games.mahjong.layouts import CHOW, KONG_EXPOSED, KONG_LAZY, KONG_RED, PASS, PONG, WIN, Codec
from pipeline.games.mahjong.legality import KONG_CLAIM, PONG_CLAIM
from pipeline.games.mahjong.state import LIVE_WALL, ON_KONG, SEATS
from pipeline.games.mahjong.study import CLAIM_ROWS, PASS_ROW, ROWS, WILD_ROW, WIN_ROW
from pipeline.games.mahjong.tiles import GROUPS, KINDS, RED

# Columns of the table. A tile's row describes that tile; a claim's row, the tile on offer.
HELD, UNSEEN, IS_WILD, IS_SPARE, IS_EYE, IS_FRESH = range(6)
DISCARDED_BY = 6
MELDED_BY = DISCARDED_BY + SEATS
# Hints: where the row's move leaves the hand, mostly next to the best discard or answer.
IS_BEST, IS_NEARER, SETBACK, USEFUL, USEFUL_LOST = range(MELDED_BY + SEATS, MELDED_BY + SEATS + 5)
SMALL_SETBACK, BIG_SETBACK, BIG_LEAD, LINKS, FREE_KONG = range(USEFUL_LOST + 1, USEFUL_LOST + 6)
# Useful tiles of each kind that `Study` counts, next to the best move.
PONGS_GAINED, PONGS_LOST, CHOWS_GAINED, CHOWS_LOST, OUTER_GAINED, OUTER_LOST, COLUMNS = range(
    FREE_KONG + 1, FREE_KONG + 8
)
ONE = 32
"""What the policy reads as 1 in the table."""

SPARE = 1
"""How the `special` field marks a red dragon or skin."""
WILD = 2
"""How it marks the wild."""
DISTANCES = 6
"""One-hot distances run from 1 to this, which stands for all greater ones too."""
PAYMENT_STEPS = 16
"""Payments are shown in this many steps to the cap."""

FIELDS = (
    Field("hand", (KINDS,), scale=1 / 2),
    Field("unseen", (KINDS,), scale=1 / 4),
    Field("special", (KINDS,), scale=1 / 2),
    Field("stage", (ON_KONG,)),
    Field("replacement", (1,)),
    Field("wall_left", (1,), scale=1 / 40),
    Field("sea_floor", (1,)),
    Field("wilds", (3,)),  # at least 1, 2, 3
    Field("spares", (1,), scale=1 / 2),
    Field("dealer", (SEATS,)),
    Field("offered_by", (SEATS,)),
    Field("doublings", (SEATS,), scale=1 / 4),
    Field("open", (SEATS,)),
    Field("melds", (SEATS,), scale=1 / 2),
    Field("has_chow", (SEATS,)),
    Field("meld_groups", (SEATS, GROUPS), scale=1 / 2),
    Field("wild_kongs", (SEATS,)),
    # Hints
    Field("distance", (DISTANCES,)),
    Field("useful", (1,), scale=1 / 16),
    Field("routes", (ROUTES,), scale=1 / 6),
    Field("doublings_short", (3,)),  # at least 1, 2, 3
    Field("stakes", (SEATS - 1,), scale=1 / PAYMENT_STEPS),  # a plain small win between the actor and each seat
    Field("win_payment", (1,), scale=1 / (3 * PAYMENT_STEPS)),
    # Zero unless revealed
    Field("revealed", (1,)),
    Field("other_hands", (SEATS - 1, KINDS), scale=1 / 2),  # with their concealed kongs
    Field("wall", (LIVE_WALL,), scale=1 / KINDS),  # 1 + each tile, from the front
    Field("table", (ROWS, COLUMNS), kind="table", scale=1 / ONE),
)
VIEW = np.dtype([(field.name, np.uint8, field.shape) for field in FIELDS])

COMING_DRAWS = 4
SUMMARY = np.dtype(
    [
        ("distance", np.uint8, (SEATS, DISTANCES)),
        ("useful", np.uint8, (SEATS,)),  # copies in the wall
        ("useful_soon", np.uint8, (SEATS,)),
        ("draw_helps", np.uint8, (SEATS, COMING_DRAWS)),  # if nobody claims
        ("replacement_helps", np.uint8, (SEATS,)),
        ("big_distance", np.uint8, (SEATS,)),
        ("wilds", np.uint8, (SEATS,)),
        ("doublings", np.uint8, (SEATS,)),  # counting the red dragons and skins in hand
        ("doublings_short", np.uint8, (SEATS,)),
        ("open", np.uint8, (SEATS,)),
        ("can_win", np.uint8, (SEATS,)),
        ("winnings", np.uint8, (SEATS,)),  # of the win on offer, or else of a plain small one
    ]
)
"""The critic's features. They may hold what the seat to act cannot see."""


def observation_spec(codec: Codec, *, hints: bool) -> ObservationSpec:
    """The observation space, which also says which row of `table` describes each action."""
    rows = tuple(_row(*codec.decode(index)) for index in range(codec.layout.size))
    return ObservationSpec(FIELDS, critic_features=SUMMARY.itemsize if hints else 0, type_rows=rows)


def _row(kind: int, parameter: int) -> int:
    rows = {
        CHOW: CLAIM_ROWS + parameter,
        PONG: CLAIM_ROWS + PONG_CLAIM,
        KONG_EXPOSED: CLAIM_ROWS + KONG_CLAIM,
        KONG_RED: RED,
        KONG_LAZY: WILD_ROW,
        WIN: WIN_ROW,
        PASS: PASS_ROW,
    }
    return rows.get(kind, parameter)
