"""All 30 tasks as the pipeline loads them."""

from dataclasses import dataclass
from pathlib import Path

from pipeline.belief.atoms import Belief
from pipeline.belief.lexicon import Lexicon
from pipeline.games.scienceworld.environment import ScienceWorld
from pipeline.games.scienceworld.full.episode import RememberedEpisode
from pipeline.games.scienceworld.full.features import FullFeaturiser
from pipeline.games.scienceworld.full.game import FullGame
from pipeline.games.scienceworld.settings import ScienceWorldSettings
from pipeline.settings import ranged


@dataclass(frozen=True, kw_only=True)
class FullSettings(ScienceWorldSettings):
    """Without `memory`, other rooms are forgotten, and of its own decisions the policy sees only the last."""

    max_steps: int = ranged(300, 1, 10_000)
    memory: bool = True


class FullScienceWorld(ScienceWorld):
    """ScienceWorld with measuring, recipes, wiring and a memory of the house, which its 30 tasks need."""

    settings_type = FullSettings
    settings: FullSettings
    name = "scienceworld_all"
    hypergraph = Path(__file__).with_name("hypergraph.yaml")
    mask_baseline = Path(__file__).with_name("mask_baseline.json")
    baseline_steps = 250

    def make_featuriser(self, lexicon: Lexicon, name: str) -> FullFeaturiser:
        return FullFeaturiser(self.graph, lexicon, self.settings.text.name_width, memory=self.settings.memory)

    def make_game(self, belief: Belief) -> FullGame:
        return FullGame(belief, self._load, self.settings.max_steps, memory=self.settings.memory)

    def make_episode(self) -> RememberedEpisode:
        return RememberedEpisode(self.graph, self.make_game, self.settings.rewards, self.grounder)
