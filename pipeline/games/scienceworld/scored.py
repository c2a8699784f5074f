"""What both ways of playing ScienceWorld share: a world for each episode, its score, and the text on screen."""

import re
from collections.abc import Callable

from pipeline.belief.atoms import Belief
from pipeline.belief.game import Ending, Game, Task
from pipeline.games.scienceworld.parser import read_room
from pipeline.games.scienceworld.simulator import World

FULL_SCORE = 100


class ScoredGame(Game):
    """A game in a ScienceWorld `world`. A subclass sends its commands through `_step`, and grounds the replies."""

    def __init__(self, belief: Belief, load: Callable[[int], World], limit: int) -> None:
        super().__init__(belief)
        self._load = load
        self._limit = limit

    def begin(self, seed: int) -> Task:
        self.world = world = self._load(seed)
        self.over = False
        self.progress = 0.0
        self._score = 0
        self._best = 0
        self._reply = ""
        self._look = ""
        self._inventory = ""
        return Task(world.variation.task, "solve", " ".join(world.description.split()), self._limit)

    def _step(self, command: str) -> str:
        reply = self.world.step(command)
        self._score = reply.score
        self._best = max(self._best, reply.score)
        self.over = reply.completed or reply.score < 0
        self.progress = self._best / FULL_SCORE
        return reply.text

    def text(self) -> str:
        reply = "" if read_room(self._reply) else self._reply
        return re.sub(" +", " ", "\n".join(filter(None, (reply, self._look.strip(), self._inventory.strip()))))

    def screen(self) -> str:
        return f"{self.text()}\n\nScore: {self._score}"

    def ending(self) -> Ending:
        """A failed task, which the simulator scores -100, counts 0. `best_score` is the highest that it had before."""
        score = max(self._score, 0)
        metrics = {"game_score": score, "best_score": self._best, "failure_rate": self._score < 0}
        return Ending(score == FULL_SCORE, score, {name: float(value) for name, value in metrics.items()})
