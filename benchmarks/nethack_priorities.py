"""NetHack with no learning: a priority list of actions.

    python -m benchmarks.nethack_priorities [experiment=nethack effort=full]

It plays the experiment's evaluation seeds.
"""

import sys
from collections.abc import Sequence

import numpy as np

from pipeline.actions.observations import TimeStep
from pipeline.belief.batch import BeliefBatch
from pipeline.belief.gate import Gate, Option
from pipeline.belief.tables import NOBODY
from pipeline.composition import compose_config
from pipeline.envs.contract import BatchEnv
from pipeline.envs.loading import load_environment
from pipeline.evaluation.arena import Arena
from pipeline.evaluation.players import Player
from pipeline.evaluation.seeds import evaluation_seeds

PRIORITIES = {
    "minihack": "zap:target_wanted eat/wanted wear/wanted pickup/wanted move/step:toward_wanted fight/hostile "
    "inventory travel_stairs door_passage explore_room/frontier quaff explore_room",
    "nethack": "recover_hp fight/hostile inventory travel_stairs door_passage explore_room",
}
"""By game, and chosen on validation seeds. The names are the hypergraph's. `action:relation` narrows the direction."""
ROWS = 8


class PriorityList(Player):
    """Plays the first action of the list that the mask allows, or else any. Arguments are chosen at random."""

    env: BeliefBatch

    def __init__(self, env: BatchEnv, priorities: Sequence[str], rng: np.random.Generator) -> None:
        super().__init__(env)
        self.priorities = priorities
        self.rng = rng

    def act(self, timestep: TimeStep, rows: np.ndarray) -> np.ndarray:
        chosen = [self._choose(self.env.episodes[row].gate) for row in rows.tolist()]
        return np.array([[(option.point, option.operator)] for option in chosen], np.int64)

    def _choose(self, gate: Gate) -> Option:
        options = next(filter(None, (_allowed(gate, entry) for entry in self.priorities)), gate.options)
        return options[self.rng.integers(len(options))]


def _allowed(gate: Gate, entry: str) -> list[Option]:
    name, _, relation = entry.partition(":")
    return [option for option in gate.open(name) if not relation or gate.belief.value(_direction(option), relation)]


def _direction(option: Option) -> int:
    """An action's direction is its last argument."""
    return option.first if option.second == NOBODY else option.second


def main(overrides: list[str]) -> None:
    config = compose_config(["experiment=minihack", *overrides])
    environment = load_environment(config.env)
    with environment.make(ROWS) as env:
        arena = Arena(env, evaluation_seeds(config.evaluation.episodes), config.evaluation, None)
        player = PriorityList(env, PRIORITIES[environment.spec.name].split(), np.random.default_rng(0))
        found = environment.aggregate_metrics(arena.play(player).metrics)
    print(f"{config.evaluation.episodes} episodes")
    for name, value in found.items():
        print(f"{name:<48}{value:>10.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
