"""Where to stand to freeze a way across water or lava."""

from typing import NamedTuple

import numpy as np

from pipeline.games.nethack.glyphs import Terrain
from pipeline.games.nethack.level_map import NOWHERE, SHIFTS, STRAIGHT

SAFE_RUN = 6
"""A ray that has this many cells to travel does not bounce back as far as the hero."""


class Stance(NamedTuple):
    """A cell to stand on, and the direction to face there."""

    cell: int = NOWHERE
    direction: int = NOWHERE


def shore(cells: np.ndarray) -> Stance:
    """The reachable place from which a straight ray crosses the fewest liquid cells, and has room to fade."""
    terrain = cells["terrain"]
    found = []
    for direction, shift in enumerate(SHIFTS[:STRAIGHT].tolist()):
        banks = np.flatnonzero(terrain == Terrain.LIQUID) - shift
        for bank in banks[(cells["distance"][banks] != NOWHERE) & (terrain[banks] != Terrain.LIQUID)].tolist():
            end = bank + shift
            while terrain[end] >= Terrain.LIQUID:
                end += shift
            line = terrain[bank + shift : end : shift]
            if len(line) >= SAFE_RUN or (terrain[end] == Terrain.UNKNOWN and not cells["near"][end]):
                found.append(((line == Terrain.LIQUID).sum(), cells["distance"][bank], Stance(bank, direction)))
    return min(found)[-1] if found else Stance()
