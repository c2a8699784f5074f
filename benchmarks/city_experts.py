"""The city's scripted experts, and the choice of `two_phase`'s month: `python -m benchmarks.city_experts`."""

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.composition import compose_config
from pipeline.envs.contract import Environment
from pipeline.envs.loading import load_environment
from pipeline.envs.protocols import Experts, required
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.players import Player
from pipeline.evaluation.seeds import evaluation_seeds, validation_seeds
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.games.city import City, CitySettings
from pipeline.games.city.batch import CityBatch

EVALUATION_MAPS = {"city": 500, "city_flat": 1}
VALIDATION_MAPS = 256
HORIZONS = (24, 30, 40, 60)
LAST_PAYBACK_MONTHS = range(11, 19)


class Switching(Player):
    """Plays `payback` through `last_month`, and `net_value` after it."""

    env: CityBatch

    def __init__(self, arena: Arena, last_month: int) -> None:
        super().__init__(arena.env)
        self.rules = arena.rules
        self.last_month = last_month

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        early = self.env.state.clock["month"][rows] <= self.last_month
        by_payback = required(self.env, Experts).expert("payback", rows, self.rules)
        by_value = required(self.env, Experts).expert("net_value", rows, self.rules)
        return np.where(early[:, None, None], by_payback, by_value)


def _arena(city: Environment, seeds: np.ndarray) -> Arena:
    return Arena(city.make(len(seeds)), seeds, EvaluationSettings(), None)


def main() -> None:
    print(f"Mean score on {VALIDATION_MAPS} validation maps, by the last month of payback")
    for months in HORIZONS:
        arena = _arena(City(CitySettings(months=months)), validation_seeds(VALIDATION_MAPS))
        means = {last: arena.play(Switching(arena, last), audit=False).scores.mean() for last in LAST_PAYBACK_MONTHS}
        print(f"{months} months:", *(f"{last}: {mean:,.0f} " for last, mean in means.items()), flush=True)

    for experiment, maps in EVALUATION_MAPS.items():
        print(f"Mean score on {maps} evaluation maps of {experiment}")
        city = load_environment(compose_config([f"experiment={experiment}"]).env)
        arena = _arena(city, evaluation_seeds(maps))
        for name in city.experts:
            print(f"{name:<14}{arena.play(arena.expert(name)).scores.mean():>10,.0f}")


if __name__ == "__main__":
    main()
