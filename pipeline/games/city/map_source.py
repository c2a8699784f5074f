"""Where the maps come from: the seed, or a planner's files."""

from abc import ABC, abstractmethod

import numpy as np

from pipeline.games.city.settings import CitySettings
from pipeline.games.city.state import SITE, Maps
from pipeline.games.city.terrain import RIVER_POINTS, generate_maps, most_neighbours, recipe_of


class MapSource(ABC):
    """What supplies a batch with its maps.

    `standing_slots` holds the slot of each standing building. `varies` says whether the seed changes the map.
    """

    slot_count: int
    standing_slots: list[int]
    varies: bool

    @abstractmethod
    def empty(self, size: int) -> Maps:
        """Room for the maps of a batch."""

    @abstractmethod
    def fill(self, maps: Maps, rows: np.ndarray, seeds: np.ndarray) -> None:
        """Put the map of each seed into its row."""

    @abstractmethod
    def most_neighbours(self, spacing: float) -> int:
        """No slot has more others than this within `spacing`."""

    @abstractmethod
    def coordinates(self, one: Maps) -> np.ndarray:
        """float64 [P, 2]: the slots of one row's map, in the user's coordinates."""

    @abstractmethod
    def river(self, one: Maps) -> tuple[np.ndarray, bool]:
        """The river's points, [n, 2] in map units, and whether they are an outline."""


class GeneratedMaps(MapSource):
    """A new map for each seed: a river, with a hub and its slots on either bank."""

    varies = True

    def __init__(self, settings: CitySettings) -> None:
        self._recipe = recipe_of(settings.generator)
        self._hub_count = len(settings.hubs)
        self.slot_count = settings.generator.slots_per_hub * self._hub_count
        self.standing_slots = [building.slot for building in settings.standing if building.slot is not None]

    def empty(self, size: int) -> Maps:
        sites, hubs = (np.zeros((size, count), SITE) for count in (self.slot_count, self._hub_count))
        return Maps(sites, hubs, np.zeros((size, RIVER_POINTS, 2)))

    def fill(self, maps: Maps, rows: np.ndarray, seeds: np.ndarray) -> None:
        generate_maps(self._recipe, maps, rows, seeds)

    def most_neighbours(self, spacing: float) -> int:
        return min(self.slot_count - 1, most_neighbours(self._recipe, spacing))

    def coordinates(self, one: Maps) -> np.ndarray:
        return np.column_stack([one.sites["x"], one.sites["y"]])

    def river(self, one: Maps) -> tuple[np.ndarray, bool]:
        return one.river, False
