"""The game behind the extended hypergraph."""

from nle import nethack

from pipeline.belief.game import Act, Ending, Result, Task
from pipeline.belief.gate import Gate, Option
from pipeline.games.nethack.extended.actions import ACTIONS, approach
from pipeline.games.nethack.extended.expert import advise
from pipeline.games.nethack.extended.grounding import Grounding
from pipeline.games.nethack.extended.hero import ExtendedHero
from pipeline.games.nethack.extended.splits import seed_in_split
from pipeline.games.nethack.game import NetHackGame
from pipeline.games.nethack.outcomes import Done
from pipeline.games.nethack.tasks import HARD_SUITE
from pipeline.games.nethack.terminal import Terminal

POINTS_PER_PROGRESS = 1_000
DEATHS = {"hunger": ("starvation", "fainted"), "poison": ("poison", "rotted"), "monster": ("killed by",)}
"""Words of the game's record of a death. The first cause that fits counts, and else `other`."""


class ExtendedGame(NetHackGame):
    """One NetHack process behind the extended belief. Where the goal is the score, progress is the score too."""

    hero: ExtendedHero

    def begin(self, seed: int) -> Task:
        self._task = super().begin(seed)
        self._grounding = Grounding(self.hero)
        self._deepest = 1
        if self._task.goal == "score":
            self.progress = 0.0
        return self._task

    def _make_hero(self, terminal: Terminal, seed: int) -> ExtendedHero:
        if terminal.dungeon.task.name in HARD_SUITE:
            seed = seed_in_split(terminal, seed)
        return ExtendedHero(terminal, self.belief, seed)

    def perform(self, act: Act) -> Result:
        result = super().perform(act)
        self._deepest = max(self._deepest, self.hero.status(nethack.NLE_BL_DEPTH))
        if self._task.goal == "score":
            self.progress = self.hero.status(nethack.NLE_BL_SCORE) / POINTS_PER_PROGRESS
        return result

    def _type_keys(self, act: Act) -> Done:
        if act.operator == "approach":
            return approach(self.hero, self._grounding.places[act.first], min(self._stride, act.budget))
        return ACTIONS[act.operator](self.hero, act) if act.operator in ACTIONS else super()._type_keys(act)

    def ground(self) -> None:
        super().ground()
        self._grounding.write()

    def ending(self) -> Ending:
        ending = super().ending()
        record = self.hero.terminal.cause_of_death()
        cause = next((cause for cause, parts in DEATHS.items() if any(part in record for part in parts)), "other")
        metrics = ending.metrics | {"depth": self._deepest, "experience_level": self.hero.status(nethack.NLE_BL_XP)}
        metrics |= {f"death_rate_{name}": bool(record) and name == cause for name in (*DEATHS, "other")}
        return Ending(ending.success, metrics["game_score"] if self._task.goal == "score" else ending.score, metrics)

    def advise(self, gate: Gate) -> Option:
        return advise(gate)
