"""The extended game as the pipeline loads it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from pipeline.belief.atoms import Belief
from pipeline.games.nethack.environment import NetHack
from pipeline.games.nethack.extended.curriculum import CurriculumBatch
from pipeline.games.nethack.extended.game import ExtendedGame
from pipeline.games.nethack.settings import NetHackSettings
from pipeline.games.nethack.tasks import Dungeon
from pipeline.settings import ranged

BELOW_THE_DUNGEON = 100


@dataclass(frozen=True, kw_only=True)
class ExtendedSettings(NetHackSettings):
    """The `env` section of `minihack_hard` and `nethack_score`.

    `objective` is for the full game and level files. With `score` they go on until death or `max_steps`.
    `task_focus` is the share of PPO's steps that go to the tasks whose outcome is still uncertain.
    """

    objective: Literal["score", "depth"] = "score"
    task_focus: float = ranged(0.0, 0, 1)


class ExtendedNetHack(NetHack):
    """NetHack with a belief about monsters, corpses, engravings, unknown items and earlier levels."""

    settings_type = ExtendedSettings
    settings: ExtendedSettings
    hypergraph = Path(__file__).with_name("hypergraph.yaml")
    extended = (NetHack.hypergraph,)

    def _load_dungeon(self, name: str) -> Dungeon:
        dungeon = super()._load_dungeon(name)
        if dungeon.target_depth is None or self.settings.objective == "depth":
            return dungeon
        task = replace(dungeon.task, goal="score", text=self.graph.goals["score"].text)
        # Scrolls that are picked up unasked would soon fill the pack.
        options = tuple("pickup_types:$" if "pickup_types" in option else option for option in dungeon.options)
        return replace(dungeon, task=task, options=options, target_depth=BELOW_THE_DUNGEON)

    def make(self, size: int, *, strict: bool = False) -> CurriculumBatch:
        settings = self.settings
        parts = (self.spec, size, settings, self.tasks, self.featuriser, self.make_episode)
        return CurriculumBatch(*parts, focus=settings.task_focus)

    def make_game(self, belief: Belief) -> ExtendedGame:
        return ExtendedGame(belief, self.terminals, self.settings.stride)

    def aggregate_metrics(self, metrics: dict[str, np.ndarray]) -> dict[str, float]:
        return super().aggregate_metrics(metrics) | {"median_game_score": float(np.median(metrics["game_score"]))}
