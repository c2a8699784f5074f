"""NetHack as the pipeline loads it."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pipeline.belief.atoms import Belief
from pipeline.belief.environment import BeliefEnvironment
from pipeline.games.nethack.game import NetHackGame, Terminals
from pipeline.games.nethack.settings import NetHackSettings
from pipeline.games.nethack.tasks import Dungeon, game_name, level_files, load_dungeon


class NetHack(BeliefEnvironment):
    """NetHack or MiniHack's tasks, played through a belief by execute actions, queries and macros."""

    settings_type = NetHackSettings
    settings: NetHackSettings
    baseline_steps = 1_000
    hypergraph = Path(__file__).with_name("hypergraph.yaml")

    def __init__(self, settings: NetHackSettings) -> None:
        self._levels = level_files(settings.tasks)
        super().__init__(settings, "nethack", self.hypergraph, settings.tasks)
        # The observations keep their names, so that one policy plays both games.
        self.spec = replace(self.spec, name=game_name(settings.tasks))
        if not settings.belief.hypergraph:
            self.mask_baseline = self.hypergraph.with_name(f"mask_baseline_{self.spec.name}.json")

    @cached_property
    def terminals(self) -> Terminals:
        """The pool of game processes. The levels are compiled at its first use."""
        return Terminals([self._load_dungeon(name) for name in self.tasks])

    def _load_dungeon(self, name: str) -> Dungeon:
        return load_dungeon(name, self.settings)

    def make_game(self, belief: Belief) -> NetHackGame:
        return NetHackGame(belief, self.terminals, self.settings.stride)

    def sources(self) -> list[Path]:
        return super().sources() + self._levels
