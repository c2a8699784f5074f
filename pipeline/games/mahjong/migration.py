"""From the 211 layout to the 145 layout."""

from functools import partial

import numpy as np

from pipeline.actions.migration import Changes, Depends
from pipeline.actions.observations import TimeStep
from pipeline.games.mahjong.layouts import CODECS, KONG_LAZY, KONG_SKIN
from pipeline.games.mahjong.tiles import RED, TILE_NAMES


def changes_since_211() -> Changes:
    """What the 211 layout's actions mean in the 145 layout, where their names do not say.

    Red and wild kongs lose their tile. Discarding a special tile meant its kong, and now is written so.
    """
    changes: dict[str, str | Depends] = {}
    for tile, name in enumerate(TILE_NAMES):
        changes[f"KONG_RED:{name}"] = "KONG_RED"
        changes[f"KONG_LAZY:{name}"] = "KONG_LAZY"
        meanings = (f"DISCARD:{name}", "KONG_LAZY", f"KONG_SKIN:{name}")
        changes[f"DISCARD:{name}"] = "KONG_RED" if tile == RED else Depends(meanings, partial(_meaning, tile))
    return changes


def _meaning(tile: int, timestep: TimeStep) -> np.ndarray:
    """0 for an ordinary tile, 1 for the wild, 2 for a skin: the old mask offered its kong beside the discard."""
    legal = timestep.action_mask.legal[:, 0]
    old = CODECS[211]
    return legal[:, old.encode(KONG_LAZY, tile)] + 2 * legal[:, old.encode(KONG_SKIN, tile)]
