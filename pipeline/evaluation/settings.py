"""The `evaluation` section."""

from dataclasses import dataclass

from pipeline.evaluation.seeds import MAX_EPISODES
from pipeline.settings import Settings, ranged, require


@dataclass(frozen=True, kw_only=True)
class EvaluationSettings(Settings):
    """How players are evaluated.

    episodes        the number of evaluation seeds
    bound_episodes  how many of them the environment's solver, if any, is run on
    opponent        who fills the other seats of a competitive game: one player's name, or several.
                    auto is the expert where there is one, and otherwise random play
    openings        games against a deterministic opponent begin with random moves
    greedy          the policy takes its likeliest action, and does not sample
    """

    episodes: int = ranged(500, 1, MAX_EPISODES)
    bound_episodes: int = ranged(8, 0, MAX_EPISODES)
    opponent: str | tuple[str, ...] = "auto"
    openings: bool = True
    greedy: bool = True

    def check(self) -> None:
        require(self.opponent, "opponent must name a player, or be auto")

    @property
    def named_opponents(self) -> str | tuple[str, ...]:
        """`opponent`, or nothing where that is auto."""
        return () if self.opponent == "auto" else self.opponent
