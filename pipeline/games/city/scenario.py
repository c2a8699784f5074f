"""What all episodes of one configured city share, and a view of one episode for the code that only reads it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.envs.contract import EnvSpec
from pipeline.games.city.map_source import GeneratedMaps, MapSource
from pipeline.games.city.observer import observation_spec
from pipeline.games.city.settings import CitySettings
from pipeline.games.city.state import Maps, Rules, State
from pipeline.games.city.tables import economy_of, rules_of
from pipeline.settings import require

MAX_NEIGHBOURS = 500


class Scenario:
    """The settings with their files read, in the forms that the simulator uses. Play never changes it."""

    conflict_width: int
    """The most slots that one building can close by standing too near them."""

    def __init__(self, settings: CitySettings) -> None:
        layout = ActionLayout(tuple(Segment(name) for name in settings.types), exclusive=True)
        actions = ActionSpec(layout, min_picks=0, max_picks=settings.max_picks, occupies_point=True)
        self.settings = settings
        self.spec = EnvSpec("city", actions, observation_spec(settings), seats=tuple(settings.agents))
        self.map_source = _map_source(settings)
        self.rules = rules_of(settings)
        self.economy = economy_of(settings, self.map_source.standing_slots, self.map_source.slot_count)
        self.conflict_width = max(1, self.map_source.most_neighbours(settings.spacing)) if settings.spacing else 0
        require(
            self.conflict_width <= MAX_NEIGHBOURS,
            f"env.spacing={settings.spacing} lets one building close up to {self.conflict_width:,} slots, "
            f"and the limit is {MAX_NEIGHBOURS}. Lower it; it is in map units of 2 m",
        )

    @property
    def building_ids(self) -> np.ndarray:
        """int [A, T]: the id that plans give each agent's types."""
        order = np.argsort([agent.id_rank for agent in self.settings.agents.values()], kind="stable")
        types = len(self.settings.types)
        return np.argsort(order)[:, None] * types + np.arange(types)


@dataclass(frozen=True)
class CityRow:
    """One episode of a batch. `map` and `state` are views of the batch's arrays without their first axis."""

    scenario: Scenario
    map: Maps
    state: State

    @classmethod
    def of(cls, scenario: Scenario, maps: Maps, state: State, row: int) -> Self:
        """Take `row` of a batch's arrays. Nothing is copied."""
        return cls(scenario, Maps(*(array[row] for array in maps)), State(*(array[row] for array in state)))

    @property
    def rules(self) -> Rules:
        """The settings of play."""
        return self.scenario.rules


def _map_source(settings: CitySettings) -> MapSource:
    if settings.slots is None:
        return GeneratedMaps(settings)
    from pipeline.games.city.file_map import FileMap  # it needs SciPy, which is slow to import

    return FileMap(settings, Path(settings.slots))
