"""The `evaluation` section."""

from dataclasses import dataclass
from typing import Literal

from pipeline.evaluation.seeds import MAX_EPISODES
from pipeline.settings import Settings, ranged


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Settings):
    episodes: int = ranged(500, 1, MAX_EPISODES)
    bound_episodes: int = ranged(8, 0, MAX_EPISODES)
    opponent: Literal["auto", "expert", "random"] = "auto"
    greedy: bool = True
