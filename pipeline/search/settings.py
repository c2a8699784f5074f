"""The `search` section."""

from dataclasses import dataclass

from pipeline.evaluation.seeds import MAX_EPISODES
from pipeline.settings import Settings, ranged

MOST_SIMULATIONS = 100_000


@dataclass(frozen=True, kw_only=True)
class SearchSettings(Settings):
    """How a policy searches. The greedy play is always among the candidates.

    samples      sampled plays of each seed
    rounds       share those plays. Each round keeps more of the best episode so far, and samples the rest
    beam         the width of a beam search
    temperature  divides the logits of the sampled plays. Above 1 they differ more
    simulations  a move, in the tree search of a game between rivals
    episodes     how many evaluation seeds are searched. Named instances are all searched
    """

    samples: int = ranged(0, 0, 1_000_000)
    rounds: int = ranged(1, 1, 10_000)
    beam: int = ranged(0, 0, 4_096)
    temperature: float = ranged(1.0, 0, 1_000, above=True)
    simulations: int = ranged(0, 0, MOST_SIMULATIONS)
    episodes: int = ranged(32, 1, MAX_EPISODES)

    @property
    def enabled(self) -> bool:
        """Whether whole episodes are tried besides the greedy play."""
        return bool(self.samples or self.beam)
