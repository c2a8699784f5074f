"""What holds in every state, checked in plain NumPy on any number of games at once."""

import numpy as np

from pipeline.actions.layout import ActionLayout
from pipeline.games.mahjong.layouts import DISCARD, KONG_CONCEALED
from pipeline.games.mahjong.state import (
    AFTER_CLAIM,
    AFTER_DRAW,
    HAND_SIZE,
    ON_KONG,
    OVER,
    RIVER_SIZE,
    SEATS,
    SETS,
    TURNED_PLACE,
)
from pipeline.games.mahjong.tiles import COPIES, KINDS, RED, TILES


def violations(games: np.ndarray, masks: np.ndarray, layout: ActionLayout) -> list[str]:
    """What any of `games`, `GAME` [B], breaks. `masks` is bool [B, T]."""
    live = games["stage"] != OVER
    discards = masks[:, layout.starts[DISCARD] : layout.starts[DISCARD + 1]]
    holds = {
        "tiles are not conserved": (_census(games) == COPIES).all(),
        "a hand has the wrong number of tiles": (_hand_sizes(games) == HAND_SIZE)[live].all(),
        "payments do not sum to zero": not games["payments"].sum(axis=1).any(),
        "the seat to act has no legal action": masks[live].any(axis=1).all(),
        "a special tile can be discarded": not (layout.exclusive and (discards & special_flags(games)).any()),
    }
    return [fault for fault, held in holds.items() if not held]


def special_flags(games: np.ndarray) -> np.ndarray:
    """bool [B, KINDS]: which tiles are the wild, a skin or the red dragon in each game."""
    tiles = games["skins"] | 1 << games["wild"] | 1 << RED
    return tiles[:, None] >> np.arange(KINDS) & 1 == 1


def _tally(tiles: np.ndarray, present: np.ndarray) -> np.ndarray:
    """int [B, KINDS]: how often each tile occurs where `present`, both [B, n]."""
    bins = tiles + KINDS * np.arange(len(tiles))[:, None]
    return np.bincount(bins[present], minlength=KINDS * len(tiles)).reshape(-1, KINDS)


def _census(games: np.ndarray) -> np.ndarray:
    places = np.arange(TILES)
    undrawn = (places >= games["front"][:, None]) & (places < games["back"][:, None])
    concealed = (games["meld_kind"] == KONG_CONCEALED).reshape(-1, SEATS * SETS)
    in_transit = games["stage"] == ON_KONG
    return (
        _tally(games["wall"], undrawn | (places == TURNED_PLACE))
        + _tally(games["river_tile"], np.arange(RIVER_SIZE) < games["river_size"][:, None])
        + _tally(games["meld_tile"].reshape(-1, SEATS * SETS), concealed) * COPIES
        + _tally(games["tile"][:, None], in_transit[:, None])
        + (games["hands"] + games["melded"] + games["singles"]).sum(axis=1)
    )


def _hand_sizes(games: np.ndarray) -> np.ndarray:
    """int [B, SEATS]: a meld counts as three tiles, and the tile that the seat to act must part with as none."""
    to_move = np.isin(games["stage"], (AFTER_DRAW, AFTER_CLAIM))[:, None]
    return games["hands"].sum(axis=2) + 3 * games["melds"] - (to_move & (games["actor"][:, None] == np.arange(SEATS)))
