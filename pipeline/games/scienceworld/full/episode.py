"""An episode that remembers its decisions, and ends once they go round in a circle."""

from collections import Counter

from pipeline.belief.episode import Episode, Played
from pipeline.belief.gate import Option
from pipeline.games.scienceworld.full.game import FullGame

MOST_REPEATS = 5
"""An episode is cut short once one decision has led to the same text this often. It keeps the score that it has."""
MOST_DIGS = 12
"""It is also cut short once it has dug this often. Each heap of soil slows the simulator, at last to seconds a step."""


class RememberedEpisode(Episode):
    """`history` lists the type of each decision so far."""

    game: FullGame

    def begin(self, seed: int) -> None:
        super().begin(seed)
        self.history: list[int] = []
        self._outcomes = Counter[tuple[str, str]]()
        self._digs = 0
        self._stuck = False

    @property
    def out_of_steps(self) -> bool:
        return super().out_of_steps or self._stuck

    def play(self, option: Option) -> Played:
        action = self.describe(option)
        ticks = self.game.ticks
        played = super().play(option)
        self.history.append(option.operator)
        outcome = (action, self.game.text())
        self._outcomes[outcome] += 1
        self._digs += option.edge == self.graph.index.get("use/dig")
        self._stuck = self._outcomes[outcome] == MOST_REPEATS or self._digs == MOST_DIGS
        if self.game.expert:
            self.game.expert.note(option, self.game.ticks - ticks)
        return played
