"""Distances on a map, and maps made from a seed."""

import math
from typing import Any, NamedTuple

import numpy as np

from pipeline.envs.chance import between, seed_stream, uniform
from pipeline.games.city.settings import LOWEST_GENERATED_LEVEL, Generator
from pipeline.games.city.state import LEFT_BANK, MAP_SIDE, RIGHT_BANK, Maps, kernel, routine

RIVER_POINTS = 31
RIVER_STEP = 10.0
WAVELENGTHS = (90.0, 160.0)
# As shares of the distance between the hubs:
MEANDER = 0.15
SHORE = 0.06
# As a share of the slots' mean spacing. Random placement jams only at about twice this.
SLOT_GAP = 0.45


class Recipe(NamedTuple):
    """The generator's settings, as kernels read them.

    No two slots are nearer than `gap`. `level_limits` holds the levels' cumulative shares.
    """

    reach: float
    gap: float
    least_hub_distance: float
    most_hub_distance: float
    level_limits: np.ndarray


def recipe_of(generator: Generator) -> Recipe:
    """Work out the gap between slots from their number, and pack the settings for the kernels."""
    gap = SLOT_GAP * 2 * generator.reach / math.sqrt(generator.slots_per_hub)
    least, most = map(float, generator.hub_distance)
    return Recipe(float(generator.reach), gap, least, most, np.cumsum(generator.level_shares, dtype=float))


def most_neighbours(recipe: Recipe, spacing: float) -> int:
    """An upper bound on the slots of a generated map that lie within `spacing` of any one.

    Discs of diameter `gap` about those slots are disjoint, and fit in a wider disc.
    """
    return int((2 * spacing / recipe.gap + 1) ** 2)


@routine
def squared_distance(one: Any, other: Any) -> float:
    """Between two `SITE` records, in squared map units."""
    return (one.x - other.x) ** 2 + (one.y - other.y) ** 2


@routine
def too_close(one: Any, other: Any, limit: float) -> bool:
    """Whether two `SITE` records are nearer to each other than `limit`."""
    return squared_distance(one, other) < limit * limit


@routine
def _offset(site: Any, line: np.ndarray, segment: int) -> float:
    """The distance to the left of a segment's straight line."""
    x, y = line[segment, 0], line[segment, 1]
    dx, dy = line[segment + 1, 0] - x, line[segment + 1, 1] - y
    return (dx * (site.y - y) - dy * (site.x - x)) / math.sqrt(dx * dx + dy * dy)


@routine
def _locate(site: Any, line: np.ndarray) -> None:
    least = math.inf
    nearest = 0
    where = 0.0
    for segment in range(len(line) - 1):
        x, y = line[segment, 0], line[segment, 1]
        dx, dy = line[segment + 1, 0] - x, line[segment + 1, 1] - y
        along = min(1.0, max(0.0, ((site.x - x) * dx + (site.y - y) * dy) / (dx * dx + dy * dy)))
        squared = (site.x - x - along * dx) ** 2 + (site.y - y - along * dy) ** 2
        if squared < least:
            least = squared
            nearest = segment
            where = along
    offset = _offset(site, line, nearest)
    # Outside a sharp bend one segment alone can give the wrong side; the two together cannot.
    if where == 1 and nearest + 2 < len(line):
        offset += _offset(site, line, nearest + 1)
    elif where == 0 and nearest > 0:
        offset += _offset(site, line, nearest - 1)
    site.to_river = math.sqrt(least)
    site.bank = LEFT_BANK if offset > 0 else RIGHT_BANK


@kernel
def locate_sites(sites: np.ndarray, line: np.ndarray) -> None:
    """Set each site's distance from a line, float64 [n, 2] with no point repeated, and its side of it."""
    for index in range(len(sites)):
        _locate(sites[index], line)


@routine
def _lay_river(recipe: Recipe, stream: np.ndarray, hubs: np.ndarray, river: np.ndarray) -> float:
    """A sine wave through the middle of the map, with a hub on either side. Returns the hubs' distance."""
    heading = between(stream, 0.0, 2 * math.pi)
    apart = between(stream, recipe.least_hub_distance, recipe.most_hub_distance)
    swing = between(stream, 0.0, MEANDER * apart)
    wavelength = between(stream, WAVELENGTHS[0], WAVELENGTHS[1])
    phase = between(stream, 0.0, 2 * math.pi)
    east = math.cos(heading)
    north = math.sin(heading)
    middle = MAP_SIDE / 2
    for index in range(RIVER_POINTS):
        along = (index - RIVER_POINTS // 2) * RIVER_STEP
        across = swing * math.sin(2 * math.pi * along / wavelength + phase)
        river[index, 0] = middle + along * east - across * north
        river[index, 1] = middle + along * north + across * east
    for index in range(len(hubs)):
        hub = hubs[index]
        across = apart * (0.5 - index)
        hub.x, hub.y = middle - across * north, middle + across * east
        _locate(hub, river)
    return apart


@routine
def _has_room(sites: np.ndarray, index: int, gap: float) -> bool:
    for earlier in range(index - 1, -1, -1):  # noqa: SIM110  (numba has no generator expressions)
        if too_close(sites[index], sites[earlier], gap):
            return False
    return True


@routine
def _draw_level(recipe: Recipe, stream: np.ndarray) -> int:
    draw = uniform(stream)
    rank = 0
    while rank + 1 < len(recipe.level_limits) and draw >= recipe.level_limits[rank]:
        rank += 1
    return LOWEST_GENERATED_LEVEL + rank


@kernel
def generate_maps(recipe: Recipe, maps: Maps, rows: np.ndarray, seeds: np.ndarray) -> None:
    """Make each row's map from its seed. Half of the slots lie about each hub, on its bank."""
    stream = np.empty(1, np.uint64)
    for index in range(len(rows)):
        row = rows[index]
        sites = maps.sites[row]
        hubs = maps.hubs[row]
        river = maps.river[row]
        seed_stream(stream, seeds[index])
        shore = SHORE * _lay_river(recipe, stream, hubs, river)
        placed = 0
        while placed < len(sites):
            site = sites[placed]
            hub = hubs[placed * len(hubs) // len(sites)]
            site.x = hub.x + between(stream, -recipe.reach, recipe.reach)
            site.y = hub.y + between(stream, -recipe.reach, recipe.reach)
            _locate(site, river)
            if site.bank == hub.bank and site.to_river >= shore and _has_room(sites, placed, recipe.gap):
                site.angle = between(stream, 0.0, 180.0)
                site.level = _draw_level(recipe, stream)
                placed += 1
