"""The city as an `Environment`."""

import warnings
from pathlib import Path

import numpy as np

from pipeline.envs.contract import Bound, Environment
from pipeline.games.city.batch import CityBatch
from pipeline.games.city.experts import EXPERTS
from pipeline.games.city.plans import export_plan
from pipeline.games.city.scenario import Scenario
from pipeline.games.city.settings import CitySettings
from pipeline.games.city.state import NEVER, NONE
from pipeline.settings import require

FEW_SLOTS = 10


class City(Environment):
    """The city game: a team of agents that build on the slots of a map, month by month.

    A pick's point is a slot, and its type is a building type.
    """

    settings_type = CitySettings
    settings: CitySettings
    experts = EXPERTS
    mask_baseline = Path(__file__).with_name("mask_baseline.json")

    def __init__(self, settings: CitySettings | None = None) -> None:
        super().__init__(settings or CitySettings())
        self.scenario = Scenario(self.settings)
        self.spec = self.scenario.spec
        self._bounds: dict[int, Bound] = {}
        if not self.scenario.map_source.varies:
            self._check_reach()

    def make(self, size: int, *, strict: bool = False) -> CityBatch:
        """The simulator judges every pick, strict or not."""
        return CityBatch(self.scenario, size)

    def start(self, seed: int) -> CityBatch:
        """A batch of one, at the first month of a seed."""
        batch = self.make(1)
        batch.reset(np.array([0]), np.array([seed]))
        return batch

    def sources(self) -> list[Path]:
        return [Path(name) for name in (self.settings.slots, self.settings.river) if isinstance(name, str)]

    def bound(self, seed: int) -> Bound:
        from pipeline.games.city.bound import solve  # it needs SciPy, which is slow to import

        seed = seed if self.scenario.map_source.varies else 0
        if seed not in self._bounds:
            self._bounds[seed] = solve(self.start(seed).view(0))
        return self._bounds[seed]

    def draws_after_reset(self, seed: int, picks: np.ndarray) -> bool:
        """The map is all that a seed decides."""
        return False

    def export_plan(self, seed: int, picks: np.ndarray, folder: Path) -> str:
        return export_plan(self.start(seed), picks, folder, self.sources())

    def aggregate_metrics(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        """Means per agent, each agent's own buildings, and each type's share of all buildings."""
        counts = {f"count_{name}" for name in self.settings.types}
        summary = super().aggregate_metrics({name: metrics[name] for name in metrics if name not in counts})
        for seat, buildings in zip(self.spec.seats, metrics["buildings"].T, strict=True):
            summary[f"buildings_{seat}"] = float(buildings.mean())
        total = max(1.0, float(metrics["buildings"].sum()))
        for name in self.settings.types:
            summary[f"share_{name}"] = float(metrics[f"count_{name}"].sum()) / total
        return summary

    def _check_reach(self) -> None:
        """A map in the wrong unit, or with a misplaced hub, must not pass as one where little is built."""
        state = self.start(0).state
        slots = self.scenario.map_source.slot_count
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
