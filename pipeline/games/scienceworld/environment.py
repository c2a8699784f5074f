"""ScienceWorld as the pipeline loads it."""

from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline.belief.atoms import Belief
from pipeline.belief.environment import BeliefEnvironment
from pipeline.envs.contract import SEED_BLOCK
from pipeline.games.scienceworld.game import ScienceWorldGame
from pipeline.games.scienceworld.jvm import find_java
from pipeline.games.scienceworld.scored import ScoredGame
from pipeline.games.scienceworld.settings import ScienceWorldSettings
from pipeline.games.scienceworld.simulator import Simulator, Variation, World


class ScienceWorld(BeliefEnvironment):
    """ScienceWorld's tasks, played through a belief.

    The JVM starts with the first episode, and stops when this is gone or Python exits.
    """

    settings_type = ScienceWorldSettings
    settings: ScienceWorldSettings
    by_task = (*BeliefEnvironment.by_task, ("score", "game_score"))
    name = "scienceworld"
    hypergraph = Path(__file__).with_name("hypergraph.yaml")

    def __init__(self, settings: ScienceWorldSettings) -> None:
        find_java()
        super().__init__(settings, self.name, self.hypergraph, settings.task_names)

    @cached_property
    def simulator(self) -> Simulator:
        """The process's one simulator, which starts at its first use."""
        return Simulator.shared()

    def variation(self, seed: int) -> Variation:
        """The task and variation that a seed plays.

        Consecutive seeds take the tasks in turn, and each task's variations in a fixed shuffle. The package lists like
        variations together, so a short evaluation of the first few would not be a fair sample.
        """
        block, offset = divmod(seed, SEED_BLOCK)
        turn, task = divmod(offset, len(self.tasks))
        splits = self.simulator.splits(self.tasks[task])
        numbers = (splits.test, splits.dev, splits.train)[min(block, 2)]
        at = np.random.RandomState(0).permutation(len(numbers))[turn % len(numbers)]  # its stream is frozen
        return Variation(self.tasks[task], numbers[at], ",".join(self.settings.simplifications))

    def make_game(self, belief: Belief) -> ScoredGame:
        return ScienceWorldGame(belief, self._load, self.settings.max_steps)

    def _load(self, seed: int) -> World:
        return self.simulator.load(self.variation(seed), seed)
