"""The `evaluation` section."""

from dataclasses import dataclass
from typing import Literal

from pipeline.evaluation.seeds import MAX_EPISODES
from pipeline.settings import Settings, ranged


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Settings):
    """How players are evaluated.

    episodes        the number of evaluation seeds
    bound_episodes  how many of them the environment's solver, if any, is run on
    opponent        who fills the other seats of a competitive game; auto is the expert where there is one
    greedy          the policy takes its likeliest action, and does not sample
    """

    episodes: int = ranged(500, 1, MAX_EPISODES)
    bound_episodes: int = ranged(8, 0, MAX_EPISODES)
    opponent: Literal["auto", "expert", "random"] = "auto"
    greedy: bool = True
