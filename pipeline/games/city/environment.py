"""The city as an `Environment`."""

import warnings
from pathlib import Path

import numpy as np

from pipeline.actions.layout import ActionLayout, ActionSpec, Segment
from pipeline.envs.contract import Bound, Environment, EnvSpec
from pipeline.games.city.atlas import Atlas, GeneratedAtlas
from pipeline.games.city.batch import CityBatch
from pipeline.games.city.experts import EXPERTS
from pipeline.games.city.observer import observation_spec
from pipeline.games.city.settings import CitySettings
from pipeline.games.city.state import NEVER, NONE
from pipeline.games.city.tables import economy_of, rules_of
from pipeline.settings import require

MAX_NEIGHBOURS = 500
FEW_SLOTS = 10


class City(Environment):
    """Points are slots and types are building types. The agents are a team."""

    settings_type = CitySettings
    settings: CitySettings
    experts = EXPERTS
    mask_baseline = Path(__file__).with_name("mask_baseline.json")

    def __init__(self, settings: CitySettings | None = None) -> None:
        super().__init__(settings := settings or CitySettings())
        layout = ActionLayout(tuple(Segment(name) for name in settings.types), exclusive=True)
        actions = ActionSpec(layout, min_picks=0, max_picks=settings.max_picks, occupies_point=True)
        self.spec = EnvSpec("city", actions, observation_spec(settings), seats=tuple(settings.agents))
        self.atlas = _atlas(settings)
        self.rules = rules_of(settings)
        self.economy = economy_of(settings, self.atlas.standing_slots, self.atlas.slot_count)
        self.conflict_width = max(1, self.atlas.most_neighbours(settings.spacing)) if settings.spacing else 0
        require(
            self.conflict_width <= MAX_NEIGHBOURS,
            f"env.spacing={settings.spacing} lets one building close up to {self.conflict_width:,} slots, "
            f"and the limit is {MAX_NEIGHBOURS}. Lower it; it is in map units of 2 m",
        )
        self._bounds: dict[int, Bound] = {}
        if not self.atlas.varies:
            self._check_reach()

    @property
    def building_ids(self) -> np.ndarray:
        """int [A, T]: the id that plans give each agent's types."""
        order = np.argsort([agent.id_rank for agent in self.settings.agents.values()], kind="stable")
        types = len(self.settings.types)
        return np.argsort(order)[:, None] * types + np.arange(types)

    def make(self, size: int, *, strict: bool = False) -> CityBatch:
        """The simulator judges every pick, strict or not."""
        return CityBatch(self, size)

    def start(self, seed: int) -> CityBatch:
        """A batch of one, at the first month of a seed."""
        batch = self.make(1)
        batch.reset(np.array([0]), np.array([seed]))
        return batch

    def sources(self) -> list[Path]:
        return [Path(name) for name in (self.settings.slots, self.settings.river) if isinstance(name, str)]

    def bound(self, seed: int) -> Bound:
        from pipeline.games.city.bound import solve

        seed = seed if self.atlas.varies else 0
        if seed not in self._bounds:
            self._bounds[seed] = solve(self.start(seed))
        return self._bounds[seed]

    def export_plan(self, seed: int, picks: np.ndarray, folder: Path) -> str:
        from pipeline.games.city.plans import export_plan

        return export_plan(self, seed, picks, folder)

    def aggregate_metrics(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        """Means per agent, each agent's own buildings, and each type's share of all buildings."""
        digest = super().digest({name: metrics[name] for name in metrics if not name.startswith("count_")})
        for seat, buildings in zip(self.spec.seats, metrics["buildings"].T, strict=True):
            digest[f"buildings_{seat}"] = float(buildings.mean())
        total = max(1.0, float(metrics["buildings"].sum()))
        for name in self.settings.types:
            digest[f"share_{name}"] = float(metrics[f"count_{name}"].sum()) / total
        return digest

    def _check_reach(self) -> None:
        """A map in the wrong unit, or with a misplaced hub, must not pass as one where little is built."""
        state = self.start(0).state
        slots = self.atlas.slot_count
        buildable = (state.terms["cost"][0] > 0).any(2) & (state.lots["owner"][0] == NONE)
        counts = (buildable & (state.access[0] < NEVER)).sum(1)
        for (name, agent), count in zip(self.settings.agents.items(), counts, strict=True):
            message = (
                f"{self.settings.slots}: {name} can build on {count} of the {slots:,} slots within "
                f"{self.settings.months} months. Check env.unit (metres per coordinate), the position, radius "
                f"and bank of env.hubs.{agent.hub}, and the slots' levels"
            )
            require(count > 0, message)
            if count < min(FEW_SLOTS, slots / (2 * len(counts))):
                warnings.warn(message, stacklevel=2)


def _atlas(settings: CitySettings) -> Atlas:
    if settings.slots is None:
        return GeneratedAtlas(settings)
    from pipeline.games.city.surveyed import SurveyedAtlas

    return SurveyedAtlas(settings, Path(settings.slots))
